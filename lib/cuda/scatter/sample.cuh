/* SPDX-License-Identifier: MIT */
/* A look at some of a batch's keys, from which the GPU chooses between two strategies. */
#ifndef AQ_CUDA_SCATTER_SAMPLE_CUH
#define AQ_CUDA_SCATTER_SAMPLE_CUH

#include "kernels.cuh"

/* Each is the word that aq_launch.skip names for one of the two. */
struct aq_verdict {
	u32 skip_first;
	u32 skip_second;
};

cudaError_t aq_sample(const aq_launch &launch, const aq_scatter_plan &plan, const aq_batch &batch,
		      aq_verdict *verdict);

#endif /* AQ_CUDA_SCATTER_SAMPLE_CUH */
