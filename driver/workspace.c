// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job that may fall back must never allocate. But a queue's jobs run one at a time,
 * so one workspace does for all: as large as the largest, and gone with the last.
 */

#include <linux/slab.h>

#include "workspace.h"

static void atomicq_workspace_put(struct atomicq_client *client, struct atomicq_workspace *space)
{
	if (!space || !refcount_dec_and_test(&space->ref))
		return;
	atomicq_client_uncharge(client, space->size, 0);
	kvfree(space->memory);
	kfree(space);
}

/* Returns true if the queue's is large enough now, and will stay so until the caller releases it. */
static bool atomicq_workspace_join(struct atomicq_queue *queue, size_t size,
				   struct atomicq_workspace *offer)
{
	bool joined;

	spin_lock(&queue->client->lock);
	if (offer && (!queue->workspace || queue->workspace->size < offer->size))
		swap(queue->workspace, offer);
	joined = queue->workspace && queue->workspace->size >= size;
	queue->workspace_users += joined;
	spin_unlock(&queue->client->lock);

	atomicq_workspace_put(queue->client, offer);
	return joined;
}

int atomicq_workspace_reserve(struct atomicq_queue *queue, size_t size,
			      struct drm_atomicq_refusal *why)
{
	struct atomicq_workspace *space;
	void *memory;
	int ret;

	if (atomicq_workspace_join(queue, size, NULL))
		return 0;

	ret = atomicq_client_charge(queue->client, size, 0, why);
	if (ret)
		return ret;
	memory = atomicq_client_alloc(size, 0);
	if (IS_ERR(memory))
		goto err_uncharge;
	space = kmalloc(sizeof(*space), GFP_KERNEL_ACCOUNT);
	if (!space)
		goto err_free;
	*space = (struct atomicq_workspace){ REFCOUNT_INIT(1), size, memory };
	atomicq_workspace_join(queue, size, space);
	return 0;

err_free:
	kvfree(memory);
err_uncharge:
	atomicq_client_uncharge(queue->client, size, 0);
	return -ENOMEM;
}

/* For a job that has reserved, and is about to run. A later job may replace the queue's. */
struct atomicq_workspace *atomicq_workspace_get(struct atomicq_queue *queue)
{
	struct atomicq_workspace *space;

	spin_lock(&queue->client->lock);
	space = queue->workspace;
	refcount_inc(&space->ref);
	spin_unlock(&queue->client->lock);
	return space;
}

/* Ends a reservation. @used is what the job got, or NULL. */
void atomicq_workspace_release(struct atomicq_queue *queue, struct atomicq_workspace *used)
{
	struct atomicq_workspace *unused = NULL;

	spin_lock(&queue->client->lock);
	if (!--queue->workspace_users)
		swap(queue->workspace, unused);
	spin_unlock(&queue->client->lock);
	atomicq_workspace_put(queue->client, unused);
	atomicq_workspace_put(queue->client, used);
}
