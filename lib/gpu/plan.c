// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "lib/gpu/plan.h"

/* Where the scratch is taken to be, until there is some. */
#define UNPLACED AQ_NO_MEMORY

/* A staged extent keeps its alignment, on which a scatter's strategy may depend. */
static u64 lay_out(struct aq_extents *extents)
{
	u64 next = UNPLACED;

	for (size_t n = 0; n < extents->nr_reached; n++) {
		struct aq_extent *extent = &extents->reached[n];

		if (!extent->must_stage)
			continue;
		extent->staged = next + extent->start % AQ_SCRATCH_ALIGNMENT;
		next = aq_round_up(extent->staged + aq_extent_size(extent), AQ_SCRATCH_ALIGNMENT);
	}
	return next - UNPLACED;
}

static void add_atomics(struct aq_plan *plan, const struct atomicq_pkt_header *first, u32 number,
			u32 count)
{
	struct aq_step *last = plan->nr_steps ? &plan->steps[plan->nr_steps - 1] : NULL;

	if (last && last->kind == ATOMICQ_PKT_ATOMIC &&
	    last->command + last->atomics.count == number)
		last->atomics.count += count;
	else
		plan->steps[plan->nr_steps++] =
			(struct aq_step){ ATOMICQ_PKT_ATOMIC, number, .atomics = { first, count } };
}

static int add_command(struct aq_plan *plan, const struct aq_gpu *gpu,
		       const struct atomicq_pkt_header *packet, u32 number)
{
	struct aq_step step = { packet->kind, number };
	struct aq_command command;

	switch (step.kind) {
	case ATOMICQ_PKT_ATOMIC:
	case ATOMICQ_PKT_IMAGE_ATOMIC:
		add_atomics(plan, packet, number, 1);
		return 0;
	case ATOMICQ_PKT_SCATTER:
		aq_extents_decode(&plan->extents, &command, packet);
		if (!command.scatter.count)
			return 0;
		step.drop = command.op.bounds == ATOMICQ_BOUNDS_DROP;
		step.scatter = malloc(sizeof(*step.scatter));
		if (!step.scatter)
			return -ENOMEM;
		aq_plan_scatter(step.scatter, gpu, &command);
		if (step.scatter->scratch > plan->command_size)
			plan->command_size = step.scatter->scratch;
		break;
	case ATOMICQ_PKT_COPY:
		aq_extents_decode(&plan->extents, &command, packet);
		if (!command.copy.size)
			return 0;
		step.copy = command.copy;
		break;
	case ATOMICQ_PKT_FILL:
		aq_extents_decode(&plan->extents, &command, packet);
		if (!command.fill.size)
			return 0;
		step.fill = command.fill;
		break;
	}
	plan->steps[plan->nr_steps++] = step;
	return 0;
}

int aq_plan_job(struct aq_plan *plan, const struct aq_gpu *gpu, const struct aq_job *job)
{
	const struct aq_summary *summary = &job->summary;
	size_t others = summary->nr_commands - summary->nr_atomics;
	u32 number = 0;

	*plan = (struct aq_plan){ .job = job, .extents.slots = job->slots };
	/* Single atomics work on pinned memory in place, and may be too many to sort for nothing. */
	if ((others || summary->memories & (AQ_MEM_PAGEABLE | AQ_MEM_LOCAL)) &&
	    aq_extents_find(&plan->extents, job, gpu->tuning->staging_gap))
		return -ENOMEM;
	plan->staged_size = lay_out(&plan->extents);

	plan->steps = reallocarray(NULL, 2 * others + 1, sizeof(*plan->steps));
	if (!plan->steps)
		return -ENOMEM;
	if (summary->nr_atomics && !others) {
		add_atomics(plan, job->packets, 0, summary->nr_atomics);
		return 0;
	}
	aq_for_each_packet(packet, job) {
		if (add_command(plan, gpu, packet, number++))
			return -ENOMEM;
	}
	return 0;
}

static void place(u64 *address, u64 scratch)
{
	if (*address >= UNPLACED)
		*address += scratch - UNPLACED;
}

static void place_batch(struct aq_batch *batch, u64 scratch)
{
	place(&batch->base, scratch);
	place(&batch->end, scratch);
	place(&batch->scatter.target, scratch);
	for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++)
		place(&AQ_ARRAY(&batch->scatter, n)->address, scratch);
}

void aq_plan_place(struct aq_plan *plan, u64 scratch)
{
	if (!plan->staged_size)
		return;
	for (size_t n = 0; n < plan->extents.nr_reached; n++)
		place(&plan->extents.reached[n].staged, scratch);

	for (struct aq_step *step = plan->steps; step < plan->steps + plan->nr_steps; step++) {
		switch (step->kind) {
		case ATOMICQ_PKT_ATOMIC:
		case ATOMICQ_PKT_IMAGE_ATOMIC:
			break;
		case ATOMICQ_PKT_SCATTER:
			place_batch(&step->scatter->whole, scratch);
			break;
		case ATOMICQ_PKT_COPY:
			place(&step->copy.dst, scratch);
			place(&step->copy.src, scratch);
			break;
		case ATOMICQ_PKT_FILL:
			place(&step->fill.dst, scratch);
			break;
		}
	}
}

void aq_plan_free(struct aq_plan *plan)
{
	for (size_t n = 0; n < plan->nr_steps; n++) {
		if (plan->steps[n].kind == ATOMICQ_PKT_SCATTER)
			free(plan->steps[n].scatter);
	}
	free(plan->steps);
	aq_extents_free(&plan->extents);
}
