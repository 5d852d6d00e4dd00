/* SPDX-License-Identifier: MIT */
/* The result blocks of one stream's jobs. Pinning memory is slow, so they are used again and again. */
#ifndef AQ_CUDA_LAUNCH_POOL_CUH
#define AQ_CUDA_LAUNCH_POOL_CUH

#include <list>
#include <map>
#include <mutex>

#include "lib/cuda/runtime/alloc.cuh"
#include "results.cuh"

struct aq_stream_job {
	struct aq_job_pool *pool;
	std::list<aq_stream_job>::iterator self;
	struct aq_result_block *block;
	size_t size;
	/* The last uncaptured job that had it ends when its block arrives, or else at the event. */
	bool will_arrive;
	cudaEvent_t ended;
	bool captured; /* a graph may write the block at any time, so it is never used again */
};

/* The context must be current for these calls. */
struct aq_job_pool {
	struct aq_stream *owner;
	aq_blocks slabs;

	/* Throws std::bad_alloc. */
	int take(u32 nr_atomics, struct aq_stream_job **job, struct aq_error *error);
	void destroy();

	/* These two need no context. An unused job is the next to be taken. */
	void put(struct aq_stream_job *job);
	void put_unused(struct aq_stream_job *job);

private:
	std::mutex lock; /* guards @idle and @taken */
	std::map<size_t, std::list<aq_stream_job>> idle; /* by size, the likeliest to be free first */
	std::list<aq_stream_job> taken;

	struct aq_stream_job *take_idle(size_t size);
	int grow(size_t size, struct aq_error *error);
};

#endif /* AQ_CUDA_LAUNCH_POOL_CUH */
