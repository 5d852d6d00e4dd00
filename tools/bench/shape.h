/* SPDX-License-Identifier: MIT */
/*
 * The indices and operands of a shape, as functions of their position. C and CUDA
 * both compile this, so that a GPU can make its own data.
 */
#ifndef TOOLS_BENCH_SHAPE_H
#define TOOLS_BENCH_SHAPE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <atomicq/enums.h>

#ifdef __CUDACC__
#define SHAPE_FN static __device__ __forceinline__
#else
#define SHAPE_FN static inline
#endif

/* A prime above any table's size, so that multiplying by it permutes the rows. */
#define SHAPE_SCRAMBLE UINT64_C(2654435761)

enum spread {
	SPREAD_UNIFORM,
	SPREAD_ZIPF, /* the row of rank r is named in proportion to r^-parameter */
	SPREAD_HOT, /* uniform, but that share of the indices names one row */
	SPREAD_SORTED, /* uniform, in order */
	SPREAD_STRIDED, /* each index is that many rows after the last, and wraps around */
	NR_SPREADS
};

enum operands {
	OPERANDS_NORMAL, /* nearly so, within (-4, 4), and with every bit of the fraction in use */
	OPERANDS_WIDE, /* any finite float */
	OPERANDS_CANCEL, /* normal; the second half of the scatter undoes the first */
	OPERANDS_SPECIAL, /* normal; one in 1024 is a NaN or an infinity */
	OPERANDS_WIDE_CANCEL, /* wide, and undone likewise */
	OPERANDS_SIGNS, /* 1 and -1 */
};

struct shape {
	uint64_t seed;
	enum atomicq_type type; /* f32, bf16, f16 or i32 */
	uint32_t count; /* of indices */
	uint32_t rows;
	uint32_t row;
	uint32_t run; /* how many times in a row each index comes */
	enum spread spread;
	double parameter;
	enum operands operands;
	double zeros; /* their share of the operands */
};

SHAPE_FN bool shape_cancels(const struct shape *shape)
{
	return shape->operands == OPERANDS_CANCEL || shape->operands == OPERANDS_WIDE_CANCEL;
}

SHAPE_FN bool shape_is_wide(const struct shape *shape)
{
	return shape->operands == OPERANDS_WIDE || shape->operands == OPERANDS_WIDE_CANCEL;
}

/* Number @n of one of a shape's independent streams. */
SHAPE_FN uint64_t shape_random(const struct shape *shape, uint64_t stream, uint64_t n)
{
	uint64_t x = shape->seed + (stream << 40 | n) * UINT64_C(0x9e3779b97f4a7c15);

	for (int round = 0; round < 2; round++)
		x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return x ^ x >> 32;
}

/* In [0, 1). */
SHAPE_FN double shape_fraction(uint64_t random)
{
	return (double)(random >> 11) * 0x1p-53;
}

SHAPE_FN uint32_t shape_index(const struct shape *shape, uint32_t i)
{
	const uint64_t n = (shape_cancels(shape) ? i % (shape->count / 2) : i) / shape->run;
	const uint64_t random = shape_random(shape, 0, n), rows = shape->rows;
	const double u = shape_fraction(shape_random(shape, 1, n)), power = 1 - shape->parameter;

	switch (shape->spread) {
	case SPREAD_ZIPF:
		return (uint64_t)pow(1 + u * (pow(rows + 1.0, power) - 1), 1 / power) *
		       SHAPE_SCRAMBLE % rows;
	case SPREAD_HOT:
		return (u < shape->parameter ? SHAPE_SCRAMBLE : random) % rows;
	case SPREAD_SORTED:
		return (n * rows + random % rows) / ((shape->count - 1) / shape->run + 1);
	case SPREAD_STRIDED:
		return n * (uint64_t)shape->parameter % rows;
	default:
		return random % rows;
	}
}

/* An element is passed around as a word: an i32, or the f32 that has its value. */

