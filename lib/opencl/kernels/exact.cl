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
#define LIMB_UNIT ((s64)1 << 32) /* what a limb counts, in units of the one below */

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

/*
 * These limbs use all their 64 bits, so one that overflows carries into the next. Returns
 * whether @limb was 0.
 */
AQ_FN bool add_to_limb(const struct aq_cl_batch *b, __global s64 *limb, s64 value)
{
	s64 first = atom_add(limb, value), old = first;

	while (add_sat(old, value) != (s64)((u64)old + value)) {
		value = value < 0 ? -LIMB_UNIT : LIMB_UNIT;
		limb += nr_cells(b);
		old = atom_add(limb, value);
	}
	return !first;
}

/* One atomic takes two digits where they fit, so most terms of up to 32 bits need no other. */
AQ_FN void add_global(const struct aq_cl_batch *b, __global u8 *scratch, u32 cell,
		      struct aq_exact_term term)
{
	volatile __global u32 *flags = flags_of(b, scratch) + cell;
	__global s64 *limbs = limbs_of(b, scratch) + cell;
	bool added = false, was_empty = false;

#pragma unroll
	for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++) {
		s64 value = n < aq_exact_digits(b->type) ? term.digit[n] : 0;

		if (!n && abs(term.digit[1]) < 1 << 30) {
			value += term.digit[1] * LIMB_UNIT;
			term.digit[1] = 0;
		}
		if (value)
			was_empty |= add_to_limb(b, limbs + (term.first + n) * nr_cells(b), value);
		added |= value != 0;
	}
	/* Whoever finds a limb at 0 sets the flag for all that follow. */
	if ((was_empty || !added || term.flags & AQ_EXACT_NAN) && term.flags & ~aq_peek32(flags))
		atomic_or(flags, term.flags);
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

/* A slot sums the terms of one element that start at one limb. */
struct cache {
	u32 tags[SLOTS], flags[SLOTS];
	u32 low[AQ_EXACT_MAX_DIGITS][SLOTS], high[AQ_EXACT_MAX_DIGITS][SLOTS];
};

AQ_FN void add_cached(const struct aq_cl_batch *b, __local struct cache *cache,
		      __global u8 *scratch, u32 cell, struct aq_exact_term term)
{
	u32 slot = (hash(cell, SLOT_BITS) + term.first * (SLOTS / 4)) % SLOTS;

	if (!claim(&cache->tags[slot], term.first * nr_cells(b) + cell)) {
		add_global(b, scratch, cell, term);
		return;
	}
#pragma unroll
	for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++) {
		if (n < aq_exact_digits(b->type))
			add_local(&cache->low[n][slot], &cache->high[n][slot], term.digit[n]);
	}
	if (term.flags & ~aq_peek32((volatile __local u32 *)&cache->flags[slot]))
		atomic_or(&cache->flags[slot], term.flags);
}

/* A sum is -0 only if every term is, so any other number may count as positive. */
AQ_FN struct aq_exact_term split(u32 type, u64 x)
{
	struct aq_exact_term term = aq_exact_split(type, x);

	if (term.flags == AQ_EXACT_NEGATIVE && aq_float_abs(type, x))
		term.flags = AQ_EXACT_POSITIVE;
	return term;
}

