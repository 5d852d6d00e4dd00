/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * f16, bf16, f32 and f64 in integer arithmetic: the kernel has no FPU to spare,
 * and no rounding or flush mode can reach these.
 *
 * A finite magnitude is significand * 2^scale, in units of its type's smallest
 * subnormal. Subnormals and the lowest normals thus both have scale 0, and the
 * encoding is (scale << fraction bits) + significand, with no special case.
 */
#ifndef AQ_CORE_FLOAT_H
#define AQ_CORE_FLOAT_H

#include "types.h"

#define AQ_FRACTION_BITS(id, name, size, fraction_bits) case ATOMICQ_##id: return fraction_bits;

/* 0 for what is no float. */
AQ_FOLD unsigned int aq_float_fraction_bits(unsigned int type)
{
	switch (type) {
	AQ_FLOAT_TYPES(AQ_FRACTION_BITS)
	}
	return 0;
}

/* The NaN that arithmetic yields. It is also the mask of a magnitude. */
AQ_FOLD u64 aq_float_nan(unsigned int type)
{
	return aq_type_sign(type) - 1;
}

AQ_FOLD u64 aq_float_min_normal(unsigned int type)
{
	return (u64)1 << aq_float_fraction_bits(type);
}

AQ_FOLD u64 aq_float_inf(unsigned int type)
{
	return aq_type_sign(type) - aq_float_min_normal(type);
}

AQ_FOLD u64 aq_float_abs(unsigned int type, u64 x)
{
	return x & aq_float_nan(type);
}

AQ_FOLD bool aq_float_is_nan(unsigned int type, u64 x)
{
	return aq_float_abs(type, x) > aq_float_inf(type);
}

AQ_FOLD bool aq_float_is_finite(unsigned int type, u64 x)
{
	return aq_float_abs(type, x) < aq_float_inf(type);
}

AQ_FOLD int aq_float_scale(unsigned int type, u64 x)
{
	int exponent = (int)(aq_float_abs(type, x) >> aq_float_fraction_bits(type));

	return exponent ? exponent - 1 : 0;
}

AQ_FOLD u64 aq_float_significand(unsigned int type, u64 x)
{
	u64 scale = aq_float_scale(type, x);

	return aq_float_abs(type, x) - (scale << aq_float_fraction_bits(type));
}

/*
 * The magnitude nearest to @significand * 2^@scale, ties to even. @significand
 * is not 0. If bits were lost below it, its bit 0 must be set, and must lie at
 * least two places under the last one that the result keeps.
 */
AQ_FOLD u64 aq_float_round(unsigned int type, u64 significand, int scale)
{
	int fraction_bits = (int)aq_float_fraction_bits(type);
	int zeros = (int)aq_leading_zeros(significand);
	int excess = 63 - fraction_bits;
	u64 kept, rest;

	significand <<= zeros;
	scale += excess - zeros;
	if (scale < 0) {
		excess -= scale;
		scale = 0;
		if (excess > 64)
			return 0;
	}
	kept = significand >> 1 >> (excess - 1);
	rest = significand << (64 - excess);
	kept += (rest | (kept & 1)) > (u64)1 << 63;

	/* A carry out of the fraction lands in the exponent, where it belongs. */
	return aq_min(((u64)scale << fraction_bits) + kept, aq_float_inf(type));
}

/* A sum with an infinity or a NaN in it. Those of f64 follow NVIDIA's atomic add. */
AQ_FOLD u64 aq_float_add_special(unsigned int type, u64 m, u64 v)
{
	bool f64 = type == ATOMICQ_F64;

	if (aq_float_is_nan(type, v))
		return f64 ? v : aq_float_nan(type);
	if (aq_float_is_nan(type, m))
		return f64 ? m : aq_float_nan(type);
	if ((m ^ v) == aq_type_sign(type))
		return f64 ? 0xfff8000000000000 : aq_float_nan(type);
	return aq_float_is_finite(type, m) ? v : m;
}

