// SPDX-License-Identifier: MIT
/* An in-process device, its buffers and its queues. */

#include <stdio.h>
#include <stdlib.h>

#include <atomicq/ring.h>

#include "core/system.h"
#include "lib/inproc/inproc.h"

static void device_close(struct atomicq_device *base)
{
	struct inproc_device *device = to_inproc_device(base);

	aq_fifo_stop_worker(device);
	if (device->gpu)
		device->gpu->ops->close(device->gpu);
	if (device->cpu)
		device->cpu->ops->close(device->cpu);
	pthread_cond_destroy(&device->worker_wanted);
	pthread_cond_destroy(&device->head_moved);
	pthread_mutex_destroy(&device->lock);
	free(device);
}

static int device_open(const struct atomicq_device_desc *desc, struct atomicq_device **result)
{
	static const struct atomicq_device_desc cpu = { .backend = ATOMICQ_BACKEND_CPU };
	struct inproc_device *device = calloc(1, sizeof(*device));
	int ret;

	if (!device)
		return aq_fail_memory();
	pthread_mutex_init(&device->lock, NULL);
	aq_cond_init(&device->head_moved);
	aq_cond_init(&device->worker_wanted);
	STAILQ_INIT(&device->waiting);

	ret = aq_executor_open(&cpu, &device->cpu);
	if (!ret && desc->backend != ATOMICQ_BACKEND_CPU)
		ret = aq_executor_open(desc, &device->gpu);
	if (ret) {
		device_close(&device->base);
		return ret;
	}
	snprintf(device->base.name, sizeof(device->base.name), "%s",
		 (device->gpu ?: device->cpu)->name);
	*result = &device->base;
	return 0;
}

static int query_counter(struct inproc_device *device, enum atomicq_param param, u64 *value)
{
	u32 reason = param - ATOMICQ_PARAM_JOBS_BY_REASON;
	static const u64 none;
	const u64 *counter;

	if (param == ATOMICQ_PARAM_JOBS_CPU)
		counter = &device->jobs_on_cpu;
	else if (param == aq_executor_entry(device->base.desc.backend)->counter)
		counter = &device->jobs_on_gpu;
	else if (aq_is_executor_counter(param))
		counter = &none;
	else if (param == ATOMICQ_PARAM_JOBS_FAILED)
		counter = &device->jobs_failed;
	else if (reason < AQ_COUNT(device->jobs_by_reason))
		counter = &device->jobs_by_reason[reason];
	else
		return aq_fail(-EINVAL, "unknown parameter %#x", param);

	pthread_mutex_lock(&device->lock);
	*value = *counter;
	pthread_mutex_unlock(&device->lock);
	return 0;
}

static int device_query(struct atomicq_device *base, enum atomicq_param param, u64 *value)
{
	struct inproc_device *device = to_inproc_device(base);

	switch (param) {
	case ATOMICQ_PARAM_FEATURES:
		*value = ATOMICQ_FEATURE_WRAP | ATOMICQ_FEATURE_MAD |
			 aq_executor_entry(base->desc.backend)->features;
		if (device->gpu && device->gpu->not_a_gpu)
			*value &= ~ATOMICQ_FEATURE_GPU;
		if (aq_have_cas128())
			*value |= ATOMICQ_FEATURE_SYSTEM_B128;
		return 0;
	case ATOMICQ_PARAM_RING_STATE:
	case ATOMICQ_PARAM_RING_VERSION:
	case ATOMICQ_PARAM_STAGING_SIZE:
	case ATOMICQ_PARAM_LOSS_TIMEOUT_MS:
	case ATOMICQ_PARAM_RING_FLAGS:
	case ATOMICQ_PARAM_NODE:
	case ATOMICQ_PARAM_JOBS_RING:
	case ATOMICQ_PARAM_ENGINES_LOST:
		*value = 0;
		return 0;
	case ATOMICQ_PARAM_MAX_MEMORY:
	case ATOMICQ_PARAM_MAX_BUFFERS:
	case ATOMICQ_PARAM_MAX_QUEUES:
	case ATOMICQ_PARAM_MAX_WORK:
		*value = UINT64_MAX;
		return 0;
	case ATOMICQ_PARAM_MAX_JOBS:
		*value = INPROC_MAX_JOBS;
		return 0;
	case ATOMICQ_PARAM_MAX_PACKET_BYTES:
		*value = 256 << 20;
		return 0;
	case ATOMICQ_PARAM_MAX_SLOTS:
		*value = ATOMICQ_RING_MAX_SLOTS;
		return 0;
	case ATOMICQ_PARAM_MAX_FENCES:
		*value = 256;
		return 0;
	default:
		return query_counter(device, param, value);
	}
}

static u64 executor_scratch(struct aq_executor *executor)
{
	return executor && executor->ops->scratch_size ? executor->ops->scratch_size(executor) : 0;
}

static u64 device_scratch(struct atomicq_device *base)
{
	struct inproc_device *device = to_inproc_device(base);

	return executor_scratch(device->cpu) + executor_scratch(device->gpu);
}

static struct aq_executor *buffer_executor(const struct atomicq_buffer *buffer)
{
	struct inproc_device *device = to_inproc_device(buffer->device);

