// SPDX-License-Identifier: MIT
/* From the public description of a command to its packet: defaults are filled in here. */

#include "core/ops.h"
#include "core/reach.h"
#include "lib/api/cmdbuf.h"

#define HEADER(packet_kind, packet) \
	((struct atomicq_pkt_header){ .kind = (packet_kind), .size = sizeof(packet) })

/* A value too large for its field must stay invalid, and not wrap round to a valid one. */
static u8 narrow(unsigned int value)
{
	return aq_min(value, UINT8_MAX);
}

static u64 or_default(u64 value, u64 fallback)
{
	return value == ATOMICQ_ZERO ? 0 : value ?: fallback;
}

/* An overflow saturates, to a value that the check refuses for its size and not its alignment. */
static u64 product(u64 a, u64 b)
{
	u64 result;

	return __builtin_mul_overflow(a, b, &result) ? ~(u64)15 : result;
}

static struct atomicq_pkt_value encode_value(struct atomicq_value value, unsigned int width)
{
	return (struct atomicq_pkt_value){
		.lo = width < 8 ? value.lo & ((1ULL << (8 * width)) - 1) : value.lo,
		.hi = width > 8 ? value.hi : 0,
	};
}

static void encode_image(struct atomicq_pkt_image *to, const struct atomicq_image *from,
			 unsigned int width)
{
	u64 tight = width;

	to->dim = from->dim;
	for (unsigned int axis = 0; axis < ATOMICQ_MAX_AXES; axis++) {
		to->size[axis] = from->size[axis];
		to->stride[axis] =
			or_default(from->stride[axis], axis < aq_dim_axes(from->dim) ? tight : 0);
		tight = product(to->stride[axis], to->size[axis]);
	}
}

/* A @row of 0 is for an array that has no rows. */
static struct atomicq_pkt_array encode_array(const struct atomicq_array *from, u32 slot, u64 row,
					     unsigned int width)
{
	struct atomicq_pkt_array to = { .slot = slot };

	if (slot) {
		to.offset = from->offset;
		to.step = or_default(from->step, row ? width : 0);
		to.stride = or_default(from->stride, row ? product(row, to.step ?: width) : width);
	}
	return to;
}

static u64 rows_that_fit(const struct atomicq_buffer *buffer, const struct atomicq_pkt_array *array,
			 u64 row, unsigned int width)
{
	u64 room, last_element = product(row - 1, array->step);

	if (!buffer || __builtin_sub_overflow(buffer->size, array->offset, &room) ||
	    __builtin_sub_overflow(room, last_element, &room) ||
	    __builtin_sub_overflow(room, width, &room))
		return 0;
	return array->stride ? room / array->stride + 1 : 1;
}

static void encode_target(struct atomicq_pkt_scatter *to, const struct atomicq_scatter *from,
			  u32 slot, unsigned int width)
{
	encode_image(&to->image, &from->image, width);
	if (from->image.dim) {
		to->target = encode_array(&from->target, slot, 0, 0);
		to->rows = from->rows;
		return;
	}
	to->target = encode_array(&from->target, slot, to->row, width);
	to->rows = or_default(from->rows,
			      rows_that_fit(from->target.buffer, &to->target, to->row, width));
	/* With no index, later rows are out of reach, and so need not be staged. */
	if (!from->rows && !from->index[0].buffer && from->target.buffer && from->count)
		to->rows = aq_min(to->rows, from->count);
}

/* Without a source the packet keeps its short form, which every version takes. */
static void encode_source(struct atomicq_pkt_sourced_scatter *to,
			  const struct atomicq_scatter *from, unsigned int width)
{
	struct atomicq_pkt_scatter *scatter = &to->scatter;
	u64 fit;

	if (!to->source.slot && !from->source_rows)
		return;
	fit = rows_that_fit(from->operand[0].buffer, &scatter->operand[0], scatter->row, width);
	scatter->header = HEADER(ATOMICQ_PKT_SCATTER, *to);
	to->source_rows = or_default(from->source_rows, fit);
}

void aq_encode_scatter(struct atomicq_pkt_sourced_scatter *sourced,
		       const struct atomicq_scatter *scatter, u32 target,
		       const u32 slots[AQ_NR_ARRAYS])
{
	struct atomicq_pkt_scatter *packet = &sourced->scatter;
	unsigned int width = aq_type_size(scatter->type);

	sourced->source = (struct atomicq_pkt_array){};
	*packet = (struct atomicq_pkt_scatter){
		.header = HEADER(ATOMICQ_PKT_SCATTER, *packet),
		.op = {
			.op = scatter->op,
			.type = scatter->type,
			.mode = narrow(scatter->mode),
			.scope = narrow(scatter->scope),
			.order = narrow(scatter->order),
			.bounds = narrow(scatter->bounds),
		},
		.count = scatter->count,
		.row = or_default(scatter->row, 1),
	};
	encode_target(packet, scatter, target, width);
	for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++) {
		struct atomicq_pkt_array *array = AQ_ARRAY_WITH(packet, &sourced->source, n);
		u32 index_type = 0;

		if (!slots[n])
			continue;
		if (aq_array_is_index(n))
			index_type = n == AQ_ARRAY_SOURCE ? scatter->source_type :
							    scatter->index_type[n];
		*array = encode_array(AQ_ARRAY(scatter, n), slots[n],
				      aq_array_has_rows(n) ? packet->row : 0,
				      aq_array_width(n, scatter->type, index_type));
		array->index_type = index_type;
	}
	encode_source(sourced, scatter, width);
	for (unsigned int n = 0; n < aq_op_operands(scatter->op); n++) {
		if (!packet->operand[n].slot)
			packet->constant[n] = encode_value(scatter->constant[n], width);
	}
}

