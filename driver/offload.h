/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_OFFLOAD_H
#define ATOMICQ_OFFLOAD_H

#include "job.h"

static inline struct atomicq_job *to_atomicq_job(struct atomicq_request *request)
{
	return container_of(request, struct atomicq_job, request);
}

/* Puts the job in its client's lane. @job->request.done must be set. */
void atomicq_offload_enqueue(struct atomicq_job *job);
bool atomicq_offload_collect(struct atomicq_job *job, const struct atomicq_ring_completion *answer,
			     struct aq_outcome *outcome);

#endif /* ATOMICQ_OFFLOAD_H */
