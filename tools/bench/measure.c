// SPDX-License-Identifier: MIT
/* Times one scatter, and its peer on the same data. */
#include <stdio.h>
#include <string.h>

#include "tools/bench/bench.h"

/* Counts are tried in steps of this, from PROBE_ELEMENTS up, so that a slow run is foreseen. */
#define PROBE_FACTOR 16
#define PROBE_ELEMENTS (1 << 14)
/* Runs that take this long are repeated only twice: their noise is small. */
#define SLOW_SECONDS 0.03
#define SLOW_REPEAT 2

/* A scatter on one site, by the library or by that site's plain peer. */
struct trial {
	const struct measurement *measurement;
	struct site *site;
	bool plain;
	const struct indices *indices;
	char strategy[STRATEGY_SIZE];
};

double measure_job(struct site *site, struct atomicq_cmdbuf *cmdbuf, struct atomicq_job **job)
{
	const struct atomicq_submit submit = { .flags = ATOMICQ_SUBMIT_WAIT };
	double start = cli_now();

	cli_check(atomicq_queue_submit(site->queue, cmdbuf, &submit, job));
	cli_check(atomicq_job_wait(*job, ATOMICQ_FOREVER, NULL));
	return cli_now() - start;
}

static void *handle_of(const struct block *block)
{
	return block->cl_mem ?: block->pointer;
}

const char *measure_plain_name(const struct site *site)
{
	if (site->cuda)
		return "plain CUDA";
	if (site->opencl && site->gpu)
		return "plain OpenCL";
	return site->backend == ATOMICQ_BACKEND_CPU ? "plain C" : NULL;
}

double measure_plain(const struct site *site, const struct run *run, bool packed)
{
	const struct work *work = &run->work;
	const struct peer_scatter scatter = {
		.op = work->op,
		.type = work->type,
		.index_size = site->index_size,
		.row = work->row,
		.count = run->count,
		.target = handle_of(&site->table),
		.index = handle_of(run->index),
		.operand = { handle_of(&site->operand[0]), handle_of(&site->operand[1]) },
		.old = work->old ? handle_of(&site->old) : NULL,
		.packed = packed,
	};
	double start = cli_now();

	if (packed && !site->cuda)
		return -1;
	if (site->cuda	 ? site_check(site, site->cuda->scatter(&scatter)) :
	    site->opencl ? site_check(site, site->opencl->scatter(&scatter)) :
			   peer_loop(&scatter))
		return -1;
	return cli_now() - start;
}

static void name_strategies(char *strategy, struct atomicq_job *job)
{
	size_t length = 0;
	const char *name;

	for (unsigned int n = 0; length < STRATEGY_SIZE; n++) {
		name = atomicq_job_strategy(job, n);
		if (!name)
			break;
		length += snprintf(strategy + length, STRATEGY_SIZE - length, "%s%s", n ? "," : "",
				   name);
	}
}

double measure_library(struct site *site, const struct run *run, char *strategy)
{
	const struct work *work = &run->work;
	struct atomicq_scatter scatter = {
		.op = work->op,
		.type = work->type,
		.mode = work->mode,
		.count = run->count,
		.row = work->row,
		.target = { site->table.buffer },
		.rows = run->rows,
		.index = { { run->index->buffer } },
		.index_type = { site->index_size == 8 ? ATOMICQ_INDEX_I64 : ATOMICQ_INDEX_U32 },
		.old = { work->old ? site->old.buffer : NULL },
	};
	struct atomicq_job *job;
	double seconds;

	for (int n = 0; n < work_operands(work); n++)
		scatter.operand[n].buffer = site->operand[n].buffer;
	cli_check(atomicq_cmdbuf_scatter(site->cmdbuf, &scatter));
	seconds = measure_job(site, site->cmdbuf, &job);
	name_strategies(strategy, job);
	atomicq_job_destroy(job);
	atomicq_cmdbuf_reset(site->cmdbuf);
	return seconds;
}

static uint64_t table_size(const struct measurement *measurement)
{
	return (uint64_t)measurement->pattern->slots * measurement->work.row *
	       atomicq_type_size(measurement->work.type);
}

static double run(struct trial *trial)
{
	const struct work *work = &trial->measurement->work;
	const struct indices *indices = trial->indices;
	const struct run run = { *work, &indices->index, indices->count, indices->pattern->slots };

	site_fill(trial->site, &trial->site->table, table_size(trial->measurement), work->type,
		  work_initial(work));
	return trial->plain ? measure_plain(trial->site, &run, false) :
			      measure_library(trial->site, &run, trial->strategy);
}

static void prepare(const struct trial *trial)
{
	const struct measurement *measurement = trial->measurement;
	const struct work *work = &measurement->work;
	uint64_t size = measurement->elements * atomicq_type_size(work->type);
	struct site *site = trial->site;

	site_reserve(site, &site->table, table_size(measurement));
	site_load_operands(site, work, measurement->elements);
	if (work->old) {
		site_reserve(site, &site->old, size);
		/* Otherwise an earlier run's old values could pass for this one's. */
		site_fill(site, &site->old, size, ATOMICQ_U8, (struct atomicq_value){ 0xa5 });
	}
}

