// SPDX-License-Identifier: GPL-2.0-only
/*
 * The scheduler: a job's way from its queue to its fence's signal. Nothing here
 * allocates. Only this file changes a job's state.
 *
 * Every client has a worker of its own, so the kernel's scheduler shares the CPUs
 * between clients, and the worker shares its time between the client's queues.
 */

#include "cpu.h"
#include "fence.h"
#include "offload.h"
#include "sched.h"
#include "trace.h"

/* Up to this size, running a job costs its submitter less than waking a thread. */
#define ATOMICQ_SMALL_WORK	4096

/* The most jobs of one queue that the ring has at once. The client's other queues wait for them. */
#define ATOMICQ_QUEUE_DEPTH	32

#define STATE(name) BIT(ATOMICQ_JOB_##name)

static void atomicq_sched_move(struct atomicq_job *job, enum atomicq_job_state to)
{
	static const u8 allowed[] = {
		[ATOMICQ_JOB_NEW]	= STATE(QUEUED),
		[ATOMICQ_JOB_QUEUED]	= STATE(BLOCKED) | STATE(READY) | STATE(RING) | STATE(CPU),
		[ATOMICQ_JOB_BLOCKED]	= STATE(READY),
		[ATOMICQ_JOB_READY]	= STATE(BLOCKED) | STATE(RING) | STATE(CPU) | STATE(DONE),
		[ATOMICQ_JOB_RING]	= STATE(QUEUED) | STATE(READY) | STATE(DONE),
		[ATOMICQ_JOB_CPU]	= STATE(DONE),
		[ATOMICQ_JOB_DONE]	= 0,
	};

	/* Or a cancellation could miss a job that is between two parties. */
	if (job->state != ATOMICQ_JOB_BLOCKED)
		lockdep_assert_held(&job->client->lock);
	WARN_ONCE(!(allowed[job->state] & BIT(to)), "job state %d to %d\n", job->state, to);
	WRITE_ONCE(job->state, to);
}

static void atomicq_sched_wake_worker(struct atomicq_job *job)
{
	struct atomicq_client *client = job->client;
	unsigned long flags;

	/* Past the unlock the job may be gone, and its client with it. */
	spin_lock_irqsave(&client->ready_lock, flags);
	list_add_tail(&job->ready_node, &client->ready);
	queue_work(client->adev->run_wq, &client->work);
	spin_unlock_irqrestore(&client->ready_lock, flags);
}

static void atomicq_sched_to_worker(struct atomicq_job *job)
{
	atomicq_sched_move(job, ATOMICQ_JOB_READY);
	atomicq_sched_wake_worker(job);
}

static void atomicq_sched_unblock(struct dma_fence *fence, struct dma_fence_cb *cb)
{
	struct atomicq_job *job = container_of(cb, struct atomicq_job, unblock);

	atomicq_job_assert_state(job, ATOMICQ_JOB_BLOCKED);
	atomicq_sched_to_worker(job);
}

/*
 * Of many jobs that queue up for one buffer, the newest finishes last. Waiting for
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

static bool atomicq_sched_is_cancelled(const struct atomicq_job *job)
{
	return job->queue->closed && !job->sent;
}

/* Returns a dependency that the job has yet to wait for, or NULL. */
static struct dma_fence *atomicq_sched_blocker(struct atomicq_job *job)
{
	lockdep_assert_held(&job->client->lock);

	if (atomicq_sched_is_cancelled(job) && !job->supersedes)
		return NULL;
	while (job->blocker && dma_fence_is_signaled(job->blocker)) {
		job->blocker = xa_find(&job->dependencies, &job->unchecked, ULONG_MAX, XA_PRESENT);
		job->unchecked++;
	}
	/* The test above is a plain load, and the job will read what its dependencies wrote. */
	smp_acquire__after_ctrl_dep();
	return job->blocker;
}

/* Returns true if the job has been passed on, to wait for a dependency. */
static bool atomicq_sched_block(struct atomicq_job *job)
{
	struct dma_fence *blocker = atomicq_sched_blocker(job);

	if (!blocker)
		return false;
	atomicq_sched_move(job, ATOMICQ_JOB_BLOCKED);
	if (dma_fence_add_callback(blocker, &job->unblock, atomicq_sched_unblock))
		atomicq_sched_to_worker(job);
	return true;
}

/*
 * Says where a job that waits for nothing goes now; ATOMICQ_ENGINE_AUTO if it must
 * fail. For the ring, that binds it to the engine, and it must then be handed over.
 */
static enum atomicq_engine atomicq_sched_route(struct atomicq_job *job)
{
	struct aq_engine *engine;

