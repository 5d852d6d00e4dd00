// SPDX-License-Identifier: MIT
/*
 * A driver compiles the kernels on the user's machine, where no test has seen the result.
 * So a device first runs every op and every kernel beside the plain executor.
 */
#include <stdlib.h>

#include "core/element.h"
#include "core/exec.h"
#include "core/names.h"
#include "lib/opencl/opencl.h"

/* Two tiles of the sort, with a long run in them. */
#define COUNT (AQ_CL_TILE + 100)
#define ATOMICS_EACH 6
#define MAX_ATOMICS (AQ_OP_COUNT * AQ_TYPE_COUNT * ATOMICS_EACH)

/* What a job works on. It has a slot for each array. */
struct arrays {
	struct atomicq_pkt_value target[MAX_ATOMICS], old[COUNT], operand[COUNT];
	u32 index[COUNT];
};

static_assert(MAX_ATOMICS <= COUNT, "old[] takes the old values of single atomics too");

enum {
	TARGET = 1,
	OLD,
	OPERAND,
	INDEX,
	NR_SLOTS = INDEX
};

struct check {
	_Alignas(16) struct arrays got, wanted;
	struct atomicq_pkt_atomic atomics[MAX_ATOMICS];
	u64 scratch[COUNT * AQ_EXACT_BYTES_PER_INDEX / sizeof(u64) + 256];
	u64 seed;
};

static const struct trial {
	struct atomicq_pkt_op op;
	u32 rows;
	bool olds;
} trials[] = {
	{ { ATOMICQ_OP_ADD, ATOMICQ_F32 }, 1000, true },
	{ { ATOMICQ_OP_ADD, ATOMICQ_F32 }, 300 },
	{ { ATOMICQ_OP_LOAD, ATOMICQ_U16 }, 200, true },
	{ { ATOMICQ_OP_ADD, ATOMICQ_U8 }, 5000 },
	{ { ATOMICQ_OP_MAX, ATOMICQ_I32 }, 5000 },
	{ { ATOMICQ_OP_MUL, ATOMICQ_I32 }, 5000 },
	{ { ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_UNORDERED }, 5000 },
	{ { ATOMICQ_OP_ADD, ATOMICQ_I64 }, 3000 },
	{ { ATOMICQ_OP_MIN, ATOMICQ_F64 }, 3000 },
	{ { ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_EXACT }, 400 },
	{ { ATOMICQ_OP_ADD, ATOMICQ_F64, ATOMICQ_MODE_EXACT }, 200 },
};

static u64 draw(struct check *check)
{
	check->seed = check->seed * 6364136223846793005 + 1442695040888963407;
	return check->seed ^ check->seed >> 32;
}

/* Floats are near 1 or, if @extreme, often subnormal, nearly infinite or not finite. */
static u64 draw_value(struct check *check, u32 type, bool extreme)
{
	u64 bits = draw(check) & aq_type_mask(type), inf, unit;

	if (!aq_type_is_float(type))
		return bits;
	inf = aq_float_inf(type);
	unit = aq_float_min_normal(type);
	switch (extreme ? draw(check) % 8 : 7) {
	case 0:
		return bits & aq_type_sign(type);
	case 1:
	case 2:
	case 3:
		return bits & (~inf | unit);
	case 4:
		return bits | (inf - unit);
	default:
		return (bits & (~inf | 3 * unit)) | (inf >> 1 & (inf - 3 * unit));
	}
}

/* A product must not reach 0, and an unordered f32 sum must not round, or any result might do. */
static u64 draw_term(struct check *check, struct atomicq_pkt_op op, bool extreme)
{
	if (op.mode == ATOMICQ_MODE_UNORDERED)
		return 0x3f800000 + (draw(check) % 8 << 22); /* 1, 1.5, 2, 3, 4, 6, 8 or 12 */
	return draw_value(check, op.type, extreme) | (op.op == ATOMICQ_OP_MUL);
}

static int prepare(struct aq_job *job, struct aq_slot *slots, struct arrays *arrays)
{
	struct aq_refusal refusal;

#define SLOT(array) ((struct aq_slot){ aq_address(array), sizeof(array), AQ_MEM_PAGEABLE })
	slots[TARGET - 1] = SLOT(arrays->target);
	slots[OLD - 1] = SLOT(arrays->old);
	slots[OPERAND - 1] = SLOT(arrays->operand);
	slots[INDEX - 1] = SLOT(arrays->index);
	job->slots = slots;
	job->nr_slots = NR_SLOTS;
	return aq_job_check(job, UINT64_MAX, &refusal);
}

/* Runs @packets on both sides, from what check->got holds. */
static int compare(struct aq_cl *cl, struct check *check, const void *packets, size_t size,
		   struct aq_error *error)
{
	struct aq_results results = { .olds = check->got.old };
	struct aq_job job = { packets, size };
	struct aq_slot slots[NR_SLOTS];
	struct aq_exec exec;
	int ret;

