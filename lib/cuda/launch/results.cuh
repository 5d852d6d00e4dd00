/* SPDX-License-Identifier: MIT */
/* A launched job's pinned memory: its single atomics go out in it, and its results come back. */
#ifndef AQ_CUDA_LAUNCH_RESULTS_CUH
#define AQ_CUDA_LAUNCH_RESULTS_CUH

#include "lib/cuda/device/launch.cuh"
#include "lib/cuda/device/single.cuh"
#include "lib/executor.h"

/* What a job's kernels report. */
struct aq_gpu_outcome {
	struct atomicq_bad_indices skipped;
	struct atomicq_bad_indices dropped;
	u64 strategies;
};

/* A stream's, in device memory, and zero at first. Publishing clears the outcome. */
struct aq_counters {
	struct aq_gpu_outcome outcome;
	u64 version;
};

/* The old values follow, and then the singles. */
struct alignas(16) aq_result_block {
	/* Written by the GPU. */
	struct aq_gpu_outcome outcome;
	u64 version; /* if captured: 0 before the first replay, and odd while results arrive */
	u32 arrived; /* if not: set last of all */

	/* What the host found out as it launched the job. */
	u64 dropped;
	u64 strategies;
	u32 nr_atomics;

	__host__ __device__ struct atomicq_pkt_value *olds()
	{
		return (struct atomicq_pkt_value *)(this + 1);
	}

	struct aq_single *singles()
	{
		return (struct aq_single *)(olds() + nr_atomics);
	}
};

static inline size_t aq_result_block_size(u32 nr_atomics)
{
	return sizeof(struct aq_result_block) +
	       nr_atomics * (sizeof(struct atomicq_pkt_value) + sizeof(struct aq_single));
}

/*
 * The last launch of a job whose results are wanted. @olds is in device memory.
 * @shared says that the job names memory which the CPU can read too.
 */
cudaError_t aq_result_block_publish(const struct aq_launch *launch, struct aq_result_block *block,
				    struct aq_counters *counters,
				    const struct atomicq_pkt_value *olds, bool shared);

/* For a job that was not captured. This tells of its end some microseconds before CUDA would. */
static inline bool aq_result_block_arrived(const struct aq_result_block *block)
{
	return __atomic_load_n(&block->arrived, __ATOMIC_ACQUIRE);
}

/* Once the job has ended. */
void aq_result_block_read(struct aq_result_block *block, struct aq_results *results);
/* For a captured job, which may be running again. False if no replay has finished. */
bool aq_result_block_read_replay(struct aq_result_block *block, struct aq_results *results);

#endif /* AQ_CUDA_LAUNCH_RESULTS_CUH */
