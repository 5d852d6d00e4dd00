// SPDX-License-Identifier: MIT
/*
 * The float sums of segments.cu whose rounding no interval has proven. A tile that has any is
 * walked again, in core's fixed point, so the work is as evenly shared as it was at first, however
 * many there are. The parts of a run that crosses tiles are added atomically, and the thread that
 * adds the last one rounds.
 */
#include "core/exact.h"
#include "walker.cuh"

constexpr u32 THREADS = AQ_SEGMENT_THREADS;

template <u32 TYPE>
struct fixed_reducer : aq_exact_reducer<TYPE> {
	typedef aq_narrow_sum Total;

	static_assert(AQ_ON_NARROW_FLOATS >> TYPE & 1, "no other type has so few limbs");

	AQ_DEVICE Total empty()
	{
		return {};
	}

	AQ_DEVICE void merge(Total &total, const Total &other)
	{
#pragma unroll
		for (u32 n = 0; n < AQ_COUNT(total.limb); n++)
			total.limb[n] += other.limb[n];
		total.flags |= other.flags;
	}

	/* Indexing the limbs by the term would put them in local memory. */
	AQ_DEVICE void add(const aq_table &, Total &total, u32 bits)
	{
		const aq_exact_term term = aq_exact_split(TYPE, bits);

		total.flags |= term.flags;
#pragma unroll
		for (u32 n = 0; n < aq_exact_limbs(TYPE); n++)
			total.limb[n] += n == term.first     ? term.digit[0] :
					 n == term.first + 1 ? term.digit[1] :
							       0;
	}
};

template <u32 TYPE>
AQ_DEVICE void round_into(const aq_batch &batch, const aq_table &target, u32 key, u32 column,
			  aq_narrow_sum sum)
{
	typedef fixed_reducer<TYPE> R;

	const u64 element = aq_key_address(batch, key) + column * batch.scatter.step;

	R::add(target, sum, aq_load<u32>(element, R::SIZE));
	aq_store(element, R::SIZE,
		 (u32)aq_exact_round(TYPE, sum.limb, 0, aq_exact_limbs(TYPE), sum.flags));
}

/* Adds a tile's @part to sum @number. Returns true, with the whole in @part, if it is the last. */
AQ_DEVICE bool add_part(const aq_segments &layout, u64 number, aq_narrow_sum &part)
{
	aq_narrow_sum &sum = layout.sums[number];

#pragma unroll
	for (u32 n = 0; n < AQ_COUNT(sum.limb); n++) {
		if (part.limb[n])
			atomicAdd((u64 *)&sum.limb[n], part.limb[n]);
	}
	atomicOr(&sum.flags, part.flags);
	__threadfence();
	if (atomicSub(&layout.parts_left[number], 1) != 1)
		return false;
	__threadfence();
#pragma unroll
	for (u32 n = 0; n < AQ_COUNT(sum.limb); n++)
		part.limb[n] = __ldcg(&sum.limb[n]);
	part.flags = __ldcg(&sum.flags);
	return true;
}

/* Where the run on that side of @tile began, if some column of it is unproven. */
AQ_DEVICE u32 origin_of(const aq_segments &layout, u32 tile, aq_side side)
{
	const u32 reached = tile + (side == AQ_GOES_ON);

	return reached < layout.tiles ? layout.origins[reached] : AQ_NO_TILE;
}

/* @block is one of tile_kernel's. A run that crosses tiles counts for all slices alike. */
AQ_DEVICE bool may_have_unproven(const aq_segments &layout, u32 block)
{
	const u32 tile = block / layout.slices;

	return layout.marked[block] | (origin_of(layout, tile, AQ_FROM_BEFORE) != AQ_NO_TILE) |
	       (origin_of(layout, tile, AQ_GOES_ON) != AQ_NO_TILE);
}

/* One column for each lane of @block, though not the one that the lane had at first. */
template <u32 TYPE, aq_form FORM>
struct pass {
	typedef aq_walker<fixed_reducer<TYPE>, FORM, 1> Walker;

	Walker walker;
	u32 block;
	u32 marker; /* the thread that had the column */

	__device__ __forceinline__ u32 marks(u32 word) const
	{
		return walker.layout.marked[block] ? walker.layout.mark_word(block, marker, word) :
						     0;
	}

	__device__ __forceinline__ u32 key_on(aq_side side) const
	{
		return side == AQ_GOES_ON ? walker.at(walker.layout.tile).key : walker.s.key_before;
	}

	/* Whether the run on that side is unproven in this column, and if so its sum's @number. */
	__device__ __forceinline__ bool is_open(aq_side side, u64 &number) const
	{
		const u32 origin = origin_of(walker.layout, walker.tile, side);

		number = (u64)origin * walker.batch.scatter.row + walker.first_column;
		return origin != AQ_NO_TILE && __ldcg(&walker.layout.parts_left[number]);
	}

