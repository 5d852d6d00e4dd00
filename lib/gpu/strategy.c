// SPDX-License-Identifier: MIT
/*
 * The one place that picks a scatter's strategy. What depends on the indices is left
 * to the strategy's kernels, so that a job is plain launches which a graph can capture.
 */

#include "lib/gpu/strategy.h"

/* An exact sum in shared memory has as many words as its terms need, which is usually three. */
#define EXACT_SLOT_BYTES (3ULL * sizeof(u32))

#define MIN_BUCKET_BITS 6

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

static bool is_exact(const struct aq_batch *whole)
{
	return whole->mode == ATOMICQ_MODE_EXACT;
}

/* Items for each key, of which there is at least one. */
static u64 density(const struct aq_batch *whole)
{
	return whole->items / whole->keys;
}

/* An exact sum that kernels can number by element, though it cannot be cut into batches. */
static bool is_narrow_exact(const struct aq_batch *whole)
{
	return is_exact(whole) && aq_batch_is_float_sum(whole) &&
	       whole->items == whole->scatter.count * whole->columns;
}

/* Shared memory adds floats only by a loop of swaps, which is slower while there is room. */
bool aq_buckets_sum_exactly(const struct aq_gpu *gpu, const struct aq_batch *batch)
{
	return is_exact(batch) ||
	       (aq_batch_is_float_sum(batch) &&
		batch->keys * EXACT_SLOT_BYTES >> (AQ_MAX_BUCKET_BITS - 1) <= gpu->shared_bytes);
}

static u64 bucket_bytes(const struct aq_gpu *gpu, const struct aq_batch *batch, u64 keys, u32 bits)
{
	return aq_bucket_slots(keys, bits) *
	       (aq_buckets_sum_exactly(gpu, batch) ? EXACT_SLOT_BYTES : sizeof(u32));
}

u32 aq_bucket_bits(const struct aq_gpu *gpu, const struct aq_batch *batch, u64 keys)
{
	u32 bits = MIN_BUCKET_BITS;

	while (bits < AQ_MAX_BUCKET_BITS &&
	       (2U << bits <= gpu->multiprocessors ||
		bucket_bytes(gpu, batch, keys, bits) > gpu->shared_bytes))
		bits++;
	return bits;
}

/* An exact sum can take a part of its slots at a time. A key's number in a bucket has 16 bits. */
static bool fits_buckets(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const u32 bits = aq_bucket_bits(gpu, whole, whole->keys);

	return aq_bucket_slots(whole->keys, bits) <= 1 << 16 &&
	       bucket_bytes(gpu, whole, whole->keys, bits) <=
		       (is_exact(whole) ? 2ULL : 1) * gpu->shared_bytes;
}

static bool suits_buckets(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_tuning *tuning = gpu->tuning;

	if (!fits_buckets(gpu, whole) || whole->items < whole->keys / 4)
		return false;
	if (is_exact(whole))
		return is_narrow_exact(whole) && whole->items >= tuning->exact_buckets_min_items &&
		       whole->columns <= tuning->exact_buckets_max_row;
	if (!may_regroup(whole) || !aq_batch_is_sum_or_pick(whole) || whole->columns > 1 ||
	    whole->keys < tuning->uncached_min_keys)
		return false;
	if (whole->combine != AQ_COMBINE_ADD && density(whole) > tuning->buckets_max_pick_density)
		return false;
	return whole->items >= (whole->keys <= tuning->crowded_max_keys ?
					tuning->buckets_min_crowded :
					tuning->buckets_min_items);
}

static bool suits_hashed(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return is_narrow_exact(whole) && whole->items <= gpu->tuning->hashed_max_items &&
	       whole->columns <= gpu->tuning->exact_buckets_max_row;
}

/*
 * Whether a sum or pick can send each element to memory with no loop of swaps. A 16-bit element
 * would need one if its word reached outside the table.
 */
static bool has_word_atomics(const struct aq_batch *whole)
{
	return whole->size == 4 ||
	       (aq_batch_is_float_sum(whole) && (whole->base | whole->end) % 4 == 0);
}

/* No piece of a row may cross a window of keys. */
static bool has_row_atomics(const struct aq_batch *whole)
{
	return may_regroup(whole) && aq_batch_is_sum_or_pick(whole) &&
	       whole->term != AQ_TERM_OTHER && whole->scatter.operand[0].address &&
	       whole->keys < AQ_MAX_KEYS && has_word_atomics(whole);
}

/* A float sum, without old values, of long rows that can be read 16 bytes at a time. */
static bool suits_row_fold(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_scatter *scatter = &whole->scatter;
	const struct aq_array *operands = &scatter->operand[0];
	u64 bytes = scatter->row * whole->size;
	u64 offsets = bytes | scatter->target | scatter->stride[0] | operands->address |
		      operands->stride;

	return aq_batch_is_float_sum(whole) && whole->term != AQ_TERM_OTHER &&
	       !scatter->old.address && bytes >= gpu->tuning->vector_min_row && offsets % 16 == 0 &&
	       operands->address && !scatter->source.address && scatter->step == whole->size &&
	       operands->step == whole->size;
}

