// SPDX-License-Identifier: GPL-2.0-only
/* The small ioctls: parameters, buffers and queues. */
#include <sys/ioctl.h>

#include "lib/fixture.h"

CLIENT_FIXTURE(device, 0, )

#define CALL(name, args) try_ioctl(self->client.fd, DRM_IOCTL_##name, args)

/* The ioctl takes its valid arguments, and refuses them once @spoil has run. */
#define REJECTS(test, name, type, valid, spoil, error)     \
	TEST_F(device, test)                               \
	{                                                  \
		struct type args = { valid }, good = args; \
                                                           \
		spoil;                                     \
		EXPECT_EQ(-(error), CALL(name, &args));    \
		EXPECT_EQ(0, CALL(name, &good));           \
	}

static unsigned long with_size(unsigned long request, size_t size)
{
	return _IOC(_IOC_DIR(request), _IOC_TYPE(request), _IOC_NR(request), size);
}

TEST_F(device, version)
{
	struct drm_version version = {};

	ASSERT_EQ(0, CALL(VERSION, &version));
	EXPECT_EQ(DRM_ATOMICQ_MAJOR, version.version_major);
	EXPECT_LE(DRM_ATOMICQ_MINOR, version.version_minor);
}

TEST_F(device, unknown_ioctl)
{
	uint64_t args = 0;

	EXPECT_EQ(-EINVAL,
		  try_ioctl(self->client.fd, DRM_IOWR(DRM_COMMAND_END - 1, uint64_t), &args));
}

TEST_F(device, unreadable_arguments)
{
	EXPECT_EQ(-EFAULT, CALL(ATOMICQ_GET_PARAM, forbidden_page()));
	EXPECT_EQ(-EFAULT, CALL(ATOMICQ_BO_CREATE, forbidden_page()));
	EXPECT_EQ(-EFAULT, CALL(ATOMICQ_SUBMIT, forbidden_page()));
}

