// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/mman.h>

#include "job.h"

void client_open(struct client *client)
{
	*client = (struct client){ .fd = try_open_device() };
	REQUIRE(client->fd >= 0);
	client->queue = queue_create(client);
	client->results = host_buffer(client, JOB_RECORDS * sizeof(struct job_record));
}

void client_close(struct client *client)
{
	buffer_unmap(&client->results);
	REQUIRE(!close(client->fd));
	client->fd = -1;
}

uint64_t client_param(const struct client *client, enum atomicq_param param)
{
	return node_param(client->fd, param);
}

uint32_t queue_create(const struct client *client)
{
	struct drm_atomicq_queue_create args = { .flags = DRM_ATOMICQ_QUEUE_MORE_REASONS };

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &args));
	return args.id;
}

int try_queue_destroy(const struct client *client, uint32_t id)
{
	struct drm_atomicq_queue_destroy args = { .id = id };

	return try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_QUEUE_DESTROY, &args);
}

struct drm_atomicq_bo_info buffer_info(const struct client *client, const struct buffer *buffer)
{
	struct drm_atomicq_bo_info info = { .handle = buffer->handle };

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_BO_INFO, &info));
	return info;
}

static void buffer_map(const struct client *client, struct buffer *buffer)
{
	struct drm_atomicq_bo_info info = buffer_info(client, buffer);

	buffer->size = info.size;
	if (!info.size)
		return;
	buffer->words = mmap(NULL, info.size, PROT_READ | PROT_WRITE, MAP_SHARED, client->fd,
			     (off_t)info.mmap_offset);
	REQUIRE(buffer->words != MAP_FAILED);
}

int try_buffer_create(const struct client *client, enum atomicq_memory memory, uint64_t size,
		      struct buffer *buffer)
{
	struct drm_atomicq_bo_create args = { .size = size, .memory = memory };
	int err = try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_BO_CREATE, &args);

	*buffer = (struct buffer){ .handle = args.handle, .size = size };
	return err;
}

struct buffer host_buffer(const struct client *client, uint64_t size)
{
	struct buffer buffer;

	REQUIRE(!try_buffer_create(client, ATOMICQ_MEMORY_HOST, size, &buffer));
	buffer_map(client, &buffer);
	return buffer;
}

struct buffer device_buffer(const struct client *client, uint64_t size)
{
	struct buffer buffer;

	REQUIRE(!try_buffer_create(client, ATOMICQ_MEMORY_DEVICE, size, &buffer));
	return buffer;
}

void buffer_unmap(struct buffer *buffer)
{
	REQUIRE(!buffer->words || !munmap(buffer->words, buffer->size));
	buffer->words = NULL;
}

void buffer_close(const struct client *client, struct buffer *buffer)
{
	struct drm_gem_close args = { .handle = buffer->handle };

	buffer_unmap(buffer);
	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_GEM_CLOSE, &args));
}

int buffer_export(const struct client *client, const struct buffer *buffer)
{
	struct drm_prime_handle args = { .handle = buffer->handle,
					 .flags = DRM_CLOEXEC | DRM_RDWR };

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args));
	return args.fd;
}

struct buffer buffer_import(const struct client *client, int dma_buf)
{
	struct drm_prime_handle args = { .fd = dma_buf };
	struct buffer buffer = {};

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args));
	buffer.handle = args.handle;
	buffer_map(client, &buffer);
	return buffer;
}

struct buffer buffer_share(const struct client *from, const struct buffer *buffer,
			   const struct client *to)
{
	int dma_buf = buffer_export(from, buffer);
	struct buffer shared = buffer_import(to, dma_buf);

	close(dma_buf);
	return shared;
}

uint32_t syncobj_create(const struct client *client)
{
	struct drm_syncobj_create args = {};

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_CREATE, &args));
	return args.handle;
}

void syncobj_destroy(const struct client *client, uint32_t syncobj)
{
	struct drm_syncobj_destroy args = { .handle = syncobj };

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_DESTROY, &args));
}

int try_syncobj_wait(const struct client *client, uint32_t syncobj, uint64_t point, int ms)
{
	struct drm_syncobj_timeline_wait args = {
		.handles = user_pointer(&syncobj),
		.points = user_pointer(&point),
		.timeout_nsec = ms ? (int64_t)(now_ms() + ms) * 1000000 : 0,
		.count_handles = 1,
	};

	return try_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, &args);
}

int syncobj_export(const struct client *client, uint32_t syncobj)
{
	struct drm_syncobj_handle args = {
		.handle = syncobj,
		.flags = DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
	};

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &args));
	return args.fd;
}

uint32_t syncobj_import(const struct client *client, int sync_file)
{
	struct drm_syncobj_handle args = {
		.handle = syncobj_create(client),
		.flags = DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
		.fd = sync_file,
	};

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &args));
	return args.handle;
}

int sync_file_wait(int sync_file)
{
	struct pollfd poller = { .fd = sync_file, .events = POLLIN };
	struct sync_file_info info = {};

	REQUIRE(poll(&poller, 1, WAIT_LIMIT_MS) == 1);
	REQUIRE(!try_ioctl(sync_file, SYNC_IOC_FILE_INFO, &info));
	REQUIRE(info.status);
	return info.status < 0 ? info.status : 0;
}
