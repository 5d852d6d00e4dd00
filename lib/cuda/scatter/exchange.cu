// SPDX-License-Identifier: MIT
/*
 * Unordered exchanges on hot keys. A block lines up its tile's items by key, so that each takes its
 * old value from the one before. Only the first of a line goes to global memory, with the last's
 * operand.
 */
#include "tile_keys.cuh"

constexpr u32 THREADS = AQ_TILE_THREADS, ITEMS = AQ_TILE_ITEMS, ENTRIES = AQ_TILE_ENTRIES;
constexpr u32 NOBODY = UINT32_MAX;

template <class T>
static __global__
__launch_bounds__(THREADS) void exchange_kernel(const __grid_constant__ aq_batch batch,
						const u32 *skip)
{
	__shared__ u32 tags[ENTRIES];
	__shared__ u32 last[ENTRIES]; /* the item that ends each line */
	__shared__ T operands[THREADS * ITEMS];
	const u32 first = blockIdx.x * THREADS * ITEMS + threadIdx.x;
	u32 key[ITEMS], entry[ITEMS], before[ITEMS];
	T value[ITEMS];

	if (aq_skipped(skip))
		return;
	for (u32 n = threadIdx.x; n < ENTRIES; n += THREADS) {
		tags[n] = AQ_NO_KEY;
		last[n] = NOBODY;
	}
	aq_load_operands<THREADS>(batch, 0, first, value);
	aq_load_checked_keys<THREADS>(batch, first, key);
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		operands[n * THREADS + threadIdx.x] = value[n];
		if (key[n] < AQ_MAX_KEYS) {
			entry[n] = aq_find_entry(tags, key[n]) & ~AQ_ENTRY_MADE;
			before[n] = atomicExch(&last[entry[n]], n * THREADS + threadIdx.x);
		}
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] < AQ_MAX_KEYS && before[n] == NOBODY)
			value[n] = atomicExch(aq_global<T>(aq_key_address(batch, key[n])),
					      operands[last[entry[n]]]);
		else if (key[n] < AQ_MAX_KEYS)
			value[n] = operands[before[n]];
	}
	aq_store_olds<THREADS>(batch, first, key, value);
}

static cudaError_t exchange_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_start_early(launch, batch.size == 8 ? exchange_kernel<u64> : exchange_kernel<u32>,
			      aq_div_up(batch.items, THREADS * ITEMS), THREADS, 0, batch,
			      launch.skip);
}

const aq_kernels aq_exchange_kernels = { .launch = exchange_launch };
