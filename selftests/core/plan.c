// SPDX-License-Identifier: GPL-2.0-only
/* What lib/gpu plans for a GPU, checked with none: strategies, batches, and staged memory. */
#include <kselftest_harness.h>

#include "core/reach.h"
#include "lib/gpu/plan.h"
#include "selftests/core/lib/jobs.h"

#define BIT(id) (1U << AQ_STRATEGY_##id)
#define OR_BIT(id, name) | BIT(id)
#define EVERY_STRATEGY (0 AQ_SCATTER_STRATEGIES(OR_BIT))
#define ESSENTIAL (BIT(ELEMENTWISE) | BIT(EXACT) | BIT(FOLD))

#define SCRATCH 0x700000000000ULL

static u64 scratch_for_items(const struct aq_gpu *gpu, enum aq_strategy strategy,
			     const struct aq_batch *batch)
{
	return batch->items;
}

static bool lacks_nothing(const struct aq_gpu *gpu, enum aq_strategy strategy,
			  const struct aq_batch *whole)
{
	return false;
}

static bool lacks_most(const struct aq_gpu *gpu, enum aq_strategy strategy,
		       const struct aq_batch *whole)
{
	return !(ESSENTIAL >> strategy & 1);
}

static const struct aq_gpu h200 = {
	.multiprocessors = 132,
	.l2_bytes = 50 << 20,
	.shared_bytes = 224 << 10,
	.lacks = lacks_nothing,
	.tuning = &aq_default_tuning,
	.scratch = scratch_for_items,
};

static const struct {
	u64 count, row, rows;
} sizes[] = {
	{ 1, 1, 1 },
	{ 1000, 1, 0 },
	{ 1 << 20, 1, 256 },
	{ 1 << 20, 3, 1000 },
	{ 1 << 16, 128, 1000 },
	{ 1 << 27, 1, 1 << 28 },
	{ 1 << 24, 1, 1ULL << 33 },
	{ 1 << 27, 1, 1 << 20 },
	{ 1 << 28, 256, 1 << 20 },
	{ 1 << 10, 128, 1000 },
	{ 1 << 13, 128, 1000 },
	{ 1 << 10, 64, 1ULL << 27 },
};

/* Planning follows no address, so these need no memory behind them. */
static struct aq_command tight_scatter(struct atomicq_pkt_op op, size_t size, bool old)
{
	const u64 width = aq_type_size(op.type), stride = sizes[size].row * width;
	struct aq_command command = { ATOMICQ_PKT_SCATTER, op };

	command.scatter = (struct aq_scatter){
		.count = sizes[size].count,
		.row = sizes[size].row,
		.target = 1ULL << 40,
		.step = width,
		.size = { sizes[size].rows },
		.stride = { stride },
		.axes = 1,
		.index_type = { ATOMICQ_INDEX_I64 },
		.index = { { 2ULL << 40, sizeof(s64) } },
		.old = { old ? 3ULL << 40 : 0, stride, width },
	};
	for (unsigned int n = 0; n < aq_op_operands(op.op); n++)
		command.scatter.operand[n] = (struct aq_array){ (4ULL + n) << 40, stride, width };
	return command;
}

/* Tries the op on some values, and so does not take the table's word for it. */
static bool order_shows(unsigned int op, unsigned int type)
{
	struct rng rng = { 1 };

	for (int i = 0; i < 2000; i++) {
		const u64 m = value_extreme(&rng, type), w = value_extreme(&rng, type);
		const u64 a = rng_one_in(&rng, 4) ? m : value_extreme(&rng, type);
		const u64 b = value_extreme(&rng, type);

		if (aq_op_apply(op, type, aq_op_apply(op, type, m, a, w), b, a) !=
		    aq_op_apply(op, type, aq_op_apply(op, type, m, b, a), a, w))
			return true;
	}
	return false;
}

static bool keeps_the_meaning(enum aq_strategy strategy, const struct aq_command *command)
{
	const struct atomicq_pkt_op op = command->op;
	const bool unordered = op.mode == ATOMICQ_MODE_UNORDERED;
	const bool old = command->scatter.old.address;

	if (strategy == AQ_STRATEGY_ELEMENTWISE)
		return op.op == ATOMICQ_OP_LOAD || !command->scatter.size[0];
	if (op.mode == ATOMICQ_MODE_EXACT)
		return strategy == AQ_STRATEGY_EXACT ||
		       (op.type != ATOMICQ_F64 &&
			(BIT(DENSE) | BIT(BUCKETS) | BIT(HASHED) | BIT(SEGMENTS)) >> strategy & 1);
	switch (strategy) {
	case AQ_STRATEGY_DENSE:
	case AQ_STRATEGY_BUCKETS:
	case AQ_STRATEGY_SEGMENTS:
	case AQ_STRATEGY_TILES:
	case AQ_STRATEGY_VECTORS:
	case AQ_STRATEGY_ROWS:
	case AQ_STRATEGY_SHADOW:
	case AQ_STRATEGY_PARTITION:
	case AQ_STRATEGY_COMBINE:
		return !old && aq_op_regroups(op.op) && (unordered || !order_shows(op.op, op.type));
	case AQ_STRATEGY_FETCH_ADD:
	case AQ_STRATEGY_EXCHANGE:
	case AQ_STRATEGY_CMPSWAP:
	case AQ_STRATEGY_DIRECT:
		return unordered;
	case AQ_STRATEGY_SCAN:
		return aq_op_combine(op.op) == AQ_COMBINE_OVERWRITE || !order_shows(op.op, op.type);
	case AQ_STRATEGY_ROW_FOLD:
		return !old && aq_op_combine(op.op) == AQ_COMBINE_ADD;
	default:
		return strategy == AQ_STRATEGY_FOLD;
	}
}

