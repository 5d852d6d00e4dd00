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
	const u32 *skip; /* after a sample: the GPU does nothing unless this word is 0 */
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
				  u32 threads, size_t shared, const Args &...args)
{
	cudaLaunchAttribute early = { cudaLaunchAttributeProgrammaticStreamSerialization };
	const cudaLaunchConfig_t config = { blocks, threads,
					    shared, launch.stream,
					    &early, launch.gpu->sm90 && !launch.captured };

	early.val.programmaticStreamSerializationAllowed = 1;
	return cudaLaunchKernelEx(&config, kernel, args...);
}

/* For a kernel whose blocks wait for each other. It gets fewer if the context has no room for all. */
template <class... Params, class... Args>
static cudaError_t aq_start_together(const aq_launch &launch, void (*kernel)(Params...), u32 blocks,
				     u32 threads, const Args &...args)
{
	cudaLaunchAttribute together = { cudaLaunchAttributeCooperative };
	cudaLaunchConfig_t config = { blocks, threads, 0, launch.stream, &together, 1 };

	together.val.cooperative = 1;
	for (;; config.gridDim.x /= 2) {
		const cudaError_t err = cudaLaunchKernelEx(&config, kernel, args...);

		if (err != cudaErrorCooperativeLaunchTooLarge || config.gridDim.x == 1)
			return err;
		cudaGetLastError();
	}
}

/* Lets @kernel ask for as much shared memory as the GPU's description says that there is. */
template <class... Params>
static cudaError_t aq_allow_shared(const aq_launch &launch, void (*kernel)(Params...))
{
	return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
				    launch.gpu->shared_bytes);
}

AQ_DEVICE void aq_await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
	cudaTriggerProgrammaticLaunchCompletion();
	cudaGridDependencySynchronize();
#endif
}

/* Includes aq_await_earlier_kernels(). */
AQ_DEVICE bool aq_skipped(const u32 *skip)
{
	aq_await_earlier_kernels();
	return skip && *skip;
}

#endif /* AQ_CUDA_DEVICE_LAUNCH_CUH */
