// SPDX-License-Identifier: MIT
/* Scratch holds the staged extents, the old values, and then what one step needs. */
#include <algorithm>

#include "chains.cuh"
#include "fill.cuh"
#include "job.cuh"
#include "lib/cuda/scatter/scatter.cuh"
#include "staging.cuh"

static size_t olds_size(const struct aq_plan *plan)
{
	return aq_round_up(plan->job->summary.nr_atomics * sizeof(struct atomicq_pkt_value),
			   AQ_SCRATCH_ALIGNMENT);
}

size_t aq_job_scratch_size(const struct aq_plan *plan)
{
	return plan->staged_size + olds_size(plan) +
	       std::max<u64>(plan->command_size,
			     aq_chains::scratch_size(plan->job->summary.nr_atomics));
}

struct launcher {
	const struct aq_launch &launch;
	const struct aq_plan *plan;
	struct aq_counters *counters;
	aq_chains chains;
	/* What the host finds out on the way. */
	u64 strategies;
	u64 dropped;

	cudaError_t atomics(const struct aq_step &step)
	{
		const struct atomicq_pkt_header *packet = step.atomics.first;
		cudaError_t status = cudaSuccess;

		strategies |= 1ULL << AQ_STRATEGY_CHAINS;
		for (u32 n = 0; n < step.atomics.count && !status; n++) {
			struct aq_command command;

			aq_extents_decode(&plan->extents, &command, packet);
			dropped += !command.atomic.address;
			status = chains.add(command);
			packet = aq_packet_next(packet);
		}
		return status ? status : chains.flush();
	}

	cudaError_t scatter(const struct aq_step &step)
	{
		struct aq_report report = { .command = step.command };

		if (counters) {
			struct aq_gpu_outcome *outcome = &counters->outcome;

			report.bad = aq_address(step.drop ? &outcome->dropped : &outcome->skipped);
			report.strategies = aq_address(&outcome->strategies);
		}
		/* Those report from the GPU, once it knows which way they go. */
		if (!step.scatter->wish)
			strategies |= 1ULL << step.scatter->strategy;
		return aq_scatter_launch(launch, step.scatter, report);
	}

	cudaError_t fill(const struct aq_fill &fill)
	{
		const aq_extent *in_place = aq_extents_lookup(&plan->extents, fill.dst);

		if (in_place && in_place->memories & AQ_MEM_PAGEABLE)
			return aq_fill_on_host(&launch, &fill);
		return aq_fill_launch(&launch, &fill);
	}

	cudaError_t step(const struct aq_step &step)
	{
		switch (step.kind) {
		case ATOMICQ_PKT_ATOMIC:
		case ATOMICQ_PKT_IMAGE_ATOMIC:
			return atomics(step);
		case ATOMICQ_PKT_SCATTER:
			return scatter(step);
		case ATOMICQ_PKT_COPY:
			return cudaMemcpyAsync(aq_pointer(step.copy.dst), aq_pointer(step.copy.src),
					       step.copy.size, cudaMemcpyDefault, launch.stream);
		case ATOMICQ_PKT_FILL:
			return fill(step.fill);
		}
		return cudaErrorInvalidValue;
	}
};

cudaError_t aq_job_launch(struct aq_launch launch, struct aq_plan *plan,
			  struct aq_counters *counters, struct aq_result_block *block)
{
	const struct aq_summary &summary = plan->job->summary;
	const u64 scratch = aq_address(launch.scratch);
	auto *olds = (struct atomicq_pkt_value *)aq_pointer(scratch + plan->staged_size);

	aq_plan_place(plan, scratch);
	launch.scratch = aq_pointer(scratch + plan->staged_size + olds_size(plan));
	if (block)
		*block = { .nr_atomics = summary.nr_atomics };

	const aq_staging staging(plan);
	struct launcher launcher = {
		launch,
		plan,
		counters,
		{ launch, summary.nr_atomics, block ? block->singles() : nullptr,
		  counters ? olds : nullptr },
		plan->staged_size ? 1ULL << AQ_STRATEGY_STAGED : 0,
	};
	cudaError_t status = staging.upload(launch.stream);

	for (size_t n = 0; n < plan->nr_steps && !status; n++)
		status = launcher.step(plan->steps[n]);
	if (!status)
		status = staging.download(launch.stream);
	if (!counters)
		return status;

	if (!status) {
		block->strategies = launcher.strategies;
		block->dropped = launcher.dropped;
		status = aq_result_block_publish(&launch, block, counters, olds,
						 summary.memories & ~AQ_MEM_ENGINE);
	}
	/* The job was cut short before its outcome was published, and so cleared. */
	if (status)
		cudaMemsetAsync(&counters->outcome, 0, sizeof(counters->outcome), launch.stream);
	return status;
}
