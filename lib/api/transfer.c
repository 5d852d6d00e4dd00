// SPDX-License-Identifier: MIT
/* Reading and writing a buffer from the caller's memory: copy jobs, so that they keep their order. */

#include "lib/api/api.h"

/* The module reaches only its own buffers, so there the bytes go through one of this size. */
#define BOUNCE_SIZE (8 << 20)

struct transfer {
	struct atomicq_buffer *buffer;
	struct atomicq_buffer *host;
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	bool write;
};

static int copy(struct transfer *t, u64 offset, u64 size)
{
	bool engines = t->buffer->kind & (AQ_MEM_ENGINE | AQ_MEM_MANAGED);
	struct atomicq_submit submit = {
		.flags = ATOMICQ_SUBMIT_WAIT,
		.engine = engines ? t->buffer->device->first_choice : ATOMICQ_ENGINE_CPU,
	};
	struct atomicq_job *job = NULL;
	int ret;

	atomicq_cmdbuf_reset(t->cmdbuf);
	if (t->write)
		ret = atomicq_cmdbuf_copy(t->cmdbuf, t->buffer, offset, t->host, 0, size);
	else
		ret = atomicq_cmdbuf_copy(t->cmdbuf, t->host, 0, t->buffer, offset, size);
	if (!ret)
		ret = atomicq_queue_submit(t->queue, t->cmdbuf, &submit, &job);
	if (!ret)
		ret = atomicq_job_wait(job, ATOMICQ_FOREVER, NULL);
	atomicq_job_destroy(job);
	return ret;
}

static int copy_bounced(struct transfer *t, u64 offset, char *bytes, u64 size)
{
	void *bounce;
	int ret;

	ret = atomicq_buffer_create(t->buffer->device, ATOMICQ_MEMORY_HOST,
				    aq_min(size, BOUNCE_SIZE), &t->host);
	if (!ret)
		ret = atomicq_buffer_map(t->host, &bounce);
	for (u64 done = 0; !ret && done < size; done += BOUNCE_SIZE) {
		u64 part = aq_min(size - done, BOUNCE_SIZE);

		if (t->write)
			memcpy(bounce, bytes + done, part);
		ret = copy(t, offset + done, part);
		if (!ret && !t->write)
			memcpy(bytes + done, bounce, part);
	}
	atomicq_buffer_destroy(t->host);
	return ret;
}

static int copy_direct(struct transfer *t, u64 offset, char *bytes, u64 size)
{
	int ret = aq_buffer_borrow(t->buffer->device, bytes, size, &t->host);

	if (ret)
		return ret;
	ret = copy(t, offset, size);
	aq_buffer_put(t->host);
	return ret;
}

static int transfer(struct atomicq_buffer *buffer, u64 offset, char *bytes, u64 size, bool write)
{
	AQ_DEFER_CANCEL;
	struct transfer t = { .buffer = buffer, .write = write };
	int ret = AQ_CHECK(buffer);

	if (ret)
		return ret;
	if (buffer->kind == AQ_MEM_LOCAL)
		return aq_fail(-EINVAL, "a local buffer has contents only inside a job");
	if (offset > buffer->size || size > buffer->size - offset)
		return aq_fail(-EINVAL, "%llu bytes at offset %llu run past the buffer's %llu",
			       size, offset, buffer->size);
	if (!size)
		return 0;
	if (!bytes)
		return aq_fail_null(write ? "from" : "to");

	ret = atomicq_queue_create(buffer->device, &t.queue);
	if (!ret)
		ret = atomicq_cmdbuf_create(buffer->device, &t.cmdbuf);
	if (!ret && buffer->device->backend->buffer_wrap)
		ret = copy_direct(&t, offset, bytes, size);
	else if (!ret)
		ret = copy_bounced(&t, offset, bytes, size);
	atomicq_cmdbuf_destroy(t.cmdbuf);
	atomicq_queue_destroy(t.queue);
	return ret;
}

int atomicq_buffer_read(struct atomicq_buffer *buffer, uint64_t offset, void *to, uint64_t size)
{
	return transfer(buffer, offset, to, size, false);
}

int atomicq_buffer_write(struct atomicq_buffer *buffer, uint64_t offset, const void *from,
			 uint64_t size)
{
	return transfer(buffer, offset, (char *)from, size, true);
}
