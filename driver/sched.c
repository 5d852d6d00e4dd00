// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job's way from its queue to its fence's signal. Nothing here allocates.
 *
 * The first job of a queue is in the hands of one party at a time: its submitter,
 * a fence that it waits for, the ring, or its client's worker. Every client has
 * a worker of its own, so the kernel's scheduler shares the CPUs between clients,
 * and the worker shares its time between the client's queues.
 */

#include <linux/sizes.h>

#include "fence.h"
#include "job.h"
#include "sched.h"
#include "trace.h"

/* Up to this size, running a job costs its submitter less than waking a thread. */
#define ATOMICQ_SMALL_WORK	4096
#define ATOMICQ_SMALL_STAGE	SZ_64K

/* The CPU engine offers the CPU after each step, and the worker after each turn. */
#define ATOMICQ_STEP_WORK	16384
#define ATOMICQ_TURN_NS		(2 * NSEC_PER_MSEC)

enum atomicq_next {
	ATOMICQ_NEXT_WAIT,	/* a dependency has the job now */
	ATOMICQ_NEXT_RING,
	ATOMICQ_NEXT_CPU,
	ATOMICQ_NEXT_FAIL,
};

static void atomicq_sched_to_worker(struct atomicq_job *job)
{
	struct atomicq_client *client = job->client;
	unsigned long flags;

	/* Past the unlock the job may be gone, and its client with it. */
	spin_lock_irqsave(&client->ready_lock, flags);
	list_add_tail(&job->ready_node, &client->ready);
	queue_work(client->adev->run_wq, &client->work);
	spin_unlock_irqrestore(&client->ready_lock, flags);
}

static void atomicq_sched_unblock(struct dma_fence *fence, struct dma_fence_cb *cb)
{
	atomicq_sched_to_worker(container_of(cb, struct atomicq_job, unblock));
}

/*
 * Of many jobs that take turns at one buffer, the newest finishes last. Waiting for
 * it first saves a wake-up for each of the others. Foreign fences only spoil the guess.
 */
static void atomicq_sched_guess_blocker(struct atomicq_job *job)
{
	struct dma_fence *fence;
	unsigned long context;

	INIT_LIST_HEAD(&job->unblock.node);
	xa_for_each(&job->dependencies, context, fence)
		if (!job->blocker || fence->seqno > job->blocker->seqno)
			job->blocker = fence;
}

static bool atomicq_sched_block(struct atomicq_job *job)
{
	lockdep_assert_held(&job->client->lock);

	while (job->blocker) {
		if (!dma_fence_add_callback(job->blocker, &job->unblock, atomicq_sched_unblock))
			return true;
		job->blocker = xa_find(&job->dependencies, &job->unchecked, ULONG_MAX, XA_PRESENT);
		job->unchecked++;
	}
	return false;
}

/* It does no harm to decide again before acting, and the answer may have changed. */
static enum atomicq_next atomicq_sched_decide(struct atomicq_job *job)
{
	lockdep_assert_held(&job->client->lock);

	if (job->queue->closed && !job->started) {
		job->route = (struct aq_route){ .engine = ATOMICQ_ENGINE_AUTO };
		job->error = -ECANCELED;
		return ATOMICQ_NEXT_FAIL;
	}
	if (atomicq_sched_block(job))
		return ATOMICQ_NEXT_WAIT;
	job->error = atomicq_job_route(job);
	if (job->error)
		return ATOMICQ_NEXT_FAIL;
	return job->route.engine == ATOMICQ_ENGINE_RING ? ATOMICQ_NEXT_RING : ATOMICQ_NEXT_CPU;
}

static void atomicq_sched_hand_over(struct atomicq_job *job, enum atomicq_next next)
{
	/* Or a cancellation could miss a job that is between two parties. */
	lockdep_assert_held(&job->client->lock);

	if (next == ATOMICQ_NEXT_RING)
		atomicq_ring_enqueue(&job->client->adev->ring, &job->request);
	else if (next != ATOMICQ_NEXT_WAIT)
		atomicq_sched_to_worker(job);
}

static void atomicq_sched_finish(struct atomicq_job *job, const struct aq_outcome *outcome,
				 const void *olds)
{
	int error = atomicq_job_report(job, outcome, olds);
	struct atomicq_client *client = job->client;
	struct atomicq_job *next;

	spin_lock(&client->lock);
	list_del(&job->queue_node);
	atomicq_client_release_job(client);
	if (error)
		dma_fence_set_error(job->fence, error);
	dma_fence_signal(job->fence);

	next = list_first_entry_or_null(&job->queue->jobs, struct atomicq_job, queue_node);
	if (next)
		atomicq_sched_hand_over(next, atomicq_sched_decide(next));
	/* Freeing takes the lock, so the client outlasts this hold of it. */
	atomicq_job_put_deferred(job);
	spin_unlock(&client->lock);
}

static void atomicq_sched_account(struct atomicq_job *job, enum atomicq_engine engine, s64 ns)
{
	atomic64_add(ns, &job->client->busy_ns[engine]);
}

static void atomicq_sched_ring_fill(struct atomicq_request *request,
				    struct atomicq_ring_request *entry, void *heap)
{
	struct atomicq_job *job = container_of(request, struct atomicq_job, request);

	trace_atomicq_dispatch(job, 0);
	job->started = true;
	job->sent = ktime_get();
	atomicq_stage_in(job, entry, heap);
}

