/* SPDX-License-Identifier: MIT */
/*
 * The fold can finish what another kernel has begun. A run's tail starts at the
 * first multiple of AQ_TAIL_PLACES that has more than that many places to go.
 */
#ifndef AQ_CUDA_SCATTER_FOLD_CUH
#define AQ_CUDA_SCATTER_FOLD_CUH

#include "sort.cuh"

constexpr u32 AQ_TAIL_PLACES = 256;

AQ_DEVICE bool aq_in_tail(const aq_batch &batch, const aq_sorted &sorted, u32 place, u32 key)
{
	return place % AQ_TAIL_PLACES == 0 &&
	       aq_key_at(batch, sorted, place + AQ_TAIL_PLACES) == key;
}

/* For elements of up to 4 bytes. */
cudaError_t aq_fold_tails(const aq_launch &launch, const aq_batch &batch, const aq_sorted &sorted);

#endif /* AQ_CUDA_SCATTER_FOLD_CUH */
