// SPDX-License-Identifier: MIT
/* The loop that a C programmer would write, with a bounds check. */
#include "lib/cpu/strategy.h"

void aq_misses_add(struct aq_misses *misses, u64 position, u64 count)
{
	if (!misses->count)
		misses->first = position;
	misses->count += count;
}

void aq_run_flat(struct aq_task *task)
{
	if (aq_index_size(task->scatter.index_type[0]) == 4)
		task->loops->flat32(&task->scatter, &task->misses);
	else
		task->loops->flat64(&task->scatter, &task->misses);
}
