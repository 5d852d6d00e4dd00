// SPDX-License-Identifier: MIT
#include <algorithm>
#include <new>

#include "extents.cuh"

/* Local slots get addresses that no real memory has, until they have a stand-in. */
static constexpr u64 LOCAL_ADDRESSES = 1ULL << 63;
static constexpr u64 LOCAL_ALIGNMENT = 256;
static constexpr u64 LARGEST_LOCAL = 1ULL << 44;

void aq_extents::place_locals(const struct aq_job *job)
{
	u64 next = LOCAL_ADDRESSES;

	placed.assign(job->slots, job->slots + job->nr_slots);
	slots = placed.data();
	for (struct aq_slot &slot : placed) {
		if (slot.memory != AQ_MEM_LOCAL)
			continue;

		const u64 start = slot.end ? slot.start - slot.start % LOCAL_ALIGNMENT : 0;

		if (slot.end - start > LARGEST_LOCAL)
			throw std::bad_alloc();
		slot.base = next - start;
		next += aq_round_up(slot.end - start + 1, LOCAL_ALIGNMENT);
	}
}

void aq_extents::add(const struct aq_job *job, const struct atomicq_pkt_header *packet)
{
	struct aq_span spans[AQ_MAX_SPANS];
	const unsigned int count = aq_packet_spans(job, packet, spans);
	const auto pinned = [&](const struct aq_span &span) {
		return slots[span.slot - 1].memory == AQ_MEM_HOST;
	};

	for (unsigned int i = 0; i < count; i++) {
		const struct aq_slot &slot = slots[spans[i].slot - 1];
		aq_extent extent = {};

		if (!(slot.memory & (AQ_MEM_HOST | AQ_MEM_PAGEABLE | AQ_MEM_LOCAL)))
			continue;
		extent.start = slot.base + spans[i].start;
		extent.end = extent.start + spans[i].size;
		extent.slot = spans[i].slot;
		extent.memories = slot.memory;
		extent.written = spans[i].written && slot.memory != AQ_MEM_LOCAL;

		if (slot.memory == AQ_MEM_LOCAL || packet->kind == ATOMICQ_PKT_SCATTER)
			extent.must_stage = true;
		else if (packet->kind == ATOMICQ_PKT_COPY)
			/* CUDA would block the caller to copy from host to host. */
			extent.must_stage = !extent.written &&
					    std::all_of(spans, spans + count, pinned);
		else if (packet->kind != ATOMICQ_PKT_FILL)
			extent.must_stage = slot.memory == AQ_MEM_PAGEABLE;

		reached.push_back(extent);
		if (extent.written)
			written.push_back(extent);
	}
}

/* Sorts @extents, and joins those that overlap or that @may_join. */
template <typename MayJoin>
static void merge(std::vector<aq_extent> &extents, MayJoin may_join)
{
	size_t kept = 0;

	if (extents.size() < 2)
		return;
	std::sort(extents.begin(), extents.end(),
		  [](const aq_extent &a, const aq_extent &b) { return a.start < b.start; });

	for (size_t i = 1; i < extents.size(); i++) {
		const aq_extent &next = extents[i];
		aq_extent &last = extents[kept];

		if (next.start >= last.end && !may_join(last, next)) {
			extents[++kept] = next;
			continue;
		}
		if (next.end > last.end) {
			last.end = next.end;
			last.slot = next.slot;
		}
		last.memories |= next.memories;
		last.written |= next.written;
		last.must_stage |= next.must_stage;
	}
	extents.resize(kept + 1);
}

void aq_extents::find(const struct aq_job *job, u64 gap)
{
	ignore(job);
	if (!(job->summary.memories & (AQ_MEM_HOST | AQ_MEM_PAGEABLE | AQ_MEM_LOCAL)))
		return;
	if (job->summary.memories & AQ_MEM_LOCAL)
		place_locals(job);

	aq_for_each_packet(packet, job)
		add(job, packet);

	/* Between two slots there may be no memory, and one CUDA copy cannot span two allocations. */
	merge(reached, [&](const aq_extent &last, const aq_extent &next) {
		return next.slot == last.slot && next.start - last.end <= gap;
	});
	merge(written, [&](const aq_extent &last, const aq_extent &next) {
		return next.start == last.end && lookup(next.start) == lookup(last.start);
	});
}

void aq_extents::ignore(const struct aq_job *job)
{
	reached.clear();
	written.clear();
	slots = job->slots;
}

const aq_extent *aq_extents::lookup(u64 address) const
{
	const auto found =
		std::partition_point(reached.begin(), reached.end(),
				     [&](const aq_extent &e) { return e.end <= address; });

	return found != reached.end() && found->start <= address ? &*found : nullptr;
}

void aq_extents::decode(struct aq_command *command, const struct atomicq_pkt_header *packet) const
{
	const auto move = [this](u64 address) {
		const aq_extent *extent = lookup(address);

		return extent ? extent->translate(address) : address;
	};

	aq_command_decode(command, packet, slots);
	if (reached.empty())
		return;

	switch (command->kind) {
	case ATOMICQ_PKT_SCATTER:
		aq_scatter_move(&command->scatter, move);
		break;
	case ATOMICQ_PKT_COPY:
		command->copy.dst = move(command->copy.dst);
		command->copy.src = move(command->copy.src);
		break;
	case ATOMICQ_PKT_FILL:
		command->fill.dst = move(command->fill.dst);
		break;
	default:
		command->atomic.address = move(command->atomic.address);
	}
}
