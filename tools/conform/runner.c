// SPDX-License-Identifier: MIT
/*
 * Runs vectors on a device. A batch of one op and type is one job, in which each
 * vector has an element of its own in one table for each way of running it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/conform/conform.h"
#include "tools/value.h"

#define BATCH 4096
#define COLUMN_SIZE (BATCH * sizeof(struct atomicq_value))
#define MAX_ENGINES 8
#define MAX_REASONS 16

static const struct way {
	const char *name;
	enum atomicq_mode mode;
	bool single;
	bool old;
	bool local; /* the table is in the engine's own memory */
} ways[] = {
	{ "a single atomic", .single = true, .old = true },
	{ "an ordered scatter with old values", ATOMICQ_MODE_ORDERED, .old = true },
	{ "an ordered scatter", ATOMICQ_MODE_ORDERED, .local = true },
	{ "an unordered scatter with old values", ATOMICQ_MODE_UNORDERED, .old = true,
	  .local = true },
	{ "an unordered scatter", ATOMICQ_MODE_UNORDERED, .local = true },
};

/* The host buffer's columns. Each way has a table and then its old values. */
enum {
	COLUMN_INDEX,
	COLUMN_OPERANDS,
	COLUMN_WAYS = COLUMN_OPERANDS + 2
};
#define NR_COLUMNS (COLUMN_WAYS + 2 * ARRAY_SIZE(ways))

struct runner {
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_buffer *host, *local;
	char *memory;
	bool any_nan;
	uint64_t jobs[MAX_ENGINES][MAX_REASONS];

	struct vector **batch;
	size_t count;
	enum atomicq_op op;
	enum atomicq_type type;
	size_t width;
};

struct runner *runner_create(struct atomicq_device *device, bool any_nan)
{
	struct runner *runner = cli_calloc(1, sizeof(*runner));

	runner->any_nan = any_nan;
	cli_check(atomicq_queue_create(device, &runner->queue));
	cli_check(atomicq_cmdbuf_create(device, &runner->cmdbuf));
	cli_check(atomicq_buffer_create(device, ATOMICQ_MEMORY_HOST, NR_COLUMNS * COLUMN_SIZE,
					&runner->host));
	cli_check(atomicq_buffer_create(device, ATOMICQ_MEMORY_LOCAL, COLUMN_SIZE, &runner->local));
	cli_check(atomicq_buffer_map(runner->host, (void **)&runner->memory));
	return runner;
}

void runner_destroy(struct runner *runner)
{
	atomicq_queue_destroy(runner->queue);
	atomicq_cmdbuf_destroy(runner->cmdbuf);
	atomicq_buffer_destroy(runner->host);
	atomicq_buffer_destroy(runner->local);
	free(runner);
}

/* Columns are only as long as the batch needs, so that a ring has little to stage. */
static uint64_t cell(const struct runner *runner, size_t column, size_t i)
{
	return column * runner->count * sizeof(struct atomicq_value) + i * runner->width;
}

static size_t table_column(const struct way *way)
{
	return COLUMN_WAYS + 2 * (way - ways);
}

/* Backwards, so that a backend that ignores the index array fails. */
static size_t slot(const struct runner *runner, size_t i)
{
	return runner->count - 1 - i;
}

/* Unordered float arithmetic may be carried at higher precision, so no one result is right. */
static bool way_applies(const struct runner *runner, const struct way *way)
{
	return way->mode != ATOMICQ_MODE_UNORDERED || way->old ||
	       atomicq_type_kind(runner->type) != ATOMICQ_KIND_FLOAT ||
	       (runner->op != ATOMICQ_OP_ADD && runner->op != ATOMICQ_OP_SUB &&
		runner->op != ATOMICQ_OP_MUL && runner->op != ATOMICQ_OP_MAD);
}

static void put(struct runner *runner, size_t column, size_t i, struct atomicq_value value)
{
	value_store(runner->type, runner->memory + cell(runner, column, i), value);
}

static struct atomicq_value get(const struct runner *runner, size_t column, size_t i)
{
	return value_load(runner->type, runner->memory + cell(runner, column, i));
}

static void fill_columns(struct runner *runner)
{
	for (size_t i = 0; i < runner->count; i++) {
		const struct vector *vector = runner->batch[i];
		struct atomicq_value wrong = { ~vector->before.lo };

		((uint32_t *)runner->memory)[i] = slot(runner, i);
		put(runner, COLUMN_OPERANDS, i, vector->operand[0]);
		put(runner, COLUMN_OPERANDS + 1, i, vector->operand[1]);
		for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way++) {
			put(runner, table_column(way), slot(runner, i), vector->before);
			put(runner, table_column(way) + 1, i, wrong);
		}
	}
}

static void record_singles(struct runner *runner, const struct way *way)
{
	struct atomicq_atomic atomic = {
		.op = runner->op,
		.type = runner->type,
		.buffer = runner->host,
	};

	for (size_t i = 0; i < runner->count; i++) {
		atomic.offset = cell(runner, table_column(way), slot(runner, i));
		for (int n = 0; n < atomicq_op_operands(runner->op, runner->type); n++)
			atomic.operand[n] = runner->batch[i]->operand[n];
		cli_check(atomicq_cmdbuf_atomic(runner->cmdbuf, &atomic));
	}
}

