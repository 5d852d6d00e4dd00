/* SPDX-License-Identifier: MIT */
/*
 * Single elements, whose width is known only at run time. A job owns its targets
 * while it runs, so plain loads and stores serve. They are volatile to get past
 * the L1 cache, which nothing flushes while the resident kernel runs.
 */
#ifndef AQ_CUDA_DEVICE_SINGLE_CUH
#define AQ_CUDA_DEVICE_SINGLE_CUH

#include "base.cuh"
#include "core/command.h"

/* A single atomic, as kernels read it. */
struct alignas(16) aq_single {
	u64 address; /* 0 if it was dropped */
	u8 op;
	u8 type;
	u8 size;
	bool leads; /* these two are for chains.cu */
	u32 next;
	struct atomicq_pkt_value operand[2];
};

static inline struct aq_single aq_single_of(const struct aq_command &command)
{
	const struct aq_atomic &atomic = command.atomic;

	return { atomic.address,
		 command.op.op,
		 command.op.type,
		 (u8)aq_type_size(command.op.type),
		 true,
		 0,
		 { atomic.operand[0], atomic.operand[1] } };
}

AQ_DEVICE struct atomicq_pkt_value aq_volatile_load(u64 address, unsigned int size)
{
	const void *at = aq_pointer(address);
	struct atomicq_pkt_value value = {};

	switch (size) {
	case 1:
		value.lo = *(const volatile u8 *)at;
		break;
	case 2:
		value.lo = *(const volatile u16 *)at;
		break;
	case 4:
		value.lo = *(const volatile u32 *)at;
		break;
	case 8:
		value.lo = *(const volatile u64 *)at;
		break;
	case 16:
		asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];"
			     : "=l"(value.lo), "=l"(value.hi)
			     : "l"(at)
			     : "memory");
	}
	return value;
}

AQ_DEVICE void aq_volatile_store(u64 address, unsigned int size, struct atomicq_pkt_value value)
{
	void *at = aq_pointer(address);

	switch (size) {
	case 1:
		*(volatile u8 *)at = value.lo;
		break;
	case 2:
		*(volatile u16 *)at = value.lo;
		break;
	case 4:
		*(volatile u32 *)at = value.lo;
		break;
	case 8:
		*(volatile u64 *)at = value.lo;
		break;
	case 16:
		asm volatile("st.volatile.v2.u64 [%0], {%1, %2};"
			     :
			     : "l"(at), "l"(value.lo), "l"(value.hi)
			     : "memory");
	}
}

#endif /* AQ_CUDA_DEVICE_SINGLE_CUH */
