/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_QUEUE_H
#define ATOMICQ_QUEUE_H

#include "client.h"

/**
 * struct atomicq_queue - jobs that run, and signal, in the order submitted
 * @ref: held by &atomicq_client.queues and by each job
 * @client: the owner, whose lock guards the fields after @context
 * @context: of its jobs' fences
 * @jobs: those unfinished. Only the first is ever anywhere else
 * @closed: it takes no more jobs, and starts no more
 */
struct atomicq_queue {
	struct kref ref;
	struct atomicq_client *client;
	u64 context;
	struct list_head jobs;
	bool closed;
};

/* Returns a new reference, or NULL. */
struct atomicq_queue *atomicq_queue_lookup(struct atomicq_client *client, u32 id);
void atomicq_queue_put(struct atomicq_queue *queue);
void atomicq_queue_close_all(struct atomicq_client *client);

int atomicq_ioctl_queue_create(struct drm_device *drm, void *data, struct drm_file *file);
int atomicq_ioctl_queue_destroy(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* ATOMICQ_QUEUE_H */
