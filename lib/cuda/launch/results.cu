// SPDX-License-Identifier: MIT
#include "lib/cuda/runtime/wait.cuh"
#include "results.cuh"

static constexpr u32 MAX_THREADS = 1024;
/* Results take microseconds to arrive, unless the GPU failed on the way. */
static constexpr s64 ARRIVAL_TIMEOUT_NS = 1000000000;

/* The writer's half of a sequence lock. It orders all of the kernel's stores. */
static __device__ void advance_version(struct aq_result_block *block, struct aq_counters *counters)
{
	__threadfence_system();
	__syncthreads();
	if (!threadIdx.x) {
		*(volatile u64 *)&block->version = ++counters->version;
		__threadfence_system();
	}
	__syncthreads();
}

static __global__ void __launch_bounds__(MAX_THREADS)
	publish(struct aq_result_block *block, struct aq_counters *counters, const uint4 *olds,
		u32 nr_olds, bool captured, bool shared)
{
	bool changed = false;

	aq_await_earlier_kernels();
	if (captured)
		advance_version(block, counters);
	if (!threadIdx.x) {
		const struct aq_gpu_outcome outcome = counters->outcome;

		/* The host has cleared the block, but does not do so before a replay. */
		changed = captured || outcome.skipped.count || outcome.dropped.count ||
			  outcome.strategies;
		if (changed) {
			block->outcome = outcome;
			counters->outcome = {};
		}
	}
	for (u32 i = threadIdx.x; i < nr_olds; i += blockDim.x)
		((uint4 *)block->olds())[i] = olds[i];
	if (captured)
		return advance_version(block, counters);

	/* The fence is slow, and needed only if the CPU has more to read than the flag. */
	if (changed || nr_olds || shared)
		__threadfence_system();
	__syncthreads();
	if (!threadIdx.x)
		*(volatile u32 *)&block->arrived = 1;
}

cudaError_t aq_result_block_publish(const struct aq_launch *launch, struct aq_result_block *block,
				    struct aq_counters *counters,
				    const struct atomicq_pkt_value *olds, bool shared)
{
	return aq_start_early(*launch, publish, 1, std::clamp(block->nr_atomics, 1U, MAX_THREADS),
			      0, block, counters, (const uint4 *)olds, block->nr_atomics,
			      launch->captured, shared);
}

void aq_result_block_read(struct aq_result_block *block, struct aq_results *results)
{
	const struct aq_gpu_outcome found = block->outcome;
	const u64 first = found.skipped.count ? ~found.skipped.first_complement : 0;

	results->outcome = {
		.skipped = found.skipped.count,
		.dropped = found.dropped.count + block->dropped,
		.first_position = (u32)first,
		.first_command = (u32)(first >> 32),
	};
	results->strategies = found.strategies | block->strategies;
	std::copy_n(block->olds(), block->nr_atomics, results->olds);
}

bool aq_result_block_read_replay(struct aq_result_block *block, struct aq_results *results)
{
	const auto read_whole = [&] {
		const u64 version = __atomic_load_n(&block->version, __ATOMIC_ACQUIRE);

		if (version & 1)
			return cudaErrorNotReady;
		aq_result_block_read(block, results);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (version != __atomic_load_n(&block->version, __ATOMIC_RELAXED))
			return cudaErrorNotReady;
		return cudaSuccess;
	};

	return __atomic_load_n(&block->version, __ATOMIC_RELAXED) &&
	       !aq_poll(read_whole, ARRIVAL_TIMEOUT_NS);
}
