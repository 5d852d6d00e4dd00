// SPDX-License-Identifier: MIT
#include <new>

#include "message.cuh"

/* A round is one element for each lane, and takes about a microsecond. Launches win past this. */
static constexpr u64 MAX_ROUNDS = 12;
/* A scatter's round has an index to fetch, and lanes that meet must take turns. */
static constexpr u64 SCATTER_WEIGHT = 3;
static constexpr u32 MAX_COMMANDS = AQ_MESSAGE_SIZE / sizeof(struct aq_single);
/* The kernel works on larger ranges of pinned memory in place. */
static constexpr u64 MAX_CARRIED_PINNED = 1024;

struct packer {
	union aq_message *message;
	struct aq_step *step; /* the last one */
	u64 rounds;
};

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

static bool carry(union aq_message *message, aq_extent *extent)
{
	const u32 skew = extent->start % 16;

	if (extent->memories == AQ_MEM_HOST && extent->size() > MAX_CARRIED_PINNED) {
		if (extent->written)
			message->header.fence = AQ_FENCE_SYSTEM;
		return true;
	}

	extent->stand_in = message->header.size + skew;
	if (!append(message, skew + extent->size()))
		return false;
	if (extent->memories & AQ_MEM_LOCAL)
		memset(&message->bytes[extent->stand_in], 0, extent->size());
	else
		memcpy(&message->bytes[extent->stand_in], aq_pointer(extent->start),
		       extent->size());
	return true;
}

static bool begin_step(struct packer *packer, enum aq_step_kind kind, u8 width, u64 rounds)
{
	packer->rounds += rounds;
	packer->step = (struct aq_step *)append(packer->message, sizeof(*packer->step));
	if (!packer->step || packer->rounds > MAX_ROUNDS)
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
	const struct aq_step *step = packer->step;
	const bool joins = step && step->kind == AQ_STEP_SINGLES &&
			   step->size < sizeof(*step) + AQ_LANES * sizeof(struct aq_single);

	if (!command.atomic.address)
		packer->message->header.dropped++;
	return (joins || begin_step(packer, AQ_STEP_SINGLES, 0, 1)) &&
	       extend_step(packer, aq_single_of(command));
}

static bool pack_scatter(struct packer *packer, const struct aq_command &command, u32 number)
{
	const u64 elements = command.scatter.count * command.scatter.row;

	if (!elements)
		return true;
	if (command.op.mode == ATOMICQ_MODE_EXACT ||
	    !begin_step(packer, AQ_STEP_SCATTER, aq_type_size(command.op.type),
			SCATTER_WEIGHT * rounds_for(elements)))
		return false;
	packer->step->command = number;
	packer->step->op = command.op;
	return extend_step(packer, command.scatter);
}

static bool pack_move(struct packer *packer, u64 dst, u64 src, u64 size, union aq_pattern pattern)
{
	const u32 width = 1U << __builtin_ctzll(dst | src | size | 16);

	return !size || (begin_step(packer, AQ_STEP_MOVE, width, rounds_for(size / width)) &&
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
	default:
		return pack_single(packer, command);
	}
}

bool aq_message_pack(union aq_message *message, aq_extents *extents, const struct aq_job *job)
{
	const struct aq_summary &summary = job->summary;
	struct packer packer = { message };
	u32 number = 0;

	/* A fault on managed memory could keep the kernel past its time. */
	if (summary.nr_commands > MAX_COMMANDS || summary.work > 2 * MAX_ROUNDS * AQ_LANES ||
	    summary.memories & AQ_MEM_MANAGED)
		return false;
	try {
		extents->find(job, 0);
	} catch (const std::bad_alloc &) {
		return false;
	}

	message->header = { sizeof(message->header) };
	if (summary.memories & AQ_MEM_ENGINE)
		message->header.fence = AQ_FENCE_DEVICE;
	for (aq_extent &extent : extents->reached)
		if (!carry(message, &extent))
			return false;

	message->header.first_step = message->header.size;
	aq_for_each_packet(packet, job) {
		struct aq_command command;

		extents->decode(&command, packet);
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

	for (const aq_extent &piece : extents->written) {
		const aq_extent *extent = extents->lookup(piece.start);

		if (extent->stand_in)
			memcpy(aq_pointer(piece.start),
			       &message->bytes[extent->translate(piece.start)], piece.size());
	}

	for (u32 at = header.first_step; at < header.size;) {
		const auto *step = (const struct aq_step *)&message->bytes[at];

		at += step->size;
		if (step->kind != AQ_STEP_SINGLES)
			continue;
		for (auto *single = (const struct aq_single *)(step + 1);
		     (const u8 *)single < message->bytes + at; single++)
			*old++ = single->operand[0];
	}

	results->outcome.skipped = header.skipped;
	results->outcome.dropped = header.dropped;
	results->outcome.first_position = header.first_position;
	results->outcome.first_command = header.first_command;
}