/* Each position meets each key in just one batch, in order, and with scratch enough. */
static bool batches_cover(const struct aq_scatter_plan *plan)
{
	const struct aq_scatter *whole = &plan->whole.scatter;
	u64 done = 0, keys = 0;
	struct aq_batch batch;

	aq_first_batch(plan, &batch);
	do {
		if (!batch.window) {
			if (batch.begin != done || (done && keys != plan->keys))
				return false;
			done += batch.scatter.count;
			keys = 0;
		}
		if (batch.window != keys || batch.base != whole->target + keys * batch.unit ||
		    batch.items > plan->scratch ||
		    batch.scatter.index[0].address != whole->index[0].address + batch.begin * 8ULL)
			return false;
		keys += batch.keys;
	} while (aq_next_batch(plan, &batch));
	return done == whole->count &&
	       (keys == plan->keys || (BIT(ELEMENTWISE) | BIT(ROWS)) >> plan->strategy & 1);
}

/* Returns a bit for each strategy that it met. */
static u32 plan_every_size(const struct aq_gpu *gpu, struct atomicq_pkt_op op)
{
	u32 met = 0;

	for (size_t n = 0; n < 2 * AQ_COUNT(sizes); n++) {
		const bool old = n % 2 && op.mode != ATOMICQ_MODE_EXACT;
		const struct aq_command command = tight_scatter(op, n / 2, old);
		struct aq_scatter_plan plan;

		aq_plan_scatter(&plan, gpu, &command);
		if (!keeps_the_meaning(plan.strategy, &command) || !batches_cover(&plan) ||
		    (plan.wish && !keeps_the_meaning(plan.otherwise, &command)) ||
		    (op.mode == ATOMICQ_MODE_EXACT && command.scatter.size[0] &&
		     plan.max_count < command.scatter.count))
			TEST_FAIL("op %u, type %u, mode %u, size %zu, old %d: a wrong plan for %s",
				  op.op, op.type, op.mode, n / 2, old,
				  aq_strategy_names[plan.strategy]);
		met |= 1U << plan.strategy;
	}
	return met;
}

static u32 plan_everything(const struct aq_gpu *gpu)
{
	struct atomicq_pkt_op op = {};
	u32 met = 0;

	for (op.op = 0; op.op < AQ_NR_OPS; op.op++) {
		for (op.type = 0; op.type < AQ_NR_TYPES; op.type++) {
			const bool sums = aq_op_has_exact_mode(op.op, op.type);
			const unsigned int last = sums ? ATOMICQ_MODE_EXACT :
							 ATOMICQ_MODE_UNORDERED;

			for (op.mode = 0; aq_op_supports(op.op, op.type) && op.mode <= last;
			     op.mode++)
				met |= plan_every_size(gpu, op);
		}
	}
	return met;
}

TEST(every_op_type_and_mode_gets_a_sound_plan)
{
	EXPECT_EQ(EVERY_STRATEGY, plan_everything(&h200));
}

TEST(three_strategies_are_enough)
{
	struct aq_gpu poor = h200;

	poor.lacks = lacks_most;
	EXPECT_EQ(ESSENTIAL, plan_everything(&poor));
}

/* The table's sizes are those around each at which another number of buckets is needed. */
TEST(a_bucket_fits_in_shared_memory)
{
	const struct atomicq_pkt_op op = { .op = ATOMICQ_OP_ADD, .type = ATOMICQ_I32 };
	unsigned int bucketed = 0;

	for (u64 n = 0; n < 3 * 256; n++) {
		const u64 rows =
			((u64)h200.shared_bytes / sizeof(u32) << (7 + n / 256)) + n % 256 - 128;
		struct aq_command command = tight_scatter(op, 1, false);
		struct aq_scatter_plan plan;

		command.scatter.count = 1 << 25;
		command.scatter.size[0] = rows;
		aq_plan_scatter(&plan, &h200, &command);
		if (plan.strategy != AQ_STRATEGY_BUCKETS)
			continue;
		bucketed++;
		ASSERT_LE(aq_bucket_slots(rows, aq_bucket_bits(&h200, &plan.whole, rows)) *
				  sizeof(u32),
			  h200.shared_bytes);
	}
	EXPECT_EQ(2 * 256 + 129, bucketed);
}

