// SPDX-License-Identifier: GPL-2.0-only
/* One device under many threads, and across a fork. */
#include <kselftest_harness.h>

#include <stdatomic.h>

#include "lib/effort.h"
#include "lib/objects.h"

ON_EVERY_PATH(threads);

#define NR_THREADS 8

struct crowd {
	const struct rig *rig;
	struct atomicq_buffer *counter;
	struct atomicq_cmdbuf *shared;
	struct atomicq_job *job;
	unsigned int rounds;
	atomic_bool *taken;
};

/* Half of the threads share the queue and the command buffer. */
static void take_tickets(void *context, unsigned int thread)
{
	struct crowd *crowd = context;
	struct atomicq_device *device = crowd->rig->device;
	struct atomicq_queue *queue = thread & 1 ? new_queue(device) : crowd->rig->queue;
	struct atomicq_cmdbuf *cmdbuf =
		thread & 2 ? one_word_op(device, ATOMICQ_OP_ADD, crowd->counter, 1) : crowd->shared;

	for (unsigned int round = 0; round < crowd->rounds; round++) {
		const struct atomicq_submit submit = { .flags = round % 2 ? ATOMICQ_SUBMIT_WAIT :
									    0 };
		struct atomicq_job *job = new_job(queue, cmdbuf, &submit);
		uint64_t ticket = old_word(job, 0);

		REQUIRE(!rig_wait(crowd->rig, job, NULL));
		REQUIRE(ticket < NR_THREADS * crowd->rounds);
		REQUIRE(!atomic_exchange(&crowd->taken[ticket], true));
		atomicq_job_destroy(untrack(job));
	}
}

TEST_F_SLOW(threads, no_ticket_is_given_twice)
{
	struct crowd crowd = { &self->rig, .rounds = effort(300) };

	for (enum atomicq_memory memory = 0; memory <= ATOMICQ_MEMORY_DEVICE; memory++) {
		crowd.counter = new_buffer(self->rig.device, memory, 8);
		crowd.shared = one_word_op(self->rig.device, ATOMICQ_OP_ADD, crowd.counter, 1);
		crowd.taken = calloc(NR_THREADS * crowd.rounds, sizeof(*crowd.taken));
		ASSERT_NE(NULL, crowd.taken);
		run_threads(NR_THREADS, take_tickets, &crowd);
		EXPECT_EQ(NR_THREADS * crowd.rounds, read_word(crowd.counter, 0));
		free(crowd.taken);
	}
}

static void come_and_go(void *context, unsigned int thread)
{
	struct crowd *crowd = context;
	struct atomicq_device *device = crowd->rig->device;
	struct atomicq_buffer *found;
	uint64_t offset;

	for (unsigned int round = 0; round < crowd->rounds; round++) {
		struct atomicq_buffer *own = new_buffer(device, round % 2, 16);
		struct atomicq_cmdbuf *cmdbuf = slow_count(device, own, 2000);

		write_word(own, 0, thread);
		word_op(cmdbuf, ATOMICQ_OP_ADD, crowd->counter, 0, 1);
		MUST(atomicq_queue_submit(new_queue(device), cmdbuf, NULL, NULL));
		MUST(atomicq_device_resolve(device, mapping_of(crowd->counter), &found, &offset));
		REQUIRE(found == crowd->counter);
		REQUIRE(read_word(own, 0) == 2000 + thread);
		destroy_tracked();
	}
}

TEST_F_SLOW(threads, objects_come_and_go)
{
	struct crowd crowd = {
		&self->rig,
		new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8),
		.rounds = effort(40),
	};

	run_threads(NR_THREADS, come_and_go, &crowd);
	EXPECT_EQ(NR_THREADS * crowd.rounds, read_word(crowd.counter, 0));
}

static void wait_for_the_same_job(void *context, unsigned int thread)
{
	struct crowd *crowd = context;
	struct atomicq_value old;
	char number[32];

	/* Each thread has its own last error, whatever the others fail with meanwhile. */
	REQUIRE(atomicq_job_old(crowd->job, 100 + thread, &old) == -EINVAL);
	if (thread % 2)
		close(MUST(atomicq_job_export(crowd->job, ATOMICQ_FENCE_POLL)));
	REQUIRE(old_word(crowd->job, 0) == slow_enough(crowd->rig));
	REQUIRE(!rig_wait(crowd->rig, crowd->job, NULL));
	snprintf(number, sizeof(number), "numbered %u", 100 + thread);
	REQUIRE(strstr(atomicq_last_error(), number));
}

