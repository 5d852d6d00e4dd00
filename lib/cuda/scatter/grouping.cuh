/* SPDX-License-Identifier: MIT */
/*
 * The first pass of the strategies that use buckets. Each block groups one tile by bucket, and
 * writes it to the tile's own place in the scratch, so nothing has to be counted beforehand. In
 * the second pass one block takes a bucket's part of every tile, and so owns that bucket's keys.
 */
#ifndef AQ_CUDA_SCATTER_GROUPING_CUH
#define AQ_CUDA_SCATTER_GROUPING_CUH

#include "fixed.cuh"

constexpr u32 AQ_BUCKET_THREADS = 1024;
/* A thread of the second pass takes this many items at a time. */
constexpr u32 AQ_BUCKET_AHEAD = 8;
/* A sum of 2^17 terms or more that span so many binades needs two words. */
constexpr u32 AQ_MIN_SPAN = 12;

/* What some f32 terms are like, as exponents. Each is 0 if there is no such term. */
struct alignas(4) aq_term_range {
	u8 largest; /* of those that are finite */
	u8 finest; /* 255 less that of the least bit that is set, or of its half */
	u8 largest_of_all;
};

struct aq_range_finder {
	u32 largest, finest, largest_of_all;

	__device__ __forceinline__ void take(const aq_term_range &range)
	{
		largest = max(largest, range.largest);
		finest = max(finest, range.finest);
		largest_of_all = max(largest_of_all, range.largest_of_all);
	}

	/* Whole warps call this. @all is in shared memory. */
	__device__ __forceinline__ void share(aq_range_finder *all) const
	{
		const aq_range_finder warp = { aq_warp_max(largest), aq_warp_max(finest),
					       aq_warp_max(largest_of_all) };

		if (aq_lane() == 0) {
			atomicMax(&all->largest, warp.largest);
			atomicMax(&all->finest, warp.finest);
			atomicMax(&all->largest_of_all, warp.largest_of_all);
		}
	}
};

/* Key is u32, or u16 for a key's number within its bucket. */
template <class Key>
struct aq_groups {
	/* Whole keys are for short batches, where more and smaller tiles are quicker. */
	static constexpr u32 TILE = sizeof(Key) == 2 ? 8192 : 2048;

	Key *keys;
	u32 *values; /* terms; of an exact sum, as f32 */
	u16 *starts; /* by bucket, and then by tile. One more row has the tiles' ends */
	aq_term_range *ranges; /* NULL unless the sum is exact */
	u32 tiles;
	u32 bucket_bits;
	u32 lanes; /* that share a bucket's part of a tile */

	/* The upper bits are mixed in, so that no stride or range of keys crowds a few buckets. */
	__device__ __forceinline__ u32 mix(u32 deal) const
	{
		return aq_hash(deal, bucket_bits);
	}

	__device__ __forceinline__ u32 bucket_of(u32 key) const
	{
		const u32 hand = key >> AQ_DEAL_BITS;

		return (hand ^ mix(hand >> bucket_bits)) & ((1 << bucket_bits) - 1);
	}

	__device__ __forceinline__ Key shorten(u32 key) const
	{
		if (sizeof(Key) == sizeof(key))
			return key;
		return key >> (bucket_bits + AQ_DEAL_BITS) << AQ_DEAL_BITS |
		       key % (1 << AQ_DEAL_BITS);
	}

	/* The key that has this number in the block's bucket. */
	__device__ __forceinline__ u32 lengthen(u32 number) const
	{
		const u32 deal = number >> AQ_DEAL_BITS;

		return (deal << bucket_bits | (blockIdx.x ^ mix(deal))) << AQ_DEAL_BITS |
		       number % (1 << AQ_DEAL_BITS);
	}

	/* Where the block's bucket has its part of @tile. */
	__device__ __forceinline__ uint2 part_of(u32 tile) const
	{
		const u16 *const begin = starts + (blockIdx.x * tiles + tile);

		return tile < tiles ? uint2{ begin[0], begin[tiles] } : uint2{};
	}

	/* Where the part would be if all were equal. The blocks keep pace, and fetch for each other. */
	__device__ __forceinline__ void prefetch(u32 tile, u32 lane) const
	{
		const u32 part = TILE >> bucket_bits,
			  at = tile * TILE + blockIdx.x * part + lane * 8;

		if (tile < tiles && lane * 8 < part) {
			aq_prefetch(aq_address(keys + at));
			aq_prefetch(aq_address(values + at));
		}
	}

	/* Four items from an aligned place of a tile. Those outside @part get AQ_NO_KEY. */
	__device__ __forceinline__ void load(u32 tile, u32 place, uint2 part, u32 *key,
					     u32 *value) const
	{
		typedef std::conditional_t<sizeof(Key) == 2, ushort4, uint4> Keys;
		const u32 at = (tile * TILE + place) / 4;
		const Keys k = place < part.y ? ((const Keys *)keys)[at] : Keys{};
		const uint4 v = place < part.y ? ((const uint4 *)values)[at] : uint4{};
		const u32 found[] = { k.x, k.y, k.z, k.w };

#pragma unroll
		for (u32 n = 0; n < 4; n++)
			key[n] = place + n - part.x < part.y - part.x ? found[n] : AQ_NO_KEY;
		value[0] = v.x, value[1] = v.y, value[2] = v.z, value[3] = v.w;
	}

