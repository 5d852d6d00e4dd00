/* SPDX-License-Identifier: MIT */
/* What segments.cu leaves of the runs that cross from one tile to the next. */
#ifndef AQ_CUDA_SCATTER_SEAMS_CUH
#define AQ_CUDA_SCATTER_SEAMS_CUH

#include "reducers.cuh"
#include "sort.cuh"

/* Unlike struct aq_exact, it is small: the driver reserves the stack for every thread of the GPU. */
struct aq_narrow_sum {
	s64 limb[9];
	u32 flags;

	template <u32 TYPE>
	__device__ __forceinline__ void add(u32 bits)
	{
		const aq_exact_term term = aq_exact_split(TYPE, bits);

		flags |= term.flags;
		limb[term.first] += term.digit[0];
		limb[term.first + 1] += term.digit[1];
	}

	__device__ __forceinline__ void add_atomically(const aq_narrow_sum &other)
	{
		for (u32 n = 0; n < AQ_COUNT(limb); n++) {
			if (other.limb[n])
				atomicAdd((u64 *)&limb[n], other.limb[n]);
		}
		atomicOr(&flags, other.flags);
	}

	template <u32 TYPE>
	__device__ __forceinline__ u32 round() const
	{
		static_assert(AQ_ON_NARROW_FLOATS >> TYPE & 1, "no other type has so few limbs");
		return aq_exact_round(TYPE, limb, 0, aq_exact_limbs(TYPE), flags);
	}
};

enum aq_side {
	AQ_FROM_BEFORE,
	AQ_GOES_ON
};

struct aq_tiles {
	aq_sorted sorted;
	aq_table target;
	void *ends;
	u32 *nr_lost; /* segments.cu zeroes it */
	struct aq_lost_run *lost;
	u32 tiles;
	u32 tile; /* places in each */

	/* A tile's part of a run that began before it, or of one that begins in it and goes on. */
	template <class Total>
	__device__ __forceinline__ Total &end(const aq_batch &batch, u32 number, aq_side side,
					      u32 column) const
	{
		return ((Total *)ends)[(2ULL * number + side) * batch.scatter.row + column];
	}
};

AQ_DEVICE u32 aq_sorted_term(const aq_batch &batch, const aq_sorted &sorted, u32 payload,
			     u32 column)
{
	if (sorted.carried)
		return batch.term == AQ_TERM_OPERAND ? payload : aq_term_of(batch, payload, 0);
	return batch.term == AQ_TERM_OPERAND ? aq_operand<u32>(batch, 0, payload, column) :
					       aq_term_at(batch, payload, column);
}

/* Takes the scratch for @nr_lost and @lost. */
void aq_lay_out_seams(aq_arena &arena, const aq_batch &batch, aq_tiles &tiles);
cudaError_t aq_join_seams(const aq_launch &launch, const aq_batch &batch, const aq_tiles &tiles);

#endif /* AQ_CUDA_SCATTER_SEAMS_CUH */
