/* SPDX-License-Identifier: MIT */
/* Joins a monoid's partial results into global memory, atomically. */
#ifndef AQ_CUDA_SCATTER_SINK_CUH
#define AQ_CUDA_SCATTER_SINK_CUH

#include "monoid.cuh"

/* Results go to @table, which is @target or its shadow. */
struct aq_sink {
	aq_table table;
	aq_table target;
	bool paired; /* 16-bit floats may be added two to an instruction */
};

/*
 * No atomic instruction is narrower than a word, and the word around a table's
 * last few bytes may reach past the allocation. Those are updated under a lock.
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

/*
 * An atomic that yields nothing. The compiler makes these by itself only in
 * kernels that have no fence, and the other kind is a third slower.
 */
#define AQ_RED(op, type32, type64)                                        \
	do {                                                              \
		if constexpr (M::wide)                                    \
			asm volatile("red.global." op type64 " [%0], %1;" \
				     :                                    \
				     : "l"(address), "l"((u64)value));    \
		else                                                      \
			asm volatile("red.global." op type32 " [%0], %1;" \
				     :                                    \
				     : "l"(address), "r"(value));         \
	} while (0)

template <class M, class T = typename M::T>
AQ_DEVICE void aq_join_natively(const aq_table &table, u32 key, T value)
{
	const u64 address = table.base + key * table.unit;
	const T flip = table.flip;

	if constexpr (M::kind == AQ_ADD) {
		AQ_RED("add", ".u32", ".u64");
	} else if constexpr (M::kind == AQ_FADD) {
		AQ_RED("add", ".f32", ".f64");
	} else if constexpr (M::kind == AQ_XOR) {
		AQ_RED("xor", ".b32", ".b64");
	} else if constexpr (M::kind == AQ_OR) {
		value ^= flip;
		if (flip)
			AQ_RED("and", ".b32", ".b64");
		else
			AQ_RED("or", ".b32", ".b64");
	} else if constexpr (M::kind == AQ_MAX) {
		value ^= flip;
		if (!flip)
			AQ_RED("max", ".u32", ".u64");
		else if (flip == M::minus_zero)
			AQ_RED("max", ".s32", ".s64");
		else if (flip == ~M::minus_zero)
			AQ_RED("min", ".s32", ".s64");
		else
			AQ_RED("min", ".u32", ".u64");
	} else {
		static_assert(M::kind == AQ_MUL || M::kind == AQ_FMUL, "only these have no atomic");
	}
}

/*
 * Adds a 16-bit float, and -0 to the other half of its word. That half keeps its
 * bits unless it is a NaN, and a NaN that the job makes meanwhile keeps them too.
 */
template <class M>
AQ_DEVICE_CALL void aq_join_paired(const aq_table &table, u32 key, u32 value)
{
#if __CUDA_ARCH__ >= 900
	const u64 element = table.base + key * table.unit, address = element & ~3ULL;
	const u32 shift = element % 4 * 8;
	const u32 inf = aq_float_inf(table.type == ATOMICQ_F16 ? ATOMICQ_F16 : ATOMICQ_BF16);

	if (address < table.base || address + 4 > table.end ||
	    (*(volatile u32 *)aq_global<u32>(address) >> (16 - shift) & 0x7fff) > inf)
		return aq_join_by_swap<M>(table, key, value);

	value = M::decode(table, value) << shift | 0x80000000 >> shift;
	if (table.type == ATOMICQ_F16)
		AQ_RED("add.noftz", ".f16x2", "");
	else
		AQ_RED("add.noftz", ".bf16x2", "");
#else
	aq_join_by_swap<M>(table, key, value);
#endif
}

/* The identity would leave no trace in a shadow table, though it does change a NaN's bits. */
template <class M, class T = typename M::T>
AQ_DEVICE bool aq_suits_atomic(T value)
{
	return M::kind == AQ_FADD && !M::wide ? aq_survives_flush(value) : value != M::identity;
}

template <class M, class T = typename M::T>
AQ_DEVICE void aq_sink_join(const aq_sink &sink, u32 key, T value)
{
	if (sink.table.native && aq_suits_atomic<M>(value))
		return aq_join_natively<M>(sink.table, key, value);
	if (value == M::identity) {
		if (M::is_float || (M::kind == AQ_MAX && sink.target.inf))
			aq_join_by_swap<M>(sink.target, key, value);
		return;
	}
	if constexpr (M::kind == AQ_FADD && !M::wide) {
		if (sink.paired)
			return aq_join_paired<M>(sink.table, key, value);
	}
	aq_join_by_swap<M>(sink.table, key, value);
}

#endif /* AQ_CUDA_SCATTER_SINK_CUH */