/* The key of any position names the address that core gives it. */
TEST(keys_name_the_right_elements)
{
	struct rng rng = { test_seed() };

	for (int round = 0; round < 3000; round++) {
		const struct shape shape = shape_random(&rng, 40);
		const struct aq_scatter *scatter;
		struct aq_command command;
		struct aq_batch batch;
		struct job job = {};
		u64 keys;

		job_add_scatter(&job, &rng, &shape);
		aq_command_decode(&command, job_check(&job)->packets, job.slots);
		scatter = &command.scatter;
		keys = aq_batch_whole(&batch, &command.op, scatter, shape.row);
		for (u64 i = 0; i < shape.count; i++) {
			const u64 row = aq_scatter_locate(scatter, i),
				  j = rng_below(&rng, shape.row);
			u64 key = j * batch.column_weight;

			ASSERT_EQ((i * shape.row + j) / shape.row,
				  (2 * (i * shape.row + j) * batch.reciprocal >> 32) >>
					  batch.reciprocal_shift);
			if (!row)
				continue;
			for (u32 axis = 0; axis < scatter->axes; axis++)
				key += aq_scatter_index(scatter, axis, i) * batch.weight[axis];
			ASSERT_LT(key, keys);
			ASSERT_EQ(row + j * scatter->step, batch.base + key * batch.unit);
			ASSERT_LE(row + j * scatter->step + batch.size, batch.end);
		}
		job_free(&job);
	}
}

static bool in_staging(const struct aq_plan *plan, u64 address)
{
	return address >= SCRATCH && address < SCRATCH + plan->staged_size;
}

static void check_staged(struct __test_metadata *_metadata, const struct aq_plan *plan,
			 const struct aq_step *step, const struct atomicq_pkt_header *packet)
{
	const struct aq_scatter *planned = &step->scatter->whole.scatter;
	struct aq_command decoded, original;

	aq_command_decode(&original, packet, plan->job->slots);
	aq_extents_decode(&plan->extents, &decoded, packet);
	ASSERT_LE(step->scatter->scratch, plan->command_size);
	ASSERT_EQ(decoded.scatter.target, planned->target);
	ASSERT_TRUE(!planned->size[0] || in_staging(plan, planned->target));
	for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++) {
		const u64 host = AQ_ARRAY(&original.scatter, n)->address;
		const u64 staged = AQ_ARRAY(planned, n)->address;

		ASSERT_EQ(AQ_ARRAY(&decoded.scatter, n)->address, staged);
		ASSERT_EQ(host != 0, in_staging(plan, staged));
		ASSERT_EQ(host % AQ_SCRATCH_ALIGNMENT, staged % AQ_SCRATCH_ALIGNMENT);
	}
}

TEST(a_job_has_a_step_for_each_scatter_on_staged_memory)
{
	struct rng rng = { test_seed() };

	for (int round = 0; round < 1000; round++) {
		const struct aq_step *step;
		struct aq_plan plan;
		struct job job = {};

		for (u64 n = rng_between(&rng, 1, JOB_MAX_COMMANDS); n; n--) {
			const struct shape shape = shape_random(&rng, 40);

			job_add_scatter(&job, &rng, &shape);
		}
		ASSERT_EQ(0, aq_plan_job(&plan, &h200, job_check(&job)));
		aq_plan_place(&plan, SCRATCH);
		step = plan.steps;
		aq_for_each_packet(packet, &job.checked) {
			if (((const struct atomicq_pkt_scatter *)packet)->count)
				check_staged(_metadata, &plan, step++, packet);
		}
		ASSERT_EQ(plan.nr_steps, step - plan.steps);
		aq_plan_free(&plan);
		job_free(&job);
	}
}

TEST(neighbouring_single_atomics_are_one_step)
{
	struct aq_plan plan;
	struct job job = {};
	const u32 slot = job_add_buffer(&job, 64);

	JOB_ADD(&job, packet_atomic(ATOMICQ_OP_ADD, slot, 0, 1));
	JOB_ADD(&job, packet_atomic(ATOMICQ_OP_XOR, slot, 4, 1));
	JOB_ADD(&job, packet_fill(slot, 4, 64));
	JOB_ADD(&job, packet_atomic(ATOMICQ_OP_ADD, slot, 0, 1));
	ASSERT_EQ(0, aq_plan_job(&plan, &h200, job_check(&job)));
	ASSERT_EQ(3, plan.nr_steps);
	EXPECT_EQ(2, plan.steps[0].atomics.count);
	EXPECT_EQ(ATOMICQ_PKT_FILL, plan.steps[1].kind);
	EXPECT_EQ(3, plan.steps[2].command);
	/* Pinned memory needs no staging for these. */
	EXPECT_EQ(0, plan.staged_size);
	aq_plan_free(&plan);
	job_free(&job);
}

TEST_HARNESS_MAIN
