/* SPDX-License-Identifier: MIT */
/* The combining kernel, for the strategies that end in it. */
#ifndef AQ_CUDA_SCATTER_COMBINE_CUH
#define AQ_CUDA_SCATTER_COMBINE_CUH

#include "monoid.cuh"

/*
 * Joins @batch into @table. If the items are grouped by region, @region_shift leads from a key to
 * its region.
 */
cudaError_t aq_combine_launch(const aq_launch &launch, const aq_batch &batch, const aq_table &table,
			      u32 region_shift = 0);

#endif /* AQ_CUDA_SCATTER_COMBINE_CUH */
