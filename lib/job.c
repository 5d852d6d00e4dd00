// SPDX-License-Identifier: MIT

#include <inttypes.h>

#include "lib/backend.h"

void aq_job_init(struct atomicq_job *job, struct atomicq_queue *queue,
		 const struct aq_program *program)
{
	atomic_init(&job->refs, 1);
	atomic_init(&job->ran, false);
	aq_ref_get(&queue->refs);
	job->queue = queue;
	job->nr_atomics = program->job.summary.nr_atomics;
}

void aq_job_put(struct atomicq_job *job)
{
	struct atomicq_queue *queue = job->queue;

	if (!aq_ref_put(&job->refs))
		return;
	queue->device->backend->job_free(job);
	aq_queue_put(queue);
}

void atomicq_job_destroy(struct atomicq_job *job)
{
	if (job && !aq_device_inherited(job->queue->device))
		aq_job_put(job);
}

static int check_job(const struct atomicq_job *job)
{
	return job ? aq_device_check(job->queue->device) : aq_fail_null("job");
}

static int wait_for(struct atomicq_job *job, s64 timeout_ns, struct aq_ending *ending)
{
	const struct atomicq_status *status = &ending->status;
	int ret = check_job(job);

	*ending = (struct aq_ending){};
	ret = ret ?: job->queue->device->backend->job_wait(job, timeout_ns, ending);
	if (ret == -ETIMEDOUT)
		return aq_fail(ret, "the job has not ended yet");
	if (ret)
		return ret;
	if (status->error && status->error != -ERANGE)
		return aq_fail(status->error, "the job failed: %s", ending->cause);

	atomic_store_explicit(&job->ran, true, memory_order_release);
	if (!status->skipped)
		return 0;
	return aq_fail(-ERANGE,
		       "command %" PRIu32 ": the index at position %" PRIu64
		       " is out of range (%" PRIu64 " skipped in all)",
		       status->first_command, status->first_position, status->skipped);
}

int atomicq_job_wait(struct atomicq_job *job, int64_t timeout_ns, struct atomicq_status *status)
{
	struct aq_ending ending;
	int ret = wait_for(job, timeout_ns, &ending);

	if (status) {
		*status = ending.status;
		status->error = ret;
	}
	return ret;
}

int atomicq_job_old(struct atomicq_job *job, uint32_t atomic, struct atomicq_value *old)
{
	int ret = old ? check_job(job) : aq_fail_null("old");

	if (ret)
		return ret;
	if (atomic >= job->nr_atomics)
		return aq_fail(-EINVAL, "the job has %u single atomics, so none numbered %u",
			       job->nr_atomics, atomic);
	if (!atomic_load_explicit(&job->ran, memory_order_acquire)) {
		ret = atomicq_job_wait(job, ATOMICQ_FOREVER, NULL);
		if (ret && ret != -ERANGE)
			return ret;
	}
	old->lo = job->olds[atomic].lo;
	old->hi = job->olds[atomic].hi;
	return 0;
}

const char *atomicq_job_strategy(struct atomicq_job *job, unsigned int n)
{
	struct aq_ending ending;

	wait_for(job, ATOMICQ_FOREVER, &ending);
	for (u64 left = ending.strategies; left; left &= left - 1) {
		if (!n--)
			return ending.strategy_names[__builtin_ctzll(left)];
	}
	return NULL;
}

int atomicq_job_export(struct atomicq_job *job, enum atomicq_fence kind)
{
	int ret = check_job(job);

	if (ret)
		return ret;
	if (kind > ATOMICQ_FENCE_SYNCOBJ)
		return aq_fail(-EINVAL, "unknown kind of fence %u", kind);
	return job->queue->device->backend->job_export(job, kind);
}
