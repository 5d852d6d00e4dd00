/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_CLIENT_H
#define ATOMICQ_CLIENT_H

#include <linux/kref.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "device.h"
#include "refusal.h"

struct atomicq_loan;

/**
 * struct atomicq_client - one open file, and what it leaves behind
 * @ref: held by the file, and by each of its queues and of the buffers it made
 * @adev: the device
 * @queues: by id; each entry holds a reference
 * @loan: the aperture that it lent, if any. Set once, with cmpxchg()
 * @lock: guards the three counts below, and the state of its queues
 * @memory: bytes charged
 * @nr_buffers: buffers charged
 * @nr_jobs: jobs submitted, or being submitted, and not yet finished
 * @job_finished: woken when @nr_jobs falls
 * @ready_lock: guards @ready. Fence callbacks take it, so interrupts must be off
 * @ready: jobs that wait for @work
 * @work: the client's share of the CPU engine
 * @lane: its share of the ring
 * @nr_tags: how many it has handed out; see &atomicq_bo.tag
 * @busy_ns: the time that each engine has spent on its jobs
 */
struct atomicq_client {
	struct kref ref;
	struct atomicq_device *adev;
	struct xarray queues;
	struct atomicq_loan *loan;

	spinlock_t lock; /* see above */
	u64 memory;
	u64 nr_buffers;
	u64 nr_jobs;
	wait_queue_head_t job_finished;

	spinlock_t ready_lock; /* see above */
	struct list_head ready;
	struct work_struct work;

	struct atomicq_lane *lane;
	atomic64_t nr_tags;
	atomic64_t busy_ns[ATOMICQ_NR_ENGINES];
};

/* Returns NULL if there is no memory. */
struct atomicq_client *atomicq_client_create(struct atomicq_device *adev, work_func_t work);
struct atomicq_client *atomicq_client_get(struct atomicq_client *client);
void atomicq_client_put(struct atomicq_client *client);
void atomicq_client_settle(struct atomicq_client *client);

int atomicq_client_charge(struct atomicq_client *client, u64 bytes, unsigned int buffers,
			  struct drm_atomicq_refusal *why);
void atomicq_client_uncharge(struct atomicq_client *client, u64 bytes, unsigned int buffers);
void *atomicq_client_alloc(size_t size, gfp_t flags);

int atomicq_client_reserve_job(struct atomicq_client *client, bool wait,
			       struct drm_atomicq_refusal *why);
void atomicq_client_release_job(struct atomicq_client *client);

#endif /* ATOMICQ_CLIENT_H */