/* Settles on the largest count that is within the time limit, and warms up at it. */
static double probe(const struct bench *bench, struct trial *trial)
{
	const struct measurement *measurement = trial->measurement;
	uint64_t share = 1;

	while (measurement->elements / share / PROBE_FACTOR >= PROBE_ELEMENTS)
		share *= PROBE_FACTOR;
	for (;; share /= PROBE_FACTOR) {
		double seconds;

		trial->indices =
			site_indices(trial->site, measurement->pattern,
				     measurement->elements / share / measurement->work.row);
		seconds = run(trial);
		/* A first run may have paid for loading code, or for scratch. */
		if (share > 1 && seconds * PROBE_FACTOR > bench->limit)
			seconds = run(trial);
		if (share == 1 || seconds < 0 || seconds * PROBE_FACTOR > bench->limit)
			return seconds;
	}
}

static void keep_evidence(struct bench *bench, const struct trial *trial)
{
	const struct indices *indices = trial->indices;
	struct site *site = trial->site;
	struct evidence evidence = { .work = trial->measurement->work, .sample = &indices->sample };

	evidence.table = site_gather(site, &site->table, &evidence.work, &indices->sample_slots,
				     indices->sample.nr_slots);
	if (evidence.work.old)
		evidence.old = site_gather(site, &site->old, &evidence.work,
					   &indices->sample_positions,
					   indices->sample.nr_positions);
	results_defer_check(bench, &evidence);
}

/* Returns G elements a second, and how many it ran; or 0 if there is no such peer. */
static double rate(struct bench *bench, struct trial *trial, uint64_t *elements)
{
	int repeat = trial->measurement->repeat;
	double seconds[MAX_REPEAT], warm_up;

	prepare(trial);
	warm_up = probe(bench, trial);
	if (warm_up < 0)
		return 0;
	for (int i = 0; i < repeat; i++) {
		seconds[i] = run(trial);
		if (i + 1 == SLOW_REPEAT && warm_up > SLOW_SECONDS && seconds[0] > SLOW_SECONDS) {
			seconds[i + 1] = warm_up;
			repeat = SLOW_REPEAT + 1;
			break;
		}
	}
	keep_evidence(bench, trial);
	*elements = trial->indices->count * trial->measurement->work.row;
	return *elements / bench_quantile(seconds, repeat, 0.5) * 1e-9;
}

static void measure_peer(struct bench *bench, const struct measurement *measurement,
			 struct result *result)
{
	struct measurement own = *measurement;
	struct trial trial = { .measurement = &own, .site = &bench->site, .plain = true };
	const char *name = measure_plain_name(&bench->site);

	if (bench->site.backend == ATOMICQ_BACKEND_KERNEL) {
		name = "cpu backend";
		trial.site = &bench->cpu;
		trial.plain = false;
	} else if (bench->cuda.device && measurement->work.mode != ATOMICQ_MODE_UNORDERED) {
		name = "cuda backend";
		trial.site = &bench->cuda;
		trial.plain = false;
	} else if (!name || (bench->site.backend != ATOMICQ_BACKEND_CPU &&
			     measurement->work.mode != ATOMICQ_MODE_UNORDERED)) {
		return;
	}
	/* The plain loop's sums are ordered ones, and are checked as such. */
	if (trial.plain && measurement->work.mode == ATOMICQ_MODE_EXACT)
		own.work.mode = ATOMICQ_MODE_ORDERED;
	result->peer_value = rate(bench, &trial, &result->peer_count);
	if (result->peer_value) {
		result->peer = name;
		result->target_ratio = measurement->target_ratio;
	}
}

/* What has to be read or written once, however the table is treated. */
static double bytes_each(const struct work *work, unsigned int index_size)
{
	return (double)index_size / work->row +
	       (work_operands(work) + work->old) * atomicq_type_size(work->type);
}

void measure_scatter(struct bench *bench, const struct measurement *measurement)
{
	const struct work *work = &measurement->work;
	struct trial trial = { .measurement = measurement, .site = &bench->site };
	struct result named = {
		.unit = "G/s",
		.target_value = measurement->target_rate,
	};
	struct result *result;

	snprintf(named.work, sizeof(named.work), "%s.%s/%s%s",
		 atomicq_name(ATOMICQ_NAMES_OP, work->op),
		 atomicq_name(ATOMICQ_NAMES_TYPE, work->type),
		 atomicq_name(ATOMICQ_NAMES_MODE, work->mode), work->old ? "+old" : "");
	snprintf(named.variant, sizeof(named.variant), "%s", measurement->pattern->name);
	if (!bench_selects(bench->works, named.work) ||
	    !bench_selects(bench->patterns, named.variant))
		return;

	result = results_add(bench, &named);
	result->value = rate(bench, &trial, &result->count);
	memcpy(result->strategy, trial.strategy, sizeof(result->strategy));
	if (bench->bandwidth)
		result->bandwidth_share = result->value * 1e9 *
					  bytes_each(work, bench->site.index_size) /
					  bench->bandwidth;
	if (atomicq_device_scratch(bench->site.device, &result->scratch))
		result->scratch = 0;
	if (measurement->with_peer)
		measure_peer(bench, measurement, result);
}
