// SPDX-License-Identifier: GPL-2.0-only
/* Each strategy of the cpu executor is reached, and gives the plain executor's bits. */
#include <fenv.h>
#include <kselftest_harness.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "lib/cpu/loops.h"
#include "selftests/common/index_types.h"
#include "selftests/core/lib/jobs.h"

/* Elements enough for each of the fixture's threads. */
#define LARGE ((3 << 19) + 77)

FIXTURE(cpu)
{
	struct aq_executor *executor;
	struct rng rng;
};

static struct aq_executor *open_executor(void)
{
	const struct atomicq_device_desc desc = { 0 };
	struct aq_executor *executor;
	struct aq_error error;

	REQUIRE(aq_cpu_executor.open(&desc, &executor, &error) == 0);
	return executor;
}

FIXTURE_SETUP(cpu)
{
	unsetenv("ATOMICQ_CPU_PLAIN");
	setenv("ATOMICQ_CPU_THREADS", "3", true);
	self->executor = open_executor();
	self->rng.state = test_seed();
}

FIXTURE_TEARDOWN(cpu)
{
	aq_cpu_executor.close(self->executor);
}

/* Runs a job of one command, and names its strategy. */
static const char *run(struct aq_executor *executor, struct job *job)
{
	struct aq_results results = { .olds = job->olds };
	struct aq_error error;

	if (aq_cpu_executor.run(executor, job_check(job), &results, &error))
		TEST_FAIL("%s", error.text);
	job->outcome = results.outcome;
	REQUIRE(aq_popcount(results.strategies) == 1);
	return aq_cpu_executor.strategies[aq_trailing_zeros(results.strategies)];
}

static bool tuned(unsigned int op, unsigned int type)
{
	return aq_op_supports(op, type) && (aq_integer_loops(op, type) || aq_fpu_loops(op, type));
}

/* Runs and frees a job of one scatter, and names its strategy: @strategy, unless that is NULL. */
static const char *compare_job(FIXTURE_DATA(cpu) * self, struct job *job, const char *strategy)
{
	const struct atomicq_pkt_scatter *s = (const void *)job->packets;
	const char *used, *fault;
	struct job want;

	job_copy(&want, job);
	used = run(self->executor, job);
	job_run_plain(&want, ~0ULL);

	fault = job_difference(job, &want);
	if (s->op.mode != ATOMICQ_MODE_EXACT && !tuned(s->op.op, s->op.type))
		strategy = "plain";
	if (strategy && strcmp(used, strategy) != 0)
		fault = "not the strategy expected";
	if (fault)
		TEST_FAIL("%s, %s.%s, %llu rows of %llu into %llu: %s", used, aq_op_name(s->op.op),
			  aq_type_name(s->op.type), s->count, s->row, s->rows, fault);
	job_free(job);
	job_free(&want);
	return used;
}

static void compare(FIXTURE_DATA(cpu) * self, const struct shape *shape, const char *strategy)
{
	struct job job = { 0 };

	job_add_scatter(&job, &self->rng, shape);
	compare_job(self, &job, strategy);
}

static void expect(FIXTURE_DATA(cpu) * self, const char *strategy, unsigned int op,
		   unsigned int type, struct shape shape)
{
	shape.op.op = op;
	shape.op.type = type;
	shape.op.bounds = rng_one_in(&self->rng, 4);
	shape.row = shape.row ?: 1;
	compare(self, &shape, strategy);
}

#define EXPECT_STRATEGY(strategy, op, type, ...) \
	expect(self, strategy, op, type, (struct shape){ __VA_ARGS__ })

