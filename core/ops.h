/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Every op, defined once. docs/semantics.md says the same in words. */
#ifndef AQ_CORE_OPS_H
#define AQ_CORE_OPS_H

#include "float.h"

/*
 * The op table, in two parts. A row is
 *
 *	X(the enum's suffix, name, operands, its types, how it combines, value)
 *
 * The value is an expression in the type t and the operands v and w. Bits past the
 * type's width are cut off.
 *
 * In this part the value is a term, which is then combined with what memory holds.
 * Executors may combine terms with each other first, where the mode allows.
 */
#define AQ_COMBINING_OPS(X)								\
	X(EXCHANGE, exchange, 1, AQ_ON_ALL,      OVERWRITE, v)				\
	X(ADD,      add,      1, AQ_ON_NUMBERS,  ADD,       v)				\
	X(SUB,      sub,      1, AQ_ON_NUMBERS,  ADD,       aq_op_negate(t, v))		\
	X(MUL,      mul,      1, AQ_ON_NUMBERS,  MUL,       v)				\
	X(MIN,      min,      1, AQ_ON_NUMBERS,  MIN,       v)				\
	X(MAX,      max,      1, AQ_ON_NUMBERS,  MAX,       v)				\
	X(MINIMUM,  minimum,  1, AQ_ON_FLOATS,   MINIMUM,   v)				\
	X(MAXIMUM,  maximum,  1, AQ_ON_FLOATS,   MAXIMUM,   v)				\
	X(AND,      and,      1, AQ_ON_INTEGERS, AND,       v)				\
	X(OR,       or,       1, AQ_ON_INTEGERS, OR,        v)				\
	X(XOR,      xor,      1, AQ_ON_INTEGERS, XOR,       v)				\
	X(MAD,      mad,      2, AQ_ON_NUMBERS,  ADD,       aq_op_mul(t, v, w))		\
	X(MAD24,    mad24,    2, AQ_ON_INT32,    ADD,       aq_op_mul24(t, v, w))	\
	X(POPCOUNT, popcount, 1, AQ_ON_UNSIGNED, OVERWRITE, aq_popcount(v))		\
	X(FIRSTBIT, firstbit, 1, AQ_ON_UNSIGNED, OVERWRITE,				\
	  v ? aq_leading_zeros(v) - (64 - aq_type_bits(t)) : ~(u64)0)			\
	X(LASTBIT,  lastbit,  1, AQ_ON_UNSIGNED, OVERWRITE, v ? aq_trailing_zeros(v) : ~(u64)0)

/* In this part the value is what memory holds afterwards, and may use m, what it held before. */
#define AQ_OTHER_OPS(X)									\
	X(LOAD,     load,     0, AQ_ON_ALL,      NONE, m)				\
	X(CMPSWAP,  cmpswap,  2, AQ_ON_ALL,      NONE, m == v ? w : m)			\
	X(FCMPSWAP, fcmpswap, 2, AQ_ON_FLOATS,   NONE, aq_float_equal(t, m, v) ? w : m)	\
	X(ADD_FTZ,  add_ftz,  1, AQ_ON(F32),     NONE, aq_float_add_ftz(ATOMICQ_F32, m, v))	\
	X(NAND,     nand,     1, AQ_ON_INTEGERS, NONE, ~(m & v))			\
	X(INC_WRAP, inc_wrap, 1, AQ_ON_UNSIGNED, NONE, m >= v ? 0 : m + 1)		\
	X(DEC_WRAP, dec_wrap, 1, AQ_ON_UNSIGNED, NONE, !m || m > v ? v : m - 1)		\
	X(SUB_COND, sub_cond, 1, AQ_ON_UNSIGNED, NONE, m >= v ? m - v : m)		\
	X(SUB_SAT,  sub_sat,  1, AQ_ON_UNSIGNED, NONE, m >= v ? m - v : 0)		\
	X(MUL_HI,   mul_hi,   1, AQ_ON_INTEGERS, NONE, aq_op_mul_hi(t, m, v))		\
	X(MUL24,    mul24,    1, AQ_ON_INT32,    NONE, aq_op_mul24(t, m, v))

#define AQ_OPS(X) AQ_COMBINING_OPS(X) AQ_OTHER_OPS(X)

enum { AQ_OP_COUNT = 0 AQ_OPS(AQ_ONE_MORE) };
#define AQ_NR_OPS ((unsigned int)AQ_OP_COUNT)

/*
 * How a term is combined with memory. Each way has the number of its plain op, the
 * one whose term is just v. Switch on these with no default: a new one must not pass
 * for an old one.
 */
