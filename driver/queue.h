/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_QUEUE_H
#define ATOMICQ_QUEUE_H

#include "client.h"

/**
 * struct atomicq_queue - jobs that run, and signal, in the order submitted
 * @ref: held by &atomicq_client.queues and by each job
 * @client: the owner, whose lock guards the fields after @context
 * @node: in &atomicq_device.queues
 * @pid: of the process that made it, for debugfs
 * @more_reasons: see DRM_ATOMICQ_QUEUE_MORE_REASONS
 * @context: of its jobs' fences
 * @waiting: jobs that are held back by those before them
 * @active: the unfinished jobs before those. If there are several, all are the ring's
 * @nr_active: how many
 * @written: the &atomicq_bo.tag of each host buffer that they may still write
 * @workspace: for its jobs on the CPU engine, or NULL
 * @workspace_users: the jobs that have reserved it
 * @closed: it takes no more jobs, and starts no more
 */
struct atomicq_queue {
	struct kref ref;
	struct atomicq_client *client;
	struct list_head node;
	pid_t pid;
	bool more_reasons;
	u64 context;
	struct list_head waiting;
	struct list_head active;
	unsigned int nr_active;
	u64 written;
	struct atomicq_workspace *workspace;
	unsigned int workspace_users;
	bool closed;
};

int atomicq_queue_create(struct atomicq_client *client, struct drm_atomicq_queue_create *args,
			 struct drm_atomicq_refusal *why);
/* Returns a new reference, or NULL. */
struct atomicq_queue *atomicq_queue_lookup(struct atomicq_client *client, u32 id);
void atomicq_queue_put(struct atomicq_queue *queue);

#endif /* ATOMICQ_QUEUE_H */