static void check_serial(FIXTURE_DATA(cpu) * self, unsigned int op, unsigned int type, u64 extreme)
{
	for (unsigned int index = 0; index < ARRAY_SIZE(all_index_types); index++) {
		EXPECT_STRATEGY("flat", op, type, .count = 1001, .rows = 500,
				.index_type = all_index_types[index], .constant = index == 1,
				.bad = 100, .extreme = extreme);
		EXPECT_STRATEGY("batched", op, type, .count = 1201, .rows = 500,
				.index_type = all_index_types[index], .old = true,
				.mask = index % 2, .bad = 100, .extreme = extreme);
	}
	EXPECT_STRATEGY("batched", op, type, .count = 40, .rows = 20, .row = 69,
			.extreme = extreme);
	EXPECT_STRATEGY("flat", op, type, .count = 4500, .rows = 500,
			.index_type = ATOMICQ_INDEX_I16, .bad = 3000, .extreme = extreme);
	for (u64 row = 1; aq_op_operands(op) && row < 100; row += 68)
		EXPECT_STRATEGY("batched", op, type, .count = 600, .rows = 20, .row = row,
				.source = true, .source_rows = 30, .weighted = true, .bad = 100,
				.extreme = extreme);
	EXPECT_STRATEGY("linear", op, type, .count = 2003, .rows = 2005, .no_index = true,
			.old = true, .extreme = extreme);
	EXPECT_STRATEGY("linear", op, type, .count = 77, .rows = 77, .no_index = true,
			.constant = true, .extreme = extreme);
}

static void check_every_loop(FIXTURE_DATA(cpu) * self, unsigned int types)
{
	for (unsigned int op = 0; op < AQ_NR_OPS; op++) {
		for_each_type(type, types) {
			if (!tuned(op, type))
				continue;
			check_serial(self, op, type, 1);
			check_serial(self, op, type, 30);
		}
	}
}

TEST_F(cpu, every_loop)
{
	ASSERT_TRUE(tuned(ATOMICQ_OP_ADD, ATOMICQ_I32));
	check_every_loop(self, AQ_ON_ALL);
}

TEST_F_TIMEOUT(cpu, random_shapes, 600)
{
	for (int round = 0; round < (test_long() ? 200000 : 3000); round++) {
		struct shape shape = shape_random(&self->rng, round % 16 ? 100 : 2000);

		compare(self, &shape, NULL);
	}
}

/* Without NaNs at the start, but with all else: runs, ties, overflow and subnormals. */
static void check_widened(FIXTURE_DATA(cpu) * self, unsigned int type, int round)
{
	struct shape shape = { .op = { ATOMICQ_OP_ADD, type },
			       .count = rng_between(&self->rng, 48, 90),
			       .row = 1,
			       .rows = 1 + round % 3,
			       .index_type = round % 4,
			       .bad = 100,
			       .extreme = 1 };
	struct job job = { 0 };
	const struct atomicq_pkt_scatter *scatter = job_add_scatter(&job, &self->rng, &shape);
	u64 m = aq_address(job_buffer(&job, scatter->target.slot));
	u64 v = aq_address(job_buffer(&job, scatter->operand[0].slot));
	u64 size = value_extreme(&self->rng, type), width = aq_type_size(type);

	for (u64 k = 0; k < shape.rows; k++, m += width) {
		if (aq_float_is_nan(type, aq_element_load(type, m).lo))
			aq_element_store(type, m, aq_value(0, 0));
	}
	for (u64 i = 0; round % 7 && i < shape.count; i++, v += width) {
		u64 bits = value_near(&self->rng, type, size);

		if (round % 5 && aq_float_abs(type, bits) > aq_float_abs(type, size))
			bits &= aq_type_sign(type) | 1;
		aq_element_store(type, v, aq_value(bits, 0));
	}
	compare_job(self, &job, "widened");
}

TEST_F_TIMEOUT(cpu, widened, 600)
{
	for_each_type(type, AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32)) {
		for (int round = 0; round < (test_long() ? 1000000 : 20000); round++)
			check_widened(self, type, round);
	}
}

/* The sums in f64 decline a target that holds a NaN. */
TEST_F(cpu, dense)
{
	for_each_type(type, AQ_ON_FLOATS)
		EXPECT_STRATEGY("dense", ATOMICQ_OP_ADD, type, .op.mode = ATOMICQ_MODE_EXACT,
				.count = 9000, .rows = 100, .row = 3, .mask = true, .loose = true,
				.bad = 100, .extreme = 1);
	EXPECT_STRATEGY("plain", ATOMICQ_OP_ADD, ATOMICQ_F64, .op.mode = ATOMICQ_MODE_EXACT,
			.count = 100, .rows = 9000);
}