TEST_F(threads, many_wait_for_one_job)
{
	struct atomicq_buffer *buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_DEVICE, 16);
	struct atomicq_cmdbuf *slow = slow_count(self->rig.device, buffer, slow_enough(&self->rig));
	struct crowd crowd = { &self->rig };

	word_op(slow, ATOMICQ_OP_LOAD, buffer, 0, 0);
	crowd.job = new_job(self->rig.queue, slow, NULL);
	run_threads(NR_THREADS, wait_for_the_same_job, &crowd);
	EXPECT_EQ(0, atomicq_job_wait(crowd.job, 0, NULL));
}

static void try_what_was_inherited(struct rig *rig, struct atomicq_buffer *buffer,
				   struct atomicq_cmdbuf *cmdbuf, struct atomicq_job *job)
{
	struct atomicq_buffer *another;
	struct atomicq_value old;
	uint64_t word;
	void *map;

#define REQUIRE_INHERITED(call) REQUIRE(failed_with(call, -ECHILD, "fork"))
	REQUIRE_INHERITED(atomicq_device_query(rig->device, ATOMICQ_PARAM_FEATURES, &word));
	REQUIRE_INHERITED(atomicq_buffer_create(rig->device, ATOMICQ_MEMORY_HOST, 8, &another));
	REQUIRE_INHERITED(atomicq_buffer_map(buffer, &map));
	REQUIRE_INHERITED(atomicq_buffer_write(buffer, 0, &word, 8));
	REQUIRE_INHERITED(atomicq_cmdbuf_fill(cmdbuf, buffer, 0, 8, ATOMICQ_U8, bits(1)));
	REQUIRE_INHERITED(atomicq_queue_run(rig->queue, cmdbuf, NULL));
	REQUIRE_INHERITED(atomicq_job_wait(job, ATOMICQ_FOREVER, NULL));
	REQUIRE_INHERITED(atomicq_job_old(job, 0, &old));
	REQUIRE_INHERITED(atomicq_job_export(job, ATOMICQ_FENCE_POLL));

	/* None of this may wait for, or take anything from, the parent. */
	destroy_tracked();
	atomicq_queue_destroy(rig->queue);
	atomicq_device_close(rig->device);
}

static void start_afresh(struct rig *rig)
{
	struct atomicq_buffer *buffer;

	/* CUDA and OpenCL themselves do not survive a fork, so auto must pass them over. */
	if (rig->path == PATH_CUDA || rig->path == PATH_OPENCL) {
		MUST(atomicq_device_open(NULL, &rig->device));
		REQUIRE(atomicq_device_backend(rig->device) !=
			(rig->path == PATH_CUDA ? ATOMICQ_BACKEND_CUDA : ATOMICQ_BACKEND_OPENCL));
	} else {
		rig->device = rig_open_device(rig);
	}
	buffer = new_buffer(rig->device, ATOMICQ_MEMORY_DEVICE, 8);
	MUST(atomicq_queue_run(new_queue(rig->device),
			       one_word_op(rig->device, ATOMICQ_OP_ADD, buffer, 3), NULL));
	REQUIRE(read_word(buffer, 0) == 3);
}

TEST_F(threads, a_forked_child_fails_cleanly_and_can_start_afresh)
{
	const uint64_t count = slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_cmdbuf *slow = slow_count(self->rig.device, buffer, count);
	struct atomicq_job *job = new_job(self->rig.queue, slow, NULL);
	pid_t child = fork();

	ASSERT_GE(child, 0);
	if (!child) {
		try_what_was_inherited(&self->rig, buffer, slow, job);
		start_afresh(&self->rig);
		_exit(EXIT_SUCCESS);
	}
	EXPECT_EQ(0, child_wait(child));
	EXPECT_EQ(0, rig_wait(&self->rig, job, NULL));
	EXPECT_EQ(0, rig_run(&self->rig, slow, NULL));
	EXPECT_EQ(2 * count, read_word(buffer, 0));
}

PATH_MAIN