	return buffer->kind == AQ_MEM_CPU ? device->cpu : device->gpu ?: device->cpu;
}

static int buffer_alloc(struct atomicq_buffer *buffer, enum atomicq_memory memory)
{
	const struct atomicq_device_desc *desc = &buffer->device->desc;
	struct aq_executor *executor;

	if (memory == ATOMICQ_MEMORY_HOST)
		buffer->kind = AQ_MEM_HOST;
	else if (desc->backend == ATOMICQ_BACKEND_CPU || desc->engine == ATOMICQ_ENGINE_CPU)
		buffer->kind = AQ_MEM_CPU;
	else
		buffer->kind = AQ_MEM_ENGINE;
	executor = buffer_executor(buffer);
	return executor->ops->alloc(executor, buffer->size, buffer->kind != AQ_MEM_HOST,
				    &buffer->address, aq_thread_error());
}

static int buffer_wrap(struct atomicq_buffer *buffer)
{
	struct aq_executor *executor = buffer_executor(buffer);
	struct aq_slot slot = {
		.size = buffer->size,
		.memory = AQ_MEM_HOST,
		.read_only = buffer->read_only,
	};
	int ret = 0;

	/* An empty tensor's pointer may be anything, and no command can reach it. */
	if (buffer->size)
		ret = executor->ops->wrap(executor, buffer->memory, &slot, aq_thread_error());
	buffer->address = slot.base;
	buffer->kind = slot.memory;
	return ret;
}

static int buffer_adopt(struct atomicq_buffer *buffer, void *handle)
{
	struct aq_executor *executor = buffer_executor(buffer);
	struct aq_slot slot = {};
	int ret = executor->ops->adopt(executor, handle, &slot, aq_thread_error());

	buffer->address = slot.base;
	buffer->size = slot.size;
	buffer->kind = slot.memory;
	buffer->read_only = slot.read_only;
	return ret;
}

static int buffer_map(struct atomicq_buffer *buffer)
{
	buffer->map = aq_pointer(buffer->address);
	return 0;
}

static void buffer_free(struct atomicq_buffer *buffer)
{
	struct aq_executor *executor = buffer_executor(buffer);

	executor->ops->free(executor, buffer->address, buffer->size, buffer->kind != AQ_MEM_HOST);
}

static int queue_create(struct atomicq_device *base, void *const *stream,
			struct atomicq_queue **result)
{
	struct inproc_device *device = to_inproc_device(base);
	struct inproc_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return aq_fail_memory();
	if (stream) {
		int ret = device->gpu->ops->stream_open(device->gpu, *stream, &queue->stream,
							aq_thread_error());

		if (ret) {
			free(queue);
			return ret;
		}
		device->nr_streams++;
	}
	*result = &queue->base;
	return 0;
}

static void queue_free(struct atomicq_queue *base)
{
	struct inproc_device *device = to_inproc_device(base->device);
	struct inproc_queue *queue = to_inproc_queue(base);

	if (queue->stream) {
		device->gpu->ops->stream_close(queue->stream);
		device->nr_streams--;
	}
	free(queue);
}

static void queue_finish(struct atomicq_queue *base)
{
	struct aq_executor *gpu = to_inproc_device(base->device)->gpu;
	struct inproc_queue *queue = to_inproc_queue(base);

	/* Each job's own wait reports a failure. */
	if (queue->stream)
		gpu->ops->drain(gpu, NULL);
	else
		aq_fifo_finish(queue);
}

static int submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		  const struct atomicq_submit *how, struct atomicq_job **job)
{
	if (to_inproc_queue(queue)->stream)
		return aq_stream_submit(queue, cmdlist, how, job);
	return aq_fifo_submit(queue, cmdlist, how, job);
}

static int job_wait(struct atomicq_job *base, s64 timeout_ns, struct aq_job_end *end)
{
	struct inproc_job *job = to_inproc_job(base);

	if (job->on_stream)
		return aq_stream_job_wait(job, timeout_ns, end);
	return aq_fifo_job_wait(job, timeout_ns, end);
}

static int job_export(struct atomicq_job *base, enum atomicq_fence kind)
{
	struct inproc_job *job = to_inproc_job(base);

	if (kind != ATOMICQ_FENCE_POLL)
		return aq_fail(-EOPNOTSUPP, "only the kernel backend has sync_files and syncobjs");
	return job->on_stream ? aq_stream_job_export(job) : aq_fifo_job_export(job);
}

const struct aq_backend aq_inproc_backend = {
	.open = device_open,
	.close = device_close,
	.query = device_query,
	.scratch = device_scratch,
	.buffer_alloc = buffer_alloc,
	.buffer_wrap = buffer_wrap,
	.buffer_adopt = buffer_adopt,
	.buffer_map = buffer_map,
	.buffer_free = buffer_free,
	.queue_create = queue_create,
	.queue_reserve = aq_stream_reserve,
	.queue_finish = queue_finish,
	.queue_free = queue_free,
	.submit = submit,
	.job_wait = job_wait,
	.job_export = job_export,
	.job_free = aq_inproc_job_free,
};
