// SPDX-License-Identifier: MIT
/*
 * Puts together the runs that cross tiles. A warp takes some columns of the run that begins in its
 * tile and goes on. If that run is long, or its rounding is not proven, the whole block takes over.
 * If it is both very long and unproven, it is lost, and a last kernel sums it again with all blocks.
 */
#include "seams.cuh"

constexpr u32 WARPS = 8;
constexpr u32 THREADS = WARPS * AQ_WARP;
/* Places in the tiles of a run that one block sums again. */
constexpr u32 MAX_ALONE = 1 << 14;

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

	__device__ __forceinline__ bool reaches(const aq_tiles &tiles, u32 tile) const
	{
		return tile < tiles.tiles && tiles.sorted.keys[tile * tiles.tile] == key;
	}

	template <class R, class Total = typename R::Total>
	__device__ __forceinline__ Total total(const aq_batch &batch, const aq_tiles &tiles,
					       const share &share) const
	{
		Total total = R::empty();

		if (share.column >= batch.scatter.row)
			return total;
#pragma unroll 4
		for (u32 tile = first + share.number; tile < end; tile += share.step)
			R::merge(total,
				 tiles.end<Total>(batch, tile,
						  tile == first ? AQ_GOES_ON : AQ_FROM_BEFORE,
						  share.column));
		return total;
	}
};

struct aq_lost_run {
	struct run run;
	u32 first_column;
	u32 wanted; /* a bit for each column */
	u32 done; /* blocks */
	aq_narrow_sum sums[AQ_WARP];
};

/*
 * The whole block sums the columns that are @wanted, over every @step-th of the run's tiles from
 * @first on. Returns the sum for the thread's column.
 */
template <u32 TYPE>
static __device__ __noinline__ aq_narrow_sum &
sum_in_core(const aq_batch &batch, const aq_tiles &tiles, const run run, const share share,
	    bool wanted, u32 first, u32 step)
{
	__shared__ aq_narrow_sum sums[AQ_WARP];
	aq_narrow_sum sum = {};

	if (!share.number)
		sums[share.lane] = {};
	__syncthreads();
	for (u32 tile = first; wanted && tile < run.end; tile += step) {
		const u32 end = min((tile + 1) * tiles.tile, batch.items);

		for (u32 place = tile * tiles.tile + share.number; place < end;
		     place += share.step) {
			if (tiles.sorted.keys[place] == run.key)
				sum.add<TYPE>(aq_sorted_term(batch, tiles.sorted,
							     tiles.sorted.payload[place],
							     share.column));
		}
	}
	sums[share.lane].add_atomically(sum);
	__syncthreads();
	return sums[share.lane];
}

template <u32 TYPE>
AQ_DEVICE void round_into(const aq_batch &batch, u64 element, aq_narrow_sum &sum)
{
	sum.add<TYPE>(aq_load<u32>(element, batch.size));
	aq_store(element, batch.size, sum.round<TYPE>());
}

/* The whole block calls this. @wanted is the same in each share of a column. */
template <u32 TYPE>
AQ_DEVICE void settle(const aq_batch &batch, const aq_tiles &tiles, const run &run,
		      const share &share, bool wanted)
{
	aq_report_strategy(batch.report, AQ_STRATEGY_UNPROVEN);
	if ((run.end - run.first) * tiles.tile <= MAX_ALONE) {
		aq_narrow_sum &sum =
			sum_in_core<TYPE>(batch, tiles, run, share, wanted, run.first, 1);

		if (wanted && !share.number)
			round_into<TYPE>(batch, run.element(batch, share.column), sum);
	} else if (threadIdx.x < AQ_WARP) {
		const u32 columns = __ballot_sync(AQ_ALL_LANES, wanted && !share.number);
		const u32 number = threadIdx.x ? 0 : atomicAdd(tiles.nr_lost, 1);
		aq_lost_run &lost = tiles.lost[__shfl_sync(AQ_ALL_LANES, number, 0)];

		lost.sums[threadIdx.x] = {};
		if (threadIdx.x == 0) {
			lost.run = run;
			lost.first_column = share.column;
			lost.wanted = columns;
			lost.done = 0;
		}
	}
}

/* Each lost run starts at another block. The last to finish its part of a run rounds it. */
template <u32 TYPE>
static __global__
__launch_bounds__(THREADS) void lost_runs_kernel(const __grid_constant__ aq_batch batch,
						 const __grid_constant__ aq_tiles tiles,
						 const aq_tiling tiling)
{
	aq_await_earlier_kernels();
	for (u32 n = 0, count = *tiles.nr_lost; n < count; n++) {
		aq_lost_run &lost = tiles.lost[n];
		const run run = lost.run;
		const u32 blocks = min(run.end - run.first, gridDim.x);
		const u32 block = (blockIdx.x + aq_hash(n, 16)) % gridDim.x;

		if (block >= blocks)
			continue;

		const share share = share_of(tiling, lost.first_column);
		const bool wanted = lost.wanted >> share.lane & 1, leads = wanted && !share.number;
		aq_narrow_sum &sum = sum_in_core<TYPE>(batch, tiles, run, share, wanted,
						       run.first + block, blocks);

		if (leads)
			lost.sums[share.lane].add_atomically(sum);
		__threadfence();
		__syncthreads();
		if (!__syncthreads_or(!threadIdx.x && atomicAdd(&lost.done, 1) == blocks - 1) ||
		    !leads)
			continue;
		__threadfence();
		sum = lost.sums[share.lane];
		round_into<TYPE>(batch, run.element(batch, share.column), sum);
	}
}

