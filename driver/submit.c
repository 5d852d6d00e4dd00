// SPDX-License-Identifier: GPL-2.0-only
/* The submit ioctl: copy, check and allocate, and only then let anyone see the job. */

#include <linux/uaccess.h>

#include <drm/drm_file.h>

#include "bo.h"
#include "cpu.h"
#include "fence.h"
#include "params.h"
#include "remote.h"
#include "stage.h"
#include "submit.h"
#include "sync.h"

#define ATOMICQ_RESULTS_ALIGN 8

static int atomicq_submit_check_args(const struct drm_atomicq_submit *args,
				     struct drm_atomicq_refusal *why)
{
	if (args->flags & ~(DRM_ATOMICQ_SUBMIT_NONBLOCK | DRM_ATOMICQ_SUBMIT_POLL))
		return atomicq_refuse(why, -EINVAL, "flags: unknown");
	if (args->pad)
		return atomicq_refuse(why, -EINVAL, "padding: is not zero");
	if (args->engine != ATOMICQ_ENGINE_AUTO && args->engine != ATOMICQ_ENGINE_CPU &&
	    args->engine != ATOMICQ_ENGINE_RING)
		return atomicq_refuse(why, -EINVAL, "engine: is not auto, cpu or ring");
	if (args->packet_bytes > ATOMICQ_MAX_PACKET_BYTES)
		return atomicq_refuse(why, -E2BIG, "packets: past the limit of %u bytes a job",
				      ATOMICQ_MAX_PACKET_BYTES);
	if (args->nr_slots > ATOMICQ_MAX_SLOTS)
		return atomicq_refuse(why, -E2BIG, "slots: past the limit of %u buffers a job",
				      ATOMICQ_MAX_SLOTS);
	if (max(args->nr_in_syncs, args->nr_out_syncs) > ATOMICQ_MAX_FENCES)
		return atomicq_refuse(why, -E2BIG, "syncs: past the limit of %u fences a job",
				      ATOMICQ_MAX_FENCES);
	return 0;
}

static int atomicq_submit_get_slot(struct atomicq_job *job, struct drm_file *file, u64 array,
				   u32 i, struct drm_atomicq_refusal *why)
{
	struct aq_slot *slot = &job->core.slots[i];
	struct drm_atomicq_slot arg;
	struct atomicq_bo *bo;

	if (copy_from_user(&arg, u64_to_user_ptr(array) + i * sizeof(arg), sizeof(arg)))
		return atomicq_refuse(why, -EFAULT, "slot %u: cannot be read", i + 1);
	if (arg.flags & ~DRM_ATOMICQ_SLOT_LOCAL)
		return atomicq_refuse(why, -EINVAL, "slot %u: has unknown flags", i + 1);

	if (arg.flags & DRM_ATOMICQ_SLOT_LOCAL) {
		if (arg.handle)
			return atomicq_refuse(why, -EINVAL, "slot %u: is local, but has a handle",
					      i + 1);
		slot->size = arg.size;
		slot->memory = AQ_MEM_LOCAL;
		return 0;
	}

	if (arg.size)
		return atomicq_refuse(why, -EINVAL, "slot %u: has a size, but is not local", i + 1);
	bo = atomicq_bo_lookup(file, arg.handle);
	if (!bo)
		return atomicq_refuse(why, -ENOENT, "slot %u: there is no such buffer", i + 1);
	job->bos[i] = bo;
	slot->size = bo->size;
	slot->memory = bo->memory;
	/* If its buffers come from two engines, the earlier is certainly lost. */
	if (bo->remote && (!job->engine || bo->remote->engine->number < job->engine->number)) {
		atomicq_engine_put(job->engine);
		job->engine = atomicq_engine_get(bo->remote->engine);
		job->names_remote = true;
	}
	return 0;
}

