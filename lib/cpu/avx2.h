/* SPDX-License-Identifier: MIT */
/* For code that runs only where aq_fpu_loops() has found AVX2 and F16C. */
#ifndef AQ_CPU_AVX2_H
#define AQ_CPU_AVX2_H

#ifdef __x86_64__

#include <immintrin.h>

#include "core/types.h"

#define AVX2 __attribute__((target("avx2,f16c")))

/* Eight floats as f32, or four f64 as they are. */
AQ_FOLD AVX2 __m256 aq_load_lanes(unsigned int type, u64 address)
{
	const void *from = aq_pointer(address);

	if (type == ATOMICQ_F16)
		return _mm256_cvtph_ps(_mm_loadu_si128(from));
	if (type == ATOMICQ_BF16)
		return (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)), 16);
	return (__m256)_mm256_loadu_si256(from);
}

/*
 * Rounds each f32 to @type, and leaves it an f32. A NaN stays one if its low half is zero, as it
 * is after arithmetic on bf16.
 */
AQ_FOLD AVX2 __m256 aq_round_lanes(unsigned int type, __m256 x)
{
	__v8su bits = (__v8su)x;

	if (type == ATOMICQ_F16)
		return _mm256_cvtph_ps(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
	if (type == ATOMICQ_BF16)
		return (__m256)((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
	return x;
}

#endif

#endif /* AQ_CPU_AVX2_H */