#define IN_DOUBLES (AQ_ON(F16) | AQ_ON(BF16) | AQ_ON(F32))
#define SKIP_WITHOUT_DOUBLES()                   \
	if (!tuned(ATOMICQ_OP_ADD, ATOMICQ_F32)) \
	TEST_SKIP(return, "sums in f64 need x86-64 with AVX2")

/* Past the ends of blocks and strips, and with one to three passes of the sort. */
static void check_exact_layouts(FIXTURE_DATA(cpu) * self, unsigned int type, u64 row, u64 rows,
				const char *strategy)
{
	struct shape shape;

	do
		shape = shape_random(&self->rng, 100);
	while (shape.op.mode != ATOMICQ_MODE_EXACT || shape.axes);
	shape.count = row < 100 ? rng_between(&self->rng, 1000, 1600) :
				  rng_between(&self->rng, 1, 20);
	shape.rows = rows;
	shape.source_rows++;
	shape.row = row;
	if (strcmp(strategy, "doubles") == 0)
		shape.extreme = 0;
	expect(self, strategy, shape.op.op, type, shape);
}

TEST_F_TIMEOUT(cpu, exact_layouts, 600)
{
	SKIP_WITHOUT_DOUBLES();
	for (int round = 0; round < (test_long() ? 1000 : 20); round++) {
		for_each_type(type, IN_DOUBLES) {
			const u64 row = rng_between(&self->rng, 2, 20);

			check_exact_layouts(self, type, 1, 1 + round, "doubles");
			check_exact_layouts(self, type, row, 1 + round % 90, "doubles");
			check_exact_layouts(self, type, 1, 4000 << round % 10, "grouped");
			check_exact_layouts(self, type, row, 1100, "grouped");
			check_exact_layouts(self, type, 1020 + row * row * 3, 4, "grouped");
		}
	}
}

#define HARD_TERMS 17

/*
 * A number and half of its last place, so a tie. A tiny term may break it, a second may cancel
 * the number, and pairs of any size hide them all until they cancel too. The rest are zeros.
 */
static void make_hard_terms(struct rng *rng, unsigned int type, u64 *terms)
{
	const unsigned int fraction = aq_float_fraction_bits(type);
	const u64 sign = aq_type_sign(type), inf = aq_float_inf(type);
	const u64 x = aq_float_abs(type, value_extreme(rng, type)) % inf, exponent = x >> fraction;
	const u64 zero = rng_one_in(rng, 2) ? sign : 0;
	u64 half = 0;
	unsigned int n = 0;

	if (exponent > fraction + 1)
		half = (exponent - fraction - 1) << fraction;
	else if (exponent > 1)
		half = 1ULL << (exponent - 2);
	terms[n++] = x | rng_below(rng, 2) * sign;
	terms[n++] = rng_one_in(rng, 4) ? zero : half | rng_below(rng, 2) * sign;
	if (rng_one_in(rng, 2))
		terms[n++] = rng_below(rng, half + 1) | rng_below(rng, 2) * sign;
	if (rng_one_in(rng, 8))
		terms[n++] = terms[0] ^ sign;
	if (rng_one_in(rng, 30))
		terms[n++] = (inf + rng_below(rng, 2)) | rng_below(rng, 2) * sign;
	for (u64 pairs = rng_below(rng, 4); pairs--; n += 2) {
		terms[n] = rng_below(rng, inf);
		terms[n + 1] = terms[n] | sign;
	}
	while (n < HARD_TERMS)
		terms[n++] = zero;
	while (--n) {
		const u64 other = rng_below(rng, n + 1), term = terms[n];

		terms[n] = terms[other];
		terms[other] = term;
	}
}

