// SPDX-License-Identifier: MIT
/*
 * The way that suits every op: sort by row, then let one thread for each element
 * apply its run's operands in order. The whole block stages a tile of operands in
 * shared memory, so a long run goes at the pace of the op alone.
 *
 * A block owns the runs that start in the first seven eighths of its tile. The
 * last of them usually ends in the rest; if not, the block follows it to its end.
 */
#include "choose.cuh"
#include "native.cuh"
#include "sort.cuh"

constexpr u32 THREADS = AQ_RUN_THREADS;

/* T is u32 for elements of up to 4 bytes, else their own size. */
template <class T>
constexpr u32 TILE = 16384 / sizeof(T);

/* Each column's operands lie in a line, padded by one against bank conflicts. */
template <class T>
constexpr u32 STAGE = TILE<T> + AQ_WARP;

/* A stretch of one run in one column. Old values replace @v if they are wanted. */
template <class T>
struct stretch {
	T *v;
	const T *w;
	u32 length;
	bool olds;
};

template <u32 OP, u32 TYPE, class T>
AQ_DEVICE T step(T m, T v, T w)
{
	if constexpr (TYPE == ATOMICQ_B128)
		return aq_op_apply_value(OP, TYPE, m, v, w);
	else
		return aq_native_apply<OP, TYPE>(m, v, w);
}

/* Operands come to registers a few at a time, so that only the op waits for the one before. */
template <u32 OP, u32 TYPE, u32 OPERANDS, class T>
AQ_DEVICE T fold_as(T m, const stretch<T> &run)
{
	constexpr bool float_sum = (AQ_ON_FLOATS >> TYPE & 1) && OP == ATOMICQ_OP_ADD;
	constexpr u32 AHEAD = float_sum && sizeof(T) == 4 ? 32 : 32 / sizeof(T);
	u32 done = 0;

#pragma unroll 1
	for (; done + AHEAD <= run.length; done += AHEAD) {
		T v[AHEAD], w[AHEAD] = {};

#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			v[n] = run.v[done + n];
			if (OPERANDS == 2)
				w[n] = run.w[done + n];
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (run.olds)
				run.v[done + n] = m;
			m = step<OP, TYPE>(m, v[n], w[n]);
		}
	}
#pragma unroll 1
	for (; done < run.length; done++) {
		const T old = m;

		m = step<OP, TYPE>(m, run.v[done], OPERANDS == 2 ? run.w[done] : T{});
		run.v[done] = old;
	}
	return m;
}

#define FOLD_TYPE(id, name, size)                                                        \
	case ATOMICQ_##id:                                                               \
		if constexpr ((TYPES & AQ_ON(id)) && (size < 4 ? 4 : size) == sizeof(T)) \
			return fold_as<OP, ATOMICQ_##id, OPERANDS>(m, run);              \
		break;

template <u32 OP, u32 TYPES, u32 OPERANDS, class T>
AQ_DEVICE T fold_op(u32 type, T m, const stretch<T> &run)
{
	switch (type) {
		AQ_TYPES(FOLD_TYPE)
	}
	return m;
}

#define FOLD_OP(id, name, operands, types, commutes, result) \
	case ATOMICQ_OP_##id:                                \
		return fold_op < ATOMICQ_OP_##id, operands ? types : 0, operands > (type, m, run);

template <class T>
AQ_DEVICE T fold(u32 op, u32 type, T m, const stretch<T> &run)
{
	switch (op) {
		AQ_OPS(FOLD_OP)
	}
	return m;
}

/* The places from @begin to @end, counted from @base, of some columns. */
struct tile {
	u32 base;
	u32 begin;
	u32 end;
	u32 column_bits;
	u32 first_column;
	u32 columns;
	u32 pitch;
};

/* Calls @visit(n, place, column) for each of this thread's cells of @tile. */
template <class T, class Visit>
AQ_DEVICE void for_each_cell(const tile &tile, Visit visit)
{
	const u32 column = threadIdx.x & ((1 << tile.column_bits) - 1);

#pragma unroll
	for (u32 n = 0; n < TILE<T> / THREADS; n++) {
		const u32 place = (n * THREADS + threadIdx.x) >> tile.column_bits;

		if (place >= tile.begin && place < tile.end && column < tile.columns)
			visit(n, place, column);
	}
}

template <class T>
AQ_DEVICE void stage_operands(const aq_batch &batch, const aq_sorted &sorted, const tile &tile,
			      u32 which, T *stage)
{
	u32 payload[TILE<T> / THREADS];
	T value[TILE<T> / THREADS];

	for_each_cell<T>(tile, [&](u32 n, u32 place, u32) {
		payload[n] = sorted.payload[tile.base + place];
		value[n] = T{ payload[n] };
	});
	if (!sorted.carried) {
		for_each_cell<T>(tile, [&](u32 n, u32, u32 column) {
			value[n] =
				aq_operand<T>(batch, which, payload[n], tile.first_column + column);
		});
	}
	for_each_cell<T>(tile, [&](u32 n, u32 place, u32 column) {
		stage[column * tile.pitch + place] = value[n];
	});
}

