// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A packet is checked in two steps: its fields, each on its own, and then the
 * ranges that they add up to. Only then does it count towards the job.
 */

#include "ops.h"
#include "reach.h"

struct checker {
	const struct aq_job *job;
	struct aq_refusal *refusal;
	u64 work;
};

static int refuse_with(struct checker *c, int error, const char *subject, const char *cause)
{
	c->refusal->subject = subject;
	c->refusal->cause = cause;
	return error;
}

static int refuse(struct checker *c, const char *subject, const char *cause)
{
	return refuse_with(c, -EINVAL, subject, cause);
}

static bool is_zero(const void *bytes, size_t size)
{
	const u8 *byte = bytes;

	return !size || (!byte[0] && !memcmp(byte, byte + 1, size - 1));
}

static int check_slot(struct checker *c, const char *subject, u32 slot)
{
	if (!slot)
		return refuse(c, subject, "is missing");
	if (slot > c->job->nr_slots)
		return refuse(c, subject, "names a slot that the job does not have");
	return 0;
}

static int check_op(struct checker *c, const struct atomicq_pkt_op *op)
{
	if (op->op >= AQ_NR_OPS)
		return refuse(c, NULL, "unknown op");
	if (op->type >= AQ_NR_TYPES)
		return refuse(c, NULL, "unknown type");
	if (!aq_op_supports(op->op, op->type))
		return refuse(c, NULL, "the op is not defined on this type");
	if (op->mode > ATOMICQ_MODE_EXACT)
		return refuse(c, NULL, "unknown mode");
	if (op->scope > ATOMICQ_SCOPE_WORK_GROUP)
		return refuse(c, NULL, "unknown scope");
	if (op->order > ATOMICQ_ORDER_SEQ_CST)
		return refuse(c, NULL, "unknown memory order");
	if (op->bounds > ATOMICQ_BOUNDS_DROP)
		return refuse(c, NULL, "unknown bounds rule");
	if (op->pad[0] || op->pad[1])
		return refuse(c, "padding", "is not zero");
	return 0;
}

/* A @width of 0 stands for a value that the command does not use. */
static int check_value(struct checker *c, const struct atomicq_pkt_value *value, unsigned int width)
{
	if ((width < 16 && value->hi) || (width < 8 && value->lo >> (8 * width)))
		return refuse(c, "operand", width ? "is wider than the type" : "is one too many");
	return 0;
}

/* Whether each axis steps over all of those with smaller strides. */
static bool axes_nest(const u64 *size, const u64 *stride, unsigned int axes, unsigned int width)
{
	unsigned int outer, inner;

	for (outer = 0; outer < axes; outer++) {
		u64 extent = width, last;

		if (size[outer] < 2)
			continue;
		for (inner = 0; inner < axes; inner++) {
			if (inner == outer || size[inner] < 2 || stride[inner] > stride[outer])
				continue;
			if (__builtin_mul_overflow(size[inner] - 1, stride[inner], &last) ||
			    __builtin_add_overflow(extent, last, &extent))
				return false;
		}
		if (stride[outer] < extent)
			return false;
	}
	return true;
}

static int check_image(struct checker *c, const struct atomicq_pkt_image *image, unsigned int width)
{
	unsigned int axis, axes = aq_dim_axes(image->dim);

	if (!axes)
		return refuse(c, "image", "has an unknown dim");
	if (image->pad)
		return refuse(c, "padding", "is not zero");
	for (axis = 0; axis < ATOMICQ_MAX_AXES; axis++) {
		if (axis >= axes && (image->size[axis] || image->stride[axis]))
			return refuse(c, "image", "has more axes than its dim");
		if (axis < axes && !image->size[axis])
			return refuse(c, "image", "has an axis of size 0");
		if (image->stride[axis] & (width - 1))
			return refuse(c, "image", "has a misaligned stride");
	}
	if (image->dim == ATOMICQ_DIM_CUBE &&
	    (image->size[0] != image->size[1] || image->size[2] % 6))
		return refuse(c, "image", "is a cube, which needs square faces, a multiple of 6");
	if (!axes_nest(image->size, image->stride, axes, width))
		return refuse(c, "image", "has strides under which its axes overlap");
	return 0;
}

