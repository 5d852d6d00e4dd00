// SPDX-License-Identifier: GPL-2.0-only
/* The CPU engine: core's plain executor, in time slices. */

#include "bo.h"
#include "cpu.h"
#include "params.h"
#include "trace.h"
#include "workspace.h"

/* It offers the CPU after each step, and the client's worker after each slice. */
#define ATOMICQ_STEP_WORK	16384
#define ATOMICQ_SLICE_NS	(2 * NSEC_PER_MSEC)

/* A size that is too large to round up stays too large for any quota. */
static size_t atomicq_cpu_local_piece(const struct aq_slot *slot)
{
	const size_t align = sizeof(struct atomicq_pkt_value);

	if (slot->memory != AQ_MEM_LOCAL)
		return 0;
	return round_down(size_add(slot->end - atomicq_slot_window(slot), align - 1), align);
}

int atomicq_cpu_prepare(struct atomicq_job *job, struct drm_atomicq_refusal *why)
{
	size_t size = size_add(atomicq_job_olds_size(job), aq_exec_scratch_size(&job->core));
	int ret;
	u32 i;

	for (i = 0; i < job->core.nr_slots; i++)
		size = size_add(size, atomicq_cpu_local_piece(&job->core.slots[i]));
	ret = size ? atomicq_workspace_reserve(job->queue, size, why) : 0;
	if (!ret)
		job->cpu_size = size;
	return ret;
}

/* They lie at the start of the workspace. */
void *atomicq_cpu_olds(const struct atomicq_job *job)
{
	return job->workspace ? job->workspace->memory : NULL;
}

/* Gives every slot its base, and the executor its scratch. */
void atomicq_cpu_begin(struct atomicq_job *job)
{
	size_t used = atomicq_job_olds_size(job);
	void *memory;
	u32 i;

	atomicq_job_assert_state(job, ATOMICQ_JOB_CPU);

	if (job->route.reason != ATOMICQ_REASON_DEMANDED)
		trace_atomicq_fallback(job, job->engine_error);
	trace_atomicq_dispatch(job, 0);

	if (job->cpu_size)
		job->workspace = atomicq_workspace_get(job->queue);
	memory = atomicq_cpu_olds(job);
	for (i = 0; i < job->core.nr_slots; i++) {
		struct aq_slot *slot = &job->core.slots[i];

		if (job->bos[i])
			slot->base = aq_address(job->bos[i]->vaddr);
		else
			slot->base = aq_address(memory) + used - atomicq_slot_window(slot);
		used += atomicq_cpu_local_piece(slot);
	}
	job->to_zero = used;
	aq_exec_init(&job->exec, &job->core, memory + used, memory);
}

static bool atomicq_cpu_step(struct atomicq_job *job)
{
	size_t bytes = min_t(size_t, job->to_zero, ATOMICQ_STEP_WORK * ATOMICQ_BYTES_PER_WORK);

	job->to_zero -= bytes;
	if (bytes)
		memset(job->workspace->memory + job->to_zero, 0, bytes);
	return !job->to_zero && aq_exec_run(&job->exec, ATOMICQ_STEP_WORK);
}

/*
 * max_work bounds all that a job does but its retries, so only their share of the
 * time counts towards its deadline. A slow or busy machine then fails no job.
 */
static bool atomicq_cpu_is_overdue(struct atomicq_job *job, u64 step_ns)
{
	if (!job->exec.retries)
		return false;
	job->retry_ns += step_ns * job->exec.retries / ATOMICQ_STEP_WORK;
	job->exec.retries = 0;
	return job->retry_ns > atomicq_allowance_ns(job->core.summary.work);
}

bool atomicq_cpu_run(struct atomicq_job *job)
{
	ktime_t start = ktime_get(), now = start, before;
	bool done;

	atomicq_job_assert_state(job, ATOMICQ_JOB_CPU);

	do {
		before = cond_resched() ? ktime_get() : now;
		done = atomicq_cpu_step(job);
		now = ktime_get();
		if (!done && atomicq_cpu_is_overdue(job, now - before)) {
			job->error = -ETIME;
			done = true;
		}
	} while (!done && now - start < ATOMICQ_SLICE_NS);

	atomic64_add(now - start, &job->client->busy_ns[ATOMICQ_ENGINE_CPU]);
	return done;
}
