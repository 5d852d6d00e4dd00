/* SPDX-License-Identifier: MIT */
/* Consecutive single atomics, run in parallel wherever their order cannot show. */
#ifndef AQ_CUDA_CHAINS_CUH
#define AQ_CUDA_CHAINS_CUH

#include "single.cuh"
#include "launch.cuh"

/* The GPU runs one batch while the host prepares the next. */
constexpr u32 AQ_SINGLES_AT_ONCE = 16384;

struct aq_chains {
	/*
	 * @singles is pinned memory with room for all of the job's. @scratch has room
	 * for one batch. @olds is in device memory, or NULL.
	 */
	void start(cudaStream_t stream, struct aq_single *singles, struct aq_single *scratch,
		   struct atomicq_pkt_value *olds);
	/* Launches the atomics added so far. */
	cudaError_t flush();

	cudaError_t add(const struct aq_command &command)
	{
		singles[count++] = aq_single_of(command);
		return count == AQ_SINGLES_AT_ONCE ? flush() : cudaSuccess;
	}

private:
	cudaStream_t stream;
	struct aq_single *singles;
	struct aq_single *scratch;
	struct atomicq_pkt_value *olds;
	u32 count;
	u16 heads[4 * AQ_SINGLES_AT_ONCE]; /* the first single of each chain; 0 while there is none */

	void link();
};

#endif /* AQ_CUDA_CHAINS_CUH */
