// SPDX-License-Identifier: GPL-2.0-only
/* A submitter that polls does the ring's work for a while, and leaves the rest in good hands. */
#include "lib/fixture.h"

/* Far longer than a submit takes, and than the module spins unless it is asked to. */
#define ANSWER_DELAY_US 5000

CLIENT_FIXTURE(polling, NEED_FREE_RING | NEED_DEBUGFS, module_be_patient();
	       mock_start_with_doorbell(&self->mock))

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

/* The thread does so too, at its next look, and must if it has the ring's lock just then. */
TEST_F(polling, ends_by_asking_the_engine_to_ring)
{
	const __u64 *sleeping = &self->mock.header->module.sleeping;
	const unsigned int rounds = 20;
	unsigned int asked = 0;

	for (unsigned int i = 0; i < rounds; i++) {
		struct atomicq_ring_request request;

		if (i == rounds / 2)
			module_set("poll_us", 0);
		ASSERT_TRUE(eventually(!__atomic_load_n(sleeping, __ATOMIC_ACQUIRE)));
		submit_add(&self->job, &self->client, &self->buffer);
		asked += !!__atomic_load_n(sleeping, __ATOMIC_ACQUIRE);
		mock_take(&self->mock, &request);
		mock_answer(&self->mock, &request);
		ASSERT_EQ(0, try_mock_notify(&self->mock));
		EXPECT_EQ(0, job_finish(&self->job));
	}
	EXPECT_LT(rounds / 2, asked);
	EXPECT_EQ(rounds, self->buffer.words[0]);
}

TEST_F(polling, leaves_a_large_copy_to_the_thread)
{
	const struct buffer large = host_buffer(&self->client, MOCK_SIZE / 2);
	struct atomicq_ring_request request;
	uint64_t before;

	usleep(BRIEF_WAIT_MS * 1000);
	before = MODULE_WAKEUPS;
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_count(&self->job, &large, NULL);
	self->job.args.flags = DRM_ATOMICQ_SUBMIT_POLL;
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	EXPECT_LT(before, MODULE_WAKEUPS);
	mock_answer(&self->mock, &request);
	EXPECT_EQ(0, job_finish(&self->job));
}

TEST_HARNESS_MAIN