/* One row is named, so that a lost sum takes few others with it. */
static const char *check_hard_sums(FIXTURE_DATA(cpu) * self, unsigned int type, u64 row, u64 rows)
{
	struct shape shape = { .op = { ATOMICQ_OP_ADD, type, ATOMICQ_MODE_EXACT },
			       .count = HARD_TERMS - 1,
			       .row = row,
			       .rows = rows };
	struct job job = { 0 };
	const struct atomicq_pkt_scatter *scatter = job_add_scatter(&job, &self->rng, &shape);
	const u64 m = aq_address(job_buffer(&job, scatter->target.slot));
	const u64 v = aq_address(job_buffer(&job, scatter->operand[0].slot));
	const u64 size = aq_type_size(type);

	memset(job_buffer(&job, scatter->index[0].slot), 0, shape.count * sizeof(u32));
	for (u64 j = 0; j < row; j++) {
		u64 terms[HARD_TERMS];

		make_hard_terms(&self->rng, type, terms);
		aq_element_store(type, m + j * size, aq_value(terms[shape.count], 0));
		for (u64 i = 0; i < shape.count; i++)
			aq_element_store(type, v + (i * row + j) * size, aq_value(terms[i], 0));
	}
	return compare_job(self, &job, rows > 1 ? "grouped" : NULL);
}

TEST_F_TIMEOUT(cpu, hard_sums, 600)
{
	const int rounds = test_long() ? 1000000 : 10000;

	SKIP_WITHOUT_DOUBLES();
	for_each_type(type, IN_DOUBLES) {
		int kept = 0;

		for (int round = 0; round < rounds; round++) {
			const u64 row = round % 2 ? 1 : rng_between(&self->rng, 2, 7);

			kept += strcmp(check_hard_sums(self, type, row, 1), "doubles") == 0;
			check_hard_sums(self, type, row, 40);
		}
		/* Most must be rounded in f64, and the others are handed on. */
		EXPECT_GT(kept, rounds / 2);
		EXPECT_LT(kept, rounds);
	}
}

/* Three sizes of term are too many for two f64. Here the third comes after several blocks. */
static void check_lost_late(FIXTURE_DATA(cpu) * self, u64 rows, bool lost, const char *strategy)
{
	struct shape shape = { .op = { ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_EXACT },
			       .count = 2000,
			       .row = 1,
			       .rows = rows,
			       .bad = 100 };
	struct job job = { 0 };
	const struct atomicq_pkt_scatter *scatter = job_add_scatter(&job, &self->rng, &shape);
	const float terms[] = { 0x1p100F, 0x1p20F, lost ? 0x1p-100F : 0, -0x1p100F, -0x1p20F };
	const u64 first = shape.count - AQ_COUNT(terms);

	memset((u32 *)job_buffer(&job, scatter->index[0].slot) + first, 0, sizeof(terms));
	memcpy((float *)job_buffer(&job, scatter->operand[0].slot) + first, terms, sizeof(terms));
	compare_job(self, &job, strategy);
}

TEST_F(cpu, a_lost_sum_starts_afresh)
{
	SKIP_WITHOUT_DOUBLES();
	check_lost_late(self, 10, false, "doubles");
	check_lost_late(self, 10, true, "dense");
	check_lost_late(self, 3000, false, "doubles");
	check_lost_late(self, 3000, true, "grouped");
}

TEST_F_TIMEOUT(cpu, slices, 120)
{
	EXPECT_STRATEGY("slices", ATOMICQ_OP_MUL, ATOMICQ_F32, .count = LARGE, .rows = LARGE,
			.no_index = true, .old = true, .extreme = 100);
	EXPECT_STRATEGY("slices", ATOMICQ_OP_ADD, ATOMICQ_U8, .count = LARGE, .rows = LARGE / 2,
			.no_index = true, .old = true, .mask = true, .loose = true);
	EXPECT_STRATEGY("slices", ATOMICQ_OP_MAD, ATOMICQ_F16, .count = LARGE, .rows = LARGE,
			.no_index = true, .source = true, .source_rows = 1000, .bad = 1000);
	EXPECT_STRATEGY("slices", ATOMICQ_OP_LOAD, ATOMICQ_U16, .count = LARGE, .rows = 30,
			.axes = 2, .old = true, .bad = LARGE / 2);
}

