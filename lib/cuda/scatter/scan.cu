// SPDX-License-Identifier: MIT
/*
 * Old values of an op that commutes, or that ignores what it replaces. After a
 * sort by element, they are the prefixes of each run, which a scan finds in
 * parallel however long the run is.
 */
#include <cub/device/device_scan.cuh>

#include "sort.cuh"

constexpr u32 THREADS = 256;

static __device__ __noinline__ u64 combine_any(enum aq_combine combine, u32 type, u64 a, u64 b)
{
	return aq_combine(combine, type, a, b);
}

/* A sum is of integers, and its bits past the type's width are cut off as it is stored. */
struct joiner {
	enum aq_combine combine;
	u32 type;

	__device__ u64 operator()(u64 a, u64 b) const
	{
		return combine == AQ_COMBINE_ADD ? a + b : combine_any(combine, type, a, b);
	}
};

/* Lines up the terms, with each element's own value joined to the first of its run. */
static __global__ void gather_kernel(const __grid_constant__ aq_batch batch, const aq_sorted sorted,
				     const joiner join, u64 *values)
{
	const u32 place = aq_thread();

	if (place >= batch.items)
		return;

	const u32 key = sorted.keys[place], position = sorted.payload[place];
	u64 value = batch.term == AQ_TERM_OPERAND ? aq_operand<u64>(batch, 0, position, 0) :
						    aq_term_at(batch, position, 0);

	if (key < AQ_MAX_KEYS && (!place || sorted.keys[place - 1] != key)) {
		const u64 old = aq_load<u64>(aq_key_address(batch, key), batch.size);

		aq_store(aq_element(batch.scatter.old, position, 0), batch.size, old);
		value = join(old, value);
	}
	values[place] = value;
}

/* What one place leaves in memory is the next one's old value, or the element's last. */
static __global__ void store_kernel(const __grid_constant__ aq_batch batch, const aq_sorted sorted,
				    const u64 *values)
{
	const u32 place = aq_thread(), next = place + 1;

	if (place >= batch.items || sorted.keys[place] >= AQ_MAX_KEYS)
		return;
	if (next < batch.items && sorted.keys[next] == sorted.keys[place])
		aq_store(aq_element(batch.scatter.old, sorted.payload[next], 0), batch.size,
			 values[place]);
	else
		aq_store(aq_key_address(batch, sorted.keys[place]), batch.size, values[place]);
}

struct scan_buffers {
	u64 *values;
	void *temp;
	size_t temp_size;
};

static joiner joiner_of(const aq_batch &batch)
{
	return { batch.combine, batch.type };
}

/* With no @temp, CUB only says how much it needs. */
static cudaError_t scan_runs(const aq_batch &batch, const u32 *keys, scan_buffers &buffers,
			     cudaStream_t stream)
{
	return cub::DeviceScan::InclusiveScanByKey(buffers.temp, buffers.temp_size, keys,
						   buffers.values, buffers.values, joiner_of(batch),
						   batch.items, cuda::std::equal_to<>(), stream);
}

static cudaError_t lay_out(aq_arena &arena, const aq_batch &batch, scan_buffers &buffers)
{
	const cudaError_t err = scan_runs(batch, NULL, buffers, NULL);

	arena.take<u8>(aq_sort_scratch(batch));
	buffers.values = arena.take<u64>(batch.items);
	buffers.temp = arena.take<u8>(buffers.temp_size);
	return err;
}

static size_t scan_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_arena arena = {};
	scan_buffers buffers = {};

	lay_out(arena, batch, buffers);
	return arena.next;
}

static cudaError_t scan_launch(const aq_launch &launch, const aq_batch &batch)
{
	const u32 blocks = aq_div_up(batch.items, THREADS);
	aq_arena arena = { aq_address(launch.scratch) };
	scan_buffers buffers = {};
	aq_sorted sorted = {};
	cudaError_t err = lay_out(arena, batch, buffers);

	if (!err)
		err = aq_sort(launch, batch, &sorted);
	if (!err)
		err = aq_start(launch, gather_kernel, blocks, THREADS, 0, batch, sorted,
			       joiner_of(batch), buffers.values);
	if (!err)
		err = scan_runs(batch, sorted.keys, buffers, launch.stream);
	if (!err)
		err = aq_start(launch, store_kernel, blocks, THREADS, 0, batch, sorted,
			       buffers.values);
	return err;
}

const aq_kernels aq_scan_kernels = { .scratch = scan_scratch, .launch = scan_launch };
