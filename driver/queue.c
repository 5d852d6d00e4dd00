// SPDX-License-Identifier: GPL-2.0-only
/* Queues as objects. sched.c moves their jobs. */

#include <linux/dma-fence.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "params.h"
#include "queue.h"

static void atomicq_queue_free(struct kref *ref)
{
	struct atomicq_queue *queue = container_of(ref, struct atomicq_queue, ref);
	struct atomicq_device *adev = queue->client->adev;

	mutex_lock(&adev->queues_lock);
	list_del(&queue->node);
	mutex_unlock(&adev->queues_lock);
	atomicq_client_put(queue->client);
	kfree(queue);
}

void atomicq_queue_put(struct atomicq_queue *queue)
{
	kref_put(&queue->ref, atomicq_queue_free);
}

struct atomicq_queue *atomicq_queue_lookup(struct atomicq_client *client, u32 id)
{
	struct atomicq_queue *queue;

	xa_lock(&client->queues);
	queue = xa_load(&client->queues, id);
	if (queue)
		kref_get(&queue->ref);
	xa_unlock(&client->queues);
	return queue;
}

int atomicq_queue_create(struct atomicq_client *client, struct drm_atomicq_queue_create *args,
			 struct drm_atomicq_refusal *why)
{
	u32 max_queues = atomicq_param(max_queues);
	struct atomicq_queue *queue;
	int ret;

	if (args->flags & ~DRM_ATOMICQ_QUEUE_MORE_REASONS)
		return atomicq_refuse(why, -EINVAL, "flags: unknown");

	queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	if (!queue)
		return -ENOMEM;
	kref_init(&queue->ref);
	queue->client = atomicq_client_get(client);
	queue->more_reasons = args->flags & DRM_ATOMICQ_QUEUE_MORE_REASONS;
	queue->context = dma_fence_context_alloc(1);
	INIT_LIST_HEAD(&queue->waiting);
	INIT_LIST_HEAD(&queue->active);
	queue->pid = task_tgid_nr(current);
	mutex_lock(&client->adev->queues_lock);
	list_add_tail(&queue->node, &client->adev->queues);
	mutex_unlock(&client->adev->queues_lock);

	ret = xa_alloc(&client->queues, &args->id, queue, XA_LIMIT(1, max_queues), GFP_KERNEL);
	if (ret)
		atomicq_queue_put(queue);
	if (ret == -EBUSY)
		return atomicq_refuse(why, -ENOSPC,
				      "queues: past the limit of %u a client (max_queues)",
				      max_queues);
	return ret;
}
