/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_CPU_H
#define ATOMICQ_CPU_H

#include "job.h"

int atomicq_cpu_prepare(struct atomicq_job *job, struct drm_atomicq_refusal *why);
void atomicq_cpu_begin(struct atomicq_job *job);
/* Runs the job for one time slice. Returns true if it has ended. */
bool atomicq_cpu_run(struct atomicq_job *job);
/* Valid until the queue's next job begins. */
void *atomicq_cpu_olds(const struct atomicq_job *job);

#endif /* ATOMICQ_CPU_H */
