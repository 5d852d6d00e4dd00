// SPDX-License-Identifier: MIT
/*
 * f16, bf16 and f32 add on a small target. Converting each element to and fro, and
 * looking for a NaN, would cost more than the add. So the target is copied to f32
 * once, and each sum is rounded where it lies, by clearing the bits that its type
 * lacks. A NaN stays one under that rounding, so it is mended at the end.
 *
 * f16 is scaled so that its largest exponent is f32's: then it overflows when f32
 * does. Its subnormals need no care, since a sum that small is exact.
 */
#include "lib/cpu/avx2.h"
#include "lib/cpu/strategy.h"

#ifdef __x86_64__

#define BLOCK 16

AQ_FOLD AVX2 __m256 widen(unsigned int type, const void *eight)
{
	__m256 wide = aq_load_lanes(type, aq_address(eight));

	if (type == ATOMICQ_F16)
		wide *= 0x1p112F;
	return wide;
}

AQ_FOLD AVX2 float widen_one(unsigned int type, u64 address)
{
	u32 eight[8] = { aq_element_load(type, address).lo };

	return widen(type, eight)[0];
}

AQ_FOLD AVX2 u64 narrow(unsigned int type, float x)
{
	__m128 lane = { x };

	if (__builtin_isnan(x))
		return aq_float_nan(type);
	if (type == ATOMICQ_F16)
		return ((__v8hu)_mm_cvtps_ph(lane * 0x1p-112F, _MM_FROUND_TO_NEAREST_INT))[0];
	return type == ATOMICQ_F32 ? ((__v4su)lane)[0] : ((__v8hu)lane)[1];
}

AQ_FOLD AVX2 __m128 add(unsigned int type, __m128 m, const float *v)
{
	const unsigned int excess = 23 - aq_float_fraction_bits(type);
	__v4su bits = (__v4su)_mm_add_ss(m, _mm_load_ss(v));

	if (excess)
		bits += ((1U << (excess - 1)) - 1) + (bits >> excess & 1);
	return (__m128)(bits & ~0U << excess);
}

/* Whether a whole block has the index @k. Most that do not are told by their last. */
AQ_FOLD bool is_run(const void *index, bool wide, u64 i, u64 k)
{
	for (u64 n = BLOCK - 1; n; n--)
		if (aq_flat_index(index, wide, i + n) != k)
			return false;
	return true;
}

AQ_FOLD AVX2 void add_all(struct aq_task *task, unsigned int type, bool wide, float *table)
{
	const void *index = aq_pointer(task->scatter.index[0].address);
	const u64 size = aq_type_size(type);
	const u8 *operands = aq_pointer(task->scatter.operand[0].address);
	u64 i, count = task->scatter.count, rows = task->scatter.size[0];
	float v[BLOCK];

	for (i = 0; i + BLOCK <= count; i += BLOCK) {
		u64 k = aq_flat_index(index, wide, i);

		for (u64 n = 0; n < BLOCK; n += 8)
			_mm256_storeu_ps(v + n, widen(type, operands + (i + n) * size));
		/* Or the compiler would pick lanes out of registers, which is slower than loading. */
		asm volatile("" : "+m"(v));

		/* A run stays in a register, and does not wait for its own stores. */
		if (k < rows && is_run(index, wide, i, k)) {
			__m128 sum = _mm_load_ss(table + k);

#pragma GCC unroll 16
			for (u64 n = 0; n < BLOCK; n++)
				sum = add(type, sum, v + n);
			_mm_store_ss(table + k, sum);
			continue;
		}
#pragma GCC unroll 16
		for (u64 n = 0; n < BLOCK; n++) {
			k = aq_flat_index(index, wide, i + n);
			if (__builtin_expect(k < rows, true))
				_mm_store_ss(table + k, add(type, _mm_load_ss(table + k), v + n));
			else
				aq_misses_add(&task->misses, i + n, 1);
		}
	}
	for (; i < count; i++) {
		u64 k = aq_flat_index(index, wide, i);

		v[0] = widen_one(type, aq_address(operands + i * size));
		if (k < rows)
			_mm_store_ss(table + k, add(type, _mm_load_ss(table + k), v));
		else
			aq_misses_add(&task->misses, i, 1);
	}
}

AQ_FOLD AVX2 bool run_as(struct aq_task *task, unsigned int type, float *table)
{
	const u64 size = aq_type_size(type);
	u64 target = task->scatter.target, rows = task->scatter.size[0];

	for (u64 k = 0; k < rows; k++) {
		table[k] = widen_one(type, target + k * size);
		/* Whether it keeps its payload depends on whether an index names it. */
		if (__builtin_isnan(table[k]))
			return false;
	}
	if (aq_index_size(task->scatter.index_type[0]) == 8)
		add_all(task, type, true, table);
	else
		add_all(task, type, false, table);
	for (u64 k = 0; k < rows; k++)
		aq_element_store(type, target + k * size, aq_value(narrow(type, table[k]), 0));
	return true;
}

AVX2 bool aq_run_widened(struct aq_task *task, void *table)
{
	switch (task->type) {
	case ATOMICQ_F16:
		return run_as(task, ATOMICQ_F16, table);
	case ATOMICQ_BF16:
		return run_as(task, ATOMICQ_BF16, table);
	case ATOMICQ_F32:
		return run_as(task, ATOMICQ_F32, table);
	}
	return false;
}

#else

bool aq_run_widened(struct aq_task *task, void *table)
{
	return false;
}

#endif
