/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_JOB_H
#define ATOMICQ_JOB_H

#include <linux/dma-fence.h>

#include "core/exec.h"
#include "core/route.h"
#include "queue.h"
#include "stage.h"

/* Where a job's status and old values go. */
struct atomicq_results {
	struct atomicq_bo *bo; /* or NULL */
	u64 status_offset;
	u64 olds_offset;
	u32 status_size;
};

/**
 * struct atomicq_job - one submitted command buffer
 * @ref: held by the submit ioctl, and by the queue until the job has finished
 * @queue: holds a reference, and so one on @client
 * @client: the submitter
 * @charged: bytes of @client's quota
 * @core: the packets and the slots
 * @bos: the buffer in each slot, or NULL for a local one
 * @results: where the outcome goes
 * @demand: the engine that the caller asked for
 * @epoch: of the engine that holds its device buffers; 0 if it names none
 * @fence: signals when it has finished
 * @dependencies: the latest fence that it must wait for, by context
 * @stage: what the ring needs to know
 * @cpu_memory: all that the CPU engine needs: local slots, @scratch and @olds
 * @scratch: the executor's
 * @olds: where the CPU engine gathers the old values
 * @queue_node: in &atomicq_queue.jobs, under the client's lock
 * @blocker: the dependency to wait for now, or NULL if none is left. Likewise
 * @unchecked: the first context in @dependencies not yet looked at. Likewise
 * @unblock: sends it to &atomicq_client.ready
 * @ready_node: in &atomicq_client.ready
 * @request: its place on the ring
 * @started: an engine has begun it, so it can no longer be cancelled
 * @engine_lost: the engine that it was sent to was lost. It gets no second one
 * @engine_error: the error with which the engine declined it
 * @route: where it is going, and why
 * @error: why it cannot run
 * @on_cpu: @exec is under way
 * @exec: the CPU engine's progress
 * @sent: when it went on the ring
 * @free_work: frees it
 *
 * The fields before @queue_node are fixed at submit. Those after @unblock need
 * no lock: sched.c hands a job to one party at a time.
 */
struct atomicq_job {
	struct kref ref;
	struct atomicq_queue *queue;
	struct atomicq_client *client;
	u64 charged;
	struct aq_job core;
	struct atomicq_bo **bos;
	struct atomicq_results results;
	enum atomicq_engine demand;
	u64 epoch;
	struct dma_fence *fence;
	struct xarray dependencies;
	struct atomicq_stage stage;
	void *cpu_memory;
	void *scratch;
	struct atomicq_pkt_value *olds;

	struct list_head queue_node;
	struct dma_fence *blocker;
	unsigned long unchecked;
	struct dma_fence_cb unblock;

	struct list_head ready_node;
	struct atomicq_request request;
	bool started;
	bool engine_lost;
	int engine_error;
	struct aq_route route;
	int error;
	bool on_cpu;
	struct aq_exec exec;
	ktime_t sent;
	struct work_struct free_work;
};

static inline size_t atomicq_job_olds_size(const struct atomicq_job *job)
{
	return job->core.summary.nr_atomics * sizeof(struct atomicq_pkt_value);
}

/* The window on a slot starts where every type is aligned, and ends at @slot->end. */
static inline u64 atomicq_slot_window(const struct aq_slot *slot)
{
	return round_down(slot->start, sizeof(struct atomicq_pkt_value));
}

struct atomicq_job *atomicq_job_create(struct atomicq_client *client, u32 queue_id,
				       struct drm_atomicq_refusal *why);
void *atomicq_job_alloc(struct atomicq_job *job, size_t size, gfp_t flags,
			struct drm_atomicq_refusal *why);
int atomicq_job_prepare(struct atomicq_job *job, struct drm_atomicq_refusal *why);
void atomicq_job_put(struct atomicq_job *job);
void atomicq_job_put_deferred(struct atomicq_job *job);

int atomicq_job_route(struct atomicq_job *job);
int atomicq_job_report(struct atomicq_job *job, const struct aq_outcome *outcome,
		       const void *olds);

#endif /* ATOMICQ_JOB_H */
