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

AQ_DEVICE_CALL u64 aq_item_operand(const aq_batch &batch, u32 which, u32 item)
{
	return aq_operand<u64>(batch, which, item / batch.columns, item % batch.columns);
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
#pragma unroll
		for (u32 n = 0; n < N; n++)
			value[n] = aq_item_operand(batch, which,
						   min(first + n * STEP, batch.items - 1));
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
AQ_DEVICE_CALL u64 aq_term_at(const aq_batch &batch, u32 i, u32 column)
{
	const u64 v = aq_operand<u64>(batch, 0, i, column),
		  w = aq_operand<u64>(batch, 1, i, column);

	if (batch.op == ATOMICQ_OP_MAD) {
		switch (batch.type) {
			AQ_FLOAT_TYPES(AQ_PRODUCT_AS)
		}
	}
	return aq_op_term(batch.op, batch.type, v, w);
}

/* The position that an item belongs to. */
AQ_DEVICE u32 aq_item_position(const aq_batch &batch, u32 item)
{
	return __umulhi(2 * item, batch.reciprocal) >> batch.reciprocal_shift;
}

/* For an op that combines. Negating would wait for the loads, so it is left to the caller. */
template <u32 STEP, class T, u32 N>
AQ_DEVICE void aq_load_terms(const aq_batch &batch, u32 first, T (&value)[N])
{
	if (batch.term != AQ_TERM_OTHER)
		return aq_load_operands<STEP>(batch, 0, first, value);
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		const u32 item = min(first + n * STEP, batch.items - 1);
		const u32 i = aq_item_position(batch, item);

		value[n] = aq_term_at(batch, i, item - i * batch.columns);
	}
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
	}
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

AQ_DEVICE u32 aq_lane()
{
	return threadIdx.x % AQ_WARP;
}

AQ_DEVICE u32 aq_thread()
{
	return blockIdx.x * blockDim.x + threadIdx.x;
}

/* The top @bits bits of a product with the golden ratio, which keeps neighbours apart. */
AQ_DEVICE u32 aq_hash(u32 key, u32 bits)
{
	return key * 0x9e3779b1 >> (32 - bits);
}

#endif /* AQ_CUDA_SCATTER_ITEMS_CUH */
