// SPDX-License-Identifier: GPL-2.0-only
/* The fences around a job: syncobjs that the caller names, and those of its buffers. */

#include <linux/dma-fence-chain.h>
#include <linux/dma-resv.h>
#include <linux/uaccess.h>

#include <drm/drm_syncobj.h>

#include "bo.h"
#include "fence.h"
#include "sched.h"
#include "sync.h"

/* A job that writes a buffer and waits for more queues than this stands for them all there. */
#define ATOMICQ_MAX_RIVALS 16

struct atomicq_out_sync {
	struct drm_syncobj *syncobj;
	struct dma_fence_chain *chain; /* for a point on a timeline */
	u64 point;
};

/* What one submit holds until its job is queued. */
struct atomicq_commit {
	struct atomicq_job *job;
	struct drm_atomicq_refusal *why;
	struct atomicq_out_sync *outs;
	u32 nr_outs;
	struct drm_gem_object **objs;
	u32 nr_objs;
};

/* The queue's own order takes care of its own fences. */
static bool atomicq_sync_is_rival(const struct atomicq_job *job, struct dma_fence *fence)
{
	return fence->context != job->queue->context && !dma_fence_is_signaled(fence);
}

/*
 * Fences are replaced a whole context at a time. Another driver's context can have
 * some that the job does not wait for, such as those that keep the memory in place.
 */
static bool atomicq_sync_may_supersede(const struct atomicq_job *job, struct dma_fence *fence)
{
	return atomicq_fence_is_ours(fence) && atomicq_sync_is_rival(job, fence);
}

static int atomicq_sync_depend(struct atomicq_job *job, struct dma_fence *fence)
{
	struct dma_fence *old;

	if (!atomicq_sync_is_rival(job, fence))
		return 0;
	old = xa_load(&job->dependencies, fence->context);
	if (old && !dma_fence_is_later(fence, old))
		return 0;

	old = xa_store(&job->dependencies, fence->context, fence, GFP_KERNEL);
	if (xa_is_err(old))
		return xa_err(old);
	dma_fence_get(fence);
	dma_fence_put(old);
	return 0;
}

static int atomicq_sync_read(struct drm_atomicq_sync *sync, u64 array, u32 i, const char *name,
			     struct drm_atomicq_refusal *why)
{
	if (copy_from_user(sync, u64_to_user_ptr(array) + i * sizeof(*sync), sizeof(*sync)))
		return atomicq_refuse(why, -EFAULT, "%s[%u]: cannot be read", name, i);
	if (sync->pad)
		return atomicq_refuse(why, -EINVAL, "%s[%u]: its padding is not zero", name, i);
	return 0;
}

static int atomicq_sync_get_in(struct atomicq_commit *commit, struct drm_file *file, u64 array,
			       u32 i)
{
	struct drm_atomicq_sync sync;
	struct dma_fence *fence;
	int ret;

	ret = atomicq_sync_read(&sync, array, i, "in_syncs", commit->why);
	if (ret)
		return ret;
	ret = drm_syncobj_find_fence(file, sync.handle, sync.point, 0, &fence);
	if (ret)
		return atomicq_refuse(commit->why, ret, "in_syncs[%u]: %s", i,
				      ret == -ENOENT ? "there is no such syncobj" :
						       "has no fence yet");
	ret = atomicq_sync_depend(commit->job, fence);
	dma_fence_put(fence);
	return ret;
}

static int atomicq_sync_get_out(struct atomicq_commit *commit, struct drm_file *file, u64 array,
				u32 i)
{
	struct atomicq_out_sync *out = &commit->outs[i];
	struct drm_atomicq_sync sync;
	int ret;

	ret = atomicq_sync_read(&sync, array, i, "out_syncs", commit->why);
	if (ret)
		return ret;
	out->syncobj = drm_syncobj_find(file, sync.handle);
	if (!out->syncobj)
		return atomicq_refuse(commit->why, -ENOENT,
				      "out_syncs[%u]: there is no such syncobj", i);
	commit->nr_outs++;
	if (!sync.point)
		return 0;
	out->point = sync.point;
	out->chain = dma_fence_chain_alloc();
	return out->chain ? 0 : -ENOMEM;
}

static int atomicq_sync_gather(struct atomicq_commit *commit, struct drm_file *file,
			       const struct drm_atomicq_submit *args)
{
	struct atomicq_job *job = commit->job;
	int ret = 0;
	u32 i;

	commit->outs = kvcalloc(args->nr_out_syncs, sizeof(*commit->outs), GFP_KERNEL_ACCOUNT);
	commit->objs = kvcalloc(job->core.nr_slots, sizeof(*commit->objs), GFP_KERNEL_ACCOUNT);
	if (!commit->outs || !commit->objs)
		return -ENOMEM;

	for (i = 0; i < job->core.nr_slots; i++)
		if (job->bos[i])
			commit->objs[commit->nr_objs++] = &job->bos[i]->base.base;
	for (i = 0; i < args->nr_in_syncs && !ret; i++)
		ret = atomicq_sync_get_in(commit, file, args->in_syncs, i);
	for (i = 0; i < args->nr_out_syncs && !ret; i++)
		ret = atomicq_sync_get_out(commit, file, args->out_syncs, i);
	return ret;
}

