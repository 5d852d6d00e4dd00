// SPDX-License-Identifier: GPL-2.0-only
/* Lending an aperture: who may, and what it must look like. */
#include "lib/fixture.h"

CLIENT_FIXTURE(lend, NEED_FREE_RING, mock_init(&self->mock))

#define REJECTS(test, spoil, error)                                       \
	TEST_F(lend, test)                                                \
	{                                                                 \
		struct mock *mock = &self->mock;                          \
                                                                          \
		spoil;                                                    \
		EXPECT_EQ(-(error), try_mock_lend(mock));                 \
		EXPECT_FALSE(ring_is(&self->client, ATOMICQ_RING_READY)); \
		EXPECT_EQ(0, mock->header->module.generation);            \
	}

#define LAYOUT mock->header->layout

TEST_F(lend, unspoilt)
{
	ASSERT_EQ(0, try_mock_lend(&self->mock));
	mock_attach(&self->mock);
	EXPECT_EQ(ATOMICQ_RING_VERSION, client_param(&self->client, ATOMICQ_PARAM_RING_VERSION));
	EXPECT_LT(0, client_param(&self->client, ATOMICQ_PARAM_STAGING_SIZE));
	EXPECT_GE(MOCK_SIZE, client_param(&self->client, ATOMICQ_PARAM_STAGING_SIZE));
	EXPECT_FALSE(client_param(&self->client, ATOMICQ_PARAM_FEATURES) & ATOMICQ_FEATURE_GPU);
}

TEST_F(lend, capabilities)
{
	self->mock.header->layout.caps = UINT64_MAX;
	ASSERT_EQ(0, try_mock_lend(&self->mock));
	mock_attach(&self->mock);
	EXPECT_TRUE(client_param(&self->client, ATOMICQ_PARAM_FEATURES) & ATOMICQ_FEATURE_GPU);
	/* It offers a doorbell, but has given no eventfd. */
	EXPECT_EQ(0, client_param(&self->client, ATOMICQ_PARAM_RING_FLAGS));
	EXPECT_EQ(0, self->mock.header->module.doorbell);
}

REJECTS(without_privilege, drop_privilege(), EPERM)
REJECTS(unknown_flag, mock->lend.flags = DRM_ATOMICQ_LEND_DOORBELL << 1, EINVAL)
REJECTS(padding, mock->lend.pad = 1, EINVAL)
REJECTS(doorbell_not_open, mock_add_doorbell(mock); mock->lend.doorbell = -1, EBADF)
REJECTS(doorbell_no_eventfd, mock_add_doorbell(mock); mock->lend.doorbell = mock->fd, EINVAL)
REJECTS(address_misaligned, mock->lend.address += 8, EINVAL)
REJECTS(size_misaligned, mock->lend.size -= 8, EINVAL)
REJECTS(size_zero, mock->lend.size = 0, EINVAL)
REJECTS(hole_in_the_memory, munmap(mock->heap + PAGE, PAGE), EFAULT)
REJECTS(read_only_memory, mprotect(mock->header, MOCK_SIZE, PROT_READ), EFAULT)

REJECTS(wrong_magic, LAYOUT.magic ^= 1, EINVAL)
REJECTS(newer_version, LAYOUT.version++, EOPNOTSUPP)
REJECTS(no_entries, LAYOUT.entries = 0, EINVAL)
REJECTS(entries_no_power_of_two, LAYOUT.entries--, EINVAL)
REJECTS(entries_that_wrap, LAYOUT.entries = 1U << 31, EINVAL)
REJECTS(requests_over_the_header, LAYOUT.requests = 0, EINVAL)
REJECTS(requests_past_the_end, LAYOUT.requests = MOCK_SIZE, EINVAL)
REJECTS(requests_offset_wraps, LAYOUT.requests = -PAGE, EINVAL)
REJECTS(completions_misaligned, LAYOUT.completions += 64, EINVAL)
REJECTS(completions_over_the_requests, LAYOUT.completions -= PAGE, EINVAL)
REJECTS(heap_over_the_completions, LAYOUT.heap -= PAGE, EINVAL)
REJECTS(heap_past_the_end, LAYOUT.heap_size += PAGE, EINVAL)
REJECTS(heap_size_wraps, LAYOUT.heap_size = -PAGE, EINVAL)

TEST_F(lend, only_the_lender_may_notify)
{
	const unsigned long notify = DRM_IOCTL_ATOMICQ_APERTURE_NOTIFY;
	struct drm_atomicq_aperture_notify flags = { .flags = 1 }, pad = { .pad = 1 };

	EXPECT_EQ(-ENOENT, try_mock_notify(&self->mock));
	ASSERT_EQ(0, try_mock_lend(&self->mock));
	EXPECT_EQ(0, try_mock_notify(&self->mock));
	EXPECT_EQ(-EINVAL, try_ioctl(self->mock.fd, notify, &flags));
	EXPECT_EQ(-EINVAL, try_ioctl(self->mock.fd, notify, &pad));
}

TEST_F(lend, while_an_engine_is_alive)
{
	struct mock first;

	mock_start(&first);
	EXPECT_EQ(-EBUSY, try_mock_lend(&self->mock));
	EXPECT_CAUSE(self->mock.refusal, "engine");
	EXPECT_EQ(-EBUSY, try_mock_lend(&first));

	mock_stop(&first);
	EXPECT_EQ(0, try_mock_lend(&self->mock));
}

/* The pages are pinned, so the module is left with a silent engine and nothing worse. */
TEST_F(lend, then_unmap)
{
	struct mock *mock = &self->mock;

	module_set("heartbeat_timeout_ms", SHORT_LOSS_MS);
	ASSERT_EQ(0, try_mock_lend(mock));
	mock_attach(mock);
	mock_end_thread(mock);
	ASSERT_EQ(0, munmap(mock->header, MOCK_SIZE));
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 1);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	EXPECT_EQ(1, self->buffer.words[0]);
}

#define PROTECTED "/proc/sys/fs/protected_regular"

/* Not a loan, but the one test of an engine's file that needs root. */
TEST_F(lend, engine_opens_a_file_of_another_user)
{
	char file[] = "/dev/shm/atomicq.XXXXXX";
	const char *argv[] = { "atomicq", "engine", "--backend=cpu", "--size=1M", "--file",
			       file,	  NULL };
	uint64_t was = file_number(PROTECTED, "");
	FILE *output;
	pid_t engine;

	ASSERT_EQ(0, fchown(mkstemp(file), 65534, 65534));
	ASSERT_EQ(0, file_write(PROTECTED, "1"));
	engine = child_exec(argv, &output);
	EXPECT_EQ('r', fgetc(output));
	child_kill(engine);
	file_write(PROTECTED, "%d", (int)was);
	unlink(file);
}

TEST_HARNESS_MAIN
