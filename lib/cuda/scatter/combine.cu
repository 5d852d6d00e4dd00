// SPDX-License-Identifier: MIT
/*
 * Ops that may be regrouped, with no old values. Operands for one element meet
 * as early as they can, and only what is left becomes a global atomic:
 *
 * - each warp keeps its commonest key in registers;
 * - neighbouring lanes with one key, as sorted indices give, join by shuffles;
 * - each block has a cache in shared memory, whose entries go to the first keys
 *   that ask. While it misses it is emptied now and then, so that a key which
 *   grows hot later gets an entry.
 */
#include "cache.cuh"
#include "combine.cuh"
#include "redundant.cuh"

constexpr u32 THREADS = 512;
constexpr u32 BLOCKS_PER_SM = 2;
constexpr u32 TILES_PER_EPOCH = 8;

template <u32 ITEMS_, u32 CACHE_BITS_, bool FILTERED_>
struct shape {
	static constexpr u32 ITEMS = ITEMS_; /* for each thread, in a tile */
	static constexpr u32 CACHE_BITS = CACHE_BITS_;
	static constexpr bool FILTERED =
		FILTERED_; /* a key gets no entry until it has asked twice */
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
		if (aq_lane() == 0)
			cache.join(key, value);
		value = M::identity;
	}

	/* One lane's key replaces the present one, if it is commoner by more than chance. */
	__device__ __forceinline__ void reconsider(Cache &cache, u32 own, u32 lane)
	{
		const u32 candidate = __shfl_sync(AQ_ALL_LANES, own, lane);
		const u32 votes = __popc(__ballot_sync(AQ_ALL_LANES, own == candidate));
		const u32 held = __popc(__ballot_sync(AQ_ALL_LANES, own == key));

		if (candidate < AQ_MAX_KEYS && votes > (key == AQ_NO_KEY ? 0 : held) + 2) {
			retire(cache);
			key = candidate;
		}
	}
};

AQ_DEVICE bool has_runs(u32 key)
{
	const bool repeats = __shfl_up_sync(AQ_ALL_LANES, key, 1) == key && key < AQ_MAX_KEYS;

	return __popc(__ballot_sync(AQ_ALL_LANES, repeats)) > AQ_WARP / 4;
}

template <class M, u32 ITEMS, class T>
AQ_DEVICE void encode_terms(const aq_batch &batch, const aq_table &target, T (&value)[ITEMS])
{
	if ((M::kind == AQ_ADD || M::kind == AQ_FADD) && batch.term == AQ_TERM_NEGATED) {
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++)
			value[n] = M::is_float ? value[n] ^ (T)target.sign : 0 - value[n];
	}
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		value[n] = M::encode(target, value[n]);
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
	bool peek; /* aq_drop_absorbed() is worth a try */
	struct lookahead lookahead;
};

template <class M, class Shape>
static __global__ __launch_bounds__(THREADS, BLOCKS_PER_SM) void combine_kernel(
	const __grid_constant__ aq_batch batch, const __grid_constant__ aq_sink sink,
	const plan plan)
{
	typedef typename M::T T;
	constexpr u32 ITEMS = Shape::ITEMS, TILE = THREADS * ITEMS;
	__shared__ T values[1 << Shape::CACHE_BITS];
	__shared__ __align__(8) u32 tags[1 << Shape::CACHE_BITS];
	__shared__ u32 last_missed[Shape::FILTERED ? 1 << Shape::CACHE_BITS : 1];
	aq_cache<M, THREADS, Shape::CACHE_BITS> cache = {
		sink, values, tags,
		Shape::FILTERED && (sink.table.native || sink.paired) ? last_missed : NULL,
		plan.copy_bits
	};
	hot_key<M, decltype(cache)> hot;
	aq_bad_indices bad;
	bool peeking = false;
	u32 tiles = 0;

	if (plan.skip && *plan.skip)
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
		encode_terms<M>(batch, sink.target, value);
		if (plan.lookahead.slice_bytes)
			plan.lookahead.fetch(sink.table, key[0]);

		hot.reconsider(cache, key[0], tiles % AQ_WARP);
		if (hot.key != AQ_NO_KEY) {
#pragma unroll
			for (u32 n = 0; n < ITEMS; n++) {
				if (key[n] == hot.key) {
					hot.value = M::join(hot.value, value[n]);
					key[n] = AQ_NO_KEY;
				}
			}
		}
		if (has_runs(key[ITEMS / 2])) {
#pragma unroll
			for (u32 n = 0; n < ITEMS; n++)
				aq_join_runs<M>(key[n], value[n]);
		}
		if constexpr (std::is_same_v<Shape, large_cache> &&
			      (M::kind == AQ_MAX || M::kind == AQ_OR)) {
			if (peeking || (plan.peek && tiles % TILES_PER_EPOCH == 2))
				peeking = aq_drop_absorbed<M>(sink.table, key, value);
		}
		if constexpr (ITEMS > 1 && M::kind == AQ_FADD && !M::wide) {
			if (plan.copy_bits < 0 && sink.table.native)
				aq_drop_tiny<M>(sink, key, value);
		}
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			if (key[n] < AQ_MAX_KEYS)
				cache.join(key[n], value[n]);
			__syncwarp();
		}

		if (++tiles % TILES_PER_EPOCH == 0 && plan.copy_bits < 0) {
			if (__syncthreads_count(cache.missed) > THREADS / 4) {
				cache.flush();
				cache.clear();
			}
			cache.missed = false;
		}
	}
	hot.retire(cache);
	__syncthreads();
	cache.flush();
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
			   const aq_pass &pass)
{
	const u32 tiles = aq_div_up(batch.items, THREADS * Shape::ITEMS);
	u32 blocks = tiles;
	plan plan;

	plan.skip = pass.skip;
	plan.copy_bits = min((int)Shape::CACHE_BITS - (int)aq_bit_length(batch.keys - 1), 5);
	plan.peek = plan.copy_bits < 0 && sink.table.native && batch.items / 4 >= batch.keys;
	plan.lookahead = plan_lookahead(batch, pass.region_shift, tiles);

	/* Blocks that loop get more from their caches, but would drift many regions apart. */
	if (!pass.region_shift)
		blocks = min(tiles, launch.gpu->multiprocessors * BLOCKS_PER_SM);
	return aq_with_monoid(batch, [&](auto monoid) {
		return aq_start(launch, combine_kernel<decltype(monoid), Shape>, blocks, THREADS, 0,
				batch, sink, plan);
	});
}

cudaError_t aq_combine_launch(const aq_launch &launch, const aq_batch &batch, const aq_table &table,
			      const aq_pass &pass)
{
	const aq_tuning &tuning = *launch.gpu->tuning;
	const bool paired = launch.gpu->sm90 && aq_encoding_of(batch).kind == AQ_FADD &&
			    table.size == 2;
	const bool swaps = !table.native && !paired;
	const aq_sink sink = { table, aq_target_table(batch), paired };
	const bool crowded = swaps || (batch.keys > 1 << small_cache::CACHE_BITS &&
				       batch.keys <= 1 << large_cache::CACHE_BITS);

	if (pass.region_shift && table.native)
		return combine<regional>(launch, batch, sink, pass);
	if ((pass.region_shift && paired) ||
	    batch.items <=
		    (crowded ? tuning.small_cache_max_crowded : tuning.small_cache_max_items))
		return combine<small_cache>(launch, batch, sink, pass);
	return combine<large_cache>(launch, batch, sink, pass);
}

static cudaError_t combine_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_combine_launch(launch, batch, aq_target_table(batch));
}

const aq_kernels aq_combine_kernels = { .launch = combine_launch };
