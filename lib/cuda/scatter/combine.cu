// SPDX-License-Identifier: MIT
/*
 * Ops that may be regrouped, with no old values. Operands for one element meet
 * as early as they can, and only what is left becomes a global atomic:
 *
 * - each warp keeps its commonest key in registers;
 * - neighbouring lanes with one key, as sorted indices give, join by shuffles;
 * - each block has a cache in shared memory, whose entries go to the first keys
 *   that ask. While it misses it is emptied now and then, so that a key which
 *   grows hot later gets an entry. While it hardly ever hits, most tiles go past it.
 *   So do ascending keys in runs of under THREADS, which seldom come again.
 */
#include "cache.cuh"
#include "combine.cuh"

constexpr u32 THREADS = 512;
constexpr u32 BLOCKS_PER_SM = 2;
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr u32 MAX_BLOCKS_PER_SM = 4;
#else
constexpr u32 MAX_BLOCKS_PER_SM = 2;
#endif
constexpr u32 TILES_PER_EPOCH = 8;

template <u32 ITEMS_, u32 CACHE_BITS_, bool FILTERED_>
struct shape {
	static constexpr u32 ITEMS = ITEMS_; /* for each thread, in a tile */
	static constexpr u32 CACHE_BITS = CACHE_BITS_;
	static constexpr bool FILTERED =
		FILTERED_; /* a key gets no entry until it has asked twice */
	/* The items that try the cache in an epoch. Those that get entries leave their order. */
	static constexpr u32 PROBED = FILTERED || ITEMS < 4 ? ITEMS : ITEMS / 4;

	/* More 64-bit operands would push the loop's own counters out of the registers. */
	template <class M>
	static constexpr u32 ITEMS_OF = !M::wide || ITEMS < 8 ? ITEMS :
					M::is_float	      ? 7 :
								6;
};

/* Few items in flight, and so few regions of the table. */
typedef shape<1, 10, false> regional;
/* For blocks with few tiles, where emptying a full cache would be much of the time. */
typedef shape<4, 10, true> small_cache;
typedef shape<8, 12, false> large_cache;

/* The same key in every lane, and each lane's own part of its result. */
template <class M, class Cache, class T = typename M::T>
struct hot_key {
	u32 key = AQ_NO_KEY;
	T value = M::identity;

	__device__ __forceinline__ void retire(Cache &cache)
	{
		if (key == AQ_NO_KEY)
			return;
		for (u32 distance = AQ_WARP / 2; distance; distance /= 2)
			value = M::join(value, __shfl_down_sync(AQ_ALL_LANES, value, distance));

		u32 own = aq_lane() ? AQ_NO_KEY : key;

		cache.join(own, value);
		if (__any_sync(AQ_ALL_LANES, own != AQ_NO_KEY))
			aq_sink_join_one<M>(cache.sink, own, value);
		value = M::identity;
	}

	/*
	 * A key from the end of the tile replaces the present one, if it is commoner at the start by
	 * more than chance. So a key that merely has a run does not.
	 */
	template <u32 ITEMS>
	__device__ __forceinline__ void reconsider(Cache &cache, const u32 (&own)[ITEMS], u32 lane)
	{
		const u32 candidate = __shfl_sync(AQ_ALL_LANES, own[ITEMS - 1], lane);
		const u32 votes =
			__popc(__ballot_sync(AQ_ALL_LANES, own[0] == candidate)) - (ITEMS == 1);
		const u32 held = __popc(__ballot_sync(AQ_ALL_LANES, own[0] == key));

		if (candidate < AQ_MAX_KEYS && votes > (key == AQ_NO_KEY ? 0 : held) + 1) {
			retire(cache);
			key = candidate;
		}
	}
};

/*
 * Most operands of a max or an or leave a busy element as it is, and a load costs less than an
 * atomic. Such an item counts as applied when its element was read, so a stale copy will do.
 * Returns whether the warp dropped enough items to repay the loads.
 */
