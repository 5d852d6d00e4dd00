// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times the ring, for ring.sh. `ring guest` measures the module; `ring BACKEND` times the large
 * scatter in process. Each line is a name, and the median and the worst of its runs.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "selftests/common/must.h"
#include "selftests/common/process.h"
#include "selftests/common/rng.h"

#define BURST 1000
#define PROCESSES 16
#define SLOTS (1 << 20)
#define MAX_RUNS 201
#define PAIRS 9

struct work {
	struct atomicq_device *device;
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_buffer *target;
	uint64_t expected; /* the sum of the target's words */
	uint64_t adds; /* of one job */
	bool apart; /* it waits in a second call, so the module does not poll */
};

static struct atomicq_buffer *make_buffer(struct work *work, enum atomicq_memory memory,
					  uint64_t size)
{
	struct atomicq_buffer *buffer;

	MUST(atomicq_buffer_create(work->device, memory, size, &buffer));
	return buffer;
}

static struct work work_open(enum atomicq_backend backend, enum atomicq_engine engine)
{
	struct atomicq_device_desc desc = { .backend = backend, .engine = engine };
	struct work work = { .adds = 1 };

	MUST(atomicq_device_open(&desc, &work.device));
	MUST(atomicq_queue_create(work.device, &work.queue));
	MUST(atomicq_cmdbuf_create(work.device, &work.cmdbuf));
	return work;
}

/* A time counts only if every add was done once. */
static void work_close(struct work *work)
{
	uint64_t size = atomicq_buffer_size(work->target), sum = 0;
	uint32_t *words = malloc(size);

	MUST(atomicq_buffer_read(work->target, 0, words, size));
	for (uint64_t i = 0; i < size / sizeof(*words); i++)
		sum += words[i];
	REQUIRE(sum == work->expected);
	free(words);
	atomicq_buffer_destroy(work->target);
	atomicq_cmdbuf_destroy(work->cmdbuf);
	atomicq_queue_destroy(work->queue);
	atomicq_device_close(work->device);
}

static struct work small_work(enum atomicq_engine engine, enum atomicq_memory memory)
{
	struct work work = work_open(ATOMICQ_BACKEND_KERNEL, engine);
	struct atomicq_atomic add = { .op = ATOMICQ_OP_ADD,
				      .type = ATOMICQ_U32,
				      .operand[0].lo = 1 };

	add.buffer = work.target = make_buffer(&work, memory, sizeof(uint32_t));
	MUST(atomicq_cmdbuf_atomic(work.cmdbuf, &add));
	return work;
}

/* The pattern uniform1M of `atomicq bench`. */
static struct work large_work(enum atomicq_backend backend, enum atomicq_engine engine,
			      enum atomicq_memory memory)
{
	static uint32_t piece[1 << 20];
	struct work work = work_open(backend, engine);
	struct atomicq_scatter add = { .op = ATOMICQ_OP_ADD,
				       .type = ATOMICQ_U32,
				       .mode = ATOMICQ_MODE_UNORDERED,
				       .constant[0].lo = 1 };
	struct rng rng = { 1 };

	add.count = work.adds = test_env_number("ATOMICQ_TEST_COUNT", 1 << 26);
	add.target.buffer = work.target = make_buffer(&work, memory, SLOTS * sizeof(*piece));
	add.index[0].buffer = make_buffer(&work, memory, add.count * sizeof(*piece));
	for (uint64_t at = 0; at < add.count * sizeof(*piece); at += sizeof(piece)) {
		for (size_t i = 0; i < sizeof(piece) / sizeof(*piece); i++)
			piece[i] = rng_next(&rng) % SLOTS;
		MUST(atomicq_buffer_write(add.index[0].buffer, at, piece, sizeof(piece)));
	}
	MUST(atomicq_cmdbuf_scatter(work.cmdbuf, &add));
	atomicq_buffer_destroy(add.index[0].buffer);
	return work;
}

