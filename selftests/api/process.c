// SPDX-License-Identifier: GPL-2.0-only
/* The in-process backends in a process that cancels threads, handles faults, or is at a limit. */
#include <kselftest_harness.h>

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/objects.h"
#include "selftests/common/process.h"

ON_PROCESS_PATHS(process);

struct call {
	const struct rig *rig;
	struct atomicq_buffer *buffer;
	struct atomicq_cmdbuf *add;
	struct atomicq_job *job;
	struct atomicq_server *server;
	int fence;
	int returned;
};

/* A job that adds 1, and holds up the device until its fence is signalled. */
static struct call behind_a_fence(const struct rig *rig)
{
	struct call call = { rig, new_buffer(rig->device, ATOMICQ_MEMORY_HOST, 16) };

	call.add = one_word_op(rig->device, ATOMICQ_OP_ADD, call.buffer, 1);
	call.fence = eventfd(0, EFD_CLOEXEC);
	call.job = new_job(rig->queue, call.add,
			   &(struct atomicq_submit){ .fences = &call.fence, .nr_fences = 1 });
	return call;
}

/* The request is pending from the start, so the thread meets it at its first chance. */
static pthread_t start_cancelled(void *(*run)(void *), struct call *call)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, run, call));
	REQUIRE(!pthread_cancel(thread));
	return thread;
}

static bool ends_cancelled(pthread_t thread)
{
	void *result;

	REQUIRE(!pthread_join(thread, &result));
	return result == PTHREAD_CANCELED;
}

static void *wait_for_job(void *argument)
{
	struct call *call = argument;

	atomicq_job_wait(call->job, ATOMICQ_FOREVER, NULL);
	return NULL;
}

TEST_F(process, a_waiting_thread_can_be_cancelled)
{
	struct call call = behind_a_fence(&self->rig);

	EXPECT_TRUE(ends_cancelled(start_cancelled(wait_for_job, &call)));
	ASSERT_EQ(0, eventfd_write(call.fence, 1));
	EXPECT_EQ(0, rig_wait(&self->rig, call.job, NULL));
	EXPECT_EQ(1, read_word(call.buffer, 0));
}

static void *use_every_call(void *argument)
{
	struct call *call = argument;
	struct atomicq_device *device;
	struct atomicq_buffer *wrapped;
	struct atomicq_queue *queue;
	struct atomicq_job *job;
	uint64_t word;

	pthread_cancel(pthread_self());
	MUST(atomicq_queue_create(call->rig->device, &queue));
	MUST(atomicq_queue_submit(queue, call->add, NULL, &job));
	MUST(atomicq_job_export(job, ATOMICQ_FENCE_POLL));
	MUST(atomicq_queue_run(queue, call->add, NULL));
	MUST(atomicq_buffer_read(call->buffer, 0, &word, sizeof(word)));
	atomicq_queue_destroy(queue);
	atomicq_job_destroy(job);

	device = rig_open_device(call->rig);
	MUST(atomicq_buffer_wrap(device, &word, sizeof(word), &wrapped));
	atomicq_device_close(device);
	atomicq_buffer_destroy(wrapped);

	call->returned = (int)word;
	pthread_testcancel();
	return NULL;
}

TEST_F(process, other_calls_put_a_cancellation_off)
{
	struct call call = behind_a_fence(&self->rig);
	pthread_t thread = start_cancelled(use_every_call, &call);

	usleep(50000);
	ASSERT_EQ(0, eventfd_write(call.fence, 1));
	EXPECT_TRUE(ends_cancelled(thread));
	EXPECT_EQ(3, call.returned);
	EXPECT_EQ(0, rig_run(&self->rig, call.add, NULL));
}

static void *serve(void *argument)
{
	struct call *call = argument;

	atomicq_server_run(call->server);
	return NULL;
}

TEST_F(process, a_cancelled_server_can_run_again)
{
	char path[32];
	struct call call = {};

	snprintf(path, sizeof(path), "/proc/self/fd/%d", memfd_create("aperture", MFD_CLOEXEC));
	MUST(atomicq_server_create(self->rig.device, &(struct atomicq_server_desc){ path, 1 << 20 },
				   &call.server));
	EXPECT_TRUE(ends_cancelled(start_cancelled(serve, &call)));
	atomicq_server_stop(call.server);
	EXPECT_EQ(0, atomicq_server_run(call.server));
	atomicq_server_destroy(call.server);
}

