// SPDX-License-Identifier: MIT
/* One in-process job: what it waits for, where it goes, and running it there. */

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/inproc/inproc.h"

static int route_job(const struct inproc_device *device, const struct aq_job *job,
		     enum atomicq_engine demand, struct aq_accelerator gpu, struct aq_route *route)
{
	gpu.engine = device->base.first_choice;
	gpu.state = ATOMICQ_RING_READY;
	return aq_route(&job->summary, demand, &gpu, route);
}

int aq_inproc_route(const struct inproc_device *device, const struct aq_cmdlist *cmdlist,
		    enum atomicq_engine demand, struct aq_route *route)
{
	const char *lacking;
	int ret;

	if (!device->gpu) {
		*route = (struct aq_route){
			.engine = ATOMICQ_ENGINE_CPU,
			.reason = demand ? ATOMICQ_REASON_DEMANDED : ATOMICQ_REASON_DEFAULT,
		};
		return 0;
	}
	lacking = aq_executor_lacks(device->gpu, &cmdlist->job);
	ret = route_job(device, &cmdlist->job, demand,
			(struct aq_accelerator){ .unsupported = lacking, .fits = true }, route);
	if (ret && route->reason == ATOMICQ_REASON_UNSUPPORTED)
		return aq_fail(ret, "%s: %s", route->cause, lacking);
	return ret ? aq_fail(ret, "%s", route->cause) : 0;
}

/* poll() calls a file that cannot be polled, a syncobj's among them, ready. epoll tells. */
static bool can_poll(int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	bool can = epoll < 0 || !epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);

	if (epoll >= 0)
		close(epoll);
	return can;
}

static int keep_fences(struct inproc_job *job, const struct atomicq_submit *submit)
{
	if (!submit->nr_fences)
		return 0;
	job->fences = calloc(submit->nr_fences, sizeof(*job->fences));
	if (!job->fences)
		return aq_fail_memory();
	for (size_t i = 0; i < submit->nr_fences; i++) {
		int fd = fcntl(submit->fences[i], F_DUPFD_CLOEXEC, 0);

		if (fd < 0)
			return aq_fail_errno("cannot keep a fence");
		job->fences[job->nr_fences++] = fd;
		if (!can_poll(fd))
			return aq_fail(-EINVAL, "fence %zu is not one that poll() can wait for", i);
	}
	return 0;
}

int aq_inproc_job_create(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
			 const struct atomicq_submit *submit, const struct aq_route *route,
			 struct inproc_job **result)
{
	size_t olds = cmdlist->job.summary.nr_atomics * sizeof(struct atomicq_pkt_value);
	struct inproc_job *job = malloc(sizeof(*job) + olds);
	int ret;

	if (!job)
		return aq_fail_memory();
	memset(job, 0, sizeof(*job));
	aq_job_init(&job->base, queue, cmdlist);
	job->base.olds = job->olds;
	aq_ref_get(&cmdlist->refs);
	job->cmdlist = cmdlist;
	job->demand = submit->engine;
	job->route = *route;
	job->event_fd = -1;

	ret = keep_fences(job, submit);
	if (ret)
		aq_job_put(&job->base);
	else
		*result = job;
	return ret;
}

/* What it needed only in order to run. */
static void drop_inputs(struct inproc_job *job)
{
	while (job->nr_fences)
		close(job->fences[--job->nr_fences]);
	if (job->cmdlist)
		aq_cmdlist_put(job->cmdlist);
	job->cmdlist = NULL;
}

void aq_inproc_job_free(struct atomicq_job *base)
{
	struct inproc_job *job = to_inproc_job(base);

	if (job->on_stream)
		to_inproc_device(base->queue->device)->gpu->ops->stream_job_free(job->on_stream);
	if (job->event_fd >= 0)
		close(job->event_fd);
	drop_inputs(job);
	free(job->fences);
	free(job);
}

struct aq_job_end aq_inproc_job_end(const struct inproc_job *job,
				    const struct aq_executor *executor,
				    const struct aq_results *results)
{
	return (struct aq_job_end){
		.engine = job->route.engine,
		.reason = job->route.reason,
		.outcome = results->outcome,
		.strategy_names = executor->ops->strategies,
		.strategies = results->strategies,
	};
}

static int execute(struct inproc_device *device, struct inproc_job *job)
{
	struct aq_executor *executor = device->gpu;
	struct aq_results results = { .olds = job->olds };
	int ret = 0;

	if (job->route.engine == ATOMICQ_ENGINE_CPU) {
		executor = device->cpu;
		if (device->nr_streams)
			ret = device->gpu->ops->drain(device->gpu, &job->cause);
	}
	ret = ret ?: executor->ops->run(executor, &job->cmdlist->job, &results, &job->cause);
	if (!ret)
		job->end = aq_inproc_job_end(job, executor, &results);
	return ret;
}

void aq_inproc_job_run(struct inproc_job *job)
{
	struct inproc_device *device = to_inproc_device(job->base.queue->device);
	int ret;

	for (size_t i = 0; i < job->nr_fences; i++) {
		struct pollfd fence = { .fd = job->fences[i], .events = POLLIN };

		while (poll(&fence, 1, -1) < 0)
			;
	}

	ret = execute(device, job);
	if (ret == -ENOMEM && job->route.engine != ATOMICQ_ENGINE_CPU &&
	    !route_job(device, &job->cmdlist->job, job->demand,
		       (struct aq_accelerator){ .fits = false }, &job->route))
		ret = execute(device, job);
	if (ret) {
		job->route.engine = ATOMICQ_ENGINE_AUTO;
		job->end = (struct aq_job_end){
			.error = ret,
			.reason = job->route.reason,
			.cause = job->cause.text,
		};
	}
	drop_inputs(job);
}

int aq_inproc_event_create(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);

	return fd < 0 ? aq_fail_errno("cannot make an eventfd") : fd;
}

/* A fence stays signalled, even if those who wait for it also read it. */
void aq_inproc_event_signal(int fd)
{
	eventfd_write(fd, INT64_MAX);
}
