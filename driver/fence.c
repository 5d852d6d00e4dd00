// SPDX-License-Identifier: GPL-2.0-only
/* A job's fence. It can outlive everything else, so it points at nothing but our code. */

#include <linux/module.h>
#include <linux/slab.h>

#include <atomicq/ioctl.h>

#include "compat.h"
#include "fence.h"

struct atomicq_fence {
	struct dma_fence base; /* first, for dma_fence_free() */
	spinlock_t lock; /* of @base */
};

static const char *atomicq_fence_name(struct dma_fence *fence)
{
	return DRM_ATOMICQ_NAME;
}

/* The module's exit waits for a grace period, so that it cannot overtake this. */
static void atomicq_fence_release(struct dma_fence *fence)
{
	dma_fence_free(fence);
	rcu_read_lock();
	module_put(THIS_MODULE);
	rcu_read_unlock();
}

static const struct dma_fence_ops atomicq_fence_ops = {
	.get_driver_name = atomicq_fence_name,
	.get_timeline_name = atomicq_fence_name,
	.release = atomicq_fence_release,
	ATOMICQ_FENCE_OPS_64BIT
};

struct dma_fence *atomicq_fence_alloc(void)
{
	struct atomicq_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL_ACCOUNT);

	return fence ? &fence->base : NULL;
}

void atomicq_fence_init(struct dma_fence *base, u64 context, u64 seqno)
{
	struct atomicq_fence *fence = container_of(base, struct atomicq_fence, base);

	__module_get(THIS_MODULE);
	spin_lock_init(&fence->lock);
	dma_fence_init64(base, &atomicq_fence_ops, &fence->lock, context, seqno);
}

bool atomicq_fence_is_ours(const struct dma_fence *fence)
{
	return fence->ops == &atomicq_fence_ops;
}

void atomicq_fence_put(struct dma_fence *fence)
{
	if (fence && kref_read(&fence->refcount))
		dma_fence_put(fence);
	else
		kfree(fence);
}
