// SPDX-License-Identifier: GPL-2.0-only
/* Queues as objects. sched.c moves their jobs. */

#include <linux/dma-fence.h>
#include <linux/slab.h>

#include <drm/drm_file.h>

#include "params.h"
#include "queue.h"
#include "sched.h"

static void atomicq_queue_free(struct kref *ref)
{
	struct atomicq_queue *queue = container_of(ref, struct atomicq_queue, ref);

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

static int atomicq_queue_create(struct atomicq_client *client,
				struct drm_atomicq_queue_create *args,
				struct drm_atomicq_refusal *why)
{
	u32 max_queues = atomicq_param(max_queues);
	struct atomicq_queue *queue;
	int ret;

	if (args->flags)
		return atomicq_refuse(why, -EINVAL, "flags: unknown");

	queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	if (!queue)
		return -ENOMEM;
	kref_init(&queue->ref);
	queue->client = atomicq_client_get(client);
	queue->context = dma_fence_context_alloc(1);
	INIT_LIST_HEAD(&queue->jobs);

	ret = xa_alloc(&client->queues, &args->id, queue, XA_LIMIT(1, max_queues), GFP_KERNEL);
	if (ret)
		atomicq_queue_put(queue);
	if (ret == -EBUSY)
		return atomicq_refuse(why, -ENOSPC,
				      "queues: past the limit of %u a client (max_queues)",
				      max_queues);
	return ret;
}

int atomicq_ioctl_queue_create(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_refusal why = ATOMICQ_NO_REFUSAL;
	struct drm_atomicq_queue_create *args = data;
	int ret = atomicq_queue_create(file->driver_priv, args, &why);

	return atomicq_refusal_deliver(&why, ret, args->refusal);
}

static void atomicq_queue_close(struct atomicq_queue *queue)
{
	atomicq_sched_cancel(queue);
	atomicq_queue_put(queue);
}

int atomicq_ioctl_queue_destroy(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct atomicq_client *client = file->driver_priv;
	struct drm_atomicq_queue_destroy *args = data;
	struct atomicq_queue *queue;

	if (args->pad)
		return -EINVAL;
	queue = xa_erase(&client->queues, args->id);
	if (!queue)
		return -ENOENT;
	atomicq_queue_close(queue);
	return 0;
}

void atomicq_queue_close_all(struct atomicq_client *client)
{
	struct atomicq_queue *queue;
	unsigned long id;

	xa_for_each(&client->queues, id, queue)
		atomicq_queue_close(queue);
	xa_destroy(&client->queues);
}
