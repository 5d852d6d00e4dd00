// SPDX-License-Identifier: MIT
/*
 * Whose turn it is. Jobs draw numbers, and wait for a worker thread, which starts when
 * first needed. With nobody ahead, a job that is short or will be waited for
 * runs on the thread that submits it.
 */

#include <fcntl.h>

#include "lib/inproc/inproc.h"

/* Up to here, running a job costs less than waking the worker. */
#define SHORT_JOB_WORK 1024

static struct inproc_device *job_device(const struct inproc_job *job)
{
	return to_inproc_device(job->base.queue->device);
}

static void end_turn_locked(struct inproc_device *device, const struct aq_route *route)
{
	if (route)
		device->jobs_by_engine[route->engine]++;
	if (route && route->engine != ATOMICQ_ENGINE_AUTO)
		device->jobs_by_reason[route->reason]++;
	device->turn++;
	pthread_cond_broadcast(&device->turn_ended);
	if (!STAILQ_EMPTY(&device->waiting))
		pthread_cond_signal(&device->worker_wanted);
}

void aq_inproc_take_turn(struct inproc_device *device)
{
	u64 turn;

	pthread_mutex_lock(&device->lock);
	turn = device->next_turn++;
	while (device->turn != turn)
		pthread_cond_wait(&device->turn_ended, &device->lock);
	pthread_mutex_unlock(&device->lock);
}

void aq_inproc_end_turn(struct inproc_device *device, const struct aq_route *route)
{
	pthread_mutex_lock(&device->lock);
	end_turn_locked(device, route);
	pthread_mutex_unlock(&device->lock);
}

/* Drops the lock meanwhile, and consumes a reference to the job. */
static void run_locked(struct inproc_device *device, struct inproc_job *job)
{
	struct inproc_queue *queue = to_inproc_queue(job->base.queue);

	pthread_mutex_unlock(&device->lock);
	aq_inproc_job_run(job);
	pthread_mutex_lock(&device->lock);

	job->done = true;
	if (job->event_fd >= 0)
		aq_inproc_event_signal(job->event_fd);
	end_turn_locked(device, &job->route);
	/*
	 * The queue's owner cannot let go of it while it has an unfinished job, so
	 * this frees the job at most, and the worker never closes its own device.
	 */
	aq_job_put(&job->base);
	queue->unfinished--;
	device->unfinished--;
}

static void *work(void *argument)
{
	struct inproc_device *device = argument;

	pthread_mutex_lock(&device->lock);
	while (!device->closing) {
		struct inproc_job *job = STAILQ_FIRST(&device->waiting);

		if (job && job->turn == device->turn) {
			STAILQ_REMOVE_HEAD(&device->waiting, link);
			run_locked(device, job);
		} else {
			pthread_cond_wait(&device->worker_wanted, &device->lock);
		}
	}
	pthread_mutex_unlock(&device->lock);
	return NULL;
}

void aq_inproc_stop_worker(struct inproc_device *device)
{
	if (!device->has_worker)
		return;
	pthread_mutex_lock(&device->lock);
	device->closing = true;
	pthread_cond_signal(&device->worker_wanted);
	pthread_mutex_unlock(&device->lock);
	pthread_join(device->worker, NULL);
}

static bool may_run_here(const struct inproc_device *device, const struct inproc_job *job,
			 u32 flags)
{
	if (device->turn != device->next_turn || job->nr_fences)
		return false;
	/* Behind a caller's stream, even a short job can take any time. */
	return flags & ATOMICQ_SUBMIT_WAIT ||
	       (job->program->job.summary.work <= SHORT_JOB_WORK && !device->nr_streams);
}

