// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Every op is a load and a compare-and-swap of the element's own width. The
 * comparison is of bits, so a NaN matches itself. There are two strengths:
 * relaxed, and sequentially consistent for every other order.
 */
#include "system.h"
#include "ops.h"

#ifdef __KERNEL__
#include "cas_kernel.h"
#else
#include "cas_user.h"
#endif

bool aq_have_cas128(void)
{
	return aq_cas128_works();
}

/* Any other op is a write even if the value stays, and so can release. */
static bool only_reads(const struct atomicq_pkt_op *op, struct atomicq_pkt_value m,
		       struct atomicq_pkt_value v)
{
	if (op->op == ATOMICQ_OP_CMPSWAP)
		return !aq_value_equal(m, v);
	if (op->op == ATOMICQ_OP_FCMPSWAP)
		return !aq_float_equal(op->type, m.lo, v.lo);
	return !aq_op_writes(op->op);
}

bool aq_system_try(const struct atomicq_pkt_op *op, u64 address, struct atomicq_pkt_value v,
		   struct atomicq_pkt_value w, struct atomicq_pkt_value *old)
{
	bool relaxed = op->order == ATOMICQ_ORDER_RELAXED;
	unsigned int size = aq_type_size(op->type);
	void *at = aq_pointer(address);
	struct atomicq_pkt_value m = aq_cas_load(at, size, relaxed);

	*old = m;
	if (only_reads(op, m, v) && !aq_cas_load_tears(size))
		return true;
	return aq_cas(at, size, m, aq_op_apply_value(op->op, op->type, m, v, w), relaxed);
}
