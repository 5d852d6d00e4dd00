// SPDX-License-Identifier: MIT
/*
 * An exact sum in one pass, with an f64 for each element of the target. Nothing is stored until
 * the end, so if a sum is lost, another strategy can start afresh.
 */
#include "lib/cpu/indices.h"
#include "lib/cpu/sums.h"

#ifdef __x86_64__

#define BLOCK 512
#define AHEAD 32
/* Sums that a core's own cache holds. */
#define CACHED (1 << 16)

/* The terms of up to BLOCK single elements. */
AQ_FOLD AVX2 void find_terms(const struct aq_task *task, unsigned int type, u64 first, u64 count,
			     double *x)
{
	const struct aq_scatter *scatter = &task->scatter;
	const u64 size = aq_type_size(type);
	struct aq_terms terms = aq_terms_of(task, first, 0);
	u32 gathered[BLOCK];
	u64 n = 0;

	terms.v_step = scatter->operand[0].stride;
	terms.w_step = scatter->operand[1].stride;
	if (scatter->source.address) {
		for (u64 i = 0; i < count; i++)
			memcpy((u8 *)gathered + i * size,
			       aq_pointer(aq_terms_of(task, first + i, 0).v), size);
		terms.v = aq_address(gathered);
		terms.v_step = size;
	}
	if (terms.v_step == size && !terms.w) {
#pragma GCC unroll 4
		for (; n + AQ_SUM_LANES <= count; n += AQ_SUM_LANES)
			_mm256_storeu_pd(x + n, aq_terms_at(type, &terms, n, n + AQ_SUM_LANES));
	}
	for (; n < count; n += AQ_SUM_LANES)
		_mm256_storeu_pd(x + n, aq_terms_at(type, &terms, n, count));
}

/* The adds only note what each found, so that vectors can test them afterwards. */
static AVX2 void add_singles(struct aq_sums *sums, const u32 *rows, const double *x, u64 count)
{
	double before[BLOCK + AQ_SUM_LANES], *high = sums->high;
	const bool far = sums->size > CACHED;
	__m256d rounded = { 0 };

	memset(before + count, 0, AQ_SUM_LANES * sizeof(*before));
#pragma GCC unroll 4
	for (u64 n = 0; n < count; n++) {
		if (far)
			__builtin_prefetch(
				aq_pointer(aq_address(high) + rows[n + AHEAD] * sizeof(*high)));
		if (__builtin_expect(rows[n] == AQ_NOWHERE, false)) {
			before[n] = 0;
			continue;
		}
		before[n] = high[rows[n]];
		high[rows[n]] = before[n] + x[n];
	}

	for (u64 n = 0; n < count; n += AQ_SUM_LANES)
		rounded = _mm256_or_pd(rounded, aq_add_rounds(_mm256_loadu_pd(before + n),
							      _mm256_loadu_pd(x + n)));
	for (u64 n = 0; _mm256_movemask_pd(rounded) && n < count; n += AQ_SUM_LANES) {
		unsigned int lanes = _mm256_movemask_pd(
			aq_add_rounds(_mm256_loadu_pd(before + n), _mm256_loadu_pd(x + n)));

		for (; lanes; lanes &= lanes - 1) {
			u64 i = n + aq_trailing_zeros(lanes);

			aq_sums_keep(sums, rows[i], (__m256d){ before[i] }, (__m256d){ x[i] });
		}
	}
}

AQ_FOLD AVX2 void add_rows(const struct aq_task *task, unsigned int type, struct aq_sums *sums,
			   const u32 *rows, u64 first, u64 count)
{
	const u64 row = task->scatter.row, pitch = aq_whole_vectors(row);

	for (u64 n = 0; n < count; n++) {
		__builtin_prefetch(aq_pointer(aq_address(sums->high) +
					      rows[n + AHEAD / 4] * pitch * sizeof(double)));
		if (rows[n] != AQ_NOWHERE)
			aq_sums_add(sums, type, rows[n] * pitch, aq_terms_of(task, first + n, 0),
				    row);
	}
}

AQ_FOLD AVX2 void add_all(struct aq_task *task, unsigned int type, struct aq_sums *sums)
{
	const struct aq_scatter *scatter = &task->scatter;
	u32 rows[BLOCK + AHEAD] = { 0 };
	double x[BLOCK];

	for (u64 first = 0; first < scatter->count && !sums->lost; first += BLOCK) {
		const u64 count = aq_min(scatter->count - first, BLOCK);

		aq_find_rows(task, first, count, rows);
		if (scatter->row > 1) {
			add_rows(task, type, sums, rows, first, count);
		} else {
			find_terms(task, type, first, count, x);
			add_singles(sums, rows, x, count);
		}
	}
}

AQ_FOLD AVX2 bool run_as(struct aq_task *task, unsigned int type, double *scratch)
{
	const struct aq_scatter *scatter = &task->scatter;
	/* Single elements are one long row, in which a vector may start anywhere. */
	const bool single = scatter->row == 1;
	const u64 rows = single ? 1 : scatter->size[0], stride = scatter->stride[0];
	const u64 row = single ? scatter->size[0] : scatter->row;
	const u64 step = single ? stride : scatter->step, pitch = aq_whole_vectors(row);
	const u64 size = rows * pitch + AQ_SUM_LANES;
	struct aq_sums sums;

	if (size > scatter->count * AQ_EXACT_BYTES_PER_INDEX / (2 * sizeof(double)))
		return false;
	sums = (struct aq_sums){ .high = scratch, .low = scratch + size, .size = size };

	/* Whether a NaN keeps its payload depends on whether an index names it. */
	for (u64 k = 0; k < rows; k++)
		if (!aq_sums_load(&sums, type, k * pitch, scatter->target + k * stride, step, row))
			return false;
	add_all(task, type, &sums);
	for (u64 k = 0; k < rows && !sums.lost; k++)
		aq_sums_store(&sums, type, k * pitch, scatter->target + k * stride, step, row);
	return !sums.lost;
}

AVX2 bool aq_run_doubles(struct aq_task *task, void *scratch)
{
	if (task->type == ATOMICQ_F16)
		return run_as(task, ATOMICQ_F16, scratch);
	if (task->type == ATOMICQ_BF16)
		return run_as(task, ATOMICQ_BF16, scratch);
	return run_as(task, ATOMICQ_F32, scratch);
}

#else

bool aq_run_doubles(struct aq_task *task, void *scratch)
{
	return false;
}

#endif
