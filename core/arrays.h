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
	AQ_NR_ARRAYS
};

/*
 * Array @n of @scatter, which may be in any of its forms: the library's
 * descriptions, the packet, or the decoded command.
 */
#define AQ_ARRAY(scatter, n)							\
	((n) < AQ_ARRAY_OPERAND ? &(scatter)->index[(n) % ATOMICQ_MAX_AXES] :	\
	 (n) < AQ_ARRAY_OLD ? &(scatter)->operand[(n) % 2] :			\
	 (n) == AQ_ARRAY_OLD ? &(scatter)->old : &(scatter)->mask)

static_assert(AQ_ARRAY_INDEX == 0 && AQ_ARRAY_OPERAND % 2 == 0, "AQ_ARRAY() takes remainders");

AQ_FN unsigned int aq_index_size(unsigned int index_type)
{
	return index_type <= ATOMICQ_INDEX_I32 ? 4 : 8;
}

AQ_FN bool aq_array_is_index(unsigned int n)
{
	return n < AQ_ARRAY_OPERAND;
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
		return "index array";
	if (aq_array_has_rows(n))
		return n == AQ_ARRAY_OLD ? "old-value array" : "operand array";
	return "mask";
}
#endif

#endif /* AQ_CORE_ARRAYS_H */