static bool suits_segments(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_tuning *tuning = gpu->tuning;

	if (!aq_batch_is_sum_or_pick(whole))
		return false;
	if (is_exact(whole))
		return true;
	if (!may_regroup(whole) || (aq_batch_is_float_sum(whole) && gpu->slow_f64) ||
	    whole->columns < tuning->segments_min_row || whole->items < tuning->segments_min_items)
		return false;
	/* 16-bit floats that make no vectors are slow in `rows`, so a sort pays sooner. */
	if (whole->size == 2 && whole->items > tuning->rows_max_halves &&
	    !suits_row_fold(gpu, whole))
		return true;
	return !has_row_atomics(whole) ||
	       whole->items * density(whole) >= tuning->segments_min_crowding;
}

static bool suits_exact(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return is_exact(whole);
}

static bool suits_rows(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_tuning *tuning = gpu->tuning;

	return has_row_atomics(whole) && whole->columns >= tuning->rows_min_row &&
	       (whole->keys >= tuning->uncached_min_keys ||
		whole->scatter.count <= tuning->rows_max_uncombined);
}

/* `tiles` is quick to start because it has no code for the rarer ways to load an item. */
static bool loads_simply(const struct aq_batch *whole)
{
	return whole->plain && aq_index_size(whole->scatter.index_type[0]) >= 4 &&
	       !whole->scatter.source.address && whole->term != AQ_TERM_OTHER;
}

/*
 * Each tile may have a term for a hot element. In a 16-bit sum, each of those rounds it again,
 * and may need a loop of swaps, so there must be few.
 */
static bool suits_tiles(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_tuning *tuning = gpu->tuning;
	const bool adds_halves = whole->size == 2 && whole->combine == AQ_COMBINE_ADD;

	if (!may_regroup(whole) || !aq_batch_is_sum_or_pick(whole) || !loads_simply(whole) ||
	    (adds_halves && !aq_type_is_float(whole->type)))
		return false;
	if (whole->items > tuning->few_tiles_max_items && (adds_halves || suits_rows(gpu, whole)))
		return false;
	return whole->items <= tuning->tiles_max_items &&
	       density(whole) <= (has_word_atomics(whole) ? tuning->tiles_max_density :
							    tuning->tiles_max_swap_density);
}

/*
 * Each block's table is written out and read again, so there must be enough items for each key.
 * A short unordered sum of 16-bit floats would otherwise take more launches, for a shadow table.
 */
static bool suits_dense(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	const struct aq_tuning *tuning = gpu->tuning;
	const bool short_sum = may_regroup(whole) && aq_batch_is_float_sum(whole) &&
			       whole->size == 2 && whole->items <= tuning->dense_max_unordered &&
			       !suits_rows(gpu, whole);

	return (is_narrow_exact(whole) || short_sum) && whole->columns <= tuning->dense_max_row &&
	       whole->keys <=
		       aq_min(tuning->dense_max_keys, gpu->shared_bytes / AQ_DENSE_BYTES_PER_KEY) &&
	       density(whole) >= tuning->dense_min_density;
}

static bool suits_vectors(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return suits_rows(gpu, whole) && suits_row_fold(gpu, whole);
}

