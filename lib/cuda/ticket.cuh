/* SPDX-License-Identifier: MIT */
/* The parcels of one stream's jobs. Pinning memory is slow, so they are used again and again. */
#ifndef AQ_CUDA_TICKET_CUH
#define AQ_CUDA_TICKET_CUH

#include <list>
#include <map>
#include <mutex>

#include "state.cuh"

struct aq_stream_job {
	struct aq_ticket_pool *pool;
	std::list<aq_stream_job>::iterator self;
	struct aq_parcel *parcel;
	size_t size;
	/* The last uncaptured job that had it ends when its parcel arrives, or else at the event. */
	bool will_arrive;
	cudaEvent_t ended;
	bool captured; /* a graph may write the parcel at any time, so it is never used again */
};

/* The context must be current for these calls. */
struct aq_ticket_pool {
	struct aq_cuda *cuda;

	/* Throws std::bad_alloc. */
	int take(u32 nr_atomics, struct aq_stream_job **ticket, struct aq_error *error);
	void destroy();

	/* These two need no context. An unused ticket is the next to be taken. */
	void put(struct aq_stream_job *ticket);
	void put_unused(struct aq_stream_job *ticket);

private:
	std::mutex lock; /* guards @idle and @taken */
	std::map<size_t, std::list<aq_stream_job>> idle; /* by size, the likeliest to be free first */
	std::list<aq_stream_job> taken;
	std::list<aq_block> slabs;

	struct aq_stream_job *take_idle(size_t size);
	int grow(size_t size, struct aq_error *error);
};

int aq_ticket_wait(struct aq_stream_job *ticket, s64 timeout_ns, struct aq_results *results,
		   struct aq_error *error);
void aq_ticket_free(struct aq_stream_job *ticket);

#endif /* AQ_CUDA_TICKET_CUH */
