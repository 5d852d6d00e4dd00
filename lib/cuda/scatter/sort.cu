// SPDX-License-Identifier: MIT
/* Each index is read once, into a key in the scratch: changing it later changes nothing. */
#include <cub/device/device_radix_sort.cuh>

#include "gaps.cuh"
#include "short_sort.cuh"
#include "sort.cuh"

constexpr u32 THREADS = 256;
constexpr u32 ITEMS = 4;

struct sort_buffers {
	aq_gaps *gaps;
	aq_digit_counts *counts;
	cub::DoubleBuffer<u32> keys;
	cub::DoubleBuffer<u32> payload;
	void *temp;
	size_t temp_size;
};

static __global__
__launch_bounds__(THREADS) void locate_kernel(const __grid_constant__ aq_batch batch,
					      const aq_pairs pairs, bool carried, u32 *any_gaps)
{
	const u32 first = blockIdx.x * THREADS * ITEMS + threadIdx.x;
	aq_bad_indices bad;
	u32 key[ITEMS], value[ITEMS];

	if (carried)
		aq_load_operands<THREADS>(batch, 0, first, value);
	aq_load_keys<THREADS>(batch, first, key);
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const u32 item = first + n * THREADS;

		if (item < batch.items) {
			pairs.keys[item] = key[n];
			pairs.payload[item] = carried ? value[n] : item;
			if (key[n] >= AQ_MAX_KEYS && any_gaps)
				*any_gaps = 1;
		}
	}
	aq_skip_bad_keys<THREADS>(batch, first, key, bad);
	aq_report_bad(batch.report, bad);
}

/* A row may be too long for the one thread that found its index to be bad. */
static __global__ void zero_bad_rows_kernel(const __grid_constant__ aq_batch batch, const u32 *keys)
{
	const u32 row = batch.scatter.row, i = aq_thread() / row;

	if (i < batch.items && keys[i] == AQ_BAD_KEY)
		aq_store(aq_element(batch.scatter.old, i, aq_thread() % row), batch.size,
			 aq_b128{});
}

/* Enough to keep the low bits of AQ_BAD_KEY above every real key. */
static u32 bits_with_gaps(const aq_batch &batch)
{
	return aq_bit_length(batch.keys + 1);
}

/*
 * On a table of 256 rows, say, that extra bit costs a whole pass. If the items
 * with no key come last already, and have all bits set, a stable sort needs none.
 * Moving them there costs two copies, but only if there are any: without a mask, seldom.
 */
static u32 sort_bits(const aq_tuning &tuning, const aq_batch &batch)
{
	const u32 bits = max(aq_bit_length(batch.keys - 1), 1U);

	if (batch.items < tuning.close_gaps_min_items || batch.scatter.mask.address ||
	    aq_div_up(bits, AQ_DIGIT_BITS) == aq_div_up(bits_with_gaps(batch), AQ_DIGIT_BITS))
		return bits_with_gaps(batch);
	return bits;
}

/* With no @temp, CUB only says how much it needs. */
static cudaError_t radix_sort(sort_buffers &buffers, u32 items, u32 bits, cudaStream_t stream)
{
	return cub::DeviceRadixSort::SortPairs(buffers.temp, buffers.temp_size, buffers.keys,
					       buffers.payload, items, 0, bits, stream);
}

static aq_pairs pairs_of(const sort_buffers &buffers, int which)
{
	return { buffers.keys.d_buffers[which], buffers.payload.d_buffers[which] };
}

static cudaError_t sort(const aq_launch &launch, sort_buffers &buffers, u32 items, u32 bits)
{
	int &side = buffers.keys.selector;
	cudaError_t err = cudaSuccess;

	/* CUB sorts a single tile in a single launch. */
	if (items <= AQ_SHORT_SORT_TILE || items > launch.gpu->tuning->short_sort_max_items)
		return radix_sort(buffers, items, bits, launch.stream);
	for (u32 shift = 0; shift < bits && !err; shift += AQ_DIGIT_BITS, side ^= 1)
		err = aq_short_sort_pass(launch, buffers.counts, pairs_of(buffers, side),
					 pairs_of(buffers, side ^ 1), items, shift);
	buffers.payload.selector = side;
	return err;
}

static cudaError_t lay_out(aq_arena &arena, const aq_tuning &tuning, const aq_batch &batch,
			   sort_buffers &buffers)
{
	const cudaError_t err = radix_sort(buffers, batch.items, bits_with_gaps(batch), NULL);

	for (u32 n = 0; n < 2; n++) {
		buffers.keys.d_buffers[n] = arena.take<u32>(batch.items);
		buffers.payload.d_buffers[n] = arena.take<u32>(batch.items);
	}
	buffers.gaps = arena.take<aq_gaps>(1);
	buffers.counts = arena.take<aq_digit_counts>(
		aq_div_up(min(batch.items, tuning.short_sort_max_items), AQ_SHORT_SORT_TILE));
	buffers.temp = arena.take<u8>(buffers.temp_size);
	return err;
}

size_t aq_sort_scratch(const aq_tuning &tuning, const aq_batch &batch)
{
	aq_arena arena = {};
	sort_buffers buffers = {};

	/* If CUB cannot tell, aq_sort() will fail and say why. */
	lay_out(arena, tuning, batch, buffers);
	return arena.next;
}

cudaError_t aq_sort(const aq_launch &launch, const aq_batch &batch, aq_sorted *sorted)
{
	const aq_scatter &scatter = batch.scatter;
	const u32 bits = sort_bits(*launch.gpu->tuning, batch);
	aq_arena arena = { aq_address(launch.scratch) };
	sort_buffers buffers = {};
	cudaError_t err = lay_out(arena, *launch.gpu->tuning, batch, buffers);
	const aq_pairs pairs = pairs_of(buffers, 0), spare = pairs_of(buffers, 1);
	u32 *const any_gaps = bits < bits_with_gaps(batch) ? &buffers.gaps->any : NULL;

	if (!err && any_gaps)
		err = cudaMemsetAsync(any_gaps, 0, sizeof(*any_gaps), launch.stream);
	if (!err)
		err = aq_start(launch, locate_kernel, aq_div_up(batch.items, THREADS * ITEMS),
			       THREADS, 0, batch, pairs, aq_batch_carries_operands(&batch),
			       any_gaps);
	if (!err && scatter.old.address && scatter.row > 1)
		err = aq_start(launch, zero_bad_rows_kernel,
			       aq_div_up(scatter.count * scatter.row, THREADS), THREADS, 0, batch,
			       pairs.keys);
	if (!err && any_gaps)
		err = aq_close_gaps(launch, buffers.gaps, pairs, spare, batch.items);
	if (!err)
		err = sort(launch, buffers, batch.items, bits);
	*sorted = { buffers.keys.Current(), buffers.payload.Current(),
		    aq_batch_carries_operands(&batch) };
	return err;
}
