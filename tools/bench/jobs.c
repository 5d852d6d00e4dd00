// SPDX-License-Identifier: MIT
/* The suites that time something other than a scatter: copies, single ops, and doing nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tools/bench/bench.h"
#include "tools/value.h"

#define MIXED_OPS 65536
#define SMALL_JOBS 20000
#define PAUSES 15
#define PAUSE_US 20000
#define IDLE_US 1000000

/* Past every cache, unless --count asks for a short run. */
static uint64_t large_size(const struct bench *bench)
{
	if (bench->count)
		return bench->count * 16;
	return bench->site.backend == ATOMICQ_BACKEND_CUDA ? 1 << 30 : 1 << 27;
}

static double time_copy(struct site *site, bool plain, uint64_t size)
{
	char *memory = site->table.pointer;
	double seconds = cli_now();
	struct atomicq_job *job;

	if (plain && site->cuda)
		site_check(site, site->cuda->copy(memory + size, memory, size));
	else if (plain)
		memcpy(memory + size, memory, size);
	if (plain)
		return cli_now() - seconds;

	cli_check(atomicq_cmdbuf_copy(site->cmdbuf, site->table.buffer, size, site->table.buffer, 0,
				      size));
	seconds = measure_job(site, site->cmdbuf, &job);
	atomicq_job_destroy(job);
	atomicq_cmdbuf_reset(site->cmdbuf);
	return seconds;
}

static double copy_rate(struct bench *bench, bool plain, struct result *result)
{
	struct site *site = &bench->site;
	uint64_t size = result->count;
	double seconds[MAX_REPEAT];
	uint8_t last;

	site_reserve(site, &site->table, 2 * size);
	site_fill(site, &site->table, 2 * size, ATOMICQ_U8, (struct atomicq_value){ 0 });
	site_fill(site, &site->table, size, ATOMICQ_U8, (struct atomicq_value){ 1 });
	for (int i = 0; i < bench->repeat; i++)
		seconds[i] = time_copy(site, plain, size);
	cli_check(atomicq_buffer_read(site->table.buffer, 2 * size - 1, &last, 1));
	result->wrong |= last != 1;
	return 2.0 * size / bench_quantile(seconds, bench->repeat, 0.5) * 1e-9;
}

void suite_copy(struct bench *bench)
{
	struct result result = { "copy", "read+write", "GB/s", .count = large_size(bench) };

	result.value = copy_rate(bench, false, &result);
	if (bench->site.table.pointer) {
		result.peer = bench->site.cuda ? "cudaMemcpy" : "memcpy";
		result.peer_count = result.count;
		result.peer_value = copy_rate(bench, true, &result);
	}
	bench->bandwidth =
		1e9 * (result.peer_value > result.value ? result.peer_value : result.value);
	results_add(bench, &result);
}

static int count_names(enum atomicq_names names)
{
	int count = 1;

	while (atomicq_name(names, count))
		count++;
	return count;
}

/* What the single atomics of a job have in common. */
enum likeness {
	MIXED,
	ONE_WORD,
	ONE_COUNTER,
	NR_LIKENESSES
};

static void draw_atomics(struct atomicq_atomic *atomics, uint64_t size, enum likeness likeness)
{
	int ops = count_names(ATOMICQ_NAMES_OP), types = count_names(ATOMICQ_NAMES_TYPE);
	uint64_t seed = 1;

	for (struct atomicq_atomic *a = atomics; a < atomics + MIXED_OPS; a++) {
		do {
			a->op = likeness == ONE_COUNTER ? ATOMICQ_OP_ADD : cli_random(&seed) % ops;
			a->type = likeness == MIXED ? cli_random(&seed) % types : ATOMICQ_U32;
		} while (atomicq_op_operands(a->op, a->type) < 0);
		a->offset = cli_random(&seed) % size & -(uint64_t)atomicq_type_size(a->type);
		for (int n = 0; n < atomicq_op_operands(a->op, a->type); n++)
			a->operand[n].lo = cli_random(&seed);
	}
}

