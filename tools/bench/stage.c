// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tools/bench/stage.h"

/* Words of tallies, for one window. */
#define CUDA_WINDOW (UINT64_C(1) << 28)
#define HOST_WINDOW (UINT64_C(1) << 24)
/* The limbs that hold from 2^-47 to 4, and so all operands but wide ones. */
#define USUAL_FIRST_LIMB 2
#define USUAL_LIMBS 3

enum {
	INDEX,
	OPERANDS,
	TABLE
};

static void take_steps(void *pass, uint64_t first, uint64_t end)
{
	for (uint64_t n = first; n < end; n++)
		pass_step(pass, n);
}

static void run_pass(struct stage *stage, enum pass_kind kind, uint64_t steps)
{
	struct site *site = stage->site;

	stage->pass.kind = kind;
	stage->pass.steps = steps;
	if (site->cuda)
		site_check(site, site->cuda->pass(&stage->pass));
	else if (kind == PASS_INDICES || kind == PASS_OPERANDS)
		parallel_for(steps, 1 << 16, take_steps, &stage->pass);
	else /* the host's tallies are not atomic */
		take_steps(&stage->pass, 0, steps);
}

/* Reserves @block, and returns where passes find it. */
static void *reach(struct stage *stage, int array, struct block *block, uint64_t size)
{
	site_reserve(stage->site, block, size);
	free(stage->copies[array]);
	stage->copies[array] = block->pointer ? NULL : cli_calloc(size, 1);
	return block->pointer ?: stage->copies[array];
}

static uint64_t table_size(const struct shape *shape)
{
	return (uint64_t)shape->rows * shape->row * atomicq_type_size(shape->type);
}

void stage_load_operands(struct stage *stage, enum operands operands, double zeros)
{
	struct shape *shape = &stage->pass.shape;
	uint64_t elements = (uint64_t)shape->count * shape->row;
	uint64_t size = elements * atomicq_type_size(shape->type);
	struct block *block = &stage->site->operand[0];

	shape->operands = operands;
	shape->zeros = zeros;
	stage->site->operands_count = 0;
	stage->pass.operands = reach(stage, OPERANDS, block, size);
	run_pass(stage, PASS_OPERANDS, elements);
	if (!block->pointer)
		cli_check(atomicq_buffer_write(block->buffer, 0, stage->pass.operands, size));
}

void stage_load(struct stage *stage, const struct shape *shape)
{
	uint64_t size = (uint64_t)shape->count * stage->site->index_size;
	struct pass *pass = &stage->pass;

	*pass = (struct pass){ .shape = *shape, .index_size = stage->site->index_size };
	/* The peer's packed atomics may touch one element past the end. */
	pass->table = reach(stage, TABLE, &stage->site->table, table_size(shape) + 2);
	pass->index = reach(stage, INDEX, &stage->index, size);
	run_pass(stage, PASS_INDICES, shape->count);
	if (!stage->index.pointer)
		cli_check(atomicq_buffer_write(stage->index.buffer, 0, pass->index, size));
	stage_load_operands(stage, shape->operands, shape->zeros);
}

static uint32_t initial_word(const struct shape *shape, enum atomicq_op op)
{
	if (shape->type == ATOMICQ_I32)
		return op == ATOMICQ_OP_ADD ? 1 : op == ATOMICQ_OP_MAX ? INT32_MIN : INT32_MAX;
	if (op == ATOMICQ_OP_ADD)
		return word_from_float(shape_cancels(shape) ? 0 : 1);
	return word_from_float(op == ATOMICQ_OP_MAX ? -INFINITY : INFINITY);
}

void stage_reset_table(struct stage *stage, enum atomicq_op op)
{
	const struct shape *shape = &stage->pass.shape;

	stage->pass.op = op;
	stage->pass.initial = initial_word(shape, op);
	site_fill(stage->site, &stage->site->table, table_size(shape), shape->type,
		  (struct atomicq_value){ word_narrow(shape->type, stage->pass.initial) });
}

static void lay_out_tallies(struct pass *pass)
{
	bool wide = shape_is_wide(&pass->shape);

	pass->first_limb = wide ? 0 : USUAL_FIRST_LIMB;
	pass->limbs = wide ? TALLY_LIMBS : USUAL_LIMBS;
	if (pass->op != ATOMICQ_OP_ADD || pass->shape.type == ATOMICQ_I32)
		pass->limbs = 1;
	pass->words = 1 + pass->limbs + (pass->shape.operands == OPERANDS_SPECIAL ? 2 : 0);
}

/* They start as zero, and each check leaves them so. */
static void reserve_tallies(struct stage *stage, uint64_t words)
{
	uint64_t size = (VERDICT_WORDS + words) * sizeof(*stage->pass.tallies);
	struct block *block = &stage->tallies;

	if (block->size < size && stage->site->cuda) {
		site_reserve(stage->site, block, size);
		site_fill(stage->site, block, size, ATOMICQ_U64, (struct atomicq_value){ 0 });
	} else if (block->size < size) {
		free(block->pointer);
		*block = (struct block){ .pointer = cli_calloc(size, 1), .size = size };
	}
	stage->pass.verdict = block->pointer;
	stage->pass.tallies = stage->pass.verdict + VERDICT_WORDS;
}

static bool take_verdict(struct stage *stage)
{
	unsigned long long verdict[VERDICT_WORDS];
	struct site *site = stage->site;

	if (site->cuda) {
		site_check(site, site->cuda->copy(verdict, stage->pass.verdict, sizeof(verdict)));
		site_fill(site, &stage->tallies, sizeof(verdict), ATOMICQ_U64,
			  (struct atomicq_value){ 0 });
	} else {
		memcpy(verdict, stage->pass.verdict, sizeof(verdict));
		memset(stage->pass.verdict, 0, sizeof(verdict));
	}
	stage->most_terms = verdict[VERDICT_MOST_TERMS];
	return !verdict[VERDICT_WRONG];
}

bool stage_check(struct stage *stage, enum atomicq_mode mode, uint64_t count)
{
	struct pass *pass = &stage->pass;
	uint64_t elements = (uint64_t)pass->shape.rows * pass->shape.row;

	if (stage->copies[TABLE])
		cli_check(atomicq_buffer_read(stage->site->table.buffer, 0, stage->copies[TABLE],
					      table_size(&pass->shape)));
	pass->exact = mode == ATOMICQ_MODE_EXACT;
	lay_out_tallies(pass);
	pass->window_size = (stage->site->cuda ? CUDA_WINDOW : HOST_WINDOW) / pass->words;
	for (pass->window = 0; pass->window < elements; pass->window += pass->window_size) {
		if (pass->window_size > elements - pass->window)
			pass->window_size = elements - pass->window;
		reserve_tallies(stage, pass->window_size * pass->words);
		run_pass(stage, PASS_TALLY, count * pass->shape.row);
		run_pass(stage, PASS_JUDGE, pass->window_size);
	}
	return take_verdict(stage);
}

void stage_free(struct stage *stage)
{
	if (!stage->tallies.buffer)
		free(stage->tallies.pointer);
	site_release(stage->site, &stage->tallies);
	site_release(stage->site, &stage->index);
	for (size_t i = 0; i < ARRAY_SIZE(stage->copies); i++)
		free(stage->copies[i]);
}