ON_ONE_PATH(host, cpu, PATH_CPU);

static uint64_t *page;
static int page_file;
static volatile sig_atomic_t faults;

static void mend(int signal)
{
	faults++;
	/* NOLINTNEXTLINE(bugprone-signal-handler): on Linux, these are plain system calls */
	if (signal == SIGBUS ? ftruncate(page_file, 8) : mprotect(page, 8, PROT_READ | PROT_WRITE))
		_exit(1);
}

/* A fence sends the job to the worker. */
TEST_F(host, the_workers_faults_reach_the_callers_handler)
{
	const int fence = eventfd(1, EFD_CLOEXEC);
	const struct atomicq_submit submit = { .fences = &fence, .nr_fences = 1 };
	struct atomicq_buffer *buffer;
	struct atomicq_cmdbuf *add;

	page_file = memfd_create("page", MFD_CLOEXEC);
	ASSERT_EQ(0, ftruncate(page_file, getpagesize()));
	page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, page_file, 0);
	signal(SIGSEGV, mend);
	signal(SIGBUS, mend);
	MUST(atomicq_buffer_wrap(self->rig.device, page, 8, &buffer));
	add = one_word_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 5);
	atomicq_buffer_destroy(buffer);

	ASSERT_EQ(0, ftruncate(page_file, 0));
	EXPECT_EQ(0, rig_wait(&self->rig, new_job(self->rig.queue, add, &submit), NULL));
	ASSERT_EQ(0, mprotect(page, getpagesize(), PROT_READ));
	EXPECT_EQ(0, rig_wait(&self->rig, new_job(self->rig.queue, add, &submit), NULL));
	EXPECT_EQ(2, faults);
	EXPECT_EQ(10, *page);
}

#define RUNS 200
#define STEPS 20000

struct runners {
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *count;
	pthread_barrier_t ready;
	atomic_int failures;
};

static void *never_runs(void *argument)
{
	return NULL;
}

static void run_without_threads(void *context, unsigned int number)
{
	struct runners *runners = context;
	pthread_t thread;

	pthread_barrier_wait(&runners->ready);
	if (!number) {
		/* The limit does not bind root. */
		REQUIRE(getuid() || !setuid(65534));
		REQUIRE(!setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, 1 }));
		REQUIRE(pthread_create(&thread, NULL, never_runs, NULL) == EAGAIN);
	}
	pthread_barrier_wait(&runners->ready);
	for (unsigned int i = 0; i < RUNS; i++)
		runners->failures += atomicq_queue_run(runners->queue, runners->count, NULL) != 0;
}

/* In a child, since a sanitizer's leak check needs a thread of its own. */
TEST_F(host, a_synchronous_run_needs_no_thread)
{
	const pid_t child = child_start();

	if (!child) {
		struct atomicq_device *device = rig_open_device(&self->rig);
		struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
		struct runners runners = { new_queue(device), slow_count(device, buffer, STEPS) };

		pthread_barrier_init(&runners.ready, NULL, 3);
		run_threads(3, run_without_threads, &runners);
		_exit(runners.failures || read_word(buffer, 0) != 3 * RUNS * STEPS);
	}
	EXPECT_EQ(0, child_wait(child));
}

struct resolving {
	struct atomicq_device *device;
	struct atomicq_buffer *mapped, *destination;
	atomic_bool copied;
	unsigned int wrong;
};

static void copy_or_resolve(void *context, unsigned int number)
{
	struct resolving *test = context;
	const void *pointer = mapping_of(test->mapped);
	struct atomicq_buffer *found;
	uint64_t offset;

	for (unsigned int i = 0; number && i < 100000; i++)
		MUST(atomicq_buffer_write(test->destination, 0, pointer, 64));
	if (number)
		test->copied = true;
	while (!test->copied) {
		MUST(atomicq_device_resolve(test->device, pointer, &found, &offset));
		test->wrong += found != test->mapped;
	}
}

TEST_F(host, no_pointer_resolves_to_a_copys_own_buffer)
{
	struct resolving test = {
		self->rig.device,
		new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 64),
		new_buffer(self->rig.device, ATOMICQ_MEMORY_DEVICE, 64),
	};

	run_threads(2, copy_or_resolve, &test);
	EXPECT_EQ(0, test.wrong);
}

PATH_MAIN
