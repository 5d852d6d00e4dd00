// SPDX-License-Identifier: GPL-2.0-only
/* Open files, and the quotas that each is held to. */

#include <linux/slab.h>

#include <drm/drm_print.h>

#include "client.h"
#include "compat.h"
#include "lend.h"
#include "params.h"
#include "queue.h"
#include "sched.h"

int atomicq_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct atomicq_client *client;

	/*
	 * Keep out GEM's global names, which can be guessed. They are open to the
	 * primary node that comes with a render node, and to root on an accel node.
	 */
	if (drm_is_primary_client(file))
		return -ENODEV;
	file->authenticated = false;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;

	kref_init(&client->ref);
	client->adev = to_atomicq_device(drm);
	xa_init_flags(&client->queues, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	spin_lock_init(&client->lock);
	init_waitqueue_head(&client->job_finished);
	spin_lock_init(&client->ready_lock);
	INIT_LIST_HEAD(&client->ready);
	INIT_WORK(&client->work, atomicq_sched_work);
	file->driver_priv = client;
	return 0;
}

static void atomicq_client_free(struct kref *ref)
{
	struct atomicq_client *client = container_of(ref, struct atomicq_client, ref);

	/* It has no jobs left, but may not have noticed yet. */
	cancel_work_sync(&client->work);
	kfree(client);
}

struct atomicq_client *atomicq_client_get(struct atomicq_client *client)
{
	kref_get(&client->ref);
	return client;
}

void atomicq_client_put(struct atomicq_client *client)
{
	kref_put(&client->ref, atomicq_client_free);
}

/*
 * Waits until each job that the caller may have seen finish has let go of its
 * memory, its buffers and the module. A job signals and is queued for freeing
 * in one hold of the lock.
 */
static void atomicq_client_settle(struct atomicq_client *client)
{
	spin_lock(&client->lock);
	spin_unlock(&client->lock);
	flush_workqueue(client->adev->free_wq);
}

void atomicq_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct atomicq_client *client = file->driver_priv;

	atomicq_queue_close_all(client);
	if (client->loan)
		atomicq_loan_end(client->loan);
	atomicq_client_settle(client);
	atomicq_client_put(client);
}

void atomicq_client_show_fdinfo(struct drm_printer *p, struct drm_file *file)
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

static int atomicq_client_try_charge(struct atomicq_client *client, u64 bytes,
				     unsigned int buffers, struct drm_atomicq_refusal *why)
{
	u64 max_memory = atomicq_param(max_memory_mb) * SZ_1M;
	u64 max_buffers = atomicq_param(max_buffers);
	int ret = 0;

	spin_lock(&client->lock);
	if (size_add(client->memory, bytes) > max_memory) {
		ret = atomicq_refuse(why, -ENOSPC,
				     "memory: past the limit of %llu bytes a client (max_memory_mb)",
				     max_memory);
	} else if (buffers && client->nr_buffers + buffers > max_buffers) {
		ret = atomicq_refuse(why, -ENOSPC,
				     "buffers: past the limit of %llu a client (max_buffers)",
				     max_buffers);
	} else {
		client->memory += bytes;
		client->nr_buffers += buffers;
	}
	spin_unlock(&client->lock);
	return ret;
}

/* The caller must hold no reservation lock. @bytes may be a sum that has saturated. */
int atomicq_client_charge(struct atomicq_client *client, u64 bytes, unsigned int buffers,
			  struct drm_atomicq_refusal *why)
{
	if (!atomicq_client_try_charge(client, bytes, buffers, why))
		return 0;

	why->cause[0] = '\0';
	atomicq_client_settle(client);
	return atomicq_client_try_charge(client, bytes, buffers, why);
}

void atomicq_client_uncharge(struct atomicq_client *client, u64 bytes, unsigned int buffers)
{
	spin_lock(&client->lock);
	client->memory -= bytes;
	client->nr_buffers -= buffers;
	spin_unlock(&client->lock);
}

static bool atomicq_client_try_reserve_job(struct atomicq_client *client)
{
	bool room;

	spin_lock(&client->lock);
	room = client->nr_jobs < atomicq_param(max_jobs);
	if (room)
		client->nr_jobs++;
	spin_unlock(&client->lock);
	return room;
}

int atomicq_client_reserve_job(struct atomicq_client *client, bool wait,
			       struct drm_atomicq_refusal *why)
{
	if (wait)
		return wait_event_interruptible(client->job_finished,
						atomicq_client_try_reserve_job(client));
	if (atomicq_client_try_reserve_job(client))
		return 0;
	/* Not EAGAIN, which libdrm retries without a pause. */
	return atomicq_refuse(why, -EBUSY,
			      "unfinished jobs: at the limit of %llu a client (max_jobs)",
			      atomicq_param(max_jobs));
}

void atomicq_client_release_job(struct atomicq_client *client)
{
	lockdep_assert_held(&client->lock);

	client->nr_jobs--;
	wake_up(&client->job_finished);
}