	if (atomicq_sched_is_cancelled(job)) {
		job->route = (struct aq_route){ .engine = ATOMICQ_ENGINE_AUTO };
		job->error = -ECANCELED;
		return ATOMICQ_ENGINE_AUTO;
	}
	engine = atomicq_job_engine(job);
	job->error = atomicq_job_route(job, engine);
	if (job->route.engine == ATOMICQ_ENGINE_RING)
		swap(job->engine, engine);
	atomicq_engine_put(engine);
	return job->route.engine;
}

static void atomicq_sched_to_ring(struct atomicq_job *job)
{
	job->queue->written |= job->stage.written;
	atomicq_sched_move(job, ATOMICQ_JOB_RING);
	atomicq_offload_enqueue(job);
}

/*
 * May the job go to the ring behind its queue's active jobs, without waiting for
 * them? The engine keeps their order. But none of them must be able to fall back,
 * which would make it run later, nor have yet to copy back what this one stages.
 */
static bool atomicq_sched_may_follow(struct atomicq_job *job)
{
	struct atomicq_queue *queue = job->queue;
	struct atomicq_job *last = list_last_entry(&queue->active, struct atomicq_job, queue_node);

	if (queue->closed || queue->nr_active == ATOMICQ_QUEUE_DEPTH ||
	    queue->written & job->stage.named)
		return false;
	if (READ_ONCE(last->state) != ATOMICQ_JOB_RING ||
	    atomicq_job_may_run_on(last, ATOMICQ_ENGINE_CPU))
		return false;
	if (atomicq_sched_blocker(job) || (job->engine && job->engine != last->engine))
		return false;
	if (atomicq_job_route(job, last->engine) || job->route.engine != ATOMICQ_ENGINE_RING)
		return false;
	if (!job->engine)
		job->engine = atomicq_engine_get(last->engine);
	return true;
}

static bool atomicq_sched_is_small(const struct atomicq_job *job)
{
	return job->core.summary.work <= ATOMICQ_SMALL_WORK;
}

/* What is left to do once the client's lock has been dropped. */
#define ATOMICQ_TODO_RING	BIT(0)	/* requests have been enqueued */
#define ATOMICQ_TODO_RUN	BIT(1)	/* the caller is the CPU engine for its own job */

/* Passes on each job that its queue need not hold back. @own is a submitter's job, or NULL. */
static unsigned int atomicq_sched_advance(struct atomicq_queue *queue, struct atomicq_job *own)
{
	struct atomicq_job *job, *next;
	enum atomicq_engine engine;
	unsigned int todo = 0;

	lockdep_assert_held(&queue->client->lock);

	list_for_each_entry_safe(job, next, &queue->waiting, queue_node) {
		bool first = !queue->nr_active;

		atomicq_job_assert_state(job, ATOMICQ_JOB_QUEUED);
		if (first)
			queue->written = 0;
		else if (!atomicq_sched_may_follow(job))
			break;
		list_move_tail(&job->queue_node, &queue->active);
		queue->nr_active++;
		if (first && atomicq_sched_block(job))
			break;

		engine = first ? atomicq_sched_route(job) : ATOMICQ_ENGINE_RING;
		if (engine == ATOMICQ_ENGINE_RING) {
			atomicq_sched_to_ring(job);
			todo |= ATOMICQ_TODO_RING;
		} else if (engine == ATOMICQ_ENGINE_CPU && job == own && atomicq_sched_is_small(job)) {
			atomicq_sched_move(job, ATOMICQ_JOB_CPU);
			todo |= ATOMICQ_TODO_RUN;
		} else {
			atomicq_sched_to_worker(job);
		}
	}
	return todo;
}

static void atomicq_sched_finish(struct atomicq_job *job, const struct aq_outcome *outcome,
				 const void *olds)
{
	int error = atomicq_job_report(job, outcome, olds);
	struct atomicq_client *client = job->client;
	struct atomicq_queue *queue = job->queue;

	spin_lock(&client->lock);
	/* A fence stands for all before it in its context. */
	WARN_ON_ONCE(!list_is_first(&job->queue_node, &queue->active));
	atomicq_sched_move(job, ATOMICQ_JOB_DONE);
	list_del(&job->queue_node);
	queue->nr_active--;
	atomicq_client_release_job(client);
	if (error)
		dma_fence_set_error(job->fence, error);
	dma_fence_signal(job->fence);

	if (atomicq_sched_advance(queue, NULL))
		atomicq_ring_kick(&client->adev->ring);
	/* Freeing takes the lock, so the client outlasts this hold of it. */
	atomicq_job_put_deferred(job);
	spin_unlock(&client->lock);
}

