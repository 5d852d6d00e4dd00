// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which jobs wait for which, and what cancels them. Each test holds a first job
 * behind a gate, so a job that failed to wait would be seen to overtake it.
 */
#include <poll.h>

#include "lib/fixture.h"

/* Held at the gate, it adds 5 to the buffer. */
static void hold_first(struct gate *gate, struct job *job, struct client *client,
		       const struct buffer *buffer)
{
	job_init(job, client, ATOMICQ_ENGINE_CPU);
	job_atomic(job, ATOMICQ_OP_ADD, buffer, 0, 5);
	gate_hold(gate, job);
	job_submit(job);
}

CLIENT_FIXTURE(order, NEED_FREE_RING, module_be_patient(); gate_close(&self->gate);
	       hold_first(&self->gate, &self->job, &self->client, &self->buffer))

static void init_on_new_queue(struct job *job, struct client *client)
{
	job_init(job, client, ATOMICQ_ENGINE_CPU);
	job->args.queue = queue_create(client);
}

static void expect_it_waits(struct __test_metadata *_metadata, struct gate *gate, struct job *job)
{
	job_submit(job);
	EXPECT_TRUE(job_pending(job));
	EXPECT_TRUE(all_bytes(job->record, sizeof(*job->record), JOB_POISON));
	gate_open(gate);
	EXPECT_EQ(0, job_wait(job));
}

