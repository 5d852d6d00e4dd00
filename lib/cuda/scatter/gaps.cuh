/* SPDX-License-Identifier: MIT */
/* Moves the items that have no key to the end, and keeps the others in order. */
#ifndef AQ_CUDA_SCATTER_GAPS_CUH
#define AQ_CUDA_SCATTER_GAPS_CUH

#include "sort.cuh"

constexpr u32 AQ_GAP_CHUNKS = 1024;

struct aq_gaps {
	u32 any; /* set by the caller's kernel. If 0, there is nothing to do */
	u32 kept[AQ_GAP_CHUNKS];
};

/* The places that are left at the end of @pairs get AQ_NO_KEY, and keep some item's payload. */
cudaError_t aq_close_gaps(const aq_launch &launch, aq_gaps *gaps, const aq_pairs &pairs,
			  const aq_pairs &spare, u32 items);

#endif /* AQ_CUDA_SCATTER_GAPS_CUH */