static void atomicq_sched_ring_done(struct atomicq_request *request,
				    const struct atomicq_ring_completion *answer)
{
	struct atomicq_job *job = to_atomicq_job(request);
	struct atomicq_client *client = job->client;
	struct aq_outcome outcome;
	bool failed;

	if (atomicq_offload_collect(job, answer, &outcome)) {
		atomicq_sched_finish(job, &outcome, request->area);
		return;
	}

	/* One that cannot fall back ends here and now, ahead of those that followed it. */
	spin_lock(&client->lock);
	failed = atomicq_sched_route(job) == ATOMICQ_ENGINE_AUTO;
	if (!failed)
		atomicq_sched_to_worker(job);
	spin_unlock(&client->lock);
	if (failed)
		atomicq_sched_finish(job, NULL, NULL);
}

static void atomicq_sched_run_on_cpu(struct atomicq_job *job)
{
	if (atomicq_cpu_run(job))
		atomicq_sched_finish(job, &job->exec.outcome, atomicq_cpu_olds(job));
	else
		atomicq_sched_wake_worker(job);
}

static void atomicq_sched_dispatch(struct atomicq_job *job)
{
	struct atomicq_client *client = job->client;
	enum atomicq_engine engine;

	atomicq_job_assert_state(job, ATOMICQ_JOB_READY);

	spin_lock(&client->lock);
	if (atomicq_sched_block(job)) {
		spin_unlock(&client->lock);
		return;
	}
	engine = atomicq_sched_route(job);
	if (engine == ATOMICQ_ENGINE_RING) {
		atomicq_sched_to_ring(job);
		atomicq_sched_advance(job->queue, NULL);
		atomicq_ring_kick(&client->adev->ring);
	} else if (engine == ATOMICQ_ENGINE_CPU) {
		atomicq_sched_move(job, ATOMICQ_JOB_CPU);
	}
	spin_unlock(&client->lock);

	if (engine == ATOMICQ_ENGINE_CPU) {
		atomicq_cpu_begin(job);
		atomicq_sched_run_on_cpu(job);
	} else if (engine == ATOMICQ_ENGINE_AUTO) {
		atomicq_sched_finish(job, NULL, NULL);
	}
}

/* One time slice a call, so that more clients than the workqueue has threads still all get on. */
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

	if (job && job->state == ATOMICQ_JOB_CPU)
		atomicq_sched_run_on_cpu(job);
	else if (job)
		atomicq_sched_dispatch(job);
	dma_fence_end_signalling(cookie);
}

int atomicq_sched_push(struct atomicq_job *job)
{
	struct atomicq_queue *queue = job->queue;
	int ret = -ENOENT;

	job->request.done = atomicq_sched_ring_done;
	atomicq_sched_guess_blocker(job);

	spin_lock(&job->client->lock);
	if (!queue->closed) {
		kref_get(&job->ref);
		atomicq_fence_init(job->fence, queue->context,
				   atomic64_inc_return(&job->client->adev->seqno));
		atomicq_sched_move(job, ATOMICQ_JOB_QUEUED);
		list_add_tail(&job->queue_node, &queue->waiting);
		trace_atomicq_submit(job);
		ret = 0;
	}
	spin_unlock(&job->client->lock);
	return ret;
}

/* With @poll, the caller is about to wait for the job. */
void atomicq_sched_start(struct atomicq_job *job, bool poll)
{
	struct atomicq_ring *ring = &job->client->adev->ring;
	bool cookie = dma_fence_begin_signalling();
	unsigned int todo;

	spin_lock(&job->client->lock);
	todo = atomicq_sched_advance(job->queue, job);
	spin_unlock(&job->client->lock);

	if (todo & ATOMICQ_TODO_RUN) {
		atomicq_cpu_begin(job);
		atomicq_sched_run_on_cpu(job);
	} else if (todo && poll) {
		atomicq_ring_poll(ring, job->fence);
	} else if (todo) {
		atomicq_ring_kick(ring);
	}
	dma_fence_end_signalling(cookie);
}

/*
 * Takes back the jobs that the ring has not sent, last first, so that none which
 * stays there has a cancelled one before it. Cancelled jobs still signal in order.
 */
void atomicq_sched_cancel(struct atomicq_queue *queue)
{
	struct atomicq_client *client = queue->client;
	struct atomicq_job *job, *previous;

	spin_lock(&client->lock);
	queue->closed = true;
	list_for_each_entry_safe_reverse(job, previous, &queue->active, queue_node) {
		if (READ_ONCE(job->state) == ATOMICQ_JOB_BLOCKED &&
		    dma_fence_remove_callback(job->blocker, &job->unblock))
			atomicq_sched_to_worker(job);
		if (!atomicq_ring_withdraw(&client->adev->ring, &job->request))
			break;
		atomicq_sched_move(job, ATOMICQ_JOB_QUEUED);
		list_move(&job->queue_node, &queue->waiting);
		queue->nr_active--;
	}
	atomicq_sched_advance(queue, NULL);
	spin_unlock(&client->lock);
}
