// SPDX-License-Identifier: MIT

#include "lib/api/api.h"

void atomicq_job_destroy(struct atomicq_job *job)
{
	if (job && !aq_device_inherited(job->queue->device))
		aq_job_put(job);
}

static int check_job(const struct atomicq_job *job)
{
	return job ? aq_device_check(job->queue->device) : aq_fail_null("job");
}

static int wait_for(struct atomicq_job *job, s64 timeout_ns, struct aq_job_end *end)
{
	const struct aq_outcome *outcome = &end->outcome;
	int ret = check_job(job);

	*end = (struct aq_job_end){};
	ret = ret ?: job->queue->device->backend->job_wait(job, timeout_ns, end);
	if (ret == -ETIMEDOUT)
		return aq_fail(ret, "the job has not ended yet");
	if (ret)
		return ret;
	if (end->error && end->error != -ERANGE)
		return aq_fail(end->error, "the job failed: %s", end->cause);

	atomic_store_explicit(&job->ran, true, memory_order_release);
	if (!outcome->skipped)
		return 0;
	return aq_fail(-ERANGE,
		       "command %u: the %s at position %llu is out of range (%llu skipped in all)",
		       outcome->first_command, job->sourced ? "index or source" : "index",
		       outcome->first_position, outcome->skipped);
}

int atomicq_job_wait(struct atomicq_job *job, int64_t timeout_ns, struct atomicq_status *status)
{
	struct aq_job_end end;
	int ret = wait_for(job, timeout_ns, &end);

	if (status) {
		*status = (struct atomicq_status){ ret, end.engine, end.reason };
		AQ_OUTCOME_COPY(status, &end.outcome);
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
	struct aq_job_end end;

	wait_for(job, ATOMICQ_FOREVER, &end);
	for (u64 left = end.strategies; left; left &= left - 1) {
		if (!n--)
			return end.strategy_names[__builtin_ctzll(left)];
	}
	return NULL;
}

int atomicq_job_export(struct atomicq_job *job, enum atomicq_fence kind)
{
	AQ_DEFER_CANCEL;
	int ret = check_job(job);

	if (ret)
		return ret;
	if (kind > ATOMICQ_FENCE_SYNCOBJ)
		return aq_fail(-EINVAL, "unknown kind of fence %u", kind);
	return job->queue->device->backend->job_export(job, kind);
}
