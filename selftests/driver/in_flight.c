// SPDX-License-Identifier: GPL-2.0-only
/* Which requests are on the ring together, and what becomes of them when one goes wrong. */
#include "lib/fixture.h"

#define CHAIN 4

static struct buffer device;
static struct job jobs[5 * MOCK_ENTRIES];
static struct atomicq_ring_request requests[ARRAY_SIZE(jobs)];

/* The mock is left answering nothing. */
static struct buffer served_device_buffer(struct mock *mock, const struct client *client)
{
	struct buffer buffer;

	mock->serving = true;
	buffer = device_buffer(client, PAGE);
	mock_stop_serving(mock);
	return buffer;
}

CLIENT_FIXTURE(in_flight, NEED_FREE_RING, module_be_patient(); mock_start(&self->mock);
	       device = served_device_buffer(&self->mock, &self->client))

static bool ring_stays_quiet(struct mock *mock)
{
	struct atomicq_ring_request request;

	usleep(BRIEF_WAIT_MS * 1000);
	return !mock_try_take(mock, &request);
}

static void start_chain(struct client *client, size_t count)
{
	for (size_t i = 0; i < count; i++)
		job_start(&jobs[i], client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 1);
}

static void take(struct mock *mock, size_t count)
{
	for (size_t i = 0; i < count; i++)
		mock_take(mock, &requests[i]);
}

/* Adds @i + 1 to both ends of a new buffer, from a new queue. */
static struct buffer start_alone(struct client *client, size_t i, uint64_t size)
{
	struct buffer buffer = host_buffer(client, size);

	job_init(&jobs[i], client, ATOMICQ_ENGINE_AUTO);
	job_atomic(&jobs[i], ATOMICQ_OP_ADD, &buffer, 0, i + 1);
	job_atomic(&jobs[i], ATOMICQ_OP_ADD, &buffer, size / 4 - 1, i + 1);
	jobs[i].args.queue = queue_create(client);
	job_submit(&jobs[i]);
	return buffer;
}

TEST_F(in_flight, jobs_on_device_buffers_fill_the_ring)
{
	start_chain(&self->client, ARRAY_SIZE(jobs));
	take(&self->mock, MOCK_ENTRIES);
	EXPECT_TRUE(ring_stays_quiet(&self->mock));

	for (size_t i = 0; i < MOCK_ENTRIES; i++)
		mock_answer(&self->mock, &requests[i]);
	self->mock.serving = true;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		EXPECT_RAN(&jobs[i], ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
}

TEST_F(in_flight, answers_count_only_in_order)
{
	start_chain(&self->client, 2);
	take(&self->mock, 2);
	mock_answer(&self->mock, &requests[1]);
	EXPECT_TRUE(job_pending(&jobs[1]));
	mock_answer(&self->mock, &requests[0]);
	EXPECT_EQ(0, job_wait(&jobs[1]));
}

/* The first could yet run on the CPU, and then the second would have overtaken it. */
TEST_F(in_flight, nothing_follows_a_job_that_can_fall_back)
{
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 1);
	start_chain(&self->client, 1);
	take(&self->mock, 1);
	EXPECT_TRUE(ring_stays_quiet(&self->mock));
	mock_refuse(&self->mock, &requests[0], -ENOMEM);
	take(&self->mock, 1);
	EXPECT_EQ(1, self->buffer.words[0]);
}

TEST_F(in_flight, host_buffer_is_staged_only_after_it_has_come_back)
{
	job_start(&jobs[0], &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 5);
	job_start(&jobs[1], &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &device, 1);
	job_start(&jobs[2], &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_MUL, &self->buffer, 3);
	take(&self->mock, 2);
	EXPECT_TRUE(ring_stays_quiet(&self->mock));
	mock_answer(&self->mock, &requests[0]);
	mock_answer(&self->mock, &requests[1]);
	self->mock.serving = true;
	EXPECT_EQ(0, job_wait(&jobs[2]));
	EXPECT_EQ(15, self->buffer.words[0]);
}

TEST_F(in_flight, job_that_reads_results_waits_for_them)
{
	const char *records = (const char *)self->client.results.words;

	self->buffer.words[0] = 42;
	job_start(&jobs[0], &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 0);
	job_init(&jobs[1], &self->client, ATOMICQ_ENGINE_RING);
	job_atomic(&jobs[1], ATOMICQ_OP_LOAD, &self->client.results,
		   ((const char *)jobs[0].record->olds - records) / 4, 0);
	job_submit(&jobs[1]);
	self->mock.serving = true;
	EXPECT_EQ(0, job_wait(&jobs[1]));
	EXPECT_EQ(42, jobs[1].record->olds[0].lo);
}

TEST_F(in_flight, job_that_waits_for_another_queue_does_not_follow)
{
	start_alone(&self->client, 1, 8);
	start_chain(&self->client, 1);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_after(&self->job, job_syncobj(&jobs[1]), 0);
	job_submit(&self->job);
	take(&self->mock, 2);
	EXPECT_TRUE(ring_stays_quiet(&self->mock));
}

TEST_F(in_flight, declined_job_fails_alone)
{
	start_chain(&self->client, CHAIN);
	take(&self->mock, CHAIN);
	for (size_t i = 0; i < CHAIN; i++)
		mock_refuse(&self->mock, &requests[i], i == 1 ? -ENOMEM : 0);
	for (size_t i = 0; i < CHAIN; i++)
		EXPECT_EQ(i == 1 ? -ENOMEM : 0, job_wait(&jobs[i]));
}

