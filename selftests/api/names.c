// SPDX-License-Identifier: GPL-2.0-only
/* The names and facts that need no device, against the manual's tables. */
#include <kselftest_harness.h>

#include "lib/objects.h"

ON_ONE_PATH(names, cpu, PATH_CPU);

TEST_F(names, are_the_manuals_and_read_back)
{
	static const char ops[] =
		"load exchange cmpswap fcmpswap add sub mul add_ftz min max minimum "
		"maximum and or xor nand inc_wrap dec_wrap sub_cond sub_sat mul_hi mul24 "
		"mad24 popcount firstbit lastbit mad";
	static const char *const lists[] = {
		[ATOMICQ_NAMES_TYPE] = "u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64 b128",
		[ATOMICQ_NAMES_OP] = ops,
		[ATOMICQ_NAMES_MODE] = "ordered unordered exact",
		[ATOMICQ_NAMES_SCOPE] = "device system work_item sub_group work_group",
		[ATOMICQ_NAMES_ORDER] = "relaxed acquire release acq_rel seq_cst",
		[ATOMICQ_NAMES_BOUNDS] = "error drop",
		[ATOMICQ_NAMES_DIM] = "none 1d 1darray 2d 2darray 3d cube 2dmsaa 2darraymsaa",
		[ATOMICQ_NAMES_BACKEND] = "auto cpu cuda kernel opencl",
		[ATOMICQ_NAMES_ENGINE] = "auto cpu ring cuda opencl",
		[ATOMICQ_NAMES_REASON] =
			("default demanded no_engine engine_lost system_scope too_large cpu_buffer "
			 "unsupported sparse"),
	};

	for (enum atomicq_names names = 0; names < ARRAY_SIZE(lists); names++) {
		char all[512] = "";
		const char *name;
		int length = 0;

		for (int value = 0; (name = atomicq_name(names, value)); value++) {
			EXPECT_EQ(value, atomicq_lookup(names, name));
			length += snprintf(all + length, sizeof(all) - length, "%s%s",
					   value ? " " : "", name);
		}
		EXPECT_STREQ(lists[names], all);
		EXPECT_NULL(atomicq_name(names, -1));
		EXPECT_FAILS(-EINVAL, lists[names], atomicq_lookup(names, "nonsense"));
	}
	EXPECT_EQ(ATOMICQ_OP_ADD_FTZ, atomicq_lookup(ATOMICQ_NAMES_OP, "Add_FTZ"));
	EXPECT_NULL(atomicq_name(ARRAY_SIZE(lists), 0));
	EXPECT_FAILS(-EINVAL, "unknown list", atomicq_lookup(ARRAY_SIZE(lists), "add"));
	EXPECT_FAILS(-EINVAL, "NULL", atomicq_lookup(ATOMICQ_NAMES_OP, NULL));
}

TEST_F(names, sizes_kinds_and_axes)
{
	static const int sizes[] = { 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 16 };
	static const int axes[] = { 0, 1, 2, 2, 3, 3, 3, 3, 4 };
	static const char first_letters[] = "uif";

	for_each_type(type) {
		const char *name = atomicq_name(ATOMICQ_NAMES_TYPE, type);

		EXPECT_EQ(sizes[type], atomicq_type_size(type));
		if (type != ATOMICQ_B128) {
			EXPECT_EQ(name[type == ATOMICQ_BF16],
				  first_letters[atomicq_type_kind(type)]);
		}
	}
	EXPECT_EQ(ATOMICQ_KIND_BITS, atomicq_type_kind(ATOMICQ_B128));
	for (enum atomicq_dim dim = 0; dim < ARRAY_SIZE(axes); dim++) {
		EXPECT_EQ(axes[dim], atomicq_dim_axes(dim));
	}

	EXPECT_FAILS(-EINVAL, "unknown type", atomicq_type_size(AQ_NR_TYPES));
	EXPECT_FAILS(-EINVAL, "unknown type", atomicq_type_kind(AQ_NR_TYPES));
	EXPECT_FAILS(-EINVAL, "unknown dim", atomicq_dim_axes(ARRAY_SIZE(axes)));
}

TEST_F(names, each_op_has_its_types_and_operands)
{
	/* A digit for each type: how many operands, or a dash where it is not defined. */
	static const char *const table[] = {
		[ATOMICQ_OP_LOAD] = "0000000000000",	 [ATOMICQ_OP_EXCHANGE] = "1111111111111",
		[ATOMICQ_OP_CMPSWAP] = "2222222222222",	 [ATOMICQ_OP_FCMPSWAP] = "--------2222-",
		[ATOMICQ_OP_ADD] = "111111111111-",	 [ATOMICQ_OP_SUB] = "111111111111-",
		[ATOMICQ_OP_MUL] = "111111111111-",	 [ATOMICQ_OP_ADD_FTZ] = "----------1--",
		[ATOMICQ_OP_MIN] = "111111111111-",	 [ATOMICQ_OP_MAX] = "111111111111-",
		[ATOMICQ_OP_MINIMUM] = "--------1111-",	 [ATOMICQ_OP_MAXIMUM] = "--------1111-",
		[ATOMICQ_OP_AND] = "11111111-----",	 [ATOMICQ_OP_OR] = "11111111-----",
		[ATOMICQ_OP_XOR] = "11111111-----",	 [ATOMICQ_OP_NAND] = "11111111-----",
		[ATOMICQ_OP_INC_WRAP] = "1-1-1-1------", [ATOMICQ_OP_DEC_WRAP] = "1-1-1-1------",
		[ATOMICQ_OP_SUB_COND] = "1-1-1-1------", [ATOMICQ_OP_SUB_SAT] = "1-1-1-1------",
		[ATOMICQ_OP_MUL_HI] = "11111111-----",	 [ATOMICQ_OP_MUL24] = "----11-------",
		[ATOMICQ_OP_MAD24] = "----22-------",	 [ATOMICQ_OP_POPCOUNT] = "1-1-1-1------",
		[ATOMICQ_OP_FIRSTBIT] = "1-1-1-1------", [ATOMICQ_OP_LASTBIT] = "1-1-1-1------",
		[ATOMICQ_OP_MAD] = "222222222222-",
	};

	for (enum atomicq_op op = 0; op < ARRAY_SIZE(table); op++) {
		for_each_type(type) {
			if (table[op][type] == '-') {
				EXPECT_FAILS(-EINVAL, "is not defined on",
					     atomicq_op_operands(op, type));
			} else {
				EXPECT_EQ(table[op][type] - '0', atomicq_op_operands(op, type));
			}
		}
	}
	EXPECT_FAILS(-EINVAL, "unknown op", atomicq_op_operands(ARRAY_SIZE(table), ATOMICQ_U8));
}

PATH_MAIN
