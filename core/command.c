// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include "command.h"
#include "reach.h"

static void decode_atomic(struct aq_command *command, const struct atomicq_pkt_atomic *packet,
			  const struct aq_slot *slots)
{
	const struct aq_slot *slot = &slots[packet->slot - 1];
	u64 offset;

	command->kind = ATOMICQ_PKT_ATOMIC;
	command->op = packet->op;
	command->atomic.address = aq_atomic_offset(packet, slot, &offset) ? slot->base + offset : 0;
	command->atomic.operand[0] = packet->operand[0];
	command->atomic.operand[1] = packet->operand[1];
}

static struct aq_array decode_array(const struct atomicq_pkt_array *array,
				    const struct aq_slot *slots)
{
	return (struct aq_array){
		.address = array->slot ? slots[array->slot - 1].base + array->offset : 0,
		.stride = array->stride,
		.step = array->step,
	};
}

static void decode_source(struct aq_scatter *scatter,
			  const struct atomicq_pkt_sourced_scatter *packet)
{
	scatter->source_type = packet ? packet->source.index_type : 0;
	scatter->source_rows = packet ? packet->source_rows : 0;

	/* With no row to take, every index is bad, just as with no row to update. */
	if (packet && packet->source.slot && !packet->source_rows) {
		scatter->source.address = 0;
		scatter->operand[0] = (struct aq_array){};
		scatter->size[0] = 0;
	}
}

static void decode_scatter(struct aq_command *command, const struct atomicq_pkt_scatter *packet,
			   const struct aq_slot *slots)
{
	struct aq_scatter *scatter = &command->scatter;
	unsigned int i;

	command->op = packet->op;
	scatter->count = packet->count;
	scatter->row = packet->row;
	scatter->target = decode_array(&packet->target, slots).address;
	scatter->step = packet->target.step;
	scatter->axes = aq_dim_axes(packet->image.dim);
	for (i = 0; i < ATOMICQ_MAX_AXES; i++) {
		scatter->size[i] = packet->image.size[i];
		scatter->stride[i] = packet->image.stride[i];
		scatter->index_type[i] = packet->index[i].index_type;
	}
	if (!scatter->axes) {
		scatter->axes = 1;
		scatter->size[0] = packet->rows;
		scatter->stride[0] = packet->target.stride;
	}
	for (i = 0; i < AQ_NR_ARRAYS; i++)
		*AQ_ARRAY(scatter, i) = decode_array(aq_packet_array(packet, i), slots);
	memcpy(scatter->constant, packet->constant, sizeof(scatter->constant));
	decode_source(scatter, aq_sourced_scatter(packet));
}

void aq_command_decode(struct aq_command *command, const struct atomicq_pkt_header *packet,
		       const struct aq_slot *slots)
{
	const struct atomicq_pkt_copy *copy = (const void *)packet;
	const struct atomicq_pkt_fill *fill = (const void *)packet;

	command->kind = packet->kind;
	command->op = (struct atomicq_pkt_op){};
	switch (packet->kind) {
	case ATOMICQ_PKT_ATOMIC:
	case ATOMICQ_PKT_IMAGE_ATOMIC:
		decode_atomic(command, (const void *)packet, slots);
		break;
	case ATOMICQ_PKT_SCATTER:
		decode_scatter(command, (const void *)packet, slots);
		break;
	case ATOMICQ_PKT_COPY:
		command->copy.dst = slots[copy->dst_slot - 1].base + copy->dst_offset;
		command->copy.src = slots[copy->src_slot - 1].base + copy->src_offset;
		command->copy.size = copy->size;
		break;
	case ATOMICQ_PKT_FILL:
		command->fill.dst = slots[fill->slot - 1].base + fill->offset;
		command->fill.size = fill->size;
		command->fill.width = fill->width;
		command->fill.value = fill->value;
		break;
	}
}
