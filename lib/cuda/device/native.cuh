/* SPDX-License-Identifier: MIT */
/* The GPU's own float arithmetic, where it gives core's bits. */
#ifndef AQ_CUDA_DEVICE_NATIVE_CUH
#define AQ_CUDA_DEVICE_NATIVE_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "base.cuh"
#include "core/ops.h"

static_assert(AQ_ON_FLOATS == (AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32) | AQ_ON(F64)),
	      "a new float type needs its arithmetic here, and its encoding in scatter/monoid.cuh");

/* The hardware's NaNs are core's, except in f64, where that holds only for inf - inf. */
template <u32 TYPE, bool MUL>
AQ_DEVICE u64 aq_native_float(u64 m, u64 v)
{
	if constexpr (TYPE == ATOMICQ_F16) {
		const __half a = __ushort_as_half(m), b = __ushort_as_half(v);

		return __half_as_ushort(MUL ? __hmul_rn(a, b) : __hadd_rn(a, b));
	} else if constexpr (TYPE == ATOMICQ_BF16) {
		const __nv_bfloat16 a = __ushort_as_bfloat16(m), b = __ushort_as_bfloat16(v);

		return __bfloat16_as_ushort(MUL ? __hmul_rn(a, b) : __hadd_rn(a, b));
	} else if constexpr (TYPE == ATOMICQ_F32) {
		const float a = __uint_as_float(m), b = __uint_as_float(v);

		return __float_as_uint(MUL ? __fmul_rn(a, b) : __fadd_rn(a, b));
	} else {
		static_assert(TYPE == ATOMICQ_F64);
		const double a = __longlong_as_double(m), b = __longlong_as_double(v);
		const double result = MUL ? __dmul_rn(a, b) : __dadd_rn(a, b);

		if (MUL)
			return isnan(result) ? aq_float_nan(TYPE) : __double_as_longlong(result);
		return isnan(b) ? v : isnan(a) ? m : __double_as_longlong(result);
	}
}

/* aq_op_apply(), many times quicker on floats. */
template <u32 OP, u32 TYPE>
AQ_DEVICE u64 aq_native_apply(u64 m, u64 v, u64 w)
{
	if constexpr (OP == ATOMICQ_OP_ADD_FTZ) {
		float sum;

		asm("add.rn.ftz.f32 %0, %1, %2;"
		    : "=f"(sum)
		    : "f"(__uint_as_float(m)), "f"(__uint_as_float(v)));
		return __float_as_uint(sum);
	} else {
		if constexpr (AQ_ON_FLOATS >> TYPE & 1) {
			if (OP == ATOMICQ_OP_MAD)
				return aq_native_float<TYPE, false>(
					m, aq_native_float<TYPE, true>(v, w));
			if (aq_op_combine(OP) == AQ_COMBINE_ADD)
				return aq_native_float<TYPE, false>(m, aq_op_term(OP, TYPE, v, w));
			if (aq_op_combine(OP) == AQ_COMBINE_MUL)
				return aq_native_float<TYPE, true>(m, aq_op_term(OP, TYPE, v, w));
		}
		return aq_op_apply(OP, TYPE, m, v, w);
	}
}

/*
 * The atomic f32 add on global memory flushes subnormals. From 2^-101 up, an
 * operand is too large to notice one in memory, or to leave one as the sum.
 */
AQ_DEVICE bool aq_survives_flush(u32 operand)
{
	return aq_float_abs(ATOMICQ_F32, operand) >= (127 - 101) << 23;
}

#endif /* AQ_CUDA_DEVICE_NATIVE_CUH */
