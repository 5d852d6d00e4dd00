/* SPDX-License-Identifier: MIT */
/*
 * The engine's side of the ring's protocol, with no threads and no waiting. The
 * other side may be a hostile guest: whatever is read from the aperture is
 * copied once, and only the copy is checked and used.
 */
#ifndef AQ_RING_ENGINE_H
#define AQ_RING_ENGINE_H

#include <atomicq/ring.h>

#include "lib/base/util.h"
#include "lib/executor.h"

#define AQ_APERTURE_MIN_SIZE (64 << 10)

struct aq_ring_buffer {
	u64 address; /* 0 while the id is free */
	u64 size;
};

struct aq_engine {
	/* The caller sets these, and zeroes the rest, before aq_engine_start(). */
	struct aq_executor *executor;
	u64 caps; /* ATOMICQ_RING_CAP_* */
	void *aperture; /* page-aligned, and as good as AQ_MEM_HOST to the executor */
	u64 size;
	u64 owner; /* see struct atomicq_ring_engine */
	u64 max_memory;
	u64 max_work;

	struct atomicq_ring_layout layout;
	u64 generation;
	u64 beats;
	u64 module_generation;
	u64 sequence; /* of the next request */
	u64 nr_sleeps;
	u64 woken; /* the module's sleep that was last rung for */

	struct aq_ring_buffer *buffers; /* by id */
	u32 buffers_end; /* no id from here up is in use */
	u64 memory_used;

	void *body; /* the private copy of a job */
	size_t body_room;
	struct aq_slot slots[ATOMICQ_RING_MAX_SLOTS];

	/* As in struct atomicq_server_counters. */
	_Atomic u64 jobs, refused, generations;
};

/* Lays the aperture out, and announces a new engine there. */
int aq_engine_start(struct aq_engine *engine);
/* Announces it anew, after a change to @caps. Not beside a beat. */
int aq_engine_restart(struct aq_engine *engine);
/* Tells the module that the engine has gone, and frees its buffers. */
void aq_engine_stop(struct aq_engine *engine);

/* The one call that another thread may make meanwhile. */
void aq_engine_beat(struct aq_engine *engine);

/*
 * Accepts a new module generation, or serves one request, and returns 1; or
 * returns 0 with nothing to do; or a negative errno if the executor has broken.
 */
int aq_engine_step(struct aq_engine *engine);

/* Whether the present module rings the engine's doorbell. */
bool aq_engine_has_doorbell(const struct aq_engine *engine);
/* Asks the module to ring. Returns false if there is work after all. Either way, wake follows. */
bool aq_engine_sleep(struct aq_engine *engine);
void aq_engine_wake(struct aq_engine *engine);
/* After a step or a stop: whether to ring the module's doorbell. True once for each sleep. */
bool aq_engine_must_notify(struct aq_engine *engine);

/*
 * request.c. @request is a copy of @shared, but for the body. Returns the
 * completion's error, and fills in the rest of it but for the stamp.
 */
int aq_engine_serve(struct aq_engine *engine, const struct atomicq_ring_request *request,
		    const struct atomicq_ring_request *shared,
		    struct atomicq_ring_completion *completion);
void aq_engine_forget(struct aq_engine *engine);

#endif /* AQ_RING_ENGINE_H */