static void atomicq_sched_ring_done(struct atomicq_request *request,
				    const struct atomicq_ring_completion *answer, const void *heap)
{
	struct atomicq_job *job = container_of(request, struct atomicq_job, request);
	struct aq_outcome outcome;

	if (job->started)
		atomicq_sched_account(job, ATOMICQ_ENGINE_RING, ktime_get() - job->sent);

	/* Nothing has been copied back, so the job is as good as new. */
	if (!answer || answer->error) {
		job->engine_lost = !answer;
		job->engine_error = answer ? answer->error : 0;
		atomicq_sched_to_worker(job);
		return;
	}

	outcome = (struct aq_outcome){
		.skipped = answer->skipped,
		.dropped = answer->dropped,
		.first_position = answer->first_position,
		.first_command = answer->first_command,
	};
	atomicq_sched_finish(job, &outcome, atomicq_stage_out(job, heap));
}

static void atomicq_sched_run_on_cpu(struct atomicq_job *job)
{
	ktime_t start = ktime_get(), now;
	bool done;

	if (!job->on_cpu) {
		if (job->route.reason != ATOMICQ_REASON_DEMANDED)
			trace_atomicq_fallback(job, job->engine_error);
		trace_atomicq_dispatch(job, 0);
		job->started = true;
		job->on_cpu = true;
		aq_exec_init(&job->exec, &job->core, job->scratch, job->olds);
	}

	do {
		cond_resched();
		done = aq_exec_run(&job->exec, ATOMICQ_STEP_WORK);
		now = ktime_get();
	} while (!done && now - start < ATOMICQ_TURN_NS);

	atomicq_sched_account(job, ATOMICQ_ENGINE_CPU, now - start);
	if (done)
		atomicq_sched_finish(job, &job->exec.outcome, job->olds);
	else
		atomicq_sched_to_worker(job);
}

static void atomicq_sched_take_turn(struct atomicq_job *job)
{
	struct atomicq_client *client = job->client;
	enum atomicq_next next = ATOMICQ_NEXT_CPU;

	if (!job->on_cpu) {
		spin_lock(&client->lock);
		next = atomicq_sched_decide(job);
		if (next == ATOMICQ_NEXT_RING)
			atomicq_sched_hand_over(job, next);
		spin_unlock(&client->lock);
	}

	if (next == ATOMICQ_NEXT_CPU)
		atomicq_sched_run_on_cpu(job);
	else if (next == ATOMICQ_NEXT_FAIL)
		atomicq_sched_finish(job, NULL, NULL);
}

/* One turn for one job, so that more clients than the workqueue has threads still all get on. */
void atomicq_sched_work(struct work_struct *work)
{
	struct atomicq_client *client = container_of(work, struct atomicq_client, work);
	bool cookie = dma_fence_begin_signalling();
	struct atomicq_job *job;

	spin_lock_irq(&client->ready_lock);
	job = list_first_entry_or_null(&client->ready, struct atomicq_job, ready_node);
	if (job)
		list_del(&job->ready_node);
	if (!list_empty(&client->ready))
		queue_work(client->adev->run_wq, work);
	spin_unlock_irq(&client->ready_lock);

	if (job)
		atomicq_sched_take_turn(job);
	dma_fence_end_signalling(cookie);
}

int atomicq_sched_push(struct atomicq_job *job)
{
	struct atomicq_queue *queue = job->queue;
	int ret = -ENOENT;

	atomicq_request_init(&job->request, atomicq_sched_ring_fill, atomicq_sched_ring_done);
	job->request.work = job->stage.work;
	job->request.nr_commands = job->core.summary.nr_commands;
	job->request.turn = &job->client->ring_turn;
	atomicq_sched_guess_blocker(job);

	spin_lock(&job->client->lock);
	if (!queue->closed) {
		ret = list_empty(&queue->jobs);
		kref_get(&job->ref);
		atomicq_fence_init(job->fence, queue->context,
				   atomic64_inc_return(&job->client->adev->seqno));
		list_add_tail(&job->queue_node, &queue->jobs);
		trace_atomicq_submit(job);
	}
	spin_unlock(&job->client->lock);
	return ret;
}

static bool atomicq_sched_is_small(const struct atomicq_job *job, enum atomicq_next next)
{
	if (job->core.summary.work > ATOMICQ_SMALL_WORK)
		return false;
	return next == ATOMICQ_NEXT_CPU ||
	       (next == ATOMICQ_NEXT_RING && job->stage.heap_size <= ATOMICQ_SMALL_STAGE);
}

void atomicq_sched_start(struct atomicq_job *job)
{
	bool cookie = dma_fence_begin_signalling();
	enum atomicq_next next;
	bool small;

	spin_lock(&job->client->lock);
	next = atomicq_sched_decide(job);
	small = atomicq_sched_is_small(job, next);
	if (!small)
		atomicq_sched_hand_over(job, next);
	spin_unlock(&job->client->lock);

	if (small && next == ATOMICQ_NEXT_CPU) {
		atomicq_sched_run_on_cpu(job);
	} else if (small && !atomicq_ring_try_send(&job->client->adev->ring, &job->request)) {
		spin_lock(&job->client->lock);
		atomicq_sched_hand_over(job, atomicq_sched_decide(job));
		spin_unlock(&job->client->lock);
	}
	dma_fence_end_signalling(cookie);
}

/*
 * Only the first job needs a push, and only if it is waiting. Cancelled jobs
 * still signal in turn, since a fence stands for all before it in its context.
 */
void atomicq_sched_cancel(struct atomicq_queue *queue)
{
	struct atomicq_client *client = queue->client;
	struct atomicq_job *job;

	spin_lock(&client->lock);
	queue->closed = true;
	job = list_first_entry_or_null(&queue->jobs, struct atomicq_job, queue_node);
	if (job && ((job->blocker && dma_fence_remove_callback(job->blocker, &job->unblock)) ||
		    atomicq_ring_withdraw(&client->adev->ring, &job->request)))
		atomicq_sched_to_worker(job);
	spin_unlock(&client->lock);
}
