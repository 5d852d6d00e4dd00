/* SPDX-License-Identifier: MIT */
/*
 * A sum of f16, bf16 or f32 terms that proves its own rounding. It is kept twice in f64, once
 * rounded down at every step and once up, so the exact sum lies between the two. Where both
 * round to the same float, so does it. Usually no step has rounded at all.
 */
#ifndef AQ_CUDA_SCATTER_INTERVAL_CUH
#define AQ_CUDA_SCATTER_INTERVAL_CUH

#include "items.cuh"

/* Every f16 and bf16 is an f32 too. */
AQ_DEVICE float aq_widen(u32 type, u32 bits)
{
	if (type == ATOMICQ_F16)
		return __half2float(__ushort_as_half(bits));
	return __uint_as_float(type == ATOMICQ_BF16 ? bits << 16 : bits);
}

AQ_DEVICE u32 aq_narrow(u32 type, double number)
{
	if (type == ATOMICQ_F16)
		return __half_as_ushort(__double2half(number));
	if (type == ATOMICQ_BF16)
		return __bfloat16_as_ushort(__double2bfloat16(number));
	return __float_as_uint(__double2float_rn(number));
}

static_assert(AQ_ON_NARROW_FLOATS == (AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32)), "see those two");

struct alignas(16) aq_interval {
	double low, high;

	AQ_DEVICE aq_interval of(double number)
	{
		return { number, number };
	}

	__device__ __forceinline__ void add(const aq_interval &other)
	{
		low = __dadd_rd(low, other.low);
		high = __dadd_ru(high, other.high);
	}

	/* False if it cannot tell. Rounding upwards gives a zero the sign that an exact sum has. */
	__device__ __forceinline__ bool round(u32 type, u32 &bits) const
	{
		const u32 below = aq_narrow(type, low), above = aq_narrow(type, high);

		bits = isnan(aq_widen(type, above)) ? aq_float_nan(type) : above;
		return !(aq_widen(type, below) < aq_widen(type, above));
	}
};

#endif /* AQ_CUDA_SCATTER_INTERVAL_CUH */
