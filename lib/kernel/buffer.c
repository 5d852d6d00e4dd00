// SPDX-License-Identifier: MIT
/* Buffers as GEM objects. */

#include <fcntl.h>
#include <sys/mman.h>
#include <xf86drm.h>

#include "lib/kernel/kernel.h"

int aq_kernel_bo_create(int fd, u64 size, enum atomicq_memory memory, u32 flags, u32 *handle)
{
	struct drm_atomicq_refusal refusal = {};
	struct drm_atomicq_bo_create create = {
		.size = size,
		.memory = memory,
		.flags = flags,
		.refusal = aq_address(&refusal),
	};
	int ret = aq_node_ioctl(fd, DRM_IOCTL_ATOMICQ_BO_CREATE, &create, &refusal);

	*handle = create.handle;
	return ret;
}

static int bo_info(int fd, u32 handle, struct drm_atomicq_bo_info *info)
{
	*info = (struct drm_atomicq_bo_info){ .handle = handle };
	if (drmIoctl(fd, DRM_IOCTL_ATOMICQ_BO_INFO, info))
		return aq_fail_errno("cannot look the buffer up");
	return 0;
}

int aq_kernel_bo_map(int fd, u32 handle, u64 size, void **map)
{
	struct drm_atomicq_bo_info info;
	int ret = bo_info(fd, handle, &info);
	void *memory;

	if (ret)
		return ret;
	if (size != (size_t)size)
		return aq_fail(-ENOMEM, "the buffer is larger than the address space");
	memory = mmap64(NULL, size ?: 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			(off64_t)info.mmap_offset);
	if (memory == MAP_FAILED)
		return aq_fail_errno("cannot map the buffer");
	*map = memory;
	return 0;
}

void aq_kernel_bo_free(int fd, u32 handle, u64 size, void *map)
{
	if (map)
		munmap(map, size ?: 1);
	drmCloseBufferHandle(fd, handle);
}

static int buffer_fd(const struct atomicq_buffer *buffer)
{
	return to_kernel_device(buffer->device)->fd;
}

/* Takes over the buffer's handle. */
static int describe(struct atomicq_buffer *buffer)
{
	struct drm_atomicq_bo_info info;
	int ret = bo_info(buffer_fd(buffer), buffer->handle, &info);

	if (ret) {
		aq_kernel_buffer_free(buffer);
		return ret;
	}
	buffer->size = info.size;
	if (info.memory == ATOMICQ_MEMORY_HOST)
		buffer->kind = AQ_MEM_HOST;
	else
		buffer->kind = info.flags & DRM_ATOMICQ_BO_CPU ? AQ_MEM_CPU : AQ_MEM_ENGINE;
	return 0;
}

int aq_kernel_buffer_alloc(struct atomicq_buffer *buffer, enum atomicq_memory memory)
{
	bool for_cpu = memory == ATOMICQ_MEMORY_DEVICE &&
		       buffer->device->desc.engine == ATOMICQ_ENGINE_CPU;
	int ret = aq_kernel_bo_create(buffer_fd(buffer), buffer->size, memory,
				      for_cpu ? DRM_ATOMICQ_BO_CPU : 0, &buffer->handle);

	return ret ?: describe(buffer);
}

int aq_kernel_buffer_import(struct atomicq_buffer *buffer, int fd, struct atomicq_buffer **known)
{
	struct atomicq_buffer *each;

	if (drmPrimeFDToHandle(buffer_fd(buffer), fd, &buffer->handle))
		return aq_fail_errno("cannot import what is not a dma-buf of atomicq's");

	/* A file has one handle for an object, however often it imports it. */
	LIST_FOREACH(each, &buffer->device->buffers, link) {
		if (each->handle == buffer->handle) {
			*known = each;
			return 0;
		}
	}
	buffer->shared = true;
	return describe(buffer);
}

int aq_kernel_buffer_export(struct atomicq_buffer *buffer)
{
	pthread_rwlock_t *order_lock = &to_kernel_device(buffer->device)->order_lock;
	int fd;

	pthread_rwlock_rdlock(order_lock);
	buffer->shared = true;
	pthread_rwlock_unlock(order_lock);

	if (drmPrimeHandleToFD(buffer_fd(buffer), buffer->handle, DRM_CLOEXEC | DRM_RDWR, &fd))
		return aq_fail_errno("cannot export the buffer");
	return fd;
}

int aq_kernel_buffer_map(struct atomicq_buffer *buffer)
{
	return aq_kernel_bo_map(buffer_fd(buffer), buffer->handle, buffer->size, &buffer->map);
}

void aq_kernel_buffer_free(struct atomicq_buffer *buffer)
{
	aq_kernel_bo_free(buffer_fd(buffer), buffer->handle, buffer->size, buffer->map);
}
