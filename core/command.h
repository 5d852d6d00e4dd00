/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Checked packets, decoded for an executor: slots and offsets become addresses. */
#ifndef AQ_CORE_COMMAND_H
#define AQ_CORE_COMMAND_H

#include "arrays.h"
#include "job.h"

AQ_BEGIN_C

/* Element j of row i is at address + i * stride + j * step. Address 0: absent. */
struct aq_array {
	u64 address;
	u64 stride;
	u64 step;
};

/* On an image too. Address 0: out of range, so count it as dropped and yield 0. */
struct aq_atomic {
	u64 address;
	struct atomicq_pkt_value operand[2];
};

/*
 * A target that is no image has one axis, its rows. Element j for the indices
 * k[] is at target + the sum of k[axis] * stride[axis] + j * step.
 *
 * If there is a source, the first operand is an array of source_rows, which is not 0.
 */
struct aq_scatter {
	u64 count;
	u64 row;
	u64 target;
	u64 step;
	u64 size[ATOMICQ_MAX_AXES];
	u64 stride[ATOMICQ_MAX_AXES];
	u16 axes;
	u16 source_type;
	u8 index_type[ATOMICQ_MAX_AXES];
	struct aq_array index[ATOMICQ_MAX_AXES];
	struct aq_array operand[2];
	struct atomicq_pkt_value constant[2];
	struct aq_array old;
	struct aq_array mask;
	struct aq_array source;
	u64 source_rows;
};

struct aq_copy {
	u64 dst;
	u64 src;
	u64 size;
};

struct aq_fill {
	u64 dst;
	u64 size;
	u32 width;
	struct atomicq_pkt_value value;
};

struct aq_command {
	enum atomicq_pkt_kind kind;	/* never ATOMICQ_PKT_IMAGE_ATOMIC */
	struct atomicq_pkt_op op;	/* of an atomic or a scatter */
	union {
		struct aq_atomic atomic;
		struct aq_scatter scatter;
		struct aq_copy copy;
		struct aq_fill fill;
	};
};

/* Every slot that @packet reaches must have its base by now. */
void aq_command_decode(struct aq_command *command, const struct atomicq_pkt_header *packet,
		       const struct aq_slot *slots);

AQ_END_C

/* Cuts @scatter down to @count positions from @start on, which then count from 0. */
AQ_FN void aq_scatter_cut(struct aq_scatter *scatter, u64 start, u64 count)
{
	unsigned int n;

	scatter->count = count;
	for (n = 0; n < AQ_NR_ARRAYS; n++) {
		struct aq_array *array = AQ_ARRAY(scatter, n);

		if (array->address && !(n == AQ_ARRAY_OPERAND && scatter->source.address))
			array->address += start * array->stride;
	}
	/* Its positions are its indices. */
	if (!scatter->index[0].address) {
		scatter->target += start * scatter->stride[0];
		scatter->size[0] -= aq_min(start, scatter->size[0]);
	}
}

AQ_FN bool aq_scatter_live(const struct aq_scatter *scatter, u64 i)
{
	return !scatter->mask.address ||
	       *(const AQ_GLOBAL u8 *)aq_pointer(scatter->mask.address + i * scatter->mask.stride);
}

/*
 * Entry @i of an index array. A negative one comes out larger than any size. The
 * caller may be changing the array, so use each read for one purpose only.
 */
AQ_FN u64 aq_index_at(const struct aq_array *index, unsigned int index_type, u64 i)
{
	u64 at = index->address + i * index->stride;

	if (aq_index_size(index_type) == 8)
		return aq_read_once(u64, at);
	if (index_type == ATOMICQ_INDEX_U32)
		return aq_read_once(u32, at);
	if (index_type == ATOMICQ_INDEX_I32)
		return (u64)(s64)aq_read_once(s32, at);
	if (index_type == ATOMICQ_INDEX_U16)
		return aq_read_once(u16, at);
	if (index_type == ATOMICQ_INDEX_I16)
		return (u64)(s64)aq_read_once(s16, at);
	if (index_type == ATOMICQ_INDEX_U8)
		return aq_read_once(u8, at);
	return (u64)(s64)aq_read_once(s8, at);
}

/* Index @i on one axis. */
AQ_FN u64 aq_scatter_index(const struct aq_scatter *scatter, unsigned int axis, u64 i)
{
	if (!scatter->index[axis].address)
		return i;
	return aq_index_at(&scatter->index[axis], scatter->index_type[axis], i);
}

/* A source that is out of range makes its position a bad index. */
AQ_FN bool aq_scatter_bad_source(const struct aq_scatter *scatter, u64 i)
{
	return scatter->source.address &&
	       aq_index_at(&scatter->source, scatter->source_type, i) >= scatter->source_rows;
}

/* The row of operand @n that position @i takes. It is in range even if the source is not. */
AQ_FN u64 aq_scatter_operand_row(const struct aq_scatter *scatter, unsigned int n, u64 i)
{
	u64 row;

	if (n || !scatter->source.address)
		return i;
	row = aq_index_at(&scatter->source, scatter->source_type, i);
	return row < scatter->source_rows ? aq_index_nospec(row, scatter->source_rows) : 0;
}

/* The address of the row that position @i names, or 0 if that is a bad index. */
AQ_FN u64 aq_scatter_locate(const struct aq_scatter *scatter, u64 i)
{
	u64 address = scatter->target;
	unsigned int axis;

	if (aq_scatter_bad_source(scatter, i))
		return 0;
	for (axis = 0; axis < scatter->axes; axis++) {
		u64 k = aq_scatter_index(scatter, axis, i);

		if (k >= scatter->size[axis])
			return 0;
		address += aq_index_nospec(k, scatter->size[axis]) * scatter->stride[axis];
	}
	return address;
}

#endif /* AQ_CORE_COMMAND_H */
