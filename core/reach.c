// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include "ops.h"
#include "reach.h"

unsigned int aq_dim_axes(u32 dim)
{
	static const u8 axes[] = {
		[ATOMICQ_DIM_1D] = 1,
		[ATOMICQ_DIM_1DARRAY] = 2,
		[ATOMICQ_DIM_2D] = 2,
		[ATOMICQ_DIM_2DARRAY] = 3,
		[ATOMICQ_DIM_3D] = 3,
		[ATOMICQ_DIM_CUBE] = 3,
		[ATOMICQ_DIM_2DMSAA] = 3,
		[ATOMICQ_DIM_2DARRAYMSAA] = 4,
	};

	return dim < AQ_COUNT(axes) ? axes[dim] : 0;
}

const struct atomicq_pkt_array *aq_packet_array(const struct atomicq_pkt_scatter *scatter,
						unsigned int n)
{
	const struct atomicq_pkt_sourced_scatter *sourced = aq_sourced_scatter(scatter);
	static const struct atomicq_pkt_array absent;

	return AQ_ARRAY_WITH(scatter, sourced ? &sourced->source : &absent, n);
}

/* The extent of @n things of @extent bytes each, @stride apart. */
static u64 repeat(u64 extent, u64 n, u64 stride)
{
	u64 last;

	if (!n || !extent)
		return 0;
	if (__builtin_mul_overflow(n - 1, stride, &last) ||
	    __builtin_add_overflow(last, extent, &extent))
		return AQ_OVERFLOWED;
	return extent;
}

static u64 image_extent(const struct atomicq_pkt_image *image, unsigned int width)
{
	unsigned int axis;
	u64 extent = width;

	for (axis = 0; axis < aq_dim_axes(image->dim); axis++)
		extent = repeat(extent, image->size[axis], image->stride[axis]);
	return extent;
}

bool aq_atomic_offset(const struct atomicq_pkt_atomic *atomic, const struct aq_slot *slot,
		      u64 *offset)
{
	const struct atomicq_pkt_image_atomic *texel = aq_image_atomic(atomic);
	unsigned int width = aq_type_size(atomic->op.type);
	unsigned int axis;

	*offset = atomic->offset;
	for (axis = 0; texel && axis < aq_dim_axes(texel->image.dim); axis++) {
		if (texel->coord[axis] >= texel->image.size[axis])
			return false;
		*offset += texel->coord[axis] * texel->image.stride[axis];
	}
	return slot->size >= width && *offset <= slot->size - width;
}

static struct aq_use *add(struct aq_uses *uses, const char *subject, u32 slot, u64 start, u64 size,
			  unsigned int width)
{
	struct aq_use *use = &uses->use[uses->count++];

	*use = (struct aq_use){
		.span = { .slot = slot, .start = start, .size = size },
		.width = width,
		.reached = size != 0,
		.subject = subject,
	};
	return use;
}

static void atomic_uses(const struct atomicq_pkt_atomic *atomic, const struct aq_slot *slots,
			struct aq_uses *uses)
{
	const struct atomicq_pkt_image_atomic *texel = aq_image_atomic(atomic);
	unsigned int width = aq_type_size(atomic->op.type);
	struct aq_use *use;
	u64 offset;

	if (texel) {
		use = add(uses, "image", atomic->slot, atomic->offset,
			  image_extent(&texel->image, width), width);
		use->reached = false;
	}
	if (aq_atomic_offset(atomic, &slots[atomic->slot - 1], &offset)) {
		use = add(uses, "element", atomic->slot, offset, width, width);
		use->span.written = aq_op_writes(atomic->op.op);
	}
}

static struct aq_use *add_array(struct aq_uses *uses, const char *subject,
				const struct atomicq_pkt_array *array, u64 rows, u64 row,
				unsigned int width)
{
	return add(uses, subject, array->slot, array->offset,
		   repeat(repeat(width, row, array->step), rows, array->stride), width);
}

static void scatter_uses(const struct atomicq_pkt_scatter *s, struct aq_uses *uses)
{
	unsigned int width = aq_type_size(s->op.type);
	struct aq_use *use;
	unsigned int n;

	if (s->image.dim)
		use = add(uses, "image", s->target.slot, s->target.offset,
			  image_extent(&s->image, width), width);
	else
		use = add_array(uses, "target", &s->target, s->rows, s->row, width);
	use->span.written = aq_op_writes(s->op.op);
	if (!s->count)
		use->reached = false;

	for (n = 0; n < AQ_NR_ARRAYS; n++) {
		const struct atomicq_pkt_array *array = aq_packet_array(s, n);
		u64 rows = s->count;

		if (!array->slot)
			continue;
		if (n == AQ_ARRAY_OPERAND && aq_packet_array(s, AQ_ARRAY_SOURCE)->slot)
			rows = aq_sourced_scatter(s)->source_rows;
		use = add_array(uses, aq_array_name(n), array, rows,
				aq_array_has_rows(n) ? s->row : 1,
				aq_array_width(n, s->op.type, array->index_type));
		use->span.written = n == AQ_ARRAY_OLD;
		use->reached &= s->count != 0;
	}
}

void aq_packet_uses(const struct atomicq_pkt_header *packet, const struct aq_slot *slots,
		    struct aq_uses *uses)
{
	const struct atomicq_pkt_copy *copy = (const void *)packet;
	const struct atomicq_pkt_fill *fill = (const void *)packet;
	struct aq_use *use;

	uses->count = 0;
	switch (packet->kind) {
	case ATOMICQ_PKT_ATOMIC:
	case ATOMICQ_PKT_IMAGE_ATOMIC:
		atomic_uses((const void *)packet, slots, uses);
		break;
	case ATOMICQ_PKT_SCATTER:
		scatter_uses((const void *)packet, uses);
		break;
	case ATOMICQ_PKT_COPY:
		use = add(uses, "destination", copy->dst_slot, copy->dst_offset, copy->size, 1);
		use->span.written = true;
		add(uses, "source", copy->src_slot, copy->src_offset, copy->size, 1);
		break;
	case ATOMICQ_PKT_FILL:
		use = add(uses, "destination", fill->slot, fill->offset, fill->size, fill->width);
		use->span.written = true;
		break;
	}
}

unsigned int aq_packet_spans(const struct aq_job *job, const struct atomicq_pkt_header *packet,
			     struct aq_span spans[AQ_MAX_SPANS])
{
	unsigned int i, count = 0;
	struct aq_uses uses;

	aq_packet_uses(packet, job->slots, &uses);
	for (i = 0; i < uses.count; i++) {
		if (uses.use[i].reached)
			spans[count++] = uses.use[i].span;
	}
	return count;
}
