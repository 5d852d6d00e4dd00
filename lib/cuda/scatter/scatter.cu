// SPDX-License-Identifier: MIT
#include "sample.cuh"
#include "scatter.cuh"

#define KERNELS(id, name) &aq_##name##_kernels,

static const aq_kernels *const kernels[] = { AQ_SCATTER_STRATEGIES(KERNELS) };

u64 aq_scatter_scratch(const struct aq_gpu *gpu, enum aq_strategy strategy,
		       const struct aq_batch *batch)
{
	return kernels[strategy]->scratch ? kernels[strategy]->scratch(*gpu, *batch) : 0;
}

/* Both strategies are launched, and the kernels of one return at once. */
static cudaError_t launch_either(aq_launch launch, const aq_scatter_plan &plan,
				 const aq_batch &batch)
{
	aq_verdict *const verdict = (aq_verdict *)launch.scratch;
	cudaError_t err = aq_sample(launch, plan, batch, verdict);

	launch.scratch = (u8 *)launch.scratch + AQ_VERDICT_BYTES;
	launch.skip = &verdict->skip_first;
	if (!err)
		err = kernels[plan.strategy]->launch(launch, batch);
	launch.skip = &verdict->skip_second;
	return err ? err : kernels[plan.otherwise]->launch(launch, batch);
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
		err = plan->wish ? launch_either(launch, *plan, batch) :
				   kernels[plan->strategy]->launch(launch, batch);
	} while (!err && aq_next_batch(plan, &batch));
	return err;
}
