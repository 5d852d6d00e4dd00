// SPDX-License-Identifier: GPL-2.0-only
/* The order in which jobs run, and what a submit may say. */
#include <kselftest_harness.h>

#include <fcntl.h>
#include <sys/eventfd.h>

#include "lib/effort.h"
#include "lib/objects.h"

ON_EVERY_PATH(queue);

/* Each job finds the number that the one before left. Some are slow, to be overtaken. */
static bool chain_holds(const struct rig *rig, enum atomicq_memory memory, unsigned int nr_queues)
{
	struct atomicq_buffer *baton = new_buffer(rig->device, memory, 8);
	struct atomicq_buffer *aside = new_buffer(rig->device, memory, 16);
	struct atomicq_queue *queues[4];
	struct atomicq_job *jobs[60];
	bool held = true;

	for (unsigned int i = 0; i < nr_queues; i++)
		queues[i] = new_queue(rig->device);
	for (unsigned int n = 0; n < ARRAY_SIZE(jobs); n++) {
		struct atomicq_cmdbuf *cmdbuf =
			n % 7 ? new_cmdbuf(rig->device) :
				slow_count(rig->device, aside, slow_enough(rig) / 16);

		word_op(cmdbuf, ATOMICQ_OP_EXCHANGE, baton, 0, n + 1);
		jobs[n] = new_job(queues[n % nr_queues], cmdbuf, NULL);
	}
	for (unsigned int n = 0; n < ARRAY_SIZE(jobs); n++)
		held &= !rig_wait(rig, jobs[n], NULL) && old_word(jobs[n], 0) == n;
	destroy_tracked();
	return held;
}

TEST_F(queue, jobs_that_share_a_buffer_run_in_the_order_submitted)
{
	for (enum atomicq_memory memory = 0; memory <= ATOMICQ_MEMORY_DEVICE; memory++) {
		EXPECT_TRUE(chain_holds(&self->rig, memory, 1));
		EXPECT_TRUE(chain_holds(&self->rig, memory, 4));
	}
}

TEST_F(queue, a_writer_waits_for_an_earlier_reader)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *shared = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *reading = slow_count(
		device, new_buffer(device, ATOMICQ_MEMORY_HOST, 16), slow_enough(&self->rig));
	struct atomicq_cmdbuf *writing = one_word_op(device, ATOMICQ_OP_ADD, shared, 1);
	struct atomicq_job *reader;

	word_op(reading, ATOMICQ_OP_LOAD, shared, 0, 0);
	reader = new_job(new_queue(device), reading, NULL);
	/* The ring takes one job at a time, so only the other engine could overtake it. */
	new_job(self->rig.queue, writing, &(struct atomicq_submit){ .engine = ATOMICQ_ENGINE_CPU });
	EXPECT_EQ(0, rig_wait(&self->rig, reader, NULL));
	EXPECT_EQ(0, old_word(reader, 0));
	EXPECT_EQ(1, read_word(shared, 0));
}

/* The second job shares nothing with the first, which must still have ended before it. */
TEST_F(queue, a_job_waits_for_its_queue_and_for_what_it_is_told_to)
{
	enum {
		SAME_QUEUE,
		AFTER,
		FENCE,
		NR_WAYS
	};
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *one = new_buffer(device, ATOMICQ_MEMORY_DEVICE, 16);
	struct atomicq_buffer *other = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *slow = slow_count(device, one, slow_enough(&self->rig));
	struct atomicq_cmdbuf *quick = one_word_op(device, ATOMICQ_OP_ADD, other, 1);
	struct atomicq_queue *second = new_queue(device);

	for (int way = 0; way < NR_WAYS; way++) {
		struct atomicq_job *first = new_job(self->rig.queue, slow, NULL), *next;
		int fence = MUST(atomicq_job_export(first, ATOMICQ_FENCE_POLL));
		/* On the other engine where there are two, so that only the rule holds it back. */
		const struct atomicq_submit submit = {
			.engine = ATOMICQ_ENGINE_CPU,
			.after = &first,
			.nr_after = way == AFTER,
			.fences = &fence,
			.nr_fences = way == FENCE,
		};

		next = new_job(way == SAME_QUEUE ? self->rig.queue : second, quick, &submit);
		EXPECT_EQ(0, close(fence));
		EXPECT_EQ(way, old_word(next, 0));
		EXPECT_EQ(0, atomicq_job_wait(first, 0, NULL)) TH_LOG("way %d", way);
		EXPECT_EQ(0, rig_wait(&self->rig, first, NULL));
	}
}

TEST_F(queue, an_error_cancels_no_other_job)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_cmdbuf *good = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1);
	struct atomicq_job *bad, *behind, *waiting;
	int fence;

	write_word(buffer, 8, 1);
	bad = new_job(self->rig.queue, slow_count(device, buffer, 5000), NULL);
	fence = MUST(atomicq_job_export(bad, ATOMICQ_FENCE_POLL));
	behind = new_job(self->rig.queue, good, NULL);
	waiting = new_job(new_queue(device), good,
			  &(struct atomicq_submit){
				  .after = &bad, .nr_after = 1, .fences = &fence, .nr_fences = 1 });
	close(fence);

	EXPECT_FAILS(-ERANGE, "command 0: the index at position 0 is out of range (5000 skipped",
		     rig_wait(&self->rig, bad, NULL));
	EXPECT_EQ(0, rig_wait(&self->rig, behind, NULL));
	EXPECT_EQ(0, rig_wait(&self->rig, waiting, NULL));
	EXPECT_EQ(2, read_word(buffer, 0));
}