TEST_F_TIMEOUT(cpu, owners, 120)
{
	EXPECT_STRATEGY("owners", ATOMICQ_OP_ADD, ATOMICQ_F64, .count = LARGE, .rows = 5 << 20,
			.bad = 1000);
	EXPECT_STRATEGY("owners", ATOMICQ_OP_ADD, ATOMICQ_BF16, .count = LARGE / 100 + 1,
			.row = 100, .rows = 1000, .old = true, .mask = true, .bad = 100,
			.extreme = 1000);
	EXPECT_STRATEGY("owners", ATOMICQ_OP_MAD, ATOMICQ_F32, .count = LARGE / 47 + 1, .row = 47,
			.rows = 1000, .source = true, .source_rows = 1000, .weighted = true,
			.bad = 100);
	EXPECT_STRATEGY("owners", ATOMICQ_OP_EXCHANGE, ATOMICQ_I32, .count = LARGE / 33 + 1,
			.row = 33, .rows = 2, .loose = true, .bad = 100);
}

/* An f32 sum whose first @hot indices are all the same. */
static void check_skewed(FIXTURE_DATA(cpu) * self, u64 count, u64 hot, const char *strategy)
{
	struct shape shape = {
		.op = { ATOMICQ_OP_ADD, ATOMICQ_F32 }, .count = count, .row = 1, .rows = 1 << 20
	};
	struct job job = { 0 };
	u32 *index = job_buffer(&job, job_add_scatter(&job, &self->rng, &shape)->index[0].slot);

	memset(index, 0, hot * sizeof(*index));
	compare_job(self, &job, strategy);
}

/* Several rounds and a short last one, on four threads of the five allowed. */
TEST_F_TIMEOUT(cpu, buckets, 300)
{
	const u64 count = (5 << 19) + 77;

	aq_cpu_executor.close(self->executor);
	setenv("ATOMICQ_CPU_THREADS", "5", true);
	self->executor = open_executor();

	EXPECT_STRATEGY("buckets", ATOMICQ_OP_ADD, ATOMICQ_BF16, .count = count, .rows = 1 << 20,
			.index_type = ATOMICQ_INDEX_I32, .bad = 1000);
	EXPECT_STRATEGY("buckets", ATOMICQ_OP_MUL, ATOMICQ_F32, .count = count, .rows = 1 << 20,
			.index_type = ATOMICQ_INDEX_I64, .bad = count / 2, .extreme = 1000);
	EXPECT_STRATEGY("buckets", ATOMICQ_OP_SUB, ATOMICQ_F64, .count = count, .rows = 300001,
			.constant = true);
	EXPECT_STRATEGY("flat", ATOMICQ_OP_EXCHANGE, ATOMICQ_F32, .count = count, .rows = 1 << 20);
	/* Enough to fill one bucket to the brim, and then too many for one owner. */
	check_skewed(self, 2 * count, 1 << 18, "buckets");
	check_skewed(self, count, count / 2, "flat");
}

/* A mask that leaves some elements unnamed, and others named by one thread only. */
static void check_tables(FIXTURE_DATA(cpu) * self, unsigned int op, unsigned int type)
{
	struct shape shape = { .op = { .op = op, .type = type },
			       .count = LARGE,
			       .row = 1,
			       .rows = 2000,
			       .mask = true,
			       .bad = 1000,
			       .extreme = 3 };
	struct job job = { 0 };
	u8 *mask = job_buffer(&job, job_add_scatter(&job, &self->rng, &shape)->mask.slot);

	for (u64 i = 0; i < LARGE; i++)
		mask[i] = i % 256 == 0;
	compare_job(self, &job, "tables");
}

