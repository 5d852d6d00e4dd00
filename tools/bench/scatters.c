// SPDX-License-Identifier: MIT
/* The suites that time scatters, and their targets. */
#include "tools/bench/bench.h"

#define ROW 128
#define SMALLEST_SIZE (1 << 10)
#define FLOOR_ELEMENTS (1 << 20)

/* In G elements a second, on a GPU. */
#define FLOOR_RATE 0.1
#define SERIAL_FLOOR_RATE 0.03
/* As a multiple of a plain C loop. */
#define CPU_RATIO 0.8

#define WORK(op, type, mode, old)                                            \
	{                                                                    \
		ATOMICQ_OP_##op, ATOMICQ_##type, ATOMICQ_MODE_##mode, old, 1 \
	}

/* As multiples of plain CUDA, for each main pattern. */
static const double combining[] = { 100, 20, 5, 1, 1.8 };
static const double swapping[] = { 10, 3, 2, 1, 1 };
/* Of plain OpenCL. */
static const double opencl_combining[] = { 20, 20, 3, 0.9, 0 };
/* Of the cuda backend, for opencl's ordered and exact f32 sums. */
#define OPENCL_SUM_RATIO 0.25

static const struct entry {
	struct work work;
	const double *gpu_ratios;
	double gpu_rate;
	double cpu_ratio;
} table[] = {
	{ WORK(ADD, U32, UNORDERED, false), combining },
	{ WORK(ADD, I64, UNORDERED, false), combining },
	{ WORK(ADD, F32, UNORDERED, false), combining },
	{ WORK(ADD, F64, UNORDERED, false), combining },
	{ WORK(ADD, F16, UNORDERED, false), combining },
	{ WORK(ADD, BF16, UNORDERED, false), combining },
	{ WORK(MAX, I32, UNORDERED, false), combining },
	{ WORK(MAX, F32, UNORDERED, false) },
	{ WORK(MAXIMUM, F32, UNORDERED, false) },
	{ WORK(MAXIMUM, BF16, UNORDERED, false) },
	{ WORK(EXCHANGE, U32, UNORDERED, true), swapping },
	{ WORK(EXCHANGE, U64, UNORDERED, true), swapping },
	{ WORK(CMPSWAP, U32, UNORDERED, true), swapping },
	{ WORK(CMPSWAP, U64, UNORDERED, true), swapping },
	{ WORK(ADD, I8, UNORDERED, false) },
	{ WORK(MUL, F32, UNORDERED, false) },
	{ WORK(ADD, I32, UNORDERED, true), .gpu_rate = 15 },
	{ WORK(ADD, I32, ORDERED, true), .gpu_rate = 5 },
	{ WORK(ADD, I32, ORDERED, false), .cpu_ratio = CPU_RATIO },
	{ WORK(ADD, F32, ORDERED, false), .cpu_ratio = CPU_RATIO },
	{ WORK(ADD, F32, EXACT, false), .cpu_ratio = CPU_EXACT_RATIO },
	{ WORK(ADD, BF16, ORDERED, false) },
	{ WORK(ADD, BF16, EXACT, false) },
};

static bool on_cuda(const struct bench *bench)
{
	return bench->site.backend == ATOMICQ_BACKEND_CUDA;
}

static double opencl_target(const struct work *work, int pattern)
{
	if (work->mode == ATOMICQ_MODE_UNORDERED)
		return pattern < NR_MAIN_PATTERNS ? opencl_combining[pattern] : 0;
	return work->type == ATOMICQ_F32 ? OPENCL_SUM_RATIO : 0;
}

static struct measurement plan(const struct bench *bench, struct work work, int pattern)
{
	return (struct measurement){
		.work = work,
		.pattern = &patterns[pattern],
		.elements = bench_elements(bench),
		.repeat = bench->repeat,
		.with_peer = true,
	};
}

/* Without a GPU, gigabytes of table take so long to reset that they must be asked for. */
static bool wanted(const struct bench *bench, int pattern)
{
	return pattern != UNIFORM256M || bench_on_own_gpu(bench) || bench->patterns;
}

