/* SPDX-License-Identifier: MIT */
/*
 * Exact sums of f16, bf16 and f32, kept in f64. With 29 bits or more to spare, an add seldom
 * rounds. Each is tested, and what it rounded off goes to a second f64. If that rounds too,
 * the sum is lost, and has to be made in another way. NaNs, infinities and the sign of a zero
 * come out of the FPU as an exact sum defines them.
 */
#ifndef AQ_CPU_SUMS_H
#define AQ_CPU_SUMS_H

#include "lib/cpu/avx2.h"
#include "lib/cpu/strategy.h"

#ifdef __x86_64__

#define AQ_SUM_LANES 4

/**
 * struct aq_sums - some sums in progress, with room for whole vectors
 * @high: the sums, but for what was rounded off
 * @low: what was; a NaN if the sum is lost
 * @size: of each array
 * @rounded: an add has rounded. Until then @low is not even cleared
 * @lost: a sum is lost
 */
struct aq_sums {
	double *high;
	double *low;
	u64 size;
	bool rounded;
	bool lost;
};

static inline u64 aq_whole_vectors(u64 count)
{
	return (count + AQ_SUM_LANES - 1) & -(u64)AQ_SUM_LANES;
}

/* Where a row of terms comes from. @w is 0 unless they are products. */
struct aq_terms {
	u64 v, v_step;
	u64 w, w_step;
};

/* Of @count elements @step bytes apart, the first four. A lane past those holds 0 or a copy. */
AQ_FOLD AVX2 __m128 aq_load_some(unsigned int type, u64 at, u64 step, u64 count)
{
	const u64 size = aq_type_size(type);
	__v4su bits;

	if (step == size && count >= AQ_SUM_LANES) {
		if (type == ATOMICQ_F32)
			return _mm_loadu_ps(aq_pointer(at));
		if (type == ATOMICQ_F16)
			return _mm_cvtph_ps(_mm_loadl_epi64(aq_pointer(at)));
		bits = (__v4su)_mm_cvtepu16_epi32(_mm_loadl_epi64(aq_pointer(at)));
	} else if (!step) {
		bits = (__v4su)_mm_set1_epi32(aq_element_load(type, at).lo);
	} else {
		bits = (__v4su){ aq_element_load(type, at).lo,
				 count > 1 ? aq_element_load(type, at + step).lo : 0,
				 count > 2 ? aq_element_load(type, at + 2 * step).lo : 0,
				 count > 3 ? aq_element_load(type, at + 3 * step).lo : 0 };
	}
	if (type == ATOMICQ_F16)
		return _mm_cvtph_ps(_mm_packus_epi32((__m128i)bits, (__m128i)bits));
	return (__m128)(type == ATOMICQ_BF16 ? bits << 16 : bits);
}

/* Terms @j and on, of @count. */
AQ_FOLD AVX2 __m256d aq_terms_at(unsigned int type, const struct aq_terms *terms, u64 j, u64 count)
{
	__m128 x = aq_load_some(type, terms->v + j * terms->v_step, terms->v_step, count - j);

	if (terms->w) {
		x *= aq_load_some(type, terms->w + j * terms->w_step, terms->w_step, count - j);
		x = _mm256_castps256_ps128(aq_round_lanes(type, _mm256_zextps128_ps256(x)));
	}
	return _mm256_cvtps_pd(x);
}

/* The terms of position @i, from its element @j on. */
AQ_FOLD struct aq_terms aq_terms_of(const struct aq_task *task, u64 i, u64 j)
{
	const struct aq_array *v = &task->scatter.operand[0], *w = &task->scatter.operand[1];

	return (struct aq_terms){ aq_array_at(v, aq_scatter_operand_row(&task->scatter, 0, i), j),
				  v->step, task->op == ATOMICQ_OP_MAD ? aq_array_at(w, i, j) : 0,
				  w->step };
}

/*
 * The lanes in which @a + @b rounds. Taking the larger of the two from their sum never does,
 * so that gives the other back only if the sum was exact. A NaN or an infinity counts as exact.
 */
AQ_FOLD AVX2 __m256d aq_add_rounds(__m256d a, __m256d b)
{
	return _mm256_or_pd(_mm256_cmp_pd(a + b - a, b, _CMP_NEQ_OQ),
			    _mm256_cmp_pd(a + b - b, a, _CMP_NEQ_OQ));
}

/* What that rounds off, by Knuth's TwoSum. */
AQ_FOLD AVX2 __m256d aq_add_error(__m256d a, __m256d b)
{
	__m256d from_b = a + b - a;

	return (a - (a + b - from_b)) + (b - from_b);
}

/* Sums @at and on have just gone from @before to that plus @x. Keeps what was rounded off. */
AVX2 void aq_sums_keep(struct aq_sums *sums, u64 at, __m256d before, __m256d x);

/* Starts sums @at and on from @count elements. Returns false if one is a NaN. */
AQ_FOLD AVX2 bool aq_sums_load(struct aq_sums *sums, unsigned int type, u64 at, u64 m, u64 step,
			       u64 count)
{
	double *high = sums->high + at;
	__m128 nans = { 0 };

	for (u64 j = 0; j < count; j += AQ_SUM_LANES) {
		__m128 x = aq_load_some(type, m + j * step, step, count - j);

		nans = _mm_or_ps(nans, _mm_cmpunord_ps(x, x));
		_mm256_storeu_pd(high + j, _mm256_cvtps_pd(x));
	}
	return !_mm_movemask_ps(nans);
}

