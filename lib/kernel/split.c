// SPDX-License-Identifier: MIT
/*
 * A job on an engine's buffers cannot fall back when it is too large to stage,
 * and copies are the only way into those buffers. So such a job is cut at its
 * copies, and they into pieces that fit. Where that would not help, the job goes
 * whole, for the module to refuse.
 */

#include <stdlib.h>

#include <atomicq/ring.h>

#include "lib/kernel/kernel.h"

/* The most that the module adds to any one thing that it stages. */
#define PADDING 272ULL

/* No aperture has a smaller heap, so smaller jobs need not ask. */
#define SMALLEST_HEAP 4096

struct splitter {
	struct aq_job probe; /* the job's slots, with one part's commands at a time */
	u64 heap;
	struct kernel_plan plan;
	size_t room;
	struct kernel_part run; /* the commands since the last copy */
};

static u64 staging_need(const struct aq_job *job)
{
	u64 need = 3 * PADDING + job->packet_bytes +
		   job->nr_slots * sizeof(struct atomicq_ring_slot) +
		   job->summary.nr_atomics * sizeof(struct atomicq_pkt_value);

	for (u32 i = 0; i < job->nr_slots; i++) {
		if (job->slots[i].memory == AQ_MEM_HOST && job->slots[i].end)
			need += job->slots[i].end - job->slots[i].start + PADDING;
	}
	return need;
}

/* Returns -E2BIG, with no message, for a part that does not fit. */
static int add_part(struct splitter *s, const struct kernel_part *part)
{
	struct aq_refusal refusal;

	s->probe.packets = part->packets ?: &part->copy;
	s->probe.packet_bytes = part->packet_bytes;
	if (aq_job_check(&s->probe, UINT64_MAX, &refusal) || staging_need(&s->probe) > s->heap)
		return -E2BIG;

	if (s->plan.nr_parts == s->room) {
		void *larger = reallocarray(s->plan.parts, 2 * s->room + 8, sizeof(*part));

		if (!larger)
			return aq_fail_memory();
		s->plan.parts = larger;
		s->room = 2 * s->room + 8;
	}
	s->plan.parts[s->plan.nr_parts++] = *part;
	return 0;
}

static int end_run(struct splitter *s)
{
	int ret = s->run.packet_bytes ? add_part(s, &s->run) : 0;

	if (s->run.packet_bytes) {
		s->run.first_command += s->probe.summary.nr_commands;
		s->run.first_atomic += s->probe.summary.nr_atomics;
	}
	s->run.packet_bytes = 0;
	return ret;
}

static int add_copy(struct splitter *s, const struct atomicq_pkt_copy *copy)
{
	const struct aq_job bare = { .packet_bytes = sizeof(*copy) };
	u64 overhead = staging_need(&bare) + s->probe.nr_slots * sizeof(struct atomicq_ring_slot);
	u64 staged = (s->probe.slots[copy->dst_slot - 1].memory == AQ_MEM_HOST) +
		     (s->probe.slots[copy->src_slot - 1].memory == AQ_MEM_HOST);
	struct kernel_part part = s->run;
	u64 piece = copy->size;
	int ret = 0;

	if (s->heap <= overhead + 4 * PADDING)
		return -E2BIG;
	if (staged)
		piece = (s->heap - overhead) / staged - PADDING;

	part.packets = NULL;
	part.packet_bytes = sizeof(*copy);
	for (u64 done = 0; !ret && done < copy->size; done += piece) {
		part.copy = *copy;
		part.copy.dst_offset += done;
		part.copy.src_offset += done;
		part.copy.size = aq_min(piece, copy->size - done);
		ret = add_part(s, &part);
	}
	s->run.first_command++;
	return ret;
}

static int split_at_copies(struct splitter *s, const struct aq_job *job)
{
	int ret = 0;

	for (const struct atomicq_pkt_header *packet = job->packets;
	     !ret && aq_packet_within(job, packet); packet = aq_packet_next(packet)) {
		if (packet->kind == ATOMICQ_PKT_COPY) {
			ret = end_run(s) ?: add_copy(s, (const void *)packet);
			continue;
		}
		if (!s->run.packet_bytes)
			s->run.packets = packet;
		s->run.packet_bytes += packet->size;
	}
	return ret ?: end_run(s);
}

/* Local memory would not last from part to part, and the rest is refused at any size. */
static bool may_split(const struct aq_summary *job)
{
	return job->memories & AQ_MEM_ENGINE && !(job->memories & (AQ_MEM_LOCAL | AQ_MEM_CPU)) &&
	       !(job->system_memories & AQ_MEM_HOST);
}

int aq_kernel_split(struct atomicq_device *device, const struct aq_job *job,
		    struct kernel_plan *plan)
{
	struct splitter s = { .probe.nr_slots = job->nr_slots };
	int ret;

	if (!may_split(&job->summary) || staging_need(job) <= SMALLEST_HEAP)
		return 0;
	ret = device->backend->query(device, ATOMICQ_PARAM_STAGING_SIZE, &s.heap);
	if (ret || staging_need(job) <= s.heap)
		return ret;

	s.probe.slots = calloc(job->nr_slots, sizeof(*job->slots));
	if (!s.probe.slots)
		return aq_fail_memory();
	memcpy(s.probe.slots, job->slots, job->nr_slots * sizeof(*job->slots));
	ret = split_at_copies(&s, job);
	free(s.probe.slots);
	if (ret)
		free(s.plan.parts);
	else
		*plan = s.plan;
	return ret == -E2BIG ? 0 : ret;
}
