/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The element types. An element travels as its bits, zero-extended. */
#ifndef AQ_CORE_TYPES_H
#define AQ_CORE_TYPES_H

#include <atomicq/packet.h>

#include "bits.h"

/* X(the enum's suffix, name, size in bytes); a float has its bits of fraction too. */
#define AQ_UNSIGNED_TYPES(X)		\
	X(U8,	u8,	1)		\
	X(U16,	u16,	2)		\
	X(U32,	u32,	4)		\
	X(U64,	u64,	8)
#define AQ_SIGNED_TYPES(X)		\
	X(I8,	i8,	1)		\
	X(I16,	i16,	2)		\
	X(I32,	i32,	4)		\
	X(I64,	i64,	8)
#define AQ_FLOAT_TYPES(X)		\
	X(F16,	f16,	2,	10)	\
	X(BF16,	bf16,	2,	7)	\
	X(F32,	f32,	4,	23)	\
	X(F64,	f64,	8,	52)

#define AQ_NUMBER_TYPES(X)	AQ_UNSIGNED_TYPES(X) AQ_SIGNED_TYPES(X) AQ_FLOAT_TYPES(X)
#define AQ_TYPES(X)		AQ_NUMBER_TYPES(X) X(B128, b128, 16)

#define AQ_ONE_MORE(...)	+ 1
#define AQ_OR_TYPE(id, ...)	| AQ_ON(id)

/* Sets of types. */
#define AQ_ON(type)	(1U << ATOMICQ_##type)
#define AQ_ON_UNSIGNED	(0 AQ_UNSIGNED_TYPES(AQ_OR_TYPE))
#define AQ_ON_SIGNED	(0 AQ_SIGNED_TYPES(AQ_OR_TYPE))
#define AQ_ON_FLOATS	(0 AQ_FLOAT_TYPES(AQ_OR_TYPE))
#define AQ_ON_INT32	(AQ_ON(U32) | AQ_ON(I32))
#define AQ_ON_INTEGERS	(AQ_ON_UNSIGNED | AQ_ON_SIGNED)
#define AQ_ON_NUMBERS	(AQ_ON_INTEGERS | AQ_ON_FLOATS)
#define AQ_ON_ALL	(AQ_ON_NUMBERS | AQ_ON(B128))

enum { AQ_TYPE_COUNT = 0 AQ_TYPES(AQ_ONE_MORE) };
#define AQ_NR_TYPES ((unsigned int)AQ_TYPE_COUNT)

#define AQ_CHECK_NUMBER(id, name, size, ...) \
	static_assert((size) == 1 || (size) == 2 || (size) == 4 || (size) == 8, \
		      #name ": a number travels in 1, 2, 4 or 8 bytes");
AQ_NUMBER_TYPES(AQ_CHECK_NUMBER)

AQ_FOLD bool aq_type_in(unsigned int type, unsigned int set)
{
	return type < AQ_NR_TYPES && (set >> type & 1);
}

AQ_FOLD bool aq_type_is_float(unsigned int type)
{
	return aq_type_in(type, AQ_ON_FLOATS);
}

/* Of the integers only. */
AQ_FOLD bool aq_type_is_signed(unsigned int type)
{
	return aq_type_in(type, AQ_ON_SIGNED);
}

AQ_FOLD bool aq_type_is_unsigned(unsigned int type)
{
	return aq_type_in(type, AQ_ON_UNSIGNED);
}

#define AQ_TYPE_SIZE(id, name, size, ...) case ATOMICQ_##id: return size;

/* 0 for an unknown type. */
AQ_FOLD unsigned int aq_type_size(unsigned int type)
{
	switch (type) {
	AQ_TYPES(AQ_TYPE_SIZE)
	}
	return 0;
}

/* The next three see b128 as its lower half. */
AQ_FOLD unsigned int aq_type_bits(unsigned int type)
{
	unsigned int size = aq_type_size(type);

	return size && size < 8 ? size * 8 : 64;
}

AQ_FOLD u64 aq_type_mask(unsigned int type)
{
	return ~(u64)0 >> (64 - aq_type_bits(type));
}

AQ_FOLD u64 aq_type_sign(unsigned int type)
{
	return (u64)1 << (aq_type_bits(type) - 1);
}

AQ_FOLD struct atomicq_pkt_value aq_value(u64 lo, u64 hi)
{
	struct atomicq_pkt_value value = { lo, hi };

	return value;
}

AQ_FOLD bool aq_value_equal(struct atomicq_pkt_value a, struct atomicq_pkt_value b)
{
	return a.lo == b.lo && a.hi == b.hi;
}

#endif /* AQ_CORE_TYPES_H */
