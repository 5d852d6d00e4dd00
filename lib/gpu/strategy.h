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
	X(DENSE,	dense)		\
	X(BUCKETS,	buckets)	\
	X(HASHED,	hashed)		\
	X(SEGMENTS,	segments)	\
	X(EXACT,	exact)		\
	X(TILES,	tiles)		\
	X(VECTORS,	vectors)	\
	X(ROWS,		rows)		\
	X(SHADOW,	shadow)		\
	X(PARTITION,	partition)	\
	X(COMBINE,	combine)	\
	X(FETCH_ADD,	fetch_add)	\
	X(EXCHANGE,	exchange)	\
	X(CMPSWAP,	cmpswap)	\
	X(DIRECT,	direct)		\
	X(SCAN,		scan)		\
	X(ROW_FOLD,	row_fold)	\
	X(FOLD,		fold)

/* What else atomicq_job_strategy() can say of a job. */
#define AQ_JOB_STRATEGIES(X)		\
	X(RESIDENT,	resident)	\
	X(CHAINS,	chains)		\
	X(STAGED,	staged)		\
	X(ASCENDING,	ascending)	\
	X(UNPROVEN,	unproven)

#define AQ_STRATEGY_ID(id, name) AQ_STRATEGY_##id,

enum aq_strategy {
	AQ_SCATTER_STRATEGIES(AQ_STRATEGY_ID)
	AQ_JOB_STRATEGIES(AQ_STRATEGY_ID)
};
/* clang-format on */

/* By enum aq_strategy, and ending with NULL. */
extern const char *const aq_strategy_names[];

/* What `dense` keeps in shared memory. */
#define AQ_DENSE_BYTES_PER_KEY 44
#define AQ_MAX_BUCKET_BITS 9
/* Keys are dealt to the buckets this many at a time, to fill a sector of memory. */
#define AQ_DEAL_BITS 3
/* At the start of the scratch, the GPU notes which of two strategies it has chosen. */
#define AQ_VERDICT_BYTES 256

/* What the indices must be like for a strategy to be the better of two. */
enum aq_wish {
	AQ_WISH_NONE,
	AQ_WISH_SPREAD, /* no key is hot, and neighbours are seldom close */
	AQ_WISH_SPREAD_OR_PADDED, /* likewise, but under a quarter may be a hot key's long runs */
	AQ_WISH_DISTANT, /* few indices name the same page */
	AQ_WISH_HOT,
};

/**
 * struct aq_gpu - what planning needs to know of a GPU and its executor
 * @multiprocessors: how many it has
 * @l2_bytes: the size of its largest cache
 * @shared_bytes: the shared memory that one block can have
 * @slow_f64: it adds f64 at a small fraction of the rate of f32
 * @lacks: whether it has no kernels that run a scatter by a strategy. Every GPU has
 *	elementwise, exact and fold, which between them suit any scatter
 * @tuning: its thresholds
 * @scratch: the bytes that a strategy's kernels need for a batch. Never fewer for a
 *	batch that differs only in a larger count
 */
struct aq_gpu {
	u32 multiprocessors;
	u64 l2_bytes;
	u32 shared_bytes;
	bool slow_f64;
	bool (*lacks)(const struct aq_gpu *gpu, enum aq_strategy strategy,
		      const struct aq_batch *whole);
	const struct aq_tuning *tuning;
	u64 (*scratch)(const struct aq_gpu *gpu, enum aq_strategy strategy,
		       const struct aq_batch *batch);
};

/**
 * struct aq_scatter_plan - how one scatter will run
 * @strategy: its kernels
 * @wish: if there is one, the GPU samples each batch to see whether it holds...
 * @otherwise: ...and takes this strategy if not
 * @whole: all of the scatter as one batch, in its first window
 * @keys: in all windows together
 * @max_count: the most indices in one batch
 * @scratch: the bytes that any batch needs
 */
struct aq_scatter_plan {
	enum aq_strategy strategy;
	enum aq_wish wish;
	enum aq_strategy otherwise;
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

/* Whether `buckets` and `hashed` keep exact sums, which they may do in any mode. */
bool aq_buckets_sum_exactly(const struct aq_gpu *gpu, const struct aq_batch *batch);
/* The bits of a bucket's number: enough to keep the GPU busy, and for @keys to fit if they can. */
u32 aq_bucket_bits(const struct aq_gpu *gpu, const struct aq_batch *batch, u64 keys);

static inline u64 aq_bucket_slots(u64 keys, u32 bucket_bits)
{
	return (u64)aq_div_up(keys, 1 << (bucket_bits + AQ_DEAL_BITS)) << AQ_DEAL_BITS;
}

/* The batches must run in this order. The second returns false after the last. */
void aq_first_batch(const struct aq_scatter_plan *plan, struct aq_batch *batch);
bool aq_next_batch(const struct aq_scatter_plan *plan, struct aq_batch *batch);

AQ_END_C

#endif /* AQ_GPU_STRATEGY_H */
