/* SPDX-License-Identifier: MIT */
/* Stand-ins in device memory for the extents that launches cannot work on in place. */
#ifndef AQ_CUDA_STAGING_CUH
#define AQ_CUDA_STAGING_CUH

#include "extents.cuh"
#include "launch.cuh"

struct aq_staging {
	aq_extents extents;

	/* Returns the bytes of scratch that @job needs. Throws std::bad_alloc. */
	u64 plan(const struct aq_job *job);
	/* Lays the stand-ins out from @scratch on, and fills them. */
	cudaError_t upload(u64 scratch, cudaStream_t stream);
	/* Copies back what was written. It blocks only if some of that is pageable. */
	cudaError_t download(cudaStream_t stream);

private:
	std::vector<u8> bounce;

	u64 lay_out(u64 scratch);
};

#endif /* AQ_CUDA_STAGING_CUH */
