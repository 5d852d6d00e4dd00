// SPDX-License-Identifier: MIT
/* One kernel counts each tile's digits. In the next, every block adds up all the counts itself. */
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>

#include "short_sort.cuh"

constexpr u32 THREADS = 512;
constexpr u32 TILE = AQ_SHORT_SORT_TILE;
constexpr u32 ITEMS = TILE / THREADS;
constexpr u32 DIGITS = 1 << AQ_DIGIT_BITS;

/* In the form that CUB's ranking takes. */
struct digit {
	u32 shift;

	__device__ __forceinline__ u32 Digit(u32 key) const
	{
		return (key >> shift) % DIGITS;
	}
};

/* Each warp has a stretch of the tile, as that ranking expects. The padding ranks last. */
AQ_DEVICE void load_tile(const u32 *from, u32 items, u32 (&to)[ITEMS])
{
	const u32 first = blockIdx.x * TILE + threadIdx.x / AQ_WARP * AQ_WARP * ITEMS + aq_lane();

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		to[n] = first + n * AQ_WARP < items ? from[first + n * AQ_WARP] : AQ_NO_KEY;
}

/* The padding is counted too. It has the last digit in the last tile, so it displaces nothing. */
static __global__ __launch_bounds__(THREADS) void count_digits_kernel(aq_digit_counts *counts,
								      const u32 *keys, u32 items,
								      const digit digit)
{
	__shared__ u32 seen[DIGITS];
	u32 key[ITEMS];

	if (threadIdx.x < DIGITS)
		seen[threadIdx.x] = 0;
	aq_await_earlier_kernels();
	load_tile(keys, items, key);
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		atomicAdd(&seen[digit.Digit(key[n])], 1);
	__syncthreads();
	if (threadIdx.x < DIGITS)
		counts[blockIdx.x].of[threadIdx.x] = seen[threadIdx.x];
}

/* Where this tile's first item with the digit threadIdx.x belongs. */
AQ_DEVICE u32 find_destination(const aq_digit_counts *counts)
{
	constexpr u32 PER_LANE = DIGITS / AQ_WARP;
	typedef cub::BlockScan<u32, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	struct alignas(16) share {
		u16 of[PER_LANE];
	};
	__shared__ typename scan::TempStorage storage;
	__shared__ u32 totals[PER_LANE][AQ_WARP], earlier[PER_LANE][AQ_WARP];
	const u32 row = threadIdx.x % PER_LANE, column = threadIdx.x % DIGITS / PER_LANE;
	u32 all[PER_LANE] = {}, before[PER_LANE] = {}, start;

	if (threadIdx.x < DIGITS)
		totals[row][column] = earlier[row][column] = 0;
#pragma unroll 4
	for (u32 tile = threadIdx.x / AQ_WARP; tile < gridDim.x; tile += THREADS / AQ_WARP) {
		const share found = ((const share *)counts[tile].of)[aq_lane()];

#pragma unroll
		for (u32 n = 0; n < PER_LANE; n++) {
			all[n] += found.of[n];
			before[n] += tile < blockIdx.x ? found.of[n] : 0;
		}
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < PER_LANE; n++) {
		atomicAdd(&totals[n][aq_lane()], all[n]);
		atomicAdd(&earlier[n][aq_lane()], before[n]);
	}
	__syncthreads();
	scan(storage).ExclusiveSum(totals[row][column], start);
	return start + earlier[row][column];
}

static __global__
__launch_bounds__(THREADS, 2) void move_digits_kernel(const aq_digit_counts *counts,
						      const aq_pairs from, const aq_pairs to,
						      u32 items, const digit digit)
{
	typedef cub::BlockRadixRankMatch<THREADS, AQ_DIGIT_BITS, false> ranking;
	__shared__ union {
		typename ranking::TempStorage storage;
		uint2 ranked[TILE];
	} shared;
	__shared__ u32 routes[DIGITS]; /* from a place in the tile to one in the batch */
	const u32 size = min(items - blockIdx.x * TILE, TILE);
	u32 key[ITEMS], payload[ITEMS];
	int rank[ITEMS], digit_start[1];

	aq_await_earlier_kernels();
	load_tile(from.keys, items, key);
	load_tile(from.payload, items, payload);

	const u32 destination = find_destination(counts);

	ranking(shared.storage).RankKeys(key, rank, digit, digit_start);
	if (threadIdx.x < DIGITS)
		routes[threadIdx.x] = destination - digit_start[0];
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		shared.ranked[rank[n]] = { key[n], payload[n] };
	__syncthreads();
#pragma unroll ITEMS
	for (u32 place = threadIdx.x; place < size; place += THREADS) {
		const uint2 pair = shared.ranked[place];
		const u32 moved = routes[digit.Digit(pair.x)] + place;

		to.keys[moved] = pair.x;
		to.payload[moved] = pair.y;
	}
}

cudaError_t aq_short_sort_pass(const aq_launch &launch, aq_digit_counts *counts,
			       const aq_pairs &from, const aq_pairs &to, u32 items, u32 shift)
{
	const u32 tiles = aq_div_up(items, TILE);
	cudaError_t err;

	err = aq_start_early(launch, count_digits_kernel, tiles, THREADS, counts, from.keys, items,
			     digit{ shift });
	if (!err)
		err = aq_start_early(launch, move_digits_kernel, tiles, THREADS, counts, from, to,
				     items, digit{ shift });
	return err;
}
