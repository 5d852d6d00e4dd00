// SPDX-License-Identifier: MIT
/* The one place that picks a strategy for a command. */
#include "lib/cpu/strategy.h"

enum strategy {
	PLAIN,
	FLAT,
	BATCHED,
	LINEAR,
	WIDENED,
	SLICES,
	OWNERS,
	TABLES,
	BUCKETS,
	DOUBLES,
	DENSE,
	GROUPED
};

const char *const aq_cpu_strategies[] = {
	[PLAIN] = "plain",
	[FLAT] = "flat",
	[BATCHED] = "batched",
	[LINEAR] = "linear",
	[WIDENED] = "widened",
	[SLICES] = "slices",
	[OWNERS] = "owners",
	[TABLES] = "tables",
	[BUCKETS] = "buckets",
	[DOUBLES] = "doubles",
	[DENSE] = "dense",
	[GROUPED] = "grouped",
	NULL,
};

/* Elements. Fewer are done sooner than a strategy is set up. */
#define MIN_TUNED 16
/* Bytes of target that caches are unlikely to hold. */
#define LARGE_TARGET (16 << 20)
/* Bytes of one thread's table. */
#define MAX_TABLE (8 << 20)
/* Elements whose f32 copies a core's own cache holds. */
#define MAX_WIDENED (1 << 16)
/* Filling buckets about doubles the work, so fewer threads would gain little. */
#define MIN_BUCKET_THREADS 4
/* Bytes of target. A smaller one stays in a core's own cache, where one thread is quick. */
#define MIN_BUCKET_TARGET (2 << 20)
#define CACHE_LINE 64
#define SAMPLES 256

/* Whether most indices name a row that is neither near the one before nor a popular one. */
static bool misses_cache(const struct aq_scatter *scatter)
{
	u64 seen[SAMPLES] = { 0 }, gap = scatter->count / SAMPLES;
	unsigned int far = 0;

	if (gap < 16 || aq_row_starts(scatter) < LARGE_TARGET)
		return false;
	for (unsigned int n = 0; n < SAMPLES; n++) {
		u64 page = aq_scatter_locate(scatter, n * gap + 1) >> 12;
		u64 *slot = &seen[(page * 0x9e3779b97f4a7c15ULL >> 32) % SAMPLES];

		far += page != *slot && page != aq_scatter_locate(scatter, n * gap) >> 12;
		*slot = page;
	}
	return far > SAMPLES * 3 / 4;
}

static bool tight_target(const struct aq_task *task)
{
	const struct aq_scatter *scatter = &task->scatter;
	unsigned int size = aq_type_size(task->type);

	return scatter->axes == 1 && scatter->stride[0] == scatter->row * size &&
	       (scatter->row == 1 || scatter->step == size);
}

static enum strategy choose_serial(const struct aq_task *task)
{
	const struct aq_scatter *scatter = &task->scatter;
	const struct aq_array *index = &scatter->index[0];

	if (scatter->row > 1 || scatter->mask.address || scatter->source.address)
		return BATCHED;
	if (!index->address)
		return scatter->count <= scatter->size[0] ? LINEAR : BATCHED;
	if (scatter->old.address || !tight_target(task) ||
	    index->stride != aq_index_size(scatter->index_type[0]))
		return BATCHED;
	return FLAT;
}

static bool flat_with_words(const struct aq_task *task)
{
	return choose_serial(task) == FLAT && task->scatter.index[0].stride >= sizeof(u32);
}

/* Widening the target must be little beside the work. */
static bool worth_widening(const struct aq_task *task)
{
	const struct aq_scatter *scatter = &task->scatter;

	return flat_with_words(task) && task->op == ATOMICQ_OP_ADD &&
	       aq_type_in(task->type, AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32)) &&
	       scatter->operand[0].stride == aq_type_size(task->type) &&
	       scatter->size[0] <= MAX_WIDENED && scatter->size[0] * 16 <= scatter->count;
}

/* An integer op takes less time than putting it in a bucket does. */
static bool suits_buckets(const struct aq_task *task, unsigned int threads)
{
	const u64 rows = task->scatter.size[0];

	return flat_with_words(task) && task->op != ATOMICQ_OP_MAD &&
	       aq_fpu_loops(task->op, task->type) && threads >= MIN_BUCKET_THREADS &&
	       rows <= INT32_MAX && rows * aq_type_size(task->type) >= MIN_BUCKET_TARGET;
}

/* Each table is started and folded by one thread, so it must be small beside the work. */
static bool suits_tables(const struct aq_task *task, unsigned int threads)
{
	const struct aq_scatter *scatter = &task->scatter;

	return threads > 1 && scatter->index[0].address && aq_op_commutes(task->op, task->type) &&
	       !scatter->old.address && tight_target(task) &&
	       scatter->size[0] * scatter->stride[0] <= MAX_TABLE &&
	       scatter->size[0] * threads * 8 <= scatter->count;
}

