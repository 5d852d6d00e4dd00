// SPDX-License-Identifier: MIT
#include <cub/block/block_scan.cuh>

#include "grouping.cuh"

constexpr u32 THREADS = 512;
constexpr u32 BLOCKS_PER_SM = 2;

static_assert(1 << AQ_MAX_BUCKET_BITS == THREADS, "each thread counts for one bucket");

/* A warp's terms that lie within so many binades of their largest add up in f64 with no rounding. */
constexpr u32 EXACT_BINADES = 20;
/* An f64 is the sum of that many f32s. */
constexpr u32 PIECES = 3;
constexpr u32 MAX_MISSES = 4;
/* A key is hot if it has one in so many of a tile's items. */
constexpr u32 HOT_SHARE = 100;

/* Replaces a warp's @chosen items by the pieces of their @sum. @rank numbers a lane's first one. */
template <u32 N>
AQ_DEVICE void replace_by_pieces(u32 (&key)[N], u32 (&value)[N], u32 chosen, u32 rank, double sum)
{
	const float first = sum, second = isfinite(sum) ? sum - first : 0;
	const float third = isfinite(sum) ? sum - first - second : 0;

#pragma unroll
	for (u32 n = 0; n < N; n++) {
		const float piece = rank == 0 ? first : rank == 1 ? second : rank == 2 ? third : 0;

		if (chosen >> n & 1) {
			value[n] = __float_as_uint(piece);
			key[n] = rank++ && !piece ? AQ_NO_KEY : key[n];
		}
	}
}

/*
 * One block would have to take all the terms of a hot key, one after another. So a warp first adds
 * up those that it has, wherever that is exact. @candidates has a bit for each item that may be one.
 */
template <u32 N>
AQ_DEVICE void add_up_hot_keys(u32 (&key)[N], u32 (&value)[N], u32 candidates)
{
	static_assert(AQ_F32_FRACTION_BITS + 1 + EXACT_BINADES + 9 <= 53 && N * AQ_WARP <= 1 << 9);

	for (u32 misses = 0; misses < MAX_MISSES;) {
		const u32 lanes = __ballot_sync(AQ_ALL_LANES, candidates);
		u32 hot = 0, matches = 0, chosen = 0, top = 0;
		double sum = -0.0;

		if (!lanes)
			return;
#pragma unroll
		for (u32 n = 0; n < N; n++)
			hot = candidates >> n & 1 ? key[n] : hot;
		hot = __shfl_sync(AQ_ALL_LANES, hot, __ffs(lanes) - 1);
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (candidates >> n & 1 && key[n] == hot) {
				matches |= 1 << n;
				top = max(top, value[n] & AQ_F32_ABS);
			}
		}
		top = aq_warp_max(top);

		/* Beside an infinity or a NaN, no finite term matters. */
		const u32 binade = top >= AQ_F32_INF ? 0 : top >> AQ_F32_FRACTION_BITS;
		const u32 least = (max(binade, EXACT_BINADES) - EXACT_BINADES)
				  << AQ_F32_FRACTION_BITS;

#pragma unroll
		for (u32 n = 0; n < N; n++) {
			const u32 size = value[n] & AQ_F32_ABS;

			if (matches >> n & 1 && (size >= least || !size)) {
				chosen |= 1 << n;
				sum += __uint_as_float(value[n]);
			}
		}

		u32 so_far = __popc(chosen);

		for (u32 distance = 1; distance < AQ_WARP; distance *= 2) {
			const u32 earlier = __shfl_up_sync(AQ_ALL_LANES, so_far, distance);

			so_far += aq_lane() >= distance ? earlier : 0;
			sum += __shfl_xor_sync(AQ_ALL_LANES, sum, distance);
		}
		candidates &= ~chosen;
		if (!__any_sync(AQ_ALL_LANES, so_far > PIECES) ||
		    (isfinite(sum) && isinf((float)sum))) {
			misses++;
			continue;
		}
		misses = 0;
		replace_by_pieces(key, value, chosen, so_far - __popc(chosen), sum);
	}
}

template <u32 N>
AQ_DEVICE aq_range_finder range_of(const u32 (&key)[N], const u32 (&value)[N])
{
	u32 largest = 0, least_bit = AQ_F32_INF, largest_of_all = 0;

#pragma unroll
	for (u32 n = 0; n < N; n++) {
		const u32 size = key[n] < AQ_MAX_KEYS ? value[n] & AQ_F32_ABS : 0;
		const float bit = __uint_as_float(size) - __uint_as_float(size & (size - 1));

		largest = max(largest, size < AQ_F32_INF ? size : 0);
		least_bit = min(least_bit, size ? __float_as_uint(bit) : AQ_F32_INF);
		largest_of_all = max(largest_of_all, size);
	}
	return { largest >> AQ_F32_FRACTION_BITS, 255 - (least_bit >> AQ_F32_FRACTION_BITS),
		 largest_of_all >> AQ_F32_FRACTION_BITS };
}

