// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's side of <atomicq/ring.h>. The engine can change any byte at any
 * moment, so no value is used before it has been copied out and checked.
 *
 * The barriers are the virt_ ones: a guest with one CPU still races its host.
 */

#include <linux/log2.h>
#include <linux/overflow.h>
#include <linux/random.h>
#include <linux/string.h>

#include "aperture.h"
#include "params.h"

#define ATOMICQ_AREA_ALIGN SZ_4K

struct atomicq_area {
	u64 start;
	u64 size;
};

static struct atomicq_ring_header *atomicq_aperture_header(const struct atomicq_aperture *aperture)
{
	return aperture->vaddr;
}

static const char *atomicq_layout_fault(const struct atomicq_ring_layout *layout, size_t size)
{
	const struct atomicq_area areas[] = {
		{ 0, sizeof(struct atomicq_ring_header) },
		{ layout->requests, layout->entries * sizeof(struct atomicq_ring_request) },
		{ layout->completions, layout->entries * sizeof(struct atomicq_ring_completion) },
		{ layout->heap, layout->heap_size },
	};
	const struct atomicq_area *a, *b;

	if (!is_power_of_2(layout->entries))
		return "its rings' length is not a power of two";
	for (a = areas; a < areas + ARRAY_SIZE(areas); a++) {
		if (!IS_ALIGNED(a->start, ATOMICQ_AREA_ALIGN))
			return "an area is misaligned";
		if (size_add(a->start, a->size) > size)
			return "an area lies past the end";
		for (b = areas; b < a; b++)
			if (a->start < b->start + b->size && b->start < a->start + a->size)
				return "two areas overlap";
	}
	return NULL;
}

/* Not while the aperture is in use. Returns 0, -EINVAL or -EOPNOTSUPP. */
int atomicq_aperture_read_layout(struct atomicq_aperture *aperture, const char **cause)
{
	struct atomicq_ring_layout *layout = &aperture->layout;

	memcpy(layout, &atomicq_aperture_header(aperture)->layout, sizeof(*layout));
	/*
	 * The copy comes before the generation is read again, which vouches for it.
	 * This also keeps the compiler from checking the original and using the copy.
	 */
	virt_rmb();

	if (layout->magic != ATOMICQ_RING_MAGIC) {
		aperture->version = 0;
		*cause = "does not start with the ring's magic";
		return -EINVAL;
	}
	aperture->version = layout->version;
	if (layout->version != ATOMICQ_RING_VERSION) {
		*cause = "has a version of the ring that this module does not speak";
		return -EOPNOTSUPP;
	}
	*cause = atomicq_layout_fault(layout, aperture->size);
	return *cause ? -EINVAL : 0;
}

/* Call after storing news for the engine. Returns true if it had to be woken. */
static bool atomicq_aperture_notify(struct atomicq_aperture *aperture)
{
	u64 sleeping;

	if (!aperture->doorbell)
		return false;
	/* The engine has one after it stores the word: it sees the news, or we see the word. */
	virt_mb();
	sleeping = READ_ONCE(atomicq_aperture_header(aperture)->engine.sleeping);
	if (!sleeping || sleeping == aperture->woken)
		return false;
	aperture->woken = sleeping;
	aperture->notify(aperture);
	return true;
}

/* The only word that we write uninvited, and never into memory that is not ours. */
static void atomicq_aperture_announce(struct atomicq_aperture *aperture, u64 generation)
{
	struct atomicq_ring_header *header = atomicq_aperture_header(aperture);

	aperture->generation = generation;
	if (READ_ONCE(header->layout.magic) != ATOMICQ_RING_MAGIC ||
	    READ_ONCE(header->layout.version) != ATOMICQ_RING_VERSION)
		return;
	/* After our last access under the old generation. */
	virt_store_release(&header->module.generation, generation);
	atomicq_aperture_notify(aperture);
}

/* Voids all that was asked of the engine so far, and offers it a new start. */
void atomicq_aperture_renew(struct atomicq_aperture *aperture)
{
	/* With the top bit clear, no sequence comes to 0, which a fresh ring is full of. */
	atomicq_aperture_announce(aperture, (get_random_u64() >> 1) ?: 1);
	aperture->offered = ktime_get();
	aperture->doorbell = false;
}

void atomicq_aperture_leave(struct atomicq_aperture *aperture)
{
	if (aperture->generation)
		atomicq_aperture_announce(aperture, 0);
}

/* Takes the handshake a step further. Returns true if the engine is ready for requests. */
bool atomicq_aperture_greet(struct atomicq_aperture *aperture)
{
	struct atomicq_ring_header *header = atomicq_aperture_header(aperture);
	/* Publishes the layout. */
	u64 engine_generation = virt_load_acquire(&header->engine.generation);
	const char *cause;

	if (atomicq_aperture_read_layout(aperture, &cause) || !engine_generation)
		return false;

	/* A new engine may have wiped our offer while it laid the aperture out. */
	if (engine_generation != aperture->engine_generation ||
	    READ_ONCE(header->module.generation) != aperture->generation) {
		aperture->engine_generation = engine_generation;
		atomicq_aperture_renew(aperture);
		return false;
	}
	/* Once this is seen, the engine has made its last write for an earlier generation. */
	if (virt_load_acquire(&header->engine.accepted) != aperture->generation)
		return false;

	/* Should the layout have been a later engine's, the first watch finds that out. */
	aperture->sequence = aperture->generation;
	aperture->heartbeat = READ_ONCE(header->engine.heartbeat);
	aperture->heard = ktime_get();

	aperture->doorbell = aperture->notify && aperture->layout.caps & ATOMICQ_RING_CAP_DOORBELL;
	aperture->asleep = false;
	aperture->woken = 0;
	if (aperture->doorbell) {
		WRITE_ONCE(header->module.sleeping, 0);
		WRITE_ONCE(header->module.doorbell, aperture->generation);
	}
	return true;
}

