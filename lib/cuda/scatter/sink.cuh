/* SPDX-License-Identifier: MIT */
/* Joins a monoid's partial results into global memory, atomically. */
#ifndef AQ_CUDA_SCATTER_SINK_CUH
#define AQ_CUDA_SCATTER_SINK_CUH

#include "monoid.cuh"

enum aq_sink_kind {
	AQ_SINK_NATIVE,
	AQ_SINK_PAIRED, /* sums of 16-bit floats, two to an instruction */
	AQ_SINK_AS_INTEGERS, /* a min or a max of f32s */
	AQ_SINK_SWAPS,
};

/* Results go to @table, which is @target or its shadow. */
struct aq_sink {
	aq_table table;
	aq_table target;
	aq_sink_kind kind;
};

static inline aq_sink aq_sink_of(const aq_cuda_gpu &gpu, const aq_batch &batch,
				 const aq_table &table)
{
	const aq_monoid_kind monoid = aq_encoding_of(batch).kind;
	aq_sink sink = { table, aq_target_table(batch), AQ_SINK_SWAPS };

	if (table.native)
		sink.kind = AQ_SINK_NATIVE;
	else if (monoid == AQ_FADD && gpu.sm90)
		sink.kind = AQ_SINK_PAIRED;
	else if (monoid == AQ_MAX && table.type == ATOMICQ_F32)
		sink.kind = AQ_SINK_AS_INTEGERS;
	return sink;
}

AQ_DEVICE u64 aq_table_address(const aq_table &table, u32 key)
{
	return table.base + key * table.unit;
}

/*
 * The word around a table's last few bytes may reach past the allocation. No atomic is
 * narrower than half a word, so a byte there is updated under a lock.
 */
template <class M>
AQ_DEVICE void aq_join_at_end(const aq_table &table, u64 address, u32 value)
{
	static __device__ u32 lock;
	volatile u16 *half = aq_global<u16>(address);
	volatile u8 *byte = aq_global<u8>(address);

	while (table.size == 2) {
		const u16 seen = *half, result = M::apply(table, seen, value);

		if (result == seen || atomicCAS((u16 *)half, seen, result) == seen)
			return;
	}
	while (atomicCAS(&lock, 0, 1))
		__nanosleep(200);
	__threadfence();
	*byte = M::apply(table, *byte, value);
	__threadfence();
	atomicExch(&lock, 0);
}

template <class M, class T = typename M::T>
AQ_DEVICE_CALL void aq_join_by_swap(const aq_table &table, u32 key, T value)
{
	const u64 address = aq_table_address(table, key);
	const u32 offset = address % sizeof(T);
	T *word = aq_global<T>(address - offset);

	if constexpr (!M::wide) {
		if (address - offset + sizeof(T) > table.end)
			return aq_join_at_end<M>(table, address, value);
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
	const u64 address = aq_table_address(table, key);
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

AQ_DEVICE void aq_add_pair(u32 type, u64 address, u32 pair)
{
#if __CUDA_ARCH__ >= 900
	if (type == ATOMICQ_F16)
		asm volatile("red.global.add.noftz.f16x2 [%0], %1;" : : "l"(address), "r"(pair));
	else
		asm volatile("red.global.add.noftz.bf16x2 [%0], %1;" : : "l"(address), "r"(pair));
#else
	__trap(); /* no sink of such a GPU is paired */
#endif
}

/* The identity would leave no trace in a shadow table, though it does change a NaN's bits. */
template <class M, class T = typename M::T>
AQ_DEVICE bool aq_suits_atomic(T value)
{
	return M::kind == AQ_FADD && !M::wide ? aq_survives_flush(value) : value != M::identity;
}

/*
 * The functions below take a few items from each lane of a whole warp, so that no item waits for
 * the one before it. An item that they have dealt with gets AQ_NO_KEY.
 */

/* A zero or tiny f32 operand needs a swap loop, but seldom changes its element. */
template <class M, u32 N>
AQ_DEVICE void aq_drop_tiny(const aq_sink &sink, u32 *key, const u32 *value)
{
	/* A shadow table cannot tell what -0 would do to the target. */
	const bool direct = sink.table.base == sink.target.base;
	u32 seen[N], tiny = 0;

#pragma unroll
	for (u32 n = 0; n < N; n++)
		tiny |= (key[n] < AQ_MAX_KEYS && (direct || value[n] != M::identity)) << n;
	if (!tiny)
		return;
#pragma unroll
	for (u32 n = 0; n < N; n++)
		seen[n] = tiny >> n & 1 ?
				  __ldca(aq_global<u32>(aq_table_address(sink.table, key[n]))) :
				  0;
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (tiny >> n & 1 && M::join(seen[n], value[n]) == seen[n])
			key[n] = AQ_NO_KEY;
	}
}

template <class M, u32 N, class T>
AQ_DEVICE void aq_sink_natively(const aq_sink &sink, u32 *key, const T *value)
{
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (key[n] < AQ_MAX_KEYS && aq_suits_atomic<M>(value[n])) {
			aq_join_natively<M>(sink.table, key[n], value[n]);
			key[n] = AQ_NO_KEY;
		}
	}
	if constexpr (M::kind == AQ_FADD && !M::wide)
		aq_drop_tiny<M, N>(sink, key, value);
}

