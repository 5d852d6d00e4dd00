/* SPDX-License-Identifier: MIT */
/* A planned job as launches on a stream. */
#ifndef AQ_CUDA_LAUNCH_JOB_CUH
#define AQ_CUDA_LAUNCH_JOB_CUH

#include "lib/gpu/plan.h"
#include "results.cuh"

size_t aq_job_scratch_size(const struct aq_plan *plan);

/*
 * @counters is NULL if nobody wants the results, and then so may @block be, if the
 * job has no single atomics. Both must last until the launches have run, as must
 * the scratch. Throws std::bad_alloc, but only before it has launched anything.
 */
cudaError_t aq_job_launch(struct aq_launch launch, struct aq_plan *plan,
			  struct aq_counters *counters, struct aq_result_block *block);

#endif /* AQ_CUDA_LAUNCH_JOB_CUH */
