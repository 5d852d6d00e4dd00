// SPDX-License-Identifier: GPL-2.0-only
/* Waiting for a job, and how long things live. */
#include <kselftest_harness.h>

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

#include "lib/effort.h"
#include "lib/objects.h"

ON_EVERY_PATH(job);

#define MS 1000000

static bool readable(int fd, int timeout_ms)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	REQUIRE(poll(&watch, 1, timeout_ms) >= 0);
	return watch.revents & POLLIN;
}

/* On a busy machine a job can end before anyone looks, so try ever longer ones. */
TEST_F(job, is_seen_unfinished_and_then_finished)
{
	struct atomicq_device *device = self->rig.device;
	bool seen_unfinished = false;

	for (uint64_t count = slow_enough(&self->rig); !seen_unfinished; count *= 2) {
		struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
		struct atomicq_job *job =
			new_job(self->rig.queue, slow_count(device, buffer, count), NULL);
		int fence = MUST(atomicq_job_export(job, ATOMICQ_FENCE_POLL));
		int64_t start = test_now_ns();
		struct atomicq_status status;

		ASSERT_LE(count, 1 << 28);
		EXPECT_EQ(FD_CLOEXEC, fcntl(fence, F_GETFD));
		if (!readable(fence, 0) && atomicq_job_wait(job, 0, NULL) == -ETIMEDOUT &&
		    atomicq_job_wait(job, MS, &status) == -ETIMEDOUT) {
			seen_unfinished = true;
			EXPECT_GE(test_now_ns() - start, MS);
			EXPECT_FAILS(-ETIMEDOUT, "not ended", status.error);
		}

		EXPECT_TRUE(readable(fence, -1));
		EXPECT_EQ(0, atomicq_job_wait(job, 0, NULL));
		EXPECT_EQ(count, *(uint64_t *)mapping_of(buffer));
		EXPECT_EQ(0, rig_wait(&self->rig, job, NULL));
		EXPECT_TRUE(readable(fence, 0));
		close(fence);
	}
}

TEST_F(job, a_fence_outlives_everything)
{
	struct atomicq_device *device = rig_open_device(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_cmdbuf *slow = slow_count(device, buffer, slow_enough(&self->rig));
	struct atomicq_job *job = new_job(new_queue(device), slow, NULL);
	int early = MUST(atomicq_job_export(job, ATOMICQ_FENCE_POLL)), late;

	/* The longest timeout must not wrap round into the past. */
	EXPECT_EQ(0, atomicq_job_wait(job, INT64_MAX, NULL));
	late = MUST(atomicq_job_export(job, ATOMICQ_FENCE_POLL));
	EXPECT_FAILS(-EINVAL, "unknown kind", atomicq_job_export(job, ATOMICQ_FENCE_SYNCOBJ + 1));
	destroy_tracked();
	atomicq_device_close(device);

	EXPECT_TRUE(readable(early, 0));
	EXPECT_TRUE(readable(late, 0));
	close(early);
	close(late);
}

static void do_nothing(int signal)
{
}

TEST_F(job, signals_do_not_cut_a_wait_short)
{
	const struct itimerval often = { { 0, 2000 }, { 0, 2000 } }, never = { 0 };
	const struct sigaction action = { .sa_handler = do_nothing };
	const uint64_t count = slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_DEVICE, 16);
	struct atomicq_cmdbuf *slow = slow_count(self->rig.device, buffer, count);

	REQUIRE(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &often, NULL));
	EXPECT_EQ(0, rig_wait(&self->rig, new_job(self->rig.queue, slow, NULL), NULL));
	EXPECT_EQ(0, rig_run(&self->rig, slow, NULL));
	EXPECT_EQ(2 * count, read_word(buffer, 0));
	REQUIRE(!setitimer(ITIMER_REAL, &never, NULL));
}

TEST_F(job, keeps_its_results_while_others_come_and_go)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_DEVICE, 8);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1);
	struct atomicq_job *kept[50];

	for (unsigned int n = 0; n < ARRAY_SIZE(kept); n++) {
		kept[n] = new_job(self->rig.queue, cmdbuf, NULL);
		atomicq_job_destroy(untrack(new_job(self->rig.queue, cmdbuf, NULL)));
		EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	}
	for (unsigned int n = 0; n < ARRAY_SIZE(kept); n++) {
		EXPECT_EQ(3 * n, old_word(kept[n], 0));
	}
}

static unsigned int entries_in(const char *path)
{
	DIR *folder = opendir(path);
	unsigned int count = 0;

	REQUIRE(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

enum {
	DEVICE,
	BUFFER,
	CMDBUF,
	QUEUE,
	JOB,
	NR_OBJECTS
};

/* @order is a number below 5!, which picks one of the orders. */
static void destroy_in_order(const struct rig *rig, unsigned int order)
{
	const uint64_t count = slow_enough(rig) / 64;
	struct atomicq_device *device = rig_open_device(rig);
	struct atomicq_buffer *buffer = new_buffer(device, order % 2, 16);
	struct atomicq_buffer *result = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *cmdbuf = slow_count(device, buffer, count);
	struct atomicq_queue *queue = new_queue(device);
	unsigned int left[NR_OBJECTS] = { DEVICE, BUFFER, CMDBUF, QUEUE, JOB };
	struct atomicq_job *job;

	MUST(atomicq_cmdbuf_copy(cmdbuf, result, 0, buffer, 0, 8));
	job = new_job(queue, cmdbuf, NULL);
	for (unsigned int n = NR_OBJECTS; n; order /= n--) {
		unsigned int next = left[order % n];

		left[order % n] = left[n - 1];
		if (next == DEVICE) {
			atomicq_device_close(device);
		} else if (next == BUFFER) {
			atomicq_buffer_destroy(untrack(buffer));
		} else if (next == CMDBUF) {
			atomicq_cmdbuf_destroy(untrack(cmdbuf));
		} else if (next == QUEUE) {
			atomicq_queue_destroy(untrack(queue));
		} else {
			REQUIRE(n > 1 || !rig_wait(rig, job, NULL));
			atomicq_job_destroy(untrack(job));
		}
	}
	REQUIRE(read_word(result, 0) == count);
	destroy_tracked();
}

TEST_F_SLOW(job, objects_go_in_any_order_and_leave_nothing_open)
{
	/* Opening a device is dear on a GPU. 7 and 120 have no common factor. */
	const unsigned int orders = effort_is_cheap() && variant->path != PATH_CUDA &&
						    variant->path != PATH_OPENCL ?
					    120 :
					    20;
	unsigned int files;

	destroy_in_order(&self->rig, 0);
	files = entries_in("/proc/self/fd");
	for (unsigned int n = 1; n <= orders; n++)
		destroy_in_order(&self->rig, n * 7 % 120);
	EXPECT_EQ(files, entries_in("/proc/self/fd"));
}

PATH_MAIN
