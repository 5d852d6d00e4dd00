/* SPDX-License-Identifier: MIT */
/* How kernels read a batch's items, and reach its elements. */
#ifndef AQ_CUDA_SCATTER_ITEMS_CUH
#define AQ_CUDA_SCATTER_ITEMS_CUH

#include <type_traits>

#include "kernels.cuh"
#include "lib/cuda/device/native.cuh"
#include "lib/cuda/device/report.cuh"

typedef struct atomicq_pkt_value aq_b128;

/* T carries the element: u32 one of up to 4 bytes, u64 one of up to 8, and aq_b128 any. */
template <class T>
AQ_DEVICE T aq_load(u64 address, u32 size)
{
	if constexpr (sizeof(T) > 4) {
		if (size == sizeof(T))
			return *aq_global<T>(address);
		return T{ aq_load<std::conditional_t<sizeof(T) == 8, u32, u64>>(address, size) };
	} else {
		if (size == 4)
			return *aq_global<u32>(address);
		return size == 2 ? *aq_global<u16>(address) : *aq_global<u8>(address);
	}
}

template <class T>
AQ_DEVICE void aq_store(u64 address, u32 size, T value)
{
	if (size == sizeof(T))
		*aq_global<T>(address) = value;
	else if constexpr (sizeof(T) == 16)
		aq_store<u64>(address, size, value.lo);
	else if constexpr (sizeof(T) == 8)
		aq_store<u32>(address, size, value);
	else if (size == 2)
		*aq_global<u16>(address) = value;
	else
		*aq_global<u8>(address) = value;
}