static int check_atomic(struct checker *c, const void *packet)
{
	const struct atomicq_pkt_atomic *atomic = packet;
	const struct atomicq_pkt_image_atomic *texel = aq_image_atomic(atomic);
	unsigned int i, width, operands;
	u64 offset;
	int ret;

	ret = check_op(c, &atomic->op) ?: check_slot(c, "buffer", atomic->slot);
	if (ret)
		return ret;
	if (atomic->op.mode)
		return refuse(c, NULL, "only a scatter has a mode");

	width = aq_type_size(atomic->op.type);
	operands = aq_op_operands(atomic->op.op);
	for (i = 0; i < AQ_COUNT(atomic->operand); i++) {
		ret = check_value(c, &atomic->operand[i], i < operands ? width : 0);
		if (ret)
			return ret;
	}
	if (texel) {
		ret = check_image(c, &texel->image, width);
		if (ret)
			return ret;
		for (i = aq_dim_axes(texel->image.dim); i < ATOMICQ_MAX_AXES; i++) {
			if (texel->coord[i])
				return refuse(c, "coordinate", "is one too many for the image");
		}
	}

	if (aq_atomic_offset(atomic, &c->job->slots[atomic->slot - 1], &offset))
		return 0;
	if (atomic->op.bounds != ATOMICQ_BOUNDS_DROP)
		return refuse(c, texel ? "coordinate" : "offset", "is out of range");
	/* A dropped element names no range, so nothing else would look at this. */
	if (atomic->offset & (width - 1))
		return refuse(c, "element", "is misaligned");
	return 0;
}

enum array_role {
	ARRAY_UNUSED,	/* the command has no such array */
	ARRAY_INDEX,
	ARRAY_MASK,
	ARRAY_ROWS,
};

/* Passes an absent array. */
static int check_array(struct checker *c, const char *subject,
		       const struct atomicq_pkt_array *array, enum array_role role,
		       unsigned int width)
{
	if (!array->slot)
		return is_zero(array, sizeof(*array)) ? 0 : refuse(c, subject, "has no buffer");
	if (role == ARRAY_UNUSED)
		return refuse(c, subject, "is one too many");
	if (role == ARRAY_INDEX ? !aq_index_type_is_known(array->index_type) : array->index_type)
		return refuse(c, subject, "has a bad index type");
	if (role != ARRAY_ROWS && array->step)
		return refuse(c, subject, "has no rows, so no step");
	if ((array->stride | array->step) & (width - 1))
		return refuse(c, subject, "has a misaligned stride");
	return check_slot(c, subject, array->slot);
}

static int check_rows_apart(struct checker *c, const char *subject,
			    const struct atomicq_pkt_array *array, u64 rows, u64 row,
			    unsigned int width)
{
	const u64 stride[] = { array->stride, array->step };
	const u64 size[] = { rows, row };

	if (array->slot && rows && !axes_nest(size, stride, AQ_COUNT(size), width))
		return refuse(c, subject, "has strides under which its rows overlap");
	return 0;
}

static int check_target(struct checker *c, const struct atomicq_pkt_scatter *s, unsigned int width)
{
	int ret = check_slot(c, "target", s->target.slot) ?:
		  check_array(c, "target", &s->target, ARRAY_ROWS, width);

	if (ret)
		return ret;
	if (is_zero(&s->image, sizeof(s->image)))
		return check_rows_apart(c, "target", &s->target, s->rows, s->row, width);
	if (s->row != 1 || s->rows || s->target.stride || s->target.step)
		return refuse(c, "image", "has no rows");
	return check_image(c, &s->image, width);
}

static enum array_role role_of(const struct atomicq_pkt_scatter *s, unsigned int n)
{
	if (n == AQ_ARRAY_SOURCE)
		return ARRAY_INDEX;
	if (aq_array_is_index(n))
		return n < (aq_dim_axes(s->image.dim) ?: 1) ? ARRAY_INDEX : ARRAY_UNUSED;
	if (n < AQ_ARRAY_OLD && n - AQ_ARRAY_OPERAND >= aq_op_operands(s->op.op))
		return ARRAY_UNUSED;
	return aq_array_has_rows(n) ? ARRAY_ROWS : ARRAY_MASK;
}

static int check_arrays(struct checker *c, const struct atomicq_pkt_scatter *s, unsigned int width)
{
	unsigned int n;
	int ret = 0;

	for (n = 0; n < AQ_NR_ARRAYS && !ret; n++) {
		const struct atomicq_pkt_array *array = aq_packet_array(s, n);
		enum array_role role = role_of(s, n);

		if (s->image.dim && role == ARRAY_INDEX && n != AQ_ARRAY_SOURCE && !array->slot)
			return refuse(c, "image", "needs an index array for each axis");
		ret = check_array(c, aq_array_name(n), array, role,
				  aq_array_width(n, s->op.type, array->index_type));
	}
	for (n = 0; n < AQ_COUNT(s->constant) && !ret; n++) {
		bool used = n < aq_op_operands(s->op.op) && !s->operand[n].slot;

		ret = check_value(c, &s->constant[n], used ? width : 0);
	}
	return ret;
}

