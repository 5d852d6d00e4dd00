// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "jobs.h"

struct atomicq_buffer *wrap(const struct rig *rig, void *memory, uint64_t size)
{
	struct atomicq_buffer *buffer;

	MUST(atomicq_buffer_wrap(rig->device, memory, size, &buffer));
	return buffer;
}

struct atomicq_queue *queue_on(const struct rig *rig, void *stream)
{
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create_on_stream(rig->device, stream, &queue));
	return queue;
}

struct atomicq_cmdbuf *word_op(const struct rig *rig, struct atomicq_buffer *buffer,
			       enum atomicq_op op, uint32_t operand)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(rig->device);
	const struct atomicq_atomic atomic = {
		.op = op,
		.type = ATOMICQ_U32,
		.buffer = buffer,
		.operand[0].lo = operand,
	};

	MUST(atomicq_cmdbuf_atomic(cmdbuf, &atomic));
	return cmdbuf;
}

void append_count(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *table,
		  struct atomicq_buffer *indices, uint64_t count)
{
	const struct atomicq_scatter scatter = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = count,
		.target.buffer = table,
		.index[0].buffer = indices,
		.constant[0].lo = 1,
	};

	MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
}

uint32_t first_old(struct atomicq_job *job)
{
	struct atomicq_value old;

	MUST(atomicq_job_old(job, 0, &old));
	return old.lo;
}

bool job_used(struct atomicq_job *job, const char *strategy)
{
	const char *name;

	for (unsigned int n = 0; (name = atomicq_job_strategy(job, n)); n++) {
		if (!strcmp(name, strategy))
			return true;
	}
	return false;
}
