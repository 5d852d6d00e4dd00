// SPDX-License-Identifier: GPL-2.0-only
/* The fault knobs, against the real engine, and the dumps. */
#include <signal.h>

#include "lib/fixture.h"

#define ENGINES_LOST client_param(&self->client, ATOMICQ_PARAM_ENGINES_LOST)

CLIENT_FIXTURE(knobs, engine_needs() | NEED_DEBUGFS, module_be_patient(); engine_start())

/* Of four jobs, the third falls back. Each must find what the one before it left. */
static void expect_third_falls_back(struct __test_metadata *_metadata, FIXTURE_DATA(knobs) * self,
				    enum atomicq_reason reason)
{
	for (uint32_t i = 0; i < 4; i++) {
		ASSERT_TRUE(eventually(ring_is(&self->client, ATOMICQ_RING_READY)));
		job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD,
			  &self->buffer, 1);
		if (i == 2)
			EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, reason);
		else
			EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
		EXPECT_EQ(i, self->job.record->olds[0].lo);
	}
	EXPECT_EQ(4, self->buffer.words[0]);
}

#define THIRD_JOB(knob, reason, losses)                                            \
	TEST_F(knobs, knob)                                                        \
	{                                                                          \
		uint64_t lost = ENGINES_LOST;                                      \
                                                                                   \
		module_inject(#knob, 3);                                           \
		/* Making a buffer is no job. */                                   \
		device_buffer(&self->client, PAGE);                                \
		EXPECT_EQ(3, file_number(MODULE_DEBUGFS #knob, ""));               \
		expect_third_falls_back(_metadata, self, ATOMICQ_REASON_##reason); \
		EXPECT_EQ(0, file_number(MODULE_DEBUGFS #knob, ""));               \
		EXPECT_EQ(lost + (losses), ENGINES_LOST);                          \
	}

THIRD_JOB(decline_nth, TOO_LARGE, 0)
THIRD_JOB(lose_nth, ENGINE_LOST, 1)
THIRD_JOB(timeout_nth, ENGINE_LOST, 1)

TEST_F(knobs, declined_job_changes_no_device_buffer)
{
	struct buffer device = device_buffer(&self->client, PAGE);

	module_inject("decline_nth", 1);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 1);
	EXPECT_FAILED(&self->job, -ENOMEM);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 1);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(0, self->job.record->olds[0].lo);
}

TEST_F(knobs, count_must_fit)
{
	EXPECT_EQ(-EINVAL, file_write(MODULE_DEBUGFS "lose_nth", "-1"));
	EXPECT_EQ(-EINVAL, file_write(MODULE_DEBUGFS "lose_nth", "4294967297"));
}

TEST_F(knobs, lose_now)
{
	struct buffer device = device_buffer(&self->client, PAGE);

	EXPECT_EQ(-EINVAL, file_write(MODULE_DEBUGFS "lose_now", "2"));
	engine_signal(SIGSTOP);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 1);
	EXPECT_TRUE(job_pending(&self->job));
	module_inject("lose_now", 1);
	EXPECT_FAILED(&self->job, -ENODEV);
	EXPECT_EQ(-ENODEV, file_write(MODULE_DEBUGFS "lose_now", "1"));
	engine_signal(SIGCONT);
	EXPECT_TRUE(eventually(ring_is(&self->client, ATOMICQ_RING_READY)));
}

static bool dump_has(const char *path, const char *text)
{
	static char dump[16 * KIB];
	FILE *file = fopen(path, "re");

	REQUIRE(file);
	dump[fread(dump, 1, sizeof(dump) - 1, file)] = '\0';
	fclose(file);
	return strstr(dump, text);
}

#define QUEUES_HAS(text) dump_has(MODULE_DEBUGFS "queues", text)
#define ENGINES_HAS(text) dump_has(MODULE_DEBUGFS "engines", text)

TEST_F(knobs, dumps_show_who_waits_for_what)
{
	char owner[48];

	engine_signal(SIGSTOP);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 1);
	self->client.queue = queue_create(&self->client);
	for (int i = 0; i < 2; i++)
		job_start(&self->job, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD,
			  &self->buffer, 1);

	EXPECT_TRUE(eventually(ENGINES_HAS("in_flight=1\n  request ")));
	EXPECT_TRUE(ENGINES_HAS("state=ready"));
	EXPECT_EQ(!engine_on_host(), ENGINES_HAS("aperture lent "));
	snprintf(owner, sizeof(owner), " pid=%d state=open\n  job ", getpid());
	EXPECT_TRUE(QUEUES_HAS(owner));
	EXPECT_TRUE(QUEUES_HAS("state=ring commands=1 work=1\n"));
	EXPECT_TRUE(QUEUES_HAS("state=blocked commands=1 work=1 waits_for="));
	EXPECT_TRUE(QUEUES_HAS("state=queued"));

	engine_signal(SIGCONT);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_FALSE(QUEUES_HAS("  job "));
	EXPECT_TRUE(ENGINES_HAS("in_flight=0\n"));
}

TEST_HARNESS_MAIN
