// SPDX-License-Identifier: GPL-2.0-only
/*
 * The real engine is killed, frozen and restarted at seeded moments, under a load
 * whose every result is known; or the module's knobs fail its jobs.
 * ATOMICQ_TEST_FAULTS sets how many times.
 */
#include <inttypes.h>
#include <signal.h>

#include "lib/fixture.h"
#include "selftests/common/rng.h"

#define CHAINS 2
#define TIED_DEPTH 4
#define DEPTH 6
#define BINS 64
#define MAX_INDICES 4096

/* Set before the load starts. */
static useconds_t pause_us = 10000;
static bool declining;

struct tally {
	atomic_bool stop;
	atomic_ullong on_ring, on_cpu, counted, refused;
};

/* One of the jobs in flight, and the value that it has to find. */
struct link {
	struct job job;
	uint32_t expected;
};

static void check_link(struct link *link, struct tally *tally)
{
	const struct job_record *record = link->job.record;
	int err = job_finish(&link->job);

	if (err || record->olds[0].lo != link->expected)
		TEST_FAIL("a job on engine %u ended with %d, and found %#x, not %#x",
			  record->status.engine, err, (uint32_t)record->olds[0].lo, link->expected);
	if (record->status.engine == ATOMICQ_ENGINE_RING) {
		tally->on_ring++;
	} else {
		/* Such jobs never sleep, and would leave the next engine no CPU to start on. */
		tally->on_cpu++;
		usleep(pause_us);
	}
}

/*
 * Each job takes a word x to 3x + k, so one that is lost, repeated or reordered
 * shows in the next one's old value. Half also count into a table that all share.
 */
static void run_chain(int table_fd, struct tally *tally, struct rng rng)
{
	static struct link links[DEPTH];
	struct buffer word, table, indices;
	struct client client;
	uint32_t queues[2], x = 0;
	uint64_t n;

	client_open(&client);
	queues[0] = client.queue;
	queues[1] = queue_create(&client);
	word = host_buffer(&client, 4);
	table = buffer_import(&client, table_fd);
	indices = host_buffer(&client, MAX_INDICES * sizeof(uint32_t));
	for (int i = 0; i < MAX_INDICES; i++)
		indices.words[i] = i % BINS;

	for (n = 0; n < DEPTH || !tally->stop; n++) {
		struct link *link = &links[n % DEPTH];
		uint32_t k = rng_next(&rng);

		if (n >= DEPTH)
			check_link(link, tally);
		job_init(&link->job, &client, ATOMICQ_ENGINE_AUTO);
		link->job.args.queue = RNG_PICK(&rng, queues);
		job_atomic(&link->job, ATOMICQ_OP_MUL, &word, 0, 3);
		job_atomic(&link->job, ATOMICQ_OP_ADD, &word, 0, k);
		if (rng_one_in(&rng, 2)) {
			uint64_t laps = rng_between(&rng, 1, MAX_INDICES / BINS);

			job_count(&link->job, &table, &indices)->count = laps * BINS;
			tally->counted += laps;
		}
		link->job.args.flags = rng_one_in(&rng, 4) ? DRM_ATOMICQ_SUBMIT_POLL : 0;
		job_submit(&link->job);
		link->expected = x;
		x = 3 * x + k;
	}
	for (int i = 0; i < DEPTH; i++)
		check_link(&links[(n + i) % DEPTH], tally);
	REQUIRE(word.words[0] == x);
}

static bool is_tied_failure(int err)
{
	return err == -ENODEV || (err == -ENOMEM && declining);
}

