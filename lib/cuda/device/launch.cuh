/* SPDX-License-Identifier: MIT */
/* What the code that launches a command is given, and how it starts kernels. */
#ifndef AQ_CUDA_DEVICE_LAUNCH_CUH
#define AQ_CUDA_DEVICE_LAUNCH_CUH

#include "base.cuh"
#include "lib/gpu/strategy.h"

struct aq_cuda_gpu : aq_gpu {
	/* False on older cards, and under ATOMICQ_CUDA_PORTABLE=1. */
	bool sm90;
};

/* The GPU's context is current. */
struct aq_launch {
	const struct aq_cuda_gpu *gpu;
	cudaStream_t stream;
	bool captured; /* into a graph */
	void *scratch; /* aligned to AQ_SCRATCH_ALIGNMENT, and holding anything */
};

template <class... Params, class... Args>
static cudaError_t aq_start(const aq_launch &launch, void (*kernel)(Params...), u32 blocks,
			    u32 threads, size_t shared, const Args &...args)
{
	const cudaLaunchConfig_t config = { blocks, threads, shared, launch.stream };

	return cudaLaunchKernelEx(&config, kernel, args...);
}

/*
 * On sm_90, lets @kernel start while the one before it is ending, which saves a
 * microsecond or two. It must call aq_await_earlier_kernels() before it touches
 * global memory, and before it ends.
 */
template <class... Params, class... Args>
static cudaError_t aq_start_early(const aq_launch &launch, void (*kernel)(Params...), u32 blocks,
				  u32 threads, const Args &...args)
{
	cudaLaunchAttribute early = { cudaLaunchAttributeProgrammaticStreamSerialization };
	const cudaLaunchConfig_t config = { blocks, threads,
					    0,	    launch.stream,
					    &early, launch.gpu->sm90 && !launch.captured };

	early.val.programmaticStreamSerializationAllowed = 1;
	return cudaLaunchKernelEx(&config, kernel, args...);
}

AQ_DEVICE void aq_await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
	cudaGridDependencySynchronize();
#endif
}

#endif /* AQ_CUDA_DEVICE_LAUNCH_CUH */
