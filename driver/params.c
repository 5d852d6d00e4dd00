// SPDX-License-Identifier: GPL-2.0-only
/* What an administrator can set, and what a client can ask. */

#include <linux/moduleparam.h>
#include <linux/nospec.h>

#include <atomicq/ioctl.h>

#include "core/exec.h"
#include "device.h"
#include "params.h"

struct atomicq_params atomicq_params = {
	.heartbeat_timeout_ms = 3000,
	.deadline_ms = 10000,
	.deadline_ns_per_work = 250,
	.max_memory_mb = SZ_256K,
	.max_buffers = SZ_64K,
	.max_queues = 1024,
	.max_jobs = 1024,
	.max_work = SZ_1G,
};

static int atomicq_param_set_positive(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, UINT_MAX);
}

static const struct kernel_param_ops param_ops_positive = {
	.set = atomicq_param_set_positive,
	.get = param_get_uint,
};

#define param_check_positive param_check_uint

module_param_named(heartbeat_timeout_ms, atomicq_params.heartbeat_timeout_ms, positive, 0644);
MODULE_PARM_DESC(heartbeat_timeout_ms, "Give up an engine that is silent for this long");
module_param_named(deadline_ms, atomicq_params.deadline_ms, positive, 0644);
MODULE_PARM_DESC(deadline_ms, "Give up an engine that takes this long over the smallest job");
module_param_named(deadline_ns_per_work, atomicq_params.deadline_ns_per_work, uint, 0644);
MODULE_PARM_DESC(deadline_ns_per_work, "What each element of a job adds to deadline_ms");
module_param_named(max_memory_mb, atomicq_params.max_memory_mb, positive, 0644);
MODULE_PARM_DESC(max_memory_mb, "MiB in one client's buffers and unfinished jobs");
module_param_named(max_buffers, atomicq_params.max_buffers, positive, 0644);
MODULE_PARM_DESC(max_buffers, "Buffers of one client");
module_param_named(max_queues, atomicq_params.max_queues, positive, 0644);
MODULE_PARM_DESC(max_queues, "Queues of one client");
module_param_named(max_jobs, atomicq_params.max_jobs, positive, 0644);
MODULE_PARM_DESC(max_jobs, "Unfinished jobs of one client");
module_param_named(max_work, atomicq_params.max_work, positive, 0644);
MODULE_PARM_DESC(max_work, "Elements in one job");

static u64 atomicq_features(const struct atomicq_ring_status *ring)
{
	u64 features = ATOMICQ_FEATURE_SHARE;

	if (ring->caps & ATOMICQ_RING_CAP_GPU)
		features |= ATOMICQ_FEATURE_GPU;
	if (aq_have_cas128())
		features |= ATOMICQ_FEATURE_SYSTEM_B128;
	return features;
}

static int atomicq_param_value(struct atomicq_device *adev, u32 param, u64 *value)
{
	struct atomicq_ring_status ring;

	atomicq_ring_refresh(&adev->ring);
	ring = atomicq_ring_status(&adev->ring);

	switch (param) {
	case ATOMICQ_PARAM_FEATURES:
		*value = atomicq_features(&ring);
		return 0;
	case ATOMICQ_PARAM_RING_STATE:
		*value = ring.state;
		return 0;
	case ATOMICQ_PARAM_RING_VERSION:
		*value = ring.version;
		return 0;
	case ATOMICQ_PARAM_STAGING_SIZE:
		*value = ring.heap_size;
		return 0;
	case ATOMICQ_PARAM_LOSS_TIMEOUT_MS:
		/* One look finds the last heartbeat, and another finds it overdue. */
		*value = atomicq_param(heartbeat_timeout_ms) + 2 * ATOMICQ_RING_WATCH_MS;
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
		*value = ring.losses;
		return 0;
	}

	param -= ATOMICQ_PARAM_JOBS_BY_REASON;
	if (param >= ATOMICQ_NR_REASONS)
		return -EINVAL;
	param = array_index_nospec(param, ATOMICQ_NR_REASONS);
	*value = atomic64_read(&adev->jobs_by_reason[param]);
	return 0;
}

int atomicq_ioctl_get_param(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_get_param *args = data;

	if (args->pad)
		return -EINVAL;
	return atomicq_param_value(to_atomicq_device(drm), args->param, &args->value);
}
