// SPDX-License-Identifier: MIT
/*
 * The way that suits every op: sort by row, then let one thread for each element
 * apply its run's operands in order. The whole block stages a tile of operands in
 * shared memory, so a long run goes at the pace of the op alone.
 *
 * A block owns the runs that start in the first seven eighths of its tile. The
 * last of them usually ends in the rest; if not, the block follows it to its end.
 * Where the average run is several tiles long, a block owns one key instead.
 */
#include "fold.cuh"
#include "lib/cuda/device/native.cuh"

constexpr u32 THREADS = AQ_RUN_THREADS;

/* Places where a tail could start. Few do, and only a block's last tail can be long. */
constexpr u32 TAILS_PER_BLOCK = 8;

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

/* Sixteen operands in registers. The loads are volatile, or the compiler would move them down to their use. */
struct operand_group {
	static constexpr u32 SIZE = 16;

	u32 v[SIZE];

	__device__ __forceinline__ void fetch(const u32 *from)
	{
#pragma unroll
		for (u32 n = 0; n < SIZE; n += 4)
			asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
				     : "=r"(v[n]), "=r"(v[n + 1]), "=r"(v[n + 2]), "=r"(v[n + 3])
				     : "r"((u32)__cvta_generic_to_shared(from + n)));
	}

	template <u32 TYPE>
	__device__ __forceinline__ u32 add_to(u32 m) const
	{
#pragma unroll
		for (u32 n = 0; n < SIZE; n++)
			m = step<ATOMICQ_OP_ADD, TYPE>(m, v[n], 0U);
		return m;
	}
};

/*
 * Most of a long float sum with no old values. One group is fetched while
 * another is added, so each add waits for nothing but the one before it. Returns
 * how many operands it has added.
 */
template <u32 TYPE>
AQ_DEVICE u32 sum_long(u32 &m, const u32 *v, u32 length)
{
	operand_group even, odd;
	u32 done = 0;

#pragma unroll 1
	for (; __cvta_generic_to_shared(v + done) % sizeof(uint4); done++)
		m = step<ATOMICQ_OP_ADD, TYPE>(m, v[done], 0U);
	even.fetch(v + done);
#pragma unroll 1
	for (; done + 3 * operand_group::SIZE <= length; done += 2 * operand_group::SIZE) {
		odd.fetch(v + done + operand_group::SIZE);
		m = even.add_to<TYPE>(m);
		even.fetch(v + done + 2 * operand_group::SIZE);
		m = odd.add_to<TYPE>(m);
	}
	m = even.add_to<TYPE>(m);
	return done + operand_group::SIZE;
}

