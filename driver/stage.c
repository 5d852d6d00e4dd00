// SPDX-License-Identifier: GPL-2.0-only
/*
 * Staging: the engine never touches a host buffer, only a copy in the heap. So
 * until the copy comes back a job has done nothing, and can be run elsewhere.
 *
 * The heap still holds what earlier jobs left, other clients' among them. A byte
 * comes back only if it went in for this job, or if a command sets it outright.
 */

#include <linux/sort.h>

#include "bo.h"
#include "params.h"
#include "remote.h"
#include "stage.h"

/* However small it is, a command can cost a GPU a launch. */
#define ATOMICQ_STAGE_COMMAND_WORK	256

/*
 * The CPU engine does an element in about the time that 100 bytes take to copy. A job
 * is sparse at ten times that, unless all the copying is over within a round trip.
 */
#define ATOMICQ_SPARSE_BYTES_PER_WORK	SZ_1K
#define ATOMICQ_SPARSE_MIN_BYTES	SZ_256K

static size_t atomicq_stage_slots_size(const struct atomicq_job *job)
{
	return job->core.nr_slots * sizeof(struct atomicq_ring_slot);
}

static bool atomicq_stage_is_inline(const struct atomicq_job *job)
{
	return atomicq_stage_slots_size(job) + job->core.packet_bytes <=
	       sizeof_field(struct atomicq_ring_request, body);
}

static u64 atomicq_stage_reserve(struct atomicq_stage *stage, u64 size)
{
	u64 offset = stage->heap_size;

	stage->heap_size += ALIGN(size, ATOMICQ_HEAP_ALIGN);
	return offset;
}

static void atomicq_stage_lay_out(struct atomicq_job *job)
{
	const struct aq_summary *summary = &job->core.summary;
	struct atomicq_stage *stage = &job->stage;
	u64 local_bytes = 0;
	u32 i;

	atomicq_stage_reserve(stage, atomicq_job_olds_size(job));
	if (!atomicq_stage_is_inline(job))
		stage->body_offset = atomicq_stage_reserve(stage, atomicq_stage_slots_size(job) +
								  job->core.packet_bytes);

	for (i = 0; i < job->core.nr_slots; i++) {
		struct atomicq_ring_slot *window = &stage->windows[i];
		const struct aq_slot *slot = &job->core.slots[i];

		window->size = slot->size;
		if (slot->memory == AQ_MEM_LOCAL) {
			window->kind = ATOMICQ_RING_SLOT_LOCAL;
			local_bytes += slot->size;
		} else if (slot->memory == AQ_MEM_ENGINE) {
			window->kind = ATOMICQ_RING_SLOT_DEVICE;
			window->id = job->bos[i]->remote->id;
		} else {
			window->kind = ATOMICQ_RING_SLOT_STAGED;
			window->start = atomicq_slot_window(slot);
			window->length = slot->end - window->start;
			if (window->length)
				window->heap_offset = atomicq_stage_reserve(stage, window->length);
			stage->named |= job->bos[i]->tag;
			if (slot->written)
				stage->written |= job->bos[i]->tag;
		}
	}
	if (job->results.bo)
		stage->written |= job->results.bo->tag;

	stage->work = summary->work + (u64)summary->nr_commands * ATOMICQ_STAGE_COMMAND_WORK +
		      min((stage->heap_size + local_bytes) / ATOMICQ_BYTES_PER_WORK,
			  atomicq_param(max_work));
}

static void atomicq_stage_add(struct aq_span *transfers, size_t *count, struct aq_span span,
			      bool back)
{
	span.written = back;
	if (transfers)
		transfers[*count] = span;
	++*count;
}

/*
 * A scatter's target is its first span. With no index array it reaches only as many
 * rows as it has positions. The window still covers all, since that is what engines check.
 */
static void atomicq_stage_trim(const struct atomicq_pkt_header *packet, struct aq_span *target)
{
	const struct atomicq_pkt_scatter *scatter = (const void *)packet;

	if (packet->kind == ATOMICQ_PKT_SCATTER && !scatter->image.dim && !scatter->index[0].slot &&
	    scatter->count && scatter->row && scatter->count < scatter->rows)
		target->size -= (scatter->rows - scatter->count) * scatter->target.stride;
}

/* Returns how many transfers the commands need, and lists them unless @transfers is NULL. */
static size_t atomicq_stage_list(const struct atomicq_job *job, struct aq_span *transfers)
{
	const struct atomicq_pkt_header *packet;
	size_t count = 0;

	for (packet = job->core.packets; aq_packet_within(&job->core, packet);
	     packet = aq_packet_next(packet)) {
		bool outright = packet->kind == ATOMICQ_PKT_COPY || packet->kind == ATOMICQ_PKT_FILL;
		struct aq_span spans[AQ_MAX_SPANS];
		unsigned int i, nr_spans = aq_packet_spans(&job->core, packet, spans);

		atomicq_stage_trim(packet, spans);
		for (i = 0; i < nr_spans; i++) {
			if (job->core.slots[spans[i].slot - 1].memory != AQ_MEM_HOST)
				continue;
			if (!spans[i].written || !outright)
				atomicq_stage_add(transfers, &count, spans[i], false);
			if (spans[i].written)
				atomicq_stage_add(transfers, &count, spans[i], true);
		}
		cond_resched();
	}
	return count;
}

