// SPDX-License-Identifier: MIT
/* Where no two positions write the same element, threads simply share out the positions. */
#include "lib/cpu/strategy.h"

void aq_run_slices(struct aq_task *task, unsigned int threads)
{
	struct aq_task parts[AQ_MAX_THREADS];

	aq_task_slice(task, parts, threads);
	aq_task_fork(task, parts, threads);
}
