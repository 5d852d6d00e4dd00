// SPDX-License-Identifier: GPL-2.0-only
/*
 * Clients that crowd, race, hog and die, with the CPU engine and with the ring.
 */
#include <sys/param.h>

#include "lib/fixture.h"
#include "selftests/common/rng.h"

#define CROWD 64

FIXTURE(clients)
{
	struct client client;
	struct buffer buffer;
	struct job job;
};

FIXTURE_VARIANT(clients)
{
	enum atomicq_engine engine;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(clients, cpu) { ATOMICQ_ENGINE_CPU };
FIXTURE_VARIANT_ADD(clients, ring) { ATOMICQ_ENGINE_RING };
/* clang-format on */

FIXTURE_SETUP(clients)
{
	SKIP_UNLESS(variant->engine == ATOMICQ_ENGINE_RING ? engine_needs() : 0);
	client_open(&self->client);
	self->buffer = host_buffer(&self->client, PAGE);
	if (variant->engine == ATOMICQ_ENGINE_RING)
		engine_start();
}

FIXTURE_TEARDOWN(clients)
{
}

/* The old values, summed over all processes, are 0 + 1 + 2 + ... only if each was seen once. */
TEST_F_TIMEOUT(clients, crowd_loses_no_update, LONG_TIMEOUT)
{
	const uint64_t each = test_long() ? 200 : 4, total = CROWD * each;
	int dma_buf = buffer_export(&self->client, &self->buffer);
	struct {
		atomic_uint ready;
		atomic_ullong olds;
	} *shared = shared_memory(sizeof(*shared));
	pid_t children[CROWD];
	int start[2];

	ASSERT_EQ(0, pipe(start));
	for (int i = 0; i < CROWD; i++) {
		struct buffer counter;
		char byte;

		children[i] = child_start();
		if (children[i])
			continue;
		client_open(&self->client);
		counter = buffer_import(&self->client, dma_buf);
		close(start[1]);
		shared->ready++;
		REQUIRE(!read(start[0], &byte, 1));
		for (uint64_t n = 0; n < each; n++) {
			job_start(&self->job, &self->client, variant->engine, ATOMICQ_OP_ADD,
				  &counter, 1);
			REQUIRE(!job_finish(&self->job));
			shared->olds += self->job.record->olds[0].lo;
		}
		_exit(EXIT_SUCCESS);
	}
	ASSERT_TRUE(eventually(shared->ready == CROWD));
	close(start[1]);
	for (int i = 0; i < CROWD; i++)
		EXPECT_EQ(0, child_wait(children[i]));
	EXPECT_EQ(total, self->buffer.words[0]);
	EXPECT_EQ(total * (total - 1) / 2, atomic_load(&shared->olds));
}

static uint64_t shmem_bytes(void)
{
	return file_number("/proc/meminfo", "Shmem:") * KIB;
}

/* Every job adds 1 to both words of @pair, with a long scatter between. */
static _Noreturn void work_until_killed(int pair_fd, enum atomicq_engine engine, uint64_t ballast,
					atomic_bool *busy)
{
	struct buffer pair, own, zero;
	struct client client;
	struct job job;

	client_open(&client);
	pair = buffer_import(&client, pair_fd);
	own = host_buffer(&client, ballast);
	own.size = PAGE;
	zero = host_buffer(&client, 4);
	for (unsigned int n = 1;; n++) {
		struct buffer passing = device_buffer(&client, PAGE);

		job_init(&job, &client, engine);
		job_atomic(&job, ATOMICQ_OP_ADD, &pair, 0, 1);
		job_count_first(&job, &own, &zero, 20000);
		job_atomic(&job, ATOMICQ_OP_ADD, &pair, 1, 1);
		job_submit(&job);
		buffer_close(&client, &passing);
		*busy = true;
		if (n % 4 == 0)
			job_wait(&job);
	}
}

TEST_F_TIMEOUT(clients, killed_at_any_moment, LONG_TIMEOUT)
{
	const int kills = test_long() ? 200 : 8;
	const uint64_t ballast = 4 * MIB, before = shmem_bytes();
	int dma_buf = buffer_export(&self->client, &self->buffer);
	atomic_bool *busy = shared_memory(sizeof(*busy));
	struct rng rng = { test_seed() };
	uint64_t slowest = 0;

	for (int i = 0; i < kills; i++) {
		uint64_t start;
		pid_t child;

		*busy = false;
		child = child_start();
		if (!child)
			work_until_killed(dma_buf, variant->engine, ballast, busy);
		/* One in four dies while it is still setting up. */
		ASSERT_TRUE(i % 4 == 3 || eventually(*busy));
		usleep(rng_below(&rng, 40000));
		start = now_ms();
		child_kill(child);
		slowest = MAX(slowest, now_ms() - start);

		/* This runs after whatever it left, each job of which is whole or absent. */
		job_init(&self->job, &self->client, variant->engine);
		job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 0);
		job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 1, 0);
		ASSERT_EQ(0, job_run(&self->job));
		ASSERT_EQ(self->job.record->olds[0].lo, self->job.record->olds[1].lo);
	}
	TH_LOG("%d kills, %u jobs applied, slowest exit %llu ms", kills, self->buffer.words[0],
	       (unsigned long long)slowest);
	EXPECT_LT(0, self->buffer.words[0]);
	EXPECT_TRUE(eventually(shmem_bytes() < before + ballast / 2));
}

