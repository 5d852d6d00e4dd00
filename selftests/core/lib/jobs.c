// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>

#include "core/element.h"
#include "core/exec.h"
#include "selftests/common/index_types.h"
#include "selftests/core/lib/jobs.h"

u32 job_add_buffer(struct job *job, u64 size)
{
	void *memory = calloc(1, size ?: 1);

	REQUIRE(memory && job->checked.nr_slots < AQ_COUNT(job->slots));
	job->slots[job->checked.nr_slots] =
		(struct aq_slot){ .base = aq_address(memory), .size = size, .memory = AQ_MEM_HOST };
	return ++job->checked.nr_slots;
}

void *job_buffer(const struct job *job, u32 slot)
{
	return aq_pointer(job->slots[slot - 1].base);
}

struct maker {
	struct job *job;
	struct rng *rng;
	const struct shape *shape;
};

/* Some whole elements to spare, in a loose layout. */
static u64 slack(struct maker *m)
{
	return m->shape->loose && rng_one_in(m->rng, 2) ? rng_below(m->rng, 4) : 0;
}

static struct atomicq_pkt_value make_value(struct maker *m)
{
	unsigned int type = m->shape->op.type;
	bool extreme = m->shape->extreme && rng_one_in(m->rng, m->shape->extreme);

	return aq_value(extreme ? value_extreme(m->rng, type) : value_moderate(m->rng, type),
			type == ATOMICQ_B128 ? rng_below(m->rng, 2) : 0);
}

static u32 make_values(struct maker *m, u64 size)
{
	unsigned int type = m->shape->op.type;
	u32 slot = job_add_buffer(m->job, size);

	for (u64 at = 0; at < size; at += aq_type_size(type))
		aq_element_store(type, m->job->slots[slot - 1].base + at, make_value(m));
	return slot;
}

static struct atomicq_pkt_array make_rows(struct maker *m, u64 rows, u64 row, bool input)
{
	u64 width = aq_type_size(m->shape->op.type);
	struct atomicq_pkt_array array = { .offset = slack(m) * width };
	u64 extent = 0;

	if (slack(m) == 1) {
		array.stride = (1 + slack(m)) * width;
		array.step = rows * array.stride + slack(m) * width;
	} else {
		array.step = (1 + slack(m)) * width;
		array.stride = row * array.step + slack(m) * width;
	}
	if (input && slack(m) == 1)
		array.stride = 0;
	if (input && slack(m) == 1)
		array.step = 0;

	if (rows)
		extent = (rows - 1) * array.stride + (row - 1) * array.step + width;
	array.slot = make_values(m, array.offset + extent);
	return array;
}

static void make_image(struct maker *m, struct atomicq_pkt_scatter *scatter)
{
	static const u32 dims[] = { 0, ATOMICQ_DIM_1D, ATOMICQ_DIM_2D, ATOMICQ_DIM_3D,
				    ATOMICQ_DIM_2DARRAYMSAA };
	u64 width = aq_type_size(m->shape->op.type), extent = width;

	scatter->image.dim = dims[m->shape->axes];
	for (unsigned int axis = 0; axis < m->shape->axes; axis++) {
		scatter->image.size[axis] = m->shape->rows;
		scatter->image.stride[axis] = extent + slack(m) * width;
		extent += (m->shape->rows - 1) * scatter->image.stride[axis];
	}
	scatter->target.slot = make_values(m, extent);
}

static struct atomicq_pkt_array make_index(struct maker *m, unsigned int type, u64 rows)
{
	const struct shape *shape = m->shape;
	u64 width = aq_index_size(type);
	struct atomicq_pkt_array array = { .index_type = type, .stride = (1 + slack(m)) * width };
	const u64 bad[] = { rows, ~0ULL, 1ULL << (8 * width - 1), 1ULL << 4 * width | 1U << 30 };
	u8 *at;

	array.slot = job_add_buffer(m->job, shape->count * array.stride);
	at = job_buffer(m->job, array.slot);
	for (u64 i = 0; i < shape->count; i++, at += array.stride) {
		u64 k = rng_below(m->rng, rows ?: 1);

		if (shape->bad && rng_one_in(m->rng, shape->bad))
			k = RNG_PICK(m->rng, bad);
		memcpy(at, &k, width);
	}
	return array;
}

static struct atomicq_pkt_array make_mask(struct maker *m)
{
	struct atomicq_pkt_array array = { .stride = 1 + slack(m) };
	u64 size = m->shape->count * array.stride;
	u8 *bytes;

	array.slot = job_add_buffer(m->job, size);
	bytes = job_buffer(m->job, array.slot);
	for (u64 at = 0; at < size; at++)
		bytes[at] = rng_one_in(m->rng, 3) ? 0 : rng_next(m->rng);
	return array;
}

static struct atomicq_pkt_array make_operand(struct maker *m, unsigned int n)
{
	const struct shape *shape = m->shape;
	struct atomicq_pkt_array weights;

	if (!n && shape->source)
		return make_rows(m, shape->source_rows, shape->row, true);
	if (!n || !shape->weighted)
		return make_rows(m, shape->count, shape->row, true);
	weights = make_rows(m, shape->count, 1, true);
	weights.step = 0;
	return weights;
}

static struct atomicq_pkt_scatter *add_sourced(struct maker *m, const struct atomicq_pkt_scatter *s)
{
	struct atomicq_pkt_sourced_scatter sourced = {
		.scatter = *s,
		.source = make_index(m, m->shape->source_type, m->shape->source_rows),
		.source_rows = m->shape->source_rows,
	};

	sourced.scatter.header.size = sizeof(sourced);
	return JOB_ADD(m->job, sourced);
}