/* Operands come to registers a few at a time, so that only the op waits for the one before. */
template <u32 OP, u32 TYPE, u32 OPERANDS, class T>
AQ_DEVICE T fold_as(T m, const stretch<T> &run)
{
	constexpr u32 AHEAD = sizeof(T) == 16 ? 4 : 8;
	u32 done = 0;

	if constexpr (OP == ATOMICQ_OP_ADD && (AQ_ON_FLOATS >> TYPE & 1) && sizeof(T) == 4) {
		if (!run.olds && run.length >= 128)
			done = sum_long<TYPE>(m, run.v, run.length);
	}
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

#define FOLD_TYPE(id, name, size, ...)                                                           \
	case ATOMICQ_##id:                                                                       \
		if constexpr ((TYPES >> ATOMICQ_##id & 1) && (size < 4 ? 4 : size) == sizeof(T)) \
			return fold_as<OP, ATOMICQ_##id, OPERANDS>(m, run);                      \
		break;

template <u32 OP, u32 TYPES, u32 OPERANDS, class T>
AQ_DEVICE T fold_op(u32 type, T m, const stretch<T> &run)
{
	switch (type) {
		AQ_TYPES(FOLD_TYPE)
	}
	return m;
}

#define FOLD_OP(id, name, operands, types, ...) \
	case ATOMICQ_OP_##id:                   \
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

/* A thread's cells of a tile lie in one column, at evenly spaced places. */
template <class T>
struct cells {
	static constexpr u32 COUNT = TILE<T> / THREADS;

	const struct tile &tile;
	u32 column;
	u32 first;
	u32 spacing;

	__device__ __forceinline__ cells(const struct tile &tile) : tile(tile)
	{
		const u32 thread = aq_thread_afresh();

		column = thread & ((1 << tile.column_bits) - 1);
		first = thread >> tile.column_bits;
		spacing = THREADS >> tile.column_bits;
	}

	__device__ __forceinline__ u32 place(u32 n) const
	{
		return first + n * spacing;
	}

	/* Cells outside the tile read its edge, which saves a branch around each load. */
	__device__ __forceinline__ u32 read(const u32 *sorted, u32 n) const
	{
		return sorted[tile.base + min(max(place(n), tile.begin), tile.end - 1)];
	}

	__device__ __forceinline__ u32 staged(u32 n) const
	{
		return column * tile.pitch + place(n);
	}
};

template <class Stored, class T, u32 N>
AQ_DEVICE void gather(u64 column, u64 stride, const u32 (&position)[N], T (&value)[N])
{
#pragma unroll
	for (u32 n = 0; n < N; n++)
		value[n] = T{ *aq_global<Stored>(column + position[n] * stride) };
}

template <class T>
AQ_DEVICE void stage_operands(const aq_batch &batch, const aq_sorted &sorted, const tile &tile,
			      u32 which, T *stage)
{
	const cells<T> cells(tile);
	const aq_array &array = batch.scatter.operand[which];
	const u64 column =
		aq_element(array, 0, tile.first_column + min(cells.column, tile.columns - 1));
	u32 payload[cells.COUNT];
	T value[cells.COUNT];

#pragma unroll
	for (u32 n = 0; n < cells.COUNT; n++)
		payload[n] = cells.read(sorted.payload, n);
	if (sorted.carried || !array.address) {
#pragma unroll
		for (u32 n = 0; n < cells.COUNT; n++)
			value[n] = sorted.carried ? T{ payload[n] } : aq_constant<T>(batch, which);
	} else if (aq_has_source(batch, which)) {
#pragma unroll
		for (u32 n = 0; n < cells.COUNT; n++)
			value[n] =
				aq_load<T>(column + aq_source_row(batch, payload[n]) * array.stride,
					   batch.size);
	} else if (sizeof(T) > 4 || batch.size == 4) {
		gather<T>(column, array.stride, payload, value);
	} else if (batch.size == 2) {
		gather<u16>(column, array.stride, payload, value);
	} else {
		gather<u8>(column, array.stride, payload, value);
	}
#pragma unroll
	for (u32 n = 0; n < cells.COUNT; n++)
		stage[cells.staged(n)] = value[n];
}

template <class T>
AQ_DEVICE void store_olds(const aq_batch &batch, const aq_sorted &sorted, const tile &tile,
			  const T *stage)
{
	const cells<T> cells(tile);

	if (cells.column >= tile.columns)
		return;
#pragma unroll 4
	for (u32 n = 0; n < cells.COUNT; n++) {
		const u32 key = cells.read(sorted.keys, n),
			  position = cells.read(sorted.payload, n);

		if (cells.place(n) >= tile.begin && cells.place(n) < tile.end && key < AQ_MAX_KEYS)
			aq_store(aq_element(batch.scatter.old, position,
					    tile.first_column + cells.column),
				 batch.size, stage[cells.staged(n)]);
	}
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

/* What each block takes. */
enum share {
	BY_TILE,
	BY_KEY,
	BY_TAIL
};

template <class T>
AQ_FN u32 tile_spacing(const aq_tiling &tiling, share share)
{
	const u32 span = TILE<T> >> tiling.column_bits;

	return share == BY_TAIL ? TAILS_PER_BLOCK * AQ_TAIL_PLACES : span - span / AQ_RUN_WARPS;
}

/* A bit for each multiple of AQ_TAIL_PLACES, from @base on, where a run's tail starts. */
AQ_DEVICE u32 find_tails(const aq_batch &batch, const aq_sorted &sorted, u32 base)
{
	const u32 place = base + aq_lane() * AQ_TAIL_PLACES;
	const u32 key = aq_lane() < TAILS_PER_BLOCK ? aq_key_at(batch, sorted, place) : AQ_NO_KEY;

	return __ballot_sync(AQ_ALL_LANES,
			     key < AQ_MAX_KEYS && aq_in_tail(batch, sorted, place, key) &&
				     (!place || sorted.keys[place - AQ_TAIL_PLACES] != key));
}

/* The first place whose key is at least @key. The whole block searches. */
AQ_DEVICE u32 find_key(const aq_batch &batch, const aq_sorted &sorted, u32 key)
{
	u32 place = 0;

	for (u32 step = THREADS * THREADS * THREADS; step; step /= THREADS) {
		const u64 last = place + (threadIdx.x + 1ULL) * step - 1;

		place += step * __syncthreads_count(last < batch.items && sorted.keys[last] < key);
	}
	return place;
}

/* Folds the runs that @tile owns or, with @resume, the rest of the one at its base. */
template <class T>
AQ_DEVICE void fold_from(const aq_batch &batch, const aq_sorted &sorted, tile tile, bool resume)
{
	extern __shared__ aq_b128 shared[];
	__shared__ u16 starts[TILE<T> + 1];
	T *const stage = (T *)shared;
	const u32 span = TILE<T> >> tile.column_bits;
	const bool olds = batch.scatter.old.address;

	for (bool one_run = false;; resume = true) {
		u32 runs = 1;

		if (one_run) {
			if (threadIdx.x < 2)
				starts[threadIdx.x] = threadIdx.x * span;
			__syncthreads();
		} else {
			const aq_runs found = aq_find_runs<TILE<T>>(batch, sorted, tile.base, span,
								    resume, starts);

			runs = resume ? 1 : found.early;
		}
		if (!runs)
			return;
		tile.begin = starts[0];
		tile.end = starts[runs];

		/* Read before the fold, so that the wait for them is hidden. */
		const u32 next = tile.base + tile.end;
		const u32 last_key = sorted.keys[next - 1];
		const u32 next_key = aq_key_at(batch, sorted, next);
		const u32 far_key = tile.end == span ? aq_key_at(batch, sorted, next + span - 1) :
						       AQ_NO_KEY;

		for_each_element(batch, sorted, tile, starts, runs,
				 [&](u64 address, u32, u32) { aq_prefetch(address); });
#pragma unroll 1
		for (u32 which = 0; which < aq_op_operands(batch.op); which++)
			stage_operands(batch, sorted, tile, which, stage + which * STAGE<T>);
		if (far_key == last_key && last_key < AQ_MAX_KEYS) {
			for (u32 place = threadIdx.x * 8; place < span; place += THREADS * 8)
				aq_prefetch(aq_address(sorted.payload + next + place));
		}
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
		one_run = far_key == last_key;
	}
}

template <class T>
static __global__ __launch_bounds__(THREADS,
				    4) void fold_kernel(const __grid_constant__ aq_batch batch,
							const aq_sorted sorted,
							const aq_tiling tiling, share share)
{
	const u32 number = blockIdx.x / tiling.groups;
	u32 base = number * tile_spacing<T>(tiling, share), left = 1;
	tile tile;

	tile.column_bits = tiling.column_bits;
	tile.first_column = blockIdx.x % tiling.groups << tiling.column_bits;
	tile.columns = batch.scatter.row - tile.first_column;
	tile.pitch = (TILE<T> >> tiling.column_bits) + 1;

	if (share == BY_TAIL) {
		left = find_tails(batch, sorted, base);
	} else if (share == BY_KEY) {
		base = find_key(batch, sorted, number);
		left = aq_key_at(batch, sorted, base) == number;
	}
	for (; left; left &= left - 1) {
		tile.base = base + (__ffs(left) - 1) * AQ_TAIL_PLACES;
		fold_from<T>(batch, sorted, tile, share != BY_TILE);
		__syncthreads();
	}
}

template <class T>
static cudaError_t start_fold(const aq_launch &launch, const aq_batch &batch,
			      const aq_sorted &sorted, share share = BY_TILE)
{
	const aq_tiling tiling = aq_tiling_of(batch);
	u32 blocks = aq_div_up(batch.items, tile_spacing<T>(tiling, share));

	/* The few blocks that find a run to follow would land unevenly on the multiprocessors. */
	if (share == BY_TILE && batch.keys <= blocks / 4) {
		share = BY_KEY;
		blocks = batch.keys;
	}
	return aq_start(launch, fold_kernel<T>, blocks * tiling.groups, THREADS,
			aq_op_operands(batch.op) * STAGE<T> * sizeof(T), batch, sorted, tiling,
			share);
}

cudaError_t aq_fold_tails(const aq_launch &launch, const aq_batch &batch, const aq_sorted &sorted)
{
	return start_fold<u32>(launch, batch, sorted, BY_TAIL);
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

const aq_kernels aq_fold_kernels = { .scratch = aq_scratch_of_sort_alone, .launch = fold_launch };
