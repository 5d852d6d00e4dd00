// SPDX-License-Identifier: MIT
/* The module as a device. */

#include <stdlib.h>
#include <unistd.h>
#include <xf86drm.h>

#include "core/route.h"
#include "lib/kernel/kernel.h"

static void init_order_lock(pthread_rwlock_t *lock)
{
	pthread_rwlockattr_t attributes;

	pthread_rwlockattr_init(&attributes);
	pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(lock, &attributes);
	pthread_rwlockattr_destroy(&attributes);
}

static int device_open(const struct atomicq_device_desc *desc, struct atomicq_device **result)
{
	struct kernel_device *device = calloc(1, sizeof(*device));
	int fd;

	if (!device)
		return aq_fail_memory();
	fd = aq_node_open(desc->node, device->base.name, sizeof(device->base.name));
	if (fd < 0) {
		free(device);
		return fd;
	}
	device->fd = fd;
	init_order_lock(&device->order_lock);
	aq_kernel_pool_init(device);
	*result = &device->base;
	return 0;
}

static void device_close(struct atomicq_device *base)
{
	struct kernel_device *device = to_kernel_device(base);

	aq_kernel_pool_destroy(device);
	pthread_rwlock_destroy(&device->order_lock);
	close(device->fd);
	free(device);
}

/* A module has run no job on an engine, or for a reason, that it does not know; and so on. */
static bool is_zero_if_unknown(enum atomicq_param param)
{
	return param == ATOMICQ_PARAM_RING_FLAGS || param == ATOMICQ_PARAM_NODE ||
	       param == ATOMICQ_PARAM_JOBS_OPENCL ||
	       param - ATOMICQ_PARAM_JOBS_BY_REASON < AQ_NR_REASONS;
}

/* The module has no bit for these: its version tells. */
static int add_implied_features(int fd, u64 *features)
{
	drmVersionPtr version = drmGetVersion(fd);

	if (!version)
		return aq_fail_errno("cannot read the module's version");
	if (version->version_minor >= 1)
		*features |= ATOMICQ_FEATURE_MAD;
	drmFreeVersion(version);
	return 0;
}

static int device_query(struct atomicq_device *device, enum atomicq_param param, u64 *value)
{
	struct drm_atomicq_get_param get = { .param = param };
	const int fd = to_kernel_device(device)->fd;

	if (drmIoctl(fd, DRM_IOCTL_ATOMICQ_GET_PARAM, &get)) {
		if (errno != EINVAL)
			return aq_fail_errno("cannot query the module");
		if (!is_zero_if_unknown(param))
			return aq_fail(-EINVAL, "unknown parameter %#x", param);
	}
	*value = get.value;
	return param == ATOMICQ_PARAM_FEATURES ? add_implied_features(fd, value) : 0;
}

const struct aq_backend aq_kernel_backend = {
	.open = device_open,
	.close = device_close,
	.query = device_query,
	.buffer_alloc = aq_kernel_buffer_alloc,
	.buffer_import = aq_kernel_buffer_import,
	.buffer_export = aq_kernel_buffer_export,
	.buffer_map = aq_kernel_buffer_map,
	.buffer_free = aq_kernel_buffer_free,
	.queue_create = aq_kernel_queue_create,
	.queue_finish = aq_kernel_queue_finish,
	.queue_free = aq_kernel_queue_free,
	.submit = aq_kernel_submit,
	.job_wait = aq_kernel_job_wait,
	.job_export = aq_kernel_job_export,
	.job_free = aq_kernel_job_free,
};