/* A few jobs that follow each other on the ring. Returns whether any failed. */
static bool run_tied_jobs(struct client *client, const struct buffer *host, uint32_t *applied,
			  const struct buffer *device)
{
	static struct job jobs[TIED_DEPTH];
	int errors[TIED_DEPTH];
	uint32_t ran = 0;

	for (int i = 0; i < TIED_DEPTH; i++) {
		job_init(&jobs[i], client, device ? ATOMICQ_ENGINE_AUTO : ATOMICQ_ENGINE_RING);
		if (device)
			job_atomic(&jobs[i], ATOMICQ_OP_ADD, device, 0, 1);
		if (!device || i == TIED_DEPTH - 1)
			job_atomic(&jobs[i], ATOMICQ_OP_ADD, host, 0, 1);
		errors[i] = try_submit(&jobs[i]);
	}
	for (int i = 0; i < TIED_DEPTH; i++) {
		int err = errors[i] ?: job_wait(&jobs[i]);

		syncobj_destroy(client, job_syncobj(&jobs[i]));
		if (err && !is_tied_failure(err))
			TEST_FAIL("error %d: %s", err, jobs[i].refusal.cause);
		if (err)
			continue;
		REQUIRE(jobs[i].record->olds[0].lo == (device ? ran : *applied));
		ran++;
		*applied += !device || i == TIED_DEPTH - 1;
	}
	REQUIRE(host->words[0] == *applied);
	return ran < TIED_DEPTH;
}

/* Jobs that cannot fall back. Each is applied once, or fails and changes nothing. */
static void run_tied(struct tally *tally, struct rng rng)
{
	struct buffer host, device;
	uint32_t applied = 0;
	struct client client;

	client_open(&client);
	host = host_buffer(&client, 4);
	while (!tally->stop) {
		device = device_buffer(&client, 4);
		tally->refused += run_tied_jobs(&client, &host, &applied,
						rng_one_in(&rng, 3) ? NULL : &device);
		buffer_close(&client, &device);
		usleep(pause_us);
	}
}

enum fault {
	RESTART,
	KILL,
	TERMINATE,
	BLINK,
	FREEZE,
	FREEZE_AND_KILL,
	NR_FAULTS
};

static void await_loss(const struct client *client, uint64_t lost_before)
{
	REQUIRE(eventually(client_param(client, ATOMICQ_PARAM_ENGINES_LOST) > lost_before));
}

static void inject(const struct client *client, enum fault fault, struct rng *rng)
{
	uint64_t lost = client_param(client, ATOMICQ_PARAM_ENGINES_LOST);

	switch (fault) {
	case RESTART:
		engine_signal(SIGKILL);
		break;
	case KILL:
	case TERMINATE:
		engine_signal(fault == KILL ? SIGKILL : SIGTERM);
		await_loss(client, lost);
		break;
	case BLINK:
		/* Some thaw just as the module gives up. */
		engine_signal(SIGSTOP);
		usleep(rng_below(rng, SHORT_LOSS_MS * 1000));
		engine_signal(SIGCONT);
		return;
	default:
		engine_signal(SIGSTOP);
		await_loss(client, lost);
		engine_signal(fault == FREEZE ? SIGCONT : SIGKILL);
	}
	engine_start();
}

/* A job that was on the ring before the fault may be counted after it, so wait for more. */
static void await_ring_work(const struct tally *tally)
{
	uint64_t enough = tally->on_ring + (uint64_t)CHAINS * DEPTH + 1;

	REQUIRE(eventually(tally->on_ring >= enough));
}

#define DEEP_LOSSES file_number(MODULE_DEBUGFS "engines", "deep_losses ")

struct load {
	uint64_t deep_losses; /* before it began */
	struct tally *tally;
	struct buffer table;
	pid_t workers[CHAINS + 1];
};

static void load_start(struct load *load, const struct client *client, struct rng *rng)
{
	int table_fd;

	load->deep_losses = DEEP_LOSSES;
	load->tally = shared_memory(sizeof(*load->tally));
	load->table = host_buffer(client, BINS * sizeof(uint32_t));
	table_fd = buffer_export(client, &load->table);
	for (size_t i = 0; i < ARRAY_SIZE(load->workers); i++) {
		struct rng own = { rng_next(rng) };

		load->workers[i] = child_start();
		if (load->workers[i])
			continue;
		if (i < CHAINS)
			run_chain(table_fd, load->tally, own);
		else
			run_tied(load->tally, own);
		_exit(EXIT_SUCCESS);
	}
}