template <class M, u32 ITEMS, class T>
AQ_DEVICE bool drop_absorbed(const aq_table &table, u32 (&key)[ITEMS], const T (&value)[ITEMS])
{
	T seen[ITEMS];
	int gain = 0;

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		seen[n] = key[n] < AQ_MAX_KEYS ?
				  __ldca(aq_global<T>(aq_table_address(table, key[n]))) :
				  0;
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const T held = seen[n] ^ (T)table.flip;
		const bool absorbed = aq_suits_atomic<M>(value[n]) &&
				      M::join(held, value[n]) == held;

		gain += key[n] >= AQ_MAX_KEYS ? 0 : absorbed ? 1 : -1;
		key[n] = absorbed ? AQ_NO_KEY : key[n];
	}
	return __popc(__ballot_sync(AQ_ALL_LANES, gain > 0)) >= AQ_WARP / 2;
}

/* Whether the warp has an f64 NaN, which aq_cache::join() sends past the cache. */
template <class M, u32 ITEMS, class T>
AQ_DEVICE bool needs_global_add(const T (&value)[ITEMS])
{
	bool nan = false;

	if constexpr (M::kind == AQ_FADD && M::wide) {
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++)
			nan |= isnan(__longlong_as_double(value[n]));
		nan = __any_sync(AQ_ALL_LANES, nan);
	}
	return nan;
}

/* Whether each lane's keys rise, from @last on. That becomes the last of these. */
template <u32 ITEMS>
AQ_DEVICE bool ascends(const u32 (&key)[ITEMS], u32 &last)
{
	bool rising = last <= key[0];

#pragma unroll
	for (u32 n = 1; n < ITEMS; n++)
		rising &= key[n - 1] < key[n];
	last = key[ITEMS - 1];
	return __all_sync(AQ_ALL_LANES, rising);
}

template <u32 FIRST, u32 END, class Cache, class T>
AQ_DEVICE void join_items(Cache &cache, u32 *key, const T *value)
{
#pragma unroll
	for (u32 n = FIRST; n != END; n++) {
		cache.join(key[n], value[n]);
		__syncwarp();
	}
}

/* With one item for each thread, a choice among the ways to load it would be much of the work. */
template <class T>
AQ_DEVICE void load_partitioned(const aq_batch &batch, u32 item, u32 &key, T &value)
{
	const u64 keys = batch.scatter.index[0].address, values = batch.scatter.operand[0].address;

	key = AQ_NO_KEY;
	value = aq_constant<T>(batch, 0);
	if (item >= batch.items)
		return;
	if (values)
		value = __ldcs(aq_global<T>(values) + item);
	key = __ldcs(aq_global<u32>(keys) + item);
}

/* While the blocks work on one region, each fetches a slice of the next, in whole lines. */
struct lookahead {
	u32 region_shift;
	u32 slices;
	u32 slice_bytes; /* 0: not wanted */

	__device__ __forceinline__ void fetch(const aq_table &table, u32 key) const
	{
		constexpr u32 LINE = 64;
		const u64 next_key = ((u64)(key >> region_shift) + 1) << region_shift;
		const u64 slice =
			table.base + next_key * table.unit + blockIdx.x % slices * slice_bytes;

		for (u32 offset = threadIdx.x * LINE;
		     offset < slice_bytes && slice + offset < table.end; offset += THREADS * LINE)
			aq_prefetch(slice + offset);
	}
};

struct plan {
	const u32 *skip;
	int copy_bits;
	u32 min_hits; /* threads with a hit in one tile, below which the cache is not worth using */
	bool filter; /* a key that misses the cache costs little, so it need not get in at once */
	bool peek; /* drop_absorbed() is worth a try */
	bool watch_ascent;
	struct lookahead lookahead;
};