static struct atomicq_array column_array(const struct runner *runner, size_t column)
{
	return (struct atomicq_array){ runner->host, cell(runner, column, 0) };
}

static void record_scatter(struct runner *runner, const struct way *way)
{
	struct atomicq_array table = column_array(runner, table_column(way));
	uint64_t size = runner->count * runner->width;
	struct atomicq_scatter scatter = {
		.op = runner->op,
		.type = runner->type,
		.mode = way->mode,
		.count = runner->count,
		.rows = runner->count,
		.target = way->local ? (struct atomicq_array){ runner->local } : table,
		.index = { column_array(runner, COLUMN_INDEX) },
	};

	for (int n = 0; n < atomicq_op_operands(runner->op, runner->type); n++)
		scatter.operand[n] = column_array(runner, COLUMN_OPERANDS + n);
	if (way->old)
		scatter.old = column_array(runner, table_column(way) + 1);

	if (way->local)
		cli_check(atomicq_cmdbuf_copy(runner->cmdbuf, runner->local, 0, table.buffer,
					      table.offset, size));
	cli_check(atomicq_cmdbuf_scatter(runner->cmdbuf, &scatter));
	if (way->local)
		cli_check(atomicq_cmdbuf_copy(runner->cmdbuf, table.buffer, table.offset,
					      runner->local, 0, size));
}

static bool is_nan(enum atomicq_type type, struct atomicq_value value)
{
	return atomicq_type_kind(type) == ATOMICQ_KIND_FLOAT &&
	       (value.lo & value_mask(type) / 2) > value_infinity(type);
}

static void check_way(struct runner *runner, const struct way *way, struct atomicq_job *job)
{
	for (size_t i = 0; i < runner->count; i++) {
		struct atomicq_value after = get(runner, table_column(way), slot(runner, i));
		struct atomicq_value old = get(runner, table_column(way) + 1, i);
		struct vector *vector = runner->batch[i];
		bool right = value_equal(after, vector->after) ||
			     (runner->any_nan && is_nan(runner->type, after) &&
			      is_nan(runner->type, vector->after));

		if (way->single)
			cli_check(atomicq_job_old(job, i, &old));
		if (vector->way || (right && (!way->old || value_equal(old, vector->before))))
			continue;
		vector->way = way->name;
		vector->wrong_old = right;
		vector->got = right ? old : after;
	}
}

static void run_batch(struct runner *runner)
{
	const struct atomicq_submit submit = { .flags = ATOMICQ_SUBMIT_WAIT };
	struct atomicq_status status;
	struct atomicq_job *job;
	const struct way *way;

	fill_columns(runner);
	atomicq_cmdbuf_reset(runner->cmdbuf);
	for (way = ways; way < ways + ARRAY_SIZE(ways); way++) {
		if (way->single)
			record_singles(runner, way);
		else if (way_applies(runner, way))
			record_scatter(runner, way);
	}

	cli_check(atomicq_queue_submit(runner->queue, runner->cmdbuf, &submit, &job));
	cli_check(atomicq_job_wait(job, ATOMICQ_FOREVER, &status));
	if (status.engine < MAX_ENGINES && status.reason < MAX_REASONS)
		runner->jobs[status.engine][status.reason]++;

	for (way = ways; way < ways + ARRAY_SIZE(ways); way++)
		if (way_applies(runner, way))
			check_way(runner, way, job);
	atomicq_job_destroy(job);
}

static int compare_kinds(const void *a, const void *b)
{
	const struct vector *x = *(struct vector *const *)a, *y = *(struct vector *const *)b;

	return ((int)x->op - (int)y->op) ?: (int)x->type - (int)y->type;
}

void runner_run(struct runner *runner, struct vectors *vectors)
{
	struct vector **sorted = cli_calloc(vectors->count, sizeof(struct vector *));

	for (size_t i = 0; i < vectors->count; i++)
		sorted[i] = &vectors->list[i];
	qsort(sorted, vectors->count, sizeof(struct vector *), compare_kinds);

	for (size_t i = 0; i < vectors->count; i += runner->count) {
		runner->batch = sorted + i;
		runner->op = sorted[i]->op;
		runner->type = sorted[i]->type;
		runner->width = atomicq_type_size(runner->type);
		runner->count = 1;
		while (runner->count < BATCH && i + runner->count < vectors->count &&
		       !compare_kinds(runner->batch, runner->batch + runner->count))
			runner->count++;
		run_batch(runner);
	}
	free(sorted);
}

void runner_explain(const struct runner *runner)
{
	for (int engine = 0; engine < MAX_ENGINES; engine++)
		for (int reason = 0; reason < MAX_REASONS; reason++)
			if (runner->jobs[engine][reason])
				cli_warn("%" PRIu64 " jobs ran on engine %s, reason %s",
					 runner->jobs[engine][reason],
					 atomicq_name(ATOMICQ_NAMES_ENGINE, engine),
					 atomicq_name(ATOMICQ_NAMES_REASON, reason));
}
