// SPDX-License-Identifier: MIT
#include "staging.cuh"
#include "wait.cuh"

/* Moving this many bytes takes about as long as starting another copy. */
static constexpr u64 GAP = 64 << 10;
static constexpr u64 BOUNCE_SIZE = 256 << 10;

/* A stand-in keeps its extent's alignment, on which a scatter's strategy may depend. */
u64 aq_staging::lay_out(u64 scratch)
{
	u64 next = scratch;

	for (aq_extent &extent : extents.reached) {
		if (!extent.must_stage)
			continue;
		extent.stand_in = next + extent.start % AQ_SCRATCH_ALIGNMENT;
		next = aq_round_up(extent.stand_in + extent.size(), AQ_SCRATCH_ALIGNMENT);
	}
	return next - scratch;
}

u64 aq_staging::plan(const struct aq_job *job)
{
	const struct aq_summary &summary = job->summary;

	if (summary.nr_atomics == summary.nr_commands &&
	    !(summary.memories & (AQ_MEM_PAGEABLE | AQ_MEM_LOCAL)))
		extents.ignore(job);
	else
		extents.find(job, GAP);
	if (summary.memories & AQ_MEM_PAGEABLE)
		bounce.resize(BOUNCE_SIZE);
	/* Any aligned address but 0 will do until there is scratch. */
	return lay_out(AQ_SCRATCH_ALIGNMENT);
}

cudaError_t aq_staging::upload(u64 scratch, cudaStream_t stream)
{
	lay_out(scratch);
	for (const aq_extent &extent : extents.reached) {
		void *stand_in = aq_pointer(extent.stand_in);
		cudaError_t status;

		if (!stand_in)
			continue;
		if (extent.memories & AQ_MEM_LOCAL)
			status = cudaMemsetAsync(stand_in, 0, extent.size(), stream);
		else
			status = cudaMemcpyAsync(stand_in, aq_pointer(extent.start), extent.size(),
						 cudaMemcpyHostToDevice, stream);
		if (status)
			return status;
	}
	return cudaSuccess;
}

static cudaError_t fetch(void *to, u64 from, u64 size, cudaStream_t stream)
{
	return cudaMemcpyAsync(to, aq_pointer(from), size, cudaMemcpyDeviceToHost, stream);
}

/*
 * The bytes between two written pieces are not ours to write. A copy to pageable
 * memory is slow to start, so neighbours come back together and are parted here.
 */
cudaError_t aq_staging::download(cudaStream_t stream)
{
	const auto end = extents.written.end();
	cudaError_t status = cudaSuccess;

	for (auto piece = extents.written.begin(); piece != end && !status;) {
		const aq_extent *extent = extents.lookup(piece->start);
		const u64 start = piece->start;
		const u64 limit = std::min(extent->end, start + BOUNCE_SIZE);
		auto after = piece + 1;

		if (!extent->stand_in) {
			piece = after;
			continue;
		}
		if (extent->memories & AQ_MEM_PAGEABLE) {
			while (after != end && after->end <= limit)
				after++;
			/* The copy would spin for as long as the job runs. */
			status = aq_wait_stream(stream);
			if (status)
				break;
		}
		if (after == piece + 1) {
			status = fetch(aq_pointer(start), extent->translate(start), piece->size(),
				       stream);
			piece = after;
			continue;
		}

		status = fetch(bounce.data(), extent->translate(start), after[-1].end - start,
			       stream);
		if (!status)
			status = aq_wait_stream(stream);
		for (; piece != after && !status; piece++)
			memcpy(aq_pointer(piece->start), &bounce[piece->start - start],
			       piece->size());
	}
	return status;
}