SHAPE_FN float word_to_float(uint32_t word)
{
	float number;

	memcpy(&number, &word, sizeof(number));
	return number;
}

SHAPE_FN uint32_t word_from_float(float number)
{
	uint32_t word;

	memcpy(&word, &number, sizeof(word));
	return word;
}

SHAPE_FN int word_precision(enum atomicq_type type)
{
	return type == ATOMICQ_F16 ? 11 : type == ATOMICQ_BF16 ? 8 : 24;
}

/* To the nearest value of a float @type, with ties to even. */
SHAPE_FN uint32_t word_round(enum atomicq_type type, double number)
{
	const int least = type == ATOMICQ_F16 ? -13 : -125;
	int exponent;

	if (type != ATOMICQ_F32 && isfinite(number)) {
		(void)frexp(number, &exponent);
		exponent = (exponent < least ? least : exponent) - word_precision(type);
		number = ldexp(rint(ldexp(number, -exponent)), exponent);
	}
	if (type == ATOMICQ_F16 && fabs(number) >= 0x1p16)
		number *= INFINITY;
	return word_from_float((float)number);
}

SHAPE_FN uint32_t word_load(enum atomicq_type type, const void *array, uint64_t i)
{
	uint32_t half, word;

	if (type != ATOMICQ_F16 && type != ATOMICQ_BF16)
		return ((const uint32_t *)array)[i];
	half = ((const uint16_t *)array)[i];
	if (type == ATOMICQ_BF16)
		return half << 16;
	word = (half & 0x8000) << 16 | (half & 0x7fff) << 13;
	if ((half & 0x7c00) == 0x7c00)
		return word | 0x7f800000;
	return word_from_float(word_to_float(word) * 0x1p112F);
}

/* The bits that @type has for it. */
SHAPE_FN uint32_t word_narrow(enum atomicq_type type, uint32_t word)
{
	if (type == ATOMICQ_F16)
		return (word >> 16 & 0x8000) |
		       (word_from_float(word_to_float(word) * 0x1p-112F) >> 13 & 0x7fff);
	return type == ATOMICQ_BF16 ? word >> 16 : word;
}

/* The sum of four uniform numbers, on a grid of 2^-47. */
SHAPE_FN double shape_normal(const struct shape *shape, uint32_t element)
{
	const uint64_t random = shape_random(shape, 2, element);
	double sum = (double)(shape_random(shape, 3, element) >> 32) * 0x1p-32 - 131070.5;

	for (int shift = 0; shift < 64; shift += 16)
		sum += (double)(random >> shift & 0xffff);
	return sum * 0x1p-15;
}

SHAPE_FN uint32_t shape_operand(const struct shape *shape, uint32_t element)
{
	const uint32_t half = shape->count / 2 * shape->row;
	const bool undoes = shape_cancels(shape) && element >= half;
	const uint32_t e = undoes ? element - half : element;
	const uint64_t random = shape_random(shape, 4, e);
	const double sign = random >> 63 || undoes ? -1 : 1;
	const int least = shape->type == ATOMICQ_F16 ? -24 : -133;
	const int most = shape->type == ATOMICQ_F16 ? 13 : 125;
	double number = shape_normal(shape, e);

	if (shape->zeros && shape_fraction(shape_random(shape, 5, e)) < shape->zeros)
		return 0;
	if (shape->type == ATOMICQ_I32)
		return (uint32_t)random;

	if (shape_is_wide(shape))
		number = ldexp(number, least + (int)((uint32_t)random % (most - least + 1)));
	else if (shape->operands == OPERANDS_SPECIAL && random % 1024 == 0)
		number = random & 1024 ? NAN : sign * INFINITY;
	else if (shape->operands == OPERANDS_SIGNS)
		number = sign;
	/* Peers need not agree on which zero is the greater, so there is no -0. */
	number = word_to_float(word_round(shape->type, undoes ? -number : number));
	return number == 0 ? 0 : word_from_float((float)number);
}

#endif /* TOOLS_BENCH_SHAPE_H */
