// SPDX-License-Identifier: GPL-2.0-only
/* A job's memory, its route and its results. */

#include <linux/slab.h>

#include "bo.h"
#include "fence.h"
#include "job.h"
#include "trace.h"
#include "workspace.h"

static void atomicq_job_free(struct atomicq_job *job)
{
	struct dma_fence *dependency;
	unsigned long context;
	u32 i;

	xa_for_each(&job->dependencies, context, dependency)
		dma_fence_put(dependency);
	xa_destroy(&job->dependencies);
	for (i = 0; i < job->core.nr_slots; i++)
		atomicq_bo_put(job->bos[i]);
	atomicq_bo_put(job->results.bo);
	if (job->cpu_size)
		atomicq_workspace_release(job->queue, job->workspace);
	kvfree(job->stage.transfers);
	kvfree(job->stage.windows);
	kvfree(job->core.packets);
	kvfree(job->core.slots);
	kvfree(job->bos);
	atomicq_fence_put(job->fence);
	atomicq_engine_put(job->engine);
	atomicq_client_uncharge(job->client, job->charged, 0);
	atomicq_queue_put(job->queue);
	kfree(job);
}

/* Returns once all those jobs are gone, whoever has taken them off the list. */
void atomicq_job_free_finished(struct atomicq_device *adev)
{
	struct atomicq_job *job, *next;

	mutex_lock(&adev->free_lock);
	llist_for_each_entry_safe(job, next, llist_del_all(&adev->finished), free_node) {
		atomicq_job_free(job);
		cond_resched();
	}
	mutex_unlock(&adev->free_lock);
}

void atomicq_job_free_work(struct work_struct *work)
{
	atomicq_job_free_finished(container_of(work, struct atomicq_device, free_work.work));
}

static void atomicq_job_release(struct kref *ref)
{
	atomicq_job_free(container_of(ref, struct atomicq_job, ref));
}

static void atomicq_job_release_deferred(struct kref *ref)
{
	struct atomicq_job *job = container_of(ref, struct atomicq_job, ref);
	struct atomicq_device *adev = job->client->adev;
	bool closed = job->queue->closed;

	/*
	 * A tick gathers many small jobs, each of which costs less than waking a worker.
	 * But a closed queue's may be all that keeps the module loaded.
	 */
	llist_add(&job->free_node, &adev->finished);
	if (closed)
		mod_delayed_work(adev->free_wq, &adev->free_work, 0);
	else
		queue_delayed_work(adev->free_wq, &adev->free_work, 1);
}

void atomicq_job_put(struct atomicq_job *job)
{
	kref_put(&job->ref, atomicq_job_release);
}

/* For paths that fences depend on: freeing a buffer takes its reservation lock. */
void atomicq_job_put_deferred(struct atomicq_job *job)
{
	kref_put(&job->ref, atomicq_job_release_deferred);
}

struct atomicq_job *atomicq_job_create(struct atomicq_client *client, u32 queue_id,
				       struct drm_atomicq_refusal *why)
{
	struct atomicq_queue *queue = atomicq_queue_lookup(client, queue_id);
	struct atomicq_job *job;

	if (!queue)
		return ERR_PTR(atomicq_refuse(why, -ENOENT, "queue: there is no such queue"));

	job = kzalloc(sizeof(*job), GFP_KERNEL_ACCOUNT);
	if (!job) {
		atomicq_queue_put(queue);
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&job->ref);
	job->queue = queue;
	job->client = client;
	xa_init_flags(&job->dependencies, XA_FLAGS_ACCOUNT);
	return job;
}

int atomicq_job_charge(struct atomicq_job *job, u64 bytes, struct drm_atomicq_refusal *why)
{
	int ret = atomicq_client_charge(job->client, bytes, 0, why);

	if (!ret)
		job->charged += bytes;
	return ret;
}

/* Counts against the client's quota until the job is freed. Returns NULL for 0 bytes. */
void *atomicq_job_alloc(struct atomicq_job *job, size_t size, gfp_t flags,
			struct drm_atomicq_refusal *why)
{
	int ret = size ? atomicq_job_charge(job, size, why) : 0;

