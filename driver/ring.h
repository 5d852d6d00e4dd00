/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_DRIVER_RING_H
#define ATOMICQ_DRIVER_RING_H

#include <linux/idr.h>
#include <linux/mutex.h>
#include <linux/ratelimit_types.h>
#include <linux/wait.h>

#include "aperture.h"

/* An engine with nothing to do is looked at this often. */
#define ATOMICQ_RING_WATCH_MS 50

struct atomicq_request;

typedef void atomicq_fill_fn(struct atomicq_request *request, struct atomicq_ring_request *entry,
			     void *heap);
typedef void atomicq_done_fn(struct atomicq_request *request,
			     const struct atomicq_ring_completion *answer, const void *heap);

/**
 * struct atomicq_request - something to ask of an engine
 * @node: in &atomicq_ring.pending, or empty
 * @fill: writes it out when its turn comes. The whole heap is its to use
 * @done: called once, unless it is withdrawn, and may free it. The answer is
 *	NULL if the engine was lost, whether or not @fill was called
 * @epoch: the engine that it is meant for
 * @work: scales its deadline
 * @nr_commands: how many commands an answer can refer to
 * @turn: when its client was last served, under &atomicq_ring.queue_lock. NULL
 *	puts it first
 *
 * Both callbacks run under &atomicq_ring.lock.
 */
struct atomicq_request {
	struct list_head node;
	atomicq_fill_fn *fill;
	atomicq_done_fn *done;
	u64 epoch;
	u64 work;
	u32 nr_commands;
	u64 *turn;
};

/**
 * struct atomicq_ring_status - the ring as a router sees it
 * @state: whether there is an engine
 * @epoch: how many have been attached, so the number of the latest
 * @losses: how many have been given up
 * @version: see ATOMICQ_PARAM_RING_VERSION
 * @heap_size: the engine's, or 0
 * @caps: likewise
 */
struct atomicq_ring_status {
	enum atomicq_ring_state state;
	u64 epoch;
	u64 losses;
	u32 version;
	u64 heap_size;
	u64 caps;
};

/**
 * struct atomicq_ring - the way to at most one engine, one request at a time
 * @dev: for messages
 * @thread: polls the apertures
 * @wake: where @thread sleeps
 * @kicked: there is news for @thread
 * @buffer_ids: of the buffers that engines hold, or held
 * @lock: guards the apertures and the fields up to @queue_lock. A request is
 *	either answered or abandoned in one hold of it, and so never both
 * @apertures: all on offer
 * @active: the one whose engine we use, or NULL
 * @sent: the request that it is working on, or NULL
 * @sent_at: since when
 * @deadline: until when at the latest
 * @log_limit: an engine can come and go as fast as it likes
 * @queue_lock: guards the rest
 * @status: changed under both locks, so either will do for reading
 * @pending: requests not yet sent
 * @turns: how many have been sent
 */
struct atomicq_ring {
	struct device *dev;
	struct task_struct *thread;
	wait_queue_head_t wake;
	atomic_t kicked;
	struct ida buffer_ids;

	struct mutex lock; /* see above */
	struct list_head apertures;
	struct atomicq_aperture *active;
	struct atomicq_request *sent;
	ktime_t sent_at;
	ktime_t deadline;
	struct ratelimit_state log_limit;

	spinlock_t queue_lock; /* see above */
	struct atomicq_ring_status status;
	struct list_head pending;
	u64 turns;
};

static inline void atomicq_request_init(struct atomicq_request *request, atomicq_fill_fn *fill,
					atomicq_done_fn *done)
{
	*request = (struct atomicq_request){ .fill = fill, .done = done };
	INIT_LIST_HEAD(&request->node);
}

int atomicq_ring_init(struct atomicq_ring *ring, struct device *dev);
void atomicq_ring_fini(struct atomicq_ring *ring);

int atomicq_ring_add_aperture(struct atomicq_ring *ring, struct atomicq_aperture *aperture,
			      bool exclusive);
void atomicq_ring_remove_aperture(struct atomicq_ring *ring, struct atomicq_aperture *aperture);

void atomicq_ring_refresh(struct atomicq_ring *ring);
struct atomicq_ring_status atomicq_ring_status(struct atomicq_ring *ring);

void atomicq_ring_enqueue(struct atomicq_ring *ring, struct atomicq_request *request);
bool atomicq_ring_try_send(struct atomicq_ring *ring, struct atomicq_request *request);
bool atomicq_ring_withdraw(struct atomicq_ring *ring, struct atomicq_request *request);

#endif /* ATOMICQ_DRIVER_RING_H */
