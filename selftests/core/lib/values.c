// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/core/lib/values.h"

static u64 pattern(struct rng *rng, int bits)
{
	int from = (int)rng_below(rng, bits + 1), to = (int)rng_below(rng, bits + 1);
	u64 run = ones(from) ^ ones(to);
	const u64 patterns[] = {
		0, ~0ULL, run, ~run, run + 1, rng_below(rng, 4), rng_next(rng), rng_next(rng),
	};

	return RNG_PICK(rng, patterns) & ones(bits);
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
