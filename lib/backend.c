// SPDX-License-Identifier: MIT
/* How long the library's objects live. Each is freed with its last reference. */

#include <stdlib.h>

#include "lib/backend.h"

static pthread_once_t fork_watch = PTHREAD_ONCE_INIT;
static unsigned int fork_count; /* changes only in a new child, which has one thread */

static void count_fork(void)
{
	fork_count++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

void aq_device_init(struct atomicq_device *device, const struct aq_backend *backend)
{
	pthread_once(&fork_watch, watch_forks);
	atomic_init(&device->refs, 1);
	device->backend = backend;
	device->fork_count = fork_count;
	pthread_mutex_init(&device->buffers_lock, NULL);
	LIST_INIT(&device->buffers);
}

bool aq_device_inherited(const struct atomicq_device *device)
{
	return device->fork_count != fork_count;
}

int aq_device_check(const struct atomicq_device *device)
{
	if (!device)
		return aq_fail_null("device");
	if (aq_device_inherited(device))
		return aq_fail(-ECHILD, "the device was opened before a fork; open a new one");
	return 0;
}

void aq_device_put(struct atomicq_device *device)
{
	if (aq_ref_put(&device->refs)) {
		AQ_DEFER_CANCEL;

		pthread_mutex_destroy(&device->buffers_lock);
		device->backend->close(device);
	}
}

void aq_buffer_get_locked(struct atomicq_buffer *buffer)
{
	if (!buffer->refs++) {
		aq_ref_get(&buffer->device->refs);
		LIST_INSERT_HEAD(&buffer->device->buffers, buffer, link);
	}
}

void aq_buffer_get(struct atomicq_buffer *buffer)
{
	pthread_mutex_lock(&buffer->device->buffers_lock);
	aq_buffer_get_locked(buffer);
	pthread_mutex_unlock(&buffer->device->buffers_lock);
}

void aq_buffer_put(struct atomicq_buffer *buffer)
{
	struct atomicq_device *device = buffer->device;
	bool last;

	pthread_mutex_lock(&device->buffers_lock);
	last = !--buffer->refs;
	if (last) {
		AQ_DEFER_CANCEL;

		LIST_REMOVE(buffer, link);
		if (buffer->kind != AQ_MEM_LOCAL && !buffer->wrapped)
			device->backend->buffer_free(buffer);
	}
	pthread_mutex_unlock(&device->buffers_lock);
	if (last) {
		free(buffer);
		aq_device_put(device);
	}
}

void aq_cmdlist_empty(struct aq_cmdlist *cmdlist)
{
	for (u32 i = 0; i < cmdlist->job.nr_slots; i++)
		aq_buffer_put(cmdlist->buffers[i]);
	cmdlist->job.nr_slots = 0;
	cmdlist->job.packet_bytes = 0;
	cmdlist->job.summary = (struct aq_summary){};
}

void aq_cmdlist_put(struct aq_cmdlist *cmdlist)
{
	if (!aq_ref_put(&cmdlist->refs))
		return;
	aq_cmdlist_empty(cmdlist);
	free((void *)cmdlist->job.packets);
	free(cmdlist->job.slots);
	free(cmdlist->buffers);
	free(cmdlist);
}

void aq_queue_put(struct atomicq_queue *queue)
{
	struct atomicq_device *device = queue->device;

	if (aq_ref_put(&queue->refs)) {
		AQ_DEFER_CANCEL;

		device->backend->queue_free(queue);
		aq_device_put(device);
	}
}

void aq_job_init(struct atomicq_job *job, struct atomicq_queue *queue,
		 const struct aq_cmdlist *cmdlist)
{
	atomic_init(&job->refs, 1);
	atomic_init(&job->ran, false);
	aq_ref_get(&queue->refs);
	job->queue = queue;
	job->nr_atomics = cmdlist->job.summary.nr_atomics;
	job->sourced = cmdlist->job.summary.sourced;
}

void aq_job_put(struct atomicq_job *job)
{
	struct atomicq_queue *queue = job->queue;

	if (aq_ref_put(&job->refs)) {
		AQ_DEFER_CANCEL;

		queue->device->backend->job_free(job);
		aq_queue_put(queue);
	}
}
