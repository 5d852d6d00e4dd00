/* SPDX-License-Identifier: MIT */
/* The ways to run a scatter on a GPU, and the choice among them. */
#ifndef AQ_GPU_STRATEGY_H
#define AQ_GPU_STRATEGY_H

#include "lib/gpu/batch.h"
#include "lib/gpu/tuning.h"

AQ_BEGIN_C

/* clang-format off */
/* X(the enum's suffix, name). A scatter gets the first that suits it. */
#define AQ_SCATTER_STRATEGIES(X)	\
	X(ELEMENTWISE,	elementwise)	\
	X(EXACT,	exact)		\
	X(ROWS,		rows)		\
	X(SHADOW,	shadow)		\
	X(PARTITION,	partition)	\
	X(COMBINE,	combine)	\
	X(FETCH_ADD,	fetch_add)	\
	X(DIRECT,	direct)		\
	X(SCAN,		scan)		\
	X(ROW_FOLD,	row_fold)	\
	X(FOLD,		fold)

/* What else atomicq_job_strategy() can say of a job. */
#define AQ_JOB_STRATEGIES(X)		\
	X(RESIDENT,	resident)	\
	X(CHAINS,	chains)		\
	X(STAGED,	staged)

#define AQ_STRATEGY_ID(id, name) AQ_STRATEGY_##id,

enum aq_strategy {
	AQ_SCATTER_STRATEGIES(AQ_STRATEGY_ID)
	AQ_JOB_STRATEGIES(AQ_STRATEGY_ID)
};
/* clang-format on */

/* By enum aq_strategy, and ending with NULL. */
extern const char *const aq_strategy_names[];

/* The types whose rows `rows` and `row_fold` add. */
#define AQ_ON_VECTORS (AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32))

/**
 * struct aq_gpu - what planning needs to know of a GPU and its executor
 * @multiprocessors: how many it has
 * @l2_bytes: the size of its largest cache
 * @lacks: whether it has no kernels that run a scatter by a strategy. Every GPU has
 *	elementwise, exact and fold, which between them suit any scatter
 * @tuning: its thresholds
 * @scratch: the bytes that a strategy's kernels need for a batch. Never fewer for a
 *	batch that differs only in a larger count
 */
struct aq_gpu {
	u32 multiprocessors;
	u64 l2_bytes;
	bool (*lacks)(const struct aq_gpu *gpu, enum aq_strategy strategy,
		      const struct aq_batch *whole);
	const struct aq_tuning *tuning;
	u64 (*scratch)(const struct aq_gpu *gpu, enum aq_strategy strategy,
		       const struct aq_batch *batch);
};

/**
 * struct aq_scatter_plan - how one scatter will run
 * @strategy: its kernels
 * @whole: all of the scatter as one batch, in its first window
 * @keys: in all windows together
 * @max_count: the most indices in one batch
 * @scratch: the bytes that any batch needs
 */
struct aq_scatter_plan {
	enum aq_strategy strategy;
	struct aq_batch whole;
	u64 keys;
	u64 max_count;
	u64 scratch;
};

/*
 * @command is a scatter of at least one index. The choice rests on its shape alone:
 * its addresses count only for their alignment, and for whether they are 0.
 */
void aq_plan_scatter(struct aq_scatter_plan *plan, const struct aq_gpu *gpu,
		     const struct aq_command *command);

/* The batches must run in this order. The second returns false after the last. */
void aq_first_batch(const struct aq_scatter_plan *plan, struct aq_batch *batch);
bool aq_next_batch(const struct aq_scatter_plan *plan, struct aq_batch *batch);

AQ_END_C

#endif /* AQ_GPU_STRATEGY_H */
