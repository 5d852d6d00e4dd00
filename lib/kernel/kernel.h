/* SPDX-License-Identifier: MIT */
/* The kernel backend: the module's ioctls, through libdrm. */
#ifndef AQ_KERNEL_H
#define AQ_KERNEL_H

#include "lib/backend.h"
#include "lib/base/node.h"

/* Records come in the powers of two from 64 bytes to 4 MiB. */
#define KERNEL_RESULTS_ORDERS 17

/* Where a job's results arrive, and the syncobj that says when. Reused from job to job. */
struct kernel_results {
	TAILQ_ENTRY(kernel_results) link;
	struct kernel_slab *slab;
	u32 syncobj; /* 0 until it is first used */
	u32 handle; /* of the slab's buffer */
	u64 offset; /* in that */
	void *map;
	const u32 *pending; /* once abandoned: not 0 when the module has done with it */
};

TAILQ_HEAD(kernel_results_list, kernel_results);

struct kernel_results_pool {
	pthread_mutex_t lock;
	struct kernel_results_list free[KERNEL_RESULTS_ORDERS];
	struct kernel_results_list abandoned;
	size_t idle_bytes; /* in slabs of which no record is in use */
};

struct kernel_device {
	struct atomicq_device base;
	int fd;
	/* Taken to submit or export, and exclusively for the parts of a split job, which go first. */
	pthread_rwlock_t order_lock;
	struct kernel_results_pool pool;
};

/*
 * A syncobj that a submit has to itself, and leaves its job's fence in. Two at once
 * could leave theirs in the wrong order, and a lock would be held while one waits.
 */
struct kernel_tail {
	SLIST_ENTRY(kernel_tail) link;
	u32 syncobj;
};

struct kernel_queue {
	struct atomicq_queue base;
	u32 id;
	bool may_poll; /* the module knows DRM_ATOMICQ_SUBMIT_POLL */
	pthread_mutex_t tails_lock;
	SLIST_HEAD(, kernel_tail) tails; /* those not in use. One has the latest job's fence */
};

/* Its results are the old values, and then a status for each submit that it took. */
struct kernel_job {
	struct atomicq_job base;
	struct kernel_results *results;
	atomic_bool ended;
	size_t nr_parts; /* that the module has accepted */
};

static inline struct kernel_device *to_kernel_device(struct atomicq_device *device)
{
	return container_of(device, struct kernel_device, base);
}

static inline struct kernel_queue *to_kernel_queue(struct atomicq_queue *queue)
{
	return container_of(queue, struct kernel_queue, base);
}

static inline size_t aq_kernel_status_offset(u32 nr_atomics, size_t part)
{
	return nr_atomics * sizeof(struct atomicq_pkt_value) +
	       part * sizeof(struct atomicq_pkt_status);
}

/* buffer.c */
int aq_kernel_bo_create(int fd, u64 size, enum atomicq_memory memory, u32 flags, u32 *handle);
int aq_kernel_bo_map(int fd, u32 handle, u64 size, void **map);
void aq_kernel_bo_free(int fd, u32 handle, u64 size, void *map);
int aq_kernel_buffer_alloc(struct atomicq_buffer *buffer, enum atomicq_memory memory);
int aq_kernel_buffer_import(struct atomicq_buffer *buffer, int fd, struct atomicq_buffer **known);
int aq_kernel_buffer_export(struct atomicq_buffer *buffer);
int aq_kernel_buffer_map(struct atomicq_buffer *buffer);
void aq_kernel_buffer_free(struct atomicq_buffer *buffer);

/* queue.c */
int aq_kernel_queue_create(struct atomicq_device *device, void *const *cuda_stream,
			   struct atomicq_queue **queue);
int aq_kernel_tail_take(struct kernel_queue *queue, struct kernel_tail **tail);
void aq_kernel_tail_return(struct kernel_queue *queue, struct kernel_tail *tail);
void aq_kernel_queue_finish(struct atomicq_queue *queue);
void aq_kernel_queue_free(struct atomicq_queue *queue);

/* split.c. For a job that was refused with -E2BIG, which it may confirm. Free @pieces. */
int aq_kernel_split(struct atomicq_device *device, const struct aq_cmdlist *cmdlist,
		    struct atomicq_pkt_copy **pieces, size_t *count);

/* submit.c */
int aq_kernel_submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		     const struct atomicq_submit *submit, struct atomicq_job **job);

/* job.c */
int aq_kernel_job_create(struct atomicq_queue *queue, const struct aq_cmdlist *cmdlist,
			 size_t nr_parts, struct kernel_job **job);
int aq_kernel_job_wait(struct atomicq_job *job, s64 timeout_ns, struct aq_job_end *end);
int aq_kernel_job_export(struct atomicq_job *job, enum atomicq_fence kind);
void aq_kernel_job_free(struct atomicq_job *job);

/* results.c */
void aq_kernel_pool_init(struct kernel_device *device);
void aq_kernel_pool_destroy(struct kernel_device *device);
int aq_kernel_results_get(struct kernel_device *device, size_t size,
			  struct kernel_results **results);
/* With @pending, the record is not used again until that word is other than 0. */
void aq_kernel_results_put(struct kernel_device *device, struct kernel_results *results,
			   const u32 *pending);

#endif /* AQ_KERNEL_H */