/* The next job's old values show what this one left in memory. */
static bool check_mixed(const struct atomicq_atomic *atomics, char *shadow, struct atomicq_job *job)
{
	bool right = true;

	for (int i = 0; i < MIXED_OPS; i++) {
		const struct atomicq_atomic *a = &atomics[i];
		struct atomicq_value expected, old;

		cli_check(atomicq_apply(a->op, a->type, shadow + a->offset, a->operand[0],
					a->operand[1], ATOMICQ_ORDER_RELAXED, &expected));
		cli_check(atomicq_job_old(job, i, &old));
		right = right && value_equal(old, expected);
	}
	return right;
}

static double mixed_rate(struct bench *bench, struct site *site, enum likeness likeness,
			 struct result *result)
{
	struct atomicq_atomic *atomics = cli_calloc(MIXED_OPS, sizeof(*atomics));
	uint64_t size = likeness == MIXED ? large_size(bench) : sizeof(uint32_t);
	char *shadow = cli_calloc(size, 1);
	double seconds[MAX_REPEAT + 1];

	site_reserve(site, &site->table, size);
	site_fill(site, &site->table, size, ATOMICQ_U8, (struct atomicq_value){ 0 });
	draw_atomics(atomics, size, likeness);
	for (int i = 0; i < MIXED_OPS; i++) {
		atomics[i].buffer = site->table.buffer;
		cli_check(atomicq_cmdbuf_atomic(site->cmdbuf, &atomics[i]));
	}
	for (int i = 0; i <= bench->repeat; i++) {
		struct atomicq_job *job;

		seconds[i] = measure_job(site, site->cmdbuf, &job);
		result->wrong |= !check_mixed(atomics, shadow, job);
		atomicq_job_destroy(job);
	}
	atomicq_cmdbuf_reset(site->cmdbuf);
	free(shadow);
	free(atomics);
	return MIXED_OPS / bench_quantile(seconds + 1, bench->repeat, 0.5) * 1e-6;
}

void suite_mixed(struct bench *bench)
{
	static const char *const names[] = { "mixed", "one-word", "one-counter" };

	for (enum likeness likeness = 0; likeness < NR_LIKENESSES; likeness++) {
		struct result result = { "single ops", .unit = "M/s", .count = MIXED_OPS };

		snprintf(result.variant, sizeof(result.variant), "%s", names[likeness]);
		result.value = mixed_rate(bench, &bench->site, likeness, &result);
		if (bench->site.backend != ATOMICQ_BACKEND_CPU) {
			result.peer = "cpu backend";
			result.peer_count = MIXED_OPS;
			result.peer_value = mixed_rate(bench, &bench->cpu, likeness, &result);
			result.target_ratio = bench->site.backend == ATOMICQ_BACKEND_CUDA;
		}
		results_add(bench, &result);
	}
}

/* A counter that one small job after another increments. */
struct counter {
	struct site *site;
	bool plain;
	uint32_t expected;
	bool wrong;
};

static struct counter counter_start(struct site *site, bool plain)
{
	struct atomicq_atomic add = { ATOMICQ_OP_ADD, ATOMICQ_U32, .operand = { { 1 } } };

	site_reserve(site, &site->old, sizeof(uint32_t));
	site_fill(site, &site->old, sizeof(uint32_t), ATOMICQ_U32, (struct atomicq_value){ 0 });
	add.buffer = site->old.buffer;
	cli_check(atomicq_cmdbuf_atomic(site->cmdbuf, &add));
	return (struct counter){ .site = site, .plain = plain };
}

/* Microseconds from submit to result. */
static double counter_step(struct counter *counter)
{
	struct site *site = counter->site;
	double start = cli_now();
	struct atomicq_value old;
	struct atomicq_job *job;

	if (counter->plain) {
		site_check(site, site->cuda->increment(site->old.pointer));
	} else {
		measure_job(site, site->cmdbuf, &job);
		cli_check(atomicq_job_old(job, 0, &old));
		atomicq_job_destroy(job);
		counter->wrong |= old.lo != counter->expected;
	}
	counter->expected++;
	return (cli_now() - start) * 1e6;
}

/* Returns whether anything came out wrong. */
static bool counter_finish(struct counter *counter)
{
	uint32_t total;

	atomicq_cmdbuf_reset(counter->site->cmdbuf);
	cli_check(atomicq_buffer_read(counter->site->old.buffer, 0, &total, sizeof(total)));
	return counter->wrong || total != counter->expected;
}

