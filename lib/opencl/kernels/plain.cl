// SPDX-License-Identifier: MIT
/* Work in which nothing can race. */
#include "common.h"

#define MATCH(n) base = singles.mem[n] == mem ? address_of(m##n) : base;

/* One work-item applies them in order. */
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void
apply_singles(const struct aq_cl_singles singles, MEM_PARAMETERS)
{
	for (u32 n = singles.first; n < singles.end; n++) {
		__global struct aq_cl_single *single = (__global struct aq_cl_single *)record + n;
		struct atomicq_pkt_value old = { 0, 0 };
		u32 mem = single->address >> AQ_CL_OFFSET_BITS;
		u64 base = 0;

		FOR_EACH_MEM(MATCH)
		base += AQ_CL_OFFSET(single->address);
		if (mem)
			old = aq_element_load(single->type, base);
		if (mem && aq_op_writes(single->op))
			aq_element_store(single->type, base,
					 apply(single->op, single->type, old, single->operand[0],
					       single->operand[1]));
		single->operand[0] = old;
	}
}

AQ_FN struct atomicq_pkt_value update(const struct aq_cl_batch *b, u64 address, u32 i, u32 column)
{
	struct atomicq_pkt_value old = aq_element_load(b->type, address), result;

	if (!aq_op_writes(b->op))
		return old;
	result = apply(b->op, b->type, old, operand(b, 0, i, column), operand(b, 1, i, column));
	/* An exact sum of two terms is their ordinary sum, but for f64's NaNs. */
	if (b->mode == ATOMICQ_MODE_EXACT && aq_float_is_nan(b->type, result.lo))
		result.lo = aq_float_nan(b->type);
	aq_element_store(b->type, address, result);
	return old;
}

/* A work-item for each element. It has no keys, and its base is the target. */
KERNEL elementwise(BATCH_PARAMETERS)
{
	OPEN_BATCH();
	u32 item = get_global_id(0), i = item / b.columns, column = item % b.columns;
	struct atomicq_pkt_value old = { 0, 0 };
	struct misses misses = { 0, 0 };
	u64 row;

	if (item >= b.items || !aq_scatter_live(&b.scatter, i))
		return;
	if (locate(&b.scatter, i, &row))
		old = update(&b, b.base + row + column * b.scatter.step, i, column);
	else if (!column)
		miss(&misses, i);
	store_old(&b, i, column, old);
	report(&b, record, misses);
}
