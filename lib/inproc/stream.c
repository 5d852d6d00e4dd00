// SPDX-License-Identifier: MIT
/* Jobs on the caller's stream. Such a job has a place in the FIFO only while it is launched. */

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/inproc/inproc.h"

int aq_stream_reserve(struct atomicq_queue *queue, const struct aq_cmdlist *cmdlist)
{
	struct inproc_device *device = to_inproc_device(queue->device);
	struct aq_stream *stream = to_inproc_queue(queue)->stream;
	int ret;

	if (!stream)
		return 0;
	aq_fifo_enter(device);
	ret = device->gpu->ops->stream_reserve(stream, &cmdlist->job, aq_thread_error());
	aq_fifo_leave(device, NULL);
	return ret;
}

int aq_stream_submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		     const struct atomicq_submit *submit, struct atomicq_job **result)
{
	struct inproc_device *device = to_inproc_device(queue->device);
	struct inproc_job *job = NULL;
	struct aq_route route;
	int ret;

	if (submit->nr_fences)
		return aq_fail(-EOPNOTSUPP, "a job on a stream cannot wait for a fence");
	ret = aq_inproc_route(device, cmdlist, submit->engine, &route);
	if (ret)
		return ret;
	if (route.engine == ATOMICQ_ENGINE_CPU)
		return aq_fail(-EOPNOTSUPP,
			       "the job needs the CPU (%s), so it cannot run on a stream",
			       atomicq_name(ATOMICQ_NAMES_REASON, route.reason));
	if (result) {
		ret = aq_inproc_job_create(queue, cmdlist, submit, &route, &job);
		if (ret)
			return ret;
	}

	aq_fifo_enter(device);
	ret = device->gpu->ops->stream_submit(to_inproc_queue(queue)->stream, &cmdlist->job,
					      job ? &job->on_stream : NULL, aq_thread_error());
	aq_fifo_leave(device, ret ? NULL : &route);

	if (job && ret)
		aq_job_put(&job->base);
	else if (job)
		*result = &job->base;
	return ret;
}

int aq_stream_job_wait(struct inproc_job *job, s64 timeout_ns, struct aq_job_end *end)
{
	struct aq_executor *gpu = to_inproc_device(job->base.queue->device)->gpu;
	struct aq_results results = { .olds = job->olds };
	AQ_DEFER_CANCEL;
	int ret =
		gpu->ops->stream_job_wait(job->on_stream, timeout_ns, &results, aq_thread_error());

	if (!ret)
		*end = aq_inproc_job_end(job, gpu, &results);
	return ret;
}

/* A stream has no file descriptor for an event, so a thread stands between the two. */
struct watch {
	struct atomicq_job *job;
	int fd;
};

static void watch_free(struct watch *watch)
{
	if (watch->fd >= 0)
		close(watch->fd);
	aq_job_put(watch->job);
	free(watch);
}

static void *watch_run(void *argument)
{
	struct watch *watch = argument;

	aq_stream_job_wait(to_inproc_job(watch->job), ATOMICQ_FOREVER, &(struct aq_job_end){});
	aq_inproc_event_signal(watch->fd);
	watch_free(watch);
	return NULL;
}

int aq_stream_job_export(struct inproc_job *job)
{
	struct watch *watch;
	pthread_t thread;
	int fd, ret;

	/* A captured job that has never been replayed has no end to wait for. */
	if (aq_stream_job_wait(job, 0, &(struct aq_job_end){}) == -EAGAIN)
		return -EAGAIN;
	watch = malloc(sizeof(*watch));
	if (!watch)
		return aq_fail_memory();
	aq_ref_get(&job->base.refs);
	watch->job = &job->base;
	watch->fd = aq_inproc_event_create();
	if (watch->fd < 0) {
		ret = watch->fd;
		goto free_watch;
	}
	fd = fcntl(watch->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		ret = aq_fail_errno("cannot export the job");
		goto free_watch;
	}
	ret = aq_thread_start(&thread, "atomicq-poll", watch_run, watch);
	if (ret)
		goto close_fd;
	pthread_detach(thread);
	return fd;

close_fd:
	close(fd);
free_watch:
	watch_free(watch);
	return ret;
}
