/* SPDX-License-Identifier: MIT */
/* A launched job's pinned memory: its single atomics go out in it, and its results come back. */
#ifndef AQ_CUDA_PARCEL_CUH
#define AQ_CUDA_PARCEL_CUH

#include "single.cuh"
#include "launch.cuh"
#include "lib/executor.h"

/* In device memory, zero at first. Publishing a job's tally clears it for the next. */
struct aq_ledger {
	struct aq_tally tally;
	u64 publications;
};

/* The old values follow, and then the singles. */
struct alignas(16) aq_parcel {
	/* Written by the GPU. */
	struct aq_tally tally;
	u64 version; /* if captured: 0 before the first replay, and odd while results arrive */
	u32 arrived; /* if not: set last of all */

	/* What the host found out as it launched the job. */
	u64 dropped;
	u64 strategies;
	u32 nr_atomics;

	__host__ __device__ struct atomicq_pkt_value *olds()
	{
		return (struct atomicq_pkt_value *)(this + 1);
	}

	struct aq_single *singles()
	{
		return (struct aq_single *)(olds() + nr_atomics);
	}
};

static inline size_t aq_parcel_size(u32 nr_atomics)
{
	return sizeof(struct aq_parcel) +
	       nr_atomics * (sizeof(struct atomicq_pkt_value) + sizeof(struct aq_single));
}

/*
 * The last launch of a job whose results are wanted. @olds is in device memory.
 * @shared says that the job names memory which the CPU can read too.
 */
cudaError_t aq_parcel_publish(const struct aq_launch *launch, struct aq_parcel *parcel,
			      struct aq_ledger *ledger, const struct atomicq_pkt_value *olds,
			      bool shared);

/* For a job that was not captured. This tells of its end some microseconds before CUDA would. */
static inline bool aq_parcel_arrived(const struct aq_parcel *parcel)
{
	return __atomic_load_n(&parcel->arrived, __ATOMIC_ACQUIRE);
}

/* Once the job has ended. */
void aq_parcel_read(struct aq_parcel *parcel, struct aq_results *results);
/* For a captured job, which may be running again. False if no replay has finished. */
bool aq_parcel_read_replay(struct aq_parcel *parcel, struct aq_results *results);

#endif /* AQ_CUDA_PARCEL_CUH */
