/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What system.c needs of a CPU, in the kernel's terms. */
#ifndef AQ_CORE_CAS_KERNEL_H
#define AQ_CORE_CAS_KERNEL_H

#include <linux/atomic.h>
#include <linux/cpufeature.h>
#include <linux/mmdebug.h>

#include "types.h"

static inline bool aq_cas128_works(void)
{
#if defined(system_has_cmpxchg128)
	return system_has_cmpxchg128();
#elif defined(system_has_cmpxchg_double) && defined(CONFIG_64BIT)
	return system_has_cmpxchg_double();
#else
	return false;
#endif
}

static inline bool aq_cas128(u64 *at, struct atomicq_pkt_value from, struct atomicq_pkt_value to)
{
#if defined(system_has_cmpxchg128)
	u128 expected = (u128)from.hi << 64 | from.lo;

	return cmpxchg128((u128 *)at, expected, (u128)to.hi << 64 | to.lo) == expected;
#elif defined(system_has_cmpxchg_double) && defined(CONFIG_64BIT)
	return cmpxchg_double(at, at + 1, from.lo, from.hi, to.lo, to.hi);
#else
	return true; /* such jobs are refused */
#endif
}

/* A load that may tear is confirmed by a swap. The module's mappings are all writable. */
static inline bool aq_cas_load_tears(unsigned int size)
{
	return size > sizeof(long);
}

static inline struct atomicq_pkt_value aq_cas_load(void *at, unsigned int size, bool relaxed)
{
	struct atomicq_pkt_value value = {};

	if (!relaxed)
		smp_mb(); /* pairs with the seq_cst accesses of user space */
	if (size == 1)
		value.lo = READ_ONCE(*(u8 *)at);
	else if (size == 2)
		value.lo = READ_ONCE(*(u16 *)at);
	else if (size == 4)
		value.lo = READ_ONCE(*(u32 *)at);
	else
		value.lo = READ_ONCE(*(u64 *)at);
	if (size == 16)
		value.hi = READ_ONCE(((u64 *)at)[1]);
	if (!relaxed)
		smp_mb(); /* pairs with its releases */
	return value;
}

/* A cmpxchg() that succeeds is fully ordered. */
static inline bool aq_cas(void *at, unsigned int size, struct atomicq_pkt_value from,
			  struct atomicq_pkt_value to, bool relaxed)
{
	switch (size) {
	case 1:
		return cmpxchg((u8 *)at, (u8)from.lo, (u8)to.lo) == from.lo;
	case 2:
		return cmpxchg((u16 *)at, (u16)from.lo, (u16)to.lo) == from.lo;
	case 4:
		return cmpxchg((u32 *)at, (u32)from.lo, (u32)to.lo) == from.lo;
	case 8:
		return cmpxchg64((u64 *)at, from.lo, to.lo) == from.lo;
	default:
		return aq_cas128(at, from, to);
	}
}

#endif /* AQ_CORE_CAS_KERNEL_H */
