// SPDX-License-Identifier: GPL-2.0-only
/* Clients, and the quotas that each is held to. */

#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "client.h"
#include "job.h"
#include "params.h"

/* A failure is the caller's to handle, and no reason to kill a process or to log. */
#define ATOMICQ_GFP_JOB (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define ATOMICQ_GFP_TRY (GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)

struct atomicq_client *atomicq_client_create(struct atomicq_device *adev, work_func_t work)
{
	struct atomicq_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return NULL;
	client->lane = atomicq_lane_create();
	if (!client->lane) {
		kfree(client);
		return NULL;
	}

	kref_init(&client->ref);
	client->adev = adev;
	xa_init_flags(&client->queues, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	spin_lock_init(&client->lock);
	init_waitqueue_head(&client->job_finished);
	spin_lock_init(&client->ready_lock);
	INIT_LIST_HEAD(&client->ready);
	INIT_WORK(&client->work, work);
	return client;
}

static void atomicq_client_free(struct kref *ref)
{
	struct atomicq_client *client = container_of(ref, struct atomicq_client, ref);

	/* It has no jobs left, but may not have noticed yet. */
	cancel_work_sync(&client->work);
	atomicq_lane_put(client->lane);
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
void atomicq_client_settle(struct atomicq_client *client)
{
	spin_lock(&client->lock);
	spin_unlock(&client->lock);
	atomicq_job_free_finished(client->adev);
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

/*
 * When vmalloc() fails, newer kernels free its pages later, from a workqueue.
 * Until then the caller's cgroup is full, and its next allocation kills it.
 */
static void *atomicq_client_vmalloc(size_t size, gfp_t flags)
{
	unsigned long i, nr_pages = DIV_ROUND_UP(size, PAGE_SIZE);
	struct page **pages;
	void *memory;

	pages = kvmalloc_array(nr_pages, sizeof(*pages), ATOMICQ_GFP_JOB);
	if (!pages)
		return NULL;
	for (i = 0; i < nr_pages; i++) {
		if (fatal_signal_pending(current))
			goto err_free;
		pages[i] = alloc_page(ATOMICQ_GFP_JOB | flags);
		if (!pages[i])
			goto err_free;
		cond_resched();
	}
	memory = vmap(pages, nr_pages, VM_MAP | VM_MAP_PUT_PAGES, PAGE_KERNEL);
	if (memory)
		return memory;

err_free:
	while (i--)
		__free_page(pages[i]);
	kvfree(pages);
	return NULL;
}

/* Memory for kvfree(), aligned for any type. The caller sees to the quota. */
void *atomicq_client_alloc(size_t size, gfp_t flags)
{
	void *memory = NULL;

	if (!size)
		return NULL;
	/* Only for powers of two does every slab allocator promise more than 8 bytes. */
	if (size <= PAGE_SIZE)
		return kmalloc(roundup_pow_of_two(size), ATOMICQ_GFP_JOB | flags) ?:
		       ERR_PTR(-ENOMEM);
	if (size >> PAGE_SHIFT > si_mem_available())
		return ERR_PTR(-ENOMEM);
	if (size <= KMALLOC_MAX_SIZE)
		memory = kmalloc(size, ATOMICQ_GFP_TRY | flags);
	return memory ?: atomicq_client_vmalloc(size, flags) ?: ERR_PTR(-ENOMEM);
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
