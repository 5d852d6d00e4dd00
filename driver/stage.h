/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_STAGE_H
#define ATOMICQ_STAGE_H

#include <atomicq/ioctl.h>
#include <atomicq/ring.h>

struct aq_span;
struct atomicq_job;

/**
 * struct atomicq_stage - how a job lies in the staging heap
 * @heap_size: the room that it takes. The old values come first
 * @body_offset: where the slots and packets go, unless they fit in the request
 * @windows: the slots, as the engine is to see them
 * @transfers: what to copy: into the heap, or if "written" back out of it
 * @nr_transfers: see @transfers
 * @work: a generous measure of all that the engine has to do
 */
struct atomicq_stage {
	u64 heap_size;
	u64 body_offset;
	struct atomicq_ring_slot *windows;
	struct aq_span *transfers;
	size_t nr_transfers;
	u64 work;
};

int atomicq_stage_plan(struct atomicq_job *job, struct drm_atomicq_refusal *why);
void atomicq_stage_in(const struct atomicq_job *job, struct atomicq_ring_request *entry,
		      void *heap);
/* Returns where the old values are. */
const void *atomicq_stage_out(const struct atomicq_job *job, const void *heap);

#endif /* ATOMICQ_STAGE_H */