static int atomicq_submit_get_slots(struct atomicq_job *job, struct drm_file *file,
				    const struct drm_atomicq_submit *args,
				    struct drm_atomicq_refusal *why)
{
	struct atomicq_bo **bos;
	struct aq_slot *slots;
	int ret = 0;
	u32 i;

	bos = atomicq_job_alloc(job, args->nr_slots * sizeof(*bos), __GFP_ZERO, why);
	if (IS_ERR(bos))
		return PTR_ERR(bos);
	job->bos = bos;
	slots = atomicq_job_alloc(job, args->nr_slots * sizeof(*slots), __GFP_ZERO, why);
	if (IS_ERR(slots))
		return PTR_ERR(slots);
	job->core.slots = slots;
	job->core.nr_slots = args->nr_slots;

	for (i = 0; i < args->nr_slots && !ret; i++)
		ret = atomicq_submit_get_slot(job, file, args->slots, i, why);
	return ret;
}

/* As aq_job_check() does, but a million packets are too many to check without a pause. */
static int atomicq_submit_check_packets(struct aq_job *core, struct drm_atomicq_refusal *why)
{
	const void *packet, *end = core->packets + core->packet_bytes;
	u64 max_work = atomicq_param(max_work);
	struct aq_refusal refusal;

	for (packet = core->packets; packet < end; packet = aq_packet_next(packet)) {
		int ret = aq_packet_check(core, packet, end - packet, max_work, &refusal);

		if (ret) {
			why->command = refusal.command;
			return atomicq_refuse(why, ret, "%s: %s", refusal.subject ?: "the command",
					      refusal.cause);
		}
		cond_resched();
	}
	return 0;
}

static int atomicq_submit_get_packets(struct atomicq_job *job,
				      const struct drm_atomicq_submit *args,
				      struct drm_atomicq_refusal *why)
{
	void *packets = atomicq_job_alloc(job, args->packet_bytes, 0, why);

	if (IS_ERR_OR_NULL(packets))
		return PTR_ERR_OR_ZERO(packets);
	job->core.packets = packets;
	job->core.packet_bytes = args->packet_bytes;
	if (copy_from_user(packets, u64_to_user_ptr(args->packets), args->packet_bytes))
		return atomicq_refuse(why, -EFAULT, "packets: cannot be read");
	return atomicq_submit_check_packets(&job->core, why);
}

static int atomicq_submit_get_results(struct atomicq_job *job, struct drm_file *file,
				      const struct drm_atomicq_submit *args,
				      struct drm_atomicq_refusal *why)
{
	u64 status_end = size_add(args->status_offset, args->status_size);
	u64 olds_end = size_add(args->olds_offset, atomicq_job_olds_size(job));
	struct atomicq_bo *bo;

	if (!args->results) {
		if (args->status_offset || args->olds_offset || args->status_size)
			return atomicq_refuse(why, -EINVAL, "results: have a place, but no buffer");
		return 0;
	}

	bo = atomicq_bo_lookup(file, args->results);
	if (!bo)
		return atomicq_refuse(why, -ENOENT, "results: there is no such buffer");
	job->results = (struct atomicq_results){
		.bo = bo,
		.status_offset = args->status_offset,
		.olds_offset = args->olds_offset,
		.status_size = args->status_size,
	};

	if (bo->memory != AQ_MEM_HOST)
		return atomicq_refuse(why, -EINVAL, "results: is not a host buffer");
	if (!IS_ALIGNED(args->status_offset | args->olds_offset, ATOMICQ_RESULTS_ALIGN))
		return atomicq_refuse(why, -EINVAL, "results: an offset is misaligned");
	if (args->status_size < offsetofend(struct atomicq_pkt_status, error))
		return atomicq_refuse(why, -EINVAL, "results: too little room for a status");
	if (status_end > bo->size)
		return atomicq_refuse(why, -EINVAL, "results: the status lies past the end");
	if (olds_end > bo->size)
		return atomicq_refuse(why, -EINVAL, "results: the old values lie past the end");
	if (max(args->status_offset, args->olds_offset) < min(status_end, olds_end))
		return atomicq_refuse(why, -EINVAL, "results: the old values overlap the status");
	return 0;
}

