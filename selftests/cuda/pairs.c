// SPDX-License-Identifier: GPL-2.0-only
/* core's integer-only f16 and bf16 arithmetic against the GPU's own, on all 2^32 operand pairs. */
#include <kselftest_harness.h>

#include "lib/pairs.h"
#include "selftests/common/path.h"

ON_ONE_PATH(pairs, cuda, PATH_CUDA);

TEST_F(pairs, add_and_mul_match_the_hardware)
{
	static const enum atomicq_op ops[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_MUL };
	static const enum atomicq_type types[] = { ATOMICQ_F16, ATOMICQ_BF16 };

	for (unsigned int i = 0; i < ARRAY_SIZE(ops); i++) {
		for (unsigned int j = 0; j < ARRAY_SIZE(types); j++) {
			const struct pairs_result result = pairs_compare(ops[i], types[j]);

			test_log("%s.%s: %llu of %llu pairs differ",
				 atomicq_name(ATOMICQ_NAMES_OP, ops[i]),
				 atomicq_name(ATOMICQ_NAMES_TYPE, types[j]), result.different,
				 result.compared);
			EXPECT_EQ(1ULL << 32, result.compared);
			EXPECT_EQ(0, result.different)
			TH_LOG("such as %04x and %04x", result.example >> 16,
			       result.example & 0xffff);
		}
	}
}

PATH_MAIN
