// SPDX-License-Identifier: GPL-2.0-only
/* A submitter that polls does the ring's work for a while, and leaves the rest in good hands. */
#include "lib/fixture.h"

/* Far longer than a submit takes, and than the module spins unless it is asked to. */
#define ANSWER_DELAY_US 5000

static void start_mock(struct mock *mock)
{
	module_be_patient();
	mock_init(mock);
	mock_add_doorbell(mock);
	REQUIRE(!try_mock_lend(mock));
	mock_attach(mock);
}

CLIENT_FIXTURE(polling, NEED_FREE_RING, start_mock(&self->mock))

static void submit_add(struct job *job, struct client *client, const struct buffer *buffer)
{
	job_init(job, client, ATOMICQ_ENGINE_RING);
	job_atomic(job, ATOMICQ_OP_ADD, buffer, 0, 1);
	job->args.flags = DRM_ATOMICQ_SUBMIT_POLL;
	job_submit(job);
}

static void *answer_late(void *mock)
{
	struct atomicq_ring_request request;

	mock_take(mock, &request);
	usleep(ANSWER_DELAY_US);
	mock_answer(mock, &request);
	return NULL;
}

/* Any other task on its CPU ends a poll, so this takes as many jobs as it needs. */
TEST_F_TIMEOUT(polling, sees_the_job_end, SLOW_TIMEOUT)
{
	bool ended = false;

	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		TEST_SKIP(return, "the engine needs a CPU of its own");
	module_set("poll_us", 1000000);
	for (int i = 0; i < 500 && !ended; i++) {
		pthread_t engine;

		ASSERT_EQ(0, pthread_create(&engine, NULL, answer_late, &self->mock));
		submit_add(&self->job, &self->client, &self->buffer);
		ended = self->job.record->status.size == sizeof(self->job.record->status);
		EXPECT_EQ(0, job_finish(&self->job));
		pthread_join(engine, NULL);
	}
	EXPECT_TRUE(ended);
}

TEST_F(polling, ends_by_asking_the_engine_to_ring)
{
	struct atomicq_ring_request request;

	for (unsigned int poll_us = 0; poll_us <= 1000; poll_us += 1000) {
		module_set("poll_us", poll_us);
		submit_add(&self->job, &self->client, &self->buffer);
		mock_take(&self->mock, &request);
		EXPECT_TRUE(job_pending(&self->job));
		EXPECT_TRUE(eventually(
			__atomic_load_n(&self->mock.header->module.sleeping, __ATOMIC_ACQUIRE)));
		mock_answer(&self->mock, &request);
		EXPECT_EQ(0, job_finish(&self->job));
	}
	EXPECT_EQ(2, self->buffer.words[0]);
}

TEST_F(polling, leaves_a_large_copy_to_the_thread)
{
	const struct buffer large = host_buffer(&self->client, MOCK_SIZE / 2);
	struct atomicq_ring_request request;

	module_set("poll_us", UINT32_MAX);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_count(&self->job, &large, NULL);
	self->job.args.flags = DRM_ATOMICQ_SUBMIT_POLL;
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	mock_answer(&self->mock, &request);
	EXPECT_EQ(0, job_finish(&self->job));
}

TEST_HARNESS_MAIN
