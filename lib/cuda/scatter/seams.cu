// SPDX-License-Identifier: MIT
/*
 * Puts together the runs that cross tiles. A warp takes some columns of the run that begins in its
 * tile and goes on. If that run is long, the whole block takes over.
 */
#include "segments.cuh"

constexpr u32 WARPS = 8;
constexpr u32 THREADS = WARPS * AQ_WARP;

/* One column, and every @step-th part of a run's work from @number on. */
struct share {
	u32 column;
	u32 lane; /* the column's number within the block */
	u32 number;
	u32 step;
};

AQ_DEVICE share share_of(const aq_tiling &tiling, u32 first_column)
{
	const u32 lane = threadIdx.x & ((1 << tiling.column_bits) - 1);

	return { first_column + lane, lane, threadIdx.x >> tiling.column_bits,
		 THREADS >> tiling.column_bits };
}

struct run {
	u32 key;
	u32 first, end; /* tiles */

	__device__ __forceinline__ u64 element(const aq_batch &batch, u32 column) const
	{
		return aq_key_address(batch, key) + column * batch.scatter.step;
	}

	__device__ __forceinline__ bool reaches(const aq_segments &layout, u32 tile) const
	{
		return tile < layout.tiles && layout.sorted.keys[tile * layout.tile] == key;
	}

	template <class R, class Total = typename R::Total>
	__device__ __forceinline__ Total total(const aq_batch &batch, const aq_segments &layout,
					       const share &share) const
	{
		Total total = R::empty();

		if (share.column >= batch.scatter.row)
			return total;
#pragma unroll 4
		for (u32 tile = first + share.number; tile < end; tile += share.step)
			R::merge(total,
				 layout.end<Total>(batch, tile,
						   tile == first ? AQ_GOES_ON : AQ_FROM_BEFORE,
						   share.column));
		return total;
	}
};

/*
 * A whole warp calls this. Each lane that @has a column applies its @total to the element, which
 * holds @m, or else leaves the column to unproven.cu.
 */
template <class R>
AQ_DEVICE void conclude(const aq_batch &batch, const aq_segments &layout, const run &run,
			u32 column, bool has, typename R::Total total, u32 m)
{
	const bool unproven = has && !R::apply(layout.target, total, m);

	if (has && !unproven)
		aq_store(run.element(batch, column), R::SIZE, m);
	if constexpr (R::can_fail) {
		const u64 number = (u64)run.first * batch.scatter.row + column;

		if (has)
			layout.parts_left[number] = unproven ? run.end - run.first : 0;
		if (unproven)
			layout.sums[number] = {};
		if (!__any_sync(AQ_ALL_LANES, unproven))
			return;
		for (u32 tile = run.first + 1 + aq_lane(); tile < run.end; tile += AQ_WARP)
			layout.origins[tile] = run.first;
	}
}

/* Returns false, and stores nothing, if it leaves the run to the block. */
template <class R>
AQ_DEVICE bool join_in_warp(const aq_batch &batch, const aq_segments &layout, run run, u32 column)
{
	const bool reached = aq_lane() < WARPS && run.reaches(layout, run.first + 1 + aq_lane());
	const bool has = column < batch.scatter.row;
	const u32 m = has ? aq_load<u32>(run.element(batch, column), R::SIZE) : 0;

	run.end = run.first + 1 + __popc(__ballot_sync(AQ_ALL_LANES, reached));
	if (run.end > run.first + WARPS)
		return false;
	conclude<R>(batch, layout, run, column, has,
		    run.total<R>(batch, layout, { column, 0, 0, 1 }), m);
	return true;
}

template <class R>
AQ_DEVICE void join_in_block(const aq_batch &batch, const aq_segments &layout, run run,
			     const share &share)
{
	__shared__ typename R::Total totals[THREADS];
	u32 found;

	run.end = run.first + 1;
	do {
		found = __syncthreads_count(run.reaches(layout, run.end + threadIdx.x));
		run.end += found;
	} while (found == THREADS);

	typename R::Total total = totals[threadIdx.x] = run.total<R>(batch, layout, share);

	__syncthreads();
	if (threadIdx.x >= AQ_WARP)
		return;

	const bool has = !share.number && share.column < batch.scatter.row;
	const u32 m = has ? aq_load<u32>(run.element(batch, share.column), R::SIZE) : 0;

	for (u32 n = 1; has && n < min(share.step, run.end - run.first); n++)
		R::merge(total, totals[n * (THREADS / share.step) + share.lane]);
	conclude<R>(batch, layout, run, share.column, has, total, m);
}

template <class R>
static __global__
__launch_bounds__(THREADS) void seams_kernel(const __grid_constant__ aq_batch batch,
					     const __grid_constant__ aq_segments layout,
					     const aq_tiling tiling)
{
	__shared__ u32 left[WARPS]; /* the key of each run that is left to the block */
	const u32 first = blockIdx.x / tiling.groups * WARPS, tile = first + threadIdx.x / AQ_WARP;
	const u32 column = blockIdx.x % tiling.groups << tiling.column_bits;
	u32 key = AQ_NO_KEY;

	aq_await_earlier_kernels();
	if (tile + 1 < layout.tiles) {
		const u32 *const keys = layout.sorted.keys + tile * layout.tile;
		const u32 last = keys[layout.tile - 1], before = tile ? keys[-1] : AQ_NO_KEY;

		if ((last < AQ_MAX_KEYS) & (last == keys[layout.tile]) & (last != before) &&
		    !join_in_warp<R>(batch, layout, { last, tile }, column + aq_lane()))
			key = last;
	}
	if (aq_lane() == 0)
		left[tile - first] = key;
	__syncthreads();
	for (u32 n = 0; n < WARPS; n++) {
		if (left[n] != AQ_NO_KEY)
			join_in_block<R>(batch, layout, { left[n], first + n },
					 share_of(tiling, column));
	}
}

cudaError_t aq_join_seams(const aq_launch &launch, const aq_batch &batch, const aq_segments &layout)
{
	const aq_tiling tiling = aq_tiling_of(batch);

	if (layout.tiles == 1)
		return cudaSuccess;
	return aq_with_reducer(batch, [&](auto reducer) {
		return aq_start_early(launch, seams_kernel<decltype(reducer)>,
				      aq_div_up(layout.tiles - 1, WARPS) * tiling.groups, THREADS,
				      0, batch, layout, tiling);
	});
}
