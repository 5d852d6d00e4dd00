// SPDX-License-Identifier: MIT
/*
 * For an op whose order cannot show, on a small and tight target: threads share out
 * the positions, all but the first work on a table of their own, and those tables
 * are folded into the target at the end.
 */
#include "lib/cpu/strategy.h"

/* Keeps one thread's cache lines, and those that it prefetches, from the next one's. */
#define APART 256

static void start_table(const struct aq_task *task, u8 *table, u64 bytes)
{
	switch (aq_op_combine(task->op)) {
	case AQ_COMBINE_ADD:
	case AQ_COMBINE_XOR:
		memset(table, 0, bytes);
		break;
	case AQ_COMBINE_MUL:
		memset(table, 0, bytes);
		for (u64 at = 0; at < bytes; at += aq_type_size(task->type))
			table[at] = 1;
		break;
	/* These may meet a term twice, so the table can start as a copy of the target. */
	case AQ_COMBINE_MIN:
	case AQ_COMBINE_MAX:
	case AQ_COMBINE_MINIMUM:
	case AQ_COMBINE_MAXIMUM:
	case AQ_COMBINE_AND:
	case AQ_COMBINE_OR:
		memcpy(table, aq_pointer(task->scatter.target), bytes);
		break;
	case AQ_COMBINE_NONE:
	case AQ_COMBINE_OVERWRITE:
		__builtin_trap(); /* they do not commute */
	}
}

static void fold_table(const struct aq_task *task, u64 table, u64 bytes)
{
	unsigned int op = aq_op_combine(task->op); /* as its plain op */
	unsigned int size = aq_type_size(task->type);
	u64 target = task->scatter.target;

	if (!aq_type_is_float(task->type)) {
		struct aq_task fold = {
			.scatter = { .count = task->scatter.size[0] * task->scatter.row,
				     .target = target,
				     .stride = { size },
				     .operand = { { .address = table, .stride = size } } },
			.loops = aq_integer_loops(op, task->type),
		};

		aq_run_linear(&fold);
		return;
	}

	/* A NaN that no index named must keep its payload, which min and max would not. */
	for (u64 at = 0; at < bytes; at += size) {
		struct atomicq_pkt_value v = aq_element_load(task->type, table + at);

		if (v.lo != aq_element_load(task->type, target + at).lo)
			aq_element_apply(op, task->type, target + at, v, v);
	}
}

static u64 table_pitch(const struct aq_task *task)
{
	return (task->scatter.size[0] * task->scatter.stride[0] / APART + 2) * APART;
}

u64 aq_tables_size(const struct aq_task *task, unsigned int threads)
{
	return (threads - 1) * table_pitch(task);
}

void aq_run_tables(struct aq_task *task, unsigned int threads, void *scratch)
{
	u64 bytes = task->scatter.size[0] * task->scatter.stride[0];
	struct aq_task parts[AQ_MAX_THREADS];

	aq_task_slice(task, parts, threads);
	for (unsigned int n = 1; n < threads; n++) {
		u8 *table = (u8 *)scratch + (n - 1) * table_pitch(task);

		start_table(task, table, bytes);
		parts[n].scatter.target = aq_address(table);
		parts[n].own_start = aq_address(table);
	}
	aq_task_fork(task, parts, threads);
	for (unsigned int n = 1; n < threads; n++)
		fold_table(task, parts[n].scatter.target, bytes);
}
