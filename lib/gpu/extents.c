// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "lib/gpu/batch.h"
#include "lib/gpu/extents.h"

#define OUTSIDE (AQ_MEM_HOST | AQ_MEM_PAGEABLE | AQ_MEM_LOCAL)

/* Local slots get addresses that nothing else has, until they are staged. */
#define LOCAL_ADDRESSES (2 * AQ_NO_MEMORY)
#define LOCAL_ALIGNMENT 256
#define LARGEST_LOCAL (1ULL << 44)

static int place_locals(struct aq_extents *extents, const struct aq_job *job)
{
	u64 next = LOCAL_ADDRESSES;

	extents->placed = calloc(job->nr_slots, sizeof(*extents->placed));
	if (!extents->placed)
		return -ENOMEM;
	extents->slots = memcpy(extents->placed, job->slots, job->nr_slots * sizeof(*job->slots));
	for (struct aq_slot *slot = extents->placed; slot < extents->placed + job->nr_slots;
	     slot++) {
		u64 start = slot->end ? slot->start - slot->start % LOCAL_ALIGNMENT : 0;

		if (slot->memory != AQ_MEM_LOCAL)
			continue;
		if (slot->end - start > LARGEST_LOCAL)
			return -ENOMEM;
		slot->base = next - start;
		next += aq_round_up(slot->end - start + 1, LOCAL_ALIGNMENT);
	}
	return 0;
}

static bool must_stage(const struct aq_slot *slots, const struct atomicq_pkt_header *packet,
		       const struct aq_span *spans, unsigned int n)
{
	enum aq_memory memory = slots[spans[n].slot - 1].memory;

	if (memory == AQ_MEM_LOCAL)
		return true;
	switch ((enum atomicq_pkt_kind)packet->kind) {
	case ATOMICQ_PKT_ATOMIC:
	case ATOMICQ_PKT_IMAGE_ATOMIC:
		return memory == AQ_MEM_PAGEABLE;
	case ATOMICQ_PKT_SCATTER:
		return true;
	case ATOMICQ_PKT_COPY:
		/* A driver would block the caller to copy from host to host. */
		return !spans[n].written && memory == AQ_MEM_HOST &&
		       slots[spans[!n].slot - 1].memory == AQ_MEM_HOST;
	case ATOMICQ_PKT_FILL:
		break;
	}
	return false;
}

static void add_packet(struct aq_extents *extents, const struct aq_job *job,
		       const struct atomicq_pkt_header *packet)
{
	struct aq_span spans[AQ_MAX_SPANS];
	unsigned int count = aq_packet_spans(job, packet, spans);

	for (unsigned int n = 0; n < count; n++) {
		const struct aq_slot *slot = &extents->slots[spans[n].slot - 1];

		if (!(slot->memory & OUTSIDE))
			continue;
		extents->reached[extents->nr_reached++] = (struct aq_extent){
			.start = slot->base + spans[n].start,
			.end = slot->base + spans[n].start + spans[n].size,
			.slot = spans[n].slot,
			.memories = slot->memory,
			.written = spans[n].written && slot->memory != AQ_MEM_LOCAL,
			.must_stage = must_stage(extents->slots, packet, spans, n),
		};
	}
}

static int by_start(const void *left, const void *right)
{
	const struct aq_extent *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void absorb(struct aq_extent *last, const struct aq_extent *next)
{
	if (next->end > last->end) {
		last->end = next->end;
		last->slot = next->slot;
	}
	last->memories |= next->memories;
	last->written |= next->written;
	last->must_stage |= next->must_stage;
}

/* Between two slots there may be no memory, and one copy cannot span two allocations. */
static bool joins(const struct aq_extent *last, const struct aq_extent *next, u64 gap)
{
	return next->start < last->end ||
	       (next->slot == last->slot && next->start - last->end <= gap);
}

/* Joins the sorted spans in @reached into extents, and lists the written ones apart. */
static void merge(struct aq_extents *extents, u64 gap)
{
	const struct aq_extent *end = extents->reached + extents->nr_reached;
	struct aq_extent *last = NULL, *last_written = NULL;

	extents->nr_reached = 0;
	for (const struct aq_extent *span = extents->reached; span < end; span++) {
		const struct aq_extent next = *span;

		if (last && joins(last, &next, gap)) {
			absorb(last, &next);
		} else {
			last = &extents->reached[extents->nr_reached++];
			*last = next;
			last_written = NULL;
		}
		if (!next.written)
			continue;
		if (last_written && next.start <= last_written->end) {
			absorb(last_written, &next);
		} else {
			last_written = &extents->written[extents->nr_written++];
			*last_written = next;
		}
	}
}

int aq_extents_find(struct aq_extents *extents, const struct aq_job *job, u64 gap)
{
	const struct aq_summary *summary = &job->summary;
	size_t most = summary->nr_atomics +
		      (size_t)(summary->nr_commands - summary->nr_atomics) * AQ_MAX_SPANS;

	*extents = (struct aq_extents){ .slots = job->slots };
	if (!(summary->memories & OUTSIDE))
		return 0;
	if (summary->memories & AQ_MEM_LOCAL && place_locals(extents, job))
		return -ENOMEM;
	extents->reached = reallocarray(NULL, most, 2 * sizeof(*extents->reached));
	if (!extents->reached)
		return -ENOMEM;
	extents->written = extents->reached + most;

	aq_for_each_packet(packet, job)
		add_packet(extents, job, packet);
	qsort(extents->reached, extents->nr_reached, sizeof(*extents->reached), by_start);
	merge(extents, gap);
	return 0;
}

void aq_extents_free(struct aq_extents *extents)
{
	free(extents->placed);
	free(extents->reached);
}

static int holds(const void *key, const void *element)
{
	const struct aq_extent *extent = element;
	u64 address = *(const u64 *)key;

	return (address >= extent->end) - (address < extent->start);
}

const struct aq_extent *aq_extents_lookup(const struct aq_extents *extents, u64 address)
{
	if (!extents->nr_reached)
		return NULL;
	return bsearch(&address, extents->reached, extents->nr_reached, sizeof(*extents->reached),
		       holds);
}

static void translate(const struct aq_extents *extents, u64 *address)
{
	const struct aq_extent *extent = aq_extents_lookup(extents, *address);

	if (extent)
		*address = aq_extent_translate(extent, *address);
}

void aq_extents_decode(const struct aq_extents *extents, struct aq_command *command,
		       const struct atomicq_pkt_header *packet)
{
	aq_command_decode(command, packet, extents->slots);
	if (!extents->nr_reached)
		return;

	switch (command->kind) {
	case ATOMICQ_PKT_ATOMIC:
	case ATOMICQ_PKT_IMAGE_ATOMIC:
		translate(extents, &command->atomic.address);
		break;
	case ATOMICQ_PKT_SCATTER:
		translate(extents, &command->scatter.target);
		for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++)
			translate(extents, &AQ_ARRAY(&command->scatter, n)->address);
		break;
	case ATOMICQ_PKT_COPY:
		translate(extents, &command->copy.dst);
		translate(extents, &command->copy.src);
		break;
	case ATOMICQ_PKT_FILL:
		translate(extents, &command->fill.dst);
		break;
	}
}