static int check_source(struct checker *c, const struct atomicq_pkt_sourced_scatter *s)
{
	if (s && s->source.slot && !s->scatter.operand[0].slot)
		return refuse(c, "source array", "needs an array for the first operand");
	if (s && !s->source.slot && s->source_rows)
		return refuse(c, "source array", "is missing, but its rows are given");
	/* A negative source is read as 2^63 or more, and must be out of range. */
	if (s && s->source_rows >> 63)
		return refuse_with(c, -E2BIG, "source_rows", "is past the limit of 2^63 - 1");
	return 0;
}

static int check_exact(struct checker *c, const struct atomicq_pkt_scatter *s)
{
	if (!aq_op_has_exact_mode(s->op.op, s->op.type))
		return refuse(c, "exact mode", "is for float add only, or float mad");
	if (s->old.slot)
		return refuse(c, "exact mode", "has no old values");
	if (s->op.scope == ATOMICQ_SCOPE_SYSTEM)
		return refuse(c, "exact mode", "has no system scope");
	return 0;
}

static int check_scatter(struct checker *c, const void *packet)
{
	const struct atomicq_pkt_scatter *s = packet;
	unsigned int width;
	int ret;

	ret = check_op(c, &s->op);
	if (!ret && s->op.mode == ATOMICQ_MODE_EXACT)
		ret = check_exact(c, s);
	if (ret)
		return ret;
	if (s->pad)
		return refuse(c, "padding", "is not zero");
	if (!s->row)
		return refuse(c, "row width", "is 0");
	if (__builtin_mul_overflow(s->count, s->row, &c->work))
		return refuse_with(c, -EOVERFLOW, "count times row", "overflows");
	if (s->count > ATOMICQ_MAX_ELEMENTS)
		return refuse_with(c, -E2BIG, "count", "is past the limit of 2^31 - 1 indices");
	if (s->count && s->row > ATOMICQ_MAX_ELEMENTS)
		return refuse_with(c, -E2BIG, "row width",
				   "is past the limit of 2^31 - 1 elements");

	width = aq_type_size(s->op.type);
	return check_target(c, s, width) ?:
	       check_arrays(c, s, width) ?:
	       check_source(c, aq_sourced_scatter(s)) ?:
	       check_rows_apart(c, aq_array_name(AQ_ARRAY_OLD), &s->old, s->count, s->row, width);
}

static int check_copy(struct checker *c, const void *packet)
{
	const struct atomicq_pkt_copy *copy = packet;

	if (copy->pad)
		return refuse(c, "padding", "is not zero");
	c->work = copy->size / 16;
	return check_slot(c, "destination", copy->dst_slot) ?:
	       check_slot(c, "source", copy->src_slot);
}

static int check_fill(struct checker *c, const void *packet)
{
	const struct atomicq_pkt_fill *fill = packet;

	if (fill->pad)
		return refuse(c, "padding", "is not zero");
	if (!fill->width || fill->width > 16 || fill->width & (fill->width - 1))
		return refuse(c, "width", "is not 1, 2, 4, 8 or 16");
	if (fill->size & (fill->width - 1))
		return refuse(c, "size", "is not a whole number of values");
	c->work = fill->size / 16;
	return check_value(c, &fill->value, fill->width) ?:
	       check_slot(c, "destination", fill->slot);
}

static int check_fields(struct checker *c, const struct atomicq_pkt_header *packet, size_t room)
{
	static const struct {
		size_t size;
		int (*check)(struct checker *c, const void *packet);
	} kinds[] = {
		[ATOMICQ_PKT_ATOMIC] = { sizeof(struct atomicq_pkt_atomic), check_atomic },
		[ATOMICQ_PKT_IMAGE_ATOMIC] = { sizeof(struct atomicq_pkt_image_atomic),
					       check_atomic },
		[ATOMICQ_PKT_SCATTER] = { sizeof(struct atomicq_pkt_scatter), check_scatter },
		[ATOMICQ_PKT_COPY] = { sizeof(struct atomicq_pkt_copy), check_copy },
		[ATOMICQ_PKT_FILL] = { sizeof(struct atomicq_pkt_fill), check_fill },
	};
	size_t known;

	if (room < sizeof(*packet) || packet->size > room)
		return refuse(c, "packet", "is cut short");
	if (!packet->kind || packet->kind >= AQ_COUNT(kinds))
		return refuse(c, "packet", "is of an unknown kind");
	known = kinds[packet->kind].size;
	if (packet->size < known || packet->size % 8)
		return refuse(c, "packet", "has the wrong size for its kind");
	if (packet->kind == ATOMICQ_PKT_SCATTER && aq_sourced_scatter((const void *)packet))
		known = sizeof(struct atomicq_pkt_sourced_scatter);
	if (!is_zero((const u8 *)packet + known, packet->size - known))
		return refuse(c, "packet", "has fields that this version does not know");
	return kinds[packet->kind].check(c, packet);
}