AQ_FOLD u64 aq_float_add(unsigned int type, u64 m, u64 v)
{
	int guard = 62 - (int)aq_float_fraction_bits(type);
	u64 large = aq_float_abs(type, m) < aq_float_abs(type, v) ? v : m;
	u64 small = m ^ v ^ large;
	u64 sign = aq_type_sign(type);
	u64 sum, addend, gap;
	int scale;

	if (!aq_float_is_finite(type, large))
		return aq_float_add_special(type, m, v);

	scale = aq_float_scale(type, large);
	gap = aq_min(scale - aq_float_scale(type, small), 63);
	addend = aq_float_significand(type, small) << guard;
	addend = addend >> gap | ((addend & (((u64)1 << gap) - 1)) != 0);
	sum = (aq_float_significand(type, large) << guard) + ((m ^ v) & sign ? 0 - addend : addend);
	if (!sum)
		return m & v & sign;
	return (large & sign) | aq_float_round(type, sum, scale - guard);
}

AQ_FOLD u64 aq_float_flush(unsigned int type, u64 x)
{
	return aq_float_abs(type, x) < aq_float_min_normal(type) ? x & aq_type_sign(type) : x;
}

AQ_FOLD u64 aq_float_add_ftz(unsigned int type, u64 m, u64 v)
{
	u64 sum = aq_float_add(type, aq_float_flush(type, m), aq_float_flush(type, v));

	return aq_float_flush(type, sum);
}

AQ_FOLD u64 aq_float_mul(unsigned int type, u64 m, u64 v)
{
	int fraction_bits = (int)aq_float_fraction_bits(type);
	int bias = (int)(aq_float_inf(type) >> fraction_bits >> 1);
	int scale = aq_float_scale(type, m) + aq_float_scale(type, v) + 1 - bias - fraction_bits;
	u64 a = aq_float_significand(type, m), b = aq_float_significand(type, v);
	u64 sign = (m ^ v) & aq_type_sign(type);
	u64 product = a * b;

	if (aq_float_is_nan(type, m) || aq_float_is_nan(type, v))
		return aq_float_nan(type);
	if (!aq_float_is_finite(type, m) || !aq_float_is_finite(type, v))
		return a && b ? sign | aq_float_inf(type) : aq_float_nan(type);
	if (!a || !b)
		return sign;

	if (type == ATOMICQ_F64) {
		int a_zeros = (int)aq_leading_zeros(a), b_zeros = (int)aq_leading_zeros(b);

		a <<= a_zeros;
		b <<= b_zeros;
		product = aq_mul_high(a, b) | (a * b != 0);
		scale += 64 - a_zeros - b_zeros;
	}
	return sign | aq_float_round(type, product, scale);
}

/* Numbers compare as their keys do, with -0 below +0. */
AQ_FOLD u64 aq_float_key(unsigned int type, u64 x)
{
	return x ^ (x & aq_type_sign(type) ? aq_type_mask(type) : aq_type_sign(type));
}

/* The lesser or the @greater of two. Against a number, a NaN loses unless @nan_wins. */
AQ_FOLD u64 aq_float_pick(unsigned int type, u64 m, u64 v, bool greater, bool nan_wins)
{
	bool m_nan = aq_float_is_nan(type, m), v_nan = aq_float_is_nan(type, v);

	if (m_nan || v_nan) {
		if (nan_wins || (m_nan && v_nan))
			return aq_float_nan(type);
		return m_nan ? v : m;
	}
	return (aq_float_key(type, m) < aq_float_key(type, v)) == greater ? v : m;
}

AQ_FOLD bool aq_float_equal(unsigned int type, u64 m, u64 v)
{
	return (m == v && !aq_float_is_nan(type, m)) || !aq_float_abs(type, m | v);
}

#endif /* AQ_CORE_FLOAT_H */
