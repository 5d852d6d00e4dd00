/* SPDX-License-Identifier: MIT */
/* The combining kernel, for the strategies that end in it. */
#ifndef AQ_CUDA_SCATTER_COMBINE_CUH
#define AQ_CUDA_SCATTER_COMBINE_CUH

#include "monoid.cuh"

/**
 * struct aq_pass - what is special about one launch
 * @skip: optional: the GPU does nothing unless this word is 0
 * @region_shift: if the items are grouped by region, the shift from a key to its region
 */
struct aq_pass {
	const u32 *skip;
	u32 region_shift;
};

/* Joins @batch into @table. */
cudaError_t aq_combine_launch(const aq_launch &launch, const aq_batch &batch, const aq_table &table,
			      const aq_pass &pass = {});

#endif /* AQ_CUDA_SCATTER_COMBINE_CUH */
