/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_DEVICE_H
#define ATOMICQ_DEVICE_H

#include <linux/llist.h>
#include <linux/workqueue.h>

#include <drm/drm_device.h>

#include "core/route.h"
#include "ring.h"

#define ATOMICQ_NR_ENGINES	(ATOMICQ_ENGINE_CUDA + 1)

/**
 * struct atomicq_device - one node, which lives as long as the module
 * @drm: base
 * @number: counted from 0
 * @ring: the way to an engine
 * @queues_lock: guards @queues. No fence depends on it
 * @queues: every queue that is open or has jobs, for debugfs
 * @run_wq: advances jobs. Fences depend on it, so nothing there may allocate
 * @free_wq: runs @free_work
 * @free_work: frees the jobs in @finished, which takes reservation locks
 * @free_lock: held while they are freed. No fence depends on it
 * @finished: jobs whose last reference went on a path that fences depend on
 * @seqno: of the latest fence. All queues share it, so that any two jobs have an order
 * @jobs_by_engine: finished jobs; under ATOMICQ_ENGINE_AUTO those that never ran
 * @jobs_by_reason: finished jobs that ran
 *
 * Files, dma-bufs and fences each pin the module, so none outlives the device.
 *
 * Locks nest in this order, and all but the first are taken on the way to a
 * fence's signal: reservation locks, &atomicq_ring.lock, &atomicq_client.lock,
 * then either &atomicq_ring.queue_lock, or a fence's lock and inside that
 * &atomicq_client.ready_lock.
 */
struct atomicq_device {
	struct drm_device drm;
	unsigned int number;
	struct atomicq_ring ring;
	struct mutex queues_lock; /* see above */
	struct list_head queues;
	struct workqueue_struct *run_wq;
	struct workqueue_struct *free_wq;
	struct delayed_work free_work;
	struct mutex free_lock; /* see above */
	struct llist_head finished;
	atomic64_t seqno;
	atomic64_t jobs_by_engine[ATOMICQ_NR_ENGINES];
	atomic64_t jobs_by_reason[AQ_NR_REASONS];
};

static inline struct atomicq_device *to_atomicq_device(struct drm_device *drm)
{
	return container_of(drm, struct atomicq_device, drm);
}

#endif /* ATOMICQ_DEVICE_H */
