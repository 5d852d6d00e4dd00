/* SPDX-License-Identifier: MIT */
/*
 * Exact sums of f32 terms in shared memory, in fixed point. A sum is a few signed 32-bit words,
 * the least first, since shared memory has no wider atomic add. A term usually reaches two of
 * them, and a word that wraps round carries into the next. So the order of the terms cannot show.
 *
 * A bit's place is counted from that of the least f32 subnormal.
 */
#ifndef AQ_CUDA_SCATTER_FIXED_CUH
#define AQ_CUDA_SCATTER_FIXED_CUH

#include "core/exact.h"
#include "interval.cuh"

constexpr u32 AQ_F32_ABS = 0x7fffffff, AQ_F32_INF = 0x7f800000, AQ_F32_FRACTION_BITS = 23;
/* Enough for every f32 and 2^31 of them, wherever the words start. */
constexpr u32 AQ_MAX_WORDS = 10;

/* The place of a type's least subnormal. */
AQ_FN u32 aq_least_place(u32 type)
{
	return type == ATOMICQ_F16 ? 125 : type == ATOMICQ_BF16 ? 16 : 0;
}

/* The place of the leading bit of an f32 with this exponent. With 0, no bit lies above it. */
AQ_FN u32 aq_leading_place(u32 exponent)
{
	return exponent + AQ_F32_FRACTION_BITS - 1;
}

/* A float sum's terms, as the bits of f32s. */
template <u32 N>
AQ_DEVICE void aq_widen_terms(const aq_batch &batch, u32 (&value)[N])
{
	const u32 flip = batch.term == AQ_TERM_NEGATED ? ~AQ_F32_ABS : 0;

#pragma unroll
	for (u32 n = 0; n < N; n++)
		value[n] = __float_as_uint(aq_widen(batch.type, value[n])) ^ flip;
}

/* Those of aq_exact_split(), with no branch. */
AQ_DEVICE u32 aq_flags_of(u32 term)
{
	const bool negative = (s32)term < 0;
	const u32 size = term & AQ_F32_ABS;
	const u32 finite = negative ? AQ_EXACT_NEGATIVE : AQ_EXACT_POSITIVE;
	const u32 infinite = negative ? AQ_EXACT_MINUS_INF : AQ_EXACT_PLUS_INF;

	return size > AQ_F32_INF ? AQ_EXACT_NAN : size == AQ_F32_INF ? infinite : finite;
}

/* Adds to a word of shared memory, and returns what it held. */
AQ_DEVICE s32 aq_add_word(u32 address, s32 value)
{
	s32 before;

	asm volatile("atom.shared.add.s32 %0, [%1], %2;"
		     : "=r"(before)
		     : "r"(address), "r"(value)
		     : "memory");
	return before;
}

/* What a signed word cannot hold of @sum, in units of the next word. */
AQ_DEVICE s32 aq_carry(s64 sum)
{
	return (sum + 0x80000000) >> 32;
}

AQ_DEVICE_CALL void aq_ripple(u32 address, u32 pitch, u32 end, s32 carry)
{
	for (; carry && address < end; address += pitch)
		carry = aq_carry((s64)carry + aq_add_word(address, carry));
}

/* Word n of a slot is at words[n * slots + slot]. With @flagged, core's flags follow the last.
 * There must be room for at least AQ_WARP words. */
struct aq_fixed_sums {
	u32 *words;
	u32 slots;
	u32 count; /* of words in a sum */
	u32 unit; /* the place of the first word's bit 0. No term has a bit below it */
	bool flagged; /* without flags, every term must be finite */
	float scale; /* from a term to units of the last word but one; or 0 */
	u32 least_whole; /* the least magnitude that this is sure to make a whole number */

	/* Sets the rest of the format, for @terms terms whose bits lie between two places. */
	__device__ __forceinline__ void fit(u32 type, u32 bottom, u32 top, u32 terms)
	{
		/* One bit for the sign, and one because the lower words may be negative. */
		const s32 end = top + 1 + (32 - __clz(terms)) + 2;

		count = aq_div_up(end - bottom, 32);
		unit = max(end - 32 * (s32)count, (s32)aq_least_place(type));

		const s32 window = unit + 32 * (count - 2), exponent = 149 + 127 - window;

		if (count < 2 || exponent < 1 || exponent > 254 || flagged)
			return;
		scale = __uint_as_float(exponent << AQ_F32_FRACTION_BITS);
		least_whole = window <= (s32)bottom ? 1 :
						      min(window + 1, 255) << AQ_F32_FRACTION_BITS;
	}

