/* SPDX-License-Identifier: MIT */
/*
 * A stable radix sort for a batch of a few tiles to each multiprocessor at most.
 * There CUB's passes spend most of their time waiting, one tile for another.
 */
#ifndef AQ_CUDA_SCATTER_SHORT_SORT_CUH
#define AQ_CUDA_SCATTER_SHORT_SORT_CUH

#include "sort.cuh"

/* Both sorts go by this many bits in a pass. */
constexpr u32 AQ_DIGIT_BITS = 8;
constexpr u32 AQ_SHORT_SORT_TILE = 4096;

/* How often a tile has each digit. */
struct alignas(16) aq_digit_counts {
	u16 of[1 << AQ_DIGIT_BITS];
};

/* Sorts @from into @to by the digit at @shift. @counts has room for each tile's. */
cudaError_t aq_short_sort_pass(const aq_launch &launch, aq_digit_counts *counts,
			       const aq_pairs &from, const aq_pairs &to, u32 items, u32 shift);

#endif /* AQ_CUDA_SCATTER_SHORT_SORT_CUH */
