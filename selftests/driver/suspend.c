// SPDX-License-Identifier: GPL-2.0-only
/* The ring drains before the machine sleeps, and an engine is not lost for its silence meanwhile. */
#include <inttypes.h>
#include <signal.h>

#include "lib/fixture.h"

#define TIMEOUT_MS 2000
#define WAKE_ALARM "/sys/class/rtc/rtc0/wakealarm"
#define PM_TEST_DELAY "/sys/module/suspend/parameters/pm_test_delay"

CLIENT_FIXTURE(suspend, engine_needs(), engine_start())

#define STOP_AT_THE_FREEZER()                                                                     \
	do {                                                                                      \
		if (!test_in_vm() || file_write("/sys/power/pm_test", "freezer"))                 \
			TEST_SKIP(return,                                                         \
					"needs selftests/vm, and a kernel with CONFIG_PM_DEBUG"); \
	} while (0)

/* Freezes every process for longer than the timeouts, and goes no further. */
static void pretend_to_sleep(void)
{
	uint64_t slept = 0;

	/* The kernel counts these seconds in a loop, which emulation makes far too fast or slow. */
	for (unsigned int seconds = 1; slept <= TIMEOUT_MS + 200; seconds *= 2) {
		uint64_t start = now_ms();

		REQUIRE(!file_write(PM_TEST_DELAY, "%u", seconds));
		REQUIRE(!file_write("/sys/power/state", "freeze"));
		slept = now_ms() - start;
	}
	REQUIRE(!file_write("/sys/power/pm_test", "none"));
	test_log("asleep for %" PRIu64 " ms", slept);
}

/* Turns the devices off too, until the clock's alarm. ring/suspend.sh asks for this. */
static void sleep_in_ram(void)
{
	REQUIRE(!file_write("/sys/power/pm_test", "none"));
	/* Or an oops on the way would go unseen. */
	REQUIRE(!file_write("/sys/module/printk/parameters/console_suspend", "N"));
	REQUIRE(!file_write("/sys/power/mem_sleep", "deep"));
	REQUIRE(!file_write(WAKE_ALARM, "0"));
	REQUIRE(!file_write(WAKE_ALARM, "+10"));
	REQUIRE(!file_write("/sys/power/state", "mem"));
}

TEST_F_TIMEOUT(suspend, keeps_the_engine_its_buffers_and_its_jobs, SLOW_TIMEOUT)
{
	struct buffer device = device_buffer(&self->client, 4);
	uint64_t lost = client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST);

	STOP_AT_THE_FREEZER();
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 42);
	ASSERT_EQ(0, job_finish(&self->job));

	module_set("heartbeat_timeout_ms", TIMEOUT_MS);
	module_set("deadline_ms", TIMEOUT_MS);
	engine_signal(SIGSTOP);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 1);
	if (test_env_number("ATOMICQ_TEST_SUSPEND_TO_RAM", 0))
		sleep_in_ram();
	else
		pretend_to_sleep();
	engine_signal(SIGCONT);

	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
	EXPECT_EQ(42, self->job.record->olds[0].lo);
	EXPECT_EQ(lost, client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST));

	/* The watchdog is awake again too. */
	engine_signal(SIGSTOP);
	EXPECT_TRUE(eventually(ring_is(&self->client, ATOMICQ_RING_LOST)));
	engine_signal(SIGCONT);
	engine_start();
}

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

	STOP_AT_THE_FREEZER();
	ASSERT_EQ(0, file_write(PM_TEST_DELAY, "0"));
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
