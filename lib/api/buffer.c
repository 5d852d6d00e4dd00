// SPDX-License-Identifier: MIT

#include <stdlib.h>

#include "lib/api/api.h"

static int buffer_new(struct atomicq_device *device, u64 size, struct atomicq_buffer **result,
		      struct atomicq_buffer **buffer)
{
	int ret;

	if (!result)
		return aq_fail_null("buffer");
	*result = NULL;
	ret = aq_device_check(device);
	if (ret)
		return ret;
	if (size > INT64_MAX) {
		aq_fail(-E2BIG, "the size is past the limit of 2^63 - 1 bytes");
		return -E2BIG;
	}
	*buffer = calloc(1, sizeof(**buffer));
	if (!*buffer)
		return aq_fail_memory();
	(*buffer)->device = device;
	(*buffer)->size = size;
	return 0;
}

/* A generic pointer names a buffer from when it is wrapped or mapped until it is destroyed. */
static void update_resolvable_locked(struct atomicq_buffer *buffer)
{
	struct atomicq_device *device = buffer->device;
	struct aq_interval *interval = &buffer->interval;
	u64 start = aq_address(buffer->wrapped ? buffer->memory : buffer->map);
	bool resolvable = start && buffer->owners;

	if (resolvable && !interval->serial) {
		*interval =
			(struct aq_interval){ start, start + buffer->size, ++device->last_serial };
		aq_interval_insert(&device->resolvable, interval);
	} else if (!resolvable && interval->serial) {
		aq_interval_remove(&device->resolvable, interval);
		interval->serial = 0;
	}
}

static void own_locked(struct atomicq_buffer *buffer)
{
	aq_buffer_get_locked(buffer);
	buffer->owners++;
	update_resolvable_locked(buffer);
}

/* Ends what buffer_new() began, whichever way the backend's part went. */
static int hand_over(struct atomicq_buffer *buffer, int ret, struct atomicq_buffer **result)
{
	if (ret) {
		free(buffer);
		return ret;
	}
	pthread_mutex_lock(&buffer->device->buffers_lock);
	own_locked(buffer);
	pthread_mutex_unlock(&buffer->device->buffers_lock);
	*result = buffer;
	return 0;
}

int atomicq_buffer_create(struct atomicq_device *device, enum atomicq_memory memory, uint64_t size,
			  struct atomicq_buffer **buffer)
{
	AQ_DEFER_CANCEL;
	struct atomicq_buffer *fresh;
	int ret = buffer_new(device, size, buffer, &fresh);

	if (ret)
		return ret;
	if (memory == ATOMICQ_MEMORY_LOCAL)
		fresh->kind = AQ_MEM_LOCAL;
	else if (memory == ATOMICQ_MEMORY_HOST || memory == ATOMICQ_MEMORY_DEVICE)
		ret = device->backend->buffer_alloc(fresh, memory);
	else
		ret = aq_fail(-EINVAL, "unknown kind of memory %u", memory);
	return hand_over(fresh, ret, buffer);
}

static int wrap(struct atomicq_device *device, void *memory, u64 size, bool read_only,
		struct atomicq_buffer **buffer)
{
	AQ_DEFER_CANCEL;
	struct atomicq_buffer *fresh;
	int ret = buffer_new(device, size, buffer, &fresh);

	if (ret)
		return ret;
	fresh->memory = memory;
	fresh->wrapped = true;
	fresh->read_only = read_only;
	if (device->backend->buffer_wrap)
		ret = device->backend->buffer_wrap(fresh);
	else
		ret = aq_fail(-EOPNOTSUPP, "the kernel backend cannot wrap the caller's memory");
	return hand_over(fresh, ret, buffer);
}

int atomicq_buffer_wrap(struct atomicq_device *device, void *memory, uint64_t size,
			struct atomicq_buffer **buffer)
{
	return wrap(device, memory, size, false, buffer);
}

int atomicq_buffer_wrap_const(struct atomicq_device *device, const void *memory, uint64_t size,
			      struct atomicq_buffer **buffer)
{
	return wrap(device, (void *)memory, size, true, buffer);
}

int atomicq_buffer_wrap_opencl(struct atomicq_device *device, void *cl_mem,
			       struct atomicq_buffer **buffer)
{
	AQ_DEFER_CANCEL;
	struct atomicq_buffer *fresh;
	int ret = buffer_new(device, 0, buffer, &fresh);

