/* SPDX-License-Identifier: GPL-2.0-only */
/* Floats to and from MPFR. This knows the formats for itself, and uses nothing of core's. */
#ifndef SELFTESTS_CORE_REFERENCE_H
#define SELFTESTS_CORE_REFERENCE_H

#include <mpfr.h>

#include "core/types.h"

static const struct format {
	int exponent_bits;
	int fraction_bits;
} formats[] = {
	[ATOMICQ_F16] = { 5, 10 },
	[ATOMICQ_BF16] = { 8, 7 },
	[ATOMICQ_F32] = { 8, 23 },
	[ATOMICQ_F64] = { 11, 52 },
};

static inline u64 ones(int bits)
{
	return bits ? ~0ULL >> (64 - bits) : 0;
}

static inline u64 assemble(const struct format *format, u64 sign, u64 exponent, u64 fraction)
{
	return (sign << format->exponent_bits | exponent) << format->fraction_bits | fraction;
}

void reference_set(mpfr_t to, unsigned int type, u64 bits);
/* Rounds @exact once, to nearest. A NaN has every bit set but the sign. */
u64 reference_round(mpfr_t exact, unsigned int type);

/* Enough for any sum or product of a few million f64 to be exact. */
#define REFERENCE_PRECISION 2200

#endif /* SELFTESTS_CORE_REFERENCE_H */
