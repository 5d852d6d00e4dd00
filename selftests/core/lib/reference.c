// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/core/lib/reference.h"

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
