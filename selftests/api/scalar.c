// SPDX-License-Identifier: GPL-2.0-only
/* What atomicq_compute() and atomicq_apply() refuse, and the bits that they ignore. */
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

PATH_MAIN