/* Returns false, and stores nothing, if it leaves the run to the block. */
template <class R>
AQ_DEVICE bool join_in_warp(const aq_batch &batch, const aq_tiles &tiles, run run, u32 column)
{
	const bool reached = aq_lane() < WARPS && run.reaches(tiles, run.first + 1 + aq_lane());
	const bool has = column < batch.scatter.row;
	u32 m = has ? aq_load<u32>(run.element(batch, column), R::SIZE) : 0;

	run.end = run.first + 1 + __popc(__ballot_sync(AQ_ALL_LANES, reached));
	if (run.end > run.first + WARPS)
		return false;
	if (!__all_sync(AQ_ALL_LANES,
			R::apply(tiles.target, run.total<R>(batch, tiles, { column, 0, 0, 1 }), m)))
		return false;
	if (has)
		aq_store(run.element(batch, column), R::SIZE, m);
	return true;
}

template <class R>
AQ_DEVICE void join_in_block(const aq_batch &batch, const aq_tiles &tiles, run run,
			     const share &share)
{
	__shared__ typename R::Total totals[THREADS];
	__shared__ bool unproven[AQ_WARP];
	u32 found;

	run.end = run.first + 1;
	do {
		found = __syncthreads_count(run.reaches(tiles, run.end + threadIdx.x));
		run.end += found;
	} while (found == THREADS);

	typename R::Total total = totals[threadIdx.x] = run.total<R>(batch, tiles, share);

	__syncthreads();
	if (!share.number) {
		const bool has = share.column < batch.scatter.row;
		u32 m = has ? aq_load<u32>(run.element(batch, share.column), R::SIZE) : 0;

		for (u32 n = 1; n < min(share.step, run.end - run.first); n++)
			R::merge(total, totals[n * (THREADS / share.step) + share.lane]);
		unproven[share.lane] = !R::apply(tiles.target, total, m);
		if (has && !unproven[share.lane])
			aq_store(run.element(batch, share.column), R::SIZE, m);
	}
	if constexpr (R::can_fail) {
		if (__syncthreads_or(!share.number && unproven[share.lane]))
			settle<R::TYPE>(batch, tiles, run, share, unproven[share.lane]);
	}
}

template <class R>
static __global__
__launch_bounds__(THREADS) void seams_kernel(const __grid_constant__ aq_batch batch,
					     const __grid_constant__ aq_tiles tiles,
					     const aq_tiling tiling)
{
	__shared__ u32 left[WARPS]; /* the key of each run that is left to the block */
	const u32 first = blockIdx.x / tiling.groups * WARPS, tile = first + threadIdx.x / AQ_WARP;
	const u32 column = blockIdx.x % tiling.groups << tiling.column_bits;
	u32 key = AQ_NO_KEY;

	aq_await_earlier_kernels();
	if (tile + 1 < tiles.tiles) {
		const u32 *const keys = tiles.sorted.keys + tile * tiles.tile;
		const u32 last = keys[tiles.tile - 1], before = tile ? keys[-1] : AQ_NO_KEY;

		if ((last < AQ_MAX_KEYS) & (last == keys[tiles.tile]) & (last != before) &&
		    !join_in_warp<R>(batch, tiles, { last, tile }, column + aq_lane()))
			key = last;
	}
	if (aq_lane() == 0)
		left[tile - first] = key;
	__syncthreads();
	for (u32 n = 0; n < WARPS; n++) {
		if (left[n] != AQ_NO_KEY)
			join_in_block<R>(batch, tiles, { left[n], first + n },
					 share_of(tiling, column));
	}
}

/* A run's first and last tiles may be mostly another's, but then that is less than half of it. */
static u32 most_lost(const aq_batch &batch)
{
	return batch.items / (MAX_ALONE / 2) * aq_tiling_of(batch).groups;
}

void aq_lay_out_seams(aq_arena &arena, const aq_batch &batch, aq_tiles &tiles)
{
	tiles.nr_lost = arena.take<u32>(1);
	tiles.lost = arena.take<aq_lost_run>(most_lost(batch));
}

cudaError_t aq_join_seams(const aq_launch &launch, const aq_batch &batch, const aq_tiles &tiles)
{
	const aq_tiling tiling = aq_tiling_of(batch);

	if (tiles.tiles == 1)
		return cudaSuccess;
	return aq_with_reducer(batch, [&](auto reducer) {
		typedef decltype(reducer) R;
		const cudaError_t err = aq_start_early(
			launch, seams_kernel<R>, aq_div_up(tiles.tiles - 1, WARPS) * tiling.groups,
			THREADS, 0, batch, tiles, tiling);

		if constexpr (R::can_fail) {
			if (!err && tiles.tiles * tiles.tile > MAX_ALONE)
				return aq_start_early(launch, lost_runs_kernel<R::TYPE>,
						      launch.gpu->multiprocessors * 4, THREADS, 0,
						      batch, tiles, tiling);
		}
		return err;
	});
}
