/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Plain loads and stores of one element, which touch its own bytes and no others. */
#ifndef AQ_CORE_ELEMENT_H
#define AQ_CORE_ELEMENT_H

#include "command.h"
#include "ops.h"

/* By memcpy(), since one buffer may be read as several types. */
AQ_FOLD struct atomicq_pkt_value aq_element_load(unsigned int type, u64 address)
{
	struct atomicq_pkt_value value = { 0, 0 };

	__builtin_memcpy(&value, aq_pointer(address), aq_type_size(type));
	return value;
}

AQ_FOLD void aq_element_store(unsigned int type, u64 address, struct atomicq_pkt_value value)
{
	__builtin_memcpy(aq_pointer(address), &value, aq_type_size(type));
}

/* Applies @op to an element that the job owns, and returns its old value. */
AQ_FOLD struct atomicq_pkt_value aq_element_apply(unsigned int op, unsigned int type, u64 address,
						  struct atomicq_pkt_value v,
						  struct atomicq_pkt_value w)
{
	struct atomicq_pkt_value m = aq_element_load(type, address);

	if (aq_op_writes(op))
		aq_element_store(type, address, aq_op_apply_value(op, type, m, v, w));
	return m;
}

AQ_FOLD u64 aq_array_at(const struct aq_array *array, u64 i, u64 j)
{
	return array->address + i * array->stride + j * array->step;
}

/* Operand @n for element @j of position @i. */
AQ_FOLD struct atomicq_pkt_value aq_scatter_operand(const struct aq_scatter *scatter,
						    unsigned int type, unsigned int n, u64 i, u64 j)
{
	if (!scatter->operand[n].address)
		return scatter->constant[n];
	return aq_element_load(type, aq_array_at(&scatter->operand[n], i, j));
}

#endif /* AQ_CORE_ELEMENT_H */
