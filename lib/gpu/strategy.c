// SPDX-License-Identifier: MIT
/*
 * The one place that picks a scatter's strategy. What depends on the indices is left
 * to the strategy's kernels, so that a job is plain launches which a graph can capture.
 */

#include "lib/gpu/strategy.h"

#define NAME(id, name) #name,

const char *const aq_strategy_names[] = { AQ_SCATTER_STRATEGIES(NAME) AQ_JOB_STRATEGIES(NAME)
						  NULL };
static_assert(AQ_COUNT(aq_strategy_names) - 1 <= 32, "each strategy is a bit of a u32");

/* Each of these is given all of the scatter, with keys that name elements. */

static bool is_unordered(const struct aq_batch *whole)
{
	return whole->mode == ATOMICQ_MODE_UNORDERED;
}

static bool may_regroup(const struct aq_batch *whole)
{
	return !whole->scatter.old.address && (aq_op_commutes(whole->op, whole->type) ||
					       (aq_op_regroups(whole->op) && is_unordered(whole)));
}

static bool suits_elementwise(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return !aq_op_writes(whole->op) || !whole->scatter.index[0].address || !whole->keys;
}

static bool suits_exact(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return whole->mode == ATOMICQ_MODE_EXACT;
}

/* A float sum, without old values, of long rows that can be read 16 bytes at a time. */
static bool suits_row_fold(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_scatter *scatter = &whole->scatter;
	const struct aq_array *operands = &scatter->operand[0];
	u64 bytes = scatter->row * whole->size;
	u64 offsets = bytes | scatter->target | scatter->stride[0] | operands->address |
		      operands->stride;

	return whole->combine == AQ_COMBINE_ADD && whole->term != AQ_TERM_OTHER &&
	       aq_type_in(whole->type, AQ_ON_VECTORS) && !scatter->old.address &&
	       bytes >= gpu->tuning->vector_min_row && offsets % 16 == 0 && operands->address &&
	       !scatter->source.address && scatter->step == whole->size &&
	       operands->step == whole->size;
}

static bool suits_rows(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return may_regroup(whole) && suits_row_fold(gpu, whole) &&
	       whole->keys >= gpu->tuning->rows_min_keys;
}

/* The shadow table must stay in the cache, and not dwarf the work. No word has an atomic mul. */
static bool suits_shadow(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return may_regroup(whole) && !aq_batch_has_atomic(whole) &&
	       whole->combine != AQ_COMBINE_MUL &&
	       whole->keys * aq_round_up(whole->size, 4) <= gpu->l2_bytes / 2 &&
	       whole->items >= gpu->tuning->shadow_min_items && whole->items >= whole->keys / 4;
}

/* With too few items, no two ever meet in a cache line. */
static bool suits_partition(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	u64 bytes = whole->keys * whole->unit;

	return may_regroup(whole) && bytes >= gpu->l2_bytes * 2 &&
	       whole->scatter.row * whole->size < gpu->tuning->partition_max_row &&
	       whole->items >= gpu->tuning->partition_min_items && whole->items >= bytes / 128;
}

static bool suits_combine(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return may_regroup(whole);
}

static bool suits_fetch_add(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return is_unordered(whole) && whole->scatter.old.address &&
	       whole->combine == AQ_COMBINE_ADD && !aq_type_is_float(whole->type) &&
	       aq_batch_has_atomic(whole);
}

/* The op is an instruction. The one for a float sum flushes subnormals, which is add_ftz. */
static bool suits_direct(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	if (!is_unordered(whole))
		return false;
	if (whole->op == ATOMICQ_OP_CMPSWAP || whole->op == ATOMICQ_OP_ADD_FTZ)
		return whole->size == 4 || whole->size == 8;
	return aq_batch_has_atomic(whole) && whole->term == AQ_TERM_OPERAND &&
	       whole->combine != AQ_COMBINE_ADD;
}

static bool suits_scan(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return whole->scatter.old.address && whole->scatter.row == 1 && whole->size <= 8 &&
	       (aq_op_commutes(whole->op, whole->type) || whole->combine == AQ_COMBINE_OVERWRITE) &&
	       whole->items >= gpu->tuning->scan_min_items;
}

static bool suits_fold(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return true;
}

