// SPDX-License-Identifier: MIT
/* One op with no device: on values, or on the caller's memory. */
#include "core/names.h"
#include "core/ops.h"
#include "core/system.h"
#include "lib/base/error.h"

static int check_op(enum atomicq_op op, enum atomicq_type type)
{
	return aq_op_supports(op, type) ? 0 : atomicq_op_operands(op, type);
}

static struct atomicq_pkt_value trim(enum atomicq_type type, struct atomicq_value value)
{
	return aq_value(value.lo & aq_type_mask(type), type == ATOMICQ_B128 ? value.hi : 0);
}

int atomicq_compute(enum atomicq_op op, enum atomicq_type type, struct atomicq_value m,
		    struct atomicq_value v, struct atomicq_value w, struct atomicq_value *result)
{
	struct atomicq_pkt_value after;
	int err = check_op(op, type);

	if (err)
		return err;
	if (!result)
		return aq_fail_null("result");

	after = aq_op_apply_value(op, type, trim(type, m), trim(type, v), trim(type, w));
	*result = (struct atomicq_value){ after.lo, after.hi };
	return 0;
}

int atomicq_apply(enum atomicq_op op, enum atomicq_type type, void *target, struct atomicq_value v,
		  struct atomicq_value w, enum atomicq_order order, struct atomicq_value *old)
{
	const struct atomicq_pkt_op how = { .op = op, .type = type, .order = order };
	struct atomicq_pkt_value before;
	int err = check_op(op, type);

	if (err)
		return err;
	if ((unsigned int)order > ATOMICQ_ORDER_SEQ_CST)
		return aq_fail(-EINVAL, "unknown memory order %d", (int)order);
	if (!target)
		return aq_fail_null("target");
	if (aq_address(target) & (aq_type_size(type) - 1))
		return aq_fail(-EINVAL, "target is misaligned: %s needs a multiple of %u bytes",
			       aq_type_name(type), aq_type_size(type));
	if (type == ATOMICQ_B128 && !aq_have_cas128())
		return aq_fail(-EOPNOTSUPP, "b128 needs a CPU with a 16-byte compare-and-swap");

	while (!aq_system_try(&how, aq_address(target), trim(type, v), trim(type, w), &before))
		continue;
	if (old)
		*old = (struct atomicq_value){ before.lo, before.hi };
	return 0;
}
