// SPDX-License-Identifier: MIT
/* The suites that time shapes, and their targets. python/benchmark/shapes.py draws the same ones. */
#include <stdio.h>

#include "tools/bench/bench.h"

/* The least count is this share of the greatest, and the largest table this many times it. */
#define COUNT_RANGE 1024
#define TABLE_RANGE 16
#define MAX_TABLE (1 << 30)
#define MAX_ROW 4096
#define MAX_RUN 1024
#define MAX_STRIDE 1024
#define WIDE_ROW 32

enum {
	RACY,
	RACY_UNIFORM,
	EXACT_UNIFORM,
	EXACT_CONTENDED,
	EXACT_SINGLE,
	EXACT_NARROW,
	EXACT_WIDE,
	NO_TARGET,
	CPU_EXACT,
};

static const struct goal goals[] = {
	[RACY] = { "unordered add, max and min", .ratio = 0.9, .mean_ratio = 1.5 },
	[RACY_UNIFORM] = { "unordered, 8,000 slots or more", .ratio = 1.2 },
	[EXACT_UNIFORM] = { "exact, 8,000 to 4 million slots", .ratio = 1.2 },
	[EXACT_CONTENDED] = { "exact, 1 or 256 slots", .rate = 150 },
	[EXACT_SINGLE] = { "exact, single elements", .ratio = 0.7 },
	[EXACT_NARROW] = { "exact, rows of under 32", .ratio = 0.6 },
	[EXACT_WIDE] = { "exact, rows of 32 or more", .ratio = 0.9 },
	[NO_TARGET] = { "with no target" },
	[CPU_EXACT] = { "exact f32", .ratio = CPU_EXACT_RATIO },
};

static const enum atomicq_type types[] = { ATOMICQ_F32, ATOMICQ_BF16, ATOMICQ_F16, ATOMICQ_I32 };
static const char *const spreads[] = { "uniform", "zipf", "hot", "sorted", "strided" };

/* @goal is the one that it has on cuda. */
static const struct goal *goal_for(const struct bench *bench, const struct shape *shape, int goal,
				   bool exact)
{
	if (bench->site.backend == ATOMICQ_BACKEND_CPU && exact && shape->type == ATOMICQ_F32 &&
	    shape->operands == OPERANDS_NORMAL)
		return &goals[CPU_EXACT];
	return &goals[bench->site.backend == ATOMICQ_BACKEND_CUDA ? goal : NO_TARGET];
}

static void describe(const struct shape *shape, char *text, size_t size)
{
	int length = snprintf(text, size, "%u into %ux%u", shape->count, shape->rows, shape->row);

	if (shape->parameter)
		length += snprintf(text + length, size - length, ", %s %.4g",
				   spreads[shape->spread], shape->parameter);
	if (shape->run > 1)
		length += snprintf(text + length, size - length, ", runs of %u", shape->run);
	if (shape->zeros)
		snprintf(text + length, size - length, ", %.0f%% zeros", 100 * shape->zeros);
}

static double uniform(uint64_t *state, double least, double most)
{
	return least + (most - least) * shape_fraction(cli_random(state));
}

static uint32_t log_uniform(uint64_t *state, double least, double most)
{
	return (uint32_t)lround(exp2(uniform(state, log2(least), log2(most))));
}

/* Half are single elements. Half of the rest have the powers of two that programs favour. */
static uint32_t draw_row(uint64_t *state, uint32_t most)
{
	uint32_t row = log_uniform(state, 2, most);
	uint64_t kind = cli_random(state) % 4;

	return kind < 2 ? 1 : kind == 2 ? row : 1U << lround(log2(row));
}

static double draw_parameter(uint64_t *state, enum spread spread)
{
	switch (spread) {
	case SPREAD_ZIPF:
		return uniform(state, 0.5, 1.5);
	case SPREAD_HOT:
		return uniform(state, 0.01, 0.9);
	case SPREAD_STRIDED:
		return cli_random(state) % 2 ? 1 : log_uniform(state, 2, MAX_STRIDE);
	default:
		return 0;
	}
}

/* Shape @number of a seed is the same however many are drawn. */
static struct shape draw_shape(uint64_t seed, uint64_t number, uint64_t most)
{
	uint64_t state = cli_random(&seed) + number;
	struct shape shape = { .seed = cli_random(&state) };
	uint32_t elements, table;

