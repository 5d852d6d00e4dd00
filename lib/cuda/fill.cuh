/* SPDX-License-Identifier: MIT */
#ifndef AQ_CUDA_FILL_CUH
#define AQ_CUDA_FILL_CUH

#include "launch.cuh"

/* What a fill leaves in each aligned 16 bytes. */
union aq_pattern {
	u8 bytes[16];
	uint4 vector;
};

union aq_pattern aq_fill_pattern(const struct aq_fill *fill);

cudaError_t aq_fill_launch(const struct aq_launch *launch, const struct aq_fill *fill);
/* For pageable memory: waits for the stream, and fills it from this thread. */
cudaError_t aq_fill_on_host(const struct aq_launch *launch, const struct aq_fill *fill);

#endif /* AQ_CUDA_FILL_CUH */