	/* Most terms lie within the last two words, where they are quicker to add. */
	template <u32 N>
	__device__ __forceinline__ bool add_large(const u32 (&slot)[N], const u32 (&term)[N]) const
	{
		u32 *const low = words + (count - 2) * slots, least = UINT32_MAX, at[N];
		s64 fixed[N];

#pragma unroll
		for (u32 n = 0; n < N; n++)
			least = min(least, (term[n] & AQ_F32_ABS) - 1);
		if (__any_sync(AQ_ALL_LANES, least < least_whole - 1))
			return false;
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			at[n] = slot[n] < slots ? slot[n] : min(aq_lane(), slots - 1);
			fixed[n] = __float2ll_rz(__uint_as_float(term[n]) * scale);
			fixed[n] += (s32)atomicAdd(low + at[n], fixed[n]);
		}
#pragma unroll
		for (u32 n = 0; n < N; n++)
			atomicAdd(low + slots + at[n], aq_carry(fixed[n]));
		return true;
	}

	__device__ __forceinline__ u32 *flags() const
	{
		return words + count * slots;
	}

	/*
	 * Whole warps call this. A slot from @slots up is skipped. Only a carry out of a term's
	 * second word takes a branch, since lanes that part in a loop of atomics stay apart.
	 */
	template <u32 N>
	__device__ __forceinline__ void add(const u32 (&slot)[N], u32 (&term)[N]) const
	{
		const u32 base = __cvta_generic_to_shared(words), pitch = slots * sizeof(u32);
		/* Adding 0 there costs less than a branch round the atomic. */
		const u32 idle = base + aq_lane() * sizeof(u32);
		u32 at[N], carried = 0;
		s64 rest[N];

#pragma unroll
		for (u32 n = 0; n < N; n++)
			term[n] = slot[n] < slots ? term[n] : 0;
		if (scale && add_large(slot, term))
			return;
		if (flagged) {
#pragma unroll
			for (u32 n = 0; n < N; n++) {
				if (slot[n] < slots)
					atomicOr(flags() + slot[n], aq_flags_of(term[n]));
				term[n] = (term[n] & AQ_F32_ABS) < AQ_F32_INF ? term[n] : 0;
			}
		}
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			const u32 size = term[n] & AQ_F32_ABS;
			const u32 exponent = max(size >> AQ_F32_FRACTION_BITS, 1U);
			const s32 significand = size - ((exponent - 1) << AQ_F32_FRACTION_BITS);
			const s32 place = exponent - (unit + 1);

			/* A place below the unit starts in word -1, but only with zeros. */
			at[n] = base + slot[n] * sizeof(u32) + (place >> 5) * pitch;
			rest[n] = (u64)((s32)term[n] < 0 ? -significand : significand)
				  << (place & 31);
			rest[n] += aq_add_word((u32)rest[n] ? at[n] : idle, rest[n]);
		}
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			const s32 high = aq_carry(rest[n]);

			rest[n] = (s64)high + aq_add_word(high ? at[n] + pitch : idle, high);
		}
#pragma unroll
		for (u32 n = 0; n < N; n++)
			carried |= aq_carry(rest[n]);
		if (carried) {
#pragma unroll
			for (u32 n = 0; n < N; n++)
				aq_ripple(at[n] + 2 * pitch, pitch, base + count * pitch,
					  aq_carry(rest[n]));
		}
		__syncwarp();
	}
};

template <class Word>
static __device__ __noinline__ u32 aq_round_in_core(const aq_batch &batch, u32 m, const Word *word,
						    u32 stride, u32 count, u32 unit, u32 flags)
{
	const u32 type = batch.type;
	const aq_exact_term own = aq_exact_split(type, m);
	const u32 place = unit - aq_least_place(type);
	s64 limb[AQ_MAX_WORDS + 2] = {};

	aq_report_strategy(batch.report, AQ_STRATEGY_UNPROVEN);
	for (u32 n = 0; n < count; n++)
		limb[place / 32 + n] = word[n * stride] * (1LL << place % 32);
	limb[own.first] += own.digit[0];
	limb[own.first + 1] += own.digit[1];
	return aq_exact_round(type, limb, 0, AQ_COUNT(limb), flags | own.flags);
}

/*
 * What an element that holds @m holds once a sum has been added. The words are s32, or else
 * totals of such, in which case @unit is the type's least place.
 */
template <class Word>
AQ_DEVICE u32 aq_round_words(const aq_batch &batch, u32 m, const Word *word, u32 stride, u32 count,
			     u32 unit, u32 flags)
{
	double weight = __longlong_as_double((u64)(unit - 149 + 1023) << 52);
	aq_interval sum = aq_interval::of(aq_widen(batch.type, m));
	u32 result;

	for (u32 n = 0; n < count; n++, weight *= 0x1p32)
		sum.add(aq_interval::of(word[n * stride] * weight));
	/* The sign of a zero depends on the flags. */
	if (!(flags & AQ_EXACT_NAN) && (sum.high || flags & AQ_EXACT_POSITIVE) &&
	    sum.round(batch.type, result))
		return result;
	return aq_round_in_core(batch, m, word, stride, count, unit, flags);
}

#endif /* AQ_CUDA_SCATTER_FIXED_CUH */