TEST_F(order, in_fence)
{
	EXPECT_TRUE(job_pending(&self->job));
	EXPECT_EQ(0, self->buffer.words[0]);
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_F(order, within_a_queue)
{
	struct job next;

	job_init(&next, &self->client, ATOMICQ_ENGINE_CPU);
	expect_it_waits(_metadata, &self->gate, &next);
}

/* The two share their buffer for results, too. */
TEST_F(order, unrelated_jobs_overtake)
{
	struct buffer other = host_buffer(&self->client, PAGE);
	struct job next;

	init_on_new_queue(&next, &self->client);
	job_atomic(&next, ATOMICQ_OP_ADD, &other, 0, 1);
	EXPECT_EQ(0, job_run(&next));
	EXPECT_TRUE(job_pending(&self->job));
}

TEST_F(order, write_after_write)
{
	struct job next;

	init_on_new_queue(&next, &self->client);
	job_atomic(&next, ATOMICQ_OP_MUL, &self->buffer, 0, 3);
	expect_it_waits(_metadata, &self->gate, &next);
	EXPECT_EQ(15, self->buffer.words[0]);
}

TEST_F(order, read_after_write)
{
	struct buffer out = host_buffer(&self->client, PAGE);
	struct job next;

	init_on_new_queue(&next, &self->client);
	job_copy(&next, &out, &self->buffer);
	expect_it_waits(_metadata, &self->gate, &next);
	EXPECT_EQ(5, out.words[0]);
}

TEST_F(order, write_after_reads)
{
	struct buffer source = host_buffer(&self->client, PAGE);
	struct buffer early = host_buffer(&self->client, PAGE);
	struct buffer late = host_buffer(&self->client, PAGE);
	struct job held, overtaker, writer;

	source.words[0] = 7;
	job_init(&held, &self->client, ATOMICQ_ENGINE_CPU);
	job_copy(&held, &late, &source);
	job_submit(&held);

	/* Readers do not wait for each other, and the writer waits for all of them. */
	init_on_new_queue(&overtaker, &self->client);
	job_copy(&overtaker, &early, &source);
	EXPECT_EQ(0, job_run(&overtaker));

	init_on_new_queue(&writer, &self->client);
	job_atomic(&writer, ATOMICQ_OP_ADD, &source, 0, 1);
	expect_it_waits(_metadata, &self->gate, &writer);
	EXPECT_EQ(7, early.words[0]);
	EXPECT_EQ(7, late.words[0]);
	EXPECT_EQ(8, source.words[0]);
}

TEST_F(order, across_processes)
{
	int dma_buf = buffer_export(&self->client, &self->buffer);
	atomic_bool *held = shared_memory(sizeof(*held));
	pid_t child = child_start();

	if (!child) {
		struct buffer shared;

		client_open(&self->client);
		shared = buffer_import(&self->client, dma_buf);
		job_start(&self->job, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_MUL, &shared,
			  3);
		REQUIRE(job_pending(&self->job));
		*held = true;
		_exit(job_wait(&self->job));
	}
	ASSERT_TRUE(eventually(*held));
	gate_open(&self->gate);
	EXPECT_EQ(0, child_wait(child));
	EXPECT_EQ(15, self->buffer.words[0]);
}

/* Staged any earlier, it would miss the first job's write. */
TEST_F(order, ring_job_is_staged_after_its_turn_comes)
{
	struct job next;

	init_on_new_queue(&next, &self->client);
	next.args.engine = ATOMICQ_ENGINE_RING;
	job_atomic(&next, ATOMICQ_OP_MUL, &self->buffer, 0, 3);
	expect_it_waits(_metadata, &self->gate, &next);
	EXPECT_EQ(15, self->buffer.words[0]);
	EXPECT_EQ(5, next.record->olds[0].lo);
}

TEST_F(order, timeline)
{
	uint32_t timeline = syncobj_create(&self->client);
	struct job first, held, early, late;

	init_on_new_queue(&first, &self->client);
	job_signals(&first, timeline, 1);
	job_submit(&first);
	job_init(&held, &self->client, ATOMICQ_ENGINE_CPU);
	job_signals(&held, timeline, 1ULL << 40);
	job_submit(&held);
	EXPECT_EQ(0, try_syncobj_wait(&self->client, timeline, 1, WAIT_LIMIT_MS));
	EXPECT_EQ(-ETIME, try_syncobj_wait(&self->client, timeline, 2, 0));

	init_on_new_queue(&early, &self->client);
	job_after(&early, timeline, 1);
	EXPECT_EQ(0, job_run(&early));

	init_on_new_queue(&late, &self->client);
	job_after(&late, timeline, 1ULL << 40);
	job_signals(&late, timeline, 1ULL << 41);
	expect_it_waits(_metadata, &self->gate, &late);
	EXPECT_EQ(0, try_syncobj_wait(&self->client, timeline, 1ULL << 41, WAIT_LIMIT_MS));
}

TEST_F(order, one_syncobj_in_and_out)
{
	struct job next;

	init_on_new_queue(&next, &self->client);
	job_after(&next, job_syncobj(&self->job), 0);
	job_signals(&next, job_syncobj(&self->job), 0);
	expect_it_waits(_metadata, &self->gate, &next);
}

TEST_F(order, sync_file_can_be_polled)
{
	struct pollfd poller = { syncobj_export(&self->client, job_syncobj(&self->job)), POLLIN };

	EXPECT_EQ(0, poll(&poller, 1, BRIEF_WAIT_MS));
	gate_open(&self->gate);
	EXPECT_EQ(0, sync_file_wait(poller.fd));
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_F(order, commands_are_copied_at_submit)
{
	memset(self->job.packets, 0xff, sizeof(self->job.packets));
	memset(self->job.slots, 0xff, sizeof(self->job.slots));
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_F(order, job_keeps_its_buffers)
{
	struct buffer doomed = host_buffer(&self->client, PAGE);
	struct job next;

	doomed.words[0] = 9;
	job_init(&next, &self->client, ATOMICQ_ENGINE_CPU);
	job_copy(&next, &self->buffer, &doomed);
	job_submit(&next);
	buffer_close(&self->client, &doomed);
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&next));
	EXPECT_EQ(9, self->buffer.words[0]);
}

TEST_F(order, destroying_a_queue_cancels)
{
	struct job second;

	job_start(&second, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD, &self->buffer, 1);
	ASSERT_EQ(0, try_queue_destroy(&self->client, self->client.queue));
	gate_open(&self->gate);
	EXPECT_FAILED(&self->job, -ECANCELED);
	EXPECT_FAILED(&second, -ECANCELED);
	EXPECT_EQ(0, self->buffer.words[0]);
}

TEST_F(order, close_cancels_and_others_carry_on)
{
	int fence = syncobj_export(&self->client, job_syncobj(&self->job));
	struct buffer shared;
	struct client other;
	struct job next;

	client_open(&other);
	shared = buffer_share(&self->client, &self->buffer, &other);
	job_init(&next, &other, ATOMICQ_ENGINE_CPU);
	job_atomic(&next, ATOMICQ_OP_ADD, &shared, 0, 1);
	job_after(&next, syncobj_import(&other, fence), 0);
	job_submit(&next);

	buffer_unmap(&self->buffer);
	client_close(&self->client);
	gate_open(&self->gate);
	EXPECT_EQ(-ECANCELED, sync_file_wait(fence));
	EXPECT_EQ(0, job_wait(&next));
	EXPECT_EQ(1, shared.words[0]);
}

/* The third waits for the second, which stood in for the first until it was cancelled. */
TEST_F(order, cancelling_keeps_the_order_of_the_rest)
{
	struct job second, third;

	init_on_new_queue(&second, &self->client);
	job_atomic(&second, ATOMICQ_OP_ADD, &self->buffer, 0, 100);
	job_submit(&second);
	init_on_new_queue(&third, &self->client);
	job_atomic(&third, ATOMICQ_OP_MUL, &self->buffer, 0, 3);
	job_submit(&third);

	ASSERT_EQ(0, try_queue_destroy(&self->client, second.args.queue));
	EXPECT_TRUE(job_pending(&third));
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&third));
	EXPECT_EQ(15, self->buffer.words[0]);
}

TEST_F(order, close_does_not_wait_for_a_started_job)
{
	struct gate *gate = &self->gate;
	struct buffer shared = buffer_share(&gate->client, &gate->buffer, &self->client);
	struct pollfd poller = { syncobj_export(&gate->client, job_syncobj(&gate->job)), POLLIN };

	buffer_unmap(&gate->buffer);
	client_close(&gate->client);
	EXPECT_EQ(0, poll(&poller, 1, BRIEF_WAIT_MS));
	mock_answer(&gate->mock, &gate->request);
	EXPECT_EQ(0, sync_file_wait(poller.fd));
	EXPECT_EQ(1, shared.words[0]);
}

TEST_F(order, an_error_cancels_no_other_job)
{
	mock_stop(&self->gate.mock);
	EXPECT_FAILED(&self->gate.job, -ENODEV);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_HARNESS_MAIN
