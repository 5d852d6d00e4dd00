// SPDX-License-Identifier: MIT
/* Numbers a scatter's target with keys, and cuts the scatter into batches. */

#include "lib/gpu/batch.h"

static u64 gcd(u64 a, u64 b)
{
	return b ? gcd(b, a % b) : a;
}

/* The largest step that reaches every key's place. An axis of one place takes no steps. */
static u64 key_unit(const struct aq_scatter *scatter, u32 columns)
{
	u64 unit = columns > 1 ? scatter->step : 0;

	for (u32 axis = 0; axis < scatter->axes; axis++) {
		if (scatter->size[axis] > 1)
			unit = gcd(scatter->stride[axis], unit);
	}
	return unit ?: 1;
}

u64 aq_batch_whole(struct aq_batch *batch, const struct atomicq_pkt_op *op,
		   const struct aq_scatter *scatter, u32 columns)
{
	bool empty = false;
	u64 last, keys;

	assert(columns);
	*batch = (struct aq_batch){
		.scatter = *scatter,
		.op = op->op,
		.combine = aq_op_combine(op->op),
		.term = aq_op_term_kind(op->op),
		.type = op->type,
		.size = aq_type_size(op->type),
		.mode = op->mode,
		.columns = columns,
		.items = aq_min(scatter->count * columns, ATOMICQ_MAX_ELEMENTS),
		.base = scatter->target,
		.unit = key_unit(scatter, columns),
	};
	batch->column_weight = scatter->step / batch->unit;

	last = (columns - 1) * batch->column_weight;
	for (u32 axis = 0; axis < scatter->axes; axis++) {
		batch->weight[axis] = scatter->stride[axis] / batch->unit;
		last += (scatter->size[axis] - 1) * batch->weight[axis];
		empty |= !scatter->size[axis];
	}
	keys = empty ? 0 : last + 1;
	batch->keys = aq_min(keys, AQ_MAX_KEYS);
	batch->end = batch->base + last * batch->unit + (scatter->row - columns) * scatter->step +
		     batch->size;

	/* Rounded up, and exact enough for any item below 2^31. */
	batch->reciprocal_shift = aq_bit_length(columns - 1);
	batch->reciprocal = aq_div_up(1ULL << (31 + batch->reciprocal_shift), columns);

	batch->plain = scatter->axes == 1 && !scatter->mask.address && keys == batch->keys;
	batch->limit = aq_min(scatter->size[0], batch->keys);
	if (aq_index_is_signed(scatter->index_type[0]))
		batch->limit = aq_min(batch->limit,
				      1ULL << (8 * aq_index_size(scatter->index_type[0]) - 1));
	return keys;
}

void aq_batch_cut(struct aq_batch *batch, u64 begin, u64 count)
{
	batch->begin = begin;
	batch->items = count * batch->columns;
	aq_scatter_cut(&batch->scatter, begin, count);
}

bool aq_batch_next_window(struct aq_batch *batch, u64 keys)
{
	batch->window += batch->keys;
	batch->base += batch->keys * batch->unit;
	batch->keys = aq_min(keys - batch->window, AQ_MAX_KEYS);
	return batch->keys;
}

bool aq_batch_has_atomic(const struct aq_batch *batch)
{
	if (batch->size != 4 && batch->size != 8)
		return false;
	switch (batch->combine) {
	case AQ_COMBINE_OVERWRITE:
	case AQ_COMBINE_ADD:
	case AQ_COMBINE_AND:
	case AQ_COMBINE_OR:
	case AQ_COMBINE_XOR:
		return true;
	case AQ_COMBINE_MIN:
	case AQ_COMBINE_MAX:
		return !aq_type_is_float(batch->type);
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_MUL:
	case AQ_COMBINE_MINIMUM:
	case AQ_COMBINE_MAXIMUM:
		break;
	}
	return false;
}

bool aq_batch_is_float_sum(const struct aq_batch *batch)
{
	return batch->combine == AQ_COMBINE_ADD && aq_type_in(batch->type, AQ_ON_NARROW_FLOATS);
}

bool aq_batch_is_sum_or_pick(const struct aq_batch *batch)
{
	if (batch->size != 2 && batch->size != 4)
		return false;
	switch (batch->combine) {
	case AQ_COMBINE_ADD:
	case AQ_COMBINE_MIN:
	case AQ_COMBINE_MAX:
	case AQ_COMBINE_MINIMUM:
	case AQ_COMBINE_MAXIMUM:
		return true;
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_OVERWRITE:
	case AQ_COMBINE_MUL:
	case AQ_COMBINE_AND:
	case AQ_COMBINE_OR:
	case AQ_COMBINE_XOR:
		break;
	}
	return false;
}

bool aq_batch_carries_operands(const struct aq_batch *batch)
{
	return aq_op_operands(batch->op) == 1 && batch->size <= 4 && batch->scatter.row == 1 &&
	       !batch->scatter.old.address && !batch->scatter.source.address;
}
