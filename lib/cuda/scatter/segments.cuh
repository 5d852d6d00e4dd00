/* SPDX-License-Identifier: MIT */
/* How segments.cu cuts up a sorted batch, and what it leaves to seams.cu and unproven.cu. */
#ifndef AQ_CUDA_SCATTER_SEGMENTS_CUH
#define AQ_CUDA_SCATTER_SEGMENTS_CUH

#include "reducers.cuh"
#include "sort.cuh"

constexpr u32 AQ_SEGMENT_THREADS = 256;
constexpr u32 AQ_SEGMENT_BLOCKS_PER_SM = 4;
constexpr u32 AQ_MAX_TILE = 1024;
constexpr u32 AQ_MIN_STRETCH = 4;
constexpr u32 AQ_LANE_COLUMNS = 4;
constexpr u32 AQ_NO_TILE = ~0U;

/* How a lane gets its terms. */
enum aq_form {
	AQ_FORM_ANY, /* one column, of any op and layout */
	AQ_FORM_SPACED, /* columns of an array, a group's width apart, times a weight for the row */
	AQ_FORM_PACKED /* likewise, but side by side and in one load */
};

enum aq_side {
	AQ_FROM_BEFORE,
	AQ_GOES_ON
};

/* Unlike struct aq_exact, it fits in registers. */
struct alignas(16) aq_narrow_sum {
	s64 limb[9];
	u32 flags;
};

/* A block takes one slice of the rows in one tile. */
struct aq_segments {
	aq_sorted sorted;
	aq_table target;
	aq_form form;
	u32 tiles;
	u32 tile; /* places in each */
	u32 stretch_bits;
	u32 lanes; /* in a group, which has one stretch */
	u32 slices; /* of a row */
	u32 slice; /* columns in each */
	u32 weight; /* if no array has them */
	void *ends;

	/* Float sums have these, for unproven roundings. First those of runs within a tile. */
	bool *marked; /* for each block: whether it has written its marks */
	u32 *marks;
	u32 mark_words; /* for each thread */
	/* Then those of runs that cross tiles. The last two are by origin and column. */
	u32 *origins; /* by tile: where an unproven run that reaches it began, or AQ_NO_TILE */
	u32 *parts_left; /* tiles still to be added; 0 for a column that is proven */
	aq_narrow_sum *sums;

	/* A tile's part of a run that began before it, or of one that begins in it and goes on. */
	template <class Total>
	__device__ __forceinline__ Total &end(const aq_batch &batch, u32 number, aq_side side,
					      u32 column) const
	{
		return ((Total *)ends)[(2ULL * number + side) * batch.scatter.row + column];
	}

	/*
	 * Bit n is set if a run starts in the thread's stretch, has its last place there at n, and
	 * is unproven in some column of that thread. Then none of its columns has been stored.
	 */
	__device__ __forceinline__ u32 &mark_word(u32 block, u32 thread, u32 word) const
	{
		return marks[((u64)block * mark_words + word) * AQ_SEGMENT_THREADS + thread];
	}
};

cudaError_t aq_join_seams(const aq_launch &launch, const aq_batch &batch,
			  const aq_segments &layout);
cudaError_t aq_sum_unproven(const aq_launch &launch, const aq_batch &batch,
			    const aq_segments &layout);

#endif /* AQ_CUDA_SCATTER_SEGMENTS_CUH */
