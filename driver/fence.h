/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_FENCE_H
#define ATOMICQ_FENCE_H

#include <linux/dma-fence.h>

/* A fence is made in two steps, as its place in the queue is known only once nothing can fail. */
struct dma_fence *atomicq_fence_alloc(void);
void atomicq_fence_init(struct dma_fence *fence, u64 context, u64 seqno);

bool atomicq_fence_is_ours(const struct dma_fence *fence);

/* Drops a fence after either step. */
void atomicq_fence_put(struct dma_fence *fence);

#endif /* ATOMICQ_FENCE_H */
