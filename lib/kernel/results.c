// SPDX-License-Identifier: MIT
/* The records that jobs' results arrive in. Many share one buffer and one mapping, a slab. */

#include <stdlib.h>
#include <xf86drm.h>

#include "lib/kernel/kernel.h"

#define MIN_RECORD ((size_t)64)
#define MIN_SLAB ((size_t)16 << 10)
#define MAX_IDLE_BYTES ((size_t)8 << 20)

struct kernel_slab {
	size_t size;
	unsigned int order; /* or KERNEL_RESULTS_ORDERS, for one record that is never reused */
	unsigned int nr_used;
	unsigned int nr_records;
	struct kernel_results records[];
};

static void slab_free(struct kernel_device *device, struct kernel_slab *slab)
{
	for (unsigned int i = 0; i < slab->nr_records; i++) {
		if (slab->records[i].syncobj)
			drmSyncobjDestroy(device->fd, slab->records[i].syncobj);
	}
	aq_kernel_bo_free(device->fd, slab->records->handle, slab->size, slab->records->map);
	free(slab);
}

/* Gives the first record to the caller, and the rest to the pool. */
static int slab_create(struct kernel_device *device, unsigned int order, size_t record_size,
		       struct kernel_results **first)
{
	unsigned int count = record_size < MIN_SLAB ? MIN_SLAB / record_size : 1;
	struct kernel_slab *slab = calloc(1, sizeof(*slab) + count * sizeof(*slab->records));
	void *map = NULL;
	u32 handle = 0;
	int ret;

	if (!slab)
		return aq_fail_memory();
	*slab = (struct kernel_slab){ count * record_size, order, 1, count };
	ret = aq_kernel_bo_create(device->fd, slab->size, ATOMICQ_MEMORY_HOST, 0, &handle);
	ret = ret ?: aq_kernel_bo_map(device->fd, handle, slab->size, &map);
	if (ret) {
		if (handle)
			aq_kernel_bo_free(device->fd, handle, slab->size, NULL);
		free(slab);
		return ret;
	}

	pthread_mutex_lock(&device->pool.lock);
	for (unsigned int i = 0; i < count; i++) {
		slab->records[i] = (struct kernel_results){
			.slab = slab,
			.handle = handle,
			.offset = i * record_size,
			.map = (char *)map + i * record_size,
		};
		if (i)
			TAILQ_INSERT_TAIL(&device->pool.free[order], &slab->records[i], link);
	}
	pthread_mutex_unlock(&device->pool.lock);
	*first = slab->records;
	return 0;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot see TAILQ_REMOVE() change a list's head */

/* Here and below, the caller holds the pool's lock. */
static void recycle(struct kernel_device *device, struct kernel_results *results)
{
	struct kernel_results_pool *pool = &device->pool;
	struct kernel_slab *slab = results->slab;

	if (slab->order < KERNEL_RESULTS_ORDERS) {
		TAILQ_INSERT_HEAD(&pool->free[slab->order], results, link);
		if (--slab->nr_used)
			return;
		if (pool->idle_bytes + slab->size <= MAX_IDLE_BYTES) {
			pool->idle_bytes += slab->size;
			return;
		}
		for (unsigned int i = 0; i < slab->nr_records; i++)
			TAILQ_REMOVE(&pool->free[slab->order], &slab->records[i], link);
	}
	slab_free(device, slab);
}

/* Stops at the first job that is unfinished, which goes last so that it hides no other. */
static void reclaim(struct kernel_device *device)
{
	struct kernel_results_list *abandoned = &device->pool.abandoned;
	struct kernel_results *results;

	while ((results = TAILQ_FIRST(abandoned))) {
		TAILQ_REMOVE(abandoned, results, link);
		if (!__atomic_load_n(results->pending, __ATOMIC_ACQUIRE)) {
			TAILQ_INSERT_TAIL(abandoned, results, link);
			return;
		}
		recycle(device, results);
	}
}

static struct kernel_results *reuse(struct kernel_device *device, unsigned int order)
{
	struct kernel_results *results = TAILQ_FIRST(&device->pool.free[order]);

	if (!results)
		return NULL;
	TAILQ_REMOVE(&device->pool.free[order], results, link);
	if (!results->slab->nr_used++)
		device->pool.idle_bytes -= results->slab->size;
	return results;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int aq_kernel_results_get(struct kernel_device *device, size_t size,
			  struct kernel_results **results)
{
	unsigned int order = 0;
	int ret = 0;

	while (order < KERNEL_RESULTS_ORDERS && size > MIN_RECORD << order)
		order++;
	pthread_mutex_lock(&device->pool.lock);
	reclaim(device);
	*results = order < KERNEL_RESULTS_ORDERS ? reuse(device, order) : NULL;
	pthread_mutex_unlock(&device->pool.lock);

	if (!*results)
		ret = slab_create(device, order,
				  order < KERNEL_RESULTS_ORDERS ? MIN_RECORD << order : size,
				  results);
	if (*results && !(*results)->syncobj &&
	    drmSyncobjCreate(device->fd, 0, &(*results)->syncobj)) {
		ret = aq_fail_errno("cannot make a syncobj");
		aq_kernel_results_put(device, *results, NULL);
	}
	return ret;
}

void aq_kernel_results_put(struct kernel_device *device, struct kernel_results *results,
			   const u32 *pending)
{
	pthread_mutex_lock(&device->pool.lock);
	results->pending = pending;
	if (pending)
		TAILQ_INSERT_TAIL(&device->pool.abandoned, results, link);
	else
		recycle(device, results);
	pthread_mutex_unlock(&device->pool.lock);
}

void aq_kernel_pool_init(struct kernel_device *device)
{
	pthread_mutex_init(&device->pool.lock, NULL);
	for (unsigned int order = 0; order < KERNEL_RESULTS_ORDERS; order++)
		TAILQ_INIT(&device->pool.free[order]);
	TAILQ_INIT(&device->pool.abandoned);
}

/* A job that is still unfinished keeps its buffer alive in the module. */
void aq_kernel_pool_destroy(struct kernel_device *device)
{
	struct kernel_results_pool *pool = &device->pool;
	struct kernel_results *results;

	while ((results = TAILQ_FIRST(&pool->abandoned))) {
		TAILQ_REMOVE(&pool->abandoned, results, link);
		recycle(device, results);
	}
	for (unsigned int order = 0; order < KERNEL_RESULTS_ORDERS; order++) {
		while ((results = reuse(device, order))) {
			if (results->slab->nr_used == results->slab->nr_records)
				slab_free(device, results->slab);
		}
	}
	pthread_mutex_destroy(&pool->lock);
}