	check->wanted = check->got;
	if (prepare(&job, slots, &check->wanted) ||
	    aq_exec_scratch_size(&job) > sizeof(check->scratch))
		return aq_error_set(error, -EINVAL, "the self-check made a bad job");
	aq_exec_init(&exec, &job, check->scratch, check->wanted.old);
	aq_exec_run(&exec, AQ_NO_BUDGET);

	prepare(&job, slots, &check->got);
	if (aq_executor_lacks(&cl->executor, &job))
		return 0;
	ret = aq_cl_run(&cl->executor, &job, &results, error);
	if (!ret && (memcmp(&check->got, &check->wanted, sizeof(check->got)) != 0 ||
		     results.outcome.skipped != exec.outcome.skipped ||
		     results.outcome.first_position != exec.outcome.first_position))
		ret = -EILSEQ;
	return ret;
}

static int try_atomics(struct aq_cl *cl, struct check *check, struct aq_error *error)
{
	size_t count = 0;

	for (u32 n = 0; n < MAX_ATOMICS; n++) {
		u32 op = n / ATOMICS_EACH / AQ_NR_TYPES, type = n / ATOMICS_EACH % AQ_NR_TYPES;
		struct atomicq_pkt_atomic *atomic = &check->atomics[count];

		if (!aq_op_supports(op, type))
			continue;
		*atomic = (struct atomicq_pkt_atomic){ { ATOMICQ_PKT_ATOMIC, sizeof(*atomic) },
						       TARGET,
						       { op, type },
						       count * sizeof(*check->got.target) };
		for (u32 i = 0; i < aq_op_operands(op); i++)
			atomic->operand[i].lo = draw_value(check, type, true);
		check->got.target[count++] = aq_value(
			n % ATOMICS_EACH ? draw_value(check, type, true) : atomic->operand[0].lo,
			0);
	}
	return compare(cl, check, check->atomics, count * sizeof(*check->atomics), error);
}

static int try_scatter(struct aq_cl *cl, struct check *check, const struct trial *trial,
		       struct aq_error *error)
{
	u32 type = trial->op.type, size = aq_type_size(type);
	struct arrays *arrays = &check->got;
	struct atomicq_pkt_scatter scatter = {
		.header = { ATOMICQ_PKT_SCATTER, sizeof(scatter) },
		.op = trial->op,
		.count = COUNT,
		.row = 1,
		.rows = trial->rows,
		.target = { TARGET, .stride = size, .step = size },
		.index[0] = { INDEX, .stride = sizeof(u32) },
	};

	if (aq_op_operands(trial->op.op))
		scatter.operand[0] =
			(struct atomicq_pkt_array){ OPERAND, .stride = size, .step = size };
	if (trial->olds)
		scatter.old = (struct atomicq_pkt_array){ OLD, .stride = size, .step = size };
	for (u64 k = 0; k < trial->rows; k++)
		aq_element_store(type, aq_address(arrays->target) + k * size,
				 aq_value(draw_term(check, trial->op, k), 0));
	/* Half go to row 0, whose sum stays finite, and some are out of range. */
	for (u64 i = 0; i < COUNT; i++) {
		arrays->index[i] = i % 2 ? draw(check) % (trial->rows + 9) : 0;
		aq_element_store(type, aq_address(arrays->operand) + i * size,
				 aq_value(draw_term(check, trial->op, arrays->index[i]), 0));
	}
	return compare(cl, check, &scatter, sizeof(scatter), error);
}

static int try_all(struct aq_cl *cl, struct check *check, struct aq_error *error)
{
	int ret = try_atomics(cl, check, error);

	if (ret == -EILSEQ)
		return aq_error_set(error, ret, "%s failed the self-check, on single atomics",
				    cl->executor.name);
	for (const struct trial *trial = trials; !ret && trial < trials + AQ_COUNT(trials);
	     trial++) {
		ret = try_scatter(cl, check, trial, error);
		if (ret == -EILSEQ)
			aq_error_set(error, ret, "%s failed the self-check, on a scatter of %s.%s",
				     cl->executor.name, aq_op_name(trial->op.op),
				     aq_type_name(trial->op.type));
	}
	return ret;
}

int aq_cl_self_check(struct aq_cl *cl, struct aq_error *error)
{
	struct check *check = calloc(1, sizeof(*check));
	int ret;

	if (!check)
		return aq_error_set(error, -ENOMEM, "out of memory");
	ret = try_all(cl, check, error);
	if (ret == -EILSEQ && cl->native) {
		cl->native = false;
		ret = try_all(cl, check, error);
	}
	free(check);
	aq_cl_set_scratch(cl, 0, NULL);
	return ret;
}
