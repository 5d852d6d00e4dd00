/* SPDX-License-Identifier: MIT */
/* How kernels read a batch's items, and reach its elements. */
#ifndef AQ_CUDA_SCATTER_ITEMS_CUH
#define AQ_CUDA_SCATTER_ITEMS_CUH

#include <type_traits>

#include "kernels.cuh"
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

template <class T>
AQ_DEVICE T aq_operand(const aq_batch &batch, u32 which, u32 i, u32 column)
{
	const aq_array &array = batch.scatter.operand[which];

	if (!array.address)
		return aq_constant<T>(batch, which);
	return aq_load<T>(aq_element(array, i, column), batch.size);
}

AQ_DEVICE_CALL u32 aq_item_key(const aq_batch &batch, u32 item)
{
	const u32 i = item / batch.columns;
	u64 key = item % batch.columns * batch.column_weight - batch.window;

	if (item >= batch.items || !aq_scatter_live(&batch.scatter, i))
		return AQ_NO_KEY;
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
	const aq_array &array = batch.scatter.operand[which];

	if (!array.address) {
#pragma unroll
		for (u32 n = 0; n < N; n++)
			value[n] = aq_constant<T>(batch, which);
	} else if (batch.columns > 1) {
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

AQ_DEVICE_CALL u64 aq_item_term(const aq_batch &batch, u32 item)
{
	const u32 i = item / batch.columns, column = item % batch.columns;

	return aq_op_term(batch.op, batch.type, aq_operand<u64>(batch, 0, i, column),
			  aq_operand<u64>(batch, 1, i, column));
}

/* For an op that combines. Negating would wait for the loads, so it is left to the caller. */
template <u32 STEP, class T, u32 N>
AQ_DEVICE void aq_load_terms(const aq_batch &batch, u32 first, T (&value)[N])
{
	if (batch.term != AQ_TERM_OTHER)
		return aq_load_operands<STEP>(batch, 0, first, value);
#pragma unroll
	for (u32 n = 0; n < N; n++)
		value[n] = aq_item_term(batch, min(first + n * STEP, batch.items - 1));
}

template <class Index, u32 STEP, u32 N>
AQ_DEVICE void aq_load_plain_keys(const aq_batch &batch, u32 first, u32 (&key)[N])
{
	Index index[N];

	aq_stream<Index, STEP>(batch, batch.scatter.index[0], first, index);
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		key[n] = index[n] < batch.limit ? index[n] : AQ_BAD_KEY;
		if (first + n * STEP >= batch.items)
			key[n] = AQ_NO_KEY;
	}
}

/* This waits for its loads, so load the operands first. */
template <u32 STEP, u32 N>
AQ_DEVICE void aq_load_keys(const aq_batch &batch, u32 first, u32 (&key)[N])
{
	if (!batch.plain) {
#pragma unroll
		for (u32 n = 0; n < N; n++)
			key[n] = aq_item_key(batch, first + n * STEP);
	} else if (aq_index_size(batch.scatter.index_type[0]) == 4) {
		aq_load_plain_keys<u32, STEP>(batch, first, key);
	} else {
		aq_load_plain_keys<u64, STEP>(batch, first, key);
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
