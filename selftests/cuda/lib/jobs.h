/* SPDX-License-Identifier: GPL-2.0-only */
/* Small pieces of jobs on u32 words. Any refusal fails the test. */
#ifndef SELFTESTS_JOBS_H
#define SELFTESTS_JOBS_H

#include "gpu.h"
#include "selftests/common/path.h"

struct atomicq_buffer *wrap(const struct rig *rig, void *memory, uint64_t size);
struct atomicq_queue *queue_on(const struct rig *rig, void *stream);

/* A command buffer of one single atomic, on the first word of @buffer. */
struct atomicq_cmdbuf *word_op(const struct rig *rig, struct atomicq_buffer *buffer,
			       enum atomicq_op op, uint32_t operand);

/* Appends: for each of @count indices, add 1 to that word of @table. */
void append_count(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *table,
		  struct atomicq_buffer *indices, uint64_t count);

/* These wait. */
uint32_t first_old(struct atomicq_job *job);
bool job_used(struct atomicq_job *job, const char *strategy);

#endif /* SELFTESTS_JOBS_H */
