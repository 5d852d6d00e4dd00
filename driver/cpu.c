// SPDX-License-Identifier: GPL-2.0-only
/* The CPU engine: core's plain executor, in time slices. */

#include "bo.h"
#include "cpu.h"
#include "trace.h"

/* It offers the CPU after each step, and the client's worker after each slice. */
#define ATOMICQ_STEP_WORK	16384
#define ATOMICQ_SLICE_NS	(2 * NSEC_PER_MSEC)

static size_t atomicq_cpu_piece(size_t size)
{
	return ALIGN(size, sizeof(struct atomicq_pkt_value));
}

static size_t atomicq_cpu_local_piece(const struct aq_slot *slot)
{
	if (slot->memory != AQ_MEM_LOCAL)
		return 0;
	return atomicq_cpu_piece(slot->end - atomicq_slot_window(slot));
}

/* Gives every slot that the CPU can reach its base, and the executor its scratch. */
int atomicq_cpu_prepare(struct atomicq_job *job, struct drm_atomicq_refusal *why)
{
	size_t scratch_size = atomicq_cpu_piece(aq_exec_scratch_size(&job->core));
	size_t size = scratch_size + atomicq_job_olds_size(job);
	void *memory;
	int ret;
	u32 i;

	/* Local slots are charged already, so their sizes are sane. */
	ret = atomicq_job_charge(job, size, why);
	if (ret)
		return ret;
	for (i = 0; i < job->core.nr_slots; i++)
		size += atomicq_cpu_local_piece(&job->core.slots[i]);
	memory = atomicq_job_alloc_uncharged(size, __GFP_ZERO);
	if (IS_ERR(memory))
		return PTR_ERR(memory);

	job->cpu_memory = memory;
	job->scratch = memory;
	job->olds = memory + scratch_size;
	memory += scratch_size + atomicq_job_olds_size(job);
	for (i = 0; i < job->core.nr_slots; i++) {
		struct aq_slot *slot = &job->core.slots[i];

		if (job->bos[i]) {
			slot->base = aq_address(job->bos[i]->vaddr);
		} else {
			slot->base = aq_address(memory) - atomicq_slot_window(slot);
			memory += atomicq_cpu_local_piece(slot);
		}
	}
	return 0;
}

void atomicq_cpu_begin(struct atomicq_job *job)
{
	atomicq_job_assert_state(job, ATOMICQ_JOB_CPU);

	if (job->route.reason != ATOMICQ_REASON_DEMANDED)
		trace_atomicq_fallback(job, job->engine_error);
	trace_atomicq_dispatch(job, 0);
	aq_exec_init(&job->exec, &job->core, job->scratch, job->olds);
}

bool atomicq_cpu_run(struct atomicq_job *job)
{
	ktime_t start = ktime_get(), now;
	bool done;

	atomicq_job_assert_state(job, ATOMICQ_JOB_CPU);

	do {
		cond_resched();
		done = aq_exec_run(&job->exec, ATOMICQ_STEP_WORK);
		now = ktime_get();
	} while (!done && now - start < ATOMICQ_SLICE_NS);

	atomic64_add(now - start, &job->client->busy_ns[ATOMICQ_ENGINE_CPU]);
	return done;
}
