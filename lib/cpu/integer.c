// SPDX-License-Identifier: MIT
/* Loops around core's own definitions, for the common ops that need no FPU. */
#include "lib/cpu/template.h"

AQ_FOLD void apply_one(unsigned int op, unsigned int type, u64 m, u64 v)
{
	aq_element_apply(op, type, m, aq_element_load(type, v), aq_value(0, 0));
}

/* On copies, so that the compiler sees no overlap and can use what vectors the target has. */
#define APPLY_LANES(lane)                                               \
	do {                                                            \
		lane a[AQ_VECTOR_BYTES / sizeof(lane)], b[AQ_COUNT(a)]; \
		memcpy(a, aq_pointer(m), sizeof(a));                    \
		memcpy(b, aq_pointer(v), sizeof(b));                    \
		for (size_t j = 0; j < AQ_COUNT(a); j++)                \
			a[j] = aq_op_apply(op, type, a[j], b[j], 0);    \
		memcpy(aq_pointer(m), a, sizeof(a));                    \
	} while (0)

AQ_FOLD void apply_vector(unsigned int op, unsigned int type, u64 m, u64 v)
{
	if (!aq_op_writes(op))
		return;
	if (aq_type_size(type) == 1)
		APPLY_LANES(u8);
	else if (aq_type_size(type) == 2)
		APPLY_LANES(u16);
	else if (aq_type_size(type) == 4)
		APPLY_LANES(u32);
	else
		APPLY_LANES(u64);
}

#define LOOP_TARGET

/* clang-format off */
#define UNSIGNED(X, op) X(op, U8) X(op, U16) X(op, U32) X(op, U64)
#define SIGNED(X, op) X(op, I8) X(op, I16) X(op, I32) X(op, I64)
#define PAIRS(X)							\
	UNSIGNED(X, LOAD) UNSIGNED(X, EXCHANGE)				\
	UNSIGNED(X, ADD) UNSIGNED(X, SUB) UNSIGNED(X, MUL)		\
	UNSIGNED(X, AND) UNSIGNED(X, OR) UNSIGNED(X, XOR)		\
	UNSIGNED(X, MIN) UNSIGNED(X, MAX) SIGNED(X, MIN) SIGNED(X, MAX)

PAIRS(AQ_DEFINE_LOOPS)

static const struct aq_loops *const table[AQ_NR_OPS][AQ_NR_TYPES] = { PAIRS(AQ_LIST_LOOPS) };
/* clang-format on */

const struct aq_loops *aq_integer_loops(unsigned int op, unsigned int type)
{
	static const u8 unsigned_type[] = {
		[1] = ATOMICQ_U8,
		[2] = ATOMICQ_U16,
		[4] = ATOMICQ_U32,
		[8] = ATOMICQ_U64,
	};
	bool moves_bits = op == ATOMICQ_OP_LOAD || op == ATOMICQ_OP_EXCHANGE;

	if (!aq_type_in(type, moves_bits ? AQ_ON_NUMBERS : AQ_ON_INTEGERS))
		return NULL;
	/* The ops that have no entry for a type cannot tell it from the unsigned one. */
	return table[op][type] ?: table[op][unsigned_type[aq_type_size(type)]];
}
