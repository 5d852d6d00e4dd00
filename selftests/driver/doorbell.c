// SPDX-License-Identifier: GPL-2.0-only
/* The module rings only for an engine that sleeps, and does not count on being rung. */
#include <signal.h>
#include <sys/eventfd.h>

#include "lib/fixture.h"

CLIENT_FIXTURE(doorbell, NEED_FREE_RING | NEED_DEBUGFS, module_be_patient();
	       mock_start_with_doorbell(&self->mock))

#define MODULE_SLEEPING __atomic_load_n(&self->mock.header->module.sleeping, __ATOMIC_ACQUIRE)
#define START_ADD() \
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 1)

static uint64_t times_rung(const struct mock *mock)
{
	eventfd_t count;

	return eventfd_read(mock->doorbell, &count) ? 0 : count;
}

TEST_F(doorbell, is_accepted)
{
	const struct atomicq_ring_module *module = &self->mock.header->module;

	EXPECT_EQ(module->generation, module->doorbell);
	EXPECT_EQ(ATOMICQ_RING_FLAG_DOORBELL,
		  client_param(&self->client, ATOMICQ_PARAM_RING_FLAGS));
}

TEST_F(doorbell, is_rung_once_for_each_sleep)
{
	static const uint64_t sleeping[] = { 0, 0, 7, 7, 0, 8, 9 },
			      rung[] = { 0, 0, 1, 0, 0, 1, 1 };

	self->mock.serving = true;
	for (size_t i = 0; i < ARRAY_SIZE(sleeping); i++) {
		self->mock.header->engine.sleeping = sleeping[i];
		START_ADD();
		EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
		EXPECT_EQ(rung[i], times_rung(&self->mock));
	}
}

TEST_F(doorbell, is_rung_for_a_new_generation)
{
	self->mock.header->engine.sleeping = 1;
	module_inject("lose_now", 1);
	EXPECT_EQ(1, times_rung(&self->mock));
}

TEST_F(doorbell, wakes_the_module)
{
	START_ADD();
	for (int i = 0; i < 10; i++) {
		uint64_t before = MODULE_WAKEUPS;

		ASSERT_EQ(0, try_mock_notify(&self->mock));
		ASSERT_TRUE(eventually(MODULE_WAKEUPS > before));
	}
}

TEST_F(doorbell, that_is_never_rung_holds_up_no_job)
{
	struct atomicq_ring_request request;

	START_ADD();
	mock_take(&self->mock, &request);
	ASSERT_TRUE(eventually(MODULE_SLEEPING));
	mock_answer(&self->mock, &request);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
	EXPECT_EQ(0, MODULE_SLEEPING);

	module_set("deadline_ms", SHORT_LOSS_MS);
	START_ADD();
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	EXPECT_EQ(2, self->buffer.words[0]);
}

CLIENT_FIXTURE(real_engine, engine_needs() | NEED_DEBUGFS, module_be_patient(); engine_start())

/*
 * A side that happens to be awake is not rung, so this takes as many jobs as it needs.
 * Behind ivshmem, ring/doorbell.sh runs it.
 */
TEST_F_TIMEOUT(real_engine, rings_and_is_rung, SLOW_TIMEOUT)
{
	const unsigned int enough = 3;
	unsigned int to_engine = 0, to_module = 0;

	ASSERT_TRUE(client_param(&self->client, ATOMICQ_PARAM_RING_FLAGS) &
		    ATOMICQ_RING_FLAG_DOORBELL);
	for (int i = 0; i < 30 && (to_engine < enough || to_module < enough); i++) {
		uint64_t before;

		usleep(BRIEF_WAIT_MS * 1000);
		engine_signal(SIGSTOP);
		usleep(BRIEF_WAIT_MS * 1000);
		START_ADD();
		EXPECT_TRUE(job_pending(&self->job));
		to_engine += engine_is_rung();

		before = MODULE_WAKEUPS;
		engine_signal(SIGCONT);
		EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
		to_module += MODULE_WAKEUPS > before;
	}
	EXPECT_LE(enough, to_engine);
	EXPECT_LE(enough, to_module);
}

/* QEMU cannot connect to a second engine, which therefore offers none. */
TEST_F(real_engine, can_be_restarted)
{
	uint64_t lost = client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST);

	engine_signal(SIGKILL);
	engine_start();
	ASSERT_TRUE(eventually(client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST) > lost));
	engine_start();
	EXPECT_EQ(engine_on_host() ? 0 : ATOMICQ_RING_FLAG_DOORBELL,
		  client_param(&self->client, ATOMICQ_PARAM_RING_FLAGS) &
			  ATOMICQ_RING_FLAG_DOORBELL);
	START_ADD();
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
}

TEST_HARNESS_MAIN
