/* SPDX-License-Identifier: MIT */
/* A planned scatter as launches. The GPU can address all of its arrays. */
#ifndef AQ_CUDA_SCATTER_SCATTER_CUH
#define AQ_CUDA_SCATTER_SCATTER_CUH

#include "lib/cuda/device/launch.cuh"

/* For struct aq_gpu. */
u64 aq_scatter_scratch(const struct aq_gpu *gpu, enum aq_strategy strategy,
		       const struct aq_batch *batch);

/* Plain launches, which a graph can capture: it neither synchronizes nor allocates. */
cudaError_t aq_scatter_launch(const struct aq_launch &launch, const struct aq_scatter_plan *plan,
			      struct aq_report report);

#endif /* AQ_CUDA_SCATTER_SCATTER_CUH */
