/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Exact sums of floats, in fixed point wide enough for the type's whole range.
 *
 * Limb n counts units of 2^(32 n) smallest subnormals. A term adds less than
 * 2^32 to a limb, so 2^31 terms need no carries: sums in progress are merged by
 * adding their limbs and ORing their flags, in any order, atomically if need be.
 * All zero is the empty sum.
 */
#ifndef AQ_CORE_EXACT_H
#define AQ_CORE_EXACT_H

#include "float.h"

#define AQ_EXACT_MAX_LIMBS	66
#define AQ_EXACT_MAX_DIGITS	3

/* What the limbs cannot say about the terms. Every term sets at least one. */
#define AQ_EXACT_POSITIVE	0x01
#define AQ_EXACT_NEGATIVE	0x02
#define AQ_EXACT_PLUS_INF	0x04
#define AQ_EXACT_MINUS_INF	0x08
#define AQ_EXACT_NAN		(AQ_EXACT_PLUS_INF | AQ_EXACT_MINUS_INF)

/* How many limbs one term spans. */
AQ_FOLD unsigned int aq_exact_digits(unsigned int type)
{
	return aq_float_fraction_bits(type) > 32 ? 3 : 2;
}

/* 2 for f16, 9 for bf16 and f32, 66 for f64. */
AQ_FOLD unsigned int aq_exact_limbs(unsigned int type)
{
	return aq_float_scale(type, aq_float_inf(type) - 1) / 32 + aq_exact_digits(type);
}

/* One float: digit[n] goes to limb first + n. */
struct aq_exact_term {
	u32 flags;
	u32 first;
	s64 digit[AQ_EXACT_MAX_DIGITS];
};

AQ_FOLD struct aq_exact_term aq_exact_split(unsigned int type, u64 x)
{
	bool negative = x & aq_type_sign(type);
	struct aq_exact_term term = { 0, 0, { 0, 0, 0 } };
	unsigned int scale = aq_float_scale(type, x);
	u64 significand = aq_float_significand(type, x);
	u64 upper = significand >> (32 - scale % 32);
	s64 sign = negative ? -1 : 1;

	if (aq_float_is_nan(type, x)) {
		term.flags = AQ_EXACT_NAN;
	} else if (!aq_float_is_finite(type, x)) {
		term.flags = negative ? AQ_EXACT_MINUS_INF : AQ_EXACT_PLUS_INF;
	} else {
		term.flags = negative ? AQ_EXACT_NEGATIVE : AQ_EXACT_POSITIVE;
		term.first = scale / 32;
		term.digit[0] = sign * (u32)(significand << scale % 32);
		term.digit[1] = sign * (u32)upper;
		term.digit[2] = sign * (u32)(upper >> 32);
	}
	return term;
}

/* The magnitude of a sum that is not negative once multiplied by @sign. */
AQ_FOLD u64 aq_exact_magnitude(unsigned int type, const s64 *limb, unsigned int first,
			       unsigned int end, s64 sign)
{
	u64 recent = 0, older = 0;	/* the last two digits, and all before them ORed */
	u64 top = 0, third = 0, rest = 0;
	unsigned int n, zeros;
	s64 carry = 0;
	int scale = 0;

	for (n = first; n <= end; n++) {
		u64 digit;

		carry += n < end ? sign * limb[n] : 0;
		digit = (u32)carry;
		carry >>= 32;
		if (digit) {
			top = digit << 32 | recent >> 32;
			third = (u32)recent;
			rest = older;
			scale = 32 * ((int)n - 1);
		}
		older |= (u32)recent;
		recent = digit << 32 | recent >> 32;
	}
	if (!top)
		return 0;

	zeros = aq_leading_zeros(top);
	third <<= zeros;
	top = top << zeros | third >> 32 | ((u32)third || rest);
	return aq_float_round(type, top, scale - (int)zeros);
}

/* The sum, rounded once. Only limb[@first] up to limb[@end - 1] are read; the rest count as 0. */
AQ_FOLD u64 aq_exact_round(unsigned int type, const s64 *limb, unsigned int first,
			   unsigned int end, u32 flags)
{
	u64 sign = aq_type_sign(type);
	unsigned int n;
	s64 carry = 0;

	if ((flags & AQ_EXACT_NAN) == AQ_EXACT_NAN)
		return aq_float_nan(type);
	if (flags & AQ_EXACT_NAN)
		return aq_float_inf(type) | (flags & AQ_EXACT_MINUS_INF ? sign : 0);

	for (n = first; n < end; n++)
		carry = (carry + limb[n]) >> 32;
	if (carry >= 0 && flags != AQ_EXACT_NEGATIVE)
		sign = 0;
	return sign | aq_exact_magnitude(type, limb, first, end, sign ? -1 : 1);
}

/* One thread's sum. It tracks the limbs in use, since f64 has many and most sums need few. */
struct aq_exact {
	u32 flags;
	u16 first;
	u16 end;
	s64 limb[AQ_EXACT_MAX_LIMBS];
};

AQ_FOLD void aq_exact_init(struct aq_exact *sum, unsigned int type)
{
	unsigned int n;

	sum->flags = 0;
	sum->first = AQ_EXACT_MAX_LIMBS;
	sum->end = 0;
	for (n = 0; n < aq_exact_limbs(type); n++)
		sum->limb[n] = 0;
}

AQ_FOLD void aq_exact_add(struct aq_exact *sum, unsigned int type, u64 x)
{
	struct aq_exact_term term = aq_exact_split(type, x);
	unsigned int n, digits = aq_exact_digits(type);

	sum->flags |= term.flags;
	if (!aq_float_abs(type, x))
		return;
	for (n = 0; n < digits; n++)
		sum->limb[term.first + n] += term.digit[n];
	if (term.first < sum->first)
		sum->first = (u16)term.first;
	if (term.first + digits > sum->end)
		sum->end = (u16)(term.first + digits);
}

/* Rounds the sum, and leaves it empty. */
AQ_FOLD u64 aq_exact_take(struct aq_exact *sum, unsigned int type)
{
	u64 result = aq_exact_round(type, sum->limb, sum->first, sum->end, sum->flags);

	while (sum->end > sum->first)
		sum->limb[--sum->end] = 0;
	sum->flags = 0;
	sum->first = AQ_EXACT_MAX_LIMBS;
	sum->end = 0;
	return result;
}

#endif /* AQ_CORE_EXACT_H */
