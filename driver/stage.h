/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_STAGE_H
#define ATOMICQ_STAGE_H

#include "job.h"

int atomicq_stage_plan(struct atomicq_job *job, struct drm_atomicq_refusal *why);

/* These two use the area of the job's request. */
void atomicq_stage_in(const struct atomicq_job *job, struct atomicq_ring_request *entry);
void atomicq_stage_out(const struct atomicq_job *job);

#endif /* ATOMICQ_STAGE_H */
