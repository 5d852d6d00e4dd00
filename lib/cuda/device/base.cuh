/* SPDX-License-Identifier: MIT */
/* What every kernel needs. */
#ifndef AQ_CUDA_DEVICE_BASE_CUH
#define AQ_CUDA_DEVICE_BASE_CUH

#include <cuda_runtime.h>

#include "core/base.h"

#define AQ_DEVICE static __device__ __forceinline__
/* For rare or bulky code that unrolled loops call. */
#define AQ_DEVICE_CALL inline __device__ __noinline__

constexpr u32 AQ_WARP = 32;
constexpr u32 AQ_ALL_LANES = 0xffffffff;

template <class T>
AQ_DEVICE T *aq_global(u64 address)
{
	/* nvcc 13.0 never finishes some kernels if it can see how the address was worked out. */
	asm("" : "+l"(address));
	return (T *)__cvta_global_to_generic(address);
}

#endif /* AQ_CUDA_DEVICE_BASE_CUH */