/* Returns how many operands the op takes. */
static int begin_op(struct atomicq_cmdbuf *cmdbuf, enum atomicq_op op, enum atomicq_type type,
		    int reserved_error)
{
	int ret = reserved_error ?: atomicq_op_operands(op, type);

	return ret < 0 ? aq_cmdbuf_spoil(cmdbuf, ret) : ret;
}

int atomicq_cmdbuf_atomic(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_atomic *atomic)
{
	static const struct atomicq_pkt_image_atomic no_image;
	struct atomicq_pkt_image_atomic texel = {};
	struct atomicq_pkt_atomic *packet = &texel.atomic;
	int operands, ret = aq_cmdbuf_begin(cmdbuf);
	unsigned int width;

	if (ret)
		return ret;
	if (!atomic)
		return aq_cmdbuf_spoil(cmdbuf, aq_fail_null("atomic"));
	operands = begin_op(cmdbuf, atomic->op, atomic->type, AQ_CHECK_RESERVED(atomic));
	if (operands < 0)
		return operands;
	width = aq_type_size(atomic->type);

	packet->header = HEADER(ATOMICQ_PKT_ATOMIC, *packet);
	packet->slot = aq_cmdbuf_slot(cmdbuf, atomic->buffer);
	packet->op = (struct atomicq_pkt_op){
		.op = atomic->op,
		.type = atomic->type,
		.scope = narrow(atomic->scope),
		.order = narrow(atomic->order),
		.bounds = narrow(atomic->bounds),
	};
	packet->offset = atomic->offset;
	for (int i = 0; i < operands; i++)
		packet->operand[i] = encode_value(atomic->operand[i], width);
	/* Any part of an image makes it one, so that a forgotten dim is refused. */
	encode_image(&texel.image, &atomic->image, width);
	memcpy(texel.coord, atomic->coord, sizeof(texel.coord));
	if (memcmp(&texel.image, &no_image.image, sizeof(texel.image)) != 0)
		packet->header = HEADER(ATOMICQ_PKT_IMAGE_ATOMIC, texel);
	else if (memcmp(texel.coord, no_image.coord, sizeof(texel.coord)) != 0)
		return aq_cmdbuf_spoil(cmdbuf, aq_fail(-EINVAL, "only an image has coordinates"));

	ret = aq_cmdbuf_end(cmdbuf, &packet->header);
	return ret ?: (int)cmdbuf->cmdlist->job.summary.nr_atomics - 1;
}

static int check_reserved(const struct atomicq_scatter *scatter)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < AQ_COUNT(scatter->unused); i++)
		bits |= scatter->unused[i];
	return aq_check_reserved(&bits, 1);
}

int atomicq_cmdbuf_scatter(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_scatter *scatter)
{
	struct atomicq_pkt_sourced_scatter packet;
	u32 target, slots[AQ_NR_ARRAYS];
	int ret = aq_cmdbuf_begin(cmdbuf);

	if (ret)
		return ret;
	if (!scatter)
		return aq_cmdbuf_spoil(cmdbuf, aq_fail_null("scatter"));
	ret = begin_op(cmdbuf, scatter->op, scatter->type, check_reserved(scatter));
	if (ret < 0)
		return ret;

	target = aq_cmdbuf_slot(cmdbuf, scatter->target.buffer);
	for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++)
		slots[n] = aq_cmdbuf_slot(cmdbuf, AQ_ARRAY(scatter, n)->buffer);
	aq_encode_scatter(&packet, scatter, target, slots);
	return aq_cmdbuf_end(cmdbuf, &packet.scatter.header);
}

int atomicq_cmdbuf_copy(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *dst,
			uint64_t dst_offset, struct atomicq_buffer *src, uint64_t src_offset,
			uint64_t size)
{
	struct atomicq_pkt_copy packet = {
		.header = HEADER(ATOMICQ_PKT_COPY, packet),
		.dst_offset = dst_offset,
		.src_offset = src_offset,
		.size = size,
	};
	int ret = aq_cmdbuf_begin(cmdbuf);

	if (ret)
		return ret;
	packet.dst_slot = aq_cmdbuf_slot(cmdbuf, dst);
	packet.src_slot = aq_cmdbuf_slot(cmdbuf, src);
	return aq_cmdbuf_end(cmdbuf, &packet.header);
}

int atomicq_cmdbuf_fill(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *dst, uint64_t offset,
			uint64_t size, enum atomicq_type type, struct atomicq_value value)
{
	struct atomicq_pkt_fill packet = {
		.header = HEADER(ATOMICQ_PKT_FILL, packet),
		.offset = offset,
		.size = size,
	};
	int width, ret = aq_cmdbuf_begin(cmdbuf);

	if (ret)
		return ret;
	width = atomicq_type_size(type);
	if (width < 0)
		return aq_cmdbuf_spoil(cmdbuf, width);
	packet.slot = aq_cmdbuf_slot(cmdbuf, dst);
	packet.width = width;
	packet.value = encode_value(value, width);
	return aq_cmdbuf_end(cmdbuf, &packet.header);
}
