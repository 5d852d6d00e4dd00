// SPDX-License-Identifier: MIT
/* A queue in the module, and the fences that tell when it is empty. */

#include <stdlib.h>
#include <xf86drm.h>

#include "lib/kernel/kernel.h"

static int create_in_module(int fd, struct kernel_queue *queue)
{
	struct drm_atomicq_refusal refusal = {};
	struct drm_atomicq_queue_create create = {
		.flags = DRM_ATOMICQ_QUEUE_MORE_REASONS,
		.refusal = aq_address(&refusal),
	};
	int ret = 0;

	if (drmIoctl(fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &create)) {
		/* The module of 1.0 knows no flag here, and just one in a submit. */
		if (errno == EINVAL)
			create.flags = 0;
		ret = aq_node_ioctl(fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &create, &refusal);
	}
	queue->id = create.id;
	queue->may_poll = create.flags;
	return ret;
}

int aq_kernel_queue_create(struct atomicq_device *device, void *const *cuda_stream,
			   struct atomicq_queue **result)
{
	struct kernel_queue *queue = calloc(1, sizeof(*queue));
	int ret, fd = to_kernel_device(device)->fd;

	(void)cuda_stream;
	if (!queue)
		return aq_fail_memory();
	ret = create_in_module(fd, queue);
	if (ret) {
		free(queue);
		return ret;
	}
	pthread_mutex_init(&queue->tails_lock, NULL);
	SLIST_INIT(&queue->tails);
	*result = &queue->base;
	return 0;
}

static struct kernel_tail *pop_tail(struct kernel_queue *queue)
{
	struct kernel_tail *tail;

	pthread_mutex_lock(&queue->tails_lock);
	tail = SLIST_FIRST(&queue->tails);
	if (tail)
		SLIST_REMOVE_HEAD(&queue->tails, link);
	pthread_mutex_unlock(&queue->tails_lock);
	return tail;
}

int aq_kernel_tail_take(struct kernel_queue *queue, struct kernel_tail **tail)
{
	int ret, fd = to_kernel_device(queue->base.device)->fd;

	*tail = pop_tail(queue);
	if (*tail)
		return 0;
	*tail = calloc(1, sizeof(**tail));
	if (!*tail)
		return aq_fail_memory();
	if (!drmSyncobjCreate(fd, DRM_SYNCOBJ_CREATE_SIGNALED, &(*tail)->syncobj))
		return 0;
	ret = aq_fail_errno("cannot make a syncobj");
	free(*tail);
	*tail = NULL;
	return ret;
}

void aq_kernel_tail_return(struct kernel_queue *queue, struct kernel_tail *tail)
{
	pthread_mutex_lock(&queue->tails_lock);
	SLIST_INSERT_HEAD(&queue->tails, tail, link);
	pthread_mutex_unlock(&queue->tails_lock);
}

/* The module's queue goes now, so that jobs which are kept do not count against its limit. */
void aq_kernel_queue_finish(struct atomicq_queue *base)
{
	struct kernel_queue *queue = to_kernel_queue(base);
	struct drm_atomicq_queue_destroy destroy = { .id = queue->id };
	int fd = to_kernel_device(base->device)->fd;
	struct kernel_tail *tail;

	while ((tail = pop_tail(queue))) {
		while (drmSyncobjWait(fd, &tail->syncobj, 1, INT64_MAX, 0, NULL) == -ENOMEM)
			aq_sleep(AQ_NS_PER_MS);
		drmSyncobjDestroy(fd, tail->syncobj);
		free(tail);
	}
	drmIoctl(fd, DRM_IOCTL_ATOMICQ_QUEUE_DESTROY, &destroy);
}

void aq_kernel_queue_free(struct atomicq_queue *base)
{
	struct kernel_queue *queue = to_kernel_queue(base);

	pthread_mutex_destroy(&queue->tails_lock);
	free(queue);
}