TEST_F_TIMEOUT(cpu, tables, 300)
{
	for (unsigned int op = 0; op < AQ_NR_OPS; op++) {
		if (aq_op_commutes(op, ATOMICQ_I16))
			check_tables(self, op, ATOMICQ_I16);
		if (aq_op_commutes(op, ATOMICQ_F16))
			check_tables(self, op, ATOMICQ_F16);
	}
	EXPECT_STRATEGY("tables", ATOMICQ_OP_SUB, ATOMICQ_U64, .count = LARGE, .rows = 255,
			.bad = LARGE / 2);
	EXPECT_STRATEGY("tables", ATOMICQ_OP_MAD, ATOMICQ_I32, .count = LARGE, .rows = 255,
			.source = true, .source_rows = 1000, .bad = 1000);
	EXPECT_STRATEGY("tables", ATOMICQ_OP_MUL, ATOMICQ_I32, .count = LARGE / 3 + 1, .row = 3,
			.rows = 255);
}

TEST_F(cpu, the_environment_can_ask_for_plain)
{
	aq_cpu_executor.close(self->executor);
	setenv("ATOMICQ_CPU_PLAIN", "1", true);
	self->executor = open_executor();
	EXPECT_STRATEGY("plain", ATOMICQ_OP_ADD, ATOMICQ_U32, .count = 1000, .rows = 10);
}

TEST_F(cpu, the_callers_fpu_modes_neither_matter_nor_change)
{
	static const int modes[] = { FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };

	for (size_t n = 0; n < AQ_COUNT(modes); n++) {
		fenv_t before, after;

		ASSERT_EQ(0, fesetround(modes[n]));
		ASSERT_EQ(0, feclearexcept(FE_ALL_EXCEPT));
#ifdef __x86_64__
		/* Flush to zero, take subnormals as zero, and trap on everything. */
		_mm_setcsr((_mm_getcsr() | 0x8040) & ~_MM_MASK_MASK);
#endif
		memset(&before, 0, sizeof(before));
		memset(&after, 0, sizeof(after));
		ASSERT_EQ(0, fegetenv(&before));
		check_every_loop(self, AQ_ON_FLOATS);
		EXPECT_STRATEGY("slices", ATOMICQ_OP_ADD, ATOMICQ_F32, .count = LARGE,
				.rows = LARGE, .no_index = true, .extreme = 2);
		for (int round = 0; round < 1000; round++)
			check_hard_sums(self, ATOMICQ_F32, 1, 1);
		ASSERT_EQ(0, fegetenv(&after));
		EXPECT_EQ(0, memcmp(&before, &after, sizeof(before)));
	}
}

/* Rounding twice, through f32, must be harmless. The long run tries all 2^32 pairs. */
TEST_F_TIMEOUT(cpu, pairs_of_16_bit_floats, 3600)
{
	static const unsigned int ops[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_MUL };
	static u16 memory[1 << 16];

	for (unsigned int n = 0; n < 4; n++) {
		unsigned int op = ops[n % 2], type = n / 2 ? ATOMICQ_BF16 : ATOMICQ_F16;
		struct shape shape = { .op = { .op = op, .type = type },
				       .count = 1 << 16,
				       .row = 1,
				       .rows = 1 << 16,
				       .no_index = true,
				       .constant = true };
		struct job job = { 0 };
		struct atomicq_pkt_scatter *scatter = job_add_scatter(&job, &self->rng, &shape);
		u16 *target = job_buffer(&job, scatter->target.slot);

		for (u32 m = 0; m < 1 << 16; m++)
			memory[m] = m;
		for (u64 v = 0; v < 1 << 16;
		     v += test_long() ? 1 : rng_between(&self->rng, 1, 1000)) {
			memcpy(target, memory, sizeof(memory));
			scatter->constant[0].lo = v;
			run(self->executor, &job);
			for (u64 m = 0; m < 1 << 16; m++)
				if (target[m] != aq_op_apply(op, type, m, v, 0))
					TEST_FAIL("%s.%s %llx %llx gave %x", aq_op_name(op),
						  aq_type_name(type), m, v, target[m]);
		}
		job_free(&job);
	}
}

TEST_HARNESS_MAIN
