/* SPDX-License-Identifier: MIT */
/* One op on one element, where the op and the type are known only at run time. */
#ifndef AQ_CUDA_DEVICE_APPLY_CUH
#define AQ_CUDA_DEVICE_APPLY_CUH

#include "native.cuh"

/* Each case is compiled for its own op and type, since a lone thread feels every instruction. */
template <u32 TYPE>
static __device__ __forceinline__ struct atomicq_pkt_value
aq_apply_typed(u32 op, struct atomicq_pkt_value m, struct atomicq_pkt_value v,
	       struct atomicq_pkt_value w)
{
#define AQ_CASE(id, name, operands, types, ...)                                          \
	case ATOMICQ_OP_##id:                                                            \
		if constexpr (TYPE == ATOMICQ_B128)                                      \
			m = aq_op_apply_value(ATOMICQ_OP_##id, TYPE, m, v, w);           \
		else if constexpr ((types) >> TYPE & 1)                                  \
			m.lo = aq_native_apply<ATOMICQ_OP_##id, TYPE>(m.lo, v.lo, w.lo); \
		break;
	switch (op) {
		AQ_OPS(AQ_CASE)
	}
#undef AQ_CASE
	return m;
}

/* As aq_op_apply_value(). */
static __device__ __noinline__ struct atomicq_pkt_value aq_apply(u32 op, u32 type,
								 struct atomicq_pkt_value m,
								 struct atomicq_pkt_value v,
								 struct atomicq_pkt_value w)
{
#define AQ_CASE(id, ...)   \
	case ATOMICQ_##id: \
		return aq_apply_typed<ATOMICQ_##id>(op, m, v, w);
	switch (type) {
		AQ_TYPES(AQ_CASE)
	}
#undef AQ_CASE
	return m;
}

#endif /* AQ_CUDA_DEVICE_APPLY_CUH */
