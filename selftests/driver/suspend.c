// SPDX-License-Identifier: GPL-2.0-only
/* An engine that cannot answer while the machine sleeps is not lost for that. */
#include <inttypes.h>
#include <signal.h>

#include "lib/fixture.h"

#define TIMEOUT_MS 2000
#define WAKE_ALARM "/sys/class/rtc/rtc0/wakealarm"

CLIENT_FIXTURE(suspend, engine_needs(), engine_start())

/* Freezes every process for longer than the timeouts, and goes no further. */
static void pretend_to_sleep(void)
{
	uint64_t slept = 0;

	/* The kernel counts these seconds in a loop, which emulation makes far too fast or slow. */
	for (unsigned int seconds = 1; slept <= TIMEOUT_MS + 200; seconds *= 2) {
		uint64_t start = now_ms();

		REQUIRE(!file_write("/sys/module/suspend/parameters/pm_test_delay", "%u", seconds));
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

	if (!test_in_vm() || file_write("/sys/power/pm_test", "freezer"))
		TEST_SKIP(return, "needs selftests/vm, and a kernel with CONFIG_PM_DEBUG");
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

TEST_HARNESS_MAIN
