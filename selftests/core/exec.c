// SPDX-License-Identifier: GPL-2.0-only
/* The plain executor: budgets, bytes, and buffers that change under it. */
#include <kselftest_harness.h>

#include "core/exec.h"
#include "core/reach.h"
#include "selftests/core/lib/jobs.h"

#define BYTES 256

static void add_atomic(struct job *job, struct rng *rng, u32 slot)
{
	u64 offset = 4 * rng_below(rng, BYTES / 3);
	struct atomicq_pkt_atomic atomic =
		packet_atomic(ATOMICQ_OP_XOR, slot, offset, rng_next(rng));

	atomic.op.bounds = ATOMICQ_BOUNDS_DROP;
	JOB_ADD(job, atomic);
}

static struct atomicq_pkt_copy *add_copy(struct job *job, struct rng *rng, u32 dst, u32 src)
{
	struct atomicq_pkt_copy copy = packet_copy(dst, src, rng_below(rng, BYTES + 1));

	copy.dst_offset = rng_below(rng, BYTES - copy.size + 1);
	copy.src_offset = rng_below(rng, BYTES - copy.size + 1);
	return JOB_ADD(job, copy);
}

static struct atomicq_pkt_fill *add_fill(struct job *job, struct rng *rng, u32 slot)
{
	struct atomicq_pkt_fill fill = packet_fill(slot, 1U << rng_below(rng, 5), 0);

	rng_fill(rng, &fill.value, fill.width);
	fill.size = fill.width * rng_below(rng, BYTES / fill.width + 1);
	fill.offset = fill.width * rng_below(rng, (BYTES - fill.size) / fill.width + 1);
	return JOB_ADD(job, fill);
}

static u32 add_noise(struct job *job, struct rng *rng)
{
	u32 slot = job_add_buffer(job, BYTES);

	rng_fill(rng, job_buffer(job, slot), BYTES);
	return slot;
}

static void make_mixed_job(struct job *job, struct rng *rng)
{
	u32 a = add_noise(job, rng), b = add_noise(job, rng);

	for (u64 left = rng_below(rng, JOB_MAX_COMMANDS - 1); left; left--) {
		struct shape shape = shape_random(rng, 10);

		shape.row = aq_min(shape.row, 6);
		if (rng_one_in(rng, 2))
			job_add_scatter(job, rng, &shape);
		else if (rng_one_in(rng, 3))
			add_atomic(job, rng, a);
		else if (rng_one_in(rng, 2))
			add_copy(job, rng, a, b);
		else
			add_fill(job, rng, b);
	}
}

TEST(every_budget_gives_the_same_bits)
{
	struct rng rng = { test_seed() };
	struct job start = { 0 }, whole, pieces;

	for (int round = 0; round < (test_long() ? 10000 : 500); round++) {
		u64 steps = 1;

		make_mixed_job(&start, &rng);
		job_copy(&whole, &start);
		ASSERT_EQ(1, job_run_plain(&whole, AQ_NO_BUDGET));

		for (u64 budget = 1; budget <= steps; budget++) {
			u64 calls;

			job_copy(&pieces, &start);
			calls = job_run_plain(&pieces, budget);
			if (budget == 1)
				steps = calls;
			ASSERT_EQ((steps + budget - 1) / budget, calls);
			ASSERT_EQ(NULL, job_difference(&whole, &pieces))
			TH_LOG("round %d, budget %llu: %s", round, budget,
			       job_difference(&whole, &pieces));
			job_free(&pieces);
		}
		job_free(&whole);
		job_free(&start);
	}
}

TEST(one_long_row_is_cut_up)
{
	struct rng rng = { test_seed() };
	struct job job = { 0 };

	for (unsigned int n = 0; n < 3; n++) {
		struct shape shape = {
			.op = { ATOMICQ_OP_ADD, ATOMICQ_F32 }, .count = 1, .row = 100000, .rows = 1
		};

		/* Applied; summed exactly; skipped, with old values to clear. */
		shape.op.mode = n == 1 ? ATOMICQ_MODE_EXACT : ATOMICQ_MODE_ORDERED;
		shape.bad = shape.old = n == 2;
		job_add_scatter(&job, &rng, &shape);
		EXPECT_GE(job_run_plain(&job, 1000), 100);
		EXPECT_EQ(shape.bad, job.outcome.skipped);
		job_free(&job);
	}
}

TEST(copies_and_fills_touch_their_own_bytes)
{
	struct rng rng = { test_seed() };
	struct job job = { 0 };
	u8 want[2][BYTES];

	for (int round = 0; round < 5000; round++) {
		u32 a = add_noise(&job, &rng), b = add_noise(&job, &rng);
		const struct atomicq_pkt_fill *fill = add_fill(&job, &rng, a);
		const struct atomicq_pkt_copy *copy = add_copy(&job, &rng, b, a);

		memcpy(want[0], job_buffer(&job, a), BYTES);
		memcpy(want[1], job_buffer(&job, b), BYTES);
		for (u64 at = 0; at < fill->size; at += fill->width)
			memcpy(want[0] + fill->offset + at, &fill->value, fill->width);
		memcpy(want[1] + copy->dst_offset, want[0] + copy->src_offset, copy->size);

		ASSERT_GE(job_run_plain(&job, 1), (fill->size + copy->size) / 16);
		ASSERT_EQ(0, memcmp(want[0], job_buffer(&job, a), BYTES));
		ASSERT_EQ(0, memcmp(want[1], job_buffer(&job, b), BYTES));
		job_free(&job);
	}
}

