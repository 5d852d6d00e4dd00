/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_JOB_H
#define ATOMICQ_JOB_H

#include <linux/dma-fence.h>

#include "core/exec.h"
#include "core/route.h"
#include "queue.h"

/**
 * enum atomicq_job_state - who has a job. Only that party may touch it, or pass it on
 * @ATOMICQ_JOB_NEW: its submitter
 * @ATOMICQ_JOB_QUEUED: its queue, and so whoever holds the client's lock
 * @ATOMICQ_JOB_BLOCKED: a fence that it waits for
 * @ATOMICQ_JOB_READY: the client's worker, which will see where it goes
 * @ATOMICQ_JOB_RING: the ring, in the client's lane or in flight
 * @ATOMICQ_JOB_CPU: the CPU engine, in the worker or the submitter
 * @ATOMICQ_JOB_DONE: nobody; its fence has signalled
 */
enum atomicq_job_state {
	ATOMICQ_JOB_NEW,
	ATOMICQ_JOB_QUEUED,
	ATOMICQ_JOB_BLOCKED,
	ATOMICQ_JOB_READY,
	ATOMICQ_JOB_RING,
	ATOMICQ_JOB_CPU,
	ATOMICQ_JOB_DONE,
};

/**
 * struct atomicq_stage - how a job lies in its area of the staging heap
 * @heap_size: the room that it takes. The old values come first
 * @body_offset: where the slots and packets go, unless they fit in the request
 * @windows: the slots, as the engine is to see them
 * @transfers: what to copy: into the heap, or if "written" back out of it
 * @nr_transfers: see @transfers
 * @named: the &atomicq_bo.tag of each host buffer that it names
 * @written: likewise of each that it writes, its results among them
 * @work: a generous measure of all that the engine has to do
 * @sparse: the transfers would take far longer than the job on the CPU engine
 */
struct atomicq_stage {
	u64 heap_size;
	u64 body_offset;
	struct atomicq_ring_slot *windows;
	struct aq_span *transfers;
	size_t nr_transfers;
	u64 named;
	u64 written;
	u64 work;
	bool sparse;
};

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
 * @names_remote: an engine holds one of its buffers
 * @fence: signals when it has finished
 * @dependencies: the latest fence that it must wait for, by context
 * @supersedes: its fence has replaced those on a buffer, so it waits even if cancelled
 * @stage: what the ring needs to know
 * @cpu_size: the bytes that it has reserved of its queue's workspace
 * @queue_node: in one of its queue's two lists, under the client's lock
 * @blocker: the dependency to wait for now, or NULL if none is left. Likewise
 * @unchecked: the first context in @dependencies not yet looked at. Likewise
 * @unblock: sends it to &atomicq_client.ready
 * @state: who has it. Others may look, with READ_ONCE()
 * @ready_node: in &atomicq_client.ready
 * @engine: the one that holds its buffers, or that it was handed to; or NULL. It
 *	never gets another
 * @request: its place on the ring
 * @sent: @engine has had it, so it can no longer be cancelled
 * @engine_error: the error with which @engine declined it
 * @route: where it is going, and why
 * @error: why it cannot run, or could not finish
 * @workspace: where the CPU engine runs it: old values, local slots, then scratch
 * @to_zero: bytes at its start that have yet to be zeroed
 * @exec: the CPU engine's progress
 * @retry_ns: the time that it has lost to races at system scope
 * @free_node: in &atomicq_device.finished
 *
 * The fields before @queue_node are fixed at submit. Those from @state on need no
 * lock: they belong to the party that @state names.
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
	bool names_remote;
	struct dma_fence *fence;
	struct xarray dependencies;
	bool supersedes;
	struct atomicq_stage stage;
	size_t cpu_size;

	struct list_head queue_node;
	struct dma_fence *blocker;
	unsigned long unchecked;
	struct dma_fence_cb unblock;

	enum atomicq_job_state state;
	struct list_head ready_node;
	struct aq_engine *engine;
	struct atomicq_request request;
	bool sent;
	int engine_error;
	struct aq_route route;
	int error;
	struct atomicq_workspace *workspace;
	size_t to_zero;
	struct aq_exec exec;
	u64 retry_ns;
	struct llist_node free_node;
};

#define atomicq_job_assert_state(job, owner) WARN_ON_ONCE(READ_ONCE((job)->state) != (owner))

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
int atomicq_job_charge(struct atomicq_job *job, u64 bytes, struct drm_atomicq_refusal *why);
void atomicq_job_put(struct atomicq_job *job);
void atomicq_job_put_deferred(struct atomicq_job *job);
void atomicq_job_free_finished(struct atomicq_device *adev);
void atomicq_job_free_work(struct work_struct *work);

bool atomicq_job_may_run_on(const struct atomicq_job *job, enum atomicq_engine engine);
struct aq_engine *atomicq_job_engine(const struct atomicq_job *job);
int atomicq_job_route(struct atomicq_job *job, const struct aq_engine *engine);
int atomicq_job_report(struct atomicq_job *job, const struct aq_outcome *outcome,
		       const void *olds);

#endif /* ATOMICQ_JOB_H */
