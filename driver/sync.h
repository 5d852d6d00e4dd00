/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_SYNC_H
#define ATOMICQ_SYNC_H

#include "job.h"

/* Finds what a prepared job waits for, queues it and publishes its fence; or does nothing. */
int atomicq_sync_commit(struct atomicq_job *job, struct drm_file *file,
			const struct drm_atomicq_submit *args, struct drm_atomicq_refusal *why);

#endif /* ATOMICQ_SYNC_H */
