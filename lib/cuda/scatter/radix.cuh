/* SPDX-License-Identifier: MIT */
/*
 * One pass of a stable radix sort, for blocks that all run at once. They take the tiles in turn, so
 * that neighbouring writes meet in the cache. A tile learns where its items go from the counts that
 * the tiles before it have published.
 */
#ifndef AQ_CUDA_SCATTER_RADIX_CUH
#define AQ_CUDA_SCATTER_RADIX_CUH

#include <cub/block/block_scan.cuh>

#include "items.cuh"

constexpr u32 AQ_RADIX_THREADS = 512;
constexpr u32 AQ_RADIX_ITEMS = 8;
constexpr u32 AQ_RADIX_TILE = AQ_RADIX_THREADS * AQ_RADIX_ITEMS;
constexpr u32 AQ_MAX_DIGIT_BITS = 8;
constexpr u32 AQ_MAX_PASSES = 32 / AQ_MAX_DIGIT_BITS;
/* Items with no key have a digit of their own, after all the others. */
constexpr u32 AQ_LAST_DIGIT = 1 << AQ_MAX_DIGIT_BITS;
constexpr u32 AQ_DIGITS = AQ_LAST_DIGIT + 1;

struct aq_pairs {
	u32 *keys;
	u32 *payload;
};

struct aq_digit_counts {
	u32 of[AQ_DIGITS];
};

struct aq_radix_pass {
	aq_pairs from, to;
	aq_digit_counts *totals;
	aq_digit_counts *published; /* for each tile. Zero at first */
	u32 items; /* padded to a warp's share with items that have no key, and so stay last */
	u32 tiles;
	u32 shift;
	u32 bits;

	__device__ __forceinline__ u32 digit(u32 key) const
	{
		return key < AQ_MAX_KEYS ? key >> shift & ((1 << bits) - 1) : AQ_LAST_DIGIT;
	}

	/* Each digit has the thread with its number. */
	__device__ __forceinline__ bool has_digit() const
	{
		return threadIdx.x < 1 << bits || threadIdx.x == AQ_LAST_DIGIT;
	}

	/* Each goes the other way. */
	__device__ __forceinline__ aq_radix_pass later(u32 n) const
	{
		return { n % 2 ? to : from,
			 n % 2 ? from : to,
			 totals + n,
			 published + n * tiles,
			 items,
			 tiles,
			 n * bits,
			 bits };
	}
};

/* The lanes that have the same digit. This is quicker than the instruction for it. */
AQ_DEVICE u32 aq_digit_peers(u32 digit)
{
	u32 peers = AQ_ALL_LANES;

#pragma unroll
	for (u32 bit = 1; bit <= AQ_LAST_DIGIT; bit *= 2)
		asm volatile("{ .reg .pred set; .reg .b32 lanes;"
			     "setp.ne.u32 set, %1, 0;"
			     "vote.sync.ballot.b32 lanes, set, 0xffffffff;"
			     "@!set not.b32 lanes, lanes;"
			     "and.b32 %0, %0, lanes; }"
			     : "+r"(peers)
			     : "r"(digit & bit));
	return peers;
}

struct aq_radix_mover {
	static constexpr u32 WARPS = AQ_RADIX_THREADS / AQ_WARP;
	/* A tile publishes one of these plus its own count, and later the other plus all so far. */
	static constexpr u32 OWN = 1, SO_FAR = 2 * AQ_RADIX_TILE;
	typedef cub::BlockScan<u32, AQ_RADIX_THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;

	typename scan::TempStorage scan_storage;
	/* How often a warp has each digit; then where its first goes. */
	alignas(uint4) u16 ranks[WARPS][AQ_LAST_DIGIT + sizeof(uint4) / sizeof(u16)];
	u32 routes[AQ_DIGITS]; /* from a place in the tile to one in the batch */
	uint2 ranked[AQ_RADIX_TILE];

	/* Where the first item with the thread's digit belongs. */
	__device__ __forceinline__ u32 find_digit_start(const aq_radix_pass &pass)
	{
		const u32 all = pass.has_digit() ? __ldcg(&pass.totals->of[threadIdx.x]) : 0;
		u32 start;

		scan(scan_storage).ExclusiveSum(all, start);
		return start;
	}

	__device__ __forceinline__ void clear_ranks()
	{
		static_assert(AQ_LAST_DIGIT * sizeof(u16) == AQ_WARP * sizeof(uint4));
		u16 *const seen = ranks[threadIdx.x / AQ_WARP];

		((uint4 *)seen)[aq_lane()] = {};
		if (aq_lane() == 0)
			seen[AQ_LAST_DIGIT] = 0;
	}

	/* Numbers each item among those of its warp's stretch that have its digit. */
	__device__ __forceinline__ void rank_in_warp(const aq_radix_pass &pass,
						     const u32 (&key)[AQ_RADIX_ITEMS],
						     u32 (&rank)[AQ_RADIX_ITEMS])
	{
		u16 *const seen = ranks[threadIdx.x / AQ_WARP];

#pragma unroll
		for (u32 n = 0; n < AQ_RADIX_ITEMS; n++) {
			const u32 digit = pass.digit(key[n]), peers = aq_digit_peers(digit);

			__syncwarp();
			rank[n] = seen[digit] + __popc(peers & ((1U << aq_lane()) - 1));
			__syncwarp();
			if (peers >> aq_lane() == 1)
				seen[digit] = rank[n] + 1;
		}
	}