static int atomicq_submit_check_route(struct atomicq_job *job, struct drm_atomicq_refusal *why)
{
	struct aq_engine *engine = atomicq_job_engine(job);
	int ret = atomicq_job_route(job, engine);

	atomicq_engine_put(engine);
	return ret ? atomicq_refuse(why, ret, "engine: %s", job->route.cause) : 0;
}

/* Whichever engine supplies a local slot, it counts in full. The workspace pays for its part. */
static int atomicq_submit_charge(struct atomicq_job *job, struct drm_atomicq_refusal *why)
{
	size_t bytes = sizeof(*job);
	u32 i;

	for (i = 0; i < job->core.nr_slots; i++) {
		const struct aq_slot *slot = &job->core.slots[i];
		u64 shared = job->cpu_size ? slot->end - slot->start : 0;

		if (slot->memory == AQ_MEM_LOCAL)
			bytes = size_add(bytes, slot->size - shared);
	}
	return atomicq_job_charge(job, bytes, why);
}

/* Allocates all that a checked job can need, on any engine that it can end up on. */
static int atomicq_submit_prepare(struct atomicq_job *job, struct drm_atomicq_refusal *why)
{
	int ret;

	if (job->core.summary.system_b128 && !aq_have_cas128())
		return atomicq_refuse(why, -EOPNOTSUPP,
				      "system scope: this CPU has no 16-byte compare-and-swap");

	if (atomicq_job_may_run_on(job, ATOMICQ_ENGINE_CPU)) {
		ret = atomicq_cpu_prepare(job, why);
		if (ret)
			return ret;
	}
	ret = atomicq_submit_charge(job, why);
	if (ret)
		return ret;

	if (atomicq_job_may_run_on(job, ATOMICQ_ENGINE_RING)) {
		ret = atomicq_stage_plan(job, why);
		if (ret)
			return ret;
	}
	ret = atomicq_submit_check_route(job, why);
	if (ret)
		return ret;

	job->fence = atomicq_fence_alloc();
	return job->fence ? 0 : -ENOMEM;
}

static int atomicq_submit_job(struct drm_file *file, const struct drm_atomicq_submit *args,
			      struct drm_atomicq_refusal *why)
{
	struct atomicq_job *job = atomicq_job_create(file->driver_priv, args->queue, why);
	int ret;

	if (IS_ERR(job))
		return PTR_ERR(job);

	job->demand = args->engine;
	ret = atomicq_submit_get_slots(job, file, args, why) ?:
	      atomicq_submit_get_packets(job, args, why) ?:
	      atomicq_submit_get_results(job, file, args, why) ?:
	      atomicq_submit_prepare(job, why) ?:
	      atomicq_sync_commit(job, file, args, why);
	atomicq_job_put(job);
	return ret;
}

static int atomicq_submit(struct drm_file *file, const struct drm_atomicq_submit *args,
			  struct drm_atomicq_refusal *why)
{
	struct atomicq_client *client = file->driver_priv;
	int ret;

	ret = atomicq_submit_check_args(args, why);
	if (ret)
		return ret;
	/* First, so that a caller who has to wait holds nothing meanwhile. */
	ret = atomicq_client_reserve_job(client, !(args->flags & DRM_ATOMICQ_SUBMIT_NONBLOCK), why);
	if (ret)
		return ret;

	ret = atomicq_submit_job(file, args, why);
	if (ret) {
		spin_lock(&client->lock);
		atomicq_client_release_job(client);
		spin_unlock(&client->lock);
	}
	return ret;
}

int atomicq_ioctl_submit(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_refusal why = ATOMICQ_NO_REFUSAL;
	struct drm_atomicq_submit *args = data;

	return atomicq_refusal_deliver(&why, atomicq_submit(file, args, &why), args->refusal);
}
