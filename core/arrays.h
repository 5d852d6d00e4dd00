/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The arrays of a scatter that have an entry for each index: all of them but the target. */
#ifndef AQ_CORE_ARRAYS_H
#define AQ_CORE_ARRAYS_H

#include "types.h"

enum {
	AQ_ARRAY_INDEX,		/* one for each axis */
	AQ_ARRAY_OPERAND = AQ_ARRAY_INDEX + ATOMICQ_MAX_AXES,	/* two */
	AQ_ARRAY_OLD = AQ_ARRAY_OPERAND + 2,
	AQ_ARRAY_MASK,
	AQ_ARRAY_SOURCE,
	AQ_NR_ARRAYS
};

/*
 * Array @n of @scatter, which is one of the library's descriptions or a decoded
 * command. A packet keeps its source apart, so it needs the longer form.
 */
#define AQ_ARRAY(scatter, n) AQ_ARRAY_WITH(scatter, &(scatter)->source, n)
#define AQ_ARRAY_WITH(scatter, source, n)					\
	((n) < AQ_ARRAY_OPERAND ? &(scatter)->index[(n) % ATOMICQ_MAX_AXES] :	\
	 (n) < AQ_ARRAY_OLD ? &(scatter)->operand[(n) % 2] :			\
	 (n) == AQ_ARRAY_OLD ? &(scatter)->old :				\
	 (n) == AQ_ARRAY_MASK ? &(scatter)->mask : (source))

static_assert(AQ_ARRAY_INDEX == 0 && AQ_ARRAY_OPERAND % 2 == 0, "AQ_ARRAY() takes remainders");

static_assert(AQ_NR_TYPES <= ATOMICQ_INDEX_U8, "no element type has a narrow index type's number");

AQ_FN bool aq_index_type_is_known(unsigned int index_type)
{
	return index_type <= ATOMICQ_INDEX_I64 ||
	       (index_type >= ATOMICQ_INDEX_U8 && index_type <= ATOMICQ_INDEX_I16);
}

/* The types come in pairs, the unsigned one first: of 4, 8, 1 and 2 bytes. */
AQ_FN unsigned int aq_index_size(unsigned int index_type)
{
	return (index_type < ATOMICQ_INDEX_U8 ? 4U : 1U) << index_type / 2 % 2;
}

AQ_FN bool aq_index_is_signed(unsigned int index_type)
{
	return index_type % 2;
}

AQ_FN bool aq_array_is_index(unsigned int n)
{
	return n < AQ_ARRAY_OPERAND || n == AQ_ARRAY_SOURCE;
}

/* It has a row of elements for each index, and not just one entry. */
AQ_FN bool aq_array_has_rows(unsigned int n)
{
	return n >= AQ_ARRAY_OPERAND && n <= AQ_ARRAY_OLD;
}

/* The bytes of one entry. */
AQ_FN unsigned int aq_array_width(unsigned int n, unsigned int type, unsigned int index_type)
{
	if (aq_array_is_index(n))
		return aq_index_size(index_type);
	return aq_array_has_rows(n) ? aq_type_size(type) : 1;
}

#ifndef __OPENCL_VERSION__
/* For refusals. */
AQ_FN const char *aq_array_name(unsigned int n)
{
	if (aq_array_is_index(n))
		return n == AQ_ARRAY_SOURCE ? "source array" : "index array";
	if (aq_array_has_rows(n))
		return n == AQ_ARRAY_OLD ? "old-value array" : "operand array";
	return "mask";
}
#endif

#endif /* AQ_CORE_ARRAYS_H */
