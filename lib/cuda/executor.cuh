/* SPDX-License-Identifier: MIT */
/* The cuda executor's state, and its operations, which lib/executor.h describes. */
#ifndef AQ_CUDA_EXECUTOR_CUH
#define AQ_CUDA_EXECUTOR_CUH

#include <mutex>
#include <set>

#include "lib/cuda/device/launch.cuh"
#include "lib/cuda/resident/host.cuh"
#include "lib/cuda/runtime/alloc.cuh"

struct aq_cuda : aq_executor {
	CUcontext context;
	CUdevice device;
	size_t total_memory;
	struct aq_cuda_gpu gpu;
	cudaStream_t handle; /* for run(): its launches, and the resident kernel */
	cudaStream_t zeroing; /* for new memory, which must not wait behind a job */
	cudaEvent_t last_job; /* follows the last uncaptured job on any caller's stream */
	std::atomic<u64> scratch_held;

	std::mutex handles_lock;
	std::multiset<cudaStream_t> handles; /* of the open streams */

	/* The rest belongs to the calls that never overlap. */
	struct aq_stream *own_stream; /* on @handle */
	const struct aq_stream
		*last_stream; /* only compared. NULL if @last_job is known to be over */
	struct aq_resident resident;
};

static inline struct aq_cuda *to_cuda(struct aq_executor *executor)
{
	return static_cast<struct aq_cuda *>(executor);
}

/* gpu.cu. Describes the GPU of the current context. */
int aq_cuda_describe(struct aq_cuda_gpu *gpu, CUdevice device, struct aq_error *error);

/* memory.cu */
int aq_cuda_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		  struct aq_error *error);
void aq_cuda_free(struct aq_executor *executor, u64 address, u64 size, bool device);
int aq_cuda_pin(struct aq_executor *executor, void *memory, u64 size, struct aq_error *error);
void aq_cuda_unpin(struct aq_executor *executor, void *memory);

/* wrap.cu */
int aq_cuda_wrap(struct aq_executor *executor, void *memory, struct aq_slot *slot,
		 struct aq_error *error);

/* raw.cu */
int aq_cuda_run_raw(struct aq_raw_call *call, struct aq_error *error);

/* stream.cu */
int aq_cuda_drain(struct aq_executor *executor, struct aq_error *error);
int aq_cuda_stream_open(struct aq_executor *executor, void *handle, struct aq_stream **stream,
			struct aq_error *error);
void aq_cuda_stream_close(struct aq_stream *stream);
int aq_cuda_stream_reserve(struct aq_stream *stream, const struct aq_job *job,
			   struct aq_error *error);
int aq_cuda_stream_submit(struct aq_stream *stream, const struct aq_job *job,
			  struct aq_stream_job **submitted, struct aq_error *error);
int aq_cuda_stream_job_wait(struct aq_stream_job *job, s64 timeout_ns, struct aq_results *results,
			    struct aq_error *error);
void aq_cuda_stream_job_free(struct aq_stream_job *job);
/* Runs a job to its end on the executor's own stream. */
int aq_cuda_stream_run(struct aq_stream *stream, const struct aq_job *job,
		       struct aq_results *results, struct aq_error *error);

#endif /* AQ_CUDA_EXECUTOR_CUH */