static bool overlap(const struct aq_slot *slots, const struct aq_span *a, const struct aq_span *b)
{
	u64 a_base = slots[a->slot - 1].base, b_base = slots[b->slot - 1].base;

	if (a->slot != b->slot && (!a_base || !b_base))
		return false;
	/* Modulo 2^64, since a staged slot's base may have wrapped. */
	return (a_base + a->start) - (b_base + b->start) < b->size ||
	       (b_base + b->start) - (a_base + a->start) < a->size;
}

static int check_uses(struct checker *c, const struct aq_uses *uses)
{
	const struct aq_use *use, *other, *end = uses->use + uses->count;
	const struct aq_slot *slots = c->job->slots;

	for (use = uses->use; use < end; use++) {
		const struct aq_slot *slot = &slots[use->span.slot - 1];

		if (use->span.size == AQ_OVERFLOWED)
			return refuse_with(c, -EOVERFLOW, use->subject, "has a size that overflows");
		if ((slot->base + use->span.start) & (use->width - 1))
			return refuse(c, use->subject, "is misaligned");
		if (use->span.start > slot->size || use->span.size > slot->size - use->span.start)
			return refuse(c, use->subject, "runs past the end of its buffer");
	}
	for (use = uses->use; use < end; use++) {
		if (!use->reached || !use->span.written)
			continue;
		if (slots[use->span.slot - 1].read_only)
			return refuse(c, use->subject, "is read-only");
		for (other = uses->use; other < end; other++) {
			if (other != use && other->reached &&
			    overlap(slots, &use->span, &other->span))
				return refuse(c, use->subject,
					      "overlaps something else that the command names");
		}
	}
	return 0;
}

static void count_uses(struct aq_job *job, const struct aq_uses *uses)
{
	const struct aq_use *use;

	for (use = uses->use; use < uses->use + uses->count; use++) {
		struct aq_slot *slot = &job->slots[use->span.slot - 1];

		if (!use->reached)
			continue;
		job->summary.memories |= slot->memory;
		slot->written |= use->span.written;
		if (!slot->end || use->span.start < slot->start)
			slot->start = use->span.start;
		if (use->span.start + use->span.size > slot->end)
			slot->end = use->span.start + use->span.size;
	}
}

static void count_scope(struct aq_job *job, const struct atomicq_pkt_op *op, u32 target)
{
	if (op->scope != ATOMICQ_SCOPE_SYSTEM)
		return;
	job->summary.system_memories |= job->slots[target - 1].memory;
	job->summary.system_b128 |= op->type == ATOMICQ_B128;
}

static void count_command(struct aq_job *job, const struct atomicq_pkt_header *packet, u64 work)
{
	const struct atomicq_pkt_scatter *scatter = (const void *)packet;
	const struct atomicq_pkt_atomic *atomic = (const void *)packet;
	struct aq_summary *summary = &job->summary;

	summary->nr_commands++;
	summary->work += work;
	if (packet->kind == ATOMICQ_PKT_SCATTER) {
		count_scope(job, &scatter->op, scatter->target.slot);
		summary->sourced |= aq_packet_array(scatter, AQ_ARRAY_SOURCE)->slot != 0;
		if (scatter->op.mode == ATOMICQ_MODE_EXACT && scatter->count > summary->exact_count)
			summary->exact_count = scatter->count;
	} else if (packet->kind == ATOMICQ_PKT_ATOMIC || packet->kind == ATOMICQ_PKT_IMAGE_ATOMIC) {
		count_scope(job, &atomic->op, atomic->slot);
		summary->nr_atomics++;
	}
}

int aq_packet_check(struct aq_job *job, const void *packet, size_t room, u64 max_work,
		    struct aq_refusal *refusal)
{
	struct checker c = { .job = job, .refusal = refusal };
	struct aq_uses uses;
	u64 work;
	int ret;

	refusal->command = job->summary.nr_commands;
	ret = check_fields(&c, packet, room);
	if (ret)
		return ret;
	aq_packet_uses(packet, job->slots, &uses);
	ret = check_uses(&c, &uses);
	if (ret)
		return ret;
	work = c.work ?: 1;
	if (work > max_work - job->summary.work)
		return refuse_with(&c, -E2BIG, "the job's work",
				   "is past the device's limit, max_work");

	count_uses(job, &uses);
	count_command(job, packet, work);
	return 0;
}

int aq_job_check(struct aq_job *job, u64 max_work, struct aq_refusal *refusal)
{
	u32 i;

	memset(&job->summary, 0, sizeof(job->summary));
	for (i = 0; i < job->nr_slots; i++) {
		job->slots[i].written = false;
		job->slots[i].start = 0;
		job->slots[i].end = 0;
	}
	aq_for_each_packet(packet, job) {
		size_t room = job->packet_bytes - (aq_address(packet) - aq_address(job->packets));
		int ret = aq_packet_check(job, packet, room, max_work, refusal);

		if (ret)
			return ret;
	}
	return 0;
}