AQ_DEVICE void aq_prefetch(u64 address)
{
	asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

AQ_DEVICE u64 aq_element(const aq_array &array, u32 i, u32 column)
{
	return array.address + i * array.stride + column * array.step;
}

AQ_DEVICE u64 aq_item_address(const aq_batch &batch, const aq_array &array, u32 item)
{
	if (batch.columns == 1)
		return aq_element(array, item, 0);
	return aq_element(array, item / batch.columns, item % batch.columns);
}

AQ_DEVICE u64 aq_key_address(const aq_batch &batch, u32 key)
{
	return batch.base + key * batch.unit;
}

template <class T>
AQ_DEVICE T aq_constant(const aq_batch &batch, u32 which)
{
	if constexpr (sizeof(T) == 16)
		return batch.scatter.constant[which];
	else
		return batch.scatter.constant[which].lo;
}

AQ_DEVICE_CALL u64 aq_source_row(const aq_batch &batch, u32 i)
{
	return aq_scatter_operand_row(&batch.scatter, 0, i);
}

AQ_DEVICE bool aq_has_source(const aq_batch &batch, u32 which)
{
	return !which && batch.scatter.source.address;
}

/* The address of the row of an operand array that position @i takes. */
AQ_DEVICE u64 aq_operand_row(const aq_batch &batch, u32 which, u32 i)
{
	const aq_array &array = batch.scatter.operand[which];

	return array.address +
	       (aq_has_source(batch, which) ? aq_source_row(batch, i) : i) * array.stride;
}

template <class T>
AQ_DEVICE T aq_operand(const aq_batch &batch, u32 which, u32 i, u32 column)
{
	const aq_array &array = batch.scatter.operand[which];

	if (!array.address)
		return aq_constant<T>(batch, which);
	return aq_load<T>(aq_operand_row(batch, which, i) + column * array.step, batch.size);
}

template <class Index, u32 N>
AQ_DEVICE void aq_unchecked_sources_as(const aq_scatter &scatter, const u32 (&i)[N], u64 (&row)[N])
{
#pragma unroll
	for (u32 n = 0; n < N; n++)
		row[n] = *aq_global<Index>(aq_element(scatter.source, i[n], 0));
}

AQ_DEVICE_CALL u64 aq_unchecked_source(const aq_scatter &scatter, u32 i)
{
	return aq_index_at(&scatter.source, scatter.source_type, i);
}

template <u32 N>
AQ_DEVICE void aq_unchecked_sources(const aq_scatter &scatter, const u32 (&i)[N], u64 (&row)[N])
{
	if (aq_index_size(scatter.source_type) == 8) {
		aq_unchecked_sources_as<u64>(scatter, i, row);
	} else if (scatter.source_type == ATOMICQ_INDEX_I32) {
		aq_unchecked_sources_as<s32>(scatter, i, row);
	} else if (scatter.source_type == ATOMICQ_INDEX_U32) {
		aq_unchecked_sources_as<u32>(scatter, i, row);
	} else {
#pragma unroll
		for (u32 n = 0; n < N; n++)
			row[n] = aq_unchecked_source(scatter, i[n]);
	}
}

/* As aq_operand_row(). */
template <u32 N>
AQ_DEVICE void aq_load_operand_rows(const aq_batch &batch, u32 which, const u32 (&i)[N],
				    u64 (&row)[N])
{
	const aq_array &array = batch.scatter.operand[which];

#pragma unroll
	for (u32 n = 0; n < N; n++)
		row[n] = i[n];
	if (aq_has_source(batch, which)) {
		aq_unchecked_sources(batch.scatter, i, row);
#pragma unroll
		for (u32 n = 0; n < N; n++)
			row[n] = row[n] < batch.scatter.source_rows ? row[n] : 0;
	}
#pragma unroll
	for (u32 n = 0; n < N; n++)
		row[n] = array.address + row[n] * array.stride;
}

AQ_DEVICE_CALL u32 aq_item_key(const aq_batch &batch, u32 item)
{
	const u32 i = item / batch.columns;
	u64 key = item % batch.columns * batch.column_weight - batch.window;

	if (item >= batch.items || !aq_scatter_live(&batch.scatter, i))
		return AQ_NO_KEY;
	if (aq_scatter_bad_source(&batch.scatter, i))
		return AQ_BAD_KEY;
	for (u32 axis = 0; axis < batch.scatter.axes; axis++) {
		const u64 k = aq_scatter_index(&batch.scatter, axis, i);

		if (k >= batch.scatter.size[axis])
			return AQ_BAD_KEY;
		key += k * batch.weight[axis];
	}
	return key < batch.keys ? key : AQ_NO_KEY;
}

/*
 * A thread's share of a tile is N items, STEP apart, from @first on. All N
 * loads are issued before any is used, with the choice of width outside the
 * loop; items past the batch's end read its last one, and get AQ_NO_KEY.
 */
template <class Stored, u32 STEP, class T, u32 N>
AQ_DEVICE void aq_stream(const aq_batch &batch, const aq_array &array, u32 first, T (&out)[N])
{
	if (array.stride == sizeof(Stored) && first + (N - 1) * STEP < batch.items) {
#pragma unroll
		for (u32 n = 0; n < N; n++)
			out[n] = __ldcs(aq_global<Stored>(array.address) + first + n * STEP);
		return;
	}
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		const u32 item = min(first + n * STEP, batch.items - 1);

		out[n] = __ldcs(aq_global<Stored>(aq_element(array, item, 0)));
	}
}

/* The position that an item belongs to. */
AQ_DEVICE u32 aq_item_position(const aq_batch &batch, u32 item)
{
	return __umulhi(2 * item, batch.reciprocal) >> batch.reciprocal_shift;
}

/* The rarer ways to load a thread's items take this many at a time, and return them in registers. */
constexpr u32 AQ_FEW = 4;

template <class T>
struct aq_few {
	T of[AQ_FEW];
};

AQ_DEVICE void aq_find_few(const aq_batch &batch, u32 first, u32 step, u32 (&i)[AQ_FEW],
			   u32 (&column)[AQ_FEW])
{
#pragma unroll
	for (u32 n = 0; n < AQ_FEW; n++) {
		const u32 item = min(first + n * step, batch.items - 1);

		i[n] = aq_item_position(batch, item);
		column[n] = item - i[n] * batch.columns;
	}
}