	/* Whole warps call @visit(keys, values) for the bucket's items, from two tiles at a time. */
	template <class Visit>
	__device__ __forceinline__ void for_each_item(Visit visit) const
	{
		const u32 groups = AQ_BUCKET_THREADS / lanes, group = threadIdx.x / lanes;
		u32 tile = group < groups ? group : tiles;
		uint2 next[] = { part_of(tile), part_of(tile + groups) };

		for (; __any_sync(AQ_ALL_LANES, tile < tiles); tile += 2 * groups) {
			const uint2 part[] = { next[0], next[1] };
			u32 place[2];

#pragma unroll
			for (u32 n = 0; n < 2; n++) {
				place[n] = (part[n].x & ~3) + (threadIdx.x - group * lanes) * 4;
				next[n] = part_of(tile + (2 + n) * groups);
				prefetch(tile + (2 + n) * groups, threadIdx.x - group * lanes);
			}
			while (__any_sync(AQ_ALL_LANES,
					  place[0] < part[0].y || place[1] < part[1].y)) {
				u32 key[AQ_BUCKET_AHEAD], value[AQ_BUCKET_AHEAD];

#pragma unroll
				for (u32 n = 0; n < 2; n++) {
					load(tile + n * groups, place[n], part[n], key + 4 * n,
					     value + 4 * n);
					place[n] += 4 * lanes;
				}
				visit(key, value);
			}
		}
	}

	/*
	 * The whole block works out the format that holds any of the batch's sums. @room says that
	 * a second word for each would cost no second pass.
	 */
	__device__ __forceinline__ aq_fixed_sums format(const aq_batch &batch, bool flagged,
							bool room) const
	{
		__shared__ aq_range_finder all;
		aq_range_finder own = {};
		aq_fixed_sums sums = {};

		if (threadIdx.x == 0)
			all = {};
#pragma unroll 4
		for (u32 tile = threadIdx.x; tile < tiles; tile += AQ_BUCKET_THREADS)
			own.take(aq_term_range(ranges[tile]));
		__syncthreads();
		own.share(&all);
		__syncthreads();

		/* Counts and the like would fit in one word, but add_large() is quicker, and needs two. */
		const u32 coarsest = flagged || !room ? 255 :
							max(all.largest, AQ_MIN_SPAN) - AQ_MIN_SPAN;
		const u32 finest = min(255 - all.finest, coarsest);
		const u32 bottom =
			max(aq_least_place(batch.type), finest ? aq_leading_place(finest) : 0);

		sums.flagged = flagged || all.largest_of_all == 255;
		sums.fit(batch.type, bottom, max(aq_leading_place(all.largest), bottom),
			 batch.items);
		return sums;
	}
};

/*
 * The block calls @visit(slot, address, bits) for each slot below @count for which @key_of gives
 * one of the batch's keys.
 */
template <class KeyOf, class Visit>
AQ_DEVICE void aq_for_each_element(const aq_batch &batch, u32 count, KeyOf key_of, Visit visit)
{
	constexpr u32 AHEAD = 4;

	for (u32 base = threadIdx.x; base < count; base += AHEAD * AQ_BUCKET_THREADS) {
		u32 key[AHEAD], bits[AHEAD];

#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			const u32 slot = base + n * AQ_BUCKET_THREADS;

			key[n] = slot < count ? key_of(slot) : AQ_NO_KEY;
		}
		aq_load_elements(batch, key, bits);
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (key[n] < batch.keys)
				visit(base + n * AQ_BUCKET_THREADS, aq_key_address(batch, key[n]),
				      bits[n]);
		}
	}
}

template <class Key>
aq_groups<Key> aq_lay_out_groups(aq_arena &arena, const aq_gpu &gpu, const aq_batch &batch,
				 u32 bucket_bits)
{
	aq_groups<Key> groups = {};

	groups.tiles = aq_div_up(batch.items, groups.TILE);
	groups.bucket_bits = bucket_bits;
	/* Enough for a part that is longer than usual by twice what chance gives. */
	groups.lanes =
		((groups.TILE >> bucket_bits) + 2 * sqrtf(groups.TILE >> bucket_bits)) / 4 + 1.75f;
	groups.keys = arena.take<Key>((size_t)groups.tiles * groups.TILE);
	groups.values = arena.take<u32>((size_t)groups.tiles * groups.TILE);
	groups.starts = arena.take<u16>((size_t)groups.tiles * ((1 << bucket_bits) + 1));
	if (aq_buckets_sum_exactly(&gpu, &batch))
		groups.ranges = arena.take<aq_term_range>(groups.tiles);
	return groups;
}

template <class Key>
cudaError_t aq_group(const aq_launch &launch, const aq_batch &batch, const aq_groups<Key> &groups);

#endif /* AQ_CUDA_SCATTER_GROUPING_CUH */
