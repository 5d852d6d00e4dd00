/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_ENGINE_H
#define ATOMICQ_ENGINE_H

#include <linux/idr.h>
#include <linux/kref.h>

#include "aperture.h"
#include "request.h"

/**
 * struct aq_engine - one engine, from its handshake until nothing refers to it
 * @ref: held by the ring until the next one comes, by its buffers, and by its jobs
 * @number: counts the engines of its device, from 1
 * @heap_size: from its layout
 * @caps: likewise
 * @flags: see ATOMICQ_PARAM_RING_FLAGS
 * @buffer_ids: of the buffers that it holds
 * @nr_frees: buffers that it has yet to be told to free
 * @aperture: where it serves, or NULL once it is lost. It never comes back
 * @sent: the requests in flight, oldest first
 * @nr_sent: how many
 * @work_sent: the sum of their work
 * @heap_end: where the newest one's area ends. Positions count up from the moment
 *	that @sent was last empty, and wrap around the heap
 * @deadline: of the oldest
 *
 * &atomicq_ring.lock guards the fields from @aperture on. (The tag atomicq_engine
 * belongs to an enum.)
 */
struct aq_engine {
	struct kref ref;
	u64 number;
	u64 heap_size;
	u64 caps;
	u64 flags;
	struct ida buffer_ids;
	atomic_t nr_frees;

	struct atomicq_aperture *aperture;
	struct list_head sent;
	u32 nr_sent;
	u64 work_sent;
	u64 heap_end;
	ktime_t deadline;
};

/* Never sleeps, and returns NULL if there is no memory to hand. */
struct aq_engine *atomicq_engine_create(struct atomicq_aperture *aperture, u64 number);

/* These two take NULL as well, and never sleep. */
struct aq_engine *atomicq_engine_get(struct aq_engine *engine);
void atomicq_engine_put(struct aq_engine *engine);

/* Needs no lock, but without one a false answer may be out of date. */
static inline bool atomicq_engine_is_lost(const struct aq_engine *engine)
{
	return !READ_ONCE(engine->aperture);
}

static inline enum atomicq_ring_state atomicq_engine_state(const struct aq_engine *engine)
{
	if (!engine)
		return ATOMICQ_RING_NONE;
	return atomicq_engine_is_lost(engine) ? ATOMICQ_RING_LOST : ATOMICQ_RING_READY;
}

/* The rest need &atomicq_ring.lock, and an engine that is not lost. */
static inline struct atomicq_request *atomicq_engine_oldest(struct aq_engine *engine)
{
	return list_first_entry_or_null(&engine->sent, struct atomicq_request, node);
}

bool atomicq_engine_has_room(struct aq_engine *engine, const struct atomicq_request *request);
void atomicq_engine_send(struct aq_engine *engine, struct atomicq_request *request);
const char *atomicq_engine_poll(struct aq_engine *engine, bool quick);
void atomicq_engine_restart_clocks(struct aq_engine *engine);
void atomicq_engine_give_up(struct aq_engine *engine);

#endif /* ATOMICQ_ENGINE_H */
