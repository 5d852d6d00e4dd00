// SPDX-License-Identifier: MIT
/*
 * Exact sums of f64: sort by row, then one thread for each element totals its run in
 * core's accumulator, and rounds once. That rules out batches.
 *
 * Long runs are summed beforehand, in parallel, as a tree: a node on level n
 * covers FAN^n aligned places, and has a sum if they all hold one key. A thread
 * then takes the largest node that fits at each step along its run.
 */
#include "core/exact.h"
#include "sort.cuh"

constexpr u32 TYPE = ATOMICQ_F64;
constexpr u32 THREADS = AQ_RUN_THREADS;
constexpr u32 TILE = 2048;
constexpr u32 FAN_BITS = 6;
constexpr u32 MAX_LEVEL = 31 / FAN_BITS;

/* For each node and each column: the limbs, and then the flags. Level 0 is the operands. */
struct tree {
	s64 *sums[MAX_LEVEL + 1];
};

AQ_FN u32 node_words(u32 type)
{
	return aq_exact_limbs(type) + 1;
}

AQ_FN u32 node_span(u32 level)
{
	return 1U << level * FAN_BITS;
}

struct summer {
	const aq_batch &batch;
	const aq_sorted &sorted;
	const struct tree &tree;
	u32 column;

	__device__ __forceinline__ s64 *node(u32 level, u32 place) const
	{
		const u64 number = place >> level * FAN_BITS;

		return tree.sums[level] + (number * batch.scatter.row + column) * node_words(TYPE);
	}

	/* Whether a node on @level starts at @place, and holds nothing but its @key. */
	__device__ __forceinline__ bool has_node(u32 level, u32 place, u32 key) const
	{
		const u32 span = node_span(level);

		return place % span == 0 && span <= batch.items - place &&
		       sorted.keys[place + span - 1] == key;
	}

	__device__ __forceinline__ void add_node(aq_exact *sum, u32 level, u32 place) const
	{
		if (!level) {
			const u32 payload = sorted.payload[place];

			aq_exact_add(sum, TYPE,
				     batch.term == AQ_TERM_OPERAND ?
					     aq_operand<u64>(batch, 0, payload, column) :
					     aq_term_at(batch, payload, column));
			return;
		}

		const s64 *words = node(level, place);

		for (u32 n = 0; n < aq_exact_limbs(TYPE); n++)
			sum->limb[n] += words[n];
		sum->flags |= words[aq_exact_limbs(TYPE)];
		sum->first = 0;
		sum->end = aq_exact_limbs(TYPE);
	}
};

static __global__
__launch_bounds__(THREADS) void sum_nodes_kernel(const __grid_constant__ aq_batch batch,
						 const aq_sorted sorted,
						 const __grid_constant__ tree tree, u32 level)
{
	const u64 thread = (u64)blockIdx.x * THREADS + threadIdx.x;
	const u32 row = batch.scatter.row, number = thread / row;
	const summer summer = { batch, sorted, tree, (u32)(thread % row) };

	if (number >= batch.items / node_span(level))
		return;

	const u32 place = number * node_span(level), key = sorted.keys[place];
	s64 *words = summer.node(level, place);
	aq_exact sum;

	if (key >= AQ_MAX_KEYS || !summer.has_node(level, place, key))
		return;
	aq_exact_init(&sum, TYPE);
#pragma unroll 2
	for (u32 child = 0; child < node_span(1); child++)
		summer.add_node(&sum, level - 1, place + child * node_span(level - 1));
	for (u32 n = 0; n < aq_exact_limbs(TYPE); n++)
		words[n] = sum.limb[n];
	words[aq_exact_limbs(TYPE)] = sum.flags;
}

static __global__ __launch_bounds__(THREADS) void sum_runs_kernel(
	const __grid_constant__ aq_batch batch, const aq_sorted sorted,
	const __grid_constant__ tree tree, const aq_tiling tiling)
{
	__shared__ u16 starts[TILE + 1];
	const u32 span = TILE >> tiling.column_bits, base = blockIdx.x / tiling.groups * span;
	const u32 runs = aq_find_runs<TILE>(batch, sorted, base, span, false, starts).all;
	const u32 column = (blockIdx.x % tiling.groups << tiling.column_bits) +
			   (threadIdx.x & ((1 << tiling.column_bits) - 1));
	const summer summer = { batch, sorted, tree, column };
	u32 run = threadIdx.x >> tiling.column_bits;
	aq_exact sum;

	if (run >= runs || column >= batch.scatter.row)
		return;
	aq_exact_init(&sum, TYPE);
	for (; run < runs; run += THREADS >> tiling.column_bits) {
		u32 place = base + starts[run];
		const u32 key = sorted.keys[place];

		if (key >= AQ_MAX_KEYS)
			return;

		const u64 address = aq_key_address(batch, key) + column * batch.scatter.step;
		const u64 old = aq_load<u64>(address, aq_type_size(TYPE));

		do {
			u32 level = 0;

			while (level < MAX_LEVEL && summer.has_node(level + 1, place, key))
				level++;
			summer.add_node(&sum, level, place);
			place += node_span(level);
		} while (place < batch.items && sorted.keys[place] == key);
		aq_exact_add(&sum, TYPE, old);
		aq_store(address, aq_type_size(TYPE), aq_exact_take(&sum, TYPE));
	}
}

static u64 nr_nodes(const aq_batch &batch, u32 level)
{
	return batch.items / node_span(level) * batch.scatter.row;
}

static tree lay_out(aq_arena &arena, const aq_batch &batch)
{
	tree tree = {};

	arena.take<u8>(aq_sort_scratch(batch));
	for (u32 level = 1; level <= MAX_LEVEL; level++)
		tree.sums[level] = arena.take<s64>(nr_nodes(batch, level) * node_words(batch.type));
	return tree;
}

static cudaError_t exact_launch(const aq_launch &launch, const aq_batch &batch)
{
	aq_arena arena = { aq_address(launch.scratch) };
	const tree tree = lay_out(arena, batch);
	const aq_tiling tiling = aq_tiling_of(batch);
	const u32 tiles = aq_div_up(batch.items, TILE >> tiling.column_bits);
	aq_sorted sorted;
	cudaError_t err = batch.type == TYPE ? aq_sort(launch, batch, &sorted) :
					       cudaErrorInvalidValue;

	for (u32 level = 1; !err && level <= MAX_LEVEL && nr_nodes(batch, level); level++)
		err = aq_start(launch, sum_nodes_kernel, aq_div_up(nr_nodes(batch, level), THREADS),
			       THREADS, 0, batch, sorted, tree, level);
	if (!err)
		err = aq_start(launch, sum_runs_kernel, tiles * tiling.groups, THREADS, 0, batch,
			       sorted, tree, tiling);
	return err;
}

static size_t exact_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_arena arena = {};

	lay_out(arena, batch);
	return arena.next;
}

const aq_kernels aq_exact_kernels = { .scratch = exact_scratch, .launch = exact_launch };