/* Whether the next lane has the other half of this one's word. If so, that lane loses its key. */
AQ_DEVICE bool aq_leads_pair(const aq_table &table, u32 &key)
{
	const bool leads = (__shfl_down_sync(AQ_ALL_LANES, key, 1) == key + 1) &
			   (key < AQ_MAX_KEYS) & (table.unit == 2) &
			   (aq_table_address(table, key) % 4 == 0);

	if (__ballot_sync(AQ_ALL_LANES, leads) << 1 >> aq_lane() & 1)
		key = AQ_NO_KEY;
	return leads;
}

/*
 * A lone half adds -0 to the other half of its word, which keeps its bits unless it is a NaN
 * other than the canonical one. The job itself makes no such NaN.
 */
template <class M, u32 N>
AQ_DEVICE void aq_sink_paired(const aq_table &table, u32 *key, const u32 *value)
{
	constexpr u32 MINUS_ZERO = 0x8000;
	const u32 inf = aq_float_inf(table.type == ATOMICQ_F16 ? ATOMICQ_F16 : ATOMICQ_BF16);
	u32 pair[N], other[N];

#pragma unroll
	for (u32 n = 0; n < N; n++) {
		const u64 address = aq_table_address(table, key[n]);
		const u32 half = M::decode(table, value[n]);
		const u32 next_half = __shfl_down_sync(AQ_ALL_LANES, half, 1);
		const bool leads = aq_leads_pair(table, key[n]);

		pair[n] = address % 4 ? half << 16 | MINUS_ZERO :
					(leads ? next_half : MINUS_ZERO) << 16 | half;
		other[n] = leads ? 0 : UINT16_MAX;
		if (key[n] < AQ_MAX_KEYS && !leads &&
		    (address ^ 2) - table.base < table.end - table.base)
			other[n] = __ldca(aq_global<u16>(address ^ 2));
	}
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (key[n] < AQ_MAX_KEYS &&
		    ((other[n] & ~MINUS_ZERO) <= inf || other[n] == MINUS_ZERO - 1)) {
			aq_add_pair(table.type, aq_table_address(table, key[n]) & ~3ULL, pair[n]);
			key[n] = AQ_NO_KEY;
		}
	}
}

/*
 * Floats compare as signed integers do, or if both are negative, as unsigned ones the other way
 * round. That may have kept or replaced a NaN wrongly, so an item that met one keeps its key.
 */
template <class M, u32 N>
AQ_DEVICE void aq_sink_as_integers(const aq_table &table, u32 *key, u32 *value)
{
	u32 old[N];

#pragma unroll
	for (u32 n = 0; n < N; n++) {
		u32 *const element = aq_global<u32>(aq_table_address(table, key[n]));
		const s32 bits = M::decode(table, value[n]);

		old[n] = bits;
		if (key[n] >= AQ_MAX_KEYS || value[n] == (u32)table.nan)
			continue;
		if (bits >= 0)
			old[n] = table.flip ? atomicMin((s32 *)element, bits) :
					      atomicMax((s32 *)element, bits);
		else
			old[n] = table.flip ? atomicMax(element, bits) : atomicMin(element, bits);
	}
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (isnan(__uint_as_float(old[n])))
			value[n] = M::join(value[n], table.nan);
		else
			key[n] = AQ_NO_KEY;
	}
}

