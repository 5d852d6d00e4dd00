// SPDX-License-Identifier: MIT
#include "lib/gpu/batch.h"
#include "message.cuh"

static constexpr u32 MAX_COMMANDS = AQ_MESSAGE_SIZE / sizeof(struct aq_single);

struct packer {
	const struct aq_tuning *tuning;
	union aq_message *message;
	struct aq_message_step *step; /* the last one */
	u64 rounds;
};

/* A round is one element for each lane, and takes about a microsecond. */
static u64 rounds_for(u64 elements)
{
	return aq_round_up(elements, AQ_LANES) / AQ_LANES;
}

/* Returns NULL if the message is full. */
static void *append(union aq_message *message, u64 size)
{
	const u32 at = message->header.size;

	if (size > AQ_MESSAGE_SIZE - at)
		return nullptr;
	message->header.size += aq_round_up(size, 16);
	return &message->bytes[at];
}

static bool carry(const struct packer *packer, aq_extent *extent)
{
	union aq_message *message = packer->message;
	const u32 skew = extent->start % 16;

	if (extent->memories == AQ_MEM_HOST &&
	    aq_extent_size(extent) > packer->tuning->resident_max_carried) {
		if (extent->written)
			message->header.fence = AQ_FENCE_SYSTEM;
		return true;
	}

	extent->staged = message->header.size + skew;
	if (!append(message, skew + aq_extent_size(extent)))
		return false;
	if (extent->memories & AQ_MEM_LOCAL)
		memset(&message->bytes[extent->staged], 0, aq_extent_size(extent));
	else
		memcpy(&message->bytes[extent->staged], aq_pointer(extent->start),
		       aq_extent_size(extent));
	return true;
}

static bool begin_step(struct packer *packer, enum aq_message_step_kind kind, u8 width, u64 rounds)
{
	packer->rounds += rounds;
	packer->step = (struct aq_message_step *)append(packer->message, sizeof(*packer->step));
	if (!packer->step || packer->rounds > packer->tuning->resident_max_rounds)
		return false;
	*packer->step = { kind, width, sizeof(*packer->step) };
	return true;
}

template <typename Payload>
static bool extend_step(struct packer *packer, const Payload &payload)
{
	void *room = append(packer->message, sizeof(payload));

	if (!room)
		return false;
	memcpy(room, &payload, sizeof(payload));
	packer->step->size += aq_round_up(sizeof(payload), 16);
	return true;
}

static bool pack_single(struct packer *packer, const struct aq_command &command)
{
	const struct aq_message_step *step = packer->step;
	const bool joins = step && step->kind == AQ_MESSAGE_SINGLES &&
			   step->size < sizeof(*step) + AQ_LANES * sizeof(struct aq_single);

	if (!command.atomic.address)
		packer->message->header.dropped++;
	return (joins || begin_step(packer, AQ_MESSAGE_SINGLES, 0, 1)) &&
	       extend_step(packer, aq_single_of(command));
}

static bool pack_scatter(struct packer *packer, const struct aq_command &command, u32 number)
{
	const u64 elements = command.scatter.count * command.scatter.row;

	if (!elements)
		return true;
	if (command.op.mode == ATOMICQ_MODE_EXACT ||
	    !begin_step(packer, AQ_MESSAGE_SCATTER, aq_type_size(command.op.type),
			packer->tuning->resident_scatter_weight * rounds_for(elements)))
		return false;
	packer->step->command = number;
	packer->step->op = command.op;
	return extend_step(packer, command.scatter);
}

static bool pack_move(struct packer *packer, u64 dst, u64 src, u64 size, union aq_pattern pattern)
{
	const u32 width = 1U << __builtin_ctzll(dst | src | size | 16);

	return !size || (begin_step(packer, AQ_MESSAGE_MOVE, width, rounds_for(size / width)) &&
			 extend_step(packer, aq_move{ dst, src, (u32)size, pattern }));
}

static bool pack_command(struct packer *packer, const struct aq_command &command, u32 number)
{
	switch (command.kind) {
	case ATOMICQ_PKT_SCATTER:
		return pack_scatter(packer, command, number);
	case ATOMICQ_PKT_COPY:
		return pack_move(packer, command.copy.dst, command.copy.src, command.copy.size, {});
	case ATOMICQ_PKT_FILL:
		return pack_move(packer, command.fill.dst, 0, command.fill.size,
				 aq_fill_pattern(&command.fill));
	case ATOMICQ_PKT_ATOMIC:
	case ATOMICQ_PKT_IMAGE_ATOMIC:
		return pack_single(packer, command);
	}
	return false;
}

bool aq_message_pack(union aq_message *message, aq_extents *extents, const struct aq_tuning *tuning,
		     const struct aq_job *job)
{
	const struct aq_summary &summary = job->summary;
	struct packer packer = { tuning, message };
	u32 number = 0;

	/* A fault on managed memory could keep the kernel past its time. */
	if (summary.nr_commands > MAX_COMMANDS ||
	    summary.work > 2 * tuning->resident_max_rounds * AQ_LANES ||
	    summary.memories & AQ_MEM_MANAGED || aq_extents_find(extents, job, 0))
		return false;

	message->header = { sizeof(message->header) };
	if (summary.memories & AQ_MEM_ENGINE)
		message->header.fence = AQ_FENCE_DEVICE;
	for (size_t n = 0; n < extents->nr_reached; n++)
		if (!carry(&packer, &extents->reached[n]))
			return false;

	message->header.first_step = message->header.size;
	aq_for_each_packet(packet, job) {
		struct aq_command command;

		aq_extents_decode(extents, &command, packet);
		if (!pack_command(&packer, command, number++))
			return false;
	}
	return true;
}

void aq_message_unpack(const union aq_message *message, const aq_extents *extents,
		       struct aq_results *results)
{
	const struct aq_message_header &header = message->header;
	struct atomicq_pkt_value *old = results->olds;

	for (size_t n = 0; n < extents->nr_written; n++) {
		const aq_extent &piece = extents->written[n];
		const aq_extent *extent = aq_extents_lookup(extents, piece.start);

		if (extent->staged)
			memcpy(aq_pointer(piece.start),
			       &message->bytes[aq_extent_translate(extent, piece.start)],
			       aq_extent_size(&piece));
	}

	for (u32 at = header.first_step; at < header.size;) {
		const auto *step = (const struct aq_message_step *)&message->bytes[at];

		at += step->size;
		if (step->kind != AQ_MESSAGE_SINGLES)
			continue;
		for (auto *single = (const struct aq_single *)(step + 1);
		     (const u8 *)single < message->bytes + at; single++)
			*old++ = single->operand[0];
	}

	AQ_OUTCOME_COPY(&results->outcome, &header);
}
