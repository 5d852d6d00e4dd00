// SPDX-License-Identifier: MIT
/* Copies, fills and staging. Kernels cannot reach host memory, so the host does its share. */
#include "lib/opencl/opencl.h"

void aq_cl_copy(struct aq_cl_launch *launch, const struct aq_copy *copy)
{
	cl_mem to = aq_cl_mem(launch->cl, copy->dst), from = aq_cl_mem(launch->cl, copy->src);
	size_t to_offset = AQ_CL_OFFSET(copy->dst), from_offset = AQ_CL_OFFSET(copy->src);
	cl_int status;

	if (launch->ret)
		return;
	if (to && from)
		status = clEnqueueCopyBuffer(launch->queue, from, to, from_offset, to_offset,
					     copy->size, 0, NULL, NULL);
	else if (to)
		status = clEnqueueWriteBuffer(launch->queue, to, CL_FALSE, to_offset, copy->size,
					      aq_pointer(copy->src), 0, NULL, NULL);
	else if (from)
		/* A driver may take the bytes for a later write as soon as that is enqueued. */
		status = clEnqueueReadBuffer(launch->queue, from, CL_TRUE, from_offset, copy->size,
					     aq_pointer(copy->dst), 0, NULL, NULL);
	else
		status = clFinish(launch->queue);
	if (!to && !from && !status)
		memcpy(aq_pointer(copy->dst), aq_pointer(copy->src), copy->size);
	aq_cl_note(launch, status, "copying");
}

void aq_cl_fill(struct aq_cl_launch *launch, const struct aq_fill *fill)
{
	cl_mem to = aq_cl_mem(launch->cl, fill->dst);
	u8 *bytes = aq_pointer(fill->dst);
	cl_int status;

	if (launch->ret)
		return;
	if (to)
		status = aq_cl_fill_mem(launch->queue, to, fill);
	else
		status = clFinish(launch->queue);
	aq_cl_note(launch, status, "filling");
	if (to || status)
		return;
	memcpy(bytes, &fill->value, fill->width);
	for (u64 done = fill->width; done < fill->size; done *= 2)
		memcpy(bytes + done, bytes, aq_min(done, fill->size - done));
}

void aq_cl_stage_in(struct aq_cl_launch *launch, const struct aq_extents *extents)
{
	for (size_t n = 0; n < extents->nr_reached; n++) {
		const struct aq_extent *extent = &extents->reached[n];
		u64 size = aq_extent_size(extent);

		if (extent->memories & AQ_MEM_LOCAL)
			aq_cl_fill(launch, &(struct aq_fill){ extent->staged, size, 1 });
		else if (extent->staged)
			aq_cl_copy(launch,
				   &(struct aq_copy){ extent->staged, extent->start, size });
	}
}

/* The bytes between written pieces are not ours to write, and a copy is slow to start. */
static void fetch_pieces(struct aq_cl_launch *launch, const struct aq_extent *piece,
			 const struct aq_extent *end, u64 staged)
{
	cl_mem scratch = aq_cl_mem(launch->cl, staged);
	u64 start = piece->start;
	cl_int status;
	u8 *bytes = clEnqueueMapBuffer(launch->queue, scratch, CL_TRUE, CL_MAP_READ,
				       AQ_CL_OFFSET(staged), end[-1].end - start, 0, NULL, NULL,
				       &status);

	for (; !status && piece < end; piece++)
		memcpy(aq_pointer(piece->start), bytes + (piece->start - start),
		       aq_extent_size(piece));
	status = status ?: clEnqueueUnmapMemObject(launch->queue, scratch, bytes, 0, NULL, NULL);
	aq_cl_note(launch, status, "copying back");
}

void aq_cl_stage_out(struct aq_cl_launch *launch, const struct aq_extents *extents)
{
	for (size_t n = 0, after; n < extents->nr_written && !launch->ret; n = after) {
		const struct aq_extent *piece = &extents->written[n];
		const struct aq_extent *extent = aq_extents_lookup(extents, piece->start);
		u64 staged = aq_extent_translate(extent, piece->start);

		after = n + 1;
		while (after < extents->nr_written && extents->written[after].end <= extent->end)
			after++;
		if (extent->staged && after > n + 1)
			fetch_pieces(launch, piece, extents->written + after, staged);
		else if (extent->staged)
			aq_cl_copy(launch, &(struct aq_copy){ piece->start, staged,
							      aq_extent_size(piece) });
	}
}
