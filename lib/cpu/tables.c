// SPDX-License-Identifier: MIT
/*
 * For an op whose order cannot show, on a small and tight target: threads share out
 * the positions, all but the first work on a table of their own, and those tables
 * are folded into the target at the end.
 */
#include <stdlib.h>

#include "lib/cpu/strategy.h"

/* Keeps one thread's cache lines, and those that it prefetches, from the next one's. */
#define APART 256

/* These ops may meet an operand twice, so that a table can start as a copy of the target. */
static bool idempotent(unsigned int op)
{
	return op != ATOMICQ_OP_ADD && op != ATOMICQ_OP_SUB && op != ATOMICQ_OP_MUL &&
	       op != ATOMICQ_OP_XOR;
}

static void start_table(const struct aq_task *task, u8 *table, u64 bytes)
{
	if (idempotent(task->op)) {
		memcpy(table, aq_pointer(task->scatter.target), bytes);
		return;
	}
	memset(table, 0, bytes);
	for (u64 at = 0; task->op == ATOMICQ_OP_MUL && at < bytes; at += aq_type_size(task->type))
		table[at] = 1;
}

static void fold_table(const struct aq_task *task, u64 table, u64 bytes)
{
	unsigned int op = task->op == ATOMICQ_OP_SUB ? ATOMICQ_OP_ADD : task->op;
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

bool aq_run_tables(struct aq_task *task, unsigned int threads)
{
	u64 bytes = task->scatter.size[0] * task->scatter.stride[0];
	u64 pitch = (bytes / APART + 2) * APART;
	u8 *tables = aligned_alloc(APART, (threads - 1) * pitch);
	struct aq_task parts[AQ_MAX_THREADS];

	if (!tables)
		return false;
	aq_task_slice(task, parts, threads);
	for (unsigned int n = 1; n < threads; n++) {
		u8 *table = tables + (n - 1) * pitch;

		start_table(task, table, bytes);
		parts[n].scatter.target = aq_address(table);
		parts[n].own_start = aq_address(table);
	}
	aq_task_fork(task, parts, threads);
	for (unsigned int n = 1; n < threads; n++)
		fold_table(task, parts[n].scatter.target, bytes);
	free(tables);
	return true;
}
