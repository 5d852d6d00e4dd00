// SPDX-License-Identifier: GPL-2.0-only
/*
 * An engine and the requests that it has in flight. It answers them in order, so
 * the heap is first in, first out, and only the oldest request has a deadline.
 */

#include <linux/slab.h>

#include "engine.h"
#include "params.h"

/*
 * What has been sent cannot be overtaken. Two requests keep an engine busy while
 * the module copies, and more are sent only while all together are this small.
 */
#define ATOMICQ_ENGINE_BACKLOG_WORK SZ_64K

struct aq_engine *atomicq_engine_create(struct atomicq_aperture *aperture, u64 number)
{
	struct aq_engine *engine = kzalloc(sizeof(*engine), GFP_NOWAIT | __GFP_NOWARN);

	if (!engine)
		return NULL;
	kref_init(&engine->ref);
	engine->number = number;
	engine->heap_size = aperture->layout.heap_size;
	engine->caps = aperture->layout.caps;
	engine->flags = (aperture->doorbell ? ATOMICQ_RING_FLAG_DOORBELL : 0) |
			(aperture->uncached ? ATOMICQ_RING_FLAG_UNCACHED : 0);
	ida_init(&engine->buffer_ids);
	engine->aperture = aperture;
	INIT_LIST_HEAD(&engine->sent);
	return engine;
}

static void atomicq_engine_free(struct kref *ref)
{
	struct aq_engine *engine = container_of(ref, struct aq_engine, ref);

	ida_destroy(&engine->buffer_ids);
	kfree(engine);
}

struct aq_engine *atomicq_engine_get(struct aq_engine *engine)
{
	if (engine)
		kref_get(&engine->ref);
	return engine;
}

void atomicq_engine_put(struct aq_engine *engine)
{
	if (engine)
		kref_put(&engine->ref, atomicq_engine_free);
}

/* Positions wrap at this, which is never 0. A request with an area fits in one lap. */
static u64 atomicq_engine_lap(const struct aq_engine *engine)
{
	return round_down(engine->heap_size, ATOMICQ_HEAP_ALIGN) ?: 1;
}

/* The position of the next area of @size bytes, which must not straddle the heap's end. */
static u64 atomicq_engine_place(const struct aq_engine *engine, u64 size)
{
	u64 lap = atomicq_engine_lap(engine), left = lap - engine->heap_end % lap;

	return engine->heap_end + (size > left ? left : 0);
}

bool atomicq_engine_has_room(struct aq_engine *engine, const struct atomicq_request *request)
{
	const struct atomicq_request *oldest = atomicq_engine_oldest(engine);
	u64 end = atomicq_engine_place(engine, request->heap_size) + request->heap_size;

	if (!oldest)
		return true;
	if (engine->nr_sent == engine->aperture->layout.entries)
		return false;
	if (engine->nr_sent >= 2 && engine->work_sent + request->work > ATOMICQ_ENGINE_BACKLOG_WORK)
		return false;
	return end - oldest->heap_position <= atomicq_engine_lap(engine);
}

static void atomicq_engine_start_clock(struct aq_engine *engine, struct atomicq_request *oldest)
{
	oldest->started = ktime_get();
	engine->deadline = ktime_add_safe(oldest->started, atomicq_allowance_ns(oldest->work));
}

/* Gives the heartbeat and the oldest request their whole time again. */
void atomicq_engine_restart_clocks(struct aq_engine *engine)
{
	engine->aperture->heard = ktime_get();
	if (engine->nr_sent)
		atomicq_engine_start_clock(engine, atomicq_engine_oldest(engine));
}

void atomicq_engine_send(struct aq_engine *engine, struct atomicq_request *request)
{
	struct atomicq_aperture *aperture = engine->aperture;

	request->heap_position = atomicq_engine_place(engine, request->heap_size);
	request->heap_offset = request->heap_position % atomicq_engine_lap(engine);
	request->area = atomicq_aperture_heap(aperture) + request->heap_offset;
	engine->heap_end = request->heap_position + request->heap_size;

	request->fill(request, atomicq_aperture_begin(aperture));
	request->woke_engine = atomicq_aperture_send(aperture);

	list_add_tail(&request->node, &engine->sent);
	engine->work_sent += request->work;
	if (!engine->nr_sent++)
		atomicq_engine_start_clock(engine, request);
}

static void atomicq_engine_retire(struct aq_engine *engine, struct atomicq_request *oldest,
				  const struct atomicq_ring_completion *answer)
{
	list_del(&oldest->node);
	engine->work_sent -= oldest->work;
	if (--engine->nr_sent)
		atomicq_engine_start_clock(engine, atomicq_engine_oldest(engine));
	else
		engine->heap_end = 0;
	oldest->done(oldest, answer);
}

/* Returns why this answer is the engine's last, or NULL. */
static const char *atomicq_engine_judge(const struct atomicq_request *request,
					const struct atomicq_ring_completion *answer)
{
	if (request->fault == ATOMICQ_FAULT_LOSE)
		return "a fault was injected";

	switch (answer->error) {
	case 0:
		if (answer->skipped && answer->first_command >= request->nr_commands)
			return "it blamed a command that does not exist";
		return NULL;
	case -ENOMEM:
	case -EINVAL:
	case -EOPNOTSUPP:
		return NULL;
	default:
		return "it reported a failure";
	}
}

/*
 * Ends the requests that have been answered; if @quick, only up to the first slow
 * one. Returns why the engine must be given up, or NULL.
 */
const char *atomicq_engine_poll(struct aq_engine *engine, bool quick)
{
	struct atomicq_aperture *aperture = engine->aperture;

	/* A passing caller may be preempted, so the thread is still to be rung. */
	if (!quick)
		atomicq_aperture_wake(aperture);
	do {
		struct atomicq_request *oldest = atomicq_engine_oldest(engine);
		struct atomicq_ring_completion answer;
		ktime_t now = ktime_get();
		const char *why;
		int ret;

		if (!oldest || (quick && oldest->slow))
			return atomicq_aperture_watch(aperture, now);

		/* An answer counts only if its engine was still there after it. */
		ret = atomicq_aperture_receive(aperture, engine->nr_sent, &answer);
		why = atomicq_aperture_watch(aperture, now);
		if (why)
			return why;
		if (ret == -EPROTO)
			return "it answered with the wrong generation";
		if (oldest->fault == ATOMICQ_FAULT_TIMEOUT ||
		    (ret && ktime_after(now, engine->deadline)))
			return "it missed a deadline";
		if (ret)
			return NULL;
		why = atomicq_engine_judge(oldest, &answer);
		if (why)
			return why;
		if (oldest->fault == ATOMICQ_FAULT_DECLINE)
			answer.error = -ENOMEM;
		atomicq_engine_retire(engine, oldest, &answer);
	} while (engine->nr_sent);
	return NULL;
}

/* Voids the requests in flight, and ends them unanswered. */
void atomicq_engine_give_up(struct aq_engine *engine)
{
	atomicq_aperture_renew(engine->aperture);
	WRITE_ONCE(engine->aperture, NULL);
	while (engine->nr_sent)
		atomicq_engine_retire(engine, atomicq_engine_oldest(engine), NULL);
}