/* Submits @count jobs, and waits for the last. Returns the microseconds. */
static double run_jobs(struct work *work, unsigned int count)
{
	const struct atomicq_submit how = { .flags = work->apart ? 0 : ATOMICQ_SUBMIT_WAIT };
	int64_t start = test_now_ns();
	struct atomicq_job *last;

	for (unsigned int i = 1; i < count; i++)
		MUST(atomicq_queue_submit(work->queue, work->cmdbuf, NULL, NULL));
	MUST(atomicq_queue_submit(work->queue, work->cmdbuf, &how, &last));
	MUST(atomicq_job_wait(last, ATOMICQ_FOREVER, NULL));
	atomicq_job_destroy(last);
	work->expected += count * work->adds;
	return (test_now_ns() - start) / 1e3;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void report(const char *name, double *times, unsigned int runs)
{
	qsort(times, runs, sizeof(*times), compare);
	printf("%s %.1f %.1f\n", name, times[runs / 2], times[runs - 1]);
	fflush(stdout);
}

/* The pauses vary, so that none keeps step with a poller. */
static void measure(const char *name, struct work work, unsigned int runs, unsigned int pause_us)
{
	double times[MAX_RUNS];
	struct rng rng = { 1 };

	run_jobs(&work, 1);
	for (unsigned int i = 0; i < runs; i++) {
		if (pause_us)
			usleep(pause_us + rng_below(&rng, pause_us / 4));
		times[i] = run_jobs(&work, 1);
	}
	work_close(&work);
	report(name, times, runs);
}

/* The two take turns, so that a change in the host's load falls on both alike. */
static void measure_bursts(void)
{
	struct work cpu = small_work(ATOMICQ_ENGINE_CPU, ATOMICQ_MEMORY_HOST);
	struct work ring = small_work(ATOMICQ_ENGINE_RING, ATOMICQ_MEMORY_DEVICE);
	double times[2][PAIRS];

	for (unsigned int i = 0; i < PAIRS; i++) {
		times[0][i] = run_jobs(&cpu, BURST) / BURST;
		times[1][i] = run_jobs(&ring, BURST) / BURST;
	}
	work_close(&cpu);
	work_close(&ring);
	report("burst_cpu", times[0], PAIRS);
	report("burst_ring", times[1], PAIRS);
}

/* Each process waits for each of its jobs. Returns the microseconds a job, of all together. */
static double run_processes(unsigned int count, pthread_barrier_t *barrier)
{
	const unsigned int jobs = 200 * PROCESSES;
	pthread_barrierattr_t shared;
	pid_t children[PROCESSES];
	int64_t start, end;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, count + 1);
	for (unsigned int i = 0; i < count; i++) {
		struct work work;

		children[i] = child_start();
		if (children[i])
			continue;
		work = small_work(ATOMICQ_ENGINE_RING, ATOMICQ_MEMORY_DEVICE);
		run_jobs(&work, 1);
		pthread_barrier_wait(barrier);
		pthread_barrier_wait(barrier);
		for (unsigned int job = 0; job < jobs / count; job++)
			run_jobs(&work, 1);
		pthread_barrier_wait(barrier);
		work_close(&work);
		_exit(EXIT_SUCCESS);
	}
	pthread_barrier_wait(barrier);
	start = test_now_ns();
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	end = test_now_ns();
	for (unsigned int i = 0; i < count; i++)
		REQUIRE(!child_wait(children[i]));
	pthread_barrier_destroy(barrier);
	return (end - start) / 1e3 / jobs;
}

static void measure_processes(void)
{
	void *barrier = mmap(NULL, sizeof(pthread_barrier_t), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	double times[2][PAIRS];

	REQUIRE(barrier != MAP_FAILED);
	for (unsigned int i = 0; i < PAIRS; i++) {
		times[0][i] = run_processes(1, barrier);
		times[1][i] = run_processes(PROCESSES, barrier);
	}
	report("one_process", times[0], PAIRS);
	report("many_processes", times[1], PAIRS);
}

int main(int argc, char **argv)
{
	const enum atomicq_memory device = ATOMICQ_MEMORY_DEVICE, host = ATOMICQ_MEMORY_HOST;
	const enum atomicq_engine ring = ATOMICQ_ENGINE_RING;
	struct work apart;

	REQUIRE(argc == 2);
	if (strcmp(argv[1], "guest") != 0) {
		int backend = MUST(atomicq_lookup(ATOMICQ_NAMES_BACKEND, argv[1]));

		measure("large_device", large_work(backend, ATOMICQ_ENGINE_AUTO, device), MAX_RUNS,
			0);
		return 0;
	}
	measure("after_pause", small_work(ring, host), 21, 100000);
	apart = small_work(ring, host);
	apart.apart = true;
	measure("after_pause_apart", apart, 21, 100000);
	measure_bursts();
	measure_processes();
	measure("large_device", large_work(ATOMICQ_BACKEND_KERNEL, ring, device), MAX_RUNS, 0);
	measure("large_host", large_work(ATOMICQ_BACKEND_KERNEL, ring, host), 3, 0);
	return 0;
}
