// SPDX-License-Identifier: MIT
/*
 * Atomics spread over a table far larger than the L2 cache each fetch and write
 * back a line of their own. Grouping the items by the table's region first lets
 * the combining kernel work through one cached region after another.
 *
 * That is wasted on indices that are skewed or in order, so a sample decides.
 */
#include <cub/block/block_scan.cuh>

#include "combine.cuh"

constexpr u32 THREADS = 512;
constexpr u32 BLOCKS_PER_SM = 2;
constexpr u32 MIN_REGION_BITS = 7;
constexpr u32 MAX_REGION_BITS = 9;
constexpr u32 REGIONS = 1 << MAX_REGION_BITS;
constexpr u32 NOWHERE = UINT32_MAX;

static_assert(REGIONS == THREADS, "each thread counts for one region");

/* So that a tile fits in 48 KiB of shared memory. */
constexpr u32 ITEMS = 10;
constexpr u32 TILE = THREADS * ITEMS;

struct region_counts {
	u32 totals[REGIONS]; /* items, as counted */
	u32 moved[REGIONS];
	u32 starts[REGIONS];
};

struct layout {
	struct region_counts *regions;
	u32 *keys;
	void *values;
	u32 value_size; /* 0 if the term is a constant */
	u32 shift; /* from a key to its region */
};

/* Items with no key travel with the last region, so that the number of items stays the same. */
AQ_DEVICE u32 region_of(const layout &layout, u32 key)
{
	return min(key >> layout.shift, REGIONS - 1);
}

static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void count_kernel(const __grid_constant__ aq_batch batch,
							    const layout layout, const u32 *skip)
{
	__shared__ u32 counts[REGIONS];

	if (*skip)
		return;
	counts[threadIdx.x] = 0;
	__syncthreads();
	for (u32 first = blockIdx.x * TILE + threadIdx.x; first < batch.items;
	     first += gridDim.x * TILE) {
		u32 key[ITEMS];

		aq_load_keys<THREADS>(batch, first, key);
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			if (first + n * THREADS < batch.items)
				atomicAdd(&counts[region_of(layout, key[n])], 1);
		}
	}
	__syncthreads();
	atomicAdd(&layout.regions->totals[threadIdx.x], counts[threadIdx.x]);
}

/*
 * Each block groups a tile in shared memory, keys and then operands, and appends
 * each group to its region. The indices may have changed since they were counted,
 * so what does not fit is left out.
 */
template <class T>
static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void move_kernel(const __grid_constant__ aq_batch batch,
							   const layout layout, const u32 *skip)
{
	typedef cub::BlockScan<u64, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	__shared__ typename scan::TempStorage scan_storage;
	__shared__ u32 groups[REGIONS]; /* their sizes, and then their starts */
	/* From a place in the tile to one in the region; and the region's end. */
	__shared__ uint2 routes[REGIONS];
	__shared__ union {
		u32 keys[TILE];
		T values[TILE];
	} tile;
	const u32 first = blockIdx.x * TILE + threadIdx.x, region = threadIdx.x;
	const u32 size = min(batch.items - blockIdx.x * TILE, TILE);
	region_counts *const regions = layout.regions;
	u32 key[ITEMS], place[ITEMS];
	T value[ITEMS];
	u64 starts;

	if (*skip)
		return;

	const u32 total = regions->totals[region];

	groups[region] = 0;
	aq_load_terms<THREADS>(batch, first, value);
	aq_load_checked_keys<THREADS>(batch, first, key);
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (threadIdx.x + n * THREADS < size)
			place[n] = atomicAdd(&groups[region_of(layout, key[n])], 1);
	}
	__syncthreads();

	const u32 count = groups[region];
	const u32 before = count ? atomicAdd(&regions->moved[region], count) : 0;

	scan(scan_storage).ExclusiveSum((u64)total << 32 | count, starts);

	const u32 group_start = starts, region_start = starts >> 32;

	groups[region] = group_start;
	if (blockIdx.x == 0)
		regions->starts[region] = region_start;
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (threadIdx.x + n * THREADS < size) {
			place[n] += groups[region_of(layout, key[n])];
			tile.keys[place[n]] = key[n];
		}
	}
	routes[region] = { region_start + before - group_start, region_start + total };
	__syncthreads();

	u32 to[ITEMS];

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const u32 from = threadIdx.x + n * THREADS, moved_key = tile.keys[from];
		const uint2 route = routes[region_of(layout, moved_key)];

		to[n] = from < size && route.x + from < route.y ? route.x + from : NOWHERE;
		if (to[n] != NOWHERE)
			layout.keys[to[n]] = moved_key;
	}
	if (!layout.value_size)
		return;
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (threadIdx.x + n * THREADS < size)
			tile.values[place[n]] = value[n];
	}
	__syncthreads();
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (to[n] != NOWHERE)
			((T *)layout.values)[to[n]] = tile.values[threadIdx.x + n * THREADS];
	}
}

