// SPDX-License-Identifier: GPL-2.0-only
/* The calls that need no device: what they refuse, the bits that they ignore, and floats as values. */
#include <float.h>
#include <math.h>

#include <kselftest_harness.h>

#include "lib/objects.h"

ON_ONE_PATH(scalar, cpu, PATH_CPU);

#define COMPUTE(op, type, result) atomicq_compute(op, type, bits(1), bits(1), bits(0), result)
#define APPLY(op, type, target, order) \
	atomicq_apply(op, type, target, bits(1), bits(0), order, NULL)

TEST_F(scalar, compute_refuses_and_stores_nothing)
{
	struct atomicq_value result;

	MUST(COMPUTE(ATOMICQ_OP_ADD, ATOMICQ_U32, &result));
	EXPECT_FAILS(-EINVAL, "unknown op", COMPUTE(AQ_NR_OPS, ATOMICQ_U32, &result));
	EXPECT_FAILS(-EINVAL, "unknown type", COMPUTE(ATOMICQ_OP_ADD, AQ_NR_TYPES, &result));
	EXPECT_FAILS(-EINVAL, "add is not defined on b128",
		     COMPUTE(ATOMICQ_OP_ADD, ATOMICQ_B128, &result));
	EXPECT_FAILS(-EINVAL, "result is NULL", COMPUTE(ATOMICQ_OP_ADD, ATOMICQ_U32, NULL));
	EXPECT_EQ(2, result.lo);
}

TEST_F(scalar, apply_refuses_and_stores_nothing)
{
	uint64_t word = 0;

	MUST(APPLY(ATOMICQ_OP_ADD, ATOMICQ_U32, &word, ATOMICQ_ORDER_SEQ_CST));
	EXPECT_FAILS(-EINVAL, "unknown op", APPLY(AQ_NR_OPS, ATOMICQ_U32, &word, 0));
	EXPECT_FAILS(-EINVAL, "unknown type", APPLY(ATOMICQ_OP_ADD, AQ_NR_TYPES, &word, 0));
	EXPECT_FAILS(-EINVAL, "xor is not defined on f32",
		     APPLY(ATOMICQ_OP_XOR, ATOMICQ_F32, &word, 0));
	EXPECT_FAILS(-EINVAL, "unknown memory order",
		     APPLY(ATOMICQ_OP_ADD, ATOMICQ_U32, &word, ATOMICQ_ORDER_SEQ_CST + 1));
	EXPECT_FAILS(-EINVAL, "target is NULL", APPLY(ATOMICQ_OP_ADD, ATOMICQ_U32, NULL, 0));
	EXPECT_FAILS(-EINVAL, "misaligned",
		     APPLY(ATOMICQ_OP_ADD, ATOMICQ_U32, (char *)&word + 2, 0));
	EXPECT_EQ(1, word);
}

TEST_F(scalar, bits_past_the_type_are_ignored)
{
	const struct atomicq_value m = { 0x1107, 1 }, v = { 0x2207, 2 }, w = { 0x3309, 3 };
	uint8_t bytes[2] = { 7, 0x55 };
	struct atomicq_value got;

	MUST(atomicq_compute(ATOMICQ_OP_CMPSWAP, ATOMICQ_U8, m, v, w, &got));
	EXPECT_TRUE(value_equal(bits(9), got));
	MUST(atomicq_apply(ATOMICQ_OP_CMPSWAP, ATOMICQ_U8, bytes, v, w, 0, &got));
	EXPECT_TRUE(value_equal(bits(7), got));
	EXPECT_EQ(9, bytes[0]);
	EXPECT_EQ(0x55, bytes[1]);
}

static uint64_t from_double(enum atomicq_type type, double n)
{
	struct atomicq_value value;

	MUST(atomicq_value_from_double(type, n, &value));
	REQUIRE(!value.hi);
	return value.lo;
}

static double to_double(enum atomicq_type type, uint64_t lo)
{
	double n;

	MUST(atomicq_value_to_double(type, bits(lo), &n));
	return n;
}

TEST_F(scalar, a_float_becomes_its_bits)
{
	const struct atomicq_scatter scatter = { .constant = { atomicq_value_f32(1.0f),
							       atomicq_value_f64(-2) } };

	EXPECT_TRUE(value_equal(bits(0x3f800000), scatter.constant[0]));
	EXPECT_TRUE(value_equal(bits(0xc000000000000000), scatter.constant[1]));
	EXPECT_EQ(0x7c00, from_double(ATOMICQ_F16, 65520));
	EXPECT_EQ(0xff80, from_double(ATOMICQ_BF16, -DBL_MAX));
	EXPECT_EQ(0x8000, from_double(ATOMICQ_F16, -DBL_TRUE_MIN));
	EXPECT_EQ(0x7fff, from_double(ATOMICQ_F16, NAN));
	EXPECT_TRUE(isnan(to_double(ATOMICQ_BF16, 0x7f81)));
	EXPECT_TRUE(to_double(ATOMICQ_F16, 0xabcd3c00) == 1);
}

TEST_F(scalar, every_16_bit_float_converts_and_ties_go_to_even)
{
	for (enum atomicq_type type = ATOMICQ_F16; type <= ATOMICQ_BF16; type++) {
		for (uint64_t x = 0; x + 1 < float_format(type)->infinity; x++) {
			const double n = float_to_double(type, x);
			const double tie = (n + float_to_double(type, x + 1)) / 2;

			ASSERT_TRUE(to_double(type, x) == n);
			ASSERT_EQ(x | 0x8000, from_double(type, -n));
			ASSERT_EQ(x, from_double(type, nextafter(tie, 0)));
			ASSERT_EQ(x + x % 2, from_double(type, tie));
			ASSERT_EQ(x + 1, from_double(type, nextafter(tie, INFINITY)));
		}
	}
}

TEST_F(scalar, f32_converts_as_the_compiler_does)
{
	struct rng rng = { test_seed() };

	for (int i = 0; i < 100000; i++) {
		const double n = ldexp((int64_t)rng_next(&rng), (int)rng_below(&rng, 300) - 220);
		const uint64_t want = atomicq_value_f32((float)n).lo;

		ASSERT_EQ(want, from_double(ATOMICQ_F32, n));
		ASSERT_TRUE(to_double(ATOMICQ_F32, want) == (float)n);
		ASSERT_TRUE(to_double(ATOMICQ_F64, from_double(ATOMICQ_F64, n)) == n);
	}
}

TEST_F(scalar, only_floats_convert)
{
	struct atomicq_value value = bits(7);
	double n = 7;

	EXPECT_FAILS(-EINVAL, "no float type", atomicq_value_from_double(ATOMICQ_I32, 1, &value));
	EXPECT_FAILS(-EINVAL, "no float type", atomicq_value_to_double(ATOMICQ_B128, value, &n));
	EXPECT_FAILS(-EINVAL, "unknown type", atomicq_value_from_double(AQ_NR_TYPES, 1, &value));
	EXPECT_FAILS(-EINVAL, "value is NULL", atomicq_value_from_double(ATOMICQ_F32, 1, NULL));
	EXPECT_FAILS(-EINVAL, "number is NULL", atomicq_value_to_double(ATOMICQ_F32, value, NULL));
	EXPECT_TRUE(value.lo == 7 && n == 7);
}

PATH_MAIN
