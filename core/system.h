/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Ops at system scope: atomic against C11 atomics on the same memory. */
#ifndef AQ_CORE_SYSTEM_H
#define AQ_CORE_SYSTEM_H

#include "types.h"

AQ_BEGIN_C

/* Whether this CPU can do b128 at system scope. */
bool aq_have_cas128(void);

/*
 * One attempt at @op on the element at @address, with @op's memory order. Returns
 * false, having changed nothing there, if another thread got in first: how long
 * to keep trying is for the caller to say.
 */
bool aq_system_try(const struct atomicq_pkt_op *op, u64 address, struct atomicq_pkt_value v,
		   struct atomicq_pkt_value w, struct atomicq_pkt_value *old);

AQ_END_C

#endif /* AQ_CORE_SYSTEM_H */
