/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A scenario on one range of the caller's memory, which its commands reach through two
 * overlapping wraps. The test submits each job itself, and each starts from what the last left.
 */
#ifndef SELFTESTS_RANDOM_JOBS_H
#define SELFTESTS_RANDOM_JOBS_H

#include "gpu.h"
#include "selftests/api/lib/objects.h"
#include "selftests/api/lib/scenario.h"

struct random_jobs {
	struct scenario *scenario;
	struct region range;
	uint8_t *memory;
	struct atomicq_cmdbuf *cmdbuf;
};

/* @size is a multiple of 256, and at least 1024. */
void random_jobs_open(struct random_jobs *jobs, const struct rig *rig, enum gpu_memory kind,
		      size_t size);

/* Fills the command buffer anew. One command in @rarity is not a single atomic; 0: none. */
void random_jobs_generate(struct random_jobs *jobs, unsigned int commands, unsigned int rarity);

/* Takes the new_job() made of it, and fails the test unless that matches the model. */
void random_jobs_check(struct random_jobs *jobs, struct atomicq_job *job);

#endif /* SELFTESTS_RANDOM_JOBS_H */