static int enter_locked(struct inproc_device *device, struct inproc_job *job, u32 flags)
{
	bool here;

	while (device->unfinished >= INPROC_MAX_JOBS) {
		if (flags & ATOMICQ_SUBMIT_NONBLOCK)
			return aq_fail(-EBUSY, "at the limit of %d unfinished jobs",
				       INPROC_MAX_JOBS);
		pthread_cond_wait(&device->turn_ended, &device->lock);
	}
	here = may_run_here(device, job, flags);
	if (!here && !device->has_worker) {
		int ret = aq_thread_start(&device->worker, "atomicq-jobs", work, device);

		if (ret)
			return ret;
		device->has_worker = true;
	}

	aq_ref_get(&job->base.refs);
	job->turn = device->next_turn++;
	to_inproc_queue(job->base.queue)->unfinished++;
	device->unfinished++;
	if (here) {
		run_locked(device, job);
	} else {
		STAILQ_INSERT_TAIL(&device->waiting, job, link);
		pthread_cond_signal(&device->worker_wanted);
	}
	return 0;
}

int aq_inproc_submit(struct atomicq_queue *queue, struct aq_program *program,
		     const struct atomicq_submit *submit, struct atomicq_job **result)
{
	struct inproc_device *device = to_inproc_device(queue->device);
	struct aq_route route;
	struct inproc_job *job;
	int ret;

	if (to_inproc_queue(queue)->stream)
		return aq_stream_submit(queue, program, submit, result);

	ret = aq_inproc_route(device, program, submit->engine, true, &route);
	if (ret)
		return aq_fail(ret, "%s", route.cause);
	ret = aq_inproc_job_create(queue, program, submit, &job);
	if (ret)
		return ret;
	job->route = route;

	pthread_mutex_lock(&device->lock);
	ret = enter_locked(device, job, submit->flags);
	pthread_mutex_unlock(&device->lock);
	if (!ret && result)
		*result = &job->base;
	else
		aq_job_put(&job->base);
	return ret;
}

int aq_inproc_job_wait(struct atomicq_job *base, s64 timeout_ns, struct aq_ending *ending)
{
	struct inproc_job *job = to_inproc_job(base);
	struct inproc_device *device = job_device(job);
	s64 deadline = aq_deadline(timeout_ns);
	bool done;

	if (job->ticket)
		return aq_stream_job_wait(job, timeout_ns, ending);

	pthread_mutex_lock(&device->lock);
	while (!job->done && aq_cond_wait_until(&device->turn_ended, &device->lock, deadline))
		;
	done = job->done;
	pthread_mutex_unlock(&device->lock);
	if (!done)
		return -ETIMEDOUT;
	*ending = job->ending;
	return 0;
}

static int export_locked(struct inproc_job *job)
{
	int fd;

	if (job->event_fd < 0) {
		fd = aq_inproc_event_create();
		if (fd < 0)
			return fd;
		job->event_fd = fd;
		if (job->done)
			aq_inproc_event_signal(fd);
	}
	fd = fcntl(job->event_fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? aq_fail_errno("cannot export the job") : fd;
}

int aq_inproc_job_export(struct atomicq_job *base, enum atomicq_fence kind)
{
	struct inproc_job *job = to_inproc_job(base);
	int ret;

	if (kind != ATOMICQ_FENCE_POLL)
		return aq_fail(-EOPNOTSUPP, "only the kernel backend has sync_files and syncobjs");
	if (job->ticket)
		return aq_stream_job_export(job);

	pthread_mutex_lock(&job_device(job)->lock);
	ret = export_locked(job);
	pthread_mutex_unlock(&job_device(job)->lock);
	return ret;
}

void aq_inproc_queue_finish(struct atomicq_queue *base)
{
	struct inproc_device *device = to_inproc_device(base->device);
	struct inproc_queue *queue = to_inproc_queue(base);
	struct aq_error ignored; /* each job's own wait reports it */

	if (queue->stream)
		device->gpu->ops->drain(device->gpu, &ignored);
	pthread_mutex_lock(&device->lock);
	while (queue->unfinished)
		pthread_cond_wait(&device->turn_ended, &device->lock);
	pthread_mutex_unlock(&device->lock);
}
