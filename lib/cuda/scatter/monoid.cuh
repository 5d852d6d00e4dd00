/* SPDX-License-Identifier: MIT */
/*
 * Each way to combine that may be regrouped is one of seven monoids on 32 or 64 bits, once
 * its elements are encoded: and is or on complements, each min and max is an
 * unsigned max, and narrow floats are carried as f32. Kernels are compiled for
 * each monoid, and get the encoding at run time.
 */
#ifndef AQ_CUDA_SCATTER_MONOID_CUH
#define AQ_CUDA_SCATTER_MONOID_CUH

#include "items.cuh"
#include "lib/cuda/device/native.cuh"

enum aq_monoid_kind {
	AQ_ADD,
	AQ_MUL,
	AQ_OR,
	AQ_XOR,
	AQ_MAX,
	AQ_FADD,
	AQ_FMUL
};

/**
 * struct aq_table - elements in global memory, and how a monoid sees them
 * @base: the address of key 0
 * @unit: bytes from one key to the next
 * @end: the address just past the last element
 * @type: enum atomicq_type
 * @size: of an element
 * @native: one atomic instruction can do the monoid's work there
 * @mask: an element's bits
 * @sign: the highest of them
 * @flip: the bits that encoding inverts
 * @inf: infinity, in a min or max on floats; else 0
 * @nan: what such an op encodes a NaN as
 */
struct aq_table {
	u64 base;
	u64 unit;
	u64 end;
	u32 type;
	u32 size;
	bool native;
	u64 mask;
	u64 sign;
	u64 flip;
	u64 inf;
	u64 nan;
};

template <aq_monoid_kind KIND, class Bits>
struct aq_monoid {
	typedef Bits T;

	static constexpr aq_monoid_kind kind = KIND;
	static constexpr bool wide = sizeof(T) == 8;
	static constexpr bool is_float = KIND == AQ_FADD || KIND == AQ_FMUL;
	static constexpr T minus_zero = (T)1 << (sizeof(T) * 8 - 1);
	static constexpr T one = !is_float ? 1 : wide ? (T)0x3ff0000000000000 : 0x3f800000;
	static constexpr T identity = KIND == AQ_MUL || KIND == AQ_FMUL ? one :
				      KIND == AQ_FADD			? minus_zero :
									  0;

	AQ_DEVICE T join(T a, T b)
	{
		if constexpr (is_float)
			return aq_native_float < wide ? ATOMICQ_F64 : ATOMICQ_F32,
			       KIND == AQ_FMUL > (a, b);
		else if constexpr (KIND == AQ_ADD)
			return a + b;
		else if constexpr (KIND == AQ_MUL)
			return a * b;
		else if constexpr (KIND == AQ_OR)
			return a | b;
		else if constexpr (KIND == AQ_XOR)
			return a ^ b;
		else if constexpr (KIND == AQ_MAX)
			return max(a, b);
	}

	AQ_DEVICE T encode(const aq_table &table, T bits)
	{
		const T sign = table.sign;

		if (is_float && !wide && table.size == 2) {
			if (table.type == ATOMICQ_BF16)
				return bits << 16;
			return __float_as_uint(__half2float(__ushort_as_half(bits)));
		}
		if (KIND == AQ_MAX && (T)table.inf) {
			if ((bits & ~sign) > (T)table.inf)
				return table.nan;
			bits ^= bits & sign ? (T)table.mask : sign;
		}
		return KIND == AQ_MAX || KIND == AQ_OR ? bits ^ (T)table.flip : bits;
	}

	/* f32 is so much wider than a narrow float that rounding twice equals rounding once. */
	AQ_DEVICE T decode(const aq_table &table, T value)
	{
		const T sign = table.sign;

		if (is_float && !wide && table.size == 2) {
			if (table.type == ATOMICQ_BF16)
				return __bfloat16_as_ushort(
					__float2bfloat16_rn(__uint_as_float(value)));
			return __half_as_ushort(__float2half_rn(__uint_as_float(value)));
		}
		if (KIND == AQ_MAX && (T)table.inf && value == (T)table.nan)
			return sign - 1;
		value = (value ^ (T)table.flip) & (T)table.mask;
		if (KIND == AQ_MAX && (T)table.inf)
			value ^= value & sign ? sign : (T)table.mask;
		return value;
	}

	/* What an element that holds @bits holds once @value has joined it. */
	AQ_DEVICE T apply(const aq_table &table, T bits, T value)
	{
		return decode(table, join(encode(table, bits), value));
	}
};