	return ret ? ERR_PTR(ret) : atomicq_client_alloc(size, flags);
}

/* Would the job go to @engine, if all were as it needs? */
bool atomicq_job_may_run_on(const struct atomicq_job *job, enum atomicq_engine engine)
{
	struct aq_accelerator ring = {
		.engine = ATOMICQ_ENGINE_RING,
		.state = engine == ATOMICQ_ENGINE_RING ? ATOMICQ_RING_READY : ATOMICQ_RING_NONE,
		.fits = true,
	};
	struct aq_route route;

	aq_route(&job->core.summary, job->demand, &ring, &route);
	return route.engine == engine;
}

/* Returns a new reference to the only engine that the job could go to now, or NULL. */
struct aq_engine *atomicq_job_engine(const struct atomicq_job *job)
{
	return atomicq_engine_get(job->engine) ?: atomicq_ring_engine(&job->client->adev->ring);
}

/* Sets @job->route, given atomicq_job_engine(). Returns why the job can run nowhere, or 0. */
int atomicq_job_route(struct atomicq_job *job, const struct aq_engine *engine)
{
	struct aq_accelerator ring = {
		.engine = ATOMICQ_ENGINE_RING,
		.state = atomicq_engine_state(engine),
		.unsupported = job->engine_error && job->engine_error != -ENOMEM,
		.fits = engine && !job->engine_error && job->stage.heap_size <= engine->heap_size,
		.sparse = job->stage.sparse,
	};
	int ret;

	ring.buffers_lost = job->names_remote && ring.state != ATOMICQ_RING_READY;
	if (ring.state == ATOMICQ_RING_READY && READ_ONCE(job->client->adev->ring.draining) &&
	    atomicq_job_may_run_on(job, ATOMICQ_ENGINE_CPU))
		ring.state = ATOMICQ_RING_NONE;
	ret = aq_route(&job->core.summary, job->demand, &ring, &job->route);
	return ret && ret != -ENODEV && job->engine_error ? job->engine_error : ret;
}

static void atomicq_job_write_results(const struct atomicq_job *job,
				      const struct atomicq_pkt_status *status, const void *olds)
{
	const struct atomicq_results *results = &job->results;
	struct atomicq_pkt_status *record = results->bo->vaddr + results->status_offset;

	if (olds)
		memcpy(results->bo->vaddr + results->olds_offset, olds, atomicq_job_olds_size(job));
	memcpy((void *)record + sizeof(record->size), (const void *)status + sizeof(status->size),
	       status->size - sizeof(status->size));
	/* Pairs with a caller that watches the size instead of waiting for the fence. */
	smp_store_release(&record->size, status->size);
}

/* A library of 1.0 has no name for a later reason, and its callers expect one. */
static enum atomicq_reason atomicq_job_known_reason(const struct atomicq_job *job)
{
	if (job->route.reason > ATOMICQ_REASON_CPU_BUFFER && !job->queue->more_reasons)
		return ATOMICQ_REASON_TOO_LARGE;
	return job->route.reason;
}

/*
 * Tells the caller, the counters and the trace how the job ended, and returns
 * its error. @outcome and @olds are NULL if it did not run.
 */
int atomicq_job_report(struct atomicq_job *job, const struct aq_outcome *outcome, const void *olds)
{
	struct atomicq_device *adev = job->client->adev;
	struct atomicq_pkt_status status = {
		.size = min_t(u32, job->results.status_size, sizeof(status)),
		.error = job->error,
		.engine = job->route.engine,
		.reason = atomicq_job_known_reason(job),
	};

	if (outcome) {
		AQ_OUTCOME_COPY(&status, outcome);
		if (outcome->skipped && !status.error)
			status.error = -ERANGE;
		atomic64_inc(&adev->jobs_by_reason[job->route.reason]);
	}
	atomic64_inc(&adev->jobs_by_engine[status.engine]);
	if (job->results.bo)
		atomicq_job_write_results(job, &status, olds);
	trace_atomicq_complete(job, status.error);
	return status.error;
}
