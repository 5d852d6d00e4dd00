// SPDX-License-Identifier: GPL-2.0-only
/* Buffers: what they start as, who can reach them, and how long they live. */
#include <fcntl.h>

#include "lib/fixture.h"

CLIENT_FIXTURE(buffers, 0, )

static struct buffer cpu_buffer(const struct client *client, uint64_t size)
{
	struct drm_atomicq_bo_create args = { .size = size,
					      .memory = ATOMICQ_MEMORY_DEVICE,
					      .flags = DRM_ATOMICQ_BO_CPU };

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_BO_CREATE, &args));
	return (struct buffer){ .handle = args.handle, .size = size };
}

static void copy(struct client *client, const struct buffer *dst, const struct buffer *src)
{
	struct job job;

	job_init(&job, client, ATOMICQ_ENGINE_CPU);
	job_copy(&job, dst, src);
	REQUIRE(!job_run(&job));
}

static int try_map(int fd, uint64_t offset, size_t size)
{
	return mmap(NULL, size, PROT_READ, MAP_SHARED, fd, (off_t)offset) == MAP_FAILED ? -errno :
											  0;
}

TEST_F(buffers, info)
{
	struct buffer host = host_buffer(&self->client, PAGE + 1);
	struct buffer device = cpu_buffer(&self->client, 3);
	struct drm_atomicq_bo_info info = buffer_info(&self->client, &host);

	EXPECT_EQ(ATOMICQ_MEMORY_HOST, info.memory);
	EXPECT_EQ(0, info.flags);
	EXPECT_EQ(PAGE + 1, info.size);
	EXPECT_NE(0, info.mmap_offset);

	info = buffer_info(&self->client, &device);
	EXPECT_EQ(ATOMICQ_MEMORY_DEVICE, info.memory);
	EXPECT_EQ(DRM_ATOMICQ_BO_CPU, info.flags);
	EXPECT_EQ(3, info.size);
	EXPECT_EQ(0, info.mmap_offset);
}

TEST_F(buffers, empty)
{
	struct buffer host = host_buffer(&self->client, 0), device = cpu_buffer(&self->client, 0);

	EXPECT_EQ(0, buffer_info(&self->client, &host).size);
	copy(&self->client, &device, &host);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &host, 0, 1);
	EXPECT_EQ(-EINVAL, try_submit(&self->job));
}

/* Each round frees dirty memory of the very size that the next asks for. */
TEST_F(buffers, nothing_stale)
{
	const size_t size = 64 * KIB;
	struct buffer dirt = host_buffer(&self->client, size);

	memset(dirt.words, 0xff, size);
	for (int round = 0; round < 4; round++) {
		struct buffer host = host_buffer(&self->client, size - 1);
		struct buffer device = cpu_buffer(&self->client, size);
		struct atomicq_pkt_copy *local;

		/* The mapping reaches past the size, to the end of its page. */
		EXPECT_TRUE(all_bytes(host.words, size, 0));
		memset(host.words, 0xff, size);
		copy(&self->client, &host, &device);
		EXPECT_TRUE(all_bytes(host.words, host.size, 0));
		copy(&self->client, &device, &dirt);

		memset(host.words, 0xff, size);
		job_init(&self->job, &self->client, ATOMICQ_ENGINE_CPU);
		local = job_copy(&self->job, &host, &dirt);
		local->src_slot = job_local_slot(&self->job, size);
		job_copy(&self->job, &host, &dirt)->dst_slot = local->src_slot;
		EXPECT_EQ(0, job_run(&self->job));
		EXPECT_TRUE(all_bytes(host.words, host.size, 0));

		memset(host.words, 0xff, size);
		buffer_close(&self->client, &host);
		buffer_close(&self->client, &device);
	}
}

TEST_F(buffers, mapping_cannot_be_longer)
{
	uint64_t offset = buffer_info(&self->client, &self->buffer).mmap_offset;

	EXPECT_EQ(0, try_map(self->client.fd, offset, PAGE));
	EXPECT_EQ(-EINVAL, try_map(self->client.fd, offset, PAGE + PAGE));
}

