// SPDX-License-Identifier: GPL-2.0-only OR MIT

#include "route.h"

/* Memory that CPU threads can race a job on. No GPU is atomic against them. */
#define SHARED_WITH_THREADS (AQ_MEM_HOST | AQ_MEM_PAGEABLE | AQ_MEM_MANAGED)

#define ONLY_THE_ACCELERATOR (AQ_MEM_ENGINE | AQ_MEM_MANAGED)

/* What to say when a job has to stay off the accelerator, and cannot use the CPU. */
static const struct {
	int error;
	const char *demanded;
	const char *tied;
} dead_ends[AQ_NR_REASONS] = {
	[ATOMICQ_REASON_DEMANDED] = {
		-EOPNOTSUPP,
		NULL,
		"the CPU was demanded, but cannot reach an engine's device buffers",
	},
	[ATOMICQ_REASON_NO_ENGINE] = {
		-ENODEV,
		"no engine serves the ring; start `atomicq engine`",
		"the engine that held the job's device buffers is gone",
	},
	[ATOMICQ_REASON_ENGINE_LOST] = {
		-ENODEV,
		"the ring's engine was lost; start `atomicq engine` again",
		"the engine that held the job's device buffers was lost, and they with it",
	},
	[ATOMICQ_REASON_SYSTEM_SCOPE] = {
		-EOPNOTSUPP,
		"system scope on host memory needs the CPU, but another engine was demanded",
		"system scope needs the CPU, which cannot reach the job's device memory",
	},
	[ATOMICQ_REASON_TOO_LARGE] = {
		-E2BIG,
		"the job is too large for the engine or its staging heap",
		"the job is too large to stage, and the CPU cannot reach its device buffers",
	},
	[ATOMICQ_REASON_CPU_BUFFER] = {
		-EOPNOTSUPP,
		"the job names a device buffer that was made without an engine",
		"the job mixes device buffers made with an engine and without one",
	},
	[ATOMICQ_REASON_UNSUPPORTED] = {
		-EOPNOTSUPP,
		"the engine that was demanded lacks something that the job needs",
		"the job needs what its engine lacks, and the CPU cannot reach its device buffers",
	},
};

static enum atomicq_reason obstacle(const struct aq_summary *job, enum atomicq_engine demand,
				    const struct aq_accelerator *accelerator)
{
	if (accelerator->buffers_lost)
		return ATOMICQ_REASON_ENGINE_LOST;
	if (demand == ATOMICQ_ENGINE_CPU)
		return ATOMICQ_REASON_DEMANDED;
	if (accelerator->state == ATOMICQ_RING_NONE)
		return ATOMICQ_REASON_NO_ENGINE;
	if (accelerator->state == ATOMICQ_RING_LOST)
		return ATOMICQ_REASON_ENGINE_LOST;
	if (job->system_memories & SHARED_WITH_THREADS)
		return ATOMICQ_REASON_SYSTEM_SCOPE;
	if (job->memories & AQ_MEM_CPU)
		return ATOMICQ_REASON_CPU_BUFFER;
	if (accelerator->unsupported)
		return ATOMICQ_REASON_UNSUPPORTED;
	if (!accelerator->fits)
		return ATOMICQ_REASON_TOO_LARGE;
	return ATOMICQ_REASON_DEFAULT;
}

int aq_route(const struct aq_summary *job, enum atomicq_engine demand,
	     const struct aq_accelerator *accelerator, struct aq_route *route)
{
	enum atomicq_reason reason = obstacle(job, demand, accelerator);
	bool tied = job->memories & ONLY_THE_ACCELERATOR || accelerator->buffers_lost;

	if (reason == ATOMICQ_REASON_DEFAULT && accelerator->sparse && !tied &&
	    demand == ATOMICQ_ENGINE_AUTO)
		reason = ATOMICQ_REASON_SPARSE;
	*route = (struct aq_route){ .reason = reason };
	if (reason == ATOMICQ_REASON_DEFAULT) {
		route->engine = accelerator->engine;
		if (demand != ATOMICQ_ENGINE_AUTO)
			route->reason = ATOMICQ_REASON_DEMANDED;
		return 0;
	}
	if (!tied && demand != accelerator->engine) {
		route->engine = ATOMICQ_ENGINE_CPU;
		return 0;
	}
	route->cause = tied ? dead_ends[reason].tied : dead_ends[reason].demanded;
	return dead_ends[reason].error;
}
