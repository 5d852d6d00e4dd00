// SPDX-License-Identifier: MIT
/*
 * A device's FIFO. Each job takes the next place, and runs when that is at the head.
 * One that will be waited for runs on the thread that submits it, and so does a
 * short one with nobody ahead. The others go to a worker, started when first needed.
 */

#include <fcntl.h>

#include "lib/inproc/inproc.h"

/* Up to here, running a job costs less than waking the worker. */
#define SHORT_JOB_WORK 1024

static struct inproc_device *job_device(const struct inproc_job *job)
{
	return to_inproc_device(job->base.queue->device);
}

static void count_job_locked(struct inproc_device *device, const struct aq_route *route)
{
	if (route->engine == ATOMICQ_ENGINE_AUTO) {
		device->jobs_failed++;
		return;
	}
	if (route->engine == ATOMICQ_ENGINE_CPU)
		device->jobs_on_cpu++;
	else
		device->jobs_on_gpu++;
	device->jobs_by_reason[route->reason]++;
}

static void leave_locked(struct inproc_device *device, const struct aq_route *route)
{
	if (route)
		count_job_locked(device, route);
	device->head++;
	pthread_cond_broadcast(&device->head_moved);
	if (!STAILQ_EMPTY(&device->waiting))
		pthread_cond_signal(&device->worker_wanted);
}

static void await_head_locked(struct inproc_device *device, u64 place)
{
	while (device->head != place)
		pthread_cond_wait(&device->head_moved, &device->lock);
}

void aq_fifo_enter(struct inproc_device *device)
{
	pthread_mutex_lock(&device->lock);
	await_head_locked(device, device->tail++);
	pthread_mutex_unlock(&device->lock);
}

void aq_fifo_leave(struct inproc_device *device, const struct aq_route *route)
{
	pthread_mutex_lock(&device->lock);
	leave_locked(device, route);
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
	leave_locked(device, &job->route);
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

		if (job && job->place == device->head) {
			STAILQ_REMOVE_HEAD(&device->waiting, link);
			run_locked(device, job);
		} else {
			pthread_cond_wait(&device->worker_wanted, &device->lock);
		}
	}
	pthread_mutex_unlock(&device->lock);
	return NULL;
}

void aq_fifo_stop_worker(struct inproc_device *device)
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
	if (flags & ATOMICQ_SUBMIT_WAIT)
		return true;
	/* Behind a caller's stream, even a short job can take any time. */
	return device->head == device->tail && !job->nr_fences && !device->nr_streams &&
	       job->cmdlist->job.summary.work <= SHORT_JOB_WORK;
}

static int enter_locked(struct inproc_device *device, struct inproc_job *job, u32 flags)
{
	bool here;

	while (device->unfinished >= INPROC_MAX_JOBS) {
		if (flags & ATOMICQ_SUBMIT_NONBLOCK)
			return aq_fail(-EBUSY, "at the limit of %d unfinished jobs",
				       INPROC_MAX_JOBS);
		pthread_cond_wait(&device->head_moved, &device->lock);
	}
	here = may_run_here(device, job, flags);
	if (!here && !device->has_worker) {
		int ret = aq_thread_start(&device->worker, "atomicq-jobs", work, device);

		if (ret)
			return ret;
		device->has_worker = true;
	}

	aq_ref_get(&job->base.refs);
	job->place = device->tail++;
	to_inproc_queue(job->base.queue)->unfinished++;
	device->unfinished++;
	if (here) {
		await_head_locked(device, job->place);
		run_locked(device, job);
	} else {
		STAILQ_INSERT_TAIL(&device->waiting, job, link);
		pthread_cond_signal(&device->worker_wanted);
	}
	return 0;
}

int aq_fifo_submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		   const struct atomicq_submit *submit, struct atomicq_job **result)
{
	struct inproc_device *device = to_inproc_device(queue->device);
	struct aq_route route;
	struct inproc_job *job;
	int ret;

	ret = aq_inproc_route(device, cmdlist, submit->engine, &route);
	ret = ret ?: aq_inproc_job_create(queue, cmdlist, submit, &route, &job);
	if (ret)
		return ret;

	pthread_mutex_lock(&device->lock);
	ret = enter_locked(device, job, submit->flags);
	pthread_mutex_unlock(&device->lock);
	if (!ret && result)
		*result = &job->base;
	else
		aq_job_put(&job->base);
	return ret;
}

static void unlock(void *mutex)
{
	pthread_mutex_unlock(mutex);
}

static bool await_done(struct inproc_job *job, s64 deadline)
{
	struct inproc_device *device = job_device(job);
	bool done;

	pthread_mutex_lock(&device->lock);
	pthread_cleanup_push(unlock, &device->lock);
	while (!job->done && aq_cond_wait_until(&device->head_moved, &device->lock, deadline))
		;
	done = job->done;
	pthread_cleanup_pop(true);
	return done;
}

int aq_fifo_job_wait(struct inproc_job *job, s64 timeout_ns, struct aq_job_end *end)
{
	if (!await_done(job, aq_deadline(timeout_ns)))
		return -ETIMEDOUT;
	*end = job->end;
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

int aq_fifo_job_export(struct inproc_job *job)
{
	int ret;

	pthread_mutex_lock(&job_device(job)->lock);
	ret = export_locked(job);
	pthread_mutex_unlock(&job_device(job)->lock);
	return ret;
}

void aq_fifo_finish(struct inproc_queue *queue)
{
	struct inproc_device *device = to_inproc_device(queue->base.device);

	pthread_mutex_lock(&device->lock);
	while (queue->unfinished)
		pthread_cond_wait(&device->head_moved, &device->lock);
	pthread_mutex_unlock(&device->lock);
}