enum aq_combine {
	AQ_COMBINE_NONE		= ATOMICQ_OP_LOAD,
	AQ_COMBINE_OVERWRITE	= ATOMICQ_OP_EXCHANGE,
	AQ_COMBINE_ADD		= ATOMICQ_OP_ADD,
	AQ_COMBINE_MUL		= ATOMICQ_OP_MUL,
	AQ_COMBINE_MIN		= ATOMICQ_OP_MIN,
	AQ_COMBINE_MAX		= ATOMICQ_OP_MAX,
	AQ_COMBINE_MINIMUM	= ATOMICQ_OP_MINIMUM,
	AQ_COMBINE_MAXIMUM	= ATOMICQ_OP_MAXIMUM,
	AQ_COMBINE_AND		= ATOMICQ_OP_AND,
	AQ_COMBINE_OR		= ATOMICQ_OP_OR,
	AQ_COMBINE_XOR		= ATOMICQ_OP_XOR,
};

/* What an op's term is. The first two are common enough for loops to know them. */
enum aq_term {
	AQ_TERM_OPERAND,
	AQ_TERM_NEGATED,
	AQ_TERM_OTHER,
};

/* A constant expression, if its arguments are. */
#define AQ_TERM_KIND(op, combine)						\
	((unsigned int)(op) == (unsigned int)(combine) ? AQ_TERM_OPERAND :	\
	 (op) == ATOMICQ_OP_SUB ? AQ_TERM_NEGATED : AQ_TERM_OTHER)

/* A row that an executor would get wrong does not compile. */
#define AQ_NAME_TYPES(id, name, operands, types, ...) AQ_TYPES_OF_##id = types,
enum { AQ_OPS(AQ_NAME_TYPES) AQ_TYPES_OF_OVERWRITE = AQ_TYPES_OF_EXCHANGE };

