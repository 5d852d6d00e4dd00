// SPDX-License-Identifier: MIT
/* The module as a device, and its queues. */

#include <stdlib.h>
#include <unistd.h>
#include <xf86drm.h>

#include "core/route.h"
#include "lib/kernel/kernel.h"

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
	pthread_rwlock_init(&device->order_lock, NULL);
	pthread_mutex_init(&device->spares_lock, NULL);
	SLIST_INIT(&device->spares);
	*result = &device->base;
	return 0;
}

static void device_close(struct atomicq_device *base)
{
	struct kernel_device *device = to_kernel_device(base);

	aq_kernel_free_spares(device);
	pthread_mutex_destroy(&device->spares_lock);
	pthread_rwlock_destroy(&device->order_lock);
	close(device->fd);
	free(device);
}

/* An older module has routed no job for a reason that it does not know, and so on. */
static bool is_zero_if_unknown(enum atomicq_param param)
{
	return param == ATOMICQ_PARAM_RING_FLAGS || param == ATOMICQ_PARAM_NODE ||
	       param - ATOMICQ_PARAM_JOBS_BY_REASON < AQ_NR_REASONS;
}

static int device_query(struct atomicq_device *device, enum atomicq_param param, u64 *value)
{
	struct drm_atomicq_get_param get = { .param = param };

	if (drmIoctl(to_kernel_device(device)->fd, DRM_IOCTL_ATOMICQ_GET_PARAM, &get)) {
		if (errno != EINVAL)
			return aq_fail_errno("cannot query the module");
		if (!is_zero_if_unknown(param))
			return aq_fail(-EINVAL, "unknown parameter %#x", param);
	}
	*value = get.value;
	return 0;
}

static int queue_create(struct atomicq_device *device, void *const *cuda_stream,
			struct atomicq_queue **result)
{
	struct drm_atomicq_refusal refusal = {};
	struct drm_atomicq_queue_create create = { .refusal = aq_address(&refusal) };
	struct kernel_queue *queue = calloc(1, sizeof(*queue));
	int ret, fd = to_kernel_device(device)->fd;

	(void)cuda_stream;
	if (!queue)
		return aq_fail_memory();
	if (drmSyncobjCreate(fd, DRM_SYNCOBJ_CREATE_SIGNALED, &queue->latest)) {
		ret = aq_fail_errno("cannot make a syncobj");
		goto free_queue;
	}
	ret = aq_node_ioctl(fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &create, &refusal);
	if (ret)
		goto destroy_syncobj;
	queue->id = create.id;
	pthread_mutex_init(&queue->submit_lock, NULL);
	*result = &queue->base;
	return 0;

destroy_syncobj:
	drmSyncobjDestroy(fd, queue->latest);
free_queue:
	free(queue);
	return ret;
}

/* The module's queue goes now, so that jobs which are kept do not count against its limit. */
static void queue_finish(struct atomicq_queue *base)
{
	struct kernel_queue *queue = to_kernel_queue(base);
	struct drm_atomicq_queue_destroy destroy = { .id = queue->id };
	int fd = to_kernel_device(base->device)->fd;

	while (drmSyncobjWait(fd, &queue->latest, 1, INT64_MAX, 0, NULL) == -ENOMEM)
		aq_sleep(AQ_NS_PER_MS);
	drmIoctl(fd, DRM_IOCTL_ATOMICQ_QUEUE_DESTROY, &destroy);
	drmSyncobjDestroy(fd, queue->latest);
}

static void queue_free(struct atomicq_queue *base)
{
	struct kernel_queue *queue = to_kernel_queue(base);

	pthread_mutex_destroy(&queue->submit_lock);
	free(queue);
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
	.queue_create = queue_create,
	.queue_finish = queue_finish,
	.queue_free = queue_free,
	.submit = aq_kernel_submit,
	.job_wait = aq_kernel_job_wait,
	.job_export = aq_kernel_job_export,
	.job_free = aq_kernel_job_free,
};