/* The target is the middle of a buffer, so a stray write lands where it can be seen. */
TEST_F_TIMEOUT(clients, indices_change_under_a_job, LONG_TIMEOUT)
{
	enum {
		COUNT = 64,
		ROWS = 16,
		FIRST = 512,
		LAPS = 50
	};
	struct buffer indices = host_buffer(&self->client, COUNT * sizeof(uint32_t));
	uint64_t skipped = 0, applied = 0, jobs = 0;
	pid_t meddler = child_start();

	if (!meddler) {
		static const uint32_t values[] = { 0, ROWS - 1, ROWS, 1U << 30, UINT32_MAX };

		for (struct rng rng = { test_seed() };;)
			((volatile uint32_t *)indices.words)[rng_below(&rng, COUNT)] =
				RNG_PICK(&rng, values);
	}
	while (jobs < (test_long() ? 50 * LAPS : LAPS) || !skipped) {
		job_init(&self->job, &self->client, variant->engine);
		for (int i = 0; i < 4; i++) {
			struct atomicq_pkt_scatter *scatter =
				job_count(&self->job, &self->buffer, &indices);

			scatter->target.offset = FIRST * sizeof(uint32_t);
			scatter->rows = ROWS;
			scatter->op.mode = i % 2 ? ATOMICQ_MODE_UNORDERED : ATOMICQ_MODE_ORDERED;
		}
		int err = job_run(&self->job);

		ASSERT_EQ(self->job.record->status.skipped ? -ERANGE : 0, err);
		skipped += self->job.record->status.skipped;
		jobs++;
	}
	child_kill(meddler);
	for (int i = FIRST; i < FIRST + ROWS; i++) {
		applied += self->buffer.words[i];
		self->buffer.words[i] = 0;
	}
	EXPECT_EQ(jobs * 4 * COUNT, applied + skipped);
	EXPECT_TRUE(all_bytes(self->buffer.words, PAGE, 0));
}

TEST_F_TIMEOUT(clients, commands_change_under_submit, LONG_TIMEOUT)
{
	struct atomicq_pkt_atomic *packet = shared_memory(sizeof(*packet));
	unsigned int accepted = 0, refused = 0;
	pid_t meddler;

	job_init(&self->job, &self->client, variant->engine);
	*packet = *job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	self->job.args.packets = user_pointer(packet);
	meddler = child_start();
	if (!meddler)
		for (uint64_t n = 0;; n++)
			*(volatile __u64 *)&packet->offset = (n & 1) << 40;

	while (accepted < (test_long() ? 5000 : 50) || !refused) {
		int err = try_submit(&self->job) ?: job_wait(&self->job);

		ASSERT_TRUE(!err || err == -EINVAL) TH_LOG("error %d", err);
		accepted += !err;
		refused += !!err;
	}
	child_kill(meddler);
	EXPECT_EQ(accepted, self->buffer.words[0]);
}

