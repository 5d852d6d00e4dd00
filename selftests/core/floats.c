// SPDX-License-Identifier: GPL-2.0-only
/* core's floats against MPFR, and the rules for NaNs that MPFR has no view on. */
#include <kselftest_harness.h>

#include "selftests/core/lib/values.h"

static u64 reference(unsigned int op, unsigned int type, u64 m, u64 v)
{
	MPFR_DECL_INIT(a, 53);
	MPFR_DECL_INIT(b, 53);
	MPFR_DECL_INIT(result, REFERENCE_PRECISION);
	int inexact = 0;

	reference_set(a, type, m);
	reference_set(b, type, v);
	if (op == ATOMICQ_OP_ADD)
		inexact = mpfr_add(result, a, b, MPFR_RNDN);
	else if (op == ATOMICQ_OP_SUB)
		inexact = mpfr_sub(result, a, b, MPFR_RNDN);
	else if (op == ATOMICQ_OP_MUL)
		inexact = mpfr_mul(result, a, b, MPFR_RNDN);
	else if ((op == ATOMICQ_OP_MINIMUM || op == ATOMICQ_OP_MAXIMUM) && mpfr_unordered_p(a, b))
		mpfr_set_nan(result);
	else if (op == ATOMICQ_OP_MIN || op == ATOMICQ_OP_MINIMUM)
		inexact = mpfr_min(result, a, b, MPFR_RNDN);
	else
		inexact = mpfr_max(result, a, b, MPFR_RNDN);
	REQUIRE(!inexact);

	if (type == ATOMICQ_F64 && (op == ATOMICQ_OP_ADD || op == ATOMICQ_OP_SUB) &&
	    mpfr_nan_p(result)) {
		if (mpfr_nan_p(b))
			return op == ATOMICQ_OP_SUB ? v ^ 1ULL << 63 : v;
		return mpfr_nan_p(a) ? m : 0xfff8000000000000;
	}
	return reference_round(result, type);
}

static void expect(unsigned int op, unsigned int type, u64 m, u64 v, u64 want)
{
	u64 got = aq_op_apply(op, type, m, v, 0);

	if (got != want)
		TEST_FAIL("%s.%s %llx %llx gave %llx, not %llx", aq_op_name(op), aq_type_name(type),
			  m, v, got, want);
}

static u64 rounds(void)
{
	return test_long() ? 1 << 19 : 1 << 15;
}

static void check_random(unsigned int op)
{
	struct rng rng = { test_seed() };

	for_each_type(type, AQ_ON_FLOATS) {
		for (u64 n = 0; n < rounds(); n++) {
			u64 m = value_extreme(&rng, type);
			u64 v = n % 2 ? value_near(&rng, type, m) : value_extreme(&rng, type);

			expect(op, type, m, v, reference(op, type, m, v));
			expect(op, type, v, m, reference(op, type, v, m));
		}
	}
}

TEST(add)
{
	check_random(ATOMICQ_OP_ADD);
}

TEST(sub)
{
	check_random(ATOMICQ_OP_SUB);
}

TEST(mul)
{
	check_random(ATOMICQ_OP_MUL);
}

/* Half of the time the product nearly cancels m, which shows any bit that it kept. */
TEST(mad)
{
	struct rng rng = { test_seed() };

	for_each_type(type, AQ_ON_FLOATS) {
		for (u64 n = 0; n < rounds(); n++) {
			u64 v = value_extreme(&rng, type);
			u64 w = n % 4 < 2 ? value_moderate(&rng, type) : value_extreme(&rng, type);
			u64 product = reference(ATOMICQ_OP_MUL, type, v, w);
			u64 m = n % 2 ? value_near(&rng, type, product) : value_extreme(&rng, type);
			u64 got = aq_op_apply(ATOMICQ_OP_MAD, type, m, v, w);

			ASSERT_EQ(reference(ATOMICQ_OP_ADD, type, m, product), got);
			ASSERT_EQ(aq_op_apply(ATOMICQ_OP_ADD, type, m,
					      aq_op_apply(ATOMICQ_OP_MUL, type, v, w, 0), 0),
				  got);
		}
	}
}

TEST(min_and_max)
{
	check_random(ATOMICQ_OP_MIN);
	check_random(ATOMICQ_OP_MAX);
}

TEST(minimum_and_maximum)
{
	check_random(ATOMICQ_OP_MINIMUM);
	check_random(ATOMICQ_OP_MAXIMUM);
}

/* Random exponents seldom put a product where its precision runs out. */
TEST(products_that_underflow)
{
	struct rng rng = { test_seed() };

	for_each_type(type, AQ_ON_FLOATS) {
		unsigned int shift = aq_float_fraction_bits(type);
		u64 bias = aq_float_inf(type) >> shift >> 1;

		for (u64 n = 0; n < rounds(); n++) {
			u64 total = bias + 2 - rng_below(&rng, shift + 6);
			u64 exponent = rng_below(&rng, total + 1);
			u64 m = (value_extreme(&rng, type) & ~aq_float_inf(type)) |
				exponent << shift;
			u64 v = (value_extreme(&rng, type) & ~aq_float_inf(type)) |
				(total - exponent) << shift;

			expect(ATOMICQ_OP_MUL, type, m, v, reference(ATOMICQ_OP_MUL, type, m, v));
		}
	}
}

TEST(every_16_bit_value)
{
	static const unsigned int ops[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_MUL };
	struct rng rng = { test_seed() };

	for_each_type(type, AQ_ON(F16) | AQ_ON(BF16)) {
		for (u64 n = 0; n < 4 << 16; n++) {
			u64 m = n / 4, v = value_near(&rng, type, m);

			expect(ops[n % 2], type, m, v, reference(ops[n % 2], type, m, v));
		}
	}
}

static u64 flushed(u64 x)
{
	return x & 0x7f800000 ? x : x & 0x80000000;
}

TEST(add_ftz)
{
	struct rng rng = { test_seed() };

	for (u64 n = 0; n < rounds(); n++) {
		u64 m = value_extreme(&rng, ATOMICQ_F32), v = value_near(&rng, ATOMICQ_F32, m);

		expect(ATOMICQ_OP_ADD_FTZ, ATOMICQ_F32, m, v,
		       flushed(reference(ATOMICQ_OP_ADD, ATOMICQ_F32, flushed(m), flushed(v))));
	}
}

TEST(fcmpswap)
{
	struct rng rng = { test_seed() };
	MPFR_DECL_INIT(a, 53);
	MPFR_DECL_INIT(b, 53);

	for_each_type(type, AQ_ON_FLOATS) {
		for (u64 n = 0; n < rounds(); n++) {
			u64 m = value_extreme(&rng, type), w = value_extreme(&rng, type);
			const u64 others[] = { m, m ^ aq_type_sign(type), m ^ 1, w };
			u64 v = RNG_PICK(&rng, others);

			reference_set(a, type, m);
			reference_set(b, type, v);
			ASSERT_EQ(mpfr_equal_p(a, b) ? w : m,
				  aq_op_apply(ATOMICQ_OP_FCMPSWAP, type, m, v, w));
		}
	}
}

TEST_HARNESS_MAIN
