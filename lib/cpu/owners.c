// SPDX-License-Identifier: MIT
/*
 * Each thread owns a stretch of the target. It reads every index and applies those
 * that fall there, so that each element meets its operands in order. That pays when
 * applying costs far more than reading: for wide rows, and for cache misses.
 */
#include "lib/cpu/strategy.h"

void aq_run_owners(struct aq_task *task, unsigned int threads)
{
	u64 stretch = aq_row_starts(&task->scatter) / threads + 1;
	struct aq_task parts[AQ_MAX_THREADS];

	for (unsigned int n = 0; n < threads; n++) {
		parts[n] = *task;
		parts[n].serial = aq_run_batched;
		parts[n].own_start = task->scatter.target + n * stretch;
		parts[n].own_size = stretch;
	}
	aq_task_fork(task, parts, threads);
}
