/* SPDX-License-Identifier: MIT */
/* Copies a plan's staged extents to the scratch, and back. */
#ifndef AQ_CUDA_LAUNCH_STAGING_CUH
#define AQ_CUDA_LAUNCH_STAGING_CUH

#include <memory>

#include <cuda_runtime.h>

#include "lib/gpu/plan.h"

struct aq_staging {
	/* Throws std::bad_alloc. */
	explicit aq_staging(const struct aq_plan *plan);

	cudaError_t upload(cudaStream_t stream) const;
	/* Copies back what was written. It blocks only if some of that is pageable. */
	cudaError_t download(cudaStream_t stream) const;

private:
	const struct aq_extents &extents;
	std::unique_ptr<u8[]> bounce;
};

#endif /* AQ_CUDA_LAUNCH_STAGING_CUH */
