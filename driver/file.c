// SPDX-License-Identifier: GPL-2.0-only
/* An open file: its client, and the opening and closing of its queues. */

#include <drm/drm_print.h>

#include "compat.h"
#include "file.h"
#include "lend.h"
#include "queue.h"
#include "sched.h"

int atomicq_file_open(struct drm_device *drm, struct drm_file *file)
{
	/*
	 * Keep out GEM's global names, which can be guessed. They are open to the
	 * primary node that comes with a render node, and to root on an accel node.
	 */
	if (drm_is_primary_client(file))
		return -ENODEV;
	file->authenticated = false;

	file->driver_priv = atomicq_client_create(to_atomicq_device(drm), atomicq_sched_work);
	return file->driver_priv ? 0 : -ENOMEM;
}

int atomicq_ioctl_queue_create(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_refusal why = ATOMICQ_NO_REFUSAL;
	struct drm_atomicq_queue_create *args = data;
	int ret = atomicq_queue_create(file->driver_priv, args, &why);

	return atomicq_refusal_deliver(&why, ret, args->refusal);
}

static void atomicq_file_close_queue(struct atomicq_queue *queue)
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
	atomicq_file_close_queue(queue);
	return 0;
}

void atomicq_file_close(struct drm_device *drm, struct drm_file *file)
{
	struct atomicq_client *client = file->driver_priv;
	struct atomicq_queue *queue;
	unsigned long id;

	xa_for_each(&client->queues, id, queue)
		atomicq_file_close_queue(queue);
	xa_destroy(&client->queues);
	if (client->loan)
		atomicq_loan_end(client->loan);
	atomicq_client_settle(client);
	atomicq_client_put(client);
}

void atomicq_file_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct atomicq_client *client = file->driver_priv;
	u64 memory, nr_buffers, nr_jobs;

	spin_lock(&client->lock);
	memory = client->memory;
	nr_buffers = client->nr_buffers;
	nr_jobs = client->nr_jobs;
	spin_unlock(&client->lock);

	drm_printf(p, "drm-engine-cpu:\t%lld ns\n",
		   atomic64_read(&client->busy_ns[ATOMICQ_ENGINE_CPU]));
	drm_printf(p, "drm-engine-ring:\t%lld ns\n",
		   atomic64_read(&client->busy_ns[ATOMICQ_ENGINE_RING]));
	drm_show_memory_stats(p, file);
	drm_printf(p, "atomicq-memory:\t%llu\n", memory);
	drm_printf(p, "atomicq-buffers:\t%llu\n", nr_buffers);
	drm_printf(p, "atomicq-jobs:\t%llu\n", nr_jobs);
}
