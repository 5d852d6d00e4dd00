// SPDX-License-Identifier: MIT
/*
 * The one place that picks a scatter's strategy. The choice rests on its shape
 * alone: what depends on the indices is left to the strategy's kernels.
 */
#include "choose.cuh"
#include "monoid.cuh"

/* Below these many items, a strategy's extra launches cost more than it saves. */
constexpr u32 SHADOW_MIN_ITEMS = 1 << 16;
constexpr u32 PARTITION_MIN_ITEMS = 1 << 21;
constexpr u32 SCAN_MIN_ITEMS = 1 << 13;
/* A smaller table is better off in the combining kernel's larger cache. */
constexpr u32 ROWS_MIN_KEYS = 4097;

static bool may_regroup(const atomicq_pkt_op &op)
{
	const bool arithmetic = op.op == ATOMICQ_OP_ADD || op.op == ATOMICQ_OP_SUB ||
				op.op == ATOMICQ_OP_MUL;

	return aq_op_commutes(op.op, op.type) || (arithmetic && op.mode == ATOMICQ_MODE_UNORDERED);
}

static bool is_sum(const aq_batch &batch)
{
	return batch.op == ATOMICQ_OP_ADD || batch.op == ATOMICQ_OP_SUB;
}

/* A float sum, without old values, of long rows that can be read 16 bytes at a time. */
static bool sums_vectors(const aq_batch &whole)
{
	const aq_scatter &scatter = whole.scatter;
	const aq_array &operands = scatter.operand[0];
	const u64 bytes = scatter.row * whole.size;
	const u64 offsets = bytes | scatter.target | scatter.stride[0] | operands.address |
			    operands.stride;

	return is_sum(whole) && aq_type_is_float(whole.type) && whole.size <= 4 &&
	       !scatter.old.address && bytes >= 64 && offsets % 16 == 0 && operands.address &&
	       scatter.step == whole.size && operands.step == whole.size;
}

/* A stand-in must stay in the L2 cache, and not dwarf the work. */
static bool suits_shadow(const aq_gpu &gpu, const aq_batch &whole)
{
	return !aq_target_table(whole).native && whole.op != ATOMICQ_OP_MUL &&
	       (u64)whole.keys * max(whole.size, 4U) <= gpu.l2_bytes / 2 &&
	       whole.items >= max(SHADOW_MIN_ITEMS, whole.keys / 4);
}

/* Long rows fill their lines anyway, and too few items never meet in one. */
static bool suits_partition(const aq_gpu &gpu, const aq_batch &whole)
{
	const u64 bytes = whole.keys * whole.unit;

	return bytes >= gpu.l2_bytes * 2 && whole.scatter.row * whole.size < 32 &&
	       whole.items >= PARTITION_MIN_ITEMS && whole.items >= bytes / 128;
}

/* @whole is all of the scatter, with keys that name elements. */
static const aq_strategy &choose(const aq_gpu &gpu, const atomicq_pkt_op &op, const aq_batch &whole)
{
	const aq_scatter &scatter = whole.scatter;
	const bool unordered = op.mode == ATOMICQ_MODE_UNORDERED;

	if (!aq_op_writes(op.op) || !scatter.index[0].address || !whole.keys)
		return aq_elementwise_strategy;
	if (whole.exact)
		return aq_exact_strategy;

	if (!scatter.old.address && may_regroup(op)) {
		if (gpu.sm90 && sums_vectors(whole) && whole.keys >= ROWS_MIN_KEYS)
			return aq_rows_strategy;
		if (suits_shadow(gpu, whole))
			return aq_shadow_strategy;
		if (suits_partition(gpu, whole))
			return aq_partition_strategy;
		return aq_combine_strategy;
	}

	if (unordered && is_sum(whole) && !aq_type_is_float(op.type) && whole.size >= 4)
		return aq_fetch_add_strategy;
	if (unordered && aq_direct_supports(whole))
		return aq_direct_strategy;
	if (aq_scan_supports(whole) && whole.items >= SCAN_MIN_ITEMS)
		return aq_scan_strategy;
	return sums_vectors(whole) ? aq_row_fold_strategy : aq_fold_strategy;
}

/* Calls @visit with each batch of @scatter in turn, until it returns false. */
template <class Visit>
static void for_each_batch(const aq_gpu &gpu, const atomicq_pkt_op &op, const aq_scatter &scatter,
			   Visit visit)
{
	u64 keys;
	aq_batch whole = aq_batch_whole(op, scatter, scatter.row, &keys);
	const aq_strategy &strategy = choose(gpu, op, whole);

	if (strategy.row_keys)
		whole = aq_batch_whole(op, scatter, 1, &keys);

	const u64 most = strategy.max_count ? strategy.max_count(whole) : scatter.count;

	for (u64 begin = 0; begin < scatter.count; begin += most) {
		aq_batch batch = aq_batch_cut(whole, begin, aq_min(scatter.count - begin, most));

		do {
			if (!visit(strategy, batch))
				return;
		} while (!strategy.keyless && aq_batch_next_window(&batch, keys));
	}
}

size_t aq_scatter_scratch(const struct aq_gpu *gpu, const struct atomicq_pkt_op *op,
			  const struct aq_scatter *scatter)
{
	size_t size = 0;
	/* The first batch is the largest. */
	auto measure = [&](const aq_strategy &strategy, const aq_batch &batch) {
		if (strategy.scratch)
			size = strategy.scratch(batch);
		return false;
	};

	for_each_batch(*gpu, *op, *scatter, measure);
	return size;
}

cudaError_t aq_scatter_launch(const struct aq_launch *launch, const struct atomicq_pkt_op *op,
			      const struct aq_scatter *scatter)
{
	cudaError_t err = cudaSuccess;
	auto start = [&](const aq_strategy &strategy, aq_batch batch) {
		/* Every window meets the same bad indices, and the first reports them. */
		if (!batch.window)
			batch.report = launch->report;
		/* That one reports from the GPU, once it knows which way it goes. */
		if (strategy.id != AQ_STRATEGY_PARTITION)
			*launch->strategies |= 1ULL << strategy.id;
		err = strategy.launch(*launch, batch);
		return !err;
	};

	for_each_batch(*launch->gpu, *op, *scatter, start);
	return err;
}