	state = shape.seed;
	elements = log_uniform(&state, fmax((double)most / COUNT_RANGE, MIN_COUNT), most);
	table = log_uniform(&state, 1, fmin(most * TABLE_RANGE, MAX_TABLE));
	shape.type = types[cli_random(&state) % ARRAY_SIZE(types)];
	shape.row = draw_row(&state, fmin(MAX_ROW, elements / 4.0));
	shape.count = elements / shape.row;
	shape.rows = table / shape.row ?: 1;
	shape.spread = cli_random(&state) % NR_SPREADS;
	shape.parameter = draw_parameter(&state, shape.spread);
	shape.run = cli_random(&state) % 4 ? 1 : log_uniform(&state, 2, MAX_RUN);
	shape.zeros = cli_random(&state) % 4 ? 0 : uniform(&state, 0.1, 0.9);
	return shape;
}

void suite_random(struct bench *bench)
{
	static const enum atomicq_op ops[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_MAX, ATOMICQ_OP_MIN };
	struct stage stage = { &bench->site };

	for (unsigned int number = 0; number < bench->shapes; number++) {
		const struct shape shape = draw_shape(bench->seed, number, bench_elements(bench));
		int exact = shape.row == 1	 ? EXACT_SINGLE :
			    shape.row < WIDE_ROW ? EXACT_NARROW :
						   EXACT_WIDE;
		struct contest contest = {
			.shape = &shape,
			.unordered = goal_for(bench, &shape, RACY, false),
			.exact = goal_for(bench, &shape, exact, true),
		};

		snprintf(contest.name, sizeof(contest.name), "%s#%u", spreads[shape.spread],
			 number);
		describe(&shape, contest.description, sizeof(contest.description));
		for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
			contest.op = ops[i];
			contest_run(bench, &stage, &contest);
		}
	}
	stage_free(&stage);
}

static struct shape uniform_shape(const struct bench *bench, uint64_t *state,
				  enum atomicq_type type, uint32_t rows, uint32_t row)
{
	return (struct shape){
		.seed = cli_random(state),
		.type = type,
		.count = bench_elements(bench) / row,
		.rows = rows,
		.row = row,
		.run = 1,
	};
}

void suite_uniform(struct bench *bench)
{
	static const uint32_t sizes[] = { 1,	  256,	   8000,    20000,   50000,
					  200000, 1000000, 4000000, 8000000, 16000000 };
	struct stage stage = { &bench->site };
	uint64_t state = bench->seed;

	for (size_t i = 0; i < ARRAY_SIZE(types) * ARRAY_SIZE(sizes); i++) {
		const uint32_t rows = sizes[i % ARRAY_SIZE(sizes)];
		const struct shape shape =
			uniform_shape(bench, &state, types[i / ARRAY_SIZE(sizes)], rows, 1);
		int racy = rows < 8000 ? NO_TARGET : RACY_UNIFORM;
		int exact = rows < 8000	    ? EXACT_CONTENDED :
			    rows <= 4000000 ? EXACT_UNIFORM :
					      EXACT_SINGLE;
		struct contest contest = {
			.shape = &shape,
			.op = ATOMICQ_OP_ADD,
			.unordered = goal_for(bench, &shape, racy, false),
			.exact = goal_for(bench, &shape, exact, true),
		};

		snprintf(contest.name, sizeof(contest.name), "%u", rows);
		contest_run(bench, &stage, &contest);
	}
	stage_free(&stage);
}

void suite_operands(struct bench *bench)
{
	static const char *const names[] = { "normal", "wide", "cancel", "special", "wide-cancel" };
	static const uint32_t tables[][2] = {
		{ 1, 1 }, { 256, 1 }, { 1 << 20, 1 }, { 1 << 14, 64 }
	};
	struct stage stage = { &bench->site };
	uint64_t state = bench->seed;

	for (size_t i = 0; i < ARRAY_SIZE(types) * ARRAY_SIZE(tables); i++) {
		const enum atomicq_type type = types[i / ARRAY_SIZE(tables)];
		const uint32_t *table = tables[i % ARRAY_SIZE(tables)];

		for (size_t operands = 0; operands < ARRAY_SIZE(names); operands++) {
			struct shape shape = uniform_shape(bench, &state, type, table[0], table[1]);
			struct contest contest = { .shape = &shape, .op = ATOMICQ_OP_ADD };

			shape.operands = operands;
			shape.count -= shape.count % 2;
			contest.exact = goal_for(bench, &shape, NO_TARGET, true);
			snprintf(contest.name, sizeof(contest.name), "%s", names[operands]);
			describe(&shape, contest.description, sizeof(contest.description));
			contest_run(bench, &stage, &contest);
		}
	}
	stage_free(&stage);
}
