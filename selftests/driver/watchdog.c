// SPDX-License-Identifier: GPL-2.0-only
/* Each way for an engine to die or dawdle, and what becomes of the jobs that it had. */
#include "lib/fixture.h"

#define PROMISED_LOSS_MS 5000

/* The mock takes a job that adds 5, and does the work without saying so. */
static void half_done(struct mock *mock, struct job *job, struct client *client,
		      enum atomicq_engine engine, const struct buffer *buffer,
		      struct atomicq_ring_request *request)
{
	job_start(job, client, engine, ATOMICQ_OP_ADD, buffer, 5);
	mock_take(mock, request);
	mock_execute(mock, request);
}

#define HALF_DONE(engine, request)                                                                \
	half_done(&self->mock, &self->job, &self->client, ATOMICQ_ENGINE_##engine, &self->buffer, \
		  request)

#define EXPECT_FELL_BACK()                                                              \
	do {                                                                            \
		EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST); \
		EXPECT_EQ(5, self->buffer.words[0]);                                    \
		EXPECT_EQ(0, self->job.record->olds[0].lo);                             \
	} while (0)

CLIENT_FIXTURE(by_default, NEED_FREE_RING, mock_start(&self->mock))
/* A test that is about a timeout shortens it, and only while it waits for it. */
CLIENT_FIXTURE(watchdog, NEED_FREE_RING | NEED_DEBUGFS, module_be_patient();
	       mock_start(&self->mock))

static void expect_ring_works(struct __test_metadata *_metadata, struct mock *mock,
			      struct client *client)
{
	struct buffer buffer = host_buffer(client, PAGE);
	struct job job;

	module_be_patient();
	mock->serving = true;
	ASSERT_TRUE(eventually(ring_is(client, ATOMICQ_RING_READY)));
	job_start(&job, client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &buffer, 1);
	EXPECT_EQ(0, job_wait(&job));
	EXPECT_EQ(1, buffer.words[0]);
}

TEST_F(by_default, silence_is_noticed_within_the_promise)
{
	struct atomicq_ring_request request;
	uint64_t start, took;

	EXPECT_GE(PROMISED_LOSS_MS, client_param(&self->client, ATOMICQ_PARAM_LOSS_TIMEOUT_MS));
	HALF_DONE(AUTO, &request);
	start = now_ms();
	self->mock.frozen = true;
	EXPECT_FELL_BACK();
	took = now_ms() - start;
	TH_LOG("the job ended %llu ms after the last heartbeat", (unsigned long long)took);
	EXPECT_GE(PROMISED_LOSS_MS, took);
}

TEST_F(watchdog, engine_closes_its_file)
{
	uint64_t lost = client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST);
	struct atomicq_ring_request request;

	HALF_DONE(AUTO, &request);
	mock_stop(&self->mock);
	EXPECT_FELL_BACK();
	EXPECT_EQ(lost + 1, client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST));

	mock_start(&self->mock);
	expect_ring_works(_metadata, &self->mock, &self->client);
}

TEST_F(watchdog, engine_says_goodbye)
{
	struct atomicq_ring_request request;

	HALF_DONE(AUTO, &request);
	__atomic_store_n(&self->mock.header->engine.generation, 0, __ATOMIC_RELEASE);
	EXPECT_FELL_BACK();
	EXPECT_TRUE(ring_is(&self->client, ATOMICQ_RING_LOST));
}

TEST_F(watchdog, engine_restarts_in_place)
{
	struct atomicq_ring_request request;

	HALF_DONE(AUTO, &request);
	mock_restart(&self->mock);
	EXPECT_FELL_BACK();
	expect_ring_works(_metadata, &self->mock, &self->client);
}

TEST_F(watchdog, idle_engine_freezes_and_thaws)
{
	mock_freeze(&self->mock);
	module_set("heartbeat_timeout_ms", SHORT_LOSS_MS);
	EXPECT_TRUE(eventually(ring_is(&self->client, ATOMICQ_RING_LOST)));
	module_be_patient();
	self->mock.frozen = false;
	expect_ring_works(_metadata, &self->mock, &self->client);
}

TEST_F(watchdog, late_answer_is_not_applied_again)
{
	struct atomicq_ring_request late;

	HALF_DONE(AUTO, &late);
	mock_freeze(&self->mock);
	module_inject("lose_now", 1);
	EXPECT_FELL_BACK();

	self->buffer.words[0] = 77;
	mock_refuse(&self->mock, &late, 0);
	self->mock.frozen = false;
	expect_ring_works(_metadata, &self->mock, &self->client);
	EXPECT_EQ(77, self->buffer.words[0]);
}

TEST_F(watchdog, new_engine_replaces_a_frozen_one)
{
	struct atomicq_ring_request late;
	struct mock heir;

	HALF_DONE(AUTO, &late);
	mock_freeze(&self->mock);
	module_inject("lose_now", 1);
	EXPECT_FELL_BACK();
	mock_start(&heir);

	/* Neither the old one's thaw nor its end disturbs the new one. */
	mock_refuse(&self->mock, &late, 0);
	self->mock.frozen = false;
	expect_ring_works(_metadata, &heir, &self->client);
	mock_stop(&self->mock);
	EXPECT_TRUE(ring_is(&self->client, ATOMICQ_RING_READY));
	expect_ring_works(_metadata, &heir, &self->client);
}

