/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The element types. An element travels as its bits, zero-extended. */
#ifndef AQ_CORE_TYPES_H
#define AQ_CORE_TYPES_H

#include <atomicq/packet.h>

#include "bits.h"

/* X(the enum's suffix, name, size in bytes) */
#define AQ_TYPES(X)		\
	X(U8,	u8,	1)	\
	X(I8,	i8,	1)	\
	X(U16,	u16,	2)	\
	X(I16,	i16,	2)	\
	X(U32,	u32,	4)	\
	X(I32,	i32,	4)	\
	X(U64,	u64,	8)	\
	X(I64,	i64,	8)	\
	X(F16,	f16,	2)	\
	X(BF16,	bf16,	2)	\
	X(F32,	f32,	4)	\
	X(F64,	f64,	8)	\
	X(B128,	b128,	16)

#define AQ_NR_TYPES (ATOMICQ_B128 + 1)

/* Sets of types. */
#define AQ_ON(type)	(1U << ATOMICQ_##type)
#define AQ_ON_UNSIGNED	(AQ_ON(U8) | AQ_ON(U16) | AQ_ON(U32) | AQ_ON(U64))
#define AQ_ON_SIGNED	(AQ_ON(I8) | AQ_ON(I16) | AQ_ON(I32) | AQ_ON(I64))
#define AQ_ON_INT32	(AQ_ON(U32) | AQ_ON(I32))
#define AQ_ON_INTEGERS	(AQ_ON_UNSIGNED | AQ_ON_SIGNED)
#define AQ_ON_FLOATS	(AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32) | AQ_ON(F64))
#define AQ_ON_NUMBERS	(AQ_ON_INTEGERS | AQ_ON_FLOATS)
#define AQ_ON_ALL	(AQ_ON_NUMBERS | AQ_ON(B128))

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

#define AQ_TYPE_SIZE(id, name, size) case ATOMICQ_##id: return size;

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
	return ~0ULL >> (64 - aq_type_bits(type));
}

AQ_FOLD u64 aq_type_sign(unsigned int type)
{
	return 1ULL << (aq_type_bits(type) - 1);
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
