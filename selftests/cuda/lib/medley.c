// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "core/element.h"
#include "medley.h"

/* The range starts with indices, which no command writes. The second wrap starts among them. */
#define NR_INDICES 64
#define DATA (NR_INDICES * sizeof(uint32_t))
#define SECOND_WRAP 48

/* Which wrap a command names for the byte at @at, and at what offset. */
static struct atomicq_array place(struct medley *medley, uint64_t at)
{
	const bool second = at >= SECOND_WRAP && rng_one_in(&medley->rng, 2);

	return (struct atomicq_array){ medley->wraps[second], at - (second ? SECOND_WRAP : 0) };
}

static uint64_t pick_range(struct medley *medley, uint64_t size, unsigned int alignment)
{
	return rng_between(&medley->rng, DATA, medley->size - size) / alignment * alignment;
}

static struct atomicq_pkt_value pick_value(struct medley *medley, unsigned int type)
{
	struct atomicq_pkt_value value = {};

	rng_fill(&medley->rng, &value, aq_type_size(type));
	return value;
}

static struct atomicq_value public_value(struct atomicq_pkt_value value)
{
	return (struct atomicq_value){ value.lo, value.hi };
}

static void add_single(struct medley *medley)
{
	struct atomicq_pkt_value operand[2];
	struct atomicq_atomic atomic = {};
	struct atomicq_array where;
	uint64_t at;

	do {
		atomic.op = rng_below(&medley->rng, AQ_NR_OPS);
		atomic.type = rng_below(&medley->rng, AQ_NR_TYPES);
	} while (!aq_op_supports(atomic.op, atomic.type));

	at = pick_range(medley, aq_type_size(atomic.type), aq_type_size(atomic.type));
	/* However large the range, some must meet. */
	if (rng_one_in(&medley->rng, 8))
		at = DATA + at % 32;
	where = place(medley, at);
	atomic.buffer = where.buffer;
	atomic.offset = where.offset;
	for (unsigned int n = 0; n < 2; n++) {
		operand[n] = pick_value(medley, atomic.type);
		if (n < aq_op_operands(atomic.op))
			atomic.operand[n] = public_value(operand[n]);
	}
	MUST(atomicq_cmdbuf_atomic(medley->cmdbuf, &atomic));
	medley->olds[medley->nr_olds++] = public_value(aq_element_apply(
		atomic.op, atomic.type, aq_address(medley->model + at), operand[0], operand[1]));
}

static void add_fill(struct medley *medley)
{
	const unsigned int type = rng_below(&medley->rng, AQ_NR_TYPES), width = aq_type_size(type);
	const uint64_t size = rng_below(&medley->rng, 20) * width;
	const uint64_t at = pick_range(medley, size, width);
	const struct atomicq_pkt_value value = pick_value(medley, type);
	const struct atomicq_array where = place(medley, at);

	MUST(atomicq_cmdbuf_fill(medley->cmdbuf, where.buffer, where.offset, size, type,
				 public_value(value)));
	for (uint64_t done = 0; done < size; done += width)
		memcpy(medley->model + at + done, &value, width);
}

static void add_copy(struct medley *medley)
{
	const uint64_t size = rng_below(&medley->rng, 100);
	struct atomicq_array dst, src;
	uint64_t to, from;

	do {
		to = pick_range(medley, size, 1);
		from = pick_range(medley, size, 1);
	} while (to < from + size && from < to + size);

	dst = place(medley, to);
	src = place(medley, from);
	MUST(atomicq_cmdbuf_copy(medley->cmdbuf, dst.buffer, dst.offset, src.buffer, src.offset,
				 size));
	memcpy(medley->model + to, medley->model + from, size);
}