TEST_F(queue, the_wait_flag_and_destroying_both_wait)
{
	const struct atomicq_submit wait = { .flags = ATOMICQ_SUBMIT_WAIT };
	struct atomicq_device *device = self->rig.device;
	const uint64_t count = slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_cmdbuf *slow = slow_count(device, buffer, count);
	struct atomicq_queue *queue = new_queue(device);
	const uint64_t *counter = mapping_of(buffer);

	MUST(atomicq_queue_submit(queue, slow, &wait, NULL));
	EXPECT_EQ(count, *counter);
	MUST(atomicq_queue_submit(queue, slow, NULL, NULL));
	MUST(atomicq_queue_submit(queue, slow, NULL, NULL));
	atomicq_queue_destroy(untrack(queue));
	EXPECT_EQ(3 * count, *counter);
}

TEST_F(queue, bad_submits_run_nothing)
{
	struct atomicq_device *device = self->rig.device, *other = rig_open_device(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1);
	struct atomicq_job *foreign = new_job(new_queue(other), new_cmdbuf(other), NULL);
	struct atomicq_job *none = NULL;
	const int closed = -1, file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	const bool kernel = rig_is_kernel(&self->rig);

#define SUBMIT(...) \
	atomicq_queue_submit(self->rig.queue, cmdbuf, &(struct atomicq_submit){ __VA_ARGS__ }, NULL)
	EXPECT_FAILS(-EINVAL, "unknown submit flags", SUBMIT(.flags = 4));
	EXPECT_FAILS(-EINVAL, "unknown engine", SUBMIT(.engine = 5));
	EXPECT_FAILS(-EOPNOTSUPP, "has no",
		     SUBMIT(.engine = kernel ? ATOMICQ_ENGINE_CUDA : ATOMICQ_ENGINE_RING));
	EXPECT_FAILS(-EINVAL, "reserved", SUBMIT(.reserved[3] = 1));
	EXPECT_FAILS(-EINVAL, "NULL", SUBMIT(.nr_after = 1));
	EXPECT_FAILS(-EINVAL, "NULL", SUBMIT(.after = &none, .nr_after = 1));
	EXPECT_FAILS(-EINVAL, "NULL", SUBMIT(.nr_fences = 1));
	EXPECT_FAILS(-EINVAL, "another device", SUBMIT(.after = &foreign, .nr_after = 1));
	EXPECT_FAILS(kernel ? -EINVAL : -EBADF, "fence", SUBMIT(.fences = &closed, .nr_fences = 1));
	EXPECT_FAILS(-EINVAL, "fence", SUBMIT(.fences = &file, .nr_fences = 1));
	EXPECT_FAILS(-E2BIG, "limit",
		     SUBMIT(.fences = &file,
			    .nr_fences = query(device, ATOMICQ_PARAM_MAX_FENCES) + 1));
	EXPECT_FAILS(-EINVAL, "another device", atomicq_queue_run(new_queue(other), cmdbuf, NULL));

	MUST(SUBMIT(.flags = ATOMICQ_SUBMIT_NONBLOCK));
	EXPECT_EQ(1, read_word(buffer, 0));
	close(file);
	atomicq_device_close(other);
}

TEST_F_SLOW(queue, more_jobs_than_the_limit_make_the_submit_wait)
{
	struct atomicq_device *device = self->rig.device;
	const uint64_t jobs = query(device, ATOMICQ_PARAM_MAX_JOBS) + 100;
	const uint64_t count = slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1);

	new_job(self->rig.queue, slow_count(device, buffer, count), NULL);
	for (uint64_t n = 0; n < jobs; n++)
		MUST(atomicq_queue_submit(self->rig.queue, cmdbuf, NULL, NULL));
	EXPECT_EQ(count + jobs, read_word(buffer, 0));
}

ON_PROCESS_PATHS(held_queue);

/* In process any file that poll() can wait for is a fence, so a test can hold a job back. */
TEST_F(held_queue, a_full_device_is_busy)
{
	struct atomicq_device *device = self->rig.device;
	const uint64_t limit = query(device, ATOMICQ_PARAM_MAX_JOBS);
	const int gate = eventfd(0, EFD_CLOEXEC);
	const struct atomicq_submit held = { .fences = &gate, .nr_fences = 1 };
	const struct atomicq_submit nonblock = { .flags = ATOMICQ_SUBMIT_NONBLOCK };
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1);
	struct atomicq_job *first = new_job(self->rig.queue, cmdbuf, &held);

	for (uint64_t n = 1; n < limit; n++)
		MUST(atomicq_queue_submit(self->rig.queue, cmdbuf, &nonblock, NULL));
	EXPECT_FAILS(-EBUSY, "limit",
		     atomicq_queue_submit(self->rig.queue, cmdbuf, &nonblock, NULL));
	EXPECT_EQ(-ETIMEDOUT, atomicq_job_wait(first, 1000000, NULL));

	REQUIRE(!eventfd_write(gate, 1));
	EXPECT_EQ(limit, read_word(buffer, 0));
	close(gate);
}

PATH_MAIN
