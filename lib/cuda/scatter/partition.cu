// SPDX-License-Identifier: MIT
/*
 * Atomics spread over a table far larger than the L2 cache each fetch and write
 * back a line of their own. Grouping the items by the table's region first lets
 * the combining kernel work through one cached region after another.
 *
 * That is wasted on indices that are skewed or in order, so a sample decides.
 * Both ways are launched, and the kernels of one return at once.
 */
#include <cub/block/block_scan.cuh>

#include "choose.cuh"
#include "combine.cuh"

constexpr u32 THREADS = 512;
constexpr u32 BLOCKS_PER_SM = 2;
constexpr u32 REGION_BITS = 8;
constexpr u32 REGIONS = 1 << REGION_BITS;
constexpr u32 MAX_ITEMS = 1 << 26;

/* So that a tile fits in 48 KiB of shared memory. */
template <class T>
constexpr u32 ITEMS = sizeof(T) == 8 ? 7 : 10;

struct verdict {
	u32 spread;
	u32 local; /* the opposite */
	u32 totals[REGIONS];
};

/* One block's part of one region. */
struct share {
	u32 start;
	u32 count;
};

struct layout {
	struct verdict *verdict;
	share (*shares)[REGIONS];
	u32 *keys;
	void *values;
	u32 shift; /* from a key to its region */
};

/* Counts the different pages that some pairs of neighbouring items touch. */
static __global__
__launch_bounds__(THREADS) void sample_kernel(const __grid_constant__ aq_batch batch,
					      verdict *verdict)
{
	constexpr u32 PAIRS = 4, SAMPLES = THREADS * PAIRS * 2, SEEN_BITS = 17, PAGE = 4096;
	__shared__ u32 seen[(1 << SEEN_BITS) / 32];
	u32 pages = 0;

	for (u32 word = threadIdx.x; word < AQ_COUNT(seen); word += THREADS)
		seen[word] = 0;
	__syncthreads();
	for (u32 n = 0; n < PAIRS; n++) {
		const u32 first = __umulhi(aq_hash(n * THREADS + threadIdx.x, 32), batch.items);
		u32 key[2];

		aq_load_keys<1>(batch, first, key);
		for (u32 k : key) {
			const u32 bit = aq_hash(k * batch.unit / PAGE, SEEN_BITS),
				  flag = 1U << bit % 32;

			pages += __syncthreads_count(k < batch.keys &&
						     !(atomicOr(&seen[bit / 32], flag) & flag));
		}
	}
	if (threadIdx.x < REGIONS)
		verdict->totals[threadIdx.x] = 0;
	if (threadIdx.x == 0) {
		verdict->spread = pages > SAMPLES * 3 / 4;
		verdict->local = !verdict->spread;
		aq_report_strategy(batch.report,
				   verdict->spread ? AQ_STRATEGY_PARTITION : AQ_STRATEGY_COMBINE);
	}
}

/* Items with no key travel with the last region, so that the number of items stays the same. */
AQ_DEVICE u32 region_of(const layout &layout, u32 key)
{
	return min(key >> layout.shift, REGIONS - 1);
}

template <u32 N>
static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void count_kernel(const __grid_constant__ aq_batch batch,
							    const layout layout)
{
	__shared__ u32 counts[REGIONS];

	if (layout.verdict->local)
		return;
	if (threadIdx.x < REGIONS)
		counts[threadIdx.x] = 0;
	__syncthreads();
	for (u32 first = blockIdx.x * THREADS * N + threadIdx.x; first < batch.items;
	     first += gridDim.x * THREADS * N) {
		u32 key[N];

		aq_load_keys<THREADS>(batch, first, key);
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (first + n * THREADS < batch.items)
				atomicAdd(&counts[region_of(layout, key[n])], 1);
		}
	}
	__syncthreads();
	if (threadIdx.x < REGIONS) {
		const u32 count = counts[threadIdx.x];

		layout.shares[blockIdx.x][threadIdx.x] = {
			atomicAdd(&layout.verdict->totals[threadIdx.x], count), count
		};
	}
}

/*
 * Each block takes the tiles that it counted, groups each in shared memory, and
 * appends the groups to its shares. The indices may have changed since then: what
 * does not fit in a share is left out, and what stays empty is marked so.
 */
