// SPDX-License-Identifier: GPL-2.0-only
/* What a client can ask: features, limits and counters. */

#include <linux/nospec.h>

#include <atomicq/ioctl.h>

#include "core/exec.h"
#include "device.h"
#include "params.h"
#include "query.h"

static u64 atomicq_features(const struct aq_engine *active)
{
	u64 features = ATOMICQ_FEATURE_SHARE;

	if (active && active->caps & ATOMICQ_RING_CAP_GPU)
		features |= ATOMICQ_FEATURE_GPU;
	if (aq_have_cas128())
		features |= ATOMICQ_FEATURE_SYSTEM_B128;
	return features;
}

/* @latest is the device's latest engine, or NULL. */
static int atomicq_param_value(struct atomicq_device *adev, const struct aq_engine *latest,
			       u32 param, u64 *value)
{
	enum atomicq_ring_state state = atomicq_engine_state(latest);
	const struct aq_engine *active = state == ATOMICQ_RING_READY ? latest : NULL;

	switch (param) {
	case ATOMICQ_PARAM_FEATURES:
		*value = atomicq_features(active);
		return 0;
	case ATOMICQ_PARAM_RING_STATE:
		*value = state;
		return 0;
	case ATOMICQ_PARAM_RING_VERSION:
		*value = READ_ONCE(adev->ring.version);
		return 0;
	case ATOMICQ_PARAM_STAGING_SIZE:
		*value = active ? active->heap_size : 0;
		return 0;
	case ATOMICQ_PARAM_LOSS_TIMEOUT_MS:
		/* One look finds the last heartbeat, and another finds it overdue. */
		*value = atomicq_param(heartbeat_timeout_ms) + 2 * ATOMICQ_RING_WATCH_MS;
		return 0;
	case ATOMICQ_PARAM_RING_FLAGS:
		*value = active ? active->flags : 0;
		return 0;
	case ATOMICQ_PARAM_NODE:
		*value = adev->number;
		return 0;
	case ATOMICQ_PARAM_MAX_MEMORY:
		*value = atomicq_param(max_memory_mb) * SZ_1M;
		return 0;
	case ATOMICQ_PARAM_MAX_BUFFERS:
		*value = atomicq_param(max_buffers);
		return 0;
	case ATOMICQ_PARAM_MAX_QUEUES:
		*value = atomicq_param(max_queues);
		return 0;
	case ATOMICQ_PARAM_MAX_JOBS:
		*value = atomicq_param(max_jobs);
		return 0;
	case ATOMICQ_PARAM_MAX_PACKET_BYTES:
		*value = ATOMICQ_MAX_PACKET_BYTES;
		return 0;
	case ATOMICQ_PARAM_MAX_SLOTS:
		*value = ATOMICQ_MAX_SLOTS;
		return 0;
	case ATOMICQ_PARAM_MAX_FENCES:
		*value = ATOMICQ_MAX_FENCES;
		return 0;
	case ATOMICQ_PARAM_MAX_WORK:
		*value = atomicq_param(max_work);
		return 0;
	case ATOMICQ_PARAM_JOBS_CPU:
		*value = atomic64_read(&adev->jobs_by_engine[ATOMICQ_ENGINE_CPU]);
		return 0;
	case ATOMICQ_PARAM_JOBS_RING:
		*value = atomic64_read(&adev->jobs_by_engine[ATOMICQ_ENGINE_RING]);
		return 0;
	case ATOMICQ_PARAM_JOBS_CUDA:
		*value = atomic64_read(&adev->jobs_by_engine[ATOMICQ_ENGINE_CUDA]);
		return 0;
	case ATOMICQ_PARAM_JOBS_FAILED:
		*value = atomic64_read(&adev->jobs_by_engine[ATOMICQ_ENGINE_AUTO]);
		return 0;
	case ATOMICQ_PARAM_ENGINES_LOST:
		*value = latest ? latest->number - !!active : 0;
		return 0;
	}

	param -= ATOMICQ_PARAM_JOBS_BY_REASON;
	if (param >= AQ_NR_REASONS)
		return -EINVAL;
	param = array_index_nospec(param, AQ_NR_REASONS);
	*value = atomic64_read(&adev->jobs_by_reason[param]);
	return 0;
}

int atomicq_ioctl_get_param(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct atomicq_device *adev = to_atomicq_device(drm);
	struct drm_atomicq_get_param *args = data;
	struct aq_engine *latest;
	int ret;

	if (args->pad)
		return -EINVAL;
	atomicq_ring_refresh(&adev->ring);
	latest = atomicq_ring_engine(&adev->ring);
	ret = atomicq_param_value(adev, latest, args->param, &args->value);
	atomicq_engine_put(latest);
	return ret;
}
