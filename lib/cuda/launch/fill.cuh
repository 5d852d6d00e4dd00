/* SPDX-License-Identifier: MIT */
#ifndef AQ_CUDA_LAUNCH_FILL_CUH
#define AQ_CUDA_LAUNCH_FILL_CUH

#include "lib/cuda/device/launch.cuh"

cudaError_t aq_fill_launch(const struct aq_launch *launch, const struct aq_fill *fill);
/* For pageable memory: waits for the stream, and fills it from this thread. */
cudaError_t aq_fill_on_host(const struct aq_launch *launch, const struct aq_fill *fill);

#endif /* AQ_CUDA_LAUNCH_FILL_CUH */
