// SPDX-License-Identifier: MIT
/*
 * Unordered compare-and-swaps on hot keys. In each round, one of a tile's items for each key goes
 * to global memory, and so learns what the element then holds. The others count as made just after
 * it, unless they would change the element. Those all expect the same value, so a second round
 * settles them.
 */
#include "tile_keys.cuh"

constexpr u32 THREADS = AQ_TILE_THREADS, ITEMS = AQ_TILE_ITEMS, ENTRIES = AQ_TILE_ENTRIES;

template <class T>
static __global__
__launch_bounds__(THREADS) void cmpswap_kernel(const __grid_constant__ aq_batch batch,
					       const u32 *skip)
{
	__shared__ u32 tags[ENTRIES];
	__shared__ T held[ENTRIES];
	const u32 first = blockIdx.x * THREADS * ITEMS + threadIdx.x;
	u32 key[ITEMS], entry[ITEMS], left = 0, leads = 0;
	T v[ITEMS], w[ITEMS]; /* once an item is made, v is its old value */

	if (aq_skipped(skip))
		return;
	for (u32 n = threadIdx.x; n < ENTRIES; n += THREADS)
		tags[n] = AQ_NO_KEY;
	aq_load_operands<THREADS>(batch, 0, first, v);
	aq_load_operands<THREADS>(batch, 1, first, w);
	aq_load_checked_keys<THREADS>(batch, first, key);
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] < AQ_MAX_KEYS) {
			const u32 found = aq_find_entry(tags, key[n]);

			entry[n] = found & ~AQ_ENTRY_MADE;
			left |= 1 << n;
			leads |= (found != entry[n]) << n;
		}
	}
	for (;;) {
		T old[ITEMS];

#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			if (leads >> n & 1)
				old[n] = atomicCAS(aq_global<T>(aq_key_address(batch, key[n])),
						   v[n], w[n]);
		}
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			if (leads >> n & 1) {
				held[entry[n]] = old[n] == v[n] ? w[n] : old[n];
				v[n] = old[n];
			}
		}
		left &= ~leads;
		leads = 0;
		__syncthreads();
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			const T m = left >> n & 1 ? held[entry[n]] : 0;

			if (left >> n & 1 && (m != v[n] || m == w[n])) {
				v[n] = m;
				left &= ~(1 << n);
			}
		}
		if (!__syncthreads_or(left))
			break;
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			if (left >> n & 1)
				leads |= (atomicExch(&tags[entry[n]], AQ_NO_KEY) != AQ_NO_KEY) << n;
		}
	}
	aq_store_olds<THREADS>(batch, first, key, v);
}

static cudaError_t cmpswap_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_start_early(launch, batch.size == 8 ? cmpswap_kernel<u64> : cmpswap_kernel<u32>,
			      aq_div_up(batch.items, THREADS * ITEMS), THREADS, 0, batch,
			      launch.skip);
}

const aq_kernels aq_cmpswap_kernels = { .launch = cmpswap_launch };
