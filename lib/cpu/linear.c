// SPDX-License-Identifier: MIT
/* Single elements with no index array and no mask are one long row, which suits vectors. */
#include "lib/cpu/strategy.h"

void aq_run_linear(struct aq_task *task)
{
	struct aq_scatter row = task->scatter;
	struct aq_hit hits[1 + AQ_HITS_AHEAD] = { { .row = row.target } };

	row.row = row.count;
	row.step = row.stride[0];
	row.operand[0].step = row.operand[0].stride;
	row.operand[1].step = row.operand[1].stride;
	row.old.step = row.old.stride;
	task->loops->hits(&row, hits, 1);
}
