// SPDX-License-Identifier: MIT
/* Launches each strategy's kernels for the batches of a scatter. */
#include <stdio.h>

#include "core/exact.h"
#include "lib/opencl/opencl.h"

/* From here on, a batch is worth a program in which its op, type and shape are constants. */
#define SPECIALISE_MIN_ELEMENTS (1 << 21)

/* A group's share must repay setting up its local memory. */
#define MIN_SHARE 4096
#define CACHE_GROUPS_PER_UNIT 12
/* Each of the sort's groups reads the counts of all. */
#define SORT_GROUPS_PER_UNIT 4

struct scatter {
	struct aq_cl_launch *launch;
	struct aq_cl_batch batch;
	cl_mem mems[AQ_CL_MEMS + 2]; /* and then the record and the scratch */
	char form[384];
};

static u32 elements_of(const struct aq_batch *batch)
{
	return batch->scatter.count * batch->scatter.row;
}

static u32 share_of(const struct aq_gpu *gpu, u32 items, u32 groups_per_unit)
{
	u32 share = aq_div_up(items, (u64)gpu->multiprocessors * groups_per_unit);

	return aq_round_up(share > MIN_SHARE ? share : MIN_SHARE, AQ_CL_TILE);
}

static u64 pairs_size(u32 items)
{
	return aq_round_up(items * sizeof(struct aq_cl_pair), AQ_SCRATCH_ALIGNMENT);
}

static u64 counts_size(const struct aq_gpu *gpu)
{
	return (sizeof(u32) << AQ_CL_DIGIT_BITS) * gpu->multiprocessors * SORT_GROUPS_PER_UNIT;
}

/* The most that an exact sum's accumulators may take: about what a sort of its elements would. */
static u64 accumulators_room(const struct aq_batch *batch)
{
	return 2 * pairs_size(elements_of(batch));
}

/* 0 if the batch has to be sorted instead. */
static u64 accumulators_size(const struct aq_batch *batch)
{
	u64 each = aq_exact_limbs(batch->type) * sizeof(s64) + sizeof(u32);
	u64 cells = (u64)batch->keys * batch->scatter.row;

	return cells <= accumulators_room(batch) / each ? cells * each : 0;
}

/* Atomics work on whole words, and a caller's cl_mem may end within one. */
static bool ends_in_partial_word(struct aq_cl *cl, const struct aq_batch *whole)
{
	cl_mem memory = whole->end % 4 ? aq_cl_mem(cl, whole->end) : NULL;

	return memory && aq_round_up(AQ_CL_OFFSET(whole->end), 4) >
				 AQ_CL_INFO(clGetMemObjectInfo, memory, CL_MEM_SIZE, size_t);
}

bool aq_cl_scatter_lacks(const struct aq_gpu *gpu, enum aq_strategy strategy,
			 const struct aq_batch *whole)
{
	if (strategy == AQ_STRATEGY_COMBINE)
		return ends_in_partial_word(container_of(gpu, struct aq_cl, gpu), whole);
	return strategy != AQ_STRATEGY_ELEMENTWISE && strategy != AQ_STRATEGY_EXACT &&
	       strategy != AQ_STRATEGY_FOLD;
}

u64 aq_cl_scatter_scratch(const struct aq_gpu *gpu, enum aq_strategy strategy,
			  const struct aq_batch *batch)
{
	u64 sort = 2 * pairs_size(batch->items) + counts_size(gpu);

	if (strategy == AQ_STRATEGY_EXACT)
		return accumulators_size(batch) > sort ? accumulators_size(batch) : sort;
	return strategy == AQ_STRATEGY_FOLD ? sort : 0;
}

static void specialise(struct scatter *s)
{
	const struct aq_cl_batch *b = &s->batch;
	bool is_single = b->scatter.row == 1;

	snprintf(
		s->form, sizeof(s->form),
		"#define AQ_SPECIALISE(b) "
		"b.op = %u; b.type = %u; b.arrays = %u; b.carried = %u; b.native = %u; "
		"b.scatter.axes = %u; b.scatter.index_type[0] = %u; b.scatter.source_type = %u; %s\n",
		b->op, b->type, b->arrays, b->carried, b->native, b->scatter.axes,
		b->scatter.index_type[0], b->scatter.source_type,
		is_single ? "b.scatter.row = b.columns = 1;" : "");
}

