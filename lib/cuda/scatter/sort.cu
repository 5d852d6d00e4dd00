// SPDX-License-Identifier: MIT
/*
 * Each index is read once, into a key in the scratch: changing it later changes nothing.
 * If the keys turn out to ascend, the passes of the sort do nothing.
 */
#include <cooperative_groups.h>

#include "radix.cuh"
#include "sort.cuh"

constexpr u32 THREADS = AQ_RADIX_THREADS, ITEMS = AQ_RADIX_ITEMS, TILE = AQ_RADIX_TILE;
constexpr u32 BLOCKS_PER_SM = 2;
constexpr u32 MAX_BLOCKS = THREADS;

struct sort {
	aq_radix_pass pass; /* the first */
	u32 *descends; /* for each block: whether a key in its share is below the one before */
	u32 passes;
	bool carried;

	/* Each block locates the tiles from its own first one to the next block's. */
	__device__ __forceinline__ u32 first_tile(u32 block) const
	{
		return (u64)pass.tiles * block / gridDim.x;
	}
};

AQ_DEVICE void store_tile(const aq_pairs &to, u32 first, const u32 (&key)[ITEMS],
			  const u32 (&payload)[ITEMS])
{
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		to.keys[first + n * THREADS] = key[n];
		to.payload[first + n * THREADS] = payload[n];
	}
}

/*
 * Stores the keys, and counts the digits of every pass. For as long as the keys ascend, they also go
 * to where the last pass would leave them.
 */
AQ_DEVICE void locate(const aq_batch &batch, const sort &sort,
		      aq_digit_counts (&seen)[AQ_MAX_PASSES])
{
	const u32 begin = sort.first_tile(blockIdx.x), end = sort.first_tile(blockIdx.x + 1);
	aq_bad_indices bad;
	bool ascends = true;

	for (u32 n = 0; n < sort.passes && threadIdx.x < AQ_DIGITS; n++)
		seen[n].of[threadIdx.x] = 0;
	__syncthreads();
	for (u32 tile = begin; tile < end; tile++) {
		const u32 first = tile * TILE + threadIdx.x;
		u32 key[ITEMS], payload[ITEMS];
		bool descends = false;

#pragma unroll
		for (u32 n = 0; n < ITEMS; n++)
			payload[n] = first + n * THREADS;
		if (sort.carried)
			aq_load_operands<THREADS>(batch, 0, first, payload);
		aq_load_keys<THREADS>(batch, first, key);
		store_tile(sort.pass.from, first, key, payload);
		aq_skip_bad_keys<THREADS>(batch, first, key, bad);
		for (u32 n = 0; n < sort.passes; n++) {
			const aq_radix_pass pass = sort.pass.later(n);

			if (pass.has_digit())
				pass.published[tile].of[threadIdx.x] = 0;
#pragma unroll
			for (u32 item = 0; item < ITEMS; item++)
				atomicAdd(&seen[n].of[pass.digit(key[item])], 1);
		}
		if (!ascends)
			continue;
		if (sort.passes % 2)
			store_tile(sort.pass.to, first, key, payload);
		__syncthreads();
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++) {
			if (first + n * THREADS > begin * TILE)
				descends |= sort.pass.from.keys[first + n * THREADS - 1] > key[n];
		}
		ascends = !__syncthreads_or(descends);
	}
	if (threadIdx.x == 0)
		sort.descends[blockIdx.x] = !ascends;
	aq_report_bad(batch.report, bad);
}

/* Between locate() and the second pass, which overwrites the keys. */
AQ_DEVICE bool keys_ascend(const sort &sort)
{
	bool descends = false;

	if (threadIdx.x < gridDim.x) {
		const u32 *const edge = sort.pass.from.keys + sort.first_tile(threadIdx.x) * TILE;

		descends = __ldcg(&sort.descends[threadIdx.x]) |
			   (threadIdx.x && __ldcg(edge - 1) > __ldcg(edge));
	}
	return !__syncthreads_or(descends);
}