/* A reader waits for earlier writers, and a writer for earlier readers too. */
static int atomicq_sync_depend_on_buffers(struct atomicq_job *job)
{
	struct dma_resv_iter cursor;
	struct dma_fence *fence;
	struct dma_resv *resv;
	u32 i, rivals;
	int ret;

	for (i = 0; i < job->core.nr_slots; i++) {
		if (!job->bos[i])
			continue;
		rivals = 0;
		resv = job->bos[i]->base.base.resv;
		ret = dma_resv_reserve_fences(resv, 1);
		if (ret)
			return ret;
		dma_resv_for_each_fence(&cursor, resv,
					dma_resv_usage_rw(job->core.slots[i].written), fence) {
			ret = atomicq_sync_depend(job, fence);
			if (ret)
				return ret;
			rivals += atomicq_sync_may_supersede(job, fence);
			cond_resched();
		}
		if (job->core.slots[i].written && rivals > ATOMICQ_MAX_RIVALS)
			job->supersedes = true;
		cond_resched();
	}
	return 0;
}

/*
 * A buffer keeps a fence for each queue, and each new job would wait for them all.
 * The last is replaced first, so that a reader without the lock cannot miss both.
 * Replacing a fence takes one pass over the list, as adding it did, and happens once.
 */
static void atomicq_sync_supersede(struct atomicq_job *job, struct dma_resv *resv)
{
	struct dma_fence *fence, *stub = dma_fence_get_stub();
	struct dma_resv_iter cursor;
	u64 last = job->queue->context;

	dma_resv_for_each_fence(&cursor, resv, DMA_RESV_USAGE_READ, fence)
		if (atomicq_sync_may_supersede(job, fence))
			last = fence->context;
	if (last != job->queue->context)
		dma_resv_replace_fences(resv, last, job->fence, DMA_RESV_USAGE_WRITE);
	dma_resv_for_each_fence(&cursor, resv, DMA_RESV_USAGE_READ, fence) {
		if (atomicq_sync_may_supersede(job, fence))
			dma_resv_replace_fences(resv, fence->context, stub, DMA_RESV_USAGE_BOOKKEEP);
		cond_resched();
	}
	dma_fence_put(stub);
}

static void atomicq_sync_publish(struct atomicq_commit *commit)
{
	struct atomicq_job *job = commit->job;
	u32 i;

	for (i = 0; i < job->core.nr_slots; i++) {
		bool written = job->core.slots[i].written;
		struct dma_resv *resv;

		if (!job->bos[i])
			continue;
		resv = job->bos[i]->base.base.resv;
		if (written && job->supersedes)
			atomicq_sync_supersede(job, resv);
		dma_resv_add_fence(resv, job->fence,
				   written ? DMA_RESV_USAGE_WRITE : DMA_RESV_USAGE_READ);
	}

	for (i = 0; i < commit->nr_outs; i++) {
		struct atomicq_out_sync *out = &commit->outs[i];

		if (out->chain)
			drm_syncobj_add_point(out->syncobj, out->chain, job->fence, out->point);
		else
			drm_syncobj_replace_fence(out->syncobj, job->fence);
		out->chain = NULL;
	}
}

static int atomicq_sync_queue(struct atomicq_commit *commit)
{
	struct ww_acquire_ctx ticket;
	int ret;

	ret = drm_gem_lock_reservations(commit->objs, commit->nr_objs, &ticket);
	if (ret == -EALREADY)
		return atomicq_refuse(commit->why, -EINVAL, "slots: one buffer fills two of them");
	if (ret)
		return ret;

	ret = atomicq_sync_depend_on_buffers(commit->job) ?: atomicq_sched_push(commit->job);
	if (!ret)
		atomicq_sync_publish(commit);
	else if (ret == -ENOENT)
		atomicq_refuse(commit->why, ret, "queue: has been destroyed");
	drm_gem_unlock_reservations(commit->objs, commit->nr_objs, &ticket);
	return ret;
}

int atomicq_sync_commit(struct atomicq_job *job, struct drm_file *file,
			const struct drm_atomicq_submit *args, struct drm_atomicq_refusal *why)
{
	struct atomicq_commit commit = { .job = job, .why = why };
	int ret = atomicq_sync_gather(&commit, file, args) ?: atomicq_sync_queue(&commit);
	u32 i;

	if (!ret)
		atomicq_sched_start(job, args->flags & DRM_ATOMICQ_SUBMIT_POLL);

	for (i = 0; i < commit.nr_outs; i++) {
		dma_fence_chain_free(commit.outs[i].chain);
		drm_syncobj_put(commit.outs[i].syncobj);
	}
	kvfree(commit.outs);
	kvfree(commit.objs);
	return ret;
}
