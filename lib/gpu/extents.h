/* SPDX-License-Identifier: MIT */
/*
 * The memory that a job reaches outside the GPU's own: host memory, and its local
 * slots. It is tracked by address, so that slots which overlap stay aliased when
 * they are staged, that is, copied closer to the GPU.
 */
#ifndef AQ_GPU_EXTENTS_H
#define AQ_GPU_EXTENTS_H

#include "core/command.h"

AQ_BEGIN_C

/* No memory, the GPU's or the host's, has an address from here up. */
#define AQ_NO_MEMORY (1ULL << 62)

struct aq_extent {
	u64 start;
	u64 end;
	u64 staged; /* where commands find @start instead, or 0 to work in place */
	u32 slot; /* one that reaches @end */
	u8 memories; /* enum aq_memory */
	bool written;
	bool must_stage; /* launches cannot work on it in place */
};

/* All zero but for @slots if everything works in place. */
struct aq_extents {
	const struct aq_slot *slots;
	struct aq_slot *placed; /* the job's slots, if local ones needed addresses */
	/* Each is sorted and disjoint. The second has the host bytes that commands write. */
	struct aq_extent *reached, *written;
	size_t nr_reached, nr_written;
};

/*
 * Spans of one slot share an extent if at most @gap bytes lie between them. Returns
 * 0 or -ENOMEM. Either way, @extents must be freed.
 */
int aq_extents_find(struct aq_extents *extents, const struct aq_job *job, u64 gap);
void aq_extents_free(struct aq_extents *extents);

/* The one of @reached that holds @address, or NULL. */
const struct aq_extent *aq_extents_lookup(const struct aq_extents *extents, u64 address);
/* As aq_command_decode(), with the staged addresses. */
void aq_extents_decode(const struct aq_extents *extents, struct aq_command *command,
		       const struct atomicq_pkt_header *packet);

AQ_END_C

static inline u64 aq_extent_size(const struct aq_extent *extent)
{
	return extent->end - extent->start;
}

static inline u64 aq_extent_translate(const struct aq_extent *extent, u64 address)
{
	return extent->staged ? extent->staged + (address - extent->start) : address;
}

#endif /* AQ_GPU_EXTENTS_H */