template <class M, class Shape>
static __global__ __launch_bounds__(
	THREADS,
	(Shape::ITEMS == 1 && !M::wide ?
		 MAX_BLOCKS_PER_SM :
		 BLOCKS_PER_SM)) void combine_kernel(const __grid_constant__ aq_batch batch,
						     const __grid_constant__ aq_sink sink,
						     const plan plan)
{
	typedef typename M::T T;
	constexpr u32 ITEMS = Shape::template ITEMS_OF<M>, TILE = THREADS * ITEMS;
	__shared__ T values[1 << Shape::CACHE_BITS];
	__shared__ __align__(8) u32 tags[1 << Shape::CACHE_BITS];
	__shared__ u32 last_missed[Shape::FILTERED ? 1 << Shape::CACHE_BITS : 1];
	aq_cache<M, THREADS, Shape::CACHE_BITS> cache = {
		sink, values, tags, Shape::FILTERED && plan.filter ? last_missed : NULL,
		plan.copy_bits
	};
	hot_key<M, decltype(cache)> hot;
	aq_bad_indices bad;
	bool peeking = false, bypassed = false;
	u32 tiles = 0, last = AQ_NO_KEY;

	/* With so many blocks, starting early would cost more than it saves. */
	if (std::is_same_v<Shape, regional> ? *plan.skip : aq_skipped(plan.skip))
		return;
	cache.clear();
	for (u32 tile = blockIdx.x * TILE; tile < batch.items; tile += gridDim.x * TILE) {
		const u32 first = tile + threadIdx.x;
		u32 key[ITEMS];
		T value[ITEMS];

		if constexpr (std::is_same_v<Shape, regional>) {
			load_partitioned(batch, first, key[0], value[0]);
		} else {
			aq_load_terms<THREADS>(batch, first, value);
			aq_load_keys<THREADS>(batch, first, key);
			aq_skip_bad_keys<THREADS>(batch, first, key, bad);
		}
		aq_encode_terms<M>(batch, sink.target, value);
		if (plan.lookahead.slice_bytes)
			plan.lookahead.fetch(sink.table, key[0]);

		hot.reconsider(cache, key, tiles % AQ_WARP);
		if (hot.key != AQ_NO_KEY) {
			bool left = false;

#pragma unroll
			for (u32 n = 0; n < ITEMS; n++) {
				if (key[n] == hot.key) {
					hot.value = M::join(hot.value, value[n]);
					key[n] = AQ_NO_KEY;
				}
				left |= key[n] != AQ_NO_KEY;
			}
			/* With hashing, the block has barriers to come. */
			if (plan.copy_bits >= 0 && !__any_sync(AQ_ALL_LANES, left))
				continue;
		}

		/* 64-bit operands leave no register for this. */
		const bool ascending = ITEMS > 1 && !M::wide && plan.watch_ascent &&
				       ascends(key, last);
		const bool sorted = aq_join_any_runs<M>(key, value) && ascending;

		if constexpr (std::is_same_v<Shape, large_cache> &&
			      (M::kind == AQ_MAX || M::kind == AQ_OR)) {
			if (!sorted && (peeking || (plan.peek && tiles % TILES_PER_EPOCH == 2)))
				peeking = drop_absorbed<M>(sink.table, key, value);
		}
		if (plan.copy_bits >= 0 && !needs_global_add<M>(value)) {
#pragma unroll
			for (u32 n = 0; n < ITEMS; n++) {
				if (key[n] < AQ_MAX_KEYS)
					cache.join_dense(key[n], value[n]);
				__syncwarp();
			}
		} else {
			if (!sorted && !bypassed)
				join_items<0, Shape::PROBED>(cache, key, value);
			if (plan.copy_bits < 0 && tiles % TILES_PER_EPOCH == 0)
				bypassed = __syncthreads_count(cache.hit) < plan.min_hits;
			if (!sorted && !bypassed)
				join_items<Shape::PROBED, ITEMS>(cache, key, value);
			if (sorted || bypassed || __any_sync(AQ_ALL_LANES, cache.missed))
				aq_sink_join<M>(sink, key, value);
		}
		if (++tiles % TILES_PER_EPOCH == 0 && plan.copy_bits < 0) {
			if (__syncthreads_count(cache.missed) > THREADS / 4) {
				cache.flush_hashed();
				cache.clear();
			}
			cache.missed = cache.hit = bypassed = false;
		}
	}
	hot.retire(cache);
	__syncthreads();
	if (plan.copy_bits < 0)
		cache.flush_hashed();
	else
		cache.flush_dense();
	aq_report_bad(batch.report, bad);
}