template <class Stored, class T, u32 N>
AQ_DEVICE void aq_gather_as(const u64 (&address)[N], T (&value)[N])
{
#pragma unroll
	for (u32 n = 0; n < N; n++)
		value[n] = *aq_global<Stored>(address[n]);
}

template <class T, u32 N>
AQ_DEVICE void aq_gather(const u64 (&address)[N], u32 size, T (&value)[N])
{
	if (sizeof(T) == 8 || size == 4)
		aq_gather_as<T>(address, value);
	else if (size == 2)
		aq_gather_as<u16>(address, value);
	else
		aq_gather_as<u8>(address, value);
}

template <class T>
AQ_DEVICE_CALL aq_few<T> aq_few_operands(const aq_batch &batch, u32 which, u32 first, u32 step)
{
	const aq_array &array = batch.scatter.operand[which];
	u32 i[AQ_FEW], column[AQ_FEW];
	u64 address[AQ_FEW];
	aq_few<T> few;

	for (T &each : few.of)
		each = aq_constant<T>(batch, which);
	if (!array.address)
		return few;
	aq_find_few(batch, first, step, i, column);
	aq_load_operand_rows(batch, which, i, address);
#pragma unroll
	for (u32 n = 0; n < AQ_FEW; n++)
		address[n] += column[n] * array.step;
	aq_gather(address, batch.size, few.of);
	return few;
}

/* Fills @out from what @load(first item) returns. */
template <u32 STEP, class T, u32 N, class Load>
AQ_DEVICE void aq_load_by_few(u32 first, T (&out)[N], Load load)
{
#pragma unroll
	for (u32 base = 0; base < N; base += AQ_FEW) {
		const aq_few<T> few = load(first + base * STEP);

#pragma unroll
		for (u32 n = base; n < N && n < base + AQ_FEW; n++)
			out[n] = few.of[n - base];
	}
}

/* T is u64 for elements of 8 bytes, and u32 for narrower ones. */
template <u32 STEP, class T, u32 N>
AQ_DEVICE void aq_load_operands(const aq_batch &batch, u32 which, u32 first, T (&value)[N])
{
	aq_array array = batch.scatter.operand[which];
	/* Rows that follow each other with no gap are one long array. */
	const bool tight = array.stride == array.step * batch.columns;

	if (batch.columns > 1)
		array.stride = array.step;
	if (!array.address) {
#pragma unroll
		for (u32 n = 0; n < N; n++)
			value[n] = aq_constant<T>(batch, which);
	} else if ((batch.columns > 1 && !tight) || aq_has_source(batch, which)) {
		aq_load_by_few<STEP>(first, value, [&](u32 item) {
			return aq_few_operands<T>(batch, which, item, STEP);
		});
	} else if (sizeof(T) == 8 || batch.size == 4) {
		aq_stream<T, STEP>(batch, array, first, value);
	} else if (batch.size == 2) {
		aq_stream<u16, STEP>(batch, array, first, value);
	} else {
		aq_stream<u8, STEP>(batch, array, first, value);
	}
}

#define AQ_PRODUCT_AS(id, ...) \
	case ATOMICQ_##id:     \
		return aq_native_float<ATOMICQ_##id, true>(v, w);

/* aq_op_term(), with the GPU's own float products. */
AQ_DEVICE_CALL u64 aq_term_of(const aq_batch &batch, u64 v, u64 w)
{
	if (batch.op == ATOMICQ_OP_MAD) {
		switch (batch.type) {
			AQ_FLOAT_TYPES(AQ_PRODUCT_AS)
		}
	}
	return aq_op_term(batch.op, batch.type, v, w);
}

AQ_DEVICE_CALL u64 aq_term_at(const aq_batch &batch, u32 i, u32 column)
{
	return aq_term_of(batch, aq_operand<u64>(batch, 0, i, column),
			  aq_operand<u64>(batch, 1, i, column));
}

