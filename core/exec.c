// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The plain executor's walk through a job, and the commands that are no scatters. */
#include "exec.h"
#include "element.h"

#define STEP_BYTES 16

void aq_exec_init(struct aq_exec *exec, const struct aq_job *job, void *scratch,
		  struct atomicq_pkt_value *olds)
{
	memset(exec, 0, sizeof(*exec));
	exec->job = job;
	exec->next = job->packets;
	exec->scratch = scratch;
	exec->olds = olds;
}

#define APPLY_AS(id, ...)								\
	case ATOMICQ_##id:								\
		return aq_element_apply(op->op, ATOMICQ_##id, atomic->address,		\
					atomic->operand[0], atomic->operand[1]);

static struct atomicq_pkt_value apply_owned(const struct atomicq_pkt_op *op,
					    const struct aq_atomic *atomic)
{
	switch (op->type) {
	AQ_TYPES(APPLY_AS)
	}
	return aq_value(0, 0);
}

static bool run_atomic(struct aq_exec *exec, u64 *budget)
{
	const struct aq_atomic *atomic = &exec->command.atomic;
	const struct atomicq_pkt_op *op = &exec->command.op;
	struct atomicq_pkt_value old = { 0, 0 };

	--*budget;
	if (!atomic->address) {
		exec->outcome.dropped++;
	} else if (op->scope != ATOMICQ_SCOPE_SYSTEM) {
		old = apply_owned(op, atomic);
	} else if (!aq_system_try(op, atomic->address, atomic->operand[0], atomic->operand[1],
				  &old)) {
		exec->retries++;
		return false;
	}
	*exec->olds++ = old;
	return true;
}

/* How many of a command's @size bytes to move now: whole steps, or all that are left. */
static size_t take_bytes(struct aq_exec *exec, u64 size, u64 *budget)
{
	u64 left = size - exec->position;
	u64 steps = aq_min(left ? (left - 1) / STEP_BYTES + 1 : 1, *budget);

	*budget -= steps;
	return aq_min(steps * STEP_BYTES, left);
}

static bool run_copy(struct aq_exec *exec, u64 *budget)
{
	const struct aq_copy *copy = &exec->command.copy;
	size_t bytes = take_bytes(exec, copy->size, budget);

	if (bytes)
		memcpy(aq_pointer(copy->dst + exec->position),
		       aq_pointer(copy->src + exec->position), bytes);
	exec->position += bytes;
	return exec->position == copy->size;
}

static bool run_fill(struct aq_exec *exec, u64 *budget)
{
	const struct aq_fill *fill = &exec->command.fill;
	size_t bytes = take_bytes(exec, fill->size, budget);
	struct atomicq_pkt_value pattern = fill->value;
	u8 *to = aq_pointer(fill->dst + exec->position);
	unsigned int width;

	for (width = fill->width; width < 8; width *= 2)
		pattern.lo |= pattern.lo << 8 * width;
	if (width == 8)
		pattern.hi = pattern.lo;

	exec->position += bytes;
	for (; bytes >= STEP_BYTES; bytes -= STEP_BYTES, to += STEP_BYTES)
		memcpy(to, &pattern, STEP_BYTES);
	if (bytes)
		memcpy(to, &pattern, bytes);
	return exec->position == fill->size;
}

bool aq_exec_fetch(struct aq_exec *exec)
{
	if (!aq_packet_within(exec->job, exec->next))
		return false;
	aq_command_decode(&exec->command, exec->next, exec->job->slots);
	exec->next = aq_packet_next(exec->next);
	exec->fetched++;
	exec->position = 0;
	exec->column = 0;
	exec->busy = false;
	return true;
}

bool aq_exec_command(struct aq_exec *exec, u64 *budget)
{
	bool done;

	if (exec->command.kind == ATOMICQ_PKT_ATOMIC) {
		done = run_atomic(exec, budget);
	} else if (exec->command.kind == ATOMICQ_PKT_COPY) {
		done = run_copy(exec, budget);
	} else if (exec->command.kind == ATOMICQ_PKT_FILL) {
		done = run_fill(exec, budget);
	} else if (!exec->command.scatter.count) {
		--*budget;
		done = true;
	} else if (exec->command.op.mode == ATOMICQ_MODE_EXACT) {
		done = aq_exec_exact(exec, budget);
	} else {
		done = aq_exec_scatter(exec, budget);
	}
	exec->busy = !done;
	return done;
}

bool aq_exec_run(struct aq_exec *exec, u64 budget)
{
	while (budget && (exec->busy || aq_exec_fetch(exec)))
		aq_exec_command(exec, &budget);
	return !exec->busy && !aq_packet_within(exec->job, exec->next);
}
