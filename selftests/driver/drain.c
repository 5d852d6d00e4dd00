// SPDX-License-Identifier: GPL-2.0-only
/* The ring is emptied before the machine sleeps. */
#include "lib/fixture.h"

CLIENT_FIXTURE(drain, NEED_FREE_RING, module_be_patient(); mock_start(&self->mock))

/* A job at system scope never goes to the ring, and its reason says whether others would. */
static bool is_draining(struct client *client, const struct buffer *buffer)
{
	struct job job;

	job_init(&job, client, ATOMICQ_ENGINE_AUTO);
	job_atomic(&job, ATOMICQ_OP_LOAD, buffer, 0, 0)->op.scope = ATOMICQ_SCOPE_SYSTEM;
	REQUIRE(!job_run(&job));
	return job.record->status.reason == ATOMICQ_REASON_NO_ENGINE;
}

TEST_F_TIMEOUT(drain, ends_the_rings_jobs_and_keeps_new_ones_on_the_cpu, SLOW_TIMEOUT)
{
	struct atomicq_ring_request request;
	struct client other;
	struct buffer word;
	struct job job;
	pid_t sleeper;

	if (!test_in_vm() || file_write("/sys/power/pm_test", "freezer"))
		TEST_SKIP(return, "needs selftests/vm, and a kernel with CONFIG_PM_DEBUG");
	ASSERT_EQ(0, file_write("/sys/module/suspend/parameters/pm_test_delay", "0"));
	client_open(&other);
	word = host_buffer(&other, 4);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 1);
	mock_take(&self->mock, &request);

	sleeper = child_start();
	if (!sleeper)
		_exit(-file_write("/sys/power/state", "freeze"));
	EXPECT_TRUE(eventually(is_draining(&other, &word)));
	job_start(&job, &other, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &word, 1);
	EXPECT_RAN(&job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_NO_ENGINE);
	job_start(&job, &other, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &word, 1);

	/* The second request holds the machine awake while the first is collected. */
	mock_answer(&self->mock, &request);
	mock_take(&self->mock, &request);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
	EXPECT_TRUE(is_draining(&self->client, &self->buffer));
	mock_answer(&self->mock, &request);
	EXPECT_RAN(&job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEMANDED);

	EXPECT_EQ(0, child_wait(sleeper));
	EXPECT_FALSE(is_draining(&other, &word));
	EXPECT_EQ(0, file_write("/sys/power/pm_test", "none"));
}

TEST_HARNESS_MAIN