TEST_F(device, every_param)
{
	static const unsigned int ranges[][2] = {
		{ ATOMICQ_PARAM_FEATURES, ATOMICQ_PARAM_NODE },
		{ ATOMICQ_PARAM_MAX_MEMORY, ATOMICQ_PARAM_MAX_WORK },
		{ ATOMICQ_PARAM_JOBS_CPU, ATOMICQ_PARAM_ENGINES_LOST },
		{ ATOMICQ_PARAM_JOBS_BY_REASON,
		  ATOMICQ_PARAM_JOBS_BY_REASON + ATOMICQ_REASON_SPARSE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		struct drm_atomicq_get_param args = { .param = ranges[i][0] };

		for (; args.param <= ranges[i][1]; args.param++) {
			args.value = UINT64_MAX - 1;
			EXPECT_EQ(0, CALL(ATOMICQ_GET_PARAM, &args));
			EXPECT_NE(UINT64_MAX - 1, args.value);
		}
		EXPECT_EQ(-EINVAL, CALL(ATOMICQ_GET_PARAM, &args));
	}
}

TEST_F(device, features)
{
	uint64_t features = client_param(&self->client, ATOMICQ_PARAM_FEATURES);

	EXPECT_TRUE(features & ATOMICQ_FEATURE_SHARE);
	EXPECT_FALSE(features & (ATOMICQ_FEATURE_WRAP | ATOMICQ_FEATURE_STREAMS));
}

#define PARAM_REJECTS(test, spoil, error)                               \
	REJECTS(param_##test, ATOMICQ_GET_PARAM, drm_atomicq_get_param, \
		.param = ATOMICQ_PARAM_MAX_JOBS, spoil, error)

PARAM_REJECTS(unknown, args.param = UINT32_MAX, EINVAL)
PARAM_REJECTS(padding, args.pad = 1, EINVAL)

#define CREATE_REJECTS(test, spoil, error)                                                       \
	REJECTS(bo_create_##test, ATOMICQ_BO_CREATE, drm_atomicq_bo_create, .size = PAGE, spoil, \
		error)

CREATE_REJECTS(padding, args.pad = 1, EINVAL)
CREATE_REJECTS(unknown_flag, args.flags = DRM_ATOMICQ_BO_CPU << 1, EINVAL)
CREATE_REJECTS(cpu_flag_on_host_memory, args.flags = DRM_ATOMICQ_BO_CPU, EINVAL)
CREATE_REJECTS(local_memory, args.memory = ATOMICQ_MEMORY_LOCAL, EINVAL)
CREATE_REJECTS(unknown_memory, args.memory = UINT32_MAX, EINVAL)
CREATE_REJECTS(past_quota, args.size = client_param(&self->client, ATOMICQ_PARAM_MAX_MEMORY) + 1,
	       ENOSPC)
CREATE_REJECTS(size_that_wraps, args.size = UINT64_MAX, ENOSPC)

#define INFO_REJECTS(test, spoil, error)                              \
	REJECTS(bo_info_##test, ATOMICQ_BO_INFO, drm_atomicq_bo_info, \
		.handle = self->buffer.handle, spoil, error)

INFO_REJECTS(padding, args.pad = 1, EINVAL)
INFO_REJECTS(no_handle, args.handle = 0, ENOENT)
INFO_REJECTS(unknown_handle, args.handle += 100, ENOENT)

REJECTS(queue_create_unknown_flag, ATOMICQ_QUEUE_CREATE, drm_atomicq_queue_create, .flags = 0,
	args.flags = DRM_ATOMICQ_QUEUE_MORE_REASONS << 1, EINVAL)

#define DESTROY_REJECTS(test, spoil, error)                                             \
	REJECTS(queue_destroy_##test, ATOMICQ_QUEUE_DESTROY, drm_atomicq_queue_destroy, \
		.id = self->client.queue, spoil, error)

DESTROY_REJECTS(padding, args.pad = 1, EINVAL)
DESTROY_REJECTS(unknown_id, args.id += 100, ENOENT)

TEST_F(device, queue_destroyed_twice)
{
	EXPECT_NE(self->client.queue, queue_create(&self->client));
	EXPECT_EQ(0, try_queue_destroy(&self->client, self->client.queue));
	EXPECT_EQ(-ENOENT, try_queue_destroy(&self->client, self->client.queue));
}

TEST_F(device, refusal_only_on_failure)
{
	struct drm_atomicq_refusal refusal;
	struct drm_atomicq_bo_create args = { .size = 1, .refusal = user_pointer(&refusal) };

	memset(&refusal, 'x', sizeof(refusal));
	ASSERT_EQ(0, CALL(ATOMICQ_BO_CREATE, &args));
	EXPECT_TRUE(all_bytes(&refusal, sizeof(refusal), 'x'));

	args.size = UINT64_MAX;
	ASSERT_EQ(-ENOSPC, CALL(ATOMICQ_BO_CREATE, &args));
	EXPECT_EQ(DRM_ATOMICQ_NO_COMMAND, refusal.command);
	size_t length = strnlen(refusal.cause, sizeof(refusal.cause));

	EXPECT_LT(0, length);
	ASSERT_GT(sizeof(refusal.cause), length);
	/* Nothing of the kernel's stack follows the text. */
	EXPECT_TRUE(all_bytes(refusal.cause + length, sizeof(refusal.cause) - length, 0));
}

TEST_F(device, unwritable_refusal_keeps_the_error)
{
	struct drm_atomicq_bo_create args = { .size = UINT64_MAX,
					      .refusal = user_pointer(forbidden_page()) };

	EXPECT_EQ(-ENOSPC, CALL(ATOMICQ_BO_CREATE, &args));
}

TEST_F(device, struct_of_a_newer_caller)
{
	struct {
		struct drm_atomicq_bo_create known;
		uint64_t newer[4];
	} args = { .known.size = 100 };
	unsigned long request = with_size(DRM_IOCTL_ATOMICQ_BO_CREATE, sizeof(args));

	ASSERT_EQ(0, try_ioctl(self->client.fd, request, &args));
	EXPECT_TRUE(all_bytes(args.newer, sizeof(args.newer), 0));
	EXPECT_EQ(100, buffer_info(&self->client, &(struct buffer){ args.known.handle }).size);
}

/* It ends where readable memory does, so the module cannot have looked further. */
TEST_F(device, struct_of_an_older_caller)
{
	size_t size = offsetof(struct drm_atomicq_submit, pad);
	char *args = (char *)forbidden_page() - size;

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 7);
	memcpy(args, &self->job.args, size);
	ASSERT_EQ(0, try_ioctl(self->client.fd, with_size(DRM_IOCTL_ATOMICQ_SUBMIT, size), args));
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(7, self->buffer.words[0]);
}

TEST_HARNESS_MAIN
