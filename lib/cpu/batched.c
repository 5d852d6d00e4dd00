// SPDX-License-Identifier: MIT
/*
 * Any shape of scatter, in two steps: turn a batch of indices into addresses, then
 * apply the op to those. The second step knows where it is going, and can prefetch.
 */
#include "lib/cpu/strategy.h"

#define BATCH 512

static void miss(struct aq_task *task, u64 i)
{
	const struct aq_scatter *scatter = &task->scatter;

	if (task->own_start != scatter->target)
		return;
	aq_misses_add(&task->misses, i, 1);
	for (u64 j = 0; scatter->old.address && j < scatter->row; j++)
		memset(aq_pointer(aq_array_at(&scatter->old, i, j)), 0, aq_type_size(task->type));
}

/*
 * Fills @hits from the positions @i up to @end, and returns how many it kept. A row
 * that is masked or another thread's is written down, then over: no branch to mispredict.
 */
AQ_FOLD size_t locate(struct aq_task *task, const struct aq_scatter *scatter, u64 i, u64 end,
		      struct aq_hit *hits)
{
	u64 own_start = task->own_start, own_size = task->own_size;
	struct aq_hit *hit = hits;

	for (; i < end; i++) {
		bool live = aq_scatter_live(scatter, i);
		u64 row = aq_scatter_locate(scatter, i);

		if (__builtin_expect(!row, false)) {
			if (live)
				miss(task, i);
			continue;
		}
		*hit = (struct aq_hit){ row, i };
		hit += live & (row - own_start < own_size);
	}
	return hit - hits;
}

/* With one axis and its index type spelt out, most of aq_scatter_locate() folds away. */
AQ_FOLD size_t locate_rows(struct aq_task *task, unsigned int index_type, u64 i, u64 end,
			   struct aq_hit *hits)
{
	const struct aq_scatter *scatter = &task->scatter;
	const struct aq_scatter rows = {
		.target = scatter->target,
		.axes = 1,
		.size = { scatter->size[0] },
		.stride = { scatter->stride[0] },
		.index_type = { index_type },
		.index = { scatter->index[0] },
		.mask = scatter->mask,
		.source = scatter->source,
		.source_type = scatter->source_type,
		.source_rows = scatter->source_rows,
	};

	return locate(task, &rows, i, end, hits);
}

#define LOCATE_AS(id)            \
	case ATOMICQ_INDEX_##id: \
		return locate_rows(task, ATOMICQ_INDEX_##id, i, end, hits);

/* Left to itself, the compiler would not inline aq_scatter_locate() so many times. */
static __attribute__((flatten)) size_t locate_batch(struct aq_task *task, u64 i, u64 end,
						    struct aq_hit *hits)
{
	if (task->scatter.axes == 1) {
		switch (task->scatter.index_type[0]) {
			AQ_INDEX_TYPES(LOCATE_AS)
		}
	}
	return locate(task, &task->scatter, i, end, hits);
}

void aq_run_batched(struct aq_task *task)
{
	struct aq_hit hits[BATCH + AQ_HITS_AHEAD];
	u64 i = 0, total = task->scatter.count;
	size_t count = 0;

	while (i < total) {
		u64 end = aq_min(i + BATCH + AQ_HITS_AHEAD - count, total);

		count += locate_batch(task, i, end, hits + count);
		i = end;
		if (count <= BATCH / 2)
			continue;
		/* The last few wait for the next batch, so that prefetching never pauses. */
		task->loops->hits(&task->scatter, hits, count - AQ_HITS_AHEAD);
		memcpy(hits, hits + count - AQ_HITS_AHEAD, AQ_HITS_AHEAD * sizeof(*hits));
		count = AQ_HITS_AHEAD;
	}
	memset(hits + count, 0, AQ_HITS_AHEAD * sizeof(*hits));
	task->loops->hits(&task->scatter, hits, count);
}
