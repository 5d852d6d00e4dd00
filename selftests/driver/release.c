// SPDX-License-Identifier: GPL-2.0-only
/* Finished jobs are freed late, but a caller who has seen one end has its buffers' room back. */
#include "lib/fixture.h"
#include "selftests/common/process.h"

#define ROUNDS 100
#define CLIENTS 4

CLIENT_FIXTURE(release, NEED_FREE_RING, module_be_patient())

/* The engine thread has these until it is joined. */
static unsigned int held, overlaps;

static void *count_buffers(void *argument)
{
	struct mock *mock = argument;
	struct atomicq_ring_request request;

	for (unsigned int frees = 0; frees < ROUNDS - 1 || !held;) {
		mock_take(mock, &request);
		if (request.opcode == ATOMICQ_RING_ALLOC)
			overlaps += held++;
		if (request.opcode == ATOMICQ_RING_FREE) {
			held--;
			frees++;
		}
		mock_answer(mock, &request);
	}
	return NULL;
}

TEST_F_TIMEOUT(release, a_free_goes_before_the_next_alloc, SLOW_TIMEOUT)
{
	struct buffer buffer;
	pthread_t engine;

	mock_start(&self->mock);
	ASSERT_EQ(0, pthread_create(&engine, NULL, count_buffers, &self->mock));
	buffer = device_buffer(&self->client, PAGE);
	for (int i = 1; i < ROUNDS; i++) {
		job_start(&self->job, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &buffer,
			  1);
		ASSERT_EQ(0, job_finish(&self->job));
		buffer_close(&self->client, &buffer);
		buffer = device_buffer(&self->client, PAGE);
	}
	pthread_join(engine, NULL);
	EXPECT_EQ(0, overlaps);
}

/* Each job is too large to run in its submitter, which would free it there and then. */
static void use_the_last_buffer(void)
{
	struct client client;
	struct job job;

	client_open(&client);
	for (int i = 0; i < 5 * ROUNDS; i++) {
		struct buffer buffer = host_buffer(&client, 5 * PAGE);

		job_init(&job, &client, ATOMICQ_ENGINE_CPU);
		job_count(&job, &buffer, NULL);
		REQUIRE(!job_run(&job));
		buffer_close(&client, &buffer);
	}
}

TEST_F_TIMEOUT(release, quota_is_back_while_others_free_too, SLOW_TIMEOUT)
{
	pid_t children[CLIENTS];

	module_set("max_buffers", 2);
	for (int i = 0; i < CLIENTS; i++) {
		children[i] = child_start();
		if (children[i])
			continue;
		use_the_last_buffer();
		_exit(EXIT_SUCCESS);
	}
	for (int i = 0; i < CLIENTS; i++)
		EXPECT_EQ(0, child_wait(children[i]));
}

TEST_HARNESS_MAIN
