// SPDX-License-Identifier: MIT
#include "fill.cuh"
#include "lib/cuda/device/pattern.cuh"
#include "lib/cuda/runtime/wait.cuh"

static constexpr unsigned int THREADS = 256;
static constexpr unsigned int BLOCKS_PER_SM = 32;

/* Fills every @step-th of the aligned 16 bytes that [@start, @end) touches, from the @first on. */
static __host__ __device__ void fill_granules(u64 start, u64 end, const union aq_pattern &pattern,
					      u64 first, u64 step)
{
	for (u64 at = (start / 16 + first) * 16; at < end; at += step * 16) {
		if (at >= start && at + 16 <= end) {
			*(uint4 *)aq_pointer(at) = pattern.vector;
			continue;
		}
		for (unsigned int i = 0; i < 16; i++)
			if (at + i >= start && at + i < end)
				*(u8 *)aq_pointer(at + i) = pattern.bytes[i];
	}
}

static __global__ void __launch_bounds__(THREADS)
	fill_bytes(u64 start, u64 end, const union aq_pattern pattern)
{
	fill_granules(start, end, pattern, blockIdx.x * THREADS + threadIdx.x, gridDim.x * THREADS);
}

cudaError_t aq_fill_launch(const struct aq_launch *launch, const struct aq_fill *fill)
{
	const unsigned int blocks = std::min<u64>(fill->size / 16 / THREADS + 1,
						  launch->gpu->multiprocessors * BLOCKS_PER_SM);

	return aq_start(*launch, fill_bytes, blocks, THREADS, 0, fill->dst, fill->dst + fill->size,
			aq_fill_pattern(fill));
}

cudaError_t aq_fill_on_host(const struct aq_launch *launch, const struct aq_fill *fill)
{
	const cudaError_t status = aq_wait_stream(launch->stream);

	if (!status)
		fill_granules(fill->dst, fill->dst + fill->size, aq_fill_pattern(fill), 0, 1);
	return status;
}