template <class T>
AQ_DEVICE_CALL aq_few<T> aq_few_terms(const aq_batch &batch, u32 first, u32 step)
{
	const aq_few<T> w = aq_few_operands<T>(batch, 1, first, step);
	aq_few<T> few = aq_few_operands<T>(batch, 0, first, step);

#pragma unroll
	for (u32 n = 0; n < AQ_FEW; n++)
		few.of[n] = aq_term_of(batch, few.of[n], w.of[n]);
	return few;
}

/* For an op that combines. Negating would wait for the loads, so it is left to the caller. */
template <u32 STEP, class T, u32 N>
AQ_DEVICE void aq_load_terms(const aq_batch &batch, u32 first, T (&value)[N])
{
	if (batch.term != AQ_TERM_OTHER)
		return aq_load_operands<STEP>(batch, 0, first, value);
	aq_load_by_few<STEP>(first, value,
			     [&](u32 item) { return aq_few_terms<T>(batch, item, STEP); });
}

template <class Index, u32 STEP, u32 N>
AQ_DEVICE void aq_load_plain_keys(const aq_batch &batch, u32 first, u32 (&key)[N])
{
	std::common_type_t<Index, unsigned int> index[N];

	aq_stream<Index, STEP>(batch, batch.scatter.index[0], first, index);
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		key[n] = index[n] < batch.limit ? index[n] : AQ_BAD_KEY;
		if (first + n * STEP >= batch.items)
			key[n] = AQ_NO_KEY;
	}
}

template <class Index, u32 STEP, u32 N>
AQ_DEVICE void aq_load_row_keys(const aq_batch &batch, u32 first, u32 (&key)[N])
{
	const u32 weight = batch.weight[0], column_weight = batch.column_weight;
	Index index[N];

#pragma unroll
	for (u32 n = 0; n < N; n++) {
		const u32 item = min(first + n * STEP, batch.items - 1);
		const u32 i = aq_item_position(batch, item);

		index[n] = *aq_global<Index>(aq_element(batch.scatter.index[0], i, 0));
		key[n] = (item - i * batch.columns) * column_weight;
	}
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		key[n] = index[n] < batch.limit ? key[n] + (u32)index[n] * weight : AQ_BAD_KEY;
		if (first + n * STEP >= batch.items)
			key[n] = AQ_NO_KEY;
	}
}

/* AQ_BAD_KEY for each item whose source is bad, and else 0. */
AQ_DEVICE_CALL aq_few<u32> aq_check_few_sources(const aq_batch &batch, u32 first, u32 step)
{
	u32 i[AQ_FEW], column[AQ_FEW];
	u64 row[AQ_FEW];
	aq_few<u32> few;

	aq_find_few(batch, first, step, i, column);
	aq_unchecked_sources(batch.scatter, i, row);
#pragma unroll
	for (u32 n = 0; n < AQ_FEW; n++)
		few.of[n] = row[n] < batch.scatter.source_rows ? 0 : AQ_BAD_KEY;
	return few;
}

/* This waits for its loads, so load the operands first. */
template <u32 STEP, u32 N>
AQ_DEVICE void aq_load_keys(const aq_batch &batch, u32 first, u32 (&key)[N])
{
	const u32 size = aq_index_size(batch.scatter.index_type[0]);
	const bool singles = batch.plain && batch.columns == 1;

	if (singles && size == 8) {
		aq_load_plain_keys<u64, STEP>(batch, first, key);
	} else if (singles && size == 4) {
		aq_load_plain_keys<u32, STEP>(batch, first, key);
	} else if (singles && size == 2) {
		aq_load_plain_keys<u16, STEP>(batch, first, key);
	} else if (singles) {
		aq_load_plain_keys<u8, STEP>(batch, first, key);
	} else if (batch.plain && size == 8) {
		aq_load_row_keys<u64, STEP>(batch, first, key);
	} else if (batch.plain && size == 4) {
		aq_load_row_keys<u32, STEP>(batch, first, key);
	} else {
#pragma unroll
		for (u32 n = 0; n < N; n++)
			key[n] = aq_item_key(batch, first + n * STEP);
		return;
	}
	if (batch.scatter.source.address) {
		u32 bad[N];

		aq_load_by_few<STEP>(first, bad, [&](u32 item) {
			return aq_check_few_sources(batch, item, STEP);
		});
#pragma unroll
		for (u32 n = 0; n < N; n++)
			key[n] = max(key[n], bad[n]);
	}
}

