// SPDX-License-Identifier: MIT
/* An in-process device, its buffers and its queues. */

#include <stdio.h>
#include <stdlib.h>

#include <atomicq/ring.h>

#include "core/exec.h"
#include "lib/cpu/memory.h"
#include "lib/inproc/inproc.h"

static void device_close(struct atomicq_device *base)
{
	struct inproc_device *device = to_inproc_device(base);

	aq_inproc_stop_worker(device);
	if (device->gpu)
		device->gpu->ops->close(device->gpu);
	if (device->cpu)
		device->cpu->ops->close(device->cpu);
	pthread_cond_destroy(&device->worker_wanted);
	pthread_cond_destroy(&device->turn_ended);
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
	aq_cond_init(&device->turn_ended);
	aq_cond_init(&device->worker_wanted);
	STAILQ_INIT(&device->waiting);

	ret = aq_executor_open(&cpu, &device->cpu);
	if (!ret && desc->backend == ATOMICQ_BACKEND_CUDA)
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
	const u64 *counter;

	if (param == ATOMICQ_PARAM_JOBS_CPU)
		counter = &device->jobs_by_engine[ATOMICQ_ENGINE_CPU];
	else if (param == ATOMICQ_PARAM_JOBS_CUDA)
		counter = &device->jobs_by_engine[ATOMICQ_ENGINE_CUDA];
	else if (param == ATOMICQ_PARAM_JOBS_FAILED)
		counter = &device->jobs_by_engine[ATOMICQ_ENGINE_AUTO];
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
		*value = ATOMICQ_FEATURE_WRAP;
		if (device->gpu)
			*value |= ATOMICQ_FEATURE_GPU | ATOMICQ_FEATURE_STREAMS;
		if (aq_have_cas128())
			*value |= ATOMICQ_FEATURE_SYSTEM_B128;
		return 0;
	case ATOMICQ_PARAM_RING_STATE:
	case ATOMICQ_PARAM_RING_VERSION:
	case ATOMICQ_PARAM_STAGING_SIZE:
	case ATOMICQ_PARAM_LOSS_TIMEOUT_MS:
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
				    &buffer->memory, aq_thread_error());
}

static int buffer_wrap(struct atomicq_buffer *buffer)
{
	struct aq_executor *gpu = to_inproc_device(buffer->device)->gpu;

	buffer->kind = AQ_MEM_HOST;
	/* An empty tensor's pointer may be anything, and no command can reach it. */
	if (!buffer->size) {
		buffer->memory = NULL;
		return 0;
	}
	if (gpu) {
		int ret = gpu->ops->inspect(gpu, buffer->memory, buffer->size, &buffer->kind,
					    aq_thread_error());

		/* What CUDA has never heard of need not be memory at all. */
		if (ret || buffer->kind != AQ_MEM_PAGEABLE)
			return ret;
	}
	return aq_cpu_check_range(buffer->memory, buffer->size, !buffer->read_only,
				  aq_thread_error());
}

static int buffer_map(struct atomicq_buffer *buffer)
{
	buffer->map = buffer->memory;
	return 0;
}

static void buffer_free(struct atomicq_buffer *buffer)
{
	struct aq_executor *executor = buffer_executor(buffer);

	executor->ops->free(executor, buffer->memory, buffer->size, buffer->kind != AQ_MEM_HOST);
}

static int queue_create(struct atomicq_device *base, void *const *cuda_stream,
			struct atomicq_queue **result)
{
	struct inproc_device *device = to_inproc_device(base);
	struct inproc_queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return aq_fail_memory();
	if (cuda_stream) {
		int ret = device->gpu->ops->stream_open(device->gpu, *cuda_stream, &queue->stream,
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

const struct aq_backend aq_inproc_backend = {
	.open = device_open,
	.close = device_close,
	.query = device_query,
	.scratch = device_scratch,
	.buffer_alloc = buffer_alloc,
	.buffer_wrap = buffer_wrap,
	.buffer_map = buffer_map,
	.buffer_free = buffer_free,
	.queue_create = queue_create,
	.queue_reserve = aq_stream_reserve,
	.queue_finish = aq_inproc_queue_finish,
	.queue_free = queue_free,
	.submit = aq_inproc_submit,
	.job_wait = aq_inproc_job_wait,
	.job_export = aq_inproc_job_export,
	.job_free = aq_inproc_job_free,
};