CLIENT_FIXTURE(hog, 0, )

/* A smaller job would run inside the submit call, and never reach the worker. */
static void run_newcomer(struct client *client)
{
	struct buffer target = host_buffer(client, 4), zero = host_buffer(client, 4);
	struct job job;

	job_init(&job, client, ATOMICQ_ENGINE_CPU);
	job_count_first(&job, &target, &zero, 4096 + 1);
	REQUIRE(!job_run(&job));
}

/*
 * Jobs on queues of their own are all ready at once. A newcomer is still served,
 * be it another client or another queue of the hog's.
 */
TEST_F_TIMEOUT(hog, backlog_does_not_starve_others, SLOW_TIMEOUT)
{
	static struct job backlog[32];
	struct buffer zero;
	struct client hog;
	size_t done = 0;

	client_open(&hog);
	zero = host_buffer(&hog, 4);
	for (size_t i = 0; i < ARRAY_SIZE(backlog); i++) {
		struct buffer target = host_buffer(&hog, 4);

		job_init(&backlog[i], &hog, ATOMICQ_ENGINE_CPU);
		job_count_first(&backlog[i], &target, &zero, 1 << 20);
		backlog[i].args.queue = queue_create(&hog);
	}
	for (size_t i = 0; i < ARRAY_SIZE(backlog); i++)
		job_submit(&backlog[i]);
	run_newcomer(&self->client);
	run_newcomer(&hog);
	for (size_t i = 0; i < ARRAY_SIZE(backlog); i++) {
		done += !try_syncobj_wait(&hog, job_syncobj(&backlog[i]), 0, 0);
		EXPECT_EQ(0, try_queue_destroy(&hog, backlog[i].args.queue));
	}
	TH_LOG("%zu of the %zu jobs before it had ended", done, ARRAY_SIZE(backlog));
	EXPECT_GT(ARRAY_SIZE(backlog) / 2, done);
	for (size_t i = 0; i < ARRAY_SIZE(backlog); i++)
		job_wait(&backlog[i]);
}

/*
 * More huge jobs than there are CPUs, each from a client of its own, since a client has one
 * worker. In the long version each outlasts the kernel's lockup detectors, whose warnings
 * fail a run in the VM.
 */
TEST_F_TIMEOUT(hog, huge_jobs_neither_starve_others_nor_hold_up_an_exit, LONG_TIMEOUT)
{
	const uint64_t count = test_long() ? 1 << 28 : 1 << 23;
	const long jobs = sysconf(_SC_NPROCESSORS_ONLN) + 1;
	struct buffer progress[JOB_RECORDS];
	pid_t child;

	ASSERT_GE(JOB_RECORDS, jobs);
	for (long i = 0; i < jobs; i++)
		progress[i] = host_buffer(&self->client, 4);
	child = child_start();
	if (!child) {
		for (long i = 0; i < jobs; i++) {
			struct buffer target, zero;
			struct client hog;

			client_open(&hog);
			zero = host_buffer(&hog, 4);
			target = buffer_share(&self->client, &progress[i], &hog);
			job_init(&self->job, &hog, ATOMICQ_ENGINE_CPU);
			job_count_first(&self->job, &target, &zero, count);
			job_submit(&self->job);
		}
		pause();
	}
	volatile uint32_t *last = progress[jobs - 1].words;

	ASSERT_TRUE(eventually(*last && child_sleeps(child)));
	run_newcomer(&self->client);
	child_kill(child);
	EXPECT_GT(count, *last);

	/* Those that had started run to their end. */
	for (long i = 0; i < jobs; i++) {
		job_start(&self->job, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD,
			  &progress[i], 0);
		ASSERT_EQ(0, try_syncobj_wait(&self->client, job_syncobj(&self->job), 0,
					      LONG_TIMEOUT * 1000));
		EXPECT_TRUE(progress[i].words[0] == count || !progress[i].words[0]);
	}
	EXPECT_EQ(count, *last);
}

TEST_HARNESS_MAIN