TEST_F(watchdog, dependent_jobs_are_applied_once_and_in_order)
{
	struct buffer other = host_buffer(&self->client, PAGE);
	struct atomicq_ring_request request;
	struct job beside, chain[4];

	HALF_DONE(AUTO, &request);
	for (size_t i = 0; i < ARRAY_SIZE(chain); i++) {
		job_init(&chain[i], &self->client, ATOMICQ_ENGINE_AUTO);
		job_atomic(&chain[i], i % 2 ? ATOMICQ_OP_ADD : ATOMICQ_OP_MUL, &self->buffer, 0, 3);
		chain[i].args.queue = queue_create(&self->client);
		job_submit(&chain[i]);
	}
	job_init(&beside, &self->client, ATOMICQ_ENGINE_AUTO);
	job_atomic(&beside, ATOMICQ_OP_ADD, &other, 0, 1);
	beside.args.queue = queue_create(&self->client);
	job_submit(&beside);

	mock_stop(&self->mock);
	EXPECT_RAN(&chain[3], ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	EXPECT_RAN(&beside, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	EXPECT_EQ((5 * 3 + 3) * 3 + 3, self->buffer.words[0]);
	EXPECT_EQ(1, other.words[0]);
}

TEST_F(watchdog, job_that_demanded_the_ring_fails)
{
	struct atomicq_ring_request request;
	struct job queued;

	HALF_DONE(RING, &request);
	job_start(&queued, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 1);
	mock_stop(&self->mock);
	EXPECT_FAILED(&self->job, -ENODEV);
	EXPECT_FAILED(&queued, -ENODEV);
	EXPECT_EQ(ATOMICQ_REASON_ENGINE_LOST, self->job.record->status.reason);
	EXPECT_EQ(0, self->buffer.words[0]);
}

TEST_F(watchdog, job_on_device_buffers_fails)
{
	struct atomicq_ring_request request;
	struct buffer device;

	self->mock.serving = true;
	device = device_buffer(&self->client, PAGE);
	mock_stop_serving(&self->mock);

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_AUTO);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	mock_execute(&self->mock, &request);
	mock_restart(&self->mock);
	EXPECT_FAILED(&self->job, -ENODEV);
	EXPECT_EQ(0, self->buffer.words[0]);

	/* The new engine is never told of a buffer that it did not make. */
	ASSERT_TRUE(eventually(ring_is(&self->client, ATOMICQ_RING_READY)));
	buffer_close(&self->client, &device);
	usleep(BRIEF_WAIT_MS * 1000);
	EXPECT_FALSE(mock_try_take(&self->mock, &request));
}

TEST_F(watchdog, engine_dies_while_a_buffer_is_made)
{
	struct atomicq_ring_request request;
	struct buffer device;

	/* The child must not inherit the mock's lock while its thread has it. */
	mock_freeze(&self->mock);
	if (!child_start()) {
		mock_take(&self->mock, &request);
		module_inject("lose_now", 1);
		_exit(EXIT_SUCCESS);
	}
	ASSERT_EQ(0, try_buffer_create(&self->client, ATOMICQ_MEMORY_DEVICE, PAGE, &device));
	EXPECT_EQ(DRM_ATOMICQ_BO_CPU, buffer_info(&self->client, &device).flags);
}

TEST_F(watchdog, slow_engine_with_a_heartbeat_is_waited_for)
{
	struct atomicq_ring_request request;

	HALF_DONE(AUTO, &request);
	module_set("heartbeat_timeout_ms", 3 * SHORT_LOSS_MS);
	EXPECT_EQ(-ETIME,
		  try_syncobj_wait(&self->client, job_syncobj(&self->job), 0, 5 * SHORT_LOSS_MS));
	mock_refuse(&self->mock, &request, 0);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_F(watchdog, no_heartbeat_extends_the_deadline)
{
	uint64_t start = now_ms();

	module_set("deadline_ms", 2 * SHORT_LOSS_MS);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 5);
	EXPECT_FELL_BACK();
	EXPECT_LE(2 * SHORT_LOSS_MS - 10, now_ms() - start);
	expect_ring_works(_metadata, &self->mock, &self->client);
}

TEST_F(watchdog, deadline_grows_with_the_work)
{
	struct buffer zero = host_buffer(&self->client, 4);
	struct atomicq_ring_request request;

	module_set("deadline_ms", SHORT_LOSS_MS / 2);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_count_first(&self->job, &self->buffer, &zero, 1 << 28);
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	EXPECT_EQ(-ETIME,
		  try_syncobj_wait(&self->client, job_syncobj(&self->job), 0, 2 * SHORT_LOSS_MS));
	mock_answer(&self->mock, &request);
	EXPECT_EQ(0, job_wait(&self->job));
}

/* The engine serves in order, so a small job must not expire behind a large one. */
TEST_F(watchdog, deadline_allows_for_the_jobs_ahead)
{
	struct buffer zero = host_buffer(&self->client, 4), other = host_buffer(&self->client, 4);
	struct atomicq_ring_request large, small;
	struct job ahead;

	module_set("deadline_ms", SHORT_LOSS_MS);
	job_init(&ahead, &self->client, ATOMICQ_ENGINE_RING);
	job_count_first(&ahead, &other, &zero, 1 << 28);
	ahead.args.queue = queue_create(&self->client);
	job_submit(&ahead);
	mock_take(&self->mock, &large);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 1);
	mock_take(&self->mock, &small);
	usleep(2 * SHORT_LOSS_MS * 1000);
	mock_answer(&self->mock, &small);
	mock_answer(&self->mock, &large);
	EXPECT_EQ(0, job_wait(&ahead));
	EXPECT_EQ(0, job_wait(&self->job));
}

TEST_HARNESS_MAIN