static u64 partition_max_count(const struct aq_tuning *tuning, const struct aq_batch *whole)
{
	return aq_div_up(tuning->partition_batch, whole->columns);
}

static u64 sort_max_count(const struct aq_tuning *tuning, const struct aq_batch *whole)
{
	if (aq_batch_carries_operands(whole))
		return tuning->sort_batch_carried;
	return whole->keys * whole->unit < tuning->sort_large_table ? tuning->sort_batch :
								      tuning->sort_batch_large;
}

enum keys {
	KEYS_ELEMENTS,
	KEYS_ROWS,
	KEYS_NONE /* it works from addresses, and so needs no windows */
};

static const struct strategy {
	bool (*suits)(const struct aq_gpu *gpu, const struct aq_batch *whole);
	enum keys keys;
	/* Optional: the most indices in one batch. */
	u64 (*max_count)(const struct aq_tuning *tuning, const struct aq_batch *whole);
} strategies[] = {
	[AQ_STRATEGY_ELEMENTWISE] = { suits_elementwise, KEYS_NONE },
	[AQ_STRATEGY_EXACT] = { suits_exact, KEYS_ROWS },
	[AQ_STRATEGY_ROWS] = { suits_rows, KEYS_NONE },
	[AQ_STRATEGY_SHADOW] = { suits_shadow, KEYS_ELEMENTS },
	[AQ_STRATEGY_PARTITION] = { suits_partition, KEYS_ELEMENTS, partition_max_count },
	[AQ_STRATEGY_COMBINE] = { suits_combine, KEYS_ELEMENTS },
	[AQ_STRATEGY_FETCH_ADD] = { suits_fetch_add, KEYS_ELEMENTS },
	[AQ_STRATEGY_DIRECT] = { suits_direct, KEYS_ELEMENTS },
	[AQ_STRATEGY_SCAN] = { suits_scan, KEYS_ROWS, sort_max_count },
	[AQ_STRATEGY_ROW_FOLD] = { suits_row_fold, KEYS_ROWS, sort_max_count },
	[AQ_STRATEGY_FOLD] = { suits_fold, KEYS_ROWS, sort_max_count },
};

void aq_plan_scatter(struct aq_scatter_plan *plan, const struct aq_gpu *gpu,
		     const struct aq_command *command)
{
	const struct aq_scatter *scatter = &command->scatter;
	const struct strategy *strategy;
	enum aq_strategy id = 0;
	struct aq_batch first;

	plan->keys = aq_batch_whole(&plan->whole, &command->op, scatter, scatter->row);
	while (!strategies[id].suits(gpu, &plan->whole) || gpu->lacks(gpu, id, &plan->whole))
		id++;
	strategy = &strategies[id];
	if (strategy->keys == KEYS_ROWS && scatter->row > 1)
		plan->keys = aq_batch_whole(&plan->whole, &command->op, scatter, 1);

	plan->strategy = id;
	plan->max_count = strategy->max_count ? strategy->max_count(gpu->tuning, &plan->whole) :
						scatter->count;
	/* Kernels number elements in 32 bits. An exact sum has to be taken whole. */
	if (command->op.mode != ATOMICQ_MODE_EXACT || id == AQ_STRATEGY_ELEMENTWISE)
		plan->max_count = aq_min(plan->max_count, ATOMICQ_MAX_ELEMENTS / scatter->row);
	/* The first batch is the largest. */
	aq_first_batch(plan, &first);
	plan->scratch = gpu->scratch(gpu, id, &first);
}

static void batch_from(const struct aq_scatter_plan *plan, struct aq_batch *batch, u64 begin)
{
	*batch = plan->whole;
	aq_batch_cut(batch, begin, aq_min(plan->whole.scatter.count - begin, plan->max_count));
}

void aq_first_batch(const struct aq_scatter_plan *plan, struct aq_batch *batch)
{
	batch_from(plan, batch, 0);
}

bool aq_next_batch(const struct aq_scatter_plan *plan, struct aq_batch *batch)
{
	u64 end = batch->begin + batch->scatter.count;

	if (strategies[plan->strategy].keys != KEYS_NONE && aq_batch_next_window(batch, plan->keys))
		return true;
	if (end == plan->whole.scatter.count)
		return false;
	batch_from(plan, batch, end);
	return true;
}
