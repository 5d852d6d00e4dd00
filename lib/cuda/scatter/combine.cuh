/* SPDX-License-Identifier: MIT */
/* The combining kernel, for the strategies that end in it. */
#ifndef AQ_CUDA_SCATTER_COMBINE_CUH
#define AQ_CUDA_SCATTER_COMBINE_CUH

#include "monoid.cuh"

/* Joins @batch into @table. If @skip is not NULL, the GPU does so only if that word is 0. */
cudaError_t aq_combine(const aq_launch &launch, const aq_batch &batch, const aq_table &table,
		       const u32 *skip);

#endif /* AQ_CUDA_SCATTER_COMBINE_CUH */
