// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "guest.h"
#include "selftests/common/packets.h"

#define WORD sizeof(uint32_t)

void guest_offer(struct guest *guest, void *aperture, uint64_t generation)
{
	struct atomicq_ring_header *header = aperture;

	guest->header = header;
	guest->stamp = (struct atomicq_ring_stamp){
		.sequence = generation,
		.module_generation = generation,
		.engine_generation = __atomic_load_n(&header->engine.generation, __ATOMIC_ACQUIRE),
	};
	guest->layout = header->layout;
	guest->heap = (char *)aperture + guest->layout.heap;
	__atomic_store_n(&header->module.generation, generation, __ATOMIC_RELEASE);
}

bool guest_accepted(const struct guest *guest)
{
	return __atomic_load_n(&guest->header->engine.accepted, __ATOMIC_ACQUIRE) ==
	       guest->stamp.module_generation;
}

static void *entry_of(const struct guest *guest, uint64_t ring, size_t size)
{
	return (char *)guest->header + ring + guest->stamp.sequence % guest->layout.entries * size;
}

struct atomicq_ring_request *guest_entry(const struct guest *guest)
{
	return entry_of(guest, guest->layout.requests, sizeof(struct atomicq_ring_request));
}

void guest_send(struct guest *guest, const struct atomicq_ring_request *request)
{
	const size_t stamp_size = sizeof(request->stamp);
	struct atomicq_ring_request *entry;

	guest->stamp.sequence++;
	entry = guest_entry(guest);
	memcpy((char *)entry + stamp_size, (const char *)request + stamp_size,
	       sizeof(*entry) - stamp_size);
	entry->stamp.module_generation = guest->stamp.module_generation;
	entry->stamp.engine_generation = guest->stamp.engine_generation;
	__atomic_store_n(&entry->stamp.sequence, guest->stamp.sequence, __ATOMIC_RELEASE);
}

bool guest_receive(const struct guest *guest, struct atomicq_ring_completion *answer)
{
	const struct atomicq_ring_completion *entry =
		entry_of(guest, guest->layout.completions, sizeof(*entry));

	if (__atomic_load_n(&entry->stamp.sequence, __ATOMIC_ACQUIRE) != guest->stamp.sequence)
		return false;
	*answer = *entry;
	return !memcmp(&answer->stamp, &guest->stamp, sizeof(guest->stamp));
}

struct sample *sample_request(struct atomicq_ring_request *request)
{
	struct sample *sample = (struct sample *)request->body;

	_Static_assert(sizeof(*sample) <= sizeof(request->body), "the sample fits inline");
	*request = (struct atomicq_ring_request){
		.opcode = ATOMICQ_RING_RUN,
		.flags = ATOMICQ_RING_INLINE,
		.nr_slots = SAMPLE_LOCAL,
		.size = sizeof(*sample) - sizeof(sample->slots),
		.olds_offset = SAMPLE_OLDS,
	};
	sample->slots[0] = (struct atomicq_ring_slot){ .kind = ATOMICQ_RING_SLOT_STAGED,
						       .size = 1ULL << 40,
						       .start = SAMPLE_START,
						       .length = SAMPLE_WINDOW_SIZE,
						       .heap_offset = SAMPLE_WINDOW };
	sample->slots[1] = (struct atomicq_ring_slot){ .kind = ATOMICQ_RING_SLOT_DEVICE,
						       .id = SAMPLE_DEVICE_ID,
						       .size = SAMPLE_SIZE };
	sample->slots[2] =
		(struct atomicq_ring_slot){ .kind = ATOMICQ_RING_SLOT_LOCAL, .size = SAMPLE_SIZE };
	for (uint32_t slot = SAMPLE_STAGED; slot <= SAMPLE_LOCAL; slot++)
		sample->atomics[slot - 1] = packet_atomic(ATOMICQ_OP_ADD, slot, 0, 5);
	sample->atomics[SAMPLE_STAGED - 1].offset = SAMPLE_START;
	sample->scatter = packet_count(SAMPLE_STAGED, 2, SAMPLE_STAGED, 4);
	sample->scatter.target.offset = SAMPLE_START + WORD;
	sample->scatter.index[0].offset = SAMPLE_START + SAMPLE_WINDOW_SIZE - 4 * WORD;
	return sample;
}
