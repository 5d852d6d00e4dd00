// SPDX-License-Identifier: MIT
#include "staging.cuh"
#include "lib/cuda/runtime/wait.cuh"

static constexpr u64 BOUNCE_SIZE = 256 << 10;

aq_staging::aq_staging(const struct aq_plan *plan) : extents(plan->extents)
{
	if (plan->job->summary.memories & AQ_MEM_PAGEABLE && extents.nr_written > 1)
		bounce.reset(new u8[BOUNCE_SIZE]);
}

cudaError_t aq_staging::upload(cudaStream_t stream) const
{
	for (size_t n = 0; n < extents.nr_reached; n++) {
		const aq_extent &extent = extents.reached[n];
		void *staged = aq_pointer(extent.staged);
		cudaError_t status;

		if (!staged)
			continue;
		if (extent.memories & AQ_MEM_LOCAL)
			status = cudaMemsetAsync(staged, 0, aq_extent_size(&extent), stream);
		else
			status = cudaMemcpyAsync(staged, aq_pointer(extent.start),
						 aq_extent_size(&extent), cudaMemcpyHostToDevice,
						 stream);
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
cudaError_t aq_staging::download(cudaStream_t stream) const
{
	const aq_extent *end = extents.written + extents.nr_written;
	cudaError_t status = cudaSuccess;

	for (const aq_extent *piece = extents.written; piece != end && !status;) {
		const aq_extent *extent = aq_extents_lookup(&extents, piece->start);
		const u64 start = piece->start;
		const u64 limit = std::min(extent->end, start + BOUNCE_SIZE);
		auto after = piece + 1;

		if (!extent->staged) {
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
			status = fetch(aq_pointer(start), aq_extent_translate(extent, start),
				       aq_extent_size(piece), stream);
			piece = after;
			continue;
		}

		status = fetch(bounce.get(), aq_extent_translate(extent, start),
			       after[-1].end - start, stream);
		if (!status)
			status = aq_wait_stream(stream);
		for (; piece != after && !status; piece++)
			memcpy(aq_pointer(piece->start), &bounce[piece->start - start],
			       aq_extent_size(piece));
	}
	return status;
}