template <class T>
static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void move_kernel(const __grid_constant__ aq_batch batch,
							   const layout layout)
{
	constexpr u32 N = ITEMS<T>, TILE = THREADS * N;
	typedef cub::BlockScan<u32, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	__shared__ typename scan::TempStorage scan_storage;
	__shared__ u32 counts[REGIONS], starts[REGIONS], tile_keys[TILE];
	__shared__ uint2 routes[REGIONS]; /* from a place in the tile to one in the share; its end */
	__shared__ T tile_values[TILE];
	const u32 region = threadIdx.x;
	const bool keeper = region < REGIONS, has_values = batch.scatter.operand[0].address;
	aq_bad_indices bad;
	u32 next, end = 0;

	if (layout.verdict->local)
		return;
	scan(scan_storage).ExclusiveSum(keeper ? layout.verdict->totals[region] : 0, next);
	if (keeper) {
		next += layout.shares[blockIdx.x][region].start;
		end = next + layout.shares[blockIdx.x][region].count;
		counts[region] = 0;
	}
	__syncthreads();

	for (u32 tile = blockIdx.x * TILE; tile < batch.items; tile += gridDim.x * TILE) {
		const u32 first = tile + threadIdx.x, size = min(batch.items - tile, TILE);
		u32 key[N], rank[N], start;
		T value[N];

		aq_load_operands<THREADS>(batch, 0, first, value);
		aq_load_keys<THREADS>(batch, first, key);
		aq_skip_bad_keys<THREADS>(batch, first, key, bad);
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (threadIdx.x + n * THREADS < size)
				rank[n] = atomicAdd(&counts[region_of(layout, key[n])], 1);
		}
		__syncthreads();

		const u32 count = keeper ? counts[region] : 0;

		scan(scan_storage).ExclusiveSum(count, start);
		if (keeper) {
			counts[region] = 0;
			starts[region] = start;
			routes[region] = { next - start, end };
			next += count;
		}
		__syncthreads();
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (threadIdx.x + n * THREADS < size) {
				const u32 place = starts[region_of(layout, key[n])] + rank[n];

				tile_keys[place] = key[n];
				tile_values[place] = value[n];
			}
		}
		__syncthreads();
#pragma unroll N
		for (u32 place = threadIdx.x; place < size; place += THREADS) {
			const uint2 route = routes[region_of(layout, tile_keys[place])];
			const u32 to = route.x + place;

			if (to < route.y)
				layout.keys[to] = tile_keys[place];
			if (to < route.y && has_values)
				((T *)layout.values)[to] = tile_values[place];
		}
	}
	for (; next < end; next++)
		layout.keys[next] = AQ_NO_KEY;
	aq_report_bad(batch.report, bad);
}

static u32 value_size(const aq_batch &batch)
{
	return batch.scatter.operand[0].address ? max(batch.size, 4U) : 0;
}

static layout carve(aq_carver &carver, const aq_gpu &gpu, const aq_batch &batch)
{
	layout layout;

	layout.verdict = carver.take<verdict>(1);
	layout.shares = carver.take<share[REGIONS]>(gpu.sms * BLOCKS_PER_SM);
	layout.keys = carver.take<u32>(batch.items);
	layout.values = carver.take<u8>((size_t)batch.items * value_size(batch));
	layout.shift = max(aq_bit_length(batch.keys - 1), REGION_BITS) - REGION_BITS;
	return layout;
}

/* The moved items, as a batch of plain indices whose bad ones have been reported. */
static aq_batch moved_batch(const aq_batch &batch, const layout &layout)
{
	aq_batch moved = batch;

	moved.plain = true;
	moved.limit = batch.keys;
	moved.columns = 1;
	moved.report.tally = NULL;
	moved.scatter.index_type[0] = ATOMICQ_INDEX_U32;
	moved.scatter.index[0] = { aq_address(layout.keys), sizeof(u32), 0 };
	if (value_size(batch))
		moved.scatter.operand[0] = { aq_address(layout.values), value_size(batch), 0 };
	return moved;
}

template <class T>
static cudaError_t partition(const aq_launch &launch, const aq_batch &batch)
{
	aq_carver carver = { aq_address(launch.scratch) };
	const layout layout = carve(carver, *launch.gpu, batch);
	const aq_table table = aq_target_table(batch);
	const u32 blocks = launch.gpu->sms * BLOCKS_PER_SM;
	cudaError_t err;

	err = aq_start(launch, sample_kernel, 1, THREADS, 0, batch, layout.verdict);
	if (!err)
		err = aq_combine(launch, batch, table, &layout.verdict->spread);
	if (!err)
		err = aq_start(launch, count_kernel<ITEMS<T>>, blocks, THREADS, 0, batch, layout);
	if (!err)
		err = aq_start(launch, move_kernel<T>, blocks, THREADS, 0, batch, layout);
	if (!err)
		err = aq_combine(launch, moved_batch(batch, layout), table, &layout.verdict->local);
	return err;
}

static u64 partition_max_count(const aq_batch &whole)
{
	return aq_div_up(MAX_ITEMS, whole.columns);
}

static size_t partition_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_carver carver = {};

	carve(carver, gpu, batch);
	return carver.next;
}

static cudaError_t partition_launch(const aq_launch &launch, const aq_batch &batch)
{
	return batch.size == 8 ? partition<u64>(launch, batch) : partition<u32>(launch, batch);
}

const aq_strategy aq_partition_strategy = {
	.id = AQ_STRATEGY_PARTITION,
	.max_count = partition_max_count,
	.scratch = partition_scratch,
	.launch = partition_launch,
};
