/* SPDX-License-Identifier: MIT */
/* What each strategy's file supplies. lib/gpu/strategy.c says which batches it gets. */
#ifndef AQ_CUDA_SCATTER_KERNELS_CUH
#define AQ_CUDA_SCATTER_KERNELS_CUH

#include "lib/cuda/device/launch.cuh"
#include "lib/executor.h"

struct aq_kernels {
	/* Optional: the bytes that @launch needs. */
	size_t (*scratch)(const aq_gpu &gpu, const aq_batch &batch);
	cudaError_t (*launch)(const aq_launch &launch, const aq_batch &batch);
};

#define AQ_DECLARE_KERNELS(id, name) extern const aq_kernels aq_##name##_kernels;
AQ_SCATTER_STRATEGIES(AQ_DECLARE_KERNELS)

/* Hands out pieces of the scratch. Started at 0, it measures them instead. */
struct aq_arena {
	u64 next;

	template <class T>
	T *take(size_t count)
	{
		T *piece = (T *)aq_pointer(next);

		next += aq_round_up(count * sizeof(T), AQ_SCRATCH_ALIGNMENT);
		return piece;
	}
};

#endif /* AQ_CUDA_SCATTER_KERNELS_CUH */
