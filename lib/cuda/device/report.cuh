/* SPDX-License-Identifier: MIT */
/* How kernels report what they find. */
#ifndef AQ_CUDA_DEVICE_REPORT_CUH
#define AQ_CUDA_DEVICE_REPORT_CUH

#include <atomicq.h>

#include "base.cuh"
#include "lib/gpu/batch.h"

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
AQ_DEVICE void aq_report_bad(const struct aq_report &report, struct aq_bad_indices bad)
{
	if (!bad.count || !report.bad)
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

	auto *total = aq_global<struct atomicq_bad_indices>(report.bad);

	atomicAdd((u64 *)&total->count, (u64)count);
	atomicMax((u64 *)&total->first_complement, ~((u64)report.command << 32 | first));
}

/* For what only the GPU finds out. */
AQ_DEVICE void aq_report_strategy(const struct aq_report &report, unsigned int strategy)
{
	u64 *const strategies = aq_global<u64>(report.strategies);

	if (report.strategies && !(__ldcg(strategies) >> strategy & 1))
		atomicOr(strategies, 1ULL << strategy);
}

#endif /* AQ_CUDA_DEVICE_REPORT_CUH */