struct aq_encoding {
	aq_monoid_kind kind;
	bool complemented;
	bool nan_wins;
};

static inline aq_encoding aq_encoding_of(const aq_batch &batch)
{
	switch (batch.combine) {
	case AQ_COMBINE_ADD:
		return { aq_type_is_float(batch.type) ? AQ_FADD : AQ_ADD };
	case AQ_COMBINE_MUL:
		return { aq_type_is_float(batch.type) ? AQ_FMUL : AQ_MUL };
	case AQ_COMBINE_AND:
		return { AQ_OR, true };
	case AQ_COMBINE_OR:
		return { AQ_OR };
	case AQ_COMBINE_XOR:
		return { AQ_XOR };
	case AQ_COMBINE_MIN:
		return { AQ_MAX, true };
	case AQ_COMBINE_MAX:
		return { AQ_MAX };
	case AQ_COMBINE_MINIMUM:
		return { AQ_MAX, true, true };
	case AQ_COMBINE_MAXIMUM:
		return { AQ_MAX, false, true };
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_OVERWRITE:
		break;
	}
	__builtin_trap(); /* no such op is regrouped */
}

AQ_FN aq_table aq_plain_table(u64 base, u64 unit, u64 end, u32 type)
{
	aq_table table = {};

	table.base = base;
	table.unit = unit;
	table.end = end;
	table.type = type;
	table.size = aq_type_size(type);
	table.native = table.size >= 4;
	table.mask = aq_type_mask(type);
	table.sign = aq_type_sign(type);
	return table;
}

static inline aq_table aq_target_table(const aq_batch &batch)
{
	aq_table table = aq_plain_table(batch.base, batch.unit, batch.end, batch.type);
	const aq_encoding encoding = aq_encoding_of(batch);

	table.native = aq_batch_has_atomic(&batch);
	if (encoding.complemented)
		table.flip = table.mask;
	if (encoding.kind != AQ_MAX)
		return table;

	if (aq_type_is_signed(batch.type))
		table.flip ^= table.sign;
	if (aq_type_is_float(batch.type)) {
		/* No number is encoded as all zeros or all ones. */
		table.nan = encoding.nan_wins ? table.mask : 0;
		table.inf = aq_float_inf(batch.type);
	}
	return table;
}

template <class T, class Visit>
static cudaError_t aq_with_monoid_on(const aq_batch &batch, Visit visit)
{
	switch (aq_encoding_of(batch).kind) {
	case AQ_ADD:
		return visit(aq_monoid<AQ_ADD, T>());
	case AQ_MUL:
		return visit(aq_monoid<AQ_MUL, T>());
	case AQ_OR:
		return visit(aq_monoid<AQ_OR, T>());
	case AQ_XOR:
		return visit(aq_monoid<AQ_XOR, T>());
	case AQ_FADD:
		return visit(aq_monoid<AQ_FADD, T>());
	case AQ_FMUL:
		return visit(aq_monoid<AQ_FMUL, T>());
	case AQ_MAX:
		return visit(aq_monoid<AQ_MAX, T>());
	}
	return cudaErrorInvalidValue;
}

/* Calls @visit with an object whose type is the batch's monoid. */
template <class Visit>
static cudaError_t aq_with_monoid(const aq_batch &batch, Visit visit)
{
	return batch.size == 8 ? aq_with_monoid_on<u64>(batch, visit) :
				 aq_with_monoid_on<u32>(batch, visit);
}

/* The same for a batch of which aq_batch_is_sum_or_pick() holds. */
template <class Visit>
static cudaError_t aq_with_sum_or_max(const aq_batch &batch, Visit visit)
{
	const aq_monoid_kind kind = aq_encoding_of(batch).kind;

	if (kind == AQ_ADD)
		return visit(aq_monoid<AQ_ADD, u32>());
	if (kind == AQ_FADD)
		return visit(aq_monoid<AQ_FADD, u32>());
	return kind == AQ_MAX ? visit(aq_monoid<AQ_MAX, u32>()) : cudaErrorInvalidValue;
}

template <class M, u32 ITEMS, class T>
AQ_DEVICE void aq_encode_terms(const aq_batch &batch, const aq_table &target, T (&value)[ITEMS])
{
	if ((M::kind == AQ_ADD || M::kind == AQ_FADD) && batch.term == AQ_TERM_NEGATED) {
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++)
			value[n] = M::is_float ? value[n] ^ (T)target.sign : 0 - value[n];
	}
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		value[n] = M::encode(target, value[n]);
}

#endif /* AQ_CUDA_SCATTER_MONOID_CUH */
