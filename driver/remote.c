// SPDX-License-Identifier: GPL-2.0-only
/* Buffers that an engine holds. */

#include <linux/slab.h>

#include "params.h"
#include "remote.h"

#define ATOMICQ_SIGNAL_GRACE HZ

static void atomicq_remote_destroy(struct atomicq_remote *remote)
{
	if (remote->id)
		ida_free(&remote->engine->buffer_ids, remote->id);
	atomicq_engine_put(remote->engine);
	atomicq_lane_put(remote->lane);
	kfree(remote);
}

static void atomicq_remote_send(struct atomicq_remote *remote, struct atomicq_request *request)
{
	struct atomicq_ring *ring = remote->ring;

	request->engine = remote->engine;
	atomicq_ring_enqueue(ring, remote->lane, request);
	atomicq_ring_kick(ring);
}

static void atomicq_remote_alloc_fill(struct atomicq_request *request,
				      struct atomicq_ring_request *entry)
{
	struct atomicq_remote *remote = container_of(request, struct atomicq_remote, alloc);

	entry->opcode = ATOMICQ_RING_ALLOC;
	entry->id = remote->id;
	entry->size = remote->size;
}

static void atomicq_remote_alloc_done(struct atomicq_request *request,
				      const struct atomicq_ring_completion *answer)
{
	struct atomicq_remote *remote = container_of(request, struct atomicq_remote, alloc);

	remote->error = answer ? answer->error : -ENODEV;
	complete_all(&remote->answered);
}

static void atomicq_remote_free_fill(struct atomicq_request *request,
				     struct atomicq_ring_request *entry)
{
	entry->opcode = ATOMICQ_RING_FREE;
	entry->id = container_of(request, struct atomicq_remote, free)->id;
}

static void atomicq_remote_free_done(struct atomicq_request *request,
				     const struct atomicq_ring_completion *answer)
{
	atomic_dec(&request->engine->nr_frees);
	atomicq_remote_destroy(container_of(request, struct atomicq_remote, free));
}

void atomicq_remote_free(struct atomicq_remote *remote)
{
	if (completion_done(&remote->answered) && remote->error) {
		atomicq_remote_destroy(remote);
		return;
	}

	/* The allocation may still be on the ring, but then it is ahead of this. */
	remote->free.fill = atomicq_remote_free_fill;
	remote->free.done = atomicq_remote_free_done;
	atomic_inc(&remote->engine->nr_frees);
	atomicq_remote_send(remote, &remote->free);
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
		atomicq_remote_alloc_done(&remote->alloc, NULL);
	else if (wait_for_completion_killable_timeout(&remote->answered, ATOMICQ_SIGNAL_GRACE) > 0)
		return 0;
	return -ERESTARTSYS;
}

static int atomicq_remote_ask(struct atomicq_remote *remote)
{
	remote->alloc = (struct atomicq_request){
		.fill = atomicq_remote_alloc_fill,
		.done = atomicq_remote_alloc_done,
		.work = min(remote->size / ATOMICQ_BYTES_PER_WORK, atomicq_param(max_work)),
	};
	reinit_completion(&remote->answered);
	atomicq_remote_send(remote, &remote->alloc);
	return atomicq_remote_wait(remote) ?: remote->error;
}

/* The room may be in buffers that other clients have let go. Each try lets a free go first. */
static int atomicq_remote_insist(struct atomicq_remote *remote, struct drm_atomicq_refusal *why)
{
	int retries = atomic_read(&remote->engine->nr_frees), freeing, ret;

	do {
		freeing = atomic_read(&remote->engine->nr_frees);
		ret = atomicq_remote_ask(remote);
	} while (ret == -ENOMEM && freeing && retries--);

	if (!ret || ret == -ENODEV || ret == -ERESTARTSYS)
		return ret;
	return atomicq_refuse(why, -ENOMEM, "size: the engine has no room for %llu bytes",
			      remote->size);
}

struct atomicq_remote *atomicq_remote_alloc(struct atomicq_client *client, u64 size,
					    struct drm_atomicq_refusal *why)
{
	struct atomicq_remote *remote = kzalloc(sizeof(*remote), GFP_KERNEL_ACCOUNT);
	int ret = -ENODEV;

	if (!remote)
		return ERR_PTR(-ENOMEM);
	remote->ring = &client->adev->ring;
	remote->engine = atomicq_ring_engine(remote->ring);
	remote->lane = atomicq_lane_get(client->lane);
	remote->size = size;
	init_completion(&remote->answered);

	if (atomicq_engine_state(remote->engine) == ATOMICQ_RING_READY)
		ret = ida_alloc_range(&remote->engine->buffer_ids, 1, ATOMICQ_RING_MAX_BUFFERS - 1,
				      GFP_KERNEL);
	if (ret < 0) {
		if (ret == -ENOSPC)
			atomicq_refuse(why, ret, "device buffers: the engine holds all that it can");
		atomicq_remote_destroy(remote);
		return ERR_PTR(ret);
	}

	remote->id = ret;
	ret = atomicq_remote_insist(remote, why);
	if (ret) {
		atomicq_remote_free(remote);
		return ERR_PTR(ret);
	}
	return remote;
}
