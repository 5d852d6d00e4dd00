/* SPDX-License-Identifier: MIT */
/* A shape's arrays on a site, and the check of what a scatter left in its table. */
#ifndef TOOLS_BENCH_STAGE_H
#define TOOLS_BENCH_STAGE_H

#include "tools/bench/site.h"
#include "tools/bench/tally.h"

/* Start from all zero but the site. The operands and the table are the site's own. */
struct stage {
	struct site *site;
	struct pass pass;
	struct block index;
	struct block tallies; /* with no buffer, unless they are on a CUDA GPU */
	void *copies[3]; /* of the arrays, on the host, where passes cannot reach the site's */
	uint64_t most_terms; /* that the last check found for one element */
};

void stage_load(struct stage *stage, const struct shape *shape);
void stage_load_operands(struct stage *stage, enum operands operands, double zeros);
void stage_reset_table(struct stage *stage, enum atomicq_op op);
/* Whether the table holds what the first @count indices make of a table that was reset. */
bool stage_check(struct stage *stage, enum atomicq_mode mode, uint64_t count);
void stage_free(struct stage *stage);

#endif /* TOOLS_BENCH_STAGE_H */
