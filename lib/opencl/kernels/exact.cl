// SPDX-License-Identifier: MIT
/*
 * Exact sums. A table that is small beside its scatter gets an accumulator for each
 * element, to which terms are added in any order. Otherwise the positions are sorted.
 *
 * The accumulators lie limb by limb, with their flags last, since most sums use the same few.
 */
#include "runs.h"
#include "core/exact.h"

#define SLOT_BITS 10
#define SLOTS (1 << SLOT_BITS)

AQ_FN u32 nr_cells(const struct aq_cl_batch *b)
{
	return b->keys * (u32)b->scatter.row;
}

AQ_FN __global s64 *limbs_of(const struct aq_cl_batch *b, __global u8 *scratch)
{
	return (__global s64 *)(scratch + b->work);
}

AQ_FN __global u32 *flags_of(const struct aq_cl_batch *b, __global u8 *scratch)
{
	return (__global u32 *)(limbs_of(b, scratch) + aq_exact_limbs(b->type) * nr_cells(b));
}

AQ_FN void add_global(const struct aq_cl_batch *b, __global u8 *scratch, u32 cell,
		      const struct aq_exact_term *term)
{
	volatile __global u32 *flags = flags_of(b, scratch) + cell;

#pragma unroll
	for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++) {
		if (n < aq_exact_digits(b->type) && term->digit[n])
			atom_add(limbs_of(b, scratch) + (term->first + n) * nr_cells(b) + cell,
				 term->digit[n]);
	}
	if (term->flags & ~aq_peek32(flags))
		atomic_or(flags, term->flags);
}

/* In halves, since a 64-bit atomic on local memory is often a loop. */
AQ_FN void add_local(__local u32 *low, __local u32 *high, u64 digit)
{
	u32 upper = digit >> 32;

	if ((u32)digit)
		upper += atomic_add(low, (u32)digit) > ~(u32)digit;
	if (upper)
		atomic_add(high, upper);
}

/* A slot of the cache sums the terms of one element that start at one limb. */
KERNEL accumulate(BATCH_PARAMETERS)
{
	__local u32 tags[SLOTS], flags[SLOTS];
	__local u32 low[AQ_EXACT_MAX_DIGITS][SLOTS], high[AQ_EXACT_MAX_DIGITS][SLOTS];
	OPEN_BATCH();
	u32 row = b.scatter.row, end = share_end(b.share, b.items * row);
	struct misses misses = { 0, 0 };

	for (u32 slot = get_local_id(0); slot < SLOTS; slot += AQ_CL_GROUP) {
		tags[slot] = NO_KEY;
		flags[slot] = 0;
		for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++)
			low[n][slot] = high[n][slot] = 0;
	}
	local_barrier();

	/* Its keys name rows. */
	b.column_weight = 0;
	for (u32 item = get_group_id(0) * b.share + get_local_id(0); item < end;
	     item += AQ_CL_GROUP) {
		u32 i = item / row, column = item % row;
		struct aq_exact_term term = aq_exact_split(b.type, term_of(&b, i, column));
		u32 key = find_key(&b, i, column, &misses), cell = key * row + column;
		u32 slot = (hash(cell, SLOT_BITS) + term.first * (SLOTS / 4)) % SLOTS;

		if (key == NO_KEY)
			continue;
		if (!claim(&tags[slot], term.first * nr_cells(&b) + cell)) {
			add_global(&b, scratch, cell, &term);
			continue;
		}
#pragma unroll
		for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++) {
			if (n < aq_exact_digits(b.type))
				add_local(&low[n][slot], &high[n][slot], term.digit[n]);
		}
		if (term.flags & ~aq_peek32((volatile __local u32 *)&flags[slot]))
			atomic_or(&flags[slot], term.flags);
	}
	report(&b, record, misses);
	local_barrier();

	for (u32 slot = get_local_id(0); slot < SLOTS; slot += AQ_CL_GROUP) {
		struct aq_exact_term term;

		if (tags[slot] == NO_KEY)
			continue;
		term.flags = flags[slot];
		term.first = tags[slot] / nr_cells(&b);
#pragma unroll
		for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++)
			term.digit[n] = upsample(high[n][slot], low[n][slot]);
		add_global(&b, scratch, tags[slot] % nr_cells(&b), &term);
	}
}

/* Adds an element's own value to @sum, and replaces it with the rounded total. */
AQ_FN void finish(const struct aq_cl_batch *b, struct aq_exact *sum, u32 key, u32 column)
{
	u64 address = key_address(b, key, column);

	aq_exact_add(sum, b->type, aq_element_load(b->type, address).lo);
	aq_element_store(b->type, address, aq_value(aq_exact_take(sum, b->type), 0));
}

KERNEL round_accumulators(BATCH_PARAMETERS)
{
	OPEN_BATCH();
	u32 cell = get_global_id(0), row = b.scatter.row;
	struct aq_exact sum;

	sum.flags = cell < nr_cells(&b) ? flags_of(&b, scratch)[cell] : 0;
	if (!sum.flags)
		return;
	sum.first = 0;
	sum.end = aq_exact_limbs(b.type);
	for (u32 n = 0; n < sum.end; n++)
		sum.limb[n] = limbs_of(&b, scratch)[n * nr_cells(&b) + cell];
	finish(&b, &sum, cell / row, cell % row);
}

/* A work-item for each place and column. Those at the start of a run sum it. */
KERNEL sum_runs(BATCH_PARAMETERS)
{
	OPEN_BATCH();
	__global const struct aq_cl_pair *pairs = pairs_of(&b, scratch);
	u32 id = get_global_id(0), place = id / (u32)b.scatter.row,
	    column = id % (u32)b.scatter.row;
	u32 key = run_at(&b, pairs, place);
	struct aq_exact sum;

	if (key == NO_KEY)
		return;
	aq_exact_init(&sum, b.type);
	for (; place < b.items && pairs[place].key == key; place++) {
		u32 payload = pairs[place].payload;

		aq_exact_add(&sum, b.type,
			     op_term(b.op, b.type, pair_operand(&b, 0, payload, column).lo,
				     pair_operand(&b, 1, payload, column).lo));
	}
	finish(&b, &sum, key, column);
}
