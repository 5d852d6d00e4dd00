// SPDX-License-Identifier: GPL-2.0-only
/* The ring's adapter: a job as a request, and the answer as its outcome. */

#include <linux/sizes.h>

#include "offload.h"
#include "stage.h"
#include "trace.h"

/* Up to this size, staging a job costs a submitter who polls less than waking a thread. */
#define ATOMICQ_SMALL_STAGE SZ_64K

static void atomicq_offload_fill(struct atomicq_request *request,
				 struct atomicq_ring_request *entry)
{
	struct atomicq_job *job = to_atomicq_job(request);

	atomicq_job_assert_state(job, ATOMICQ_JOB_RING);

	trace_atomicq_dispatch(job, 0);
	job->sent = true;
	if (request->fault == ATOMICQ_FAULT_DECLINE)
		entry->opcode = ATOMICQ_RING_RUN;
	else
		atomicq_stage_in(job, entry);
}

void atomicq_offload_enqueue(struct atomicq_job *job)
{
	struct atomicq_request *request = &job->request;

	atomicq_job_assert_state(job, ATOMICQ_JOB_RING);

	request->fill = atomicq_offload_fill;
	request->engine = job->engine;
	request->heap_size = job->stage.heap_size;
	request->work = job->stage.work;
	request->nr_commands = job->core.summary.nr_commands;
	request->is_job = true;
	request->slow = job->stage.heap_size > ATOMICQ_SMALL_STAGE;
	atomicq_ring_enqueue(&job->client->adev->ring, job->client->lane, request);
}

/*
 * Returns true if the job ran; its old values are then at the start of its area.
 * Otherwise nothing has been copied back, and the job is as good as new.
 */
bool atomicq_offload_collect(struct atomicq_job *job, const struct atomicq_ring_completion *answer,
			     struct aq_outcome *outcome)
{
	atomicq_job_assert_state(job, ATOMICQ_JOB_RING);

	if (job->request.started)
		atomic64_add(ktime_get() - job->request.started,
			     &job->client->busy_ns[ATOMICQ_ENGINE_RING]);
	if (!answer)
		return false;
	job->engine_error = answer->error;
	if (answer->error)
		return false;

	AQ_OUTCOME_COPY(outcome, answer);
	if (!outcome->skipped) {
		outcome->first_position = 0;
		outcome->first_command = 0;
	}
	atomicq_stage_out(job);
	return true;
}
