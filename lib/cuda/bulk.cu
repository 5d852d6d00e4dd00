// SPDX-License-Identifier: MIT
#include <algorithm>

#include "bulk.cuh"
#include "fill.cuh"

size_t aq_bulk::plan(const struct aq_job *job)
{
	const u32 nr_atomics = job->summary.nr_atomics;

	staged_size = staging.plan(job);
	olds_size =
		aq_round_up(nr_atomics * sizeof(struct atomicq_pkt_value), AQ_SCRATCH_ALIGNMENT);
	command_size = std::min(nr_atomics, AQ_SINGLES_AT_ONCE) * sizeof(struct aq_single);

	if (nr_atomics < job->summary.nr_commands) {
		aq_for_each_packet(packet, job) {
			struct aq_command command;

			if (packet->kind != ATOMICQ_PKT_SCATTER)
				continue;
			staging.extents.decode(&command, packet);
			if (!command.scatter.count)
				continue;
			command_size = std::max(command_size, aq_scatter_scratch(gpu, &command.op,
										 &command.scatter));
		}
	}
	return staged_size + olds_size + command_size;
}

cudaError_t aq_bulk::launch_command(const struct aq_launch *launch,
				    const struct aq_command &command)
{
	if (command.kind == ATOMICQ_PKT_SCATTER && command.scatter.count)
		return aq_scatter_launch(launch, &command.op, &command.scatter);

	if (command.kind == ATOMICQ_PKT_COPY && command.copy.size)
		return cudaMemcpyAsync(aq_pointer(command.copy.dst), aq_pointer(command.copy.src),
				       command.copy.size, cudaMemcpyDefault, launch->stream);

	if (command.kind == ATOMICQ_PKT_FILL && command.fill.size) {
		const aq_extent *in_place = staging.extents.lookup(command.fill.dst);

		if (in_place && in_place->memories & AQ_MEM_PAGEABLE)
			return aq_fill_on_host(launch, &command.fill);
		return aq_fill_launch(launch, &command.fill);
	}
	return cudaSuccess;
}

cudaError_t aq_bulk::launch(const struct aq_job *job, const struct aq_venue *venue)
{
	const u64 scratch = aq_address(venue->scratch);
	auto *olds = (struct atomicq_pkt_value *)aq_pointer(scratch + staged_size);
	struct aq_parcel *parcel = venue->parcel;
	u64 strategies = staged_size ? 1ULL << AQ_JOB_STAGED : 0;
	struct aq_launch launch = {};
	cudaError_t status;

	launch.gpu = gpu;
	launch.stream = venue->stream;
	launch.captured = venue->captured;
	launch.scratch = aq_pointer(scratch + staged_size + olds_size);
	launch.report.tally = venue->ledger ? &venue->ledger->tally : nullptr;
	launch.strategies = &strategies;

	if (parcel) {
		*parcel = {};
		parcel->nr_atomics = job->summary.nr_atomics;
	}
	chains.start(venue->stream, parcel ? parcel->singles() : nullptr,
		     (struct aq_single *)launch.scratch, venue->ledger ? olds : nullptr);

	status = staging.upload(scratch, venue->stream);
	if (status)
		return status;

	aq_for_each_packet(packet, job) {
		struct aq_command command;

		staging.extents.decode(&command, packet);
		if (command.kind == ATOMICQ_PKT_ATOMIC) {
			strategies |= 1ULL << AQ_JOB_CHAINS;
			parcel->dropped += !command.atomic.address;
			status = chains.add(command);
		} else {
			launch.report.drop = command.op.bounds == ATOMICQ_BOUNDS_DROP;
			status = chains.flush();
			if (!status)
				status = launch_command(&launch, command);
		}
		if (status)
			return status;
		launch.report.command++;
	}

	status = chains.flush();
	if (!status)
		status = staging.download(venue->stream);
	if (status || !venue->ledger)
		return status;
	parcel->strategies = strategies;
	return aq_parcel_publish(&launch, parcel, venue->ledger, olds,
				 job->summary.memories & ~AQ_MEM_ENGINE);
}
