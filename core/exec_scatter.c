// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Ordered and unordered scatters alike: the plain loop that defines the first. */
#include "exec.h"
#include "element.h"

/* A target up to this size is taken to stay in the cache. */
#define CACHED_BYTES (256 << 10)

AQ_FOLD void prefetch_row(const struct aq_scatter *scatter, u64 i)
{
	__builtin_prefetch(aq_pointer(aq_scatter_locate(scatter, i)));
}

/* Returns false if it must be tried again. A @row of 0 is out of range. */
AQ_FOLD bool run_element(const struct aq_command *command, unsigned int type, u64 row, u64 i, u64 j)
{
	const struct aq_scatter *scatter = &command->scatter;
	struct atomicq_pkt_value old = { 0, 0 };

	if (row) {
		struct atomicq_pkt_value v = aq_scatter_operand(scatter, type, 0, i, j);
		struct atomicq_pkt_value w = aq_scatter_operand(scatter, type, 1, i, j);
		u64 address = row + j * scatter->step;

		if (command->op.scope == ATOMICQ_SCOPE_SYSTEM) {
			struct atomicq_pkt_value seen;

			if (!aq_system_try(&command->op, address, v, w, &seen))
				return false;
			old = seen;
		} else {
			old = aq_element_apply(command->op.op, type, address, v, w);
		}
	}
	if (scatter->old.address)
		aq_element_store(type, aq_array_at(&scatter->old, i, j), old);
	return true;
}

AQ_FOLD bool run_scatter(struct aq_exec *exec, unsigned int type, u64 *budget)
{
	const struct aq_scatter *scatter = &exec->command.scatter;
	u64 i = exec->position, j = exec->column, row = exec->row;
	bool large = scatter->size[0] * scatter->stride[0] > CACHED_BYTES;
	u64 steps = *budget;

	for (; steps && i < scatter->count; steps--) {
		/* Nothing of a row has happened while j is 0, so a retry may look again. */
		if (!j) {
			if (large && i + AQ_EXEC_AHEAD < scatter->count)
				prefetch_row(scatter, i + AQ_EXEC_AHEAD);
			if (!aq_scatter_live(scatter, i)) {
				i++;
				continue;
			}
			row = aq_scatter_locate(scatter, i);
			if (!row)
				aq_exec_miss(exec, i, 1);
		}
		if (!run_element(&exec->command, type, row, i, j)) {
			exec->retries++;
			continue;
		}
		if (++j == scatter->row || (!row && !scatter->old.address)) {
			j = 0;
			i++;
		}
	}

	exec->position = i;
	exec->column = j;
	exec->row = row;
	*budget = steps;
	return i == scatter->count;
}

/* A loop for each type, so that widths and float formats are constants in it. */
#define RUN_AS(id, ...)						\
	case ATOMICQ_##id:					\
		return run_scatter(exec, ATOMICQ_##id, budget);

bool aq_exec_scatter(struct aq_exec *exec, u64 *budget)
{
	switch (exec->command.op.type) {
	AQ_TYPES(RUN_AS)
	}
	return true;
}
