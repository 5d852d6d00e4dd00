/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_WORKSPACE_H
#define ATOMICQ_WORKSPACE_H

#include "queue.h"

/**
 * struct atomicq_workspace - memory for the CPU engine, which a queue's jobs share
 * @ref: held by the queue, and by each job that has run in it
 * @size: of @memory, all of which counts against the client's quota
 * @memory: holds whatever the last job left
 */
struct atomicq_workspace {
	refcount_t ref;
	size_t size;
	void *memory;
};

int atomicq_workspace_reserve(struct atomicq_queue *queue, size_t size,
			      struct drm_atomicq_refusal *why);
struct atomicq_workspace *atomicq_workspace_get(struct atomicq_queue *queue);
void atomicq_workspace_release(struct atomicq_queue *queue, struct atomicq_workspace *used);

#endif /* ATOMICQ_WORKSPACE_H */
