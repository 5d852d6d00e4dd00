/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Random jobs on one range of the caller's memory, which they reach through two
 * overlapping wraps. A model on the host says what each must do.
 */
#ifndef SELFTESTS_MEDLEY_H
#define SELFTESTS_MEDLEY_H

#include "jobs.h"
#include "selftests/common/rng.h"

struct medley {
	struct rng rng;
	uint8_t *memory;
	uint8_t *model;
	size_t size;
	struct atomicq_buffer *wraps[2];
	struct atomicq_cmdbuf *cmdbuf;

	/* What the job must report. */
	struct atomicq_value *olds;
	unsigned int nr_olds;
	struct atomicq_status status;
};

/* @size is a multiple of 256, and at least 1024. */
void medley_open(struct medley *medley, const struct rig *rig, enum gpu_memory kind, size_t size);

/* Fills the command buffer anew. One command in @rarity is not a single atomic; 0: none. */
void medley_compose(struct medley *medley, unsigned int commands, unsigned int rarity);

/* Takes the new_job() made of it, and fails the test unless that matches the model. */
void medley_check(struct medley *medley, struct atomicq_job *job);

#endif /* SELFTESTS_MEDLEY_H */
