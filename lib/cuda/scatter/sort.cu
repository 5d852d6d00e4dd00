// SPDX-License-Identifier: MIT
/* Each index is read once, into a key in the scratch: changing it later changes nothing. */
#include <cub/device/device_radix_sort.cuh>

#include "sort.cuh"

constexpr u32 THREADS = 256;
constexpr u32 ITEMS = 4;

/* Positions send the fold back to the caller's arrays, whose share should stay in the L2 cache. */
constexpr u64 MAX_POSITIONS = 1 << 23;
constexpr u64 MAX_CARRIED = 1 << 26;
/* On a table this large it matters more that each batch meets it densely. */
constexpr u64 LARGE_TABLE = 256 << 20;
constexpr u64 MAX_POSITIONS_LARGE = 1 << 25;

struct sort_buffers {
	cub::DoubleBuffer<u32> keys;
	cub::DoubleBuffer<u32> payload;
	void *temp;
	size_t temp_size;
};

static bool carries(const aq_batch &batch)
{
	return aq_op_operands(batch.op) == 1 && batch.size <= 4 && batch.scatter.row == 1 &&
	       !batch.scatter.old.address;
}

static __global__
__launch_bounds__(THREADS) void locate_kernel(const __grid_constant__ aq_batch batch, u32 *keys,
					      u32 *payload, bool carried)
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
			keys[item] = key[n];
			payload[item] = carried ? value[n] : item;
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

/* With no @temp, CUB only says how much it needs. */
static cudaError_t radix_sort(const aq_batch &batch, sort_buffers &buffers, cudaStream_t stream)
{
	/* Enough to keep the low bits of AQ_BAD_KEY above every real key. */
	const int bits = aq_bit_length(batch.keys + 1);

	return cub::DeviceRadixSort::SortPairs(buffers.temp, buffers.temp_size, buffers.keys,
					       buffers.payload, batch.items, 0, bits, stream);
}

static cudaError_t carve(aq_carver &carver, const aq_batch &batch, sort_buffers &buffers)
{
	const cudaError_t err = radix_sort(batch, buffers, NULL);

	for (u32 n = 0; n < 2; n++) {
		buffers.keys.d_buffers[n] = carver.take<u32>(batch.items);
		buffers.payload.d_buffers[n] = carver.take<u32>(batch.items);
	}
	buffers.temp = carver.take<u8>(buffers.temp_size);
	return err;
}

u64 aq_sort_max_count(const aq_batch &whole)
{
	if (carries(whole))
		return MAX_CARRIED;
	return whole.keys * whole.unit < LARGE_TABLE ? MAX_POSITIONS : MAX_POSITIONS_LARGE;
}

size_t aq_sort_scratch(const aq_batch &batch)
{
	aq_carver carver = {};
	sort_buffers buffers = {};

	/* If CUB cannot tell, aq_sort() will fail and say why. */
	carve(carver, batch, buffers);
	return carver.next;
}

cudaError_t aq_sort(const aq_launch &launch, const aq_batch &batch, aq_sorted *sorted)
{
	const aq_scatter &scatter = batch.scatter;
	aq_carver carver = { aq_address(launch.scratch) };
	sort_buffers buffers = {};
	cudaError_t err = carve(carver, batch, buffers);

	if (!err)
		err = aq_start(launch, locate_kernel, aq_div_up(batch.items, THREADS * ITEMS),
			       THREADS, 0, batch, buffers.keys.Current(), buffers.payload.Current(),
			       carries(batch));
	if (!err && scatter.old.address && scatter.row > 1)
		err = aq_start(launch, zero_bad_rows_kernel,
			       aq_div_up(scatter.count * scatter.row, THREADS), THREADS, 0, batch,
			       buffers.keys.Current());
	if (!err)
		err = radix_sort(batch, buffers, launch.stream);
	*sorted = { buffers.keys.Current(), buffers.payload.Current(), carries(batch) };
	return err;
}