/* Owners would fight over the cache lines of single old values. */
static bool suits_owners(const struct aq_task *task)
{
	const struct aq_scatter *scatter = &task->scatter;

	return scatter->row * aq_type_size(task->type) >= 2 * CACHE_LINE ||
	       (!scatter->old.address && misses_cache(scatter));
}

static unsigned int threads_for(const struct aq_scatter *scatter, unsigned int limit)
{
	return aq_min(aq_min(limit, scatter->count * scatter->row / AQ_MIN_PER_THREAD),
		      scatter->count);
}

static enum strategy run_tuned(struct aq_task *task, unsigned int threads, void *scratch)
{
	enum strategy serial = choose_serial(task);

	task->serial = serial == FLAT	? aq_run_flat :
		       serial == LINEAR ? aq_run_linear :
					  aq_run_batched;
	if (threads > 1 && (!task->scatter.index[0].address || !aq_op_writes(task->op))) {
		aq_run_slices(task, threads);
		return SLICES;
	}
	if (scratch && suits_tables(task, threads)) {
		aq_run_tables(task, threads, scratch);
		return TABLES;
	}
	if (threads > 1 && suits_owners(task)) {
		aq_run_owners(task, threads);
		return OWNERS;
	}
	if (scratch && suits_buckets(task, threads) && aq_buckets_are_even(task, threads)) {
		aq_run_buckets(task, threads, scratch);
		return BUCKETS;
	}
	if (scratch && worth_widening(task) && aq_run_widened(task, scratch))
		return WIDENED;
	task->serial(task);
	return serial;
}

static bool is_tuned(const struct aq_command *command)
{
	return command->kind == ATOMICQ_PKT_SCATTER && command->op.scope != ATOMICQ_SCOPE_SYSTEM &&
	       command->scatter.count * command->scatter.row >= MIN_TUNED &&
	       command->scatter.size[0];
}

static void start_task(struct aq_task *task, const struct aq_command *command)
{
	*task = (struct aq_task){
		.scatter = command->scatter,
		.op = command->op.op,
		.type = command->op.type,
		.own_start = command->scatter.target,
		.own_size = ~0ULL,
	};
	for (unsigned int n = 0; n < AQ_COUNT(task->scatter.operand); n++)
		if (!task->scatter.operand[n].address)
			task->scatter.operand[n].address =
				aq_address(&command->scatter.constant[n]);
	task->loops = aq_integer_loops(task->op, task->type) ?: aq_fpu_loops(task->op, task->type);
}

u64 aq_cpu_scratch_wanted(const struct aq_command *command, unsigned int threads)
{
	struct aq_task task;

	if (!is_tuned(command) || command->op.mode == ATOMICQ_MODE_EXACT)
		return 0;
	start_task(&task, command);
	threads = threads_for(&task.scatter, threads);
	if (!task.loops)
		return 0;
	if (suits_tables(&task, threads))
		return aq_tables_size(&task, threads);
	if (suits_buckets(&task, threads))
		return aq_buckets_size(&task, threads);
	return worth_widening(&task) ? task.scatter.size[0] * sizeof(float) : 0;
}

static enum strategy run_exact(struct aq_task *task, void *scratch)
{
	const struct aq_scatter *scatter = &task->scatter;
	const bool in_f64 = task->loops && task->type != ATOMICQ_F64 &&
			    scatter->size[0] < UINT32_MAX;

	if (scatter->axes > 1)
		return PLAIN;
	if (in_f64 && aq_run_doubles(task, scratch))
		return DOUBLES;
	task->misses = (struct aq_misses){ 0 };
	if (task->op == ATOMICQ_OP_ADD && !scatter->source.address &&
	    aq_dense_size(task) <= scatter->count * AQ_EXACT_BYTES_PER_INDEX) {
		aq_run_dense(task, scratch);
		return DENSE;
	}
	return in_f64 && aq_run_grouped(task, scratch) ? GROUPED : PLAIN;
}

/* Returns PLAIN, having done nothing, if no strategy suits. */
static enum strategy run_scatter(struct aq_exec *exec, unsigned int threads, void *scratch)
{
	const unsigned int saved = aq_fpu_begin();
	enum strategy strategy = PLAIN;
	struct aq_task task;

	start_task(&task, &exec->command);
	if (exec->command.op.mode == ATOMICQ_MODE_EXACT)
		strategy = run_exact(&task, exec->scratch);
	else if (task.loops)
		strategy = run_tuned(&task, threads_for(&task.scatter, threads), scratch);
	aq_fpu_end(saved);
	if (task.misses.count)
		aq_exec_miss(exec, task.misses.first, task.misses.count);
	return strategy;
}

unsigned int aq_cpu_command(struct aq_exec *exec, unsigned int threads, void *scratch)
{
	enum strategy strategy = PLAIN;
	u64 budget = AQ_NO_BUDGET;

	if (is_tuned(&exec->command))
		strategy = run_scatter(exec, threads, scratch);
	while (strategy == PLAIN && !aq_exec_command(exec, &budget))
		continue;
	return strategy;
}
