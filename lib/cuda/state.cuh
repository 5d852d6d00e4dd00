/* SPDX-License-Identifier: MIT */
/* The cuda executor's state, and its operations, which lib/executor.h describes. */
#ifndef AQ_CUDA_STATE_CUH
#define AQ_CUDA_STATE_CUH

#include <atomic>

#include "bulk.cuh"
#include "context.cuh"
#include "courier.cuh"

/* Memory that is kept from one job to the next. */
struct aq_block {
	void *memory;
	size_t size;
};

struct aq_cuda : aq_executor {
	CUcontext context;
	CUdevice device;
	size_t total_memory;
	struct aq_gpu gpu;
	cudaStream_t stream; /* for run(): its launches, and the resident kernel */
	cudaStream_t zeroing; /* for new memory, which must not wait behind a job */
	cudaEvent_t turn; /* follows the last uncaptured job on any caller's stream */
	std::atomic<u64> scratch_held; /* the streams' too */

	/* The rest belongs to the calls that never overlap. */
	const struct aq_stream *turn_taker; /* only compared. NULL if @turn is known to be over */
	aq_bulk bulk;
	struct aq_block scratch;
	struct aq_block parcel;
	struct aq_ledger *ledger;
	struct aq_courier courier;
	union aq_message message;
	aq_extents message_extents;
};

static inline struct aq_cuda *to_cuda(struct aq_executor *executor)
{
	return static_cast<struct aq_cuda *>(executor);
}

/* memory.cu. For these three, the context must be current. */
int aq_memory_get(size_t size, bool device, void **memory, struct aq_error *error);
int aq_memory_get_zeroed(struct aq_cuda *cuda, size_t size, bool device, void **memory,
			 struct aq_error *error);
/* Waits for the whole GPU. */
void aq_memory_put(void *memory, bool device);

int aq_cuda_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		  struct aq_error *error);
void aq_cuda_free(struct aq_executor *executor, u64 address, u64 size, bool device);
int aq_cuda_pin(struct aq_executor *executor, void *memory, u64 size, struct aq_error *error);
void aq_cuda_unpin(struct aq_executor *executor, void *memory);

/* inspect.cu */
int aq_cuda_wrap(struct aq_executor *executor, void *memory, struct aq_slot *slot,
		 struct aq_error *error);

/* run.cu */
int aq_cuda_run(struct aq_executor *executor, const struct aq_job *job, struct aq_results *results,
		struct aq_error *error);

/* stream.cu */
int aq_cuda_drain(struct aq_executor *executor, struct aq_error *error);
int aq_cuda_stream_open(struct aq_executor *executor, void *cuda_stream, struct aq_stream **stream,
			struct aq_error *error);
void aq_cuda_stream_close(struct aq_stream *stream);
int aq_cuda_stream_reserve(struct aq_stream *stream, const struct aq_job *job,
			   struct aq_error *error);
int aq_cuda_stream_submit(struct aq_stream *stream, const struct aq_job *job,
			  struct aq_stream_job **ticket, struct aq_error *error);

#endif /* AQ_CUDA_STATE_CUH */