	if (ret)
		return ret;
	if (device->desc.backend != ATOMICQ_BACKEND_OPENCL)
		ret = aq_fail(-EOPNOTSUPP, "only the opencl backend can wrap a cl_mem");
	else
		ret = cl_mem ? device->backend->buffer_adopt(fresh, cl_mem) :
			       aq_fail_null("cl_mem");
	return hand_over(fresh, ret, buffer);
}

int aq_buffer_borrow(struct atomicq_device *device, const void *memory, u64 size,
		     struct atomicq_buffer **buffer)
{
	struct atomicq_buffer *fresh;
	int ret = buffer_new(device, size, buffer, &fresh);

	if (ret)
		return ret;
	fresh->address = aq_address(memory);
	fresh->wrapped = true;
	fresh->kind = AQ_MEM_PAGEABLE;
	aq_buffer_get(fresh);
	*buffer = fresh;
	return 0;
}

int atomicq_buffer_import(struct atomicq_device *device, int fd, struct atomicq_buffer **buffer)
{
	AQ_DEFER_CANCEL;
	struct atomicq_buffer *fresh, *known = NULL;
	int ret = buffer_new(device, 0, buffer, &fresh);

	if (ret)
		return ret;
	pthread_mutex_lock(&device->buffers_lock);
	if (device->backend->buffer_import)
		ret = device->backend->buffer_import(fresh, fd, &known);
	else
		ret = aq_fail(-EOPNOTSUPP, "only the kernel backend shares buffers");
	if (!ret) {
		*buffer = known ?: fresh;
		own_locked(*buffer);
	}
	pthread_mutex_unlock(&device->buffers_lock);
	if (ret || known)
		free(fresh);
	return ret;
}

int atomicq_buffer_export(struct atomicq_buffer *buffer)
{
	AQ_DEFER_CANCEL;
	int ret = AQ_CHECK(buffer);

	if (ret)
		return ret;
	if (!buffer->device->backend->buffer_export)
		return aq_fail(-EOPNOTSUPP, "only the kernel backend shares buffers");
	if (buffer->kind != AQ_MEM_HOST)
		return aq_fail(-EINVAL, "only a host buffer can be exported");
	return buffer->device->backend->buffer_export(buffer);
}

void atomicq_buffer_destroy(struct atomicq_buffer *buffer)
{
	if (!buffer || aq_device_inherited(buffer->device))
		return;
	pthread_mutex_lock(&buffer->device->buffers_lock);
	buffer->owners--;
	update_resolvable_locked(buffer);
	pthread_mutex_unlock(&buffer->device->buffers_lock);
	aq_buffer_put(buffer);
}

uint64_t atomicq_buffer_size(const struct atomicq_buffer *buffer)
{
	return buffer ? buffer->size : 0;
}

int atomicq_buffer_map(struct atomicq_buffer *buffer, void **memory)
{
	AQ_DEFER_CANCEL;
	int ret = memory ? AQ_CHECK(buffer) : aq_fail_null("memory");

	if (ret)
		return ret;
	if (!(buffer->kind & (AQ_MEM_HOST | AQ_MEM_PAGEABLE)))
		return aq_fail(-EINVAL,
			       "only host memory can be mapped; copy to and from the rest");

	pthread_mutex_lock(&buffer->device->buffers_lock);
	if (!buffer->map)
		ret = buffer->device->backend->buffer_map(buffer);
	*memory = buffer->map;
	update_resolvable_locked(buffer);
	pthread_mutex_unlock(&buffer->device->buffers_lock);
	return ret;
}

int atomicq_device_resolve(struct atomicq_device *device, const void *pointer,
			   struct atomicq_buffer **buffer, uint64_t *offset)
{
	int ret = buffer && offset ? aq_device_check(device) : aq_fail_null("buffer or offset");
	struct aq_interval *found;

	if (ret)
		return ret;
	*buffer = NULL;
	pthread_mutex_lock(&device->buffers_lock);
	found = aq_interval_find(device->resolvable, aq_address(pointer));
	if (found) {
		*buffer = container_of(found, struct atomicq_buffer, interval);
		*offset = aq_address(pointer) - found->start;
	}
	pthread_mutex_unlock(&device->buffers_lock);
	if (!found)
		return aq_fail(-ENOENT, "%p is in no mapped or wrapped buffer of this device",
			       pointer);
	return 0;
}