enum {
	P50,
	P99,
	SLOWEST,
	AFTER_PAUSE,
	NR_LATENCIES
};

static bool measure_latencies(struct site *site, bool plain, size_t jobs, double *latencies)
{
	struct counter counter = counter_start(site, plain);
	double *times = cli_calloc(jobs + PAUSES, sizeof(*times));

	for (size_t i = 0; i < jobs / 10; i++)
		counter_step(&counter);
	for (size_t i = 0; i < jobs; i++)
		times[i] = counter_step(&counter);
	latencies[P50] = bench_quantile(times, jobs, 0.5);
	latencies[P99] = bench_quantile(times, jobs, 0.99);
	latencies[SLOWEST] = bench_quantile(times, jobs, 1);

	for (int i = 0; i < PAUSES; i++) {
		usleep(PAUSE_US);
		times[i] = counter_step(&counter);
	}
	latencies[AFTER_PAUSE] = bench_quantile(times, PAUSES, 0.5);
	free(times);
	return counter_finish(&counter);
}

static void measure_ioctl(struct bench *bench, size_t calls)
{
	struct result result = { "query ioctl", "mean", "us", true, .count = calls };
	double start = cli_now();
	uint64_t value;

	for (size_t i = 0; i < calls; i++)
		cli_check(atomicq_device_query(bench->site.device, ATOMICQ_PARAM_JOBS_CPU, &value));
	result.value = (cli_now() - start) * 1e6 / calls;
	results_add(bench, &result);
}

void suite_latency(struct bench *bench)
{
	static const char *const names[] = { "p50", "p99", "max", "after-pause" };
	size_t jobs = bench->count && bench->count < SMALL_JOBS ? bench->count : SMALL_JOBS;
	struct result result = { "small job", "", "us", true };
	double ours[NR_LATENCIES], peers[NR_LATENCIES] = {};

	result.wrong = measure_latencies(&bench->site, false, jobs, ours);
	if (bench->site.cuda) {
		result.peer = "launch+sync";
		result.wrong |= measure_latencies(&bench->site, true, jobs, peers);
	} else if (bench->site.backend == ATOMICQ_BACKEND_KERNEL) {
		result.peer = "cpu backend";
		result.wrong |= measure_latencies(&bench->cpu, false, jobs, peers);
	}
	for (int i = 0; i < NR_LATENCIES; i++) {
		snprintf(result.variant, sizeof(result.variant), "%s", names[i]);
		result.count = result.peer_count = i == AFTER_PAUSE ? PAUSES : jobs;
		result.value = ours[i];
		result.peer_value = peers[i];
		result.target_ratio = i == P50 && bench->site.cuda ? 2 : 0;
		results_add(bench, &result);
	}
	if (bench->site.backend == ATOMICQ_BACKEND_KERNEL)
		measure_ioctl(bench, jobs);
}

static double cpu_seconds(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec + used.tv_nsec * 1e-9;
}

/* Right after a small job, when a resident kernel has the longest left to live. */
static double longest_synchronize(struct counter *counter)
{
	double times[PAUSES];

	for (int i = 0; i < PAUSES; i++) {
		counter_step(counter);
		counter_step(counter);
		times[i] = cli_now();
		site_check(counter->site, counter->site->cuda->synchronize_device());
		times[i] = cli_now() - times[i];
	}
	return bench_quantile(times, PAUSES, 1);
}

void suite_idle(struct bench *bench)
{
	struct result load = { "idle device", "core", "%", true, .target_value = 1 };
	struct result hold_up = { "cudaDeviceSynchronize", "max", "ms", true, .target_value = 2 };
	struct counter counter = counter_start(&bench->site, false);
	double start, used;

	if (bench->site.cuda)
		hold_up.value = longest_synchronize(&counter) * 1e3;
	counter_step(&counter);
	start = cli_now();
	used = cpu_seconds();
	usleep(IDLE_US);
	load.value = 100 * (cpu_seconds() - used) / (cli_now() - start);
	load.wrong = counter_finish(&counter);

	results_add(bench, &load);
	if (bench->site.cuda)
		results_add(bench, &hold_up);
}