	/* Calls @want with some unproven keys, among them the thread's least and greatest. */
	template <class Want>
	__device__ __forceinline__ void find_keys(Want want) const
	{
		const u32 begin = walker.group << walker.layout.stretch_bits;
		u64 number;

		if (!walker.has(0) || begin >= walker.layout.tile)
			return;
		for (u32 word = 0; word < walker.layout.mark_words; word++) {
			if (const u32 bits = marks(word)) {
				want(walker.at(begin + word * 32 + __ffs(bits) - 1).key);
				want(walker.at(begin + word * 32 + 31 - __clz(bits)).key);
			}
		}
		for (const aq_side side : { AQ_FROM_BEFORE, AQ_GOES_ON }) {
			if (!begin && is_open(side, number))
				want(key_on(side));
		}
	}

	/* Most often few runs are unproven, so it walks only from the first of them to the last. */
	__device__ __forceinline__ void run()
	{
		__shared__ u32 least, most;
		const auto finish = [&](const aq_narrow_sum *sum, u32 key, u32 n) {
			if (marks(n / 32) >> n % 32 & 1)
				round_into<TYPE>(walker.batch, walker.layout.target, key,
						 walker.first_column, *sum);
		};
		const auto leave = [&](aq_side side, aq_narrow_sum *sum) {
			u64 number;

			if (is_open(side, number) && add_part(walker.layout, number, *sum))
				round_into<TYPE>(walker.batch, walker.layout.target, key_on(side),
						 walker.first_column, *sum);
		};

		if (threadIdx.x == 0) {
			least = AQ_NO_KEY;
			most = 0;
		}
		__syncthreads();
		find_keys([&](u32 key) {
			atomicMin(&least, key);
			atomicMax(&most, key);
		});
		__syncthreads();
		walker.least_key = least;
		walker.most_key = most;
		if (walker.least_key <= walker.most_key)
			walker.reduce(finish, leave);
		__syncthreads();
	}
};

/* The lanes take neighbouring columns, as many at a time as there are lanes. */
template <u32 TYPE, aq_form FORM>
AQ_DEVICE void walk_again(const aq_batch &batch, const aq_segments &layout, u32 block)
{
	typedef pass<TYPE, FORM> Pass;

	__shared__ typename Pass::Walker::shared shared;
	const u32 first = block % layout.slices * layout.slice;
	const u32 group = threadIdx.x / layout.lanes, lane = threadIdx.x % layout.lanes;
	Pass pass = { { batch, layout, shared, block / layout.slices, group, first,
			min(first + layout.slice, (u32)batch.scatter.row) },
		      block };

	pass.walker.stage();
	for (u32 column = lane; column < layout.slice; column += layout.lanes) {
		pass.walker.first_column = first + column;
		pass.marker = group * layout.lanes +
			      (layout.form == AQ_FORM_PACKED ? column / AQ_LANE_COLUMNS : lane);
		pass.run();
	}
}

template <u32 TYPE, aq_form FORM>
static __global__ __launch_bounds__(THREADS, AQ_SEGMENT_BLOCKS_PER_SM) void unproven_kernel(
	const __grid_constant__ aq_batch batch, const __grid_constant__ aq_segments layout)
{
	const u32 blocks = layout.tiles * layout.slices;
	bool any = false;

	aq_await_earlier_kernels();
	/* Usually there is none, which all threads together find out sooner. */
	for (u32 block = blockIdx.x + threadIdx.x * gridDim.x; block < blocks;
	     block += THREADS * gridDim.x)
		any |= may_have_unproven(layout, block);
	if (!__syncthreads_or(any))
		return;

	aq_report_strategy(batch.report, AQ_STRATEGY_UNPROVEN);
	for (u32 block = blockIdx.x; block < blocks; block += gridDim.x) {
		if (may_have_unproven(layout, block))
			walk_again<TYPE, FORM>(batch, layout, block);
	}
}

cudaError_t aq_sum_unproven(const aq_launch &launch, const aq_batch &batch,
			    const aq_segments &layout)
{
	const u32 blocks = min(layout.tiles * layout.slices,
			       launch.gpu->multiprocessors * AQ_SEGMENT_BLOCKS_PER_SM);

	return aq_with_reducer(batch, [&](auto reducer) {
		typedef decltype(reducer) R;

		if constexpr (R::can_fail)
			return aq_start_early(launch,
					      layout.form == AQ_FORM_ANY ?
						      unproven_kernel<R::TYPE, AQ_FORM_ANY> :
						      unproven_kernel<R::TYPE, AQ_FORM_SPACED>,
					      blocks, THREADS, 0, batch, layout);
		else
			return cudaErrorInvalidValue;
	});
}
