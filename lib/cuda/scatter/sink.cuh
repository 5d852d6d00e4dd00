/* SPDX-License-Identifier: MIT */
/* Joins a monoid's partial results into global memory, atomically. */
#ifndef AQ_CUDA_SCATTER_SINK_CUH
#define AQ_CUDA_SCATTER_SINK_CUH

#include "monoid.cuh"

/* Results go to @table, which is @target or a stand-in for it. */
struct aq_sink {
	aq_table table;
	aq_table target;
};

/*
 * No atomic instruction is narrower than a word, and the word around a table's
 * last few bytes may reach past the allocation. Those take turns under a lock.
 */
template <class M>
AQ_DEVICE void aq_join_locked(const aq_table &table, u64 address, u32 value)
{
	static __device__ u32 lock;
	volatile u16 *half = aq_global<u16>(address);
	volatile u8 *byte = aq_global<u8>(address);

	while (atomicCAS(&lock, 0, 1))
		__nanosleep(200);
	__threadfence();
	if (table.size == 2)
		*half = M::apply(table, *half, value);
	else
		*byte = M::apply(table, *byte, value);
	__threadfence();
	atomicExch(&lock, 0);
}

template <class M, class T = typename M::T>
AQ_DEVICE_CALL void aq_join_by_swap(const aq_table &table, u32 key, T value)
{
	const u64 address = table.base + key * table.unit;
	const u32 offset = address % sizeof(T);
	T *word = aq_global<T>(address - offset);

	if constexpr (!M::wide) {
		if (address - offset + sizeof(T) > table.end)
			return aq_join_locked<M>(table, address, value);
	}
	for (T seen = *(volatile T *)word;;) {
		const T expected = seen, before = seen >> offset * 8 & (T)table.mask;
		const T change = before ^ M::apply(table, before, value);

		if (!change)
			return;
		seen = atomicCAS(word, expected, expected ^ change << offset * 8);
		if (seen == expected)
			return;
	}
}

template <class M, class T = typename M::T>
AQ_DEVICE void aq_join_natively(const aq_table &table, u32 key, T value)
{
	typedef std::make_signed_t<T> Signed;
	T *element = aq_global<T>(table.base + key * table.unit);
	const T flip = table.flip;

	if constexpr (M::kind == AQ_ADD) {
		atomicAdd(element, value);
	} else if constexpr (M::kind == AQ_XOR) {
		atomicXor(element, value);
	} else if constexpr (M::kind == AQ_OR) {
		if (flip)
			atomicAnd(element, ~value);
		else
			atomicOr(element, value);
	} else if constexpr (M::kind == AQ_MAX) {
		if (!flip)
			atomicMax(element, value);
		else if (flip == M::minus_zero)
			atomicMax((Signed *)element, (Signed)(value ^ flip));
		else if (flip == ~M::minus_zero)
			atomicMin((Signed *)element, (Signed)(value ^ flip));
		else
			atomicMin(element, ~value);
	} else if constexpr (M::kind == AQ_FADD && M::wide) {
		atomicAdd((double *)element, __longlong_as_double(value));
	} else if constexpr (M::kind == AQ_FADD) {
		atomicAdd((float *)element, __uint_as_float(value));
	}
}

template <class M, class T = typename M::T>
AQ_DEVICE void aq_sink_join(const aq_sink &sink, u32 key, T value)
{
	constexpr bool flushes = M::kind == AQ_FADD && !M::wide;

	if (value == M::identity) {
		/* It would leave no trace in a stand-in, but it does change a NaN's bits. */
		if (M::is_float || (M::kind == AQ_MAX && sink.target.inf))
			aq_join_by_swap<M>(sink.target, key, value);
	} else if (sink.table.native && (!flushes || aq_survives_flush(value))) {
		aq_join_natively<M>(sink.table, key, value);
	} else {
		aq_join_by_swap<M>(sink.table, key, value);
	}
}

#endif /* AQ_CUDA_SCATTER_SINK_CUH */
