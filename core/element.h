/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Plain loads and stores of one element, which touch its own bytes and no others. */
#ifndef AQ_CORE_ELEMENT_H
#define AQ_CORE_ELEMENT_H

#include "command.h"
#include "ops.h"

#ifdef __OPENCL_VERSION__
/* A memcpy() would go byte by byte here. */
AQ_FOLD struct atomicq_pkt_value aq_element_load(unsigned int type, u64 address)
{
	__global const void *from = aq_pointer(address);

	switch (aq_type_size(type)) {
	case 1:
		return aq_value(*(__global const u8 *)from, 0);
	case 2:
		return aq_value(*(__global const u16 *)from, 0);
	case 4:
		return aq_value(*(__global const u32 *)from, 0);
	case 8:
		return aq_value(*(__global const u64 *)from, 0);
	}
	return aq_value(((__global const u64 *)from)[0], ((__global const u64 *)from)[1]);
}

AQ_FOLD void aq_element_store(unsigned int type, u64 address, struct atomicq_pkt_value value)
{
	__global void *to = aq_pointer(address);
	unsigned int size = aq_type_size(type);

	if (size == 1)
		*(__global u8 *)to = value.lo;
	else if (size == 2)
		*(__global u16 *)to = value.lo;
	else if (size == 4)
		*(__global u32 *)to = value.lo;
	else
		*(__global u64 *)to = value.lo;
	if (size == 16)
		((__global u64 *)to)[1] = value.hi;
}
#else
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
#endif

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
	return aq_element_load(type, aq_array_at(&scatter->operand[n],
						 aq_scatter_operand_row(scatter, n, i), j));
}

/* What an op that combines has to combine with that element. */
AQ_FOLD u64 aq_scatter_term(const struct aq_scatter *scatter, unsigned int op, unsigned int type,
			    u64 i, u64 j)
{
	u64 v = aq_scatter_operand(scatter, type, 0, i, j).lo;

	if (aq_op_term_kind(op) == AQ_TERM_OPERAND)
		return v;
	return aq_op_term(op, type, v, aq_scatter_operand(scatter, type, 1, i, j).lo);
}

#endif /* AQ_CORE_ELEMENT_H */
