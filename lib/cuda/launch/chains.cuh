/* SPDX-License-Identifier: MIT */
/* Consecutive single atomics, run in parallel wherever their order cannot show. */
#ifndef AQ_CUDA_LAUNCH_CHAINS_CUH
#define AQ_CUDA_LAUNCH_CHAINS_CUH

#include <memory>

#include "lib/cuda/device/launch.cuh"
#include "lib/cuda/device/single.cuh"

struct aq_chains {
	/* The bytes of scratch that a job's single atomics need. */
	static size_t scratch_size(u32 nr_atomics);

	/*
	 * @singles is pinned memory with room for all of the job's. @olds is in device
	 * memory, or NULL. Throws std::bad_alloc.
	 */
	aq_chains(const aq_launch &launch, u32 nr_atomics, struct aq_single *singles,
		  struct atomicq_pkt_value *olds);
	/* Launches the atomics added so far. */
	cudaError_t flush();

	cudaError_t add(const struct aq_command &command)
	{
		singles[count++] = aq_single_of(command);
		return count == AT_ONCE ? flush() : cudaSuccess;
	}

private:
	/* The GPU runs this many while the host prepares the next. */
	static constexpr u32 AT_ONCE = 16384;

	const aq_launch &launch;
	struct aq_single *singles;
	struct atomicq_pkt_value *olds;
	u32 count = 0;
	std::unique_ptr<u16[]> heads; /* the first single of each chain; 0 while there is none */

	void link();
};

#endif /* AQ_CUDA_LAUNCH_CHAINS_CUH */
