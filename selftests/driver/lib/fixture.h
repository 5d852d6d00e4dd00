/* SPDX-License-Identifier: GPL-2.0-only */
/* What every program here starts from. */
#ifndef SELFTESTS_DRIVER_FIXTURE_H
#define SELFTESTS_DRIVER_FIXTURE_H

#include <kselftest_harness.h>

#include "mock.h"
#include "module.h"

/* For tests whose long versions take minutes. */
#define LONG_TIMEOUT 3600
/* For those that may use up WAIT_LIMIT_MS more than once. */
#define SLOW_TIMEOUT 180

/* clang-format off */
#define SKIP_UNLESS(needs)						\
	do {								\
		const char *lack_ = module_lacks(needs);		\
									\
		module_reset();						\
		if (lack_)						\
			TEST_SKIP(return, "%s", lack_);			\
	} while (0)

/*
 * A fixture with a client and a zeroed host buffer of one page, and room for a
 * job and a gate. @prepare is a statement that ends its set-up. The end of the
 * test's process closes everything.
 */
#define CLIENT_FIXTURE(name, needs, prepare)				\
	FIXTURE(name) {							\
		struct client client;					\
		struct buffer buffer;					\
		struct job job;						\
		struct mock mock;					\
		struct gate gate;					\
	};								\
	FIXTURE_SETUP(name)						\
	{								\
		SKIP_UNLESS(needs);					\
		client_open(&self->client);				\
		self->buffer = host_buffer(&self->client, PAGE);	\
		prepare;						\
	}								\
	FIXTURE_TEARDOWN(name) {}

#define EXPECT_RAN(job, where, why)					\
	do {								\
		EXPECT_EQ(0, job_wait(job));				\
		EXPECT_EQ(where, (job)->record->status.engine);		\
		EXPECT_EQ(why, (job)->record->status.reason);		\
	} while (0)

/* The job ended without running, and its fence says so too. */
#define EXPECT_FAILED(job, error)					\
	do {								\
		EXPECT_EQ(error, job_wait(job));			\
		EXPECT_EQ(ATOMICQ_ENGINE_AUTO, (job)->record->status.engine); \
		EXPECT_EQ(error, sync_file_wait(syncobj_export((job)->client, job_syncobj(job)))); \
	} while (0)

#define EXPECT_CAUSE(refusal, words)					\
	EXPECT_NE(NULL, strcasestr((refusal).cause, words))		\
		TH_LOG("the cause is \"%s\"", (refusal).cause)
/* clang-format on */

#endif /* SELFTESTS_DRIVER_FIXTURE_H */