template <class Stored, u32 N>
AQ_DEVICE void aq_load_elements_as(const aq_batch &batch, const u32 (&key)[N], u32 (&bits)[N])
{
#pragma unroll
	for (u32 n = 0; n < N; n++)
		bits[n] = key[n] < batch.keys ? *aq_global<Stored>(aq_key_address(batch, key[n])) :
						0;
}

/* They have 2 or 4 bytes. What is not one of the batch's keys gets 0. */
template <u32 N>
AQ_DEVICE void aq_load_elements(const aq_batch &batch, const u32 (&key)[N], u32 (&bits)[N])
{
	if (batch.size == 4)
		aq_load_elements_as<u32>(batch, key, bits);
	else
		aq_load_elements_as<u16>(batch, key, bits);
}

/* Counts the indices that are out of range, and gives their items an old value of 0. */
template <u32 STEP, u32 N>
AQ_DEVICE void aq_skip_bad_keys(const aq_batch &batch, u32 first, const u32 (&key)[N],
				aq_bad_indices &bad)
{
	u32 left = 0;

#pragma unroll
	for (u32 n = 0; n < N; n++)
		left |= (u32)(key[n] == AQ_BAD_KEY) << n;
	for (; left; left &= left - 1) {
		const u32 item = first + (__ffs(left) - 1) * STEP;

		if (item % batch.columns == 0)
			bad.note(batch.begin + item / batch.columns);
		if (batch.scatter.old.address)
			aq_store(aq_item_address(batch, batch.scatter.old, item), batch.size,
				 aq_b128{});
	}
}

/* For a block that takes one tile, and so can report its bad indices at once. */
template <u32 STEP, u32 N>
AQ_DEVICE void aq_load_checked_keys(const aq_batch &batch, u32 first, u32 (&key)[N])
{
	aq_bad_indices bad;

	aq_load_keys<STEP>(batch, first, key);
	aq_skip_bad_keys<STEP>(batch, first, key, bad);
	aq_report_bad(batch.report, bad);
}

/* If they are wanted. aq_skip_bad_keys() stores those of bad indices. */
template <u32 STEP, class T, u32 N>
AQ_DEVICE void aq_store_olds(const aq_batch &batch, u32 first, const u32 (&key)[N],
			     const T (&old)[N])
{
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (key[n] < AQ_MAX_KEYS && batch.scatter.old.address)
			__stcs(aq_global<T>(
				       aq_item_address(batch, batch.scatter.old, first + n * STEP)),
			       old[n]);
	}
}

AQ_DEVICE u32 aq_lane()
{
	return threadIdx.x % AQ_WARP;
}

AQ_DEVICE u32 aq_thread()
{
	return blockIdx.x * blockDim.x + threadIdx.x;
}

AQ_DEVICE u32 aq_warp_max(u32 value)
{
#if __CUDA_ARCH__ >= 800
	return __reduce_max_sync(AQ_ALL_LANES, value);
#else
	for (u32 distance = AQ_WARP / 2; distance; distance /= 2)
		value = max(value, __shfl_xor_sync(AQ_ALL_LANES, value, distance));
	return value;
#endif
}

/* The top @bits bits of a product with the golden ratio, which keeps neighbours apart. */
AQ_DEVICE u32 aq_hash(u32 key, u32 bits)
{
	return key * 0x9e3779b1 >> (32 - bits);
}

#endif /* AQ_CUDA_SCATTER_ITEMS_CUH */
