// SPDX-License-Identifier: GPL-2.0-only
/* Buffers that an engine holds. */

#include <linux/slab.h>

#include "params.h"
#include "remote.h"

#define ATOMICQ_SIGNAL_GRACE HZ

static void atomicq_remote_destroy(struct atomicq_remote *remote)
{
	ida_free(&remote->ring->buffer_ids, remote->id);
	kfree(remote);
}

static void atomicq_remote_alloc_fill(struct atomicq_request *request,
				      struct atomicq_ring_request *entry, void *heap)
{
	struct atomicq_remote *remote = container_of(request, struct atomicq_remote, alloc);

	entry->opcode = ATOMICQ_RING_ALLOC;
	entry->id = remote->id;
	entry->size = remote->size;
}

static void atomicq_remote_alloc_done(struct atomicq_request *request,
				      const struct atomicq_ring_completion *answer,
				      const void *heap)
{
	struct atomicq_remote *remote = container_of(request, struct atomicq_remote, alloc);

	remote->error = answer ? answer->error : -ENODEV;
	complete_all(&remote->answered);
}

static void atomicq_remote_free_fill(struct atomicq_request *request,
				     struct atomicq_ring_request *entry, void *heap)
{
	entry->opcode = ATOMICQ_RING_FREE;
	entry->id = container_of(request, struct atomicq_remote, free)->id;
}

static void atomicq_remote_free_done(struct atomicq_request *request,
				     const struct atomicq_ring_completion *answer,
				     const void *heap)
{
	atomicq_remote_destroy(container_of(request, struct atomicq_remote, free));
}

void atomicq_remote_free(struct atomicq_remote *remote)
{
	if (completion_done(&remote->answered) && remote->error) {
		atomicq_remote_destroy(remote);
		return;
	}

	/* The allocation may still be on the ring, but then it is ahead of this. */
	atomicq_request_init(&remote->free, atomicq_remote_free_fill, atomicq_remote_free_done);
	remote->free.epoch = remote->epoch;
	atomicq_ring_enqueue(remote->ring, &remote->free);
}

/*
 * A restarted call begins again. So once the engine is at work, a signal that is not
 * fatal has to wait a little, or a profiler's timer would let no allocation finish.
 */
static int atomicq_remote_wait(struct atomicq_remote *remote)
{
	if (!wait_for_completion_interruptible(&remote->answered))
		return 0;
	if (atomicq_ring_withdraw(remote->ring, &remote->alloc))
		atomicq_remote_alloc_done(&remote->alloc, NULL, NULL);
	else if (wait_for_completion_killable_timeout(&remote->answered, ATOMICQ_SIGNAL_GRACE) > 0)
		return 0;
	return -ERESTARTSYS;
}

static int atomicq_remote_ask(struct atomicq_remote *remote, struct atomicq_client *client,
			      struct drm_atomicq_refusal *why)
{
	int ret;

	atomicq_request_init(&remote->alloc, atomicq_remote_alloc_fill, atomicq_remote_alloc_done);
	remote->alloc.epoch = remote->epoch;
	remote->alloc.work = min(remote->size / ATOMICQ_BYTES_PER_WORK, atomicq_param(max_work));
	remote->alloc.turn = &client->ring_turn;
	atomicq_ring_enqueue(remote->ring, &remote->alloc);

	ret = atomicq_remote_wait(remote);
	if (ret)
		return ret;
	if (remote->error && remote->error != -ENODEV)
		return atomicq_refuse(why, -ENOMEM, "size: the engine has no room for %llu bytes",
				      remote->size);
	return remote->error;
}

struct atomicq_remote *atomicq_remote_alloc(struct atomicq_client *client, u64 size,
					    struct drm_atomicq_refusal *why)
{
	struct atomicq_ring *ring = &client->adev->ring;
	struct atomicq_ring_status status = atomicq_ring_status(ring);
	struct atomicq_remote *remote;
	int ret;

	if (status.state != ATOMICQ_RING_READY)
		return ERR_PTR(-ENODEV);

	remote = kzalloc(sizeof(*remote), GFP_KERNEL_ACCOUNT);
	if (!remote)
		return ERR_PTR(-ENOMEM);
	ret = ida_alloc_range(&ring->buffer_ids, 1, ATOMICQ_RING_MAX_BUFFERS - 1, GFP_KERNEL);
	if (ret < 0) {
		if (ret == -ENOSPC)
			atomicq_refuse(why, ret, "device buffers: the engine holds all that it can");
		kfree(remote);
		return ERR_PTR(ret);
	}

	remote->ring = ring;
	remote->epoch = status.epoch;
	remote->id = ret;
	remote->size = size;
	init_completion(&remote->answered);
	ret = atomicq_remote_ask(remote, client, why);
	if (ret) {
		atomicq_remote_free(remote);
		return ERR_PTR(ret);
	}
	return remote;
}