#define AQ_CHECK_COMBINING(id, name, operands, types, combine, term)			\
	static_assert(!((types) & ~AQ_TYPES_OF_##combine), #name ": not on those types");
#define AQ_CHECK_OTHER(id, name, operands, types, combine, result)			\
	static_assert(AQ_COMBINE_##combine == AQ_COMBINE_NONE, #name ": in the wrong part");
#define AQ_CHECK_OPERANDS(id, name, operands, ...)					\
	static_assert(((operands) == 0) == (ATOMICQ_OP_##id == ATOMICQ_OP_LOAD) &&	\
		      (operands) <= 2, #name ": an op that writes has 1 or 2 operands");
#define AQ_CHECK_B128(id, name, operands, types, ...)					\
	static_assert(!((types) & AQ_ON(B128)) || ATOMICQ_OP_##id <= ATOMICQ_OP_CMPSWAP,	\
		      #name ": b128 has only the ops of aq_op_apply_value()");
AQ_COMBINING_OPS(AQ_CHECK_COMBINING)
AQ_OTHER_OPS(AQ_CHECK_OTHER)
AQ_OPS(AQ_CHECK_OPERANDS)
AQ_OPS(AQ_CHECK_B128)

AQ_FOLD u64 aq_op_add(unsigned int type, u64 m, u64 v)
{
	return aq_type_is_float(type) ? aq_float_add(type, m, v) : m + v;
}

AQ_FOLD u64 aq_op_negate(unsigned int type, u64 v)
{
	return aq_type_is_float(type) ? v ^ aq_type_sign(type) : 0 - v;
}

AQ_FOLD u64 aq_op_mul(unsigned int type, u64 m, u64 v)
{
	return aq_type_is_float(type) ? aq_float_mul(type, m, v) : m * v;
}

AQ_FOLD u64 aq_op_pick(unsigned int type, u64 m, u64 v, bool greater)
{
	u64 bias = aq_type_is_signed(type) ? aq_type_sign(type) : 0;

	if (aq_type_is_float(type))
		return aq_float_pick(type, m, v, greater, false);
	return ((m ^ bias) < (v ^ bias)) == greater ? v : m;
}

AQ_FOLD u64 aq_op_mul_hi(unsigned int type, u64 m, u64 v)
{
	u64 sign = aq_type_is_signed(type) ? aq_type_sign(type) : 0;
	unsigned int bits = aq_type_bits(type);
	u64 high = bits < 64 ? m * v >> (bits & 63) : aq_mul_high(m, v);

	/* Read as unsigned, a negative factor is too large by 2^bits. */
	return high - (m & sign ? v : 0) - (v & sign ? m : 0);
}

AQ_FOLD u64 aq_op_mul24(unsigned int type, u64 a, u64 b)
{
	if (aq_type_is_signed(type))
		return aq_sign_extend(a, 24) * aq_sign_extend(b, 24);
	return (a & 0xffffff) * (b & 0xffffff);
}

/* What memory that held @m holds once @term has been combined with it. */
AQ_FOLD u64 aq_combine(enum aq_combine combine, unsigned int type, u64 m, u64 term)
{
	switch (combine) {
	case AQ_COMBINE_NONE:
		break;
	case AQ_COMBINE_OVERWRITE:
		return term;
	case AQ_COMBINE_ADD:
		return aq_op_add(type, m, term) & aq_type_mask(type);
	case AQ_COMBINE_MUL:
		return aq_op_mul(type, m, term) & aq_type_mask(type);
	case AQ_COMBINE_MIN:
		return aq_op_pick(type, m, term, false);
	case AQ_COMBINE_MAX:
		return aq_op_pick(type, m, term, true);
	case AQ_COMBINE_MINIMUM:
		return aq_float_pick(type, m, term, false, true);
	case AQ_COMBINE_MAXIMUM:
		return aq_float_pick(type, m, term, true, true);
	case AQ_COMBINE_AND:
		return m & term;
	case AQ_COMBINE_OR:
		return m | term;
	case AQ_COMBINE_XOR:
		return m ^ term;
	}
	return m;
}

#define AQ_OP_TYPES(id, name, operands, types, ...) \
	case ATOMICQ_OP_##id: return aq_type_in(type, types);
#define AQ_OP_OPERANDS(id, name, operands, ...) \
	case ATOMICQ_OP_##id: return operands;
#define AQ_OP_COMBINE(id, name, operands, types, combine, value) \
	case ATOMICQ_OP_##id: return AQ_COMBINE_##combine;
#define AQ_OP_VALUE(id, name, operands, types, combine, value) \
	case ATOMICQ_OP_##id: return (value) & aq_type_mask(t);
#define AQ_OP_COMBINED(id, name, operands, types, combine, term) \
	case ATOMICQ_OP_##id: return aq_combine(AQ_COMBINE_##combine, t, m, (term) & aq_type_mask(t));

/* False for an unknown op or type. */
AQ_FOLD bool aq_op_supports(unsigned int op, unsigned int type)
{
	switch (op) {
	AQ_OPS(AQ_OP_TYPES)
	}
	return false;
}

AQ_FOLD unsigned int aq_op_operands(unsigned int op)
{
	switch (op) {
	AQ_OPS(AQ_OP_OPERANDS)
	}
	return 0;
}

AQ_FOLD bool aq_op_writes(unsigned int op)
{
	return op != ATOMICQ_OP_LOAD;
}

AQ_FOLD enum aq_combine aq_op_combine(unsigned int op)
{
	switch (op) {
	AQ_COMBINING_OPS(AQ_OP_COMBINE)
	}
	return AQ_COMBINE_NONE;
}

/* These two are for an op that combines. The type @t is not b128. */
AQ_FOLD enum aq_term aq_op_term_kind(unsigned int op)
{
	return AQ_TERM_KIND(op, aq_op_combine(op));
}

AQ_FOLD u64 aq_op_term(unsigned int op, unsigned int t, u64 v, u64 w)
{
	switch (op) {
	AQ_COMBINING_OPS(AQ_OP_VALUE)
	}
	return 0;
}

/* Whether terms may be combined in any order and grouping. @rounds: no rounding may change. */
AQ_FOLD bool aq_combine_regroups(enum aq_combine combine, bool rounds)
{
	switch (combine) {
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_OVERWRITE:
		break;
	case AQ_COMBINE_ADD:
	case AQ_COMBINE_MUL:
		return !rounds;
	case AQ_COMBINE_MIN:
	case AQ_COMBINE_MAX:
	case AQ_COMBINE_MINIMUM:
	case AQ_COMBINE_MAXIMUM:
	case AQ_COMBINE_AND:
	case AQ_COMBINE_OR:
	case AQ_COMBINE_XOR:
		return true;
	}
	return false;
}

/* Terms may be combined in any order and grouping, if a float's roundings may change. */
AQ_FOLD bool aq_op_regroups(unsigned int op)
{
	return aq_combine_regroups(aq_op_combine(op), false);
}

AQ_FOLD bool aq_op_has_exact_mode(unsigned int op, unsigned int type)
{
	return (op == ATOMICQ_OP_ADD || op == ATOMICQ_OP_MAD) && aq_type_is_float(type);
}

/* Without old values, the order of a scatter's elements cannot show. */
AQ_FOLD bool aq_op_commutes(unsigned int op, unsigned int type)
{
	return aq_op_supports(op, type) &&
	       aq_combine_regroups(aq_op_combine(op), aq_type_is_float(type));
}

/* What memory that held @m holds afterwards. @op supports the type @t, which is not b128. */
AQ_FOLD u64 aq_op_apply(unsigned int op, unsigned int t, u64 m, u64 v, u64 w)
{
	switch (op) {
	AQ_COMBINING_OPS(AQ_OP_COMBINED)
	AQ_OTHER_OPS(AQ_OP_VALUE)
	}
	return m;
}

/* The same for any type that @op supports. */
AQ_FOLD struct atomicq_pkt_value aq_op_apply_value(unsigned int op, unsigned int type,
						   struct atomicq_pkt_value m,
						   struct atomicq_pkt_value v,
						   struct atomicq_pkt_value w)
{
	if (type != ATOMICQ_B128)
		return aq_value(aq_op_apply(op, type, m.lo, v.lo, w.lo), 0);
	if (op == ATOMICQ_OP_EXCHANGE)
		return v;
	return op == ATOMICQ_OP_CMPSWAP && aq_value_equal(m, v) ? w : m;
}

#endif /* AQ_CORE_OPS_H */
