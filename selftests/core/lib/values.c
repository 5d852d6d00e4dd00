// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/core/lib/values.h"

static const struct format {
	int exponent_bits;
	int fraction_bits;
} formats[] = {
	[ATOMICQ_F16] = { 5, 10 },
	[ATOMICQ_BF16] = { 8, 7 },
	[ATOMICQ_F32] = { 8, 23 },
	[ATOMICQ_F64] = { 11, 52 },
};

static u64 ones(int bits)
{
	return bits ? ~0ULL >> (64 - bits) : 0;
}

static u64 pattern(struct rng *rng, int bits)
{
	int from = (int)rng_below(rng, bits + 1), to = (int)rng_below(rng, bits + 1);
	u64 run = ones(from) ^ ones(to);
	const u64 patterns[] = {
		0, ~0ULL, run, ~run, run + 1, rng_below(rng, 4), rng_next(rng), rng_next(rng),
	};

	return RNG_PICK(rng, patterns) & ones(bits);
}

static u64 assemble(const struct format *format, u64 sign, u64 exponent, u64 fraction)
{
	return (sign << format->exponent_bits | exponent) << format->fraction_bits | fraction;
}

u64 value_extreme(struct rng *rng, unsigned int type)
{
	const struct format *format;

	if (!aq_type_is_float(type))
		return pattern(rng, (int)aq_type_bits(type));
	format = &formats[type];
	return assemble(format, rng_below(rng, 2), pattern(rng, format->exponent_bits),
			pattern(rng, format->fraction_bits));
}

u64 value_near(struct rng *rng, unsigned int type, u64 other)
{
	const struct format *format = &formats[type];
	u64 gap = rng_below(rng, rng_one_in(rng, 2) ? 2 : format->fraction_bits + 4);
	u64 exponent = ((other >> format->fraction_bits) - gap) & ones(format->exponent_bits);
	u64 fraction = rng_one_in(rng, 4) ? other + rng_below(rng, 3) - 1 :
					    pattern(rng, format->fraction_bits);

	return assemble(format, rng_below(rng, 2), exponent,
			fraction & ones(format->fraction_bits));
}

u64 value_moderate(struct rng *rng, unsigned int type)
{
	u64 bits = rng_next(rng), one;
	const struct format *format;

	/* Odd, so that a product never sinks to 0. */
	if (!aq_type_is_float(type))
		return (bits | 1) & aq_type_mask(type);
	format = &formats[type];
	one = assemble(format, bits >> 63, ones(format->exponent_bits - 1), 0);
	return one + (bits & ones(format->fraction_bits - 3)) - ones(format->fraction_bits - 4);
}

void reference_set(mpfr_t to, unsigned int type, u64 bits)
{
	const struct format *format = &formats[type];
	long exponent = (long)(bits >> format->fraction_bits & ones(format->exponent_bits));
	long bias = (long)ones(format->exponent_bits - 1);
	u64 fraction = bits & ones(format->fraction_bits);

	if (exponent == 2 * bias + 1 && fraction)
		mpfr_set_nan(to);
	else if (exponent == 2 * bias + 1)
		mpfr_set_inf(to, 1);
	else if (exponent)
		mpfr_set_ui_2exp(to, fraction + (1ULL << format->fraction_bits),
				 exponent - bias - format->fraction_bits, MPFR_RNDN);
	else
		mpfr_set_ui_2exp(to, fraction, 1 - bias - format->fraction_bits, MPFR_RNDN);
	mpfr_setsign(to, to, bits >> (format->exponent_bits + format->fraction_bits), MPFR_RNDN);
}

u64 reference_round(mpfr_t exact, unsigned int type)
{
	const struct format *format = &formats[type];
	long bias = (long)ones(format->exponent_bits - 1), exponent;
	u64 sign = !!mpfr_signbit(exact), units;
	u64 infinity = assemble(format, sign, 2 * bias + 1, 0);

	if (mpfr_nan_p(exact))
		return ones(format->exponent_bits + format->fraction_bits);
	if (mpfr_inf_p(exact))
		return infinity;
	if (mpfr_zero_p(exact))
		return assemble(format, sign, 0, 0);

	/* Scale so that the last place is 1, and have MPFR round to an integer. */
	exponent = mpfr_get_exp(exact) - 1;
	if (exponent < 1 - bias)
		exponent = 1 - bias;
	mpfr_abs(exact, exact, MPFR_RNDN);
	mpfr_mul_2si(exact, exact, format->fraction_bits - exponent, MPFR_RNDN);
	units = mpfr_get_ui(exact, MPFR_RNDN);

	if (units >> format->fraction_bits == 2) {
		units /= 2;
		exponent++;
	}
	if (exponent > bias)
		return infinity;
	return assemble(format, sign, units >> format->fraction_bits ? exponent + bias : 0,
			units & ones(format->fraction_bits));
}