struct atomicq_pkt_scatter *job_add_scatter(struct job *job, struct rng *rng,
					    const struct shape *shape)
{
	struct atomicq_pkt_scatter s = packet_scatter(shape->op, shape->count, shape->row);
	struct maker m = { job, rng, shape };

	if (shape->axes) {
		make_image(&m, &s);
	} else {
		s.rows = shape->rows;
		s.target = make_rows(&m, shape->rows, shape->row, false);
	}
	for (unsigned int axis = 0; axis < (shape->axes ?: !shape->no_index); axis++)
		s.index[axis] = make_index(&m, shape->index_type, shape->rows);
	for (unsigned int n = 0; n < aq_op_operands(shape->op.op); n++) {
		if (shape->constant)
			s.constant[n] = make_value(&m);
		else
			s.operand[n] = make_operand(&m, n);
	}
	if (shape->old)
		s.old = make_rows(&m, shape->count, shape->row, false);
	if (shape->mask)
		s.mask = make_mask(&m);
	return shape->source && s.operand[0].slot ? add_sourced(&m, &s) : JOB_ADD(job, s);
}

struct shape shape_random(struct rng *rng, u64 count)
{
	static const u64 rates[] = { 0, 1, 4, 50 };
	static const u8 sums[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_MAD };
	struct shape shape = { .row = 1 };
	bool exact = rng_one_in(rng, 6);

	do {
		shape.op.op = exact ? RNG_PICK(rng, sums) : rng_below(rng, AQ_NR_OPS);
		shape.op.type = rng_below(rng, AQ_NR_TYPES);
	} while (!aq_op_supports(shape.op.op, shape.op.type) ||
		 (exact && !aq_type_is_float(shape.op.type)));
	shape.op.mode = exact ? ATOMICQ_MODE_EXACT : rng_below(rng, 2);
	shape.op.bounds = rng_below(rng, 2);

	shape.count = rng_below(rng, count + 1);
	shape.rows = rng_below(rng, rng_one_in(rng, 2) ? 8 : 2 * count);
	if (rng_one_in(rng, 6)) {
		shape.axes = rng_between(rng, 1, ATOMICQ_MAX_AXES);
		shape.rows = rng_between(rng, 1, 5);
	} else if (rng_one_in(rng, 3)) {
		shape.row = rng_between(rng, 2, rng_one_in(rng, 2) ? 5 : 70);
	}
	shape.index_type = RNG_PICK(rng, all_index_types);
	shape.source = rng_one_in(rng, 4);
	shape.source_type = RNG_PICK(rng, all_index_types);
	shape.source_rows = rng_below(rng, rng_one_in(rng, 2) ? 8 : 2 * count);
	shape.weighted = rng_one_in(rng, 2);
	shape.no_index = rng_one_in(rng, 5);
	shape.constant = rng_one_in(rng, 4);
	shape.old = !exact && rng_one_in(rng, 3);
	shape.mask = rng_one_in(rng, 4);
	shape.loose = rng_one_in(rng, 2);
	shape.bad = rng_one_in(rng, 2) ? RNG_PICK(rng, rates) : 0;
	shape.extreme = RNG_PICK(rng, rates);
	return shape;
}

const struct aq_job *job_check(struct job *job)
{
	struct aq_refusal refusal;

	job->checked.packets = job->packets;
	job->checked.slots = job->slots;
	if (aq_job_check(&job->checked, ~0ULL, &refusal))
		TEST_FAIL("command %u refused: %s %s", refusal.command, refusal.subject ?: "",
			  refusal.cause);
	return &job->checked;
}

u64 job_run_plain(struct job *job, u64 budget)
{
	size_t size = aq_exec_scratch_size(job_check(job));
	void *scratch = malloc(size ?: 1);
	struct aq_exec exec;
	u64 calls = 1;

	REQUIRE(scratch);
	memset(scratch, 0xa5, size);
	aq_exec_init(&exec, &job->checked, scratch, job->olds);
	while (!aq_exec_run(&exec, budget))
		calls++;
	job->outcome = exec.outcome;
	free(scratch);
	return calls;
}

void job_copy(struct job *to, const struct job *from)
{
	*to = *from;
	to->checked.nr_slots = 0;
	for (u32 slot = 1; slot <= from->checked.nr_slots; slot++) {
		u64 size = from->slots[slot - 1].size;

		job_add_buffer(to, size);
		memcpy(job_buffer(to, slot), job_buffer(from, slot), size);
	}
}

const char *job_difference(const struct job *a, const struct job *b)
{
	const struct aq_outcome *x = &a->outcome, *y = &b->outcome;
	static char text[80];

	for (u32 slot = 1; slot <= a->checked.nr_slots; slot++) {
		const u8 *left = job_buffer(a, slot), *right = job_buffer(b, slot);
		size_t at = 0;

		if (memcmp(left, right, a->slots[slot - 1].size) == 0)
			continue;
		while (left[at] == right[at])
			at++;
		(void)snprintf(text, sizeof(text), "slot %u, byte %zu: %02x and %02x", slot, at,
			       left[at], right[at]);
		return text;
	}
	if (memcmp(a->olds, b->olds, sizeof(a->olds)) != 0)
		return "single atomics' old values";
	if (x->skipped != y->skipped || x->dropped != y->dropped)
		return "the number of indices out of range";
	if (x->first_command != y->first_command || x->first_position != y->first_position)
		return "the first index skipped";
	return NULL;
}

void job_free(struct job *job)
{
	for (u32 slot = 1; slot <= job->checked.nr_slots; slot++)
		free(job_buffer(job, slot));
	memset(job, 0, sizeof(*job));
}
