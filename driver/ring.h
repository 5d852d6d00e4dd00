/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_DRIVER_RING_H
#define ATOMICQ_DRIVER_RING_H

#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/ratelimit_types.h>
#include <linux/wait.h>

#include "engine.h"
#include "lane.h"

struct dma_fence;

/* The longest time between two looks at an engine. */
#define ATOMICQ_RING_WATCH_MS 50

/**
 * struct atomicq_ring - a device's way to one engine at a time
 * @dev: for messages
 * @thread: attends to the apertures
 * @wake: where @thread sleeps
 * @kicked: there is news for @thread
 * @nr_pollers: submitters that are doing its work, in atomicq_ring_poll()
 * @faults: the knobs in debugfs
 * @pm: hears of the machine's sleep
 * @lock: guards the apertures, the engine and the fields up to @queue_lock. A
 *	request is either answered or abandoned in one hold of it, and so never both
 * @apertures: all on offer
 * @draining: the machine is on its way to sleep, or asleep, and jobs that can keep
 *	off the ring do. Can be read without the lock
 * @suspended: the ring has had its time to drain, and nothing polls or sends
 * @version: see ATOMICQ_PARAM_RING_VERSION. Can be read without the lock
 * @log_limit: an engine can come and go as fast as it likes
 * @last_sent: when @thread last sent a request
 * @nr_wakeups: times that @thread was kicked, and did not wake by itself. For debugfs
 * @nr_deep_losses: engines that were lost with several requests in flight. Likewise
 * @queue_lock: guards the rest
 * @engine: the latest, lost or not; or NULL. Changed under both locks
 * @lanes: those with requests to send, in round-robin order
 */
struct atomicq_ring {
	struct device *dev;
	struct task_struct *thread;
	wait_queue_head_t wake;
	atomic_t kicked;
	atomic_t nr_pollers;
	struct atomicq_faults faults;
	struct notifier_block pm;

	struct mutex lock; /* see above */
	struct list_head apertures;
	bool draining;
	bool suspended;
	u32 version;
	struct ratelimit_state log_limit;
	ktime_t last_sent;
	u64 nr_wakeups;
	u64 nr_deep_losses;

	spinlock_t queue_lock; /* see above */
	struct aq_engine *engine;
	struct list_head lanes;
};

int atomicq_ring_init(struct atomicq_ring *ring, struct device *dev);
void atomicq_ring_fini(struct atomicq_ring *ring);

int atomicq_ring_add_aperture(struct atomicq_ring *ring, struct atomicq_aperture *aperture,
			      bool exclusive);
void atomicq_ring_remove_aperture(struct atomicq_ring *ring, struct atomicq_aperture *aperture);

void atomicq_ring_refresh(struct atomicq_ring *ring);
int atomicq_ring_lose_engine(struct atomicq_ring *ring);
/* Returns a new reference to the latest engine, or NULL if none has attached. */
struct aq_engine *atomicq_ring_engine(struct atomicq_ring *ring);

/* A request that has been enqueued moves only after a kick or a poll. */
void atomicq_ring_enqueue(struct atomicq_ring *ring, struct atomicq_lane *lane,
			  struct atomicq_request *request);
void atomicq_ring_kick(struct atomicq_ring *ring);
void atomicq_ring_poll(struct atomicq_ring *ring, struct dma_fence *fence);
bool atomicq_ring_withdraw(struct atomicq_ring *ring, struct atomicq_request *request);

#endif /* ATOMICQ_DRIVER_RING_H */