template <class M, u32 N, class T>
AQ_DEVICE void aq_sink_by_swaps(const aq_table &table, u32 *key, const T *value)
{
	const auto word = [&](u32 n) { return aq_table_address(table, key[n]) & ~(sizeof(T) - 1); };
	T seen[N], expected[N];
	u32 left = 0;

#pragma unroll
	for (u32 n = 0; n < N; n++) {
		left |= (key[n] < AQ_MAX_KEYS && word(n) + sizeof(T) <= table.end) << n;
		seen[n] = left >> n & 1 ? __ldcg(aq_global<T>(word(n))) : 0;
	}
	while (__any_sync(AQ_ALL_LANES, left)) {
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			const u32 shift = aq_table_address(table, key[n]) % sizeof(T) * 8;
			const T before = seen[n] >> shift & (T)table.mask;
			const T change = before ^ M::apply(table, before, value[n]);

			expected[n] = seen[n];
			if (left >> n & 1 && change)
				seen[n] = atomicCAS(aq_global<T>(word(n)), expected[n],
						    expected[n] ^ change << shift);
		}
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (left >> n & 1 && seen[n] == expected[n]) {
				left &= ~(1 << n);
				key[n] = AQ_NO_KEY;
			}
		}
	}
}

template <class M, u32 N, class T>
AQ_DEVICE void aq_sink_some(const aq_sink &sink, u32 *key, T *value)
{
	if (sink.kind == AQ_SINK_NATIVE)
		return aq_sink_natively<M, N>(sink, key, value);
	if constexpr (M::kind == AQ_FADD && !M::wide) {
		if (sink.kind == AQ_SINK_PAIRED)
			return aq_sink_paired<M, N>(sink.table, key, value);
	}
	if constexpr (M::kind == AQ_MAX && !M::wide) {
		if (sink.kind == AQ_SINK_AS_INTEGERS)
			return aq_sink_as_integers<M, N>(sink.table, key, value);
	}
	aq_sink_by_swaps<M, N>(sink.table, key, value);
}

template <class M, u32 N, class T>
AQ_DEVICE void aq_sink_join(const aq_sink &sink, u32 (&key)[N], T (&value)[N])
{
	/* Products are swaps. Where threads have many, sending them together makes more fail. */
	constexpr bool SINGLY = (M::kind == AQ_MUL || M::kind == AQ_FMUL) && N > 4;
	constexpr u32 AT_ONCE = SINGLY ? 1 : N < 4 ? N : 4, REST = N % AT_ONCE;
	bool left = false;

#pragma unroll
	for (u32 n = 0; n < N - REST; n += AT_ONCE)
		aq_sink_some<M, AT_ONCE>(sink, key + n, value + n);
	if constexpr (REST > 0)
		aq_sink_some<M, REST>(sink, key + N - REST, value + N - REST);
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (value[n] == M::identity && !M::is_float && !sink.target.inf)
			key[n] = AQ_NO_KEY;
		left |= key[n] < AQ_MAX_KEYS;
	}
	if (!__any_sync(AQ_ALL_LANES, left))
		return;
#pragma unroll
	for (u32 n = 0; n < N; n++) {
		if (key[n] < AQ_MAX_KEYS)
			aq_join_by_swap<M>(value[n] == M::identity ? sink.target : sink.table,
					   key[n], value[n]);
	}
	__syncwarp();
}

template <class M, class T>
AQ_DEVICE_CALL void aq_sink_join_one(const aq_sink &sink, u32 key, T value)
{
	u32 keys[] = { key };
	T values[] = { value };

	aq_sink_join<M>(sink, keys, values);
}

#endif /* AQ_CUDA_SCATTER_SINK_CUH */