TEST_F(in_flight, lost_engine_ends_every_request)
{
	struct buffer buffers[CHAIN];

	for (size_t i = 0; i < CHAIN; i++)
		buffers[i] = start_alone(&self->client, ARRAY_SIZE(jobs) - CHAIN + i, PAGE);
	start_chain(&self->client, ARRAY_SIZE(jobs) - CHAIN);
	take(&self->mock, MOCK_ENTRIES);
	for (size_t i = 0; i < MOCK_ENTRIES; i++)
		mock_execute(&self->mock, &requests[i]);
	mock_stop(&self->mock);

	for (size_t i = 0; i < ARRAY_SIZE(jobs) - CHAIN; i++)
		EXPECT_FAILED(&jobs[i], -ENODEV);
	for (size_t i = 0, n = ARRAY_SIZE(jobs) - CHAIN; i < CHAIN; i++, n++) {
		EXPECT_RAN(&jobs[n], ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
		EXPECT_EQ(n + 1, buffers[i].words[0]);
	}
}

TEST_F(in_flight, destroying_a_queue_cancels_what_was_not_sent)
{
	start_chain(&self->client, ARRAY_SIZE(jobs));
	take(&self->mock, MOCK_ENTRIES);
	ASSERT_EQ(0, try_queue_destroy(&self->client, self->client.queue));
	EXPECT_TRUE(job_pending(&jobs[MOCK_ENTRIES]));
	for (size_t i = 0; i < MOCK_ENTRIES; i++)
		mock_answer(&self->mock, &requests[i]);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		EXPECT_EQ(i < MOCK_ENTRIES ? 0 : -ECANCELED, job_wait(&jobs[i]));
	EXPECT_TRUE(ring_stays_quiet(&self->mock));
}

/* Each is answered only once the next is staged, so areas that overlapped would show. */
TEST_F(in_flight, heap_wraps_around)
{
	struct buffer buffers[ARRAY_SIZE(jobs)];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		buffers[i] = start_alone(&self->client, i, (1 + i * 5 % 7) * 10 * KIB + 4 * i);
	mock_take(&self->mock, &requests[0]);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		if (i + 1 < ARRAY_SIZE(jobs))
			mock_take(&self->mock, &requests[i + 1]);
		mock_answer(&self->mock, &requests[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		EXPECT_RAN(&jobs[i], ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
		EXPECT_EQ(i + 1, buffers[i].words[0]);
		EXPECT_EQ(i + 1, buffers[i].words[buffers[i].size / 4 - 1]);
	}
}

TEST_F(in_flight, job_waits_for_room_in_the_heap_and_stays_next)
{
	start_alone(&self->client, 0, MOCK_SIZE / 2);
	start_alone(&self->client, 1, MOCK_SIZE / 2);
	start_alone(&self->client, 2, 8);
	take(&self->mock, 1);
	EXPECT_TRUE(ring_stays_quiet(&self->mock));
	mock_answer(&self->mock, &requests[0]);
	self->mock.serving = true;
	EXPECT_RAN(&jobs[1], ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
}

/* A newcomer could not overtake them. */
TEST_F(in_flight, only_two_long_jobs_at_once)
{
	struct buffer zero = host_buffer(&self->client, 4);

	for (size_t i = 0; i < CHAIN; i++) {
		job_init(&jobs[i], &self->client, ATOMICQ_ENGINE_AUTO);
		job_count_first(&jobs[i], &device, &zero, 1 << 20);
		job_submit(&jobs[i]);
	}
	take(&self->mock, 2);
	EXPECT_TRUE(ring_stays_quiet(&self->mock));
}

/* Another client frees many buffers, and the mock is left with the ring full of those requests. */
static void free_many(struct mock *mock)
{
	struct buffer buffers[4 * MOCK_ENTRIES];
	struct client other;

	client_open(&other);
	mock->serving = true;
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = device_buffer(&other, PAGE);
	mock_stop_serving(mock);
	client_close(&other);
	take(mock, MOCK_ENTRIES);
}

TEST_F(in_flight, frees_alternate_with_other_clients)
{
	free_many(&self->mock);
	start_chain(&self->client, 1);
	mock_answer(&self->mock, &requests[0]);
	mock_answer(&self->mock, &requests[1]);
	take(&self->mock, 2);
	EXPECT_EQ(ATOMICQ_RING_FREE, requests[0].opcode);
	EXPECT_EQ(ATOMICQ_RING_RUN, requests[1].opcode);
}

TEST_F(in_flight, buffer_gets_the_room_that_is_being_freed)
{
	unsigned int freed = MOCK_ENTRIES, refused = 0;
	struct atomicq_ring_request request;
	pid_t child;

	free_many(&self->mock);
	child = child_start();
	if (!child)
		_exit(-try_buffer_create(&self->client, ATOMICQ_MEMORY_DEVICE, PAGE, &device));
	ASSERT_TRUE(eventually(child_sleeps(child)));
	for (size_t i = 0; i < MOCK_ENTRIES; i++)
		mock_answer(&self->mock, &requests[i]);
	for (;;) {
		mock_take(&self->mock, &request);
		if (request.opcode == ATOMICQ_RING_ALLOC && freed == 4 * MOCK_ENTRIES)
			break;
		freed += request.opcode == ATOMICQ_RING_FREE;
		refused += request.opcode == ATOMICQ_RING_ALLOC;
		mock_refuse(&self->mock, &request,
			    request.opcode == ATOMICQ_RING_FREE ? 0 : -ENOMEM);
	}
	mock_answer(&self->mock, &request);
	EXPECT_EQ(0, child_wait(child));
	EXPECT_LT(0, refused);
}

TEST_HARNESS_MAIN