AQ_FOLD AVX2 void aq_sums_add_lanes(struct aq_sums *sums, double *high, __m256d x)
{
	__m256d before = _mm256_loadu_pd(high);

	_mm256_storeu_pd(high, before + x);
	if (__builtin_expect(_mm256_movemask_pd(aq_add_rounds(before, x)), 0))
		aq_sums_keep(sums, high - sums->high, before, x);
}

AQ_FOLD AVX2 void aq_sums_add(struct aq_sums *sums, unsigned int type, u64 at,
			      struct aq_terms terms, u64 count)
{
	const u64 size = aq_type_size(type);
	double *high = sums->high + at;
	u64 j = 0;

	/* The usual layouts are spelt out, so that their loops have no choices left to make. */
	/* NOLINTNEXTLINE(bugprone-branch-clone) */
	if (terms.v_step == size && !terms.w) {
		for (; j + AQ_SUM_LANES <= count; j += AQ_SUM_LANES)
			aq_sums_add_lanes(sums, high + j,
					  aq_terms_at(type, &terms, j, j + AQ_SUM_LANES));
	} else if (terms.v_step == size && !terms.w_step) {
		for (; j + AQ_SUM_LANES <= count; j += AQ_SUM_LANES)
			aq_sums_add_lanes(sums, high + j,
					  aq_terms_at(type, &terms, j, j + AQ_SUM_LANES));
	}
	for (; j < count; j += AQ_SUM_LANES)
		aq_sums_add_lanes(sums, high + j, aq_terms_at(type, &terms, j, count));
}

/*
 * These two round to odd: of the two floats around a value, they give the one whose last bit is
 * set. That is never a tie in a narrower type, so it rounds there as the value does.
 */
AQ_FOLD AVX2 __m256d aq_sum_to_odd(__m256d high, __m256d low)
{
	__m256d error = aq_add_error(high, low), zero = { 0 };
	__v4di inexact = (__v4di)_mm256_cmp_pd(error, zero, _CMP_NEQ_OQ);
	__v4di bits = (__v4di)(high + low);

	bits += inexact & (((__v4di)error ^ bits) < 0);
	return _mm256_blendv_pd((__m256d)(bits | (inexact & 1)), high, (__m256d)(low == zero));
}

AQ_FOLD AVX2 __m128 aq_narrow_to_odd(__m256d x)
{
	const __m256i halves = _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0);
	const __m256d sign = _mm256_set1_pd(-0.0);
	__m128 near = _mm256_cvtpd_ps(x);
	__m256d back = _mm256_andnot_pd(sign, _mm256_cvtps_pd(near));
	__m256i beyond = (__m256i)(back > _mm256_andnot_pd(sign, x));
	__m256i within = (__m256i)(back < _mm256_andnot_pd(sign, x));
	__v4si down = (__v4si)_mm256_castsi256_si128(_mm256_permutevar8x32_epi32(beyond, halves));
	__v4si up = (__v4si)_mm256_castsi256_si128(_mm256_permutevar8x32_epi32(within, halves));

	return (__m128)(((__v4si)near + down) | ((down | up) & 1));
}

/* The bits of each result, in a lane of 32. */
AQ_FOLD AVX2 __v4su aq_sums_round(const struct aq_sums *sums, unsigned int type, u64 at)
{
	__m256d sum = _mm256_loadu_pd(sums->high + at);
	__m128 x, nan;
	__v4su bits;

	if (sums->rounded)
		sum = aq_sum_to_odd(sum, _mm256_loadu_pd(sums->low + at));
	x = type == ATOMICQ_F32 ? _mm256_cvtpd_ps(sum) : aq_narrow_to_odd(sum);
	nan = _mm_cmpunord_ps(x, x);
	bits = (__v4su)x;
	if (type == ATOMICQ_F16)
		bits = (__v4su)_mm_cvtepu16_epi32(_mm_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
	else if (type == ATOMICQ_BF16)
		bits = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
	return (__v4su)_mm_blendv_ps((__m128)bits, (__m128)_mm_set1_epi32(aq_float_nan(type)), nan);
}

AQ_FOLD AVX2 void aq_sums_store(const struct aq_sums *sums, unsigned int type, u64 at, u64 m,
				u64 step, u64 count)
{
	const struct aq_sums own = *sums; /* which the stores cannot change */
	const u64 size = aq_type_size(type);

	for (u64 j = 0; j < count; j += AQ_SUM_LANES, m += AQ_SUM_LANES * step) {
		__v4su bits = aq_sums_round(&own, type, at + j);

		if (step == size && j + AQ_SUM_LANES <= count) {
			if (size == 2)
				bits = (__v4su)_mm_packus_epi32((__m128i)bits, (__m128i)bits);
			memcpy(aq_pointer(m), &bits, AQ_SUM_LANES * size);
			continue;
		}
#pragma GCC unroll 4
		for (u64 n = 0; n < AQ_SUM_LANES; n++)
			if (j + n < count)
				aq_element_store(type, m + n * step, aq_value(bits[n], 0));
	}
}

#endif

#endif /* AQ_CPU_SUMS_H */