/* Some indices are past a table of under NR_INDICES rows. */
static void add_scatter(struct medley *medley)
{
	const uint32_t command = atomicq_cmdbuf_length(medley->cmdbuf);
	const uint64_t first = rng_below(&medley->rng, NR_INDICES);
	struct atomicq_status *status = &medley->status;
	struct atomicq_scatter scatter = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = rng_between(&medley->rng, 0, NR_INDICES - first),
		.rows = rng_between(&medley->rng, NR_INDICES - 4, NR_INDICES),
		.constant[0].lo = (uint32_t)rng_next(&medley->rng),
	};
	const uint64_t at = pick_range(medley, scatter.rows * sizeof(uint32_t), sizeof(uint32_t));
	const uint32_t *indices = (const uint32_t *)medley->model + first;
	uint32_t *table = (uint32_t *)(medley->model + at);

	scatter.bounds = rng_one_in(&medley->rng, 2) ? ATOMICQ_BOUNDS_DROP : ATOMICQ_BOUNDS_ERROR;
	scatter.target = place(medley, at);
	scatter.index[0] = place(medley, first * sizeof(uint32_t));
	MUST(atomicq_cmdbuf_scatter(medley->cmdbuf, &scatter));

	for (uint64_t i = 0; i < scatter.count; i++) {
		if (indices[i] < scatter.rows) {
			table[indices[i]] += scatter.constant[0].lo;
		} else if (scatter.bounds == ATOMICQ_BOUNDS_DROP) {
			status->dropped++;
		} else if (!status->skipped++) {
			status->error = -ERANGE;
			status->first_command = command;
			status->first_position = i;
		}
	}
}

void medley_open(struct medley *medley, const struct rig *rig, enum gpu_memory kind, size_t size)
{
	*medley = (struct medley){
		.rng = { test_seed() },
		.memory = gpu_alloc(kind, size),
		.model = gpu_alloc(GPU_PAGEABLE, size),
		.size = size,
		.cmdbuf = new_cmdbuf(rig->device),
	};
	rng_fill(&medley->rng, medley->model, size);
	for (unsigned int i = 0; i < NR_INDICES; i++)
		((uint32_t *)medley->model)[i] %= NR_INDICES;
	gpu_copy(medley->memory, medley->model, size);
	medley->wraps[0] = wrap(rig, medley->memory, size);
	medley->wraps[1] = wrap(rig, medley->memory + SECOND_WRAP, size - SECOND_WRAP);
}

void medley_compose(struct medley *medley, unsigned int commands, unsigned int rarity)
{
	void (*const others[])(struct medley *) = { add_fill, add_copy, add_scatter };

	atomicq_cmdbuf_reset(medley->cmdbuf);
	medley->status = (struct atomicq_status){};
	medley->nr_olds = 0;
	medley->olds = calloc(commands, sizeof(*medley->olds));
	REQUIRE(medley->olds);

	while (commands--) {
		if (rarity && rng_one_in(&medley->rng, rarity))
			RNG_PICK(&medley->rng, others)(medley);
		else
			add_single(medley);
	}
}

void medley_check(struct medley *medley, struct atomicq_job *job)
{
	const struct atomicq_status *expected = &medley->status;
	const uint32_t commands = atomicq_cmdbuf_length(medley->cmdbuf);
	uint8_t *memory = malloc(medley->size);
	struct atomicq_status status;
	struct atomicq_value old;

	if (atomicq_job_wait(job, ATOMICQ_FOREVER, &status) != expected->error)
		TEST_FAIL("a job of %u commands did not end with %d: %s", commands, expected->error,
			  atomicq_last_error());
	REQUIRE(status.engine == ATOMICQ_ENGINE_CUDA);
	REQUIRE(status.skipped == expected->skipped);
	REQUIRE(status.dropped == expected->dropped);
	REQUIRE(status.first_command == expected->first_command);
	REQUIRE(status.first_position == expected->first_position);

	for (unsigned int n = 0; n < medley->nr_olds; n++) {
		MUST(atomicq_job_old(job, n, &old));
		if (old.lo != medley->olds[n].lo || old.hi != medley->olds[n].hi)
			TEST_FAIL("old value %u is wrong, in a job of %u commands", n, commands);
	}

	REQUIRE(memory);
	gpu_copy(memory, medley->memory, medley->size);
	for (size_t at = 0; at < medley->size; at++) {
		if (memory[at] != medley->model[at])
			TEST_FAIL("byte %zu is wrong, after a job of %u commands", at, commands);
	}
	free(memory);
	free(medley->olds);
	atomicq_job_destroy(forget(job));
}
