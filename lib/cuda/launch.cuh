/* SPDX-License-Identifier: MIT */
/* What the cuda executor hands to the code that launches a command, and what it gets back. */
#ifndef AQ_CUDA_LAUNCH_CUH
#define AQ_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include "core/command.h"

struct aq_gpu {
	unsigned int sms;
	size_t l2_bytes;
	/* False on older cards, and under ATOMICQ_CUDA_PORTABLE=1. */
	bool sm90;
};

/* A job's findings, in device memory. All zero when the job starts. */
struct aq_tally {
	u64 skipped;
	u64 dropped;
	u64 first; /* the complement of command << 32 | position, so that the largest is first */
	u64 strategies;
};

/* A kernel's way to the tally. Pass it by value. */
struct aq_report {
	struct aq_tally *tally; /* NULL if nobody wants the results */
	u32 command;
	bool drop; /* ATOMICQ_BOUNDS_DROP */
};

struct aq_launch {
	const struct aq_gpu *gpu;
	cudaStream_t stream;
	bool captured; /* into a graph */
	void *scratch; /* aligned to 256 bytes, and holding anything */
	struct aq_report report;
	u64 *strategies; /* on the host: set the bit of each strategy that is chosen there */
};

/* The bad indices that one thread has met. Keep it in registers, and report it once. */
struct aq_bad_indices {
	u32 count = 0;
	u32 first = UINT32_MAX;

	__device__ __forceinline__ void note(u32 position)
	{
		count++;
		first = min(first, position);
	}
};

/*
 * Any threads may call this, converged or not. Those of a warp that arrive
 * together share one update.
 */
static __device__ __forceinline__ void aq_report_bad(const struct aq_report &report,
						     struct aq_bad_indices bad)
{
	if (!bad.count || !report.tally)
		return;

	const unsigned int peers = __activemask();
	u32 count = 0, first = UINT32_MAX, lane;

#if __CUDA_ARCH__ >= 800
	count = __reduce_add_sync(peers, bad.count);
	first = __reduce_min_sync(peers, bad.first);
#else
	for (unsigned int left = peers; left; left &= left - 1) {
		count += __shfl_sync(peers, bad.count, __ffs(left) - 1);
		first = min(first, __shfl_sync(peers, bad.first, __ffs(left) - 1));
	}
#endif
	asm("mov.u32 %0, %%laneid;" : "=r"(lane));
	if (lane != (u32)__ffs(peers) - 1)
		return;
	atomicAdd(report.drop ? &report.tally->dropped : &report.tally->skipped, (u64)count);
	if (!report.drop)
		atomicMax(&report.tally->first, ~((u64)report.command << 32 | first));
}

/* For a strategy that is chosen on the GPU. Call it from one thread of a block at most. */
static __device__ __forceinline__ void aq_report_strategy(const struct aq_report &report,
							  unsigned int strategy)
{
	if (report.tally)
		atomicOr(&report.tally->strategies, 1ULL << strategy);
}

/*
 * lib/cuda/scatter/ implements the rest. The GPU's context is current, @scatter
 * has at least one element, and the GPU can address all of its arrays. They may
 * be in pinned host memory if they are only read.
 */

/*
 * Never less for a scatter that differs only in a larger count. Addresses count
 * only for their alignment, and for whether they are 0.
 */
size_t aq_scatter_scratch(const struct aq_gpu *gpu, const struct atomicq_pkt_op *op,
			  const struct aq_scatter *scatter);

/* Plain launches, which a graph can capture: it neither synchronizes nor allocates. */
cudaError_t aq_scatter_launch(const struct aq_launch *launch, const struct atomicq_pkt_op *op,
			      const struct aq_scatter *scatter);

#endif /* AQ_CUDA_LAUNCH_CUH */
