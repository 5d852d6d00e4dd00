// SPDX-License-Identifier: MIT
#include "kernels.cuh"
#include "scatter.cuh"

#define KERNELS(id, name) &aq_##name##_kernels,

static const aq_kernels *const kernels[] = { AQ_SCATTER_STRATEGIES(KERNELS) };

u64 aq_scatter_scratch(const struct aq_gpu *gpu, enum aq_strategy strategy,
		       const struct aq_batch *batch)
{
	return kernels[strategy]->scratch ? kernels[strategy]->scratch(*gpu->tuning, *batch) : 0;
}

cudaError_t aq_scatter_launch(const struct aq_launch &launch, const struct aq_scatter_plan *plan,
			      struct aq_report report)
{
	struct aq_batch batch;
	cudaError_t err;

	aq_first_batch(plan, &batch);
	do {
		/* Every window meets the same bad indices, and the first reports them. */
		batch.report = batch.window ? aq_report{} : report;
		err = kernels[plan->strategy]->launch(launch, batch);
	} while (!err && aq_next_batch(plan, &batch));
	return err;
}
