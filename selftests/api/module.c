// SPDX-License-Identifier: GPL-2.0-only
/* The kernel backend under pressure: at the job limit, and with many jobs held or abandoned. */
#include <kselftest_harness.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "lib/objects.h"

/* This starts and freezes an engine of its own, so it goes with the path that has none. */
ON_ONE_PATH(module, kernel_cpu, PATH_KERNEL_CPU);

#define APERTURE (1 << 20)

static const struct atomicq_submit nonblock = { .flags = ATOMICQ_SUBMIT_NONBLOCK };

#define NEED_ENGINE()                                                    \
	do {                                                             \
		if (engine_attached() || !rig_start_engine(APERTURE))    \
			TEST_SKIP(return, "needs root and a free ring"); \
		rig_allow_fallback(&self->rig);                          \
	} while (0)

/* A submit in a thread of its own. */
struct call {
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	_Atomic pid_t id;
	pthread_t thread;
};

static void *call_run(void *argument)
{
	struct call *call = argument;

	call->id = gettid();
	MUST(atomicq_queue_submit(call->queue, call->cmdbuf, NULL, NULL));
	return NULL;
}

static void call_until_it_waits(struct call *call)
{
	REQUIRE(!pthread_create(&call->thread, NULL, call_run, call));
	REQUIRE(eventually(call->id && child_sleeps(call->id)));
}

/* The module would give a frozen engine up, and run its jobs after all. */
static void be_patient(bool patient)
{
	static const char *const files[] = { "/sys/module/atomicq/parameters/heartbeat_timeout_ms",
					     "/sys/module/atomicq/parameters/deadline_ms" };
	static char was[2][16];

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		FILE *file = fopen(files[i], "r+e");

		REQUIRE(file && (!patient || fgets(was[i], sizeof(was[i]), file)));
		rewind(file);
		fputs(patient ? "20000" : was[i], file);
		REQUIRE(!fclose(file));
	}
}

static uint64_t fill_device(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf)
{
	uint64_t count = 0;

	while (!atomicq_queue_submit(queue, cmdbuf, &nonblock, NULL))
		count++;
	return count;
}

TEST_F_TIMEOUT(module, nonblock_does_not_wait_behind_another_thread, 120)
{
	struct atomicq_buffer *word;
	struct call call = {};
	uint64_t count;

	NEED_ENGINE();
	word = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	call.queue = self->rig.queue;
	call.cmdbuf = one_word_op(self->rig.device, ATOMICQ_OP_ADD, word, 1);
	be_patient(true);
	engine_signal(SIGSTOP);
	count = fill_device(call.queue, call.cmdbuf);
	call_until_it_waits(&call);
	EXPECT_FAILS(-EBUSY, "limit",
		     atomicq_queue_submit(call.queue, call.cmdbuf, &nonblock, NULL));
	engine_signal(SIGCONT);
	REQUIRE(!pthread_join(call.thread, NULL));
	EXPECT_EQ(count + 1, read_word(word, 0));
	be_patient(false);
}

struct feeders {
	struct atomicq_device *device;
	struct atomicq_cmdbuf *copy;
	atomic_uint submitted;
	atomic_bool copied;
};

/* Thread 0 copies. The others keep the device at its job limit, so one is always in a submit. */
static void feed_or_copy(void *context, unsigned int thread)
{
	struct feeders *feeders = context;
	struct atomicq_device *device = feeders->device;
	struct atomicq_queue *queue = new_queue(device);
	struct atomicq_cmdbuf *slow =
		slow_count(device, new_buffer(device, ATOMICQ_MEMORY_HOST, 16), 5000);
	const struct atomicq_submit on_cpu = { .engine = ATOMICQ_ENGINE_CPU };
	const uint64_t limit = query(device, ATOMICQ_PARAM_MAX_JOBS);

	if (!thread) {
		while (feeders->submitted < 2 * limit)
			usleep(1000);
		MUST(atomicq_queue_run(queue, feeders->copy, NULL));
		feeders->copied = true;
	}
	while (!feeders->copied && feeders->submitted++ < 16 * limit)
		MUST(atomicq_queue_submit(queue, slow, &on_cpu, NULL));
	destroy_tracked();
}

