/* SPDX-License-Identifier: MIT */
/*
 * How a job will run on a GPU: what is staged, each scatter's strategy, and the
 * scratch for it all. It is settled before any launch, so that no job runs out of
 * memory half way.
 */
#ifndef AQ_GPU_PLAN_H
#define AQ_GPU_PLAN_H

#include "lib/executor.h"
#include "lib/gpu/extents.h"
#include "lib/gpu/strategy.h"

AQ_BEGIN_C

/* One command that has something to do, or a run of single atomics. */
struct aq_step {
	enum atomicq_pkt_kind kind;
	u32 command; /* its number, or that of the first */
	bool drop; /* a scatter's bounds rule */
	union {
		/* These are decoded as they are launched: that takes as long as copying them. */
		struct {
			const struct atomicq_pkt_header *first;
			u32 count;
		} atomics;
		struct aq_scatter_plan *scatter;
		struct aq_copy copy;
		struct aq_fill fill;
	};
};

/**
 * struct aq_plan - a job's plan
 * @job: which must outlive it
 * @extents: with their staged addresses
 * @steps: in order
 * @nr_steps: how many
 * @staged_size: the bytes that staged extents take, at the start of the scratch
 * @command_size: the most scratch that a scatter needs
 */
struct aq_plan {
	const struct aq_job *job;
	struct aq_extents extents;
	struct aq_step *steps;
	size_t nr_steps;
	u64 staged_size;
	u64 command_size;
};

/* Returns 0 or -ENOMEM. Either way, @plan must be freed. */
int aq_plan_job(struct aq_plan *plan, const struct aq_gpu *gpu, const struct aq_job *job);
/* Once, before the launches: gives the staged extents their addresses in @scratch. */
void aq_plan_place(struct aq_plan *plan, u64 scratch);
void aq_plan_free(struct aq_plan *plan);

AQ_END_C

#endif /* AQ_GPU_PLAN_H */