/* It pays only if the items are dense enough to touch most of what it fetches. */
static lookahead plan_lookahead(const aq_batch &batch, u32 region_shift, u32 tiles)
{
	if (!region_shift || batch.items < batch.keys * batch.unit / 32)
		return {};

	const u32 slices = max(tiles / aq_div_up(batch.keys, 1ULL << region_shift), 1U);

	return { region_shift, slices, aq_div_up(batch.unit << region_shift, slices) };
}

template <class Shape>
static cudaError_t combine(const aq_launch &launch, const aq_batch &batch, const aq_sink &sink,
			   u32 region_shift)
{
	plan plan;

	plan.skip = launch.skip;
	plan.copy_bits = min((int)Shape::CACHE_BITS - (int)aq_bit_length(batch.keys - 1), 5);
	plan.filter = sink.kind != AQ_SINK_SWAPS || aq_encoding_of(batch).kind == AQ_MAX;
	/* The wider a row, the more of its atomics go at once, and the less a hot one holds up. */
	plan.min_hits = plan.filter ? Shape::PROBED * min(batch.columns, 32U) +
					      (Shape::PROBED < Shape::ITEMS) :
				      1;
	plan.peek = plan.copy_bits < 0 && sink.table.native && batch.items / 4 >= batch.keys;
	/* If the keys do recur, swaps that went past the cache would contend badly. */
	plan.watch_ascent = plan.copy_bits < 0 && sink.kind != AQ_SINK_SWAPS;

	return aq_with_monoid(batch, [&](auto monoid) {
		typedef decltype(monoid) M;
		const auto kernel = combine_kernel<M, Shape>;
		const u32 tiles = aq_div_up(batch.items, THREADS * Shape::template ITEMS_OF<M>);
		/* Blocks that loop get more from their caches, but would drift many regions apart. */
		const u32 blocks = region_shift ?
					   tiles :
					   min(tiles, launch.gpu->multiprocessors * BLOCKS_PER_SM);

		plan.lookahead = plan_lookahead(batch, region_shift, tiles);
		if (std::is_same_v<Shape, regional>)
			return aq_start(launch, kernel, blocks, THREADS, 0, batch, sink, plan);
		return aq_start_early(launch, kernel, blocks, THREADS, 0, batch, sink, plan);
	});
}

cudaError_t aq_combine_launch(const aq_launch &launch, const aq_batch &batch, const aq_table &table,
			      u32 region_shift)
{
	const aq_tuning &tuning = *launch.gpu->tuning;
	const aq_monoid_kind monoid = aq_encoding_of(batch).kind;
	const aq_sink sink = aq_sink_of(*launch.gpu, batch, table);
	const bool crowded = (sink.kind == AQ_SINK_SWAPS && monoid != AQ_MAX) ||
			     (batch.keys > 1 << small_cache::CACHE_BITS &&
			      batch.keys <= 1 << large_cache::CACHE_BITS);

	if (region_shift && table.native)
		return combine<regional>(launch, batch, sink, region_shift);
	if ((!crowded && batch.keys * table.unit >= launch.gpu->l2_bytes * 2) ||
	    batch.items <=
		    (crowded ? tuning.small_cache_max_crowded : tuning.small_cache_max_items))
		return combine<small_cache>(launch, batch, sink, region_shift);
	return combine<large_cache>(launch, batch, sink, region_shift);
}

static cudaError_t combine_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_combine_launch(launch, batch, aq_target_table(batch));
}

const aq_kernels aq_combine_kernels = { .launch = combine_launch };
