// SPDX-License-Identifier: GPL-2.0-only
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "check.cuh"
#include "core/ops.h"
#include "gpu.h"
#include "pairs.h"

static constexpr unsigned int VALUES = 1 << 16;

/* Each is one instruction on sm_90. */
static __device__ u16 by_hardware(enum atomicq_op op, enum atomicq_type type, u16 m, u16 v)
{
	if (type == ATOMICQ_F16) {
		const __half a = __ushort_as_half(m), b = __ushort_as_half(v);

		return __half_as_ushort(op == ATOMICQ_OP_ADD ? __hadd_rn(a, b) : __hmul_rn(a, b));
	}

	const __nv_bfloat16 a = __ushort_as_bfloat16(m), b = __ushort_as_bfloat16(v);

	return __bfloat16_as_ushort(op == ATOMICQ_OP_ADD ? __hadd_rn(a, b) : __hmul_rn(a, b));
}

/* One thread for each m. */
static __global__ void compare(enum atomicq_op op, enum atomicq_type type,
			       struct pairs_result *result)
{
	const u32 m = blockIdx.x * blockDim.x + threadIdx.x;
	u64 compared = 0, different = 0;

	for (u32 v = 0; v < VALUES; v++, compared++) {
		if (aq_op_apply(op, type, m, v, 0) != by_hardware(op, type, m, v)) {
			different++;
			result->example = m << 16 | v;
		}
	}
	atomicAdd(&result->compared, compared);
	atomicAdd(&result->different, different);
}

struct pairs_result pairs_compare(enum atomicq_op op, enum atomicq_type type)
{
	struct pairs_result result;
	auto *on_gpu = (struct pairs_result *)gpu_alloc(GPU_DEVICE, sizeof(result));

	compare<<<VALUES / 128, 128>>>(op, type, on_gpu);
	CUDA(cudaGetLastError());
	gpu_copy(&result, on_gpu, sizeof(result));
	return result;
}