void suite_scatter(struct bench *bench)
{
	for (const struct entry *entry = table; entry < table + ARRAY_SIZE(table); entry++) {
		for (int pattern = 0; pattern < NR_PATTERNS; pattern++) {
			struct measurement measurement = plan(bench, entry->work, pattern);

			if (on_cuda(bench) && entry->gpu_ratios && pattern < NR_MAIN_PATTERNS)
				measurement.target_ratio = entry->gpu_ratios[pattern];
			if (on_cuda(bench))
				measurement.target_rate = entry->gpu_rate;
			if (bench->site.opencl && bench_on_own_gpu(bench))
				measurement.target_ratio = opencl_target(&entry->work, pattern);
			if (bench->site.backend == ATOMICQ_BACKEND_CPU)
				measurement.target_ratio = entry->cpu_ratio;
			if (wanted(bench, pattern))
				measure_scatter(bench, &measurement);
		}
	}
}

void suite_rows(struct bench *bench)
{
	static const struct work works[] = {
		WORK(ADD, F32, UNORDERED, false), WORK(ADD, F32, ORDERED, false),
		WORK(ADD, F32, EXACT, false),	  WORK(ADD, BF16, UNORDERED, false),
		WORK(ADD, BF16, ORDERED, false),
	};

	for (size_t i = 0; i < ARRAY_SIZE(works); i++) {
		for (int pattern = ONE; pattern <= UNIFORM1M; pattern++) {
			struct measurement measurement = plan(bench, works[i], pattern);

			measurement.work.row = ROW;
			if (bench->site.backend == ATOMICQ_BACKEND_CPU &&
			    works[i].mode == ATOMICQ_MODE_EXACT)
				measurement.target_ratio = CPU_EXACT_RATIO;
			measure_scatter(bench, &measurement);
		}
	}
}

void suite_sizes(struct bench *bench)
{
	static const struct work works[] = {
		WORK(ADD, F32, UNORDERED, false),
		WORK(ADD, F32, ORDERED, false),
	};

	for (size_t i = 0; i < ARRAY_SIZE(works); i++) {
		for (int pattern = BINS256; pattern <= UNIFORM1M; pattern++) {
			struct measurement measurement = plan(bench, works[i], pattern);
			uint64_t largest = measurement.elements;

			for (uint64_t size = SMALLEST_SIZE; size <= largest; size *= 4) {
				measurement.elements = size;
				measure_scatter(bench, &measurement);
			}
		}
	}
}

static void measure_floor(struct bench *bench, struct work work)
{
	for (int pattern = 0; pattern < NR_MAIN_PATTERNS; pattern++) {
		struct measurement measurement = plan(bench, work, pattern);

		measurement.elements = bench->count ?: FLOOR_ELEMENTS;
		measurement.repeat = 1;
		measurement.with_peer = false;
		/* Only on one slot can every element have to wait for the one before. */
		if (on_cuda(bench))
			measurement.target_rate = pattern == ONE ? SERIAL_FLOOR_RATE : FLOOR_RATE;
		if (wanted(bench, pattern))
			measure_scatter(bench, &measurement);
	}
}

void suite_floor(struct bench *bench)
{
	/* By type first, since works of one type can share their operands. */
	for (int type = 0; atomicq_name(ATOMICQ_NAMES_TYPE, type); type++) {
		for (int op = 0; atomicq_name(ATOMICQ_NAMES_OP, op); op++) {
			if (atomicq_op_operands(op, type) < 0)
				continue;
			for (int mode = ATOMICQ_MODE_ORDERED; mode <= ATOMICQ_MODE_UNORDERED;
			     mode++) {
				measure_floor(bench, (struct work){ op, type, mode, true, 1 });
				if (op != ATOMICQ_OP_LOAD)
					measure_floor(bench,
						      (struct work){ op, type, mode, false, 1 });
			}
			if (op == ATOMICQ_OP_ADD && atomicq_type_kind(type) == ATOMICQ_KIND_FLOAT)
				measure_floor(bench, (struct work){ op, type, ATOMICQ_MODE_EXACT,
								    false, 1 });
		}
	}
}
