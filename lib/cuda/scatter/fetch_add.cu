// SPDX-License-Identifier: MIT
/*
 * Unordered integer sums with old values. A block totals its tile by key
 * in shared memory, and makes one global atomic for each key. An item's old value
 * is what that returned, plus what had reached the total before the item did.
 */
#include "tile_keys.cuh"

constexpr u32 THREADS = AQ_TILE_THREADS, ITEMS = AQ_TILE_ITEMS, ENTRIES = AQ_TILE_ENTRIES;

AQ_DEVICE u32 fetch_add_shared(u32 *totals, u32 entry, u32 value)
{
	return entry < ENTRIES ? atomicAdd(&totals[entry], value) : 0;
}

/* On 64 bits that atomic is a loop, so lanes that share an entry send one of them. */
AQ_DEVICE u64 fetch_add_shared(u64 *totals, u32 entry, u64 value)
{
	const u32 lane = aq_lane(), peers = __match_any_sync(AQ_ALL_LANES, entry);
	const u32 last = AQ_WARP - 1 - __clz(peers);
	u32 earlier = entry < ENTRIES ? peers & ((1U << lane) - 1) : 0;
	u64 before = 0, base = 0;

	for (; __any_sync(AQ_ALL_LANES, earlier); earlier &= earlier - 1) {
		const u64 other = __shfl_sync(AQ_ALL_LANES, value, __ffs(earlier) - 1);

		if (earlier)
			before += other;
	}
	if (lane == last && entry < ENTRIES)
		base = atomicAdd(&totals[entry], before + value);
	return __shfl_sync(AQ_ALL_LANES, base, last) + before;
}

template <class T>
static __global__
__launch_bounds__(THREADS) void fetch_add_kernel(const __grid_constant__ aq_batch batch)
{
	__shared__ u32 tags[ENTRIES];
	__shared__ T totals[ENTRIES];
	const u32 first = blockIdx.x * THREADS * ITEMS + threadIdx.x;
	u32 key[ITEMS], entry[ITEMS];
	u32 made[ITEMS];
	T value[ITEMS], base[ITEMS] = {};

	for (u32 n = threadIdx.x; n < ENTRIES; n += THREADS) {
		tags[n] = AQ_NO_KEY;
		totals[n] = 0;
	}
	aq_load_terms<THREADS>(batch, first, value);
	aq_load_checked_keys<THREADS>(batch, first, key);
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const u32 found = key[n] < AQ_MAX_KEYS ? aq_find_entry(tags, key[n]) : ENTRIES;

		made[n] = found & AQ_ENTRY_MADE;
		entry[n] = found & ~AQ_ENTRY_MADE;
		value[n] = fetch_add_shared(
			totals, entry[n], batch.term == AQ_TERM_NEGATED ? 0 - value[n] : value[n]);
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (made[n])
			base[n] = atomicAdd(aq_global<T>(aq_key_address(batch, key[n])),
					    totals[entry[n]]);
	}
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (made[n])
			totals[entry[n]] = base[n];
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] < AQ_MAX_KEYS)
			value[n] += totals[entry[n]];
	}
	aq_store_olds<THREADS>(batch, first, key, value);
}

static cudaError_t fetch_add_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_start(launch, batch.size == 8 ? fetch_add_kernel<u64> : fetch_add_kernel<u32>,
			aq_div_up(batch.items, THREADS * ITEMS), THREADS, 0, batch);
}

const aq_kernels aq_fetch_add_kernels = { .launch = fetch_add_launch };