/*
 * Returns why the engine must be given up, or NULL. @now is read before the
 * call, so that a delay of our own is never taken for the engine's.
 */
const char *atomicq_aperture_watch(struct atomicq_aperture *aperture, ktime_t now)
{
	struct atomicq_ring_engine *engine = &atomicq_aperture_header(aperture)->engine;
	u64 generation = READ_ONCE(engine->generation);
	u64 heartbeat = READ_ONCE(engine->heartbeat);

	if (generation != aperture->engine_generation)
		return generation ? "it was restarted" : "it has stopped";
	if (READ_ONCE(engine->accepted) != aperture->generation)
		return "it no longer serves this module";

	if (heartbeat != aperture->heartbeat) {
		aperture->heartbeat = heartbeat;
		aperture->heard = ktime_get();
	} else if (ktime_after(now, ktime_add_ms(aperture->heard,
						 atomicq_param(heartbeat_timeout_ms)))) {
		return "its heartbeat has stopped";
	}
	return NULL;
}

static u32 atomicq_aperture_index(const struct atomicq_aperture *aperture, u64 sequence)
{
	return sequence & (aperture->layout.entries - 1);
}

static struct atomicq_ring_request *atomicq_aperture_entry(const struct atomicq_aperture *aperture)
{
	struct atomicq_ring_request *requests = aperture->vaddr + aperture->layout.requests;

	return &requests[atomicq_aperture_index(aperture, aperture->sequence)];
}

/* Returns the next request, zero up to its body, for the caller to fill in and never to read. */
struct atomicq_ring_request *atomicq_aperture_begin(struct atomicq_aperture *aperture)
{
	struct atomicq_ring_request *entry;

	aperture->sequence++;
	entry = atomicq_aperture_entry(aperture);
	memset((void *)entry + sizeof(entry->stamp), 0,
	       offsetof(struct atomicq_ring_request, body) - sizeof(entry->stamp));
	return entry;
}

/* Returns true if the engine had to be woken. */
bool atomicq_aperture_send(struct atomicq_aperture *aperture)
{
	struct atomicq_ring_stamp *stamp = &atomicq_aperture_entry(aperture)->stamp;

	WRITE_ONCE(stamp->module_generation, aperture->generation);
	WRITE_ONCE(stamp->engine_generation, aperture->engine_generation);
	/* Publishes the request and the heap to the engine's acquire. */
	virt_store_release(&stamp->sequence, aperture->sequence);
	return atomicq_aperture_notify(aperture);
}

static struct atomicq_ring_completion *
atomicq_aperture_completion(const struct atomicq_aperture *aperture, u64 sequence)
{
	struct atomicq_ring_completion *entries = aperture->vaddr + aperture->layout.completions;

	return &entries[atomicq_aperture_index(aperture, sequence)];
}

/*
 * Returns 0 with the answer to the oldest of the latest @nr_sent requests,
 * -EINPROGRESS, or -EPROTO for a false one.
 */
int atomicq_aperture_receive(struct atomicq_aperture *aperture, u32 nr_sent,
			     struct atomicq_ring_completion *answer)
{
	u64 sequence = aperture->sequence + 1 - nr_sent;
	struct atomicq_ring_completion *entry = atomicq_aperture_completion(aperture, sequence);

	/* Pairs with the engine's release, which publishes the answer and the heap. */
	if (virt_load_acquire(&entry->stamp.sequence) != sequence)
		return -EINPROGRESS;
	memcpy(answer, entry, sizeof(*answer));
	/* As for the layout: an acquire does not keep the copy ahead of the next watch. */
	virt_rmb();

	if (answer->stamp.module_generation != aperture->generation ||
	    answer->stamp.engine_generation != aperture->engine_generation)
		return -EPROTO;
	return 0;
}

/*
 * Asks the engine to ring when it answers the oldest of the latest @nr_sent requests.
 * Returns false if it may not, since there is no doorbell or the answer has come.
 */
bool atomicq_aperture_sleep(struct atomicq_aperture *aperture, u32 nr_sent)
{
	u64 sequence = aperture->sequence + 1 - nr_sent;

	if (!aperture->doorbell)
		return false;
	aperture->asleep = true;
	WRITE_ONCE(atomicq_aperture_header(aperture)->module.sleeping, ++aperture->nr_sleeps);
	/* The engine has one after each answer: it sees the word, or we see the answer. */
	virt_mb();
	return READ_ONCE(atomicq_aperture_completion(aperture, sequence)->stamp.sequence) != sequence;
}

/* Someone is watching again, so the engine need not ring. */
void atomicq_aperture_wake(struct atomicq_aperture *aperture)
{
	if (aperture->asleep)
		WRITE_ONCE(atomicq_aperture_header(aperture)->module.sleeping, 0);
	aperture->asleep = false;
}
