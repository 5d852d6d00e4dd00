// SPDX-License-Identifier: MIT
/* Numbers a scatter's target with keys, and cuts the scatter into batches. */
#include <numeric>

#include "batch.cuh"

/* The largest step that reaches every key's place. An axis of one place takes no steps. */
static u64 key_unit(const aq_scatter &scatter, u32 columns)
{
	u64 unit = columns > 1 ? scatter.step : 0;

	for (u32 axis = 0; axis < scatter.axes; axis++) {
		if (scatter.size[axis] > 1)
			unit = std::gcd(unit, scatter.stride[axis]);
	}
	return unit ? unit : 1;
}

aq_batch aq_batch_whole(const atomicq_pkt_op &op, const aq_scatter &scatter, u32 columns, u64 *keys)
{
	aq_batch batch = {};
	bool empty = false;
	u64 last;

	batch.scatter = scatter;
	batch.op = op.op;
	batch.type = op.type;
	batch.size = aq_type_size(op.type);
	batch.exact = op.mode == ATOMICQ_MODE_EXACT;
	batch.columns = columns;
	batch.items = scatter.count * columns;
	batch.base = scatter.target;
	batch.unit = key_unit(scatter, columns);
	batch.column_weight = scatter.step / batch.unit;

	last = (columns - 1) * batch.column_weight;
	for (u32 axis = 0; axis < scatter.axes; axis++) {
		batch.weight[axis] = scatter.stride[axis] / batch.unit;
		last += (scatter.size[axis] - 1) * batch.weight[axis];
		empty |= !scatter.size[axis];
	}
	*keys = empty ? 0 : last + 1;
	batch.keys = aq_min(*keys, AQ_MAX_KEYS);
	batch.end = batch.base + last * batch.unit + (scatter.row - columns) * scatter.step +
		    batch.size;

	batch.plain = scatter.axes == 1 && columns == 1 && !scatter.mask.address &&
		      *keys == batch.keys;
	batch.limit = batch.keys;
	if (scatter.index_type[0] == ATOMICQ_INDEX_I32)
		batch.limit = aq_min(batch.limit, 1U << 31);
	return batch;
}

static void advance(aq_array &array, u64 rows)
{
	if (array.address)
		array.address += rows * array.stride;
}

aq_batch aq_batch_cut(const aq_batch &whole, u64 begin, u64 count)
{
	aq_batch batch = whole;

	batch.begin = begin;
	batch.items = count * batch.columns;
	batch.scatter.count = count;
	for (aq_array &index : batch.scatter.index)
		advance(index, begin);
	for (aq_array &operand : batch.scatter.operand)
		advance(operand, begin);
	advance(batch.scatter.old, begin);
	advance(batch.scatter.mask, begin);
	return batch;
}

bool aq_batch_next_window(aq_batch *batch, u64 keys)
{
	batch->window += batch->keys;
	batch->base += batch->keys * batch->unit;
	batch->keys = aq_min(keys - batch->window, AQ_MAX_KEYS);
	return batch->keys;
}

aq_vectors aq_vectors_of(const aq_batch &batch)
{
	const u32 per_row = batch.scatter.row * batch.size / sizeof(uint4);
	const u32 signs = batch.size == 2 ? 0x80008000 : 0x80000000;

	return { per_row, (u32)batch.scatter.count * per_row,
		 batch.op == ATOMICQ_OP_SUB ? signs : 0 };
}