TEST(the_outcome_counts_indices_and_names_the_first)
{
	static const s32 indices[] = { 0, 3, 1, -1, 3, 2 };
	static const u8 mask[] = { 1, 0, 1, 1, 1, 1 };
	struct rng rng = { test_seed() };
	struct job job = { 0 };

	for (unsigned int n = 0; n < 3; n++) {
		struct shape shape = { .op = { ATOMICQ_OP_ADD, ATOMICQ_F32 },
				       .count = AQ_COUNT(indices),
				       .row = 4,
				       .rows = 3,
				       .index_type = ATOMICQ_INDEX_I32,
				       .mask = true };
		struct atomicq_pkt_scatter *scatter = job_add_scatter(&job, &rng, &shape);

		scatter->op.bounds = n == 0 ? ATOMICQ_BOUNDS_DROP : ATOMICQ_BOUNDS_ERROR;
		scatter->op.mode = n == 1 ? ATOMICQ_MODE_EXACT : ATOMICQ_MODE_ORDERED;
		memcpy(job_buffer(&job, scatter->index[0].slot), indices, sizeof(indices));
		memcpy(job_buffer(&job, scatter->mask.slot), mask, sizeof(mask));
	}
	job_run_plain(&job, AQ_NO_BUDGET);
	EXPECT_EQ(2, job.outcome.dropped);
	EXPECT_EQ(4, job.outcome.skipped);
	EXPECT_EQ(1, job.outcome.first_command);
	EXPECT_EQ(3, job.outcome.first_position);
	job_free(&job);
}

TEST(system_scope_computes_the_same)
{
	struct rng rng = { test_seed() };
	struct job device = { 0 }, system;

	for (int round = 0; round < 3000; round++) {
		struct shape shape = shape_random(&rng, 20);

		if (shape.op.mode == ATOMICQ_MODE_EXACT ||
		    (shape.op.type == ATOMICQ_B128 && !aq_have_cas128()))
			continue;
		shape.op.scope = ATOMICQ_SCOPE_SYSTEM;
		shape.op.order = rng_below(&rng, ATOMICQ_ORDER_SEQ_CST + 1);
		job_add_scatter(&device, &rng, &shape);
		job_copy(&system, &device);
		((struct atomicq_pkt_scatter *)device.packets)->op.scope = ATOMICQ_SCOPE_DEVICE;

		job_run_plain(&device, AQ_NO_BUDGET);
		job_run_plain(&system, 3);
		ASSERT_EQ(NULL, job_difference(&device, &system))
		TH_LOG("round %d: %s", round, job_difference(&device, &system));
		job_free(&device);
		job_free(&system);
	}
}

TEST(scratch_follows_the_indices_and_not_the_table)
{
	struct shape shape = {
		.op = { ATOMICQ_OP_ADD, ATOMICQ_F64 }, .count = 100, .row = 8, .rows = 10000
	};
	struct rng rng = { test_seed() };
	struct job job = { 0 };

	job_add_scatter(&job, &rng, &shape);
	EXPECT_EQ(0, aq_exec_scratch_size(job_check(&job)));
	shape.op.mode = ATOMICQ_MODE_EXACT;
	job_add_scatter(&job, &rng, &shape);
	EXPECT_GE(aq_exec_scratch_size(job_check(&job)), 100 * 32ULL);
	EXPECT_LE(aq_exec_scratch_size(job_check(&job)), 100 * 32ULL + 2048);
	job_free(&job);
}

/* Under AddressSanitizer this also shows that no index leads out of its buffer. */
TEST(indices_that_change_cannot_add_work)
{
	struct rng rng = { test_seed() };
	struct job job = { 0 };

	for (int round = 0; round < 1000; round++) {
		struct shape shape = shape_random(&rng, 100);
		const struct atomicq_pkt_scatter *scatter;
		const struct atomicq_pkt_sourced_scatter *sourced;
		struct aq_exec exec;
		void *scratch;
		u64 steps = 1;

		shape.no_index = false;
		scatter = job_add_scatter(&job, &rng, &shape);
		sourced = aq_sourced_scatter(scatter);
		scratch = malloc(aq_exec_scratch_size(job_check(&job)) + 1);
		ASSERT_NE(NULL, scratch);

		aq_exec_init(&exec, &job.checked, scratch, NULL);
		for (; !aq_exec_run(&exec, 1); steps++) {
			u8 *index = job_buffer(&job, scatter->index[0].slot);
			u64 i = rng_one_in(&rng, 2) ? exec.position : rng_next(&rng);
			u64 k = rng_one_in(&rng, 4) ? rng_next(&rng) :
						      rng_below(&rng, shape.rows + 1);

			memcpy(index + i % shape.count * scatter->index[0].stride, &k,
			       aq_index_size(shape.index_type));
			if (sourced)
				memcpy((u8 *)job_buffer(&job, sourced->source.slot) +
					       i % shape.count * sourced->source.stride,
				       &k, aq_index_size(shape.source_type));
		}
		/* The sort reads the indices, then makes at most eight passes of two phases. */
		ASSERT_LE(steps, 1 + shape.count * (17 + shape.row));
		ASSERT_LE(exec.outcome.skipped + exec.outcome.dropped, shape.count);
		free(scratch);
		job_free(&job);
	}
}

TEST_HARNESS_MAIN
