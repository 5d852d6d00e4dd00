/* SPDX-License-Identifier: MIT */
/*
 * What a strategy works on: a batch of consecutive positions, whose places in
 * the target are 32-bit keys whatever the axes, strides and index types.
 */
#ifndef AQ_GPU_BATCH_H
#define AQ_GPU_BATCH_H

#include "core/command.h"
#include "core/ops.h"

AQ_BEGIN_C

/* A target with more keys than this is covered one window at a time. */
#define AQ_MAX_KEYS 0xfffffff0U
#define AQ_BAD_KEY 0xfffffffeU /* out of range */
#define AQ_NO_KEY 0xffffffffU /* masked, in another window, or past the batch's end */

#define AQ_ON_NARROW_FLOATS (AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32))

/* Where kernels say what they find. An address is 0 if nobody wants to know. */
struct aq_report {
	u64 bad; /* a struct atomicq_bad_indices, whose positions have @command above bit 32 */
	u64 strategies; /* a u64, with a bit for each strategy that the GPU itself chooses */
	u32 command;
};

/**
 * struct aq_batch - some positions of a scatter, and a window of its target
 * @scatter: with its count and its arrays cut down to those positions
 * @op: enum atomicq_op
 * @combine: how the op combines
 * @term: what it combines, if it does
 * @type: enum atomicq_type
 * @size: of an element, in bytes
 * @mode: enum atomicq_mode
 * @begin: the first position, counted within the whole command
 * @columns: items for each index: the row's width if keys name elements, 1 if they name rows
 * @items: indices times @columns, or ATOMICQ_MAX_ELEMENTS if a whole scatter has more
 * @weight: what one step along each axis adds to a key
 * @column_weight: the same for a step along the row
 * @window: what is taken off each key
 * @keys: how many the window has
 * @base: the address of key 0
 * @unit: bytes from one key to the next
 * @end: the address just past the whole target
 * @plain: an item's key follows from its column and one index, which is bad from @limit up.
 *	A source may still make it bad
 * @limit: see @plain
 * @reciprocal: an item over @columns is twice the item times this, shifted right...
 * @reciprocal_shift: ...by 32 and by this
 * @report: for bad indices
 */
struct aq_batch {
	struct aq_scatter scatter;
	u32 op;
	enum aq_combine combine;
	enum aq_term term;
	u32 type;
	u32 size;
	u32 mode;
	u32 begin;
	u32 columns;
	u32 items;
	u64 weight[ATOMICQ_MAX_AXES];
	u64 column_weight;
	u64 window;
	u32 keys;
	u64 base;
	u64 unit;
	u64 end;
	bool plain;
	u32 limit;
	u32 reciprocal;
	u32 reciprocal_shift;
	struct aq_report report;
};

/* All of @scatter, in its first window. Returns the keys in all windows together. */
u64 aq_batch_whole(struct aq_batch *batch, const struct atomicq_pkt_op *op,
		   const struct aq_scatter *scatter, u32 columns);
/* Cuts such a batch down to @count positions from @begin on. */
void aq_batch_cut(struct aq_batch *batch, u64 begin, u64 count);
/* Returns false after the last. */
bool aq_batch_next_window(struct aq_batch *batch, u64 keys);

/* Whether one atomic instruction of a usual GPU combines a term with an element. */
bool aq_batch_has_atomic(const struct aq_batch *batch);
/* Whether it adds up floats that an f32 can hold. */
bool aq_batch_is_float_sum(const struct aq_batch *batch);
/* That, or a sum, a maximum or a minimum of elements of 2 or 4 bytes. */
bool aq_batch_is_sum_or_pick(const struct aq_batch *batch);
/* Whether a sort moves each operand itself, and not its position. */
bool aq_batch_carries_operands(const struct aq_batch *batch);

AQ_END_C

AQ_FN u32 aq_div_up(u64 a, u64 b)
{
	return (a + b - 1) / b;
}

AQ_FN u64 aq_round_up(u64 size, u64 unit)
{
	return (size + unit - 1) / unit * unit;
}

static inline u32 aq_bit_length(u64 x)
{
	return x ? 64 - aq_leading_zeros(x) : 0;
}

#endif /* AQ_GPU_BATCH_H */
