/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Every op, defined once. docs/semantics.md says the same in words. */
#ifndef AQ_CORE_OPS_H
#define AQ_CORE_OPS_H

#include "float.h"

/*
 * X(the enum's suffix, name, operands, its types, the types on which it commutes, result)
 *
 * The result is what memory holds afterwards, in terms of the type t, the value
 * m in memory and the operands v and w. Bits past the type's width are cut off.
 */
#define AQ_OPS(X)										\
	X(LOAD,     load,     0, AQ_ON_ALL,      0, m)						\
	X(EXCHANGE, exchange, 1, AQ_ON_ALL,      0, v)						\
	X(CMPSWAP,  cmpswap,  2, AQ_ON_ALL,      0, m == v ? w : m)				\
	X(FCMPSWAP, fcmpswap, 2, AQ_ON_FLOATS,   0, aq_float_equal(t, m, v) ? w : m)		\
	X(ADD,      add,      1, AQ_ON_NUMBERS,  AQ_ON_INTEGERS, aq_op_add(t, m, v))		\
	X(SUB,      sub,      1, AQ_ON_NUMBERS,  AQ_ON_INTEGERS,				\
	  aq_op_add(t, m, aq_op_negate(t, v)))							\
	X(MUL,      mul,      1, AQ_ON_NUMBERS,  AQ_ON_INTEGERS, aq_op_mul(t, m, v))		\
	X(ADD_FTZ,  add_ftz,  1, AQ_ON(F32),     0, aq_float_add_ftz(ATOMICQ_F32, m, v))	\
	X(MIN,      min,      1, AQ_ON_NUMBERS,  AQ_ON_NUMBERS, aq_op_pick(t, m, v, false))	\
	X(MAX,      max,      1, AQ_ON_NUMBERS,  AQ_ON_NUMBERS, aq_op_pick(t, m, v, true))	\
	X(MINIMUM,  minimum,  1, AQ_ON_FLOATS,   AQ_ON_FLOATS,					\
	  aq_float_pick(t, m, v, false, true))							\
	X(MAXIMUM,  maximum,  1, AQ_ON_FLOATS,   AQ_ON_FLOATS,					\
	  aq_float_pick(t, m, v, true, true))							\
	X(AND,      and,      1, AQ_ON_INTEGERS, AQ_ON_INTEGERS, m & v)				\
	X(OR,       or,       1, AQ_ON_INTEGERS, AQ_ON_INTEGERS, m | v)				\
	X(XOR,      xor,      1, AQ_ON_INTEGERS, AQ_ON_INTEGERS, m ^ v)				\
	X(NAND,     nand,     1, AQ_ON_INTEGERS, 0, ~(m & v))					\
	X(INC_WRAP, inc_wrap, 1, AQ_ON_UNSIGNED, 0, m >= v ? 0 : m + 1)				\
	X(DEC_WRAP, dec_wrap, 1, AQ_ON_UNSIGNED, 0, !m || m > v ? v : m - 1)			\
	X(SUB_COND, sub_cond, 1, AQ_ON_UNSIGNED, 0, m >= v ? m - v : m)				\
	X(SUB_SAT,  sub_sat,  1, AQ_ON_UNSIGNED, 0, m >= v ? m - v : 0)				\
	X(MUL_HI,   mul_hi,   1, AQ_ON_INTEGERS, 0, aq_op_mul_hi(t, m, v))			\
	X(MUL24,    mul24,    1, AQ_ON_INT32,    0, aq_op_mul24(t, m, v))			\
	X(MAD24,    mad24,    2, AQ_ON_INT32,    0, m + aq_op_mul24(t, v, w))			\
	X(POPCOUNT, popcount, 1, AQ_ON_UNSIGNED, 0, aq_popcount(v))				\
	X(FIRSTBIT, firstbit, 1, AQ_ON_UNSIGNED, 0,						\
	  v ? aq_leading_zeros(v) - (64 - aq_type_bits(t)) : ~0ULL)				\
	X(LASTBIT,  lastbit,  1, AQ_ON_UNSIGNED, 0, v ? aq_trailing_zeros(v) : ~0ULL)

#define AQ_NR_OPS (ATOMICQ_OP_LASTBIT + 1)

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

#define AQ_OP_TYPES(id, name, operands, types, commutes, result) \
	case ATOMICQ_OP_##id: return aq_type_in(type, types);
#define AQ_OP_OPERANDS(id, name, operands, types, commutes, result) \
	case ATOMICQ_OP_##id: return operands;
#define AQ_OP_COMMUTES(id, name, operands, types, commutes, result) \
	case ATOMICQ_OP_##id: return aq_type_in(type, commutes);
#define AQ_OP_RESULT(id, name, operands, types, commutes, result) \
	case ATOMICQ_OP_##id: return (result) & aq_type_mask(t);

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

/* Without old values, the order of a scatter's elements cannot show. */
AQ_FOLD bool aq_op_commutes(unsigned int op, unsigned int type)
{
	switch (op) {
	AQ_OPS(AQ_OP_COMMUTES)
	}
	return false;
}

/* What memory that held @m holds afterwards. @op supports the type @t, which is not b128. */
AQ_FOLD u64 aq_op_apply(unsigned int op, unsigned int t, u64 m, u64 v, u64 w)
{
	switch (op) {
	AQ_OPS(AQ_OP_RESULT)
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
