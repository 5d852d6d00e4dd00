/* SPDX-License-Identifier: GPL-2.0-only */
/* The model's exact sum: one wide integer, in units of the type's least subnormal. */
#ifndef SELFTESTS_API_SUM_H
#define SELFTESTS_API_SUM_H

#include "values.h"

/* Digits in base 2^32: enough for f64's 2098 bits, and for 2^31 terms. */
#define SUM_DIGITS 69

struct sum {
	const struct float_format *format;
	unsigned int nr_digits;
	int64_t digits[SUM_DIGITS]; /* carried only at the end */
	bool nan, plus_infinity, minus_infinity;
	bool all_minus_zero;
};

void sum_start(struct sum *sum, enum atomicq_type type);
void sum_add(struct sum *sum, uint64_t term);
uint64_t sum_round(struct sum *sum);

#endif /* SELFTESTS_API_SUM_H */