/* The shadow table must stay in the cache, and not dwarf the work. No word has an atomic mul. */
static bool suits_shadow(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	if (aq_type_is_float(whole->type) && density(whole) < gpu->tuning->shadow_min_float_density)
		return false;
	if (whole->type == ATOMICQ_F32 && whole->items < gpu->tuning->shadow_min_f32_items)
		return false;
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

static bool suits_exchange(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return is_unordered(whole) && whole->op == ATOMICQ_OP_EXCHANGE &&
	       aq_batch_has_atomic(whole) && whole->items >= gpu->tuning->exchange_min_items;
}

static bool suits_cmpswap(const struct aq_gpu *gpu, const struct aq_batch *whole)
{
	return is_unordered(whole) && whole->op == ATOMICQ_OP_CMPSWAP &&
	       (whole->size == 4 || whole->size == 8) &&
	       whole->items >= gpu->tuning->exchange_min_items;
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
	/* An exact sum has no other way that is quick, so it makes no wish. */
	enum aq_wish wish;
	/* Optional: the most indices in one batch. */
	u64 (*max_count)(const struct aq_tuning *tuning, const struct aq_batch *whole);
} strategies[] = {
	[AQ_STRATEGY_ELEMENTWISE] = { suits_elementwise, KEYS_NONE },
	[AQ_STRATEGY_DENSE] = { suits_dense, KEYS_ELEMENTS },
	[AQ_STRATEGY_BUCKETS] = { suits_buckets, KEYS_ELEMENTS, AQ_WISH_SPREAD,
				  partition_max_count },
	[AQ_STRATEGY_HASHED] = { suits_hashed, KEYS_ELEMENTS },
	[AQ_STRATEGY_SEGMENTS] = { suits_segments, KEYS_ROWS, AQ_WISH_NONE, sort_max_count },
	[AQ_STRATEGY_EXACT] = { suits_exact, KEYS_ROWS },
	[AQ_STRATEGY_TILES] = { suits_tiles, KEYS_ELEMENTS },
	[AQ_STRATEGY_VECTORS] = { suits_vectors, KEYS_ELEMENTS },
	[AQ_STRATEGY_ROWS] = { suits_rows, KEYS_ELEMENTS },
	[AQ_STRATEGY_SHADOW] = { suits_shadow, KEYS_ELEMENTS },
	[AQ_STRATEGY_PARTITION] = { suits_partition, KEYS_ELEMENTS, AQ_WISH_DISTANT,
				    partition_max_count },
	[AQ_STRATEGY_COMBINE] = { suits_combine, KEYS_ELEMENTS },
	[AQ_STRATEGY_FETCH_ADD] = { suits_fetch_add, KEYS_ELEMENTS },
	[AQ_STRATEGY_EXCHANGE] = { suits_exchange, KEYS_ELEMENTS, AQ_WISH_HOT },
	[AQ_STRATEGY_CMPSWAP] = { suits_cmpswap, KEYS_ELEMENTS, AQ_WISH_HOT },
	[AQ_STRATEGY_DIRECT] = { suits_direct, KEYS_ELEMENTS },
	[AQ_STRATEGY_SCAN] = { suits_scan, KEYS_ROWS, AQ_WISH_NONE, sort_max_count },
	[AQ_STRATEGY_ROW_FOLD] = { suits_row_fold, KEYS_ROWS, AQ_WISH_NONE, sort_max_count },
	[AQ_STRATEGY_FOLD] = { suits_fold, KEYS_ROWS, AQ_WISH_NONE, sort_max_count },
};

#define STRATEGY(id) (1U << AQ_STRATEGY_##id)
/* Those whose kernels can be told to do nothing. One of them suits whatever makes a wish. */
#define SKIPPABLE (STRATEGY(SHADOW) | STRATEGY(COMBINE) | STRATEGY(DIRECT))

static enum aq_strategy first_to_suit(const struct aq_gpu *gpu, const struct aq_batch *whole,
				      u32 among)
{
	enum aq_strategy id = 0;

	while (!(among >> id & 1) || !strategies[id].suits(gpu, whole) ||
	       gpu->lacks(gpu, id, whole))
		id++;
	return id;
}

static u64 max_count(const struct aq_gpu *gpu, const struct aq_scatter_plan *plan)
{
	const struct strategy *strategy = &strategies[plan->strategy];
	/* Kernels number elements in 32 bits. */
	const u64 most = ATOMICQ_MAX_ELEMENTS / plan->whole.scatter.row;

	/* Each element is rounded once, so an exact sum has to be taken whole. */
	if (is_exact(&plan->whole) && plan->strategy != AQ_STRATEGY_ELEMENTWISE)
		return plan->whole.scatter.count;
	return strategy->max_count ? aq_min(strategy->max_count(gpu->tuning, &plan->whole), most) :
				     most;
}

void aq_plan_scatter(struct aq_scatter_plan *plan, const struct aq_gpu *gpu,
		     const struct aq_command *command)
{
	const struct aq_scatter *scatter = &command->scatter;
	struct aq_batch first;
	u64 other;

	plan->keys = aq_batch_whole(&plan->whole, &command->op, scatter, scatter->row);
	plan->strategy = first_to_suit(gpu, &plan->whole, ~0U);
	plan->wish = is_exact(&plan->whole) ? AQ_WISH_NONE : strategies[plan->strategy].wish;
	/* Where `buckets` keeps exact sums, its first pass adds up a long run. */
	if (plan->wish == AQ_WISH_SPREAD && aq_buckets_sum_exactly(gpu, &plan->whole))
		plan->wish = AQ_WISH_SPREAD_OR_PADDED;
	if (strategies[plan->strategy].keys == KEYS_ROWS && scatter->row > 1)
		plan->keys = aq_batch_whole(&plan->whole, &command->op, scatter, 1);
	plan->max_count = max_count(gpu, plan);

	/* The first batch is the largest. */
	aq_first_batch(plan, &first);
	plan->scratch = gpu->scratch(gpu, plan->strategy, &first);
	if (!plan->wish)
		return;
	plan->otherwise = first_to_suit(gpu, &plan->whole, SKIPPABLE);
	other = gpu->scratch(gpu, plan->otherwise, &first);
	plan->scratch = AQ_VERDICT_BYTES + (other > plan->scratch ? other : plan->scratch);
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
