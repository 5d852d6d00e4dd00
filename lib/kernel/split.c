// SPDX-License-Identifier: MIT
/*
 * Copies are the only way into an engine's buffers, and cannot fall back when they
 * are too large to stage. So a job of copies is cut into pieces that fit.
 *
 * No other job may come between the pieces. The device can hold back its own
 * submits, but not another process's, so a job on a shared buffer is not split.
 * Nor is one that computes: it could not fail as a whole.
 */

#include <stdlib.h>

#include "lib/kernel/kernel.h"

static bool may_split(const struct aq_cmdlist *cmdlist)
{
	const struct aq_job *job = &cmdlist->job;

	if (!(job->summary.memories & AQ_MEM_ENGINE) ||
	    job->summary.memories & ~(AQ_MEM_ENGINE | AQ_MEM_HOST))
		return false;
	for (u32 i = 0; i < job->nr_slots; i++) {
		if (cmdlist->buffers[i]->shared)
			return false;
	}
	for (const struct atomicq_pkt_header *packet = job->packets; aq_packet_within(job, packet);
	     packet = aq_packet_next(packet)) {
		if (packet->kind != ATOMICQ_PKT_COPY)
			return false;
	}
	return true;
}

/* Returns how many pieces there are, and lists them unless @pieces is NULL. */
static size_t cut(const struct aq_job *job, u64 most, struct atomicq_pkt_copy *pieces)
{
	const struct atomicq_pkt_copy *copies = job->packets;
	size_t count = 0;

	for (u32 i = 0; i < job->summary.nr_commands; i++) {
		for (u64 done = 0; done < copies[i].size; done += most, count++) {
			if (!pieces)
				continue;
			pieces[count] = copies[i];
			pieces[count].dst_offset += done;
			pieces[count].src_offset += done;
			pieces[count].size = aq_min(most, copies[i].size - done);
		}
	}
	return count;
}

int aq_kernel_split(struct atomicq_device *device, const struct aq_cmdlist *cmdlist,
		    struct atomicq_pkt_copy **pieces, size_t *count)
{
	u64 heap;
	int ret;

	if (!(cmdlist->job.summary.memories & AQ_MEM_ENGINE))
		return -E2BIG;
	if (!may_split(cmdlist))
		return aq_fail(-E2BIG,
			       "%s; only a job of nothing but copies, on buffers that are not "
			       "shared, is split to fit",
			       atomicq_last_error());
	ret = device->backend->query(device, ATOMICQ_PARAM_STAGING_SIZE, &heap);
	if (ret)
		return ret;
	/* Both ends of a copy may be staged, and the rest of the job needs some room too. */
	if (heap / 3 == 0)
		return -E2BIG;
	*count = cut(&cmdlist->job, heap / 3, NULL);
	if (!*count)
		return -E2BIG;
	*pieces = calloc(*count, sizeof(**pieces));
	if (!*pieces)
		return aq_fail_memory();
	cut(&cmdlist->job, heap / 3, *pieces);
	return 0;
}
