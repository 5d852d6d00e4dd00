/* SPDX-License-Identifier: MIT */
/*
 * Faster ways through a scatter at device scope. Each has its own file, and gives
 * the plain executor's bits in every mode. choose.c alone says which is used.
 */
#ifndef AQ_CPU_STRATEGY_H
#define AQ_CPU_STRATEGY_H

#include "core/exec.h"
#include "lib/cpu/loops.h"

/* Owners all read every index, so that more would gain little. */
#define AQ_MAX_THREADS 8
/* Elements that repay starting a thread, several times over. */
#define AQ_MIN_PER_THREAD (1 << 19)

/**
 * struct aq_task - a scatter, or one thread's part of it
 * @scatter: with constant operands turned into arrays
 * @op: its op
 * @type: its type
 * @loops: for those two
 * @serial: the strategy that each thread of a parallel one follows
 * @start: the position in the whole scatter of this part's first
 * @number: which of the slices this part is
 * @buckets: what the parts of aq_run_buckets() share
 * @own_start: aq_run_batched() applies only the rows from this address...
 * @own_size: ...within this many bytes, and sees to the misses if it is the first owner
 * @misses: the result
 */
struct aq_task {
	struct aq_scatter scatter;
	unsigned int op;
	unsigned int type;
	const struct aq_loops *loops;
	void (*serial)(struct aq_task *task);
	u64 start;
	unsigned int number;
	struct aq_buckets *buckets;
	u64 own_start;
	u64 own_size;
	struct aq_misses misses;
};

void aq_run_flat(struct aq_task *task);
void aq_run_batched(struct aq_task *task);
void aq_run_linear(struct aq_task *task);
/* Needs a float for each row. Returns false, having done nothing, if the target has a NaN. */
bool aq_run_widened(struct aq_task *task, void *table);

void aq_run_slices(struct aq_task *task, unsigned int threads);
void aq_run_owners(struct aq_task *task, unsigned int threads);

u64 aq_tables_size(const struct aq_task *task, unsigned int threads);
void aq_run_tables(struct aq_task *task, unsigned int threads, void *scratch);

/* These are for floats that suit aq_run_flat(), in a target of under 2^31 elements. */
bool aq_buckets_are_even(const struct aq_task *task, unsigned int threads);
u64 aq_buckets_size(const struct aq_task *task, unsigned int threads);
void aq_run_buckets(struct aq_task *task, unsigned int threads, void *scratch);

/*
 * Exact sums on one axis, in the plain executor's scratch. The first two need the FPU's loops, no
 * f64, and under 2^32 - 1 rows. If they return false, they have changed only the misses.
 */
bool aq_run_doubles(struct aq_task *task, void *scratch);
bool aq_run_grouped(struct aq_task *task, void *scratch);
u64 aq_dense_size(const struct aq_task *task);
void aq_run_dense(struct aq_task *task, void *scratch);

/* From the target to the end of its last row's first byte. */
static inline u64 aq_row_starts(const struct aq_scatter *scatter)
{
	u64 extent = 1;

	for (unsigned int axis = 0; axis < scatter->axes; axis++)
		extent += (scatter->size[axis] - 1) * scatter->stride[axis];
	return extent;
}

/* threads.c */

/* How many threads a scatter may use: $ATOMICQ_CPU_THREADS, or the CPUs that we may run on. */
unsigned int aq_thread_limit(void);
void aq_task_cut(const struct aq_task *task, struct aq_task *part, u64 start, u64 count);
/* Cuts @task by position into @count parts that follow each other. */
void aq_task_slice(const struct aq_task *task, struct aq_task *parts, unsigned int count);
/* Runs each part's serial strategy, side by side, and adds their misses to @task's. */
void aq_task_fork(struct aq_task *task, struct aq_task *parts, unsigned int count);

/* choose.c */

/* Ends with NULL. The first is the plain executor. */
extern const char *const aq_cpu_strategies[];

/* The bytes of scratch that may make @command quicker, whatever its indices are. */
u64 aq_cpu_scratch_wanted(const struct aq_command *command, unsigned int threads);
/*
 * Runs the command that @exec has in hand, and returns its strategy's place in that
 * list. @scratch has those bytes, aligned to 16, or is NULL.
 */
unsigned int aq_cpu_command(struct aq_exec *exec, unsigned int threads, void *scratch);

#endif /* AQ_CPU_STRATEGY_H */