/* A lone tile has no use for the totals, and so saves the waits that they take. */
AQ_DEVICE void locate_together(const aq_batch &batch, const sort &sort,
			       aq_digit_counts (&seen)[AQ_MAX_PASSES])
{
	const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
	cooperative_groups::grid_group::arrival_token cleared = {};

	for (u32 n = 0; n < sort.passes && !blockIdx.x && sort.pass.has_digit(); n++)
		sort.pass.totals[n].of[threadIdx.x] = 0;
	if (sort.pass.tiles > 1)
		cleared = grid.barrier_arrive();
	locate(batch, sort, seen);
	if (sort.pass.tiles == 1)
		return;
	grid.barrier_wait(std::move(cleared));
	for (u32 n = 0; n < sort.passes && sort.pass.has_digit(); n++)
		atomicAdd(&sort.pass.totals[n].of[threadIdx.x], seen[n].of[threadIdx.x]);
}

AQ_DEVICE void await_all_blocks()
{
	if (gridDim.x == 1)
		__syncthreads();
	else
		cooperative_groups::this_grid().sync();
}

static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void sort_kernel(const __grid_constant__ aq_batch batch,
							   const __grid_constant__ sort sort)
{
	__shared__ union {
		aq_digit_counts seen[AQ_MAX_PASSES];
		aq_radix_mover mover;
	} shared;

	locate_together(batch, sort, shared.seen);
	await_all_blocks();
	if (keys_ascend(sort)) {
		if (aq_thread() == 0)
			aq_report_strategy(batch.report, AQ_STRATEGY_ASCENDING);
		return;
	}
	for (u32 n = 0; n < sort.passes; n++) {
		if (n)
			await_all_blocks();
		shared.mover.move(sort.pass.later(n));
	}
}

/* A row may be too long for the one thread that found its index to be bad. */
static __global__ void zero_bad_rows_kernel(const __grid_constant__ aq_batch batch,
					    const aq_sorted sorted)
{
	const u32 row = batch.scatter.row, place = aq_thread() / row;

	if (place < batch.items && sorted.keys[place] == AQ_BAD_KEY)
		aq_store(aq_element(batch.scatter.old, sorted.payload[place], aq_thread() % row),
			 batch.size, aq_b128{});
}

static sort lay_out(aq_arena &arena, const aq_batch &batch)
{
	const u32 bits = max(aq_bit_length(batch.keys - 1), 1U);
	sort sort = {};

	sort.pass.tiles = aq_div_up(batch.items, TILE);
	sort.passes = aq_div_up(bits, AQ_MAX_DIGIT_BITS);
	sort.pass.bits = aq_div_up(bits, sort.passes);
	sort.carried = aq_batch_carries_operands(&batch);
	for (aq_pairs *pairs : { &sort.pass.from, &sort.pass.to }) {
		pairs->keys = arena.take<u32>((size_t)sort.pass.tiles * TILE);
		pairs->payload = arena.take<u32>((size_t)sort.pass.tiles * TILE);
	}
	sort.pass.totals = arena.take<aq_digit_counts>(sort.passes);
	sort.pass.items = aq_round_up(batch.items, AQ_WARP * ITEMS);
	sort.pass.published = arena.take<aq_digit_counts>(sort.passes * sort.pass.tiles);
	sort.descends = arena.take<u32>(MAX_BLOCKS);
	return sort;
}

size_t aq_sort_scratch(const aq_batch &batch)
{
	aq_arena arena = {};

	lay_out(arena, batch);
	return arena.next;
}

cudaError_t aq_sort(const aq_launch &launch, const aq_batch &batch, aq_sorted *sorted)
{
	const aq_gpu &gpu = *launch.gpu;
	/* The blocks must all fit. Those of a short sort leave room for other streams. */
	const bool fills = batch.items > gpu.tuning->short_sort_max_items &&
			   gpu.shared_bytes >= BLOCKS_PER_SM * sizeof(aq_radix_mover);
	const u32 most = min(gpu.multiprocessors * (fills ? BLOCKS_PER_SM : 1), MAX_BLOCKS);
	aq_arena arena = { aq_address(launch.scratch) };
	const sort sort = lay_out(arena, batch);
	const aq_pairs &result = sort.passes % 2 ? sort.pass.to : sort.pass.from;
	const cudaError_t err = aq_start_together(launch, sort_kernel, min(sort.pass.tiles, most),
						  THREADS, batch, sort);

	*sorted = { result.keys, result.payload, sort.carried };
	if (err || !batch.scatter.old.address || batch.scatter.row == 1)
		return err;
	return aq_start(launch, zero_bad_rows_kernel,
			aq_div_up(batch.scatter.count * batch.scatter.row, THREADS), THREADS, 0,
			batch, *sorted);
}
