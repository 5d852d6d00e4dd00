// SPDX-License-Identifier: MIT
/* Any op, in order: the positions are sorted by key, and each run is applied to its row. */
#include "runs.h"

/* The operands that a group fetches at a time for a long run. */
#define STAGE 1024

/* A position that changes nothing gets the key after the last. */
KERNEL make_pairs(BATCH_PARAMETERS)
{
	OPEN_BATCH();
	struct misses misses = { 0, 0 };
	u32 i = get_global_id(0);
	struct aq_cl_pair pair;

	if (i >= b.items)
		return;
	pair.key = aq_min(find_key(&b, i, 0, &misses), b.keys);
	pair.payload = b.carried && pair.key < b.keys ? operand(&b, 0, i, 0).lo : i;
	pairs_of(&b, scratch)[i] = pair;
	for (u32 column = 0; misses.count && column < b.scatter.row; column++)
		store_old(&b, i, column, aq_value(0, 0));
	report(&b, record, misses);
}

AQ_FN struct atomicq_pkt_value apply_next(const struct aq_cl_batch *b, struct atomicq_pkt_value m,
					  struct atomicq_pkt_value v, struct atomicq_pkt_value w)
{
	if (adds_natively(b))
		return aq_value(combine_terms(b, m.lo, op_term(b->op, b->type, v.lo, w.lo)), 0);
	return apply(b->op, b->type, m, v, w);
}

/* A work-item for each place and column. Those at the start of a run walk it. */
KERNEL fold_runs(BATCH_PARAMETERS)
{
	OPEN_BATCH();
	__global const struct aq_cl_pair *pairs = pairs_of(&b, scratch);
	u32 id = get_global_id(0), place = id / (u32)b.scatter.row,
	    column = id % (u32)b.scatter.row;
	u32 key = run_at(&b, pairs, place);
	struct atomicq_pkt_value m;

	if (key == NO_KEY || is_long(&b, pairs, place, key))
		return;
	m = aq_element_load(b.type, key_address(&b, key, column));
	for (; place < b.items; place++) {
		struct aq_cl_pair pair = pairs[place];

		if (pair.key != key)
			break;
		store_old(&b, pair.payload, column, m);
		m = apply_next(&b, m, pair_operand(&b, 0, pair.payload, column),
			       pair_operand(&b, 1, pair.payload, column));
	}
	aq_element_store(b.type, key_address(&b, key, column), m);
}

/* Applies @count staged operands to @m. Each old value that is wanted replaces its @v. */
AQ_FN u64 fold_stage(const struct aq_cl_batch *b, u64 m, __local u64 *v, __local const u64 *w,
		     u32 count)
{
	/* A NaN stays one, so nothing but the add need wait for the add before. */
	if (adds_natively(b) && !b->scatter.old.address) {
		float sum = as_float((u32)m);

#pragma unroll 32
		for (u32 n = 0; n < count; n++)
			sum += as_float((u32)v[n]);
		return canonical(sum);
	}
	for (u32 n = 0; n < count; n++) {
		u64 old = m;

		m = apply_next(b, aq_value(m, 0), aq_value(v[n], 0), aq_value(w[n], 0)).lo;
		if (b->scatter.old.address)
			v[n] = old;
	}
	return m;
}

/* One work-item still applies a long run, but a whole group does the waiting for memory. */
KERNEL fold_long_runs(BATCH_PARAMETERS)
{
	__local u64 v[STAGE], w[STAGE];
	OPEN_BATCH();
	__global const struct aq_cl_pair *pairs = pairs_of(&b, scratch);
	u32 id = get_local_id(0), column = (u32)get_group_id(0) % (u32)b.scatter.row;
	struct run run = long_run(&b, pairs);
	bool terms = adds_natively(&b) && !b.scatter.old.address;
	u64 m = 0;

	if (run.end && !id)
		m = aq_element_load(b.type, key_address(&b, run.key, column)).lo;
	for (u32 start = run.start; start < run.end; start += STAGE) {
		u32 count = aq_min(run.end - start, STAGE);

#pragma unroll 4
		for (u32 n = id; n < count; n += AQ_CL_GROUP) {
			u32 payload = pairs[start + n].payload;

			v[n] = pair_operand(&b, 0, payload, column).lo;
			w[n] = pair_operand(&b, 1, payload, column).lo;
			if (terms)
				v[n] = op_term(b.op, ATOMICQ_F32, v[n], w[n]);
		}
		local_barrier();
		if (!id)
			m = fold_stage(&b, m, v, w, count);
		local_barrier();
		for (u32 n = id; b.scatter.old.address && n < count; n += AQ_CL_GROUP)
			store_old(&b, pairs[start + n].payload, column, aq_value(v[n], 0));
	}
	if (run.end && !id)
		aq_element_store(b.type, key_address(&b, run.key, column), aq_value(m, 0));
}