static void describe(struct scatter *s, const struct aq_batch *batch, bool keyed)
{
	struct aq_cl *cl = s->launch->cl;
	struct aq_cl_batch *b = &s->batch;
	u64 base = keyed ? batch->base : batch->scatter.target;

	*b = (struct aq_cl_batch){
		.scatter = batch->scatter,
		.base = AQ_CL_OFFSET(base),
		.unit = batch->unit,
		.window = batch->window,
		.column_weight = batch->column_weight,
		.op = batch->op,
		.type = batch->type,
		.mode = batch->mode,
		.begin = batch->begin,
		.columns = batch->columns,
		.items = batch->items,
		.keys = batch->keys,
		.share = share_of(&cl->gpu, elements_of(batch), CACHE_GROUPS_PER_UNIT),
		.carried = aq_batch_carries_operands(batch),
		.native = cl->native,
	};
	if (keyed)
		memcpy(b->scatter.stride, batch->weight, sizeof(b->scatter.stride));

	/* A target with no rows is in no extent, and so may have any address. */
	s->mems[0] = batch->keys ? aq_cl_mem(cl, base) : NULL;
	for (u32 n = 0; n < AQ_NR_ARRAYS; n++) {
		u64 *address = &AQ_ARRAY(&b->scatter, n)->address;

		b->arrays |= !!*address << n;
		s->mems[1 + n] = aq_cl_mem(cl, *address);
		*address = AQ_CL_OFFSET(*address);
	}
	s->mems[AQ_CL_MEMS] = s->launch->record;
	s->mems[AQ_CL_MEMS + 1] = aq_cl_mem(cl, cl->scratch);

	s->form[0] = '\0';
	if (elements_of(batch) >= SPECIALISE_MIN_ELEMENTS)
		specialise(s);
}

static void call(const struct scatter *s, enum aq_cl_kernel kernel, size_t groups)
{
	aq_cl_call(s->launch, &(struct aq_cl_call){ kernel, s->form, groups, &s->batch,
						    sizeof(s->batch), s->mems, AQ_COUNT(s->mems) });
}

/* Leaves the batch's @work at the sorted pairs. */
static void sort(struct scatter *s)
{
	struct aq_cl_batch *b = &s->batch;
	struct aq_cl_pass pass = {
		.to = b->work + pairs_size(b->items),
		.counts = b->work + 2 * pairs_size(b->items),
		.items = b->items,
		.share = share_of(&s->launch->cl->gpu, b->items, SORT_GROUPS_PER_UNIT),
	};
	struct aq_cl_call each = { .groups = aq_div_up(pass.items, pass.share),
				   .args = &pass,
				   .args_size = sizeof(pass),
				   .mems = &s->mems[AQ_CL_MEMS + 1],
				   .nr_mems = 1 };
	u32 bits = aq_bit_length(b->keys);

	call(s, AQ_CL_PAIRS, aq_div_up(b->items, AQ_CL_GROUP));
	for (; pass.shift < bits; pass.shift += AQ_CL_DIGIT_BITS) {
		pass.bits = aq_min(bits - pass.shift, AQ_CL_DIGIT_BITS);
		pass.from = b->work;
		each.kernel = AQ_CL_COUNT;
		aq_cl_call(s->launch, &each);
		each.kernel = AQ_CL_MOVE;
		aq_cl_call(s->launch, &each);
		b->work = pass.to;
		pass.to = pass.from;
	}
}

static void fold(struct scatter *s, const struct aq_batch *batch)
{
	sort(s);
	call(s, AQ_CL_FOLD, aq_div_up(elements_of(batch), AQ_CL_GROUP));
	if (batch->type != ATOMICQ_B128)
		call(s, AQ_CL_FOLD_LONG, batch->items / AQ_CL_BLOCK * batch->scatter.row);
}

static void sum_exactly(struct scatter *s, const struct aq_batch *batch)
{
	struct aq_cl *cl = s->launch->cl;
	struct aq_fill zero = { cl->scratch + s->batch.work, accumulators_size(batch),
				sizeof(u32) };

	/* The scratch was planned for the first window, and a later one may be smaller. */
	if (zero.size && cl->atomics64 && !batch->window) {
		aq_cl_fill(s->launch, &zero);
		call(s, AQ_CL_ACCUMULATE, aq_div_up(elements_of(batch), s->batch.share));
		call(s, AQ_CL_ROUND, aq_div_up(batch->keys * batch->scatter.row, AQ_CL_GROUP));
	} else {
		sort(s);
		call(s, AQ_CL_SUM, aq_div_up(elements_of(batch), AQ_CL_GROUP));
		call(s, AQ_CL_SUM_LONG, batch->items / AQ_CL_BLOCK * batch->scatter.row);
	}
}

void aq_cl_scatter(struct aq_cl_launch *launch, const struct aq_scatter_plan *plan, u64 work,
		   u64 bad)
{
	struct scatter s = { launch };
	struct aq_batch batch;

	aq_first_batch(plan, &batch);
	do {
		describe(&s, &batch, plan->strategy != AQ_STRATEGY_ELEMENTWISE);
		s.batch.work = work;
		s.batch.bad = bad;
		if (plan->strategy == AQ_STRATEGY_ELEMENTWISE)
			call(&s, AQ_CL_ELEMENTWISE, aq_div_up(batch.items, AQ_CL_GROUP));
		else if (plan->strategy == AQ_STRATEGY_COMBINE)
			call(&s, AQ_CL_COMBINE, aq_div_up(batch.items, s.batch.share));
		else if (plan->strategy == AQ_STRATEGY_EXACT)
			sum_exactly(&s, &batch);
		else
			fold(&s, &batch);
	} while (!launch->ret && aq_next_batch(plan, &batch));
}
