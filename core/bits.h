/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Bit counts and wide products, as the kernel, C and a GPU each spell them. */
#ifndef AQ_CORE_BITS_H
#define AQ_CORE_BITS_H

#include "base.h"

#ifdef __KERNEL__
#include <linux/bitops.h>
#endif

/* For a function that must melt away when its op and type are constants. */
#ifdef __CUDACC__
#define AQ_FOLD AQ_FN
#elif defined(__CHECKER__)
#define AQ_FOLD static __maybe_unused /* sparse takes minutes over all the inlined copies */
#elif defined(__OPTIMIZE__) || defined(__OPENCL_VERSION__)
#define AQ_FOLD static __always_inline
#else
#define AQ_FOLD static inline /* nothing melts at -O0, so each copy would hold every op */
#endif

#if !defined(__CUDACC__) && !defined(__always_inline)
#define __always_inline inline /* the kernel and glibc both have it */
#endif

/* @x is not 0. */
AQ_FOLD unsigned int aq_leading_zeros(u64 x)
{
#if defined(__KERNEL__)
	return 64 - fls64(x);
#elif defined(__CUDA_ARCH__)
	return __clzll((long long)x);
#elif defined(__OPENCL_VERSION__)
	return clz(x);
#else
	return __builtin_clzll(x);
#endif
}

/* @x is not 0. */
AQ_FOLD unsigned int aq_trailing_zeros(u64 x)
{
	return 63 - aq_leading_zeros(x & (0 - x));
}

AQ_FOLD unsigned int aq_popcount(u64 x)
{
#if defined(__KERNEL__)
	return hweight64(x);
#elif defined(__CUDA_ARCH__)
	return __popcll(x);
#elif defined(__OPENCL_VERSION__)
	return popcount(x);
#else
	return __builtin_popcountll(x);
#endif
}

/* The upper half of the 128-bit product. */
AQ_FOLD u64 aq_mul_high(u64 a, u64 b)
{
#ifdef __CUDA_ARCH__
	return __umul64hi(a, b);
#else
	u64 a0 = (u32)a, a1 = a >> 32, b0 = (u32)b, b1 = b >> 32;
	u64 left = a1 * b0 + (a0 * b0 >> 32);
	u64 right = a0 * b1 + (u32)left;

	return a1 * b1 + (left >> 32) + (right >> 32);
#endif
}

/* The low @bits of @x, with the highest of them copied upwards. */
AQ_FOLD u64 aq_sign_extend(u64 x, unsigned int bits)
{
	return (u64)((s64)(x << (64 - bits)) >> (64 - bits));
}

AQ_FOLD u64 aq_min(u64 a, u64 b)
{
	return a < b ? a : b;
}

#endif /* AQ_CORE_BITS_H */