static void load_finish(struct __test_metadata *_metadata, struct load *load)
{
	struct tally *tally = load->tally;

	await_ring_work(tally);
	tally->stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(load->workers); i++)
		EXPECT_EQ(0, child_wait(load->workers[i]));
	for (int i = 0; i < BINS; i++)
		ASSERT_EQ((uint32_t)tally->counted, load->table.words[i]);

	TH_LOG("seed %" PRIu64 ", %s aperture: %llu jobs on the ring, %llu on the CPU", test_seed(),
	       engine_on_host() ? "ivshmem" : "lent", tally->on_ring, tally->on_cpu);
	TH_LOG("%llu runs of jobs that were tied to the ring met an error", tally->refused);
	TH_LOG("%" PRIu64 " engines were lost with several requests in flight",
	       DEEP_LOSSES - load->deep_losses);
	EXPECT_LT(load->deep_losses, DEEP_LOSSES);
	EXPECT_LT(0, atomic_load(&tally->on_cpu));
	EXPECT_LT(0, atomic_load(&tally->refused));
}

#define ENGINES_LOST client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST)

CLIENT_FIXTURE(faults, engine_needs() | NEED_DEBUGFS, )
CLIENT_FIXTURE(injected, engine_needs() | NEED_DEBUGFS, module_be_patient(); engine_start())

TEST_F_TIMEOUT(faults, every_job_is_applied_exactly_once, LONG_TIMEOUT)
{
	uint64_t nr_faults = test_env_number("ATOMICQ_TEST_FAULTS", test_long() ? 1000 : 12);
	struct rng rng = { test_seed() };
	uint64_t lost = ENGINES_LOST;
	struct load load;

	module_set("heartbeat_timeout_ms", SHORT_LOSS_MS);
	engine_start();
	load_start(&load, &self->client, &rng);
	for (uint64_t n = 0; n < nr_faults; n++) {
		if (n && n % 100 == 0)
			test_log("%" PRIu64 " faults so far", n);
		await_ring_work(load.tally);
		usleep(rng_below(&rng, 5000));
		inject(&self->client, n < NR_FAULTS ? n : rng_below(&rng, NR_FAULTS), &rng);
		ASSERT_EQ(0, waitpid(-1, NULL, WNOHANG))
		TH_LOG("a process ended at fault %" PRIu64, n);
	}
	load_finish(_metadata, &load);
	TH_LOG("%" PRIu64 " faults, %" PRIu64 " engines lost", nr_faults, ENGINES_LOST - lost);
}

TEST_F_TIMEOUT(injected, every_job_is_applied_exactly_once, LONG_TIMEOUT)
{
	static const char *const knobs[] = { "decline_nth", "lose_nth", "timeout_nth" };
	uint64_t nr_faults = test_env_number("ATOMICQ_TEST_FAULTS", test_long() ? 10000 : 150);
	struct rng rng = { test_seed() };
	uint64_t lost = ENGINES_LOST;
	struct load load;

	declining = true;
	pause_us = 1000;
	load_start(&load, &self->client, &rng);
	for (uint64_t n = 0; n < nr_faults; n++) {
		const char *knob = RNG_PICK(&rng, knobs);
		char path[96];

		snprintf(path, sizeof(path), MODULE_DEBUGFS "%s", knob);
		module_inject(knob, rng_between(&rng, 1, 12));
		ASSERT_TRUE(eventually(!file_number(path, "")));
		ASSERT_EQ(0, waitpid(-1, NULL, WNOHANG))
		TH_LOG("a process ended at fault %" PRIu64, n);
	}
	load_finish(_metadata, &load);
	TH_LOG("%" PRIu64 " faults, %" PRIu64 " engines lost", nr_faults, ENGINES_LOST - lost);
}

TEST_F(faults, frozen_engine_is_noticed_within_five_seconds)
{
	uint64_t start, took;

	engine_start();
	engine_signal(SIGSTOP);
	start = now_ms();
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 1);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	took = now_ms() - start;
	TH_LOG("the job ended after %" PRIu64 " ms", took);
	EXPECT_GE(5000, took);

	engine_signal(SIGCONT);
	engine_start();
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 1);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(2, self->buffer.words[0]);
}

TEST_HARNESS_MAIN