template <class T>
AQ_DEVICE void store_olds(const aq_batch &batch, const aq_sorted &sorted, const tile &tile,
			  const T *stage)
{
	u32 key[TILE<T> / THREADS], position[TILE<T> / THREADS];

	for_each_cell<T>(tile, [&](u32 n, u32 place, u32) {
		key[n] = sorted.keys[tile.base + place];
		position[n] = sorted.payload[tile.base + place];
	});
	for_each_cell<T>(tile, [&](u32 n, u32 place, u32 column) {
		if (key[n] < AQ_MAX_KEYS)
			aq_store(aq_element(batch.scatter.old, position[n],
					    tile.first_column + column),
				 batch.size, stage[column * tile.pitch + place]);
	});
}

/* Calls @visit(address, run, column) for each of this thread's elements of the target. */
template <class Visit>
AQ_DEVICE void for_each_element(const aq_batch &batch, const aq_sorted &sorted, const tile &tile,
				const u16 *starts, u32 runs, Visit visit)
{
	const u32 column = threadIdx.x & ((1 << tile.column_bits) - 1);
	const u64 offset = (tile.first_column + column) * batch.scatter.step;

	for (u32 run = threadIdx.x >> tile.column_bits; run < runs && column < tile.columns;
	     run += THREADS >> tile.column_bits) {
		const u32 key = sorted.keys[tile.base + starts[run]];

		if (key < AQ_MAX_KEYS)
			visit(aq_key_address(batch, key) + offset, run, column);
	}
}

template <class T>
static __global__
__launch_bounds__(THREADS, 4) void fold_kernel(const __grid_constant__ aq_batch batch,
					       const aq_sorted sorted, const aq_tiling tiling)
{
	extern __shared__ aq_b128 shared[];
	__shared__ u16 starts[TILE<T> + 1];
	T *const stage = (T *)shared;
	const u32 span = TILE<T> >> tiling.column_bits;
	const bool olds = batch.scatter.old.address;
	tile tile;

	tile.base = blockIdx.x / tiling.groups * (span - span / AQ_RUN_WARPS);
	tile.column_bits = tiling.column_bits;
	tile.first_column = blockIdx.x % tiling.groups << tiling.column_bits;
	tile.columns = batch.scatter.row - tile.first_column;
	tile.pitch = span + 1;

	for (bool resume = false;; resume = true) {
		const aq_runs found =
			aq_find_runs<TILE<T>>(batch, sorted, tile.base, span, resume, starts);
		const u32 runs = resume ? 1 : found.early;

		if (!runs)
			return;
		tile.begin = starts[0];
		tile.end = starts[runs];

		/* Read before the fold, so that the wait for them is hidden. */
		const u32 next = tile.base + tile.end;
		const u32 last_key = sorted.keys[next - 1];
		const u32 next_key = next < batch.items ? sorted.keys[next] : AQ_NO_KEY;

		for_each_element(batch, sorted, tile, starts, runs, [&](u64 address, u32, u32) {
			asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
		});
#pragma unroll 1
		for (u32 which = 0; which < aq_op_operands(batch.op); which++)
			stage_operands(batch, sorted, tile, which, stage + which * STAGE<T>);
		__syncthreads();

		for_each_element(
			batch, sorted, tile, starts, runs, [&](u64 address, u32 run, u32 column) {
				T *v = stage + column * tile.pitch + starts[run];
				const stretch<T> stretch = { v, v + STAGE<T>,
							     (u32)(starts[run + 1] - starts[run]),
							     olds };

				aq_store(address, batch.size,
					 fold(batch.op, batch.type, aq_load<T>(address, batch.size),
					      stretch));
			});
		__syncthreads();
		if (olds)
			store_olds(batch, sorted, tile, stage);

		if (next_key != last_key || last_key >= AQ_MAX_KEYS)
			return;
		tile.base = next;
	}
}

template <class T>
static cudaError_t start_fold(const aq_launch &launch, const aq_batch &batch,
			      const aq_sorted &sorted)
{
	const aq_tiling tiling = aq_tiling_of(batch);
	const u32 span = TILE<T> >> tiling.column_bits;
	const u32 tiles = aq_div_up(batch.items, span - span / AQ_RUN_WARPS);

	return aq_start(launch, fold_kernel<T>, tiles * tiling.groups, THREADS,
			aq_op_operands(batch.op) * STAGE<T> * sizeof(T), batch, sorted, tiling);
}

static size_t fold_scratch(const aq_gpu &, const aq_batch &batch)
{
	return aq_sort_scratch(batch);
}

static cudaError_t fold_launch(const aq_launch &launch, const aq_batch &batch)
{
	aq_sorted sorted;
	const cudaError_t err = aq_sort(launch, batch, &sorted);

	if (err)
		return err;
	if (batch.size == 16)
		return start_fold<aq_b128>(launch, batch, sorted);
	return batch.size == 8 ? start_fold<u64>(launch, batch, sorted) :
				 start_fold<u32>(launch, batch, sorted);
}

const aq_strategy aq_fold_strategy = {
	.id = AQ_STRATEGY_FOLD,
	.row_keys = true,
	.max_count = aq_sort_max_count,
	.scratch = fold_scratch,
	.launch = fold_launch,
};
