// SPDX-License-Identifier: MIT
#include "parcel.cuh"
#include "start.cuh"
#include "wait.cuh"

static constexpr u32 MAX_THREADS = 1024;
/* Results take microseconds to arrive, unless the GPU failed on the way. */
static constexpr s64 ARRIVAL_TIMEOUT_NS = 1000000000;

/* The writer's half of a sequence lock. It orders the whole block's stores. */
static __device__ void advance_version(struct aq_parcel *parcel, struct aq_ledger *ledger)
{
	__threadfence_system();
	__syncthreads();
	if (!threadIdx.x) {
		*(volatile u64 *)&parcel->version = ++ledger->publications;
		__threadfence_system();
	}
	__syncthreads();
}

static __global__ void __launch_bounds__(MAX_THREADS)
	publish(struct aq_parcel *parcel, struct aq_ledger *ledger, const uint4 *olds, u32 nr_olds,
		bool captured, bool shared)
{
	bool news = false;

	aq_await_earlier_kernels();
	if (captured)
		advance_version(parcel, ledger);
	if (!threadIdx.x) {
		const struct aq_tally tally = ledger->tally;

		/* The host has cleared the parcel, but does not do so before a replay. */
		news = captured || tally.skipped || tally.dropped || tally.strategies;
		if (news) {
			parcel->tally = tally;
			ledger->tally = {};
		}
	}
	for (u32 i = threadIdx.x; i < nr_olds; i += blockDim.x)
		((uint4 *)parcel->olds())[i] = olds[i];
	if (captured)
		return advance_version(parcel, ledger);

	/* The fence is slow, and needed only if the CPU has more to read than the flag. */
	if (news || nr_olds || shared)
		__threadfence_system();
	__syncthreads();
	if (!threadIdx.x)
		*(volatile u32 *)&parcel->arrived = 1;
}

cudaError_t aq_parcel_publish(const struct aq_launch *launch, struct aq_parcel *parcel,
			      struct aq_ledger *ledger, const struct atomicq_pkt_value *olds,
			      bool shared)
{
	return aq_start_early(*launch, publish, 1, std::clamp(parcel->nr_atomics, 1U, MAX_THREADS),
			      parcel, ledger, (const uint4 *)olds, parcel->nr_atomics,
			      launch->captured, shared);
}

void aq_parcel_read(struct aq_parcel *parcel, struct aq_results *results)
{
	const struct aq_tally tally = parcel->tally;
	const u64 first = tally.skipped ? ~tally.first : 0;

	results->outcome.skipped = tally.skipped;
	results->outcome.dropped = tally.dropped + parcel->dropped;
	results->outcome.first_position = (u32)first;
	results->outcome.first_command = first >> 32;
	results->strategies = tally.strategies | parcel->strategies;
	std::copy_n(parcel->olds(), parcel->nr_atomics, results->olds);
}

bool aq_parcel_read_replay(struct aq_parcel *parcel, struct aq_results *results)
{
	const auto read_whole = [&] {
		const u64 version = __atomic_load_n(&parcel->version, __ATOMIC_ACQUIRE);

		if (version & 1)
			return cudaErrorNotReady;
		aq_parcel_read(parcel, results);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (version != __atomic_load_n(&parcel->version, __ATOMIC_RELAXED))
			return cudaErrorNotReady;
		return cudaSuccess;
	};

	return __atomic_load_n(&parcel->version, __ATOMIC_RELAXED) &&
	       !aq_poll(read_whole, ARRIVAL_TIMEOUT_NS);
}
