// SPDX-License-Identifier: MIT
/* A job in the module: its fence, and the results that arrive before it. */

#include <stdlib.h>
#include <xf86drm.h>

#include "lib/base/compat.h"
#include "lib/kernel/kernel.h"

static struct atomicq_pkt_status *job_status(const struct kernel_job *job, size_t part)
{
	return (void *)((char *)job->results->map +
			aq_kernel_status_offset(job->base.nr_atomics, part));
}

int aq_kernel_job_create(struct atomicq_queue *queue, const struct aq_cmdlist *cmdlist,
			 size_t nr_parts, struct kernel_job **result)
{
	size_t size = aq_kernel_status_offset(cmdlist->job.summary.nr_atomics, nr_parts);
	struct kernel_job *job = calloc(1, sizeof(*job));
	struct kernel_device *device = to_kernel_device(queue->device);
	int ret;

	if (!job)
		return aq_fail_memory();
	ret = aq_kernel_results_get(device, size, &job->results);
	if (ret) {
		free(job);
		return ret;
	}

	aq_job_init(&job->base, queue, cmdlist);
	job->base.olds = job->results->map;
	/* Whatever happens, an earlier job's success is never taken for this one's. */
	for (size_t part = 0; part < nr_parts; part++)
		*job_status(job, part) = (struct atomicq_pkt_status){ .error = -ECANCELED };
	*result = job;
	return 0;
}

void aq_kernel_job_free(struct atomicq_job *base)
{
	struct kernel_job *job = container_of(base, struct kernel_job, base);
	struct kernel_device *device = to_kernel_device(base->queue->device);
	const u32 *pending = NULL;

	/* The module may yet write the results of a job that nobody saw end, the size last. */
	if (!job->ended && job->nr_parts)
		pending = &job_status(job, job->nr_parts - 1)->size;
	aq_kernel_results_put(device, job->results, pending);
	free(job);
}

static const char *explain(const struct atomicq_pkt_status *status)
{
	if (status->error == -ECANCELED)
		return "it was cancelled before it started";
	if (status->error == -ETIME)
		return "it was stopped part way, at its deadline, since other threads kept changing "
		       "the words that it updates at system scope";
	if (status->reason == ATOMICQ_REASON_NO_ENGINE)
		return "it needs the ring, which no engine serves; start `atomicq engine`";
	if (status->reason == ATOMICQ_REASON_ENGINE_LOST)
		return "the ring's engine was lost, and a job that demands it or names its device "
		       "buffers cannot fall back to the CPU";
	/* By the error, since a module of 1.0 gives the next reason for these too. */
	if (status->error == -EINVAL || status->error == -EOPNOTSUPP)
		return "the ring's engine declined it, and it cannot fall back to the CPU";
	if (status->reason == ATOMICQ_REASON_TOO_LARGE)
		return "the ring's engine has no room for it, and it cannot fall back to the CPU";
	return strerrordesc_np(-status->error) ?: "unknown error";
}

/* The parts of a split job are copies, which skip nothing: the first failure, or the last. */
static void read_status(const struct kernel_job *job, struct aq_job_end *end)
{
	const struct atomicq_pkt_status *status = job_status(job, 0);

	for (size_t part = 1; part < job->nr_parts && !status->error; part++)
		status = job_status(job, part);
	end->error = status->error;
	end->engine = status->engine;
	end->reason = status->reason;
	AQ_OUTCOME_COPY(&end->outcome, status);
	if (status->error)
		end->cause = explain(status);
}

int aq_kernel_job_wait(struct atomicq_job *base, s64 timeout_ns, struct aq_job_end *end)
{
	struct kernel_job *job = container_of(base, struct kernel_job, base);
	int fd = to_kernel_device(base->queue->device)->fd;

	if (!job->ended) {
		if (drmSyncobjWait(fd, &job->results->syncobj, 1, aq_deadline(timeout_ns), 0, NULL))
			return errno == ETIME ? -ETIMEDOUT :
						aq_fail_errno("cannot wait for the job");
		job->ended = true;
	}
	read_status(job, end);
	return 0;
}

/* The job's own syncobj will get other jobs' fences, so hand out a new one. */
static int export_syncobj(int fd, u32 source)
{
	int exported;
	u32 syncobj;

	if (drmSyncobjCreate(fd, 0, &syncobj))
		return aq_fail_errno("cannot make a syncobj");
	if (drmSyncobjTransfer(fd, syncobj, 0, source, 0, 0) ||
	    drmSyncobjHandleToFD(fd, syncobj, &exported))
		exported = aq_fail_errno("cannot export the job's fence");
	drmSyncobjDestroy(fd, syncobj);
	return exported;
}

int aq_kernel_job_export(struct atomicq_job *base, enum atomicq_fence kind)
{
	struct kernel_job *job = container_of(base, struct kernel_job, base);
	int exported, fd = to_kernel_device(base->queue->device)->fd;

	if (kind == ATOMICQ_FENCE_SYNCOBJ)
		return export_syncobj(fd, job->results->syncobj);
	if (drmSyncobjExportSyncFile(fd, job->results->syncobj, &exported))
		return aq_fail_errno("cannot export the job's fence");
	return exported;
}
