// SPDX-License-Identifier: GPL-2.0-only
#include "values.h"

#include <math.h>

#include "selftests/common/test.h"

struct atomicq_value value_apply(enum atomicq_op op, enum atomicq_type type, struct atomicq_value m,
				 struct atomicq_value v, struct atomicq_value w)
{
	struct atomicq_pkt_value result = aq_op_apply_value(
		op, type, aq_value(m.lo, m.hi), aq_value(v.lo, v.hi), aq_value(w.lo, w.hi));

	return (struct atomicq_value){ result.lo, result.hi };
}

const struct float_format *float_format(enum atomicq_type type)
{
	static const struct float_format formats[] = {
		[ATOMICQ_F16] = { 10, 15, 0x8000, 0x7c00, 0x7fff },
		[ATOMICQ_BF16] = { 7, 127, 0x8000, 0x7f80, 0x7fff },
		[ATOMICQ_F32] = { 23, 127, 0x80000000, 0x7f800000, 0x7fffffff },
		[ATOMICQ_F64] = { 52, 1023, 1ULL << 63, 0x7ffULL << 52, ~0ULL >> 1 },
	};

	REQUIRE(aq_type_is_float(type));
	return &formats[type];
}

double float_to_double(enum atomicq_type type, uint64_t value)
{
	const struct float_format *f = float_format(type);
	uint64_t magnitude = value & ~f->sign, one = 1ULL << f->fraction_bits;
	int exponent = (int)(magnitude >> f->fraction_bits);
	double result;

	if (magnitude >= f->infinity)
		result = magnitude == f->infinity ? INFINITY : NAN;
	else
		result = ldexp((double)((magnitude & (one - 1)) | (exponent ? one : 0)),
			       (exponent ? exponent : 1) - f->bias - (int)f->fraction_bits);
	return value & f->sign ? -result : result;
}

struct atomicq_value number(enum atomicq_type type, double n)
{
	const struct float_format *f;
	uint64_t wide, sign, fraction;
	int exponent;

	if (!aq_type_is_float(type))
		return bits((uint64_t)(int64_t)n & aq_type_mask(type));

	f = float_format(type);
	memcpy(&wide, &n, sizeof(wide));
	sign = wide >> 63 ? f->sign : 0;
	if (!(wide << 1))
		return bits(sign);
	if (isinf(n))
		return bits(sign | f->infinity);

	exponent = (int)(wide >> 52 & 0x7ff) - 1023 + f->bias;
	fraction = wide & ((1ULL << 52) - 1);
	REQUIRE(exponent > 0 && exponent <= 2 * f->bias);
	REQUIRE(!(fraction & ((1ULL << (52 - f->fraction_bits)) - 1)));
	return bits(sign | (uint64_t)exponent << f->fraction_bits |
		    fraction >> (52 - f->fraction_bits));
}

/* With an exponent up to @spread away from that of 1. */
static uint64_t float_near_one(struct rng *rng, const struct float_format *f, unsigned int spread)
{
	uint64_t exponent = f->bias - spread + rng_below(rng, 2 * spread + 1);

	return (rng_next(rng) & (f->sign | ((1ULL << f->fraction_bits) - 1))) |
	       exponent << f->fraction_bits;
}

static uint64_t extreme_float(struct rng *rng, enum atomicq_type type)
{
	const struct float_format *f = float_format(type);
	const uint64_t normal = 1ULL << f->fraction_bits, one = f->bias * normal;
	const uint64_t edges[] = {
		0,
		0,
		1,
		normal - 1,
		normal,
		normal + 1,
		one - 1,
		one,
		one + 1,
		one - (f->fraction_bits + 1) * normal, /* half a unit in 1's last place */
		f->infinity - 1,
		f->infinity,
		f->infinity + 1,
		f->infinity + normal / 2,
		f->nan,
	};
	uint64_t sign = rng_next(rng) & f->sign;

	switch (rng_below(rng, 4)) {
	case 0:
		return sign | RNG_PICK(rng, edges);
	case 1:
		/* Subnormal, or so small that a sum may be. */
		return sign | rng_below(rng, (rng_one_in(rng, 2) ? 3 : 28) * normal);
	case 2:
		return float_near_one(rng, f, 6);
	default:
		return rng_next(rng) & aq_type_mask(type);
	}
}

static uint64_t extreme_integer(struct rng *rng, enum atomicq_type type)
{
	const uint64_t mask = aq_type_mask(type), sign = aq_type_sign(type);
	const uint64_t edges[] = { 0,	 1,	   2,	     mask,     mask - 1,
				   sign, sign - 1, sign + 1, 0x800000, 0xffffffff };

	switch (rng_below(rng, 4)) {
	case 0:
		return RNG_PICK(rng, edges) & mask;
	case 1:
		return (rng_next(rng) & mask) >> rng_below(rng, aq_type_bits(type));
	default:
		return rng_next(rng) & mask;
	}
}

struct atomicq_value value_extreme(struct rng *rng, enum atomicq_type type)
{
	struct atomicq_value value = { 0 };

	value.lo = aq_type_is_float(type) ? extreme_float(rng, type) : extreme_integer(rng, type);
	if (type == ATOMICQ_B128)
		value.hi = extreme_integer(rng, type);
	return value;
}

static uint64_t moderate_float(struct rng *rng, enum atomicq_op op, enum atomicq_type type)
{
	const struct float_format *f = float_format(type);
	uint64_t one = (uint64_t)f->bias << f->fraction_bits;
	uint64_t sign = rng_next(rng) & f->sign;

	if (op != ATOMICQ_OP_MUL)
		return float_near_one(rng, f, 3);
	/* The floats just below 1 lie twice as close as those just above. */
	return sign | (rng_one_in(rng, 2) ? one + rng_below(rng, 3) : one - 2 * rng_below(rng, 3));
}

struct atomicq_value value_moderate(struct rng *rng, enum atomicq_op op, enum atomicq_type type)
{
	uint64_t mask = aq_type_mask(type), any = rng_next(rng);
	uint64_t rare_bit = any >> 32 & 7 ? 0 : 1ULL << (any % aq_type_bits(type));

	/* So few values that a compare often succeeds, and for b128 often half succeeds. */
	if (op == ATOMICQ_OP_CMPSWAP && type == ATOMICQ_B128)
		return (struct atomicq_value){ any & 1, any & 2 };
	if (op == ATOMICQ_OP_CMPSWAP || op == ATOMICQ_OP_FCMPSWAP)
		return number(type, (any & 1 ? -1.0 : 1.0) * (double)(any >> 1 & 1));
	if (aq_type_is_float(type))
		return bits(moderate_float(rng, op, type));

	switch (op) {
	case ATOMICQ_OP_MUL:
	case ATOMICQ_OP_MUL24:
		return bits((any | 1) & mask);
	case ATOMICQ_OP_AND:
		return bits(~rare_bit & mask);
	case ATOMICQ_OP_OR:
		return bits(rare_bit);
	case ATOMICQ_OP_INC_WRAP:
	case ATOMICQ_OP_DEC_WRAP:
		return bits(any % 24);
	case ATOMICQ_OP_SUB_COND:
	case ATOMICQ_OP_SUB_SAT:
		return bits(any % 3);
	default:
		return (struct atomicq_value){ any & mask,
					       type == ATOMICQ_B128 ? rng_next(rng) : 0 };
	}
}