static int atomicq_stage_compare(const void *left, const void *right)
{
	const struct aq_span *a = left, *b = right;

	/* There can be millions, and sort() does not yield. */
	cond_resched();
	if (a->written != b->written)
		return a->written - b->written;
	if (a->slot != b->slot)
		return a->slot < b->slot ? -1 : 1;
	return a->start < b->start ? -1 : a->start > b->start;
}

static u64 atomicq_stage_bytes(const struct atomicq_stage *stage)
{
	u64 bytes = 0;
	size_t i;

	for (i = 0; i < stage->nr_transfers; i++)
		bytes = size_add(bytes, stage->transfers[i].size);
	return bytes;
}

/* Many commands can each reach the whole of one table. It should be copied once. */
static void atomicq_stage_merge(struct atomicq_stage *stage)
{
	struct aq_span *last = stage->transfers;
	size_t i;

	if (atomicq_stage_bytes(stage) <= 2 * stage->heap_size)
		return;

	sort(stage->transfers, stage->nr_transfers, sizeof(*last), atomicq_stage_compare, NULL);
	for (i = 1; i < stage->nr_transfers; i++) {
		const struct aq_span *next = &stage->transfers[i];

		if (next->written == last->written && next->slot == last->slot &&
		    next->start <= last->start + last->size)
			last->size = max(last->size, next->start + next->size - last->start);
		else
			*++last = *next;
	}
	stage->nr_transfers = last + 1 - stage->transfers;
}

int atomicq_stage_plan(struct atomicq_job *job, struct drm_atomicq_refusal *why)
{
	struct atomicq_stage *stage = &job->stage;
	struct atomicq_ring_slot *windows;
	struct aq_span *transfers;

	windows = atomicq_job_alloc(job, atomicq_stage_slots_size(job), __GFP_ZERO, why);
	if (IS_ERR(windows))
		return PTR_ERR(windows);
	stage->windows = windows;
	atomicq_stage_lay_out(job);

	transfers = atomicq_job_alloc(job, atomicq_stage_list(job, NULL) * sizeof(*transfers), 0,
				      why);
	if (IS_ERR(transfers))
		return PTR_ERR(transfers);
	stage->transfers = transfers;
	stage->nr_transfers = atomicq_stage_list(job, transfers);
	atomicq_stage_merge(stage);
	stage->sparse = atomicq_stage_bytes(stage) > ATOMICQ_SPARSE_MIN_BYTES +
			job->core.summary.work * ATOMICQ_SPARSE_BYTES_PER_WORK;
	return 0;
}

static void atomicq_stage_copy(void *to, const void *from, size_t size)
{
	size_t done;

	for (done = 0; done < size; done += SZ_1M) {
		memcpy(to + done, from + done, min_t(size_t, size - done, SZ_1M));
		cond_resched();
	}
}

static void *atomicq_stage_heap_address(const struct atomicq_job *job, const struct aq_span *span)
{
	const struct atomicq_ring_slot *window = &job->stage.windows[span->slot - 1];

	return job->request.area + window->heap_offset + (span->start - window->start);
}

static void *atomicq_stage_host_address(const struct atomicq_job *job, const struct aq_span *span)
{
	return job->bos[span->slot - 1]->vaddr + span->start;
}

static void atomicq_stage_body(const struct atomicq_job *job, struct atomicq_ring_slot *slots)
{
	u32 i;

	for (i = 0; i < job->core.nr_slots; i++) {
		struct atomicq_ring_slot window = job->stage.windows[i];

		if (window.length)
			window.heap_offset += job->request.heap_offset;
		slots[i] = window;
	}
	atomicq_stage_copy(slots + i, job->core.packets, job->core.packet_bytes);
}

void atomicq_stage_in(const struct atomicq_job *job, struct atomicq_ring_request *entry)
{
	const struct atomicq_stage *stage = &job->stage;
	size_t i;

	entry->opcode = ATOMICQ_RING_RUN;
	entry->nr_slots = job->core.nr_slots;
	entry->size = job->core.packet_bytes;
	entry->olds_offset = job->request.heap_offset;
	if (atomicq_stage_is_inline(job)) {
		entry->flags = ATOMICQ_RING_INLINE;
		atomicq_stage_body(job, (void *)entry->body);
	} else {
		entry->body_offset = job->request.heap_offset + stage->body_offset;
		atomicq_stage_body(job, job->request.area + stage->body_offset);
	}

	for (i = 0; i < stage->nr_transfers; i++) {
		const struct aq_span *span = &stage->transfers[i];

		if (!span->written)
			atomicq_stage_copy(atomicq_stage_heap_address(job, span),
					   atomicq_stage_host_address(job, span), span->size);
	}
}

void atomicq_stage_out(const struct atomicq_job *job)
{
	size_t i;

	for (i = 0; i < job->stage.nr_transfers; i++) {
		const struct aq_span *span = &job->stage.transfers[i];

		if (span->written)
			atomicq_stage_copy(atomicq_stage_host_address(job, span),
					   atomicq_stage_heap_address(job, span), span->size);
	}
}