/* Changed indices can also leave a region short, with another job's data in the gap. */
static __global__ void pad_kernel(const layout layout)
{
	const region_counts &regions = *layout.regions;
	const u32 region = blockIdx.x;

	for (u32 n = regions.moved[region] + threadIdx.x; n < regions.totals[region]; n += THREADS)
		layout.keys[regions.starts[region] + n] = AQ_NO_KEY;
}

static u32 value_size(const aq_batch &batch)
{
	return batch.scatter.operand[0].address || batch.term == AQ_TERM_OTHER ?
		       max(batch.size, 4U) :
		       0;
}

static u32 region_shift(const aq_tuning &tuning, const aq_batch &batch)
{
	const u32 wanted = aq_bit_length((batch.keys * batch.unit - 1) / tuning.partition_region);
	const u32 region_bits = min(max(wanted, MIN_REGION_BITS), MAX_REGION_BITS);

	return max(aq_bit_length(batch.keys - 1), region_bits) - region_bits;
}

static layout lay_out(aq_arena &arena, const aq_tuning &tuning, const aq_batch &batch)
{
	layout layout;

	layout.regions = arena.take<region_counts>(1);

	layout.keys = arena.take<u32>(batch.items);
	layout.values = arena.take<u8>((size_t)batch.items * value_size(batch));
	layout.value_size = value_size(batch);
	layout.shift = region_shift(tuning, batch);
	return layout;
}

/* The moved items, as a batch of plain indices whose bad ones have been reported. */
static aq_batch moved_batch(const aq_batch &batch, const layout &layout)
{
	aq_batch moved = batch;

	moved.plain = true;
	moved.limit = batch.keys;
	moved.columns = 1;
	moved.scatter.source = {};
	moved.report = {};
	if (batch.term == AQ_TERM_OTHER)
		moved.term = AQ_TERM_OPERAND;
	moved.scatter.index_type[0] = ATOMICQ_INDEX_U32;
	moved.scatter.index[0] = { aq_address(layout.keys), sizeof(u32), 0 };
	if (value_size(batch))
		moved.scatter.operand[0] = { aq_address(layout.values), value_size(batch), 0 };
	return moved;
}

template <class T>
static cudaError_t partition(const aq_launch &launch, const aq_batch &batch)
{
	aq_arena arena = { aq_address(launch.scratch) };
	const layout layout = lay_out(arena, *launch.gpu->tuning, batch);
	const aq_table table = aq_target_table(batch);
	const u32 blocks = launch.gpu->multiprocessors * BLOCKS_PER_SM;
	cudaError_t err;

	err = cudaMemsetAsync(layout.regions, 0, sizeof(*layout.regions), launch.stream);
	if (!err)
		err = aq_start(launch, count_kernel, blocks, THREADS, 0, batch, layout,
			       launch.skip);
	if (!err)
		err = aq_start(launch, move_kernel<T>, aq_div_up(batch.items, TILE), THREADS, 0,
			       batch, layout, launch.skip);
	if (!err)
		err = aq_start(launch, pad_kernel, REGIONS, THREADS, 0, layout);
	if (!err)
		err = aq_combine_launch(launch, moved_batch(batch, layout), table, layout.shift);
	return err;
}

static size_t partition_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_arena arena = {};

	lay_out(arena, *gpu.tuning, batch);
	return arena.next;
}

static cudaError_t partition_launch(const aq_launch &launch, const aq_batch &batch)
{
	return batch.size == 8 ? partition<u64>(launch, batch) : partition<u32>(launch, batch);
}

const aq_kernels aq_partition_kernels = { .scratch = partition_scratch,
					  .launch = partition_launch };