/* A work-item first adds up its consecutive terms that would go to one slot. */
KERNEL accumulate(BATCH_PARAMETERS)
{
	__local struct cache cache;
	OPEN_BATCH();
	u32 row = b.scatter.row, end = share_end(b.share, b.items * row), held = NO_KEY;
	struct aq_exact_term sum = { 0, 0, { 0, 0, 0 } };
	struct misses misses = { 0, 0 };

	for (u32 slot = get_local_id(0); slot < SLOTS; slot += AQ_CL_GROUP) {
		cache.tags[slot] = NO_KEY;
		cache.flags[slot] = 0;
		for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++)
			cache.low[n][slot] = cache.high[n][slot] = 0;
	}
	local_barrier();

	/* Its keys name rows. A last round, with no item, lets go of the held cell. */
	b.column_weight = 0;
	for (u32 item = get_group_id(0) * b.share + get_local_id(0); item < end + AQ_CL_GROUP;
	     item += AQ_CL_GROUP) {
		u32 i = item / row, column = item % row, key = NO_KEY, cell;
		struct aq_exact_term term;
		u64 x = 0;

		if (item < end) {
			x = term_of(&b, i, column);
			key = find_key(&b, i, column, &misses);
		}
		cell = key == NO_KEY ? NO_KEY : key * row + column;
		term = split(b.type, x);
		if (cell == held && term.first == sum.first) {
			sum.flags |= term.flags;
#pragma unroll
			for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++)
				sum.digit[n] += term.digit[n];
			continue;
		}
		if (held != NO_KEY)
			add_cached(&b, &cache, scratch, held, sum);
		held = cell;
		sum = term;
	}
	report(&b, record, misses);
	local_barrier();

	for (u32 slot = get_local_id(0); slot < SLOTS; slot += AQ_CL_GROUP) {
		if (cache.tags[slot] == NO_KEY)
			continue;
		sum.flags = cache.flags[slot];
		sum.first = cache.tags[slot] / nr_cells(&b);
#pragma unroll
		for (u32 n = 0; n < AQ_EXACT_MAX_DIGITS; n++)
			sum.digit[n] = upsample(cache.high[n][slot], cache.low[n][slot]);
		add_global(&b, scratch, cache.tags[slot] % nr_cells(&b), sum);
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
	s64 carry = 0;

	sum.flags = cell < nr_cells(&b) ? flags_of(&b, scratch)[cell] : 0;
	if (!sum.flags)
		return;
	sum.first = 0;
	sum.end = aq_exact_limbs(b.type);
	/* Core needs room above each limb's digit. The last has it, since no term starts there. */
	for (u32 n = 0; n < sum.end; n++) {
		s64 limb = limbs_of(&b, scratch)[n * nr_cells(&b) + cell];

		sum.limb[n] = carry + (n + 1 < sum.end ? (s64)(u32)limb : limb);
		carry = limb >> 32;
	}
	finish(&b, &sum, cell / row, cell % row);
}

AQ_FN void add_pair(const struct aq_cl_batch *b, struct aq_exact *sum, u32 payload, u32 column)
{
	aq_exact_add(sum, b->type,
		     op_term(b->op, b->type, pair_operand(b, 0, payload, column).lo,
			     pair_operand(b, 1, payload, column).lo));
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

	if (key == NO_KEY || is_long(&b, pairs, place, key))
		return;
	aq_exact_init(&sum, b.type);
	for (; place < b.items && pairs[place].key == key; place++)
		add_pair(&b, &sum, pairs[place].payload, column);
	finish(&b, &sum, key, column);
}

/* Each work-item sums a share of a long run, and the first adds up the shares. */
KERNEL sum_long_runs(BATCH_PARAMETERS)
{
	__local u32 low[AQ_EXACT_MAX_LIMBS], high[AQ_EXACT_MAX_LIMBS], flags;
	OPEN_BATCH();
	__global const struct aq_cl_pair *pairs = pairs_of(&b, scratch);
	u32 id = get_local_id(0), column = (u32)get_group_id(0) % (u32)b.scatter.row;
	struct run run = long_run(&b, pairs);
	struct aq_exact sum;

	if (id < AQ_EXACT_MAX_LIMBS)
		low[id] = high[id] = 0;
	if (!id)
		flags = 0;
	local_barrier();
	if (run.end) {
		aq_exact_init(&sum, b.type);
		for (u32 place = run.start + id; place < run.end; place += AQ_CL_GROUP)
			add_pair(&b, &sum, pairs[place].payload, column);
		for (u32 n = sum.first; n < sum.end; n++)
			add_local(&low[n], &high[n], sum.limb[n]);
		atomic_or(&flags, sum.flags);
	}
	local_barrier();
	if (!run.end || id)
		return;
	sum.flags = flags;
	sum.first = 0;
	sum.end = aq_exact_limbs(b.type);
	for (u32 n = 0; n < sum.end; n++)
		sum.limb[n] = upsample(high[n], low[n]);
	finish(&b, &sum, run.key, column);
}