	AQ_DEVICE volatile u32 &published(const aq_radix_pass &pass, u32 tile)
	{
		return pass.published[tile].of[threadIdx.x];
	}

	/* Finds how often the tile has the thread's digit, and where the first goes within it. */
	__device__ __forceinline__ void rank_in_tile(const aq_radix_pass &pass, u32 tile,
						     u32 &count, u32 &start)
	{
		count = 0;
		if (pass.has_digit()) {
#pragma unroll
			for (u32 warp = 0; warp < WARPS; warp++)
				count += ranks[warp][threadIdx.x];
			published(pass, tile) = OWN + count;
		}
		scan(scan_storage).ExclusiveSum(count, start);
		if (!pass.has_digit())
			return;
#pragma unroll
		for (u32 warp = 0, next = start; warp < WARPS; warp++) {
			const u32 own = ranks[warp][threadIdx.x];

			ranks[warp][threadIdx.x] = next;
			next += own;
		}
	}

	/* How often the tiles before this one have the thread's digit. */
	AQ_DEVICE u32 look_back(const aq_radix_pass &pass, u32 tile)
	{
		constexpr u32 AHEAD = 4;
		u32 sum = 0;

		for (;;) {
			u32 word[AHEAD];

#pragma unroll
			for (u32 n = 0; n < AHEAD; n++)
				word[n] = n < tile ? +published(pass, tile - 1 - n) : SO_FAR;
#pragma unroll
			for (u32 n = 0; n < AHEAD; n++) {
				if (word[n] >= SO_FAR)
					return sum + word[n] - SO_FAR;
				if (!word[n])
					break;
				sum += word[n] - OWN;
				tile--;
			}
		}
	}

	AQ_DEVICE void load(const u32 *from, u32 tile, u32 (&to)[AQ_RADIX_ITEMS])
	{
		from += tile * AQ_RADIX_TILE + threadIdx.x / AQ_WARP * AQ_WARP * AQ_RADIX_ITEMS +
			aq_lane();
#pragma unroll
		for (u32 n = 0; n < AQ_RADIX_ITEMS; n++)
			to[n] = __ldcg(from + n * AQ_WARP);
	}

	AQ_DEVICE void prefetch(const aq_pairs &pairs, u32 tile)
	{
		const u32 *const array = threadIdx.x % 2 ? pairs.keys : pairs.payload;

		aq_prefetch(aq_address(array + tile * AQ_RADIX_TILE +
				       threadIdx.x / 2 * 2 * AQ_RADIX_ITEMS));
	}

	__device__ __forceinline__ void move(const aq_radix_pass &pass)
	{
		u32 key[AQ_RADIX_ITEMS], payload[AQ_RADIX_ITEMS], rank[AQ_RADIX_ITEMS];

		load(pass.from.keys, blockIdx.x, key);

		const bool alone = pass.tiles == 1;
		const u32 digit_start = alone ? 0 : find_digit_start(pass);

		for (u32 tile = blockIdx.x; tile < pass.tiles; tile += gridDim.x) {
			const u32 next = tile + gridDim.x;
			const u32 size = min(pass.items - tile * AQ_RADIX_TILE, AQ_RADIX_TILE);
			const bool busy = threadIdx.x * AQ_RADIX_ITEMS < size;
			u32 count, start;

			load(pass.from.payload, tile, payload);
			if (next < pass.tiles)
				prefetch(pass.from, next);
			clear_ranks();
			if (busy)
				rank_in_warp(pass, key, rank);
			__syncthreads();
			rank_in_tile(pass, tile, count, start);
			__syncthreads();
#pragma unroll
			for (u32 n = 0; n < AQ_RADIX_ITEMS && busy; n++)
				ranked[ranks[threadIdx.x / AQ_WARP][pass.digit(key[n])] +
				       rank[n]] = { key[n], payload[n] };
			if (next < pass.tiles)
				load(pass.from.keys, next, key);
			if (pass.has_digit()) {
				const u32 before = look_back(pass, tile);

				published(pass, tile) = SO_FAR + before + count;
				routes[threadIdx.x] = alone ? 0 : digit_start + before - start;
			}
			__syncthreads();
#pragma unroll
			for (u32 n = 0; n < AQ_RADIX_ITEMS; n++) {
				const u32 place = threadIdx.x + n * AQ_RADIX_THREADS;
				const uint2 pair = ranked[place];
				const u32 moved = routes[pass.digit(pair.x)] + place;

				if (place < size) {
					pass.to.keys[moved] = pair.x;
					pass.to.payload[moved] = pair.y;
				}
			}
		}
	}
};

#endif /* AQ_CUDA_SCATTER_RADIX_CUH */
