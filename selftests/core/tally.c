// SPDX-License-Identifier: GPL-2.0-only
/* The benchmark's check must be able to fail. */
#include <kselftest_harness.h>

#include "tools/bench/tally.h"

#define TERMS 1001

/* Whether one bf16 element, which began as 1, may hold @share of its operands' sum and @extra. */
static bool passes(double share, double extra)
{
	static uint32_t index[TERMS];
	unsigned long long verdict[VERDICT_WORDS] = {}, tallies[3 + TALLY_LIMBS] = {};
	uint16_t operands[TERMS], table;
	struct pass pass = {
		.shape = { .type = ATOMICQ_BF16, .row = 1, .operands = OPERANDS_SIGNS },
		.op = ATOMICQ_OP_ADD,
		.initial = word_from_float(1),
		.index_size = sizeof(*index),
		.index = index,
		.operands = operands,
		.table = &table,
		.window_size = 1,
		.limbs = TALLY_LIMBS,
		.words = 1 + TALLY_LIMBS,
		.verdict = verdict,
		.tallies = tallies,
	};
	double sum = 0;

	for (uint32_t n = 0; n < TERMS; n++) {
		const uint32_t word = shape_operand(&pass.shape, n);

		sum += word_to_float(word);
		operands[n] = word_narrow(ATOMICQ_BF16, word);
		tally_operand(&pass, n);
	}
	table = word_narrow(ATOMICQ_BF16, word_from_float((float)(1 + share * sum + extra)));
	tally_judge(&pass, 0);
	return !verdict[VERDICT_WRONG];
}

TEST(a_sum_of_signs_has_no_slack)
{
	EXPECT_TRUE(passes(1, 0));
	EXPECT_FALSE(passes(0, 0));
	EXPECT_FALSE(passes(1, 1));
}

TEST_HARNESS_MAIN
