// SPDX-License-Identifier: GPL-2.0-only
/*
 * The engine's side of the ring, against any guest. An input is a list of edits
 * and steps. The edits start from a valid request, so that even an empty corpus
 * gets past the checks, and can reach every byte of the request and of the aperture.
 */
#include <stdlib.h>
#include <string.h>

#include "lib/ring/engine.h"
#include "selftests/ring/lib/guest.h"

#define SIZE AQ_APERTURE_MIN_SIZE

enum action {
	EDIT_REQUEST,
	EDIT_APERTURE,
	SEND,
	SEND_FROM_HEAP,
	ALLOC,
	FREE,
	RECONNECT,
	NR_ACTIONS
};

struct step {
	uint8_t action;
	uint8_t width;
	uint16_t place;
	uint8_t bytes[8];
};

static struct aq_engine engine;
static struct guest guest;

static void check(bool condition)
{
	if (!condition)
		abort();
}

static void drain(void)
{
	int ret;

	while ((ret = aq_engine_step(&engine)))
		check(ret == 1);
	check(engine.memory_used <= engine.max_memory);
}

static void reconnect(uint64_t generation)
{
	aq_engine_beat(&engine);
	guest_offer(&guest, engine.aperture, generation);
	drain();
}

static int ask(const struct atomicq_ring_request *request)
{
	struct atomicq_ring_completion answer = { .error = 1 };

	guest_send(&guest, request);
	drain();
	guest_receive(&guest, &answer);
	return answer.error;
}

static int ask_buffer(uint32_t opcode, uint32_t id, uint64_t size)
{
	return ask(&(struct atomicq_ring_request){ .opcode = opcode, .id = id, .size = size });
}

static void edit(void *memory, size_t size, const struct step *step)
{
	size_t width = (size_t)1 << step->width % 4;

	memcpy((char *)memory + step->place % (size / width) * width, step->bytes, width);
}

static void take(const struct step *step, struct atomicq_ring_request *request)
{
	struct atomicq_ring_request moved;
	uint64_t number;

	memcpy(&number, step->bytes, sizeof(number));
	switch (step->action % NR_ACTIONS) {
	case EDIT_REQUEST:
		edit(request, sizeof(*request), step);
		break;
	case EDIT_APERTURE:
		edit(engine.aperture, SIZE, step);
		drain();
		break;
	case SEND:
		ask(request);
		break;
	case SEND_FROM_HEAP:
		moved = *request;
		moved.flags &= ~ATOMICQ_RING_INLINE;
		moved.body_offset = step->place % (guest.layout.heap_size - sizeof(moved.body));
		memcpy(guest.heap + moved.body_offset, moved.body, sizeof(moved.body));
		ask(&moved);
		break;
	case ALLOC:
		ask_buffer(ATOMICQ_RING_ALLOC, step->place, number);
		break;
	case FREE:
		ask_buffer(ATOMICQ_RING_FREE, step->place, 0);
		break;
	default:
		reconnect(number);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct atomicq_ring_request request;
	struct aq_error error;
	struct step step;

	if (!engine.executor) {
		check(!aq_cpu_executor.open(&(struct atomicq_device_desc){}, &engine.executor,
					    &error));
		/* From the heap, so that AddressSanitizer guards both ends. */
		engine.aperture = aligned_alloc(4096, SIZE);
		engine.size = SIZE;
		engine.max_memory = 1 << 20;
		engine.max_work = 1 << 12;
		check(engine.aperture && !aq_engine_start(&engine));
	}

	/* Whatever the last input did, the next guest gets a working engine. */
	memset(engine.aperture, 0, SIZE);
	reconnect(0);
	check(!engine.memory_used);
	reconnect(1);
	check(!ask_buffer(ATOMICQ_RING_ALLOC, SAMPLE_DEVICE_ID, SAMPLE_SIZE));

	sample_request(&request);
	for (; size >= sizeof(step); data += sizeof(step), size -= sizeof(step)) {
		memcpy(&step, data, sizeof(step));
		take(&step, &request);
	}
	ask(&request);
	return 0;
}