template <u32 N, class CounterOf>
AQ_DEVICE void count(u32 (&counts)[THREADS], const u32 (&key)[N], CounterOf counter_of)
{
	counts[threadIdx.x] = 0;
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (key[n] < AQ_MAX_KEYS)
			atomicAdd(&counts[counter_of(key[n])], 1);
	}
	__syncthreads();
}

template <class Key>
static __global__ __launch_bounds__(THREADS, BLOCKS_PER_SM) void group_kernel(
	const __grid_constant__ aq_batch batch, const aq_groups<Key> groups, const u32 *skip)
{
	typedef cub::BlockScan<u32, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	constexpr u32 TILE = aq_groups<Key>::TILE, ITEMS = TILE / THREADS;
	extern __shared__ uint4 tile[]; /* the values, and then the keys */
	__shared__ typename scan::TempStorage scan_storage;
	__shared__ u32 counts[THREADS]; /* for each bucket; and then where its next item goes */
	__shared__ aq_range_finder range;
	const u32 base = blockIdx.x * TILE, buckets = 1 << groups.bucket_bits;
	/* Each warp has a stretch of the tile, and so all of most runs. */
	const u32 first = base + threadIdx.x / AQ_WARP * AQ_WARP * ITEMS + aq_lane();
	u32 key[ITEMS], value[ITEMS], start, size;

	const auto bucket_of = [&](u32 key) { return groups.bucket_of(key); };
	const auto hash_of = [](u32 key) { return aq_hash(key, AQ_MAX_BUCKET_BITS); };

	if (aq_skipped(skip))
		return;
	if (threadIdx.x == 0)
		range = {};
	aq_load_terms<AQ_WARP>(batch, first, value);
	aq_load_checked_keys<AQ_WARP>(batch, first, key);
	count(counts, key, bucket_of);

	if (groups.ranges) {
		const u32 hot = TILE / HOT_SHARE;

		aq_widen_terms(batch, value);
		/* More than chance gives a bucket. */
		if (__syncthreads_or(counts[threadIdx.x] >
				     (TILE >> groups.bucket_bits) * 5 / 4 + hot)) {
			u32 candidates = 0;

			count(counts, key, hash_of);
#pragma unroll
			for (u32 n = 0; n < ITEMS; n++)
				candidates |= (key[n] < AQ_MAX_KEYS &&
					       counts[hash_of(key[n])] > ITEMS + hot)
					      << n;
			add_up_hot_keys(key, value, candidates);
			__syncthreads();
			count(counts, key, bucket_of);
		}
		range_of(key, value).share(&range);
	}

	scan(scan_storage).ExclusiveSum(counts[threadIdx.x], start, size);
	counts[threadIdx.x] = start;
	if (threadIdx.x < buckets)
		groups.starts[threadIdx.x * groups.tiles + blockIdx.x] = start;
	__syncthreads();
	if (threadIdx.x == 0) {
		groups.starts[buckets * groups.tiles + blockIdx.x] = size;
		if (groups.ranges)
			groups.ranges[blockIdx.x] = { (u8)range.largest, (u8)range.finest,
						      (u8)range.largest_of_all };
	}

	u32 *const values = (u32 *)tile;
	Key *const keys = (Key *)(values + TILE);

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] < AQ_MAX_KEYS) {
			const u32 to = atomicAdd(&counts[groups.bucket_of(key[n])], 1);

			keys[to] = groups.shorten(key[n]);
			values[to] = value[n];
		}
	}
	__syncthreads();
	for (u32 n = threadIdx.x; n * sizeof(uint4) < size * sizeof(u32); n += THREADS)
		((uint4 *)(groups.values + base))[n] = ((const uint4 *)values)[n];
	for (u32 n = threadIdx.x; n * sizeof(uint4) < size * sizeof(Key); n += THREADS)
		((uint4 *)(groups.keys + base))[n] = ((const uint4 *)keys)[n];
}

template <class Key>
cudaError_t aq_group(const aq_launch &launch, const aq_batch &batch, const aq_groups<Key> &groups)
{
	const cudaError_t err = sizeof(Key) == 2 ? aq_allow_shared(launch, group_kernel<Key>) :
						   cudaSuccess;

	return err ? err :
		     aq_start_early(launch, group_kernel<Key>, groups.tiles, THREADS,
				    groups.TILE * (sizeof(u32) + sizeof(Key)), batch, groups,
				    launch.skip);
}

template cudaError_t aq_group(const aq_launch &, const aq_batch &, const aq_groups<u16> &);
template cudaError_t aq_group(const aq_launch &, const aq_batch &, const aq_groups<u32> &);
