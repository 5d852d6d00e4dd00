// SPDX-License-Identifier: MIT
/* Loops around core's own definitions, for loads and for ops whose term is simple. */
#include "lib/cpu/template.h"

AQ_FOLD void apply_one(unsigned int op, unsigned int type, u64 m, u64 v, u64 w)
{
	aq_element_apply(op, type, m, aq_element_load(type, v),
			 op == ATOMICQ_OP_MAD ? aq_element_load(type, w) : aq_value(0, 0));
}

/* On copies, so that the compiler sees no overlap and can use what vectors the target has. */
#define APPLY_LANES(lane)                                                               \
	do {                                                                            \
		lane a[AQ_VECTOR_BYTES / sizeof(lane)], b[AQ_COUNT(a)], c[AQ_COUNT(a)]; \
		memcpy(a, aq_pointer(m), sizeof(a));                                    \
		memcpy(b, aq_pointer(v), sizeof(b));                                    \
		memcpy(c, aq_pointer(op == ATOMICQ_OP_MAD ? w : v), sizeof(c));         \
		for (size_t j = 0; j < AQ_COUNT(a); j++)                                \
			a[j] = aq_op_apply(op, type, a[j], b[j], c[j]);                 \
		memcpy(aq_pointer(m), a, sizeof(a));                                    \
	} while (0)

AQ_FOLD void apply_vector(unsigned int op, unsigned int type, u64 m, u64 v, u64 w)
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
/* Calls X(op, type, wanted) for a row of the op table. Signed types are mostly left out. */
#define PAIR(X, op, types, type, wanted) X(op, type, (wanted) && (types) & AQ_ON(type))
#define PAIRS(X, op, types, wanted, signed_too)						\
	PAIR(X, op, types, U8, wanted) PAIR(X, op, types, I8, signed_too)		\
	PAIR(X, op, types, U16, wanted) PAIR(X, op, types, I16, signed_too)		\
	PAIR(X, op, types, U32, wanted) PAIR(X, op, types, I32, signed_too)		\
	PAIR(X, op, types, U64, wanted) PAIR(X, op, types, I64, signed_too)
#define ROW(X, op, types, combine)							\
	PAIRS(X, op, types, AQ_KNOWN_TERM(ATOMICQ_OP_##op, combine),		\
	      AQ_KNOWN_TERM(ATOMICQ_OP_##op, combine) &&				\
	      ((combine) == AQ_COMBINE_MIN || (combine) == AQ_COMBINE_MAX))
#define DEFINE(op, name, operands, types, combine, term) \
	ROW(AQ_DEFINE_LOOPS, op, types, AQ_COMBINE_##combine)
#define LIST(op, name, operands, types, combine, term) \
	ROW(AQ_LIST_LOOPS, op, types, AQ_COMBINE_##combine)

AQ_COMBINING_OPS(DEFINE)
PAIRS(AQ_DEFINE_LOOPS, LOAD, AQ_ON_ALL, true, false)

static const struct aq_loops *const table[AQ_NR_OPS][AQ_NR_TYPES] = {
	AQ_COMBINING_OPS(LIST)
	PAIRS(AQ_LIST_LOOPS, LOAD, AQ_ON_ALL, true, false)
};
/* clang-format on */

const struct aq_loops *aq_integer_loops(unsigned int op, unsigned int type)
{
	static const u8 unsigned_type[] = {
		[1] = ATOMICQ_U8,
		[2] = ATOMICQ_U16,
		[4] = ATOMICQ_U32,
		[8] = ATOMICQ_U64,
	};
	enum aq_combine combine = aq_op_combine(op);
	bool moves_bits = !aq_op_writes(op) || combine == AQ_COMBINE_OVERWRITE;

	if (!aq_type_in(type, moves_bits ? AQ_ON_NUMBERS : AQ_ON_INTEGERS))
		return NULL;
	if (combine == AQ_COMBINE_MIN || combine == AQ_COMBINE_MAX)
		return table[op][type];
	/* The other ways to combine cannot tell a type from the unsigned one of its size. */
	return table[op][unsigned_type[aq_type_size(type)]];
}