TEST_F(buffers, mapping_cannot_be_private)
{
	off_t offset = (off_t)buffer_info(&self->client, &self->buffer).mmap_offset;

	ASSERT_EQ(MAP_FAILED,
		  mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, self->client.fd, offset));
	EXPECT_EQ(EINVAL, errno);
}

/* Offsets are handed out in order, so if it had one, it would be near its neighbours'. */
TEST_F(buffers, device_memory_cannot_be_mapped)
{
	uint64_t offset = buffer_info(&self->client, &self->buffer).mmap_offset;

	cpu_buffer(&self->client, PAGE);
	for (int page = 1; page < 16; page++)
		EXPECT_NE(0, try_map(self->client.fd, offset + (uint64_t)page * PAGE, PAGE));
}

TEST_F(buffers, device_memory_cannot_be_exported)
{
	struct drm_prime_handle args = { .handle = cpu_buffer(&self->client, PAGE).handle };

	EXPECT_EQ(-EOPNOTSUPP, try_ioctl(self->client.fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args));
}

TEST_F(buffers, another_client_cannot_name_them)
{
	struct drm_atomicq_bo_info info = { .handle = self->buffer.handle };
	uint32_t queue = queue_create(&self->client);
	struct client other;

	client_open(&other);
	EXPECT_EQ(-ENOENT, try_ioctl(other.fd, DRM_IOCTL_ATOMICQ_BO_INFO, &info));
	EXPECT_EQ(-ENOENT, try_queue_destroy(&other, queue));
	EXPECT_EQ(-EACCES,
		  try_map(other.fd, buffer_info(&self->client, &self->buffer).mmap_offset, PAGE));

	job_init(&self->job, &other, ATOMICQ_ENGINE_CPU);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	EXPECT_EQ(-ENOENT, try_submit(&self->job));
}

/* DRM's global names can be guessed. On an accel node, DRM itself would let root have them. */
TEST_F(buffers, no_global_names)
{
	struct drm_gem_flink flink = { .handle = self->buffer.handle };
	struct drm_gem_open by_name = { .name = 1 };

	EXPECT_EQ(-EACCES, try_ioctl(self->client.fd, DRM_IOCTL_GEM_FLINK, &flink));
	EXPECT_EQ(-EACCES, try_ioctl(self->client.fd, DRM_IOCTL_GEM_OPEN, &by_name));
}

TEST_F(buffers, shared_buffer_outlives_its_maker)
{
	struct buffer odd = host_buffer(&self->client, 100), shared;
	struct client other;

	odd.words[0] = 40;
	client_open(&other);
	shared = buffer_share(&self->client, &odd, &other);
	EXPECT_EQ(100, shared.size);
	buffer_unmap(&odd);
	buffer_unmap(&self->buffer);
	client_close(&self->client);

	job_start(&self->job, &other, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD, &shared, 2);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(42, shared.words[0]);
}

TEST_F(buffers, dma_buf_maps_the_same_memory)
{
	int dma_buf = buffer_export(&self->client, &self->buffer);
	uint32_t *words = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dma_buf, 0);

	ASSERT_NE(MAP_FAILED, words);
	self->buffer.words[3] = 9;
	buffer_close(&self->client, &self->buffer);
	close(dma_buf);
	client_close(&self->client);
	EXPECT_EQ(9, words[3]);
}

TEST_F(buffers, import_of_what_is_no_dma_buf)
{
	struct drm_prime_handle args = { .fd = open("/dev/null", O_RDONLY) };

	EXPECT_EQ(-EINVAL, try_ioctl(self->client.fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args));
}

TEST_F(buffers, import_of_a_foreign_dma_buf)
{
	struct drm_mode_create_dumb dumb = { .height = 32, .width = 32, .bpp = 32 };
	struct client vgem = { .fd = try_open_driver("vgem") };
	struct drm_prime_handle args = {};

	if (vgem.fd < 0)
		TEST_SKIP(return, "needs the vgem module, for a dma-buf of another driver's");
	ASSERT_EQ(0, try_ioctl(vgem.fd, DRM_IOCTL_MODE_CREATE_DUMB, &dumb));
	args.fd = buffer_export(&vgem, &(struct buffer){ dumb.handle });
	EXPECT_EQ(-EINVAL, try_ioctl(self->client.fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args));
}

TEST_HARNESS_MAIN
