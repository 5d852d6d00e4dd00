// SPDX-License-Identifier: MIT
/* What planning and launching need to know of a GPU. */
#include <stdlib.h>

#include "executor.cuh"
#include "lib/cuda/scatter/scatter.cuh"

/* The most that a kernel declares beside its dynamic shared memory. */
constexpr u32 STATIC_SHARED = 3 << 10;

/* Its attributes tell which of the plug-in's builds the GPU runs. */
static __global__ void probe_kernel()
{
}

static int attribute(CUdevice device, cudaDeviceAttr which)
{
	int value = 0;

	cudaDeviceGetAttribute(&value, which, device);
	return value;
}

static bool lacks(const struct aq_gpu *gpu, enum aq_strategy strategy, const struct aq_batch *whole)
{
	const bool adds_pairs = (strategy == AQ_STRATEGY_ROWS || strategy == AQ_STRATEGY_TILES) &&
				whole->size == 2 && whole->combine == AQ_COMBINE_ADD;
	const bool needs_sm90 = strategy == AQ_STRATEGY_VECTORS || adds_pairs;

	return needs_sm90 && !static_cast<const aq_cuda_gpu *>(gpu)->sm90;
}

int aq_cuda_describe(struct aq_cuda_gpu *gpu, CUdevice device, struct aq_error *error)
{
	const char *portable = getenv("ATOMICQ_CUDA_PORTABLE");
	cudaFuncAttributes code;
	const cudaError_t status = cudaFuncGetAttributes(&code, probe_kernel);

	if (status)
		return aq_error_set(
			error, -ENODEV,
			"the plug-in has no code that GPU %d can run (%s): rebuild it with CUDA_ARCH=%d%d",
			device, cudaGetErrorString(status),
			attribute(device, cudaDevAttrComputeCapabilityMajor),
			attribute(device, cudaDevAttrComputeCapabilityMinor));

	gpu->sm90 = code.ptxVersion >= 90 && !(portable && !strcmp(portable, "1"));
	gpu->multiprocessors = attribute(device, cudaDevAttrMultiProcessorCount);
	gpu->l2_bytes = attribute(device, cudaDevAttrL2CacheSize);
	gpu->shared_bytes =
		attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin) - STATIC_SHARED;
	gpu->slow_f64 = attribute(device, cudaDevAttrSingleToDoublePrecisionPerfRatio) > 4;
	gpu->lacks = lacks;
	gpu->tuning = &aq_default_tuning;
	gpu->scratch = aq_scatter_scratch;
	return aq_cuda_check(error, cudaGetLastError(), "asking about the GPU");
}