TEST_F_TIMEOUT(module, split_copy_does_not_starve, 300)
{
	struct feeders feeders = {};
	struct atomicq_device *device;

	NEED_ENGINE();
	feeders.device = device = self->rig.device;
	feeders.copy = new_cmdbuf(device);
	MUST(atomicq_cmdbuf_copy(feeders.copy, new_buffer(device, ATOMICQ_MEMORY_DEVICE, APERTURE),
				 0, new_buffer(device, ATOMICQ_MEMORY_HOST, APERTURE), 0,
				 APERTURE));
	run_threads(5, feed_or_copy, &feeders);
	EXPECT_GT(16 * query(device, ATOMICQ_PARAM_MAX_JOBS), atomic_load(&feeders.submitted));
}

static unsigned int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned int count = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "/dev/accel/") || strstr(line, "/dev/dri/");
	fclose(maps);
	return count;
}

TEST_F(module, scatter_with_no_index_stages_only_its_rows)
{
	struct atomicq_scatter add = {
		.op = ATOMICQ_OP_ADD, .type = ATOMICQ_U32, .count = 3, .constant[0].lo = 1
	};
	struct atomicq_status status;
	struct atomicq_cmdbuf *cmdbuf;

	NEED_ENGINE();
	add.target.buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8 << 20);
	MUST(atomicq_cmdbuf_create(self->rig.device, &cmdbuf));
	MUST(atomicq_cmdbuf_scatter(cmdbuf, &add));
	ASSERT_EQ(0, atomicq_queue_run(self->rig.queue, cmdbuf, &status));
	EXPECT_EQ(ATOMICQ_ENGINE_RING, status.engine);
	atomicq_cmdbuf_destroy(cmdbuf);
}

TEST_F(module, held_jobs_share_their_mappings)
{
	static struct atomicq_job *jobs[2000];
	struct atomicq_buffer *word = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *add = one_word_op(self->rig.device, ATOMICQ_OP_ADD, word, 1);

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		MUST(atomicq_queue_submit(self->rig.queue, add, NULL, &jobs[i]));
	EXPECT_GT(ARRAY_SIZE(jobs) / 100, count_mappings());
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		ASSERT_EQ(i, old_word(jobs[i], 0));
		atomicq_job_destroy(jobs[i]);
	}
}

TEST_F(module, abandoned_jobs_give_their_records_back)
{
	struct atomicq_buffer *word = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *add = one_word_op(self->rig.device, ATOMICQ_OP_ADD, word, 1);
	struct atomicq_job *job;

	for (int i = 0; i < 1000; i++) {
		MUST(atomicq_queue_submit(self->rig.queue, add, NULL, &job));
		atomicq_job_destroy(job);
	}
	EXPECT_EQ(1, count_mappings());
}

TEST_F(module, abandoned_job_writes_over_no_later_one)
{
	struct atomicq_buffer *first, *second;
	struct atomicq_job *abandoned, *later;

	NEED_ENGINE();
	first = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	second = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	write_word(first, 0, 1);
	write_word(second, 0, 2);
	engine_signal(SIGSTOP);
	MUST(atomicq_queue_submit(self->rig.queue,
				  one_word_op(self->rig.device, ATOMICQ_OP_ADD, first, 10), NULL,
				  &abandoned));
	atomicq_job_destroy(abandoned);
	later = new_job(new_queue(self->rig.device),
			one_word_op(self->rig.device, ATOMICQ_OP_ADD, second, 10),
			&(struct atomicq_submit){ .engine = ATOMICQ_ENGINE_CPU });
	EXPECT_EQ(2, old_word(later, 0));
	engine_signal(SIGCONT);
	EXPECT_EQ(11, read_word(first, 0));
	EXPECT_EQ(2, old_word(later, 0));
}

PATH_MAIN
