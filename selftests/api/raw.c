// SPDX-License-Identifier: GPL-2.0-only
/* The one-shot scatter on the CPU, and what it refuses anywhere. cuda/raw.c has the GPU's side. */
#include <errno.h>
#include <sched.h>

#include <kselftest_harness.h>

#include "lib/effort.h"
#include "lib/objects.h"
#include "lib/raw.h"

#define THREADS 4
#define CALLS 2000

ON_ONE_PATH(raw, cpu, PATH_CPU);

static void *host_alloc(size_t size)
{
	/* Kept here, so that no leak is seen. */
	static void *blocks[64];
	static unsigned int count;

	REQUIRE(count < ARRAY_SIZE(blocks));
	blocks[count] = calloc(1, size);
	REQUIRE(blocks[count]);
	return blocks[count++];
}

static void host_copy(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}

static int host_run(const struct raw_runner *runner, const struct atomicq_raw_scatter *scatter,
		    void *scratch, size_t *scratch_size)
{
	return atomicq_scatter_raw(scatter, ATOMICQ_BACKEND_CPU, NULL, scratch, scratch_size);
}

static const struct raw_runner host = { ATOMICQ_BACKEND_CPU, NULL, host_alloc, host_copy,
					host_run };

TEST_F_SLOW(raw, random_scatters_match_the_model)
{
	EXPECT_EQ(0, raw_check_random(&self->rig, &host, 12, effort(3000)));
}

static const int32_t indices[] = { 1, 0, 1, -1, 2 };

/* Adds 0.5 through the first @count of those indices, into two floats. */
static struct atomicq_raw_scatter add_halves(float *table, uint64_t count)
{
	return (struct atomicq_raw_scatter){
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_F32,
		.mode = ATOMICQ_MODE_EXACT,
		.count = count,
		.target = { table },
		.rows = 2,
		.index = { { indices } },
		.index_type = { ATOMICQ_INDEX_I32 },
		.constant = { atomicq_value_f32(0.5f) },
	};
}

static int run_on(const struct atomicq_raw_scatter *scatter, enum atomicq_backend backend,
		  void *stream)
{
	char scratch[8192];

	return atomicq_scatter_raw(scatter, backend, stream, scratch, &(size_t){ sizeof(scratch) });
}

static int run(const struct atomicq_raw_scatter *scatter)
{
	return run_on(scatter, ATOMICQ_BACKEND_CPU, NULL);
}

TEST_F(raw, runs_only_with_enough_scratch)
{
	float table[2] = {};
	struct atomicq_raw_scatter scatter = add_halves(table, 3);
	size_t needed = 0, size = 1;
	char byte;

	MUST(host_run(&host, &scatter, NULL, &needed));
	EXPECT_FAILS(-ENOBUFS, "bytes of scratch", host_run(&host, &scatter, &byte, &size));
	EXPECT_EQ(needed, size);
	EXPECT_TRUE(table[0] == 0 && table[1] == 0);
	MUST(host_run(&host, &scatter, host_alloc(size), &size));
	EXPECT_TRUE(table[0] == 0.5f && table[1] == 1);

	/* So that malloc() gives a pointer, and the second call is no second question. */
	scatter.mode = ATOMICQ_MODE_ORDERED;
	MUST(host_run(&host, &scatter, NULL, &needed));
	EXPECT_EQ(1, needed);
}

TEST_F(raw, a_size_learnt_on_one_cpu_serves_on_all)
{
	static const uint32_t zeros[1 << 21];
	static uint32_t table[4096];
	const struct atomicq_raw_scatter scatter = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = ARRAY_SIZE(zeros),
		.target = { table },
		.rows = ARRAY_SIZE(table),
		.index = { { zeros } },
		.constant = { { 1 } },
	};
	cpu_set_t all, one = {};
	size_t size;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(all), &all));
	if (CPU_COUNT(&all) < 2)
		SKIP(return, "this needs two CPUs");
	CPU_SET(sched_getcpu(), &one);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(one), &one));
	MUST(host_run(&host, &scatter, NULL, &size));
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(all), &all));
	MUST(host_run(&host, &scatter, host_alloc(size), &size));
	EXPECT_EQ(ARRAY_SIZE(zeros), table[0]);
}

TEST_F(raw, bad_indices_add_up_over_calls)
{
	float table[2] = {};
	struct atomicq_raw_scatter scatter = add_halves(table, 5);
	struct atomicq_bad_indices bad = {};

	EXPECT_FAILS(-ERANGE, "position 3", run(&scatter));
	scatter.bad = &bad;
	scatter.bounds = ATOMICQ_BOUNDS_DROP;
	MUST(run(&scatter));
	EXPECT_TRUE(bad.count == 2 && ~bad.first_complement == 3);
	scatter.rows = 1;
	MUST(run(&scatter));
	EXPECT_TRUE(bad.count == 6 && ~bad.first_complement == 0);
	EXPECT_TRUE(table[0] == 1.5f && table[1] == 2);
}

TEST_F(raw, an_empty_target_may_be_null)
{
	struct atomicq_raw_scatter scatter = add_halves(NULL, 3);

	scatter.rows = ATOMICQ_ZERO;
	EXPECT_FAILS(-ERANGE, "3 skipped", run(&scatter));
}

TEST_F(raw, so_may_an_empty_operand_of_a_source)
{
	float table[2] = {};
	struct atomicq_raw_scatter scatter = add_halves(table, 3);

	scatter.source.data = indices;
	scatter.source_rows = ATOMICQ_ZERO;
	EXPECT_FAILS(-ERANGE, "the index or source at position 0 is out of range (3 skipped",
		     run(&scatter));
	EXPECT_TRUE(table[0] == 0 && table[1] == 0);
}

TEST_F(raw, so_may_an_empty_source)
{
	float table[2] = {};
	struct atomicq_raw_scatter scatter = add_halves(table, 0);

	scatter.source_rows = 4;
	EXPECT_EQ(0, run(&scatter));
	scatter.count = 1;
	EXPECT_FAILS(-EINVAL, "source array is missing", run(&scatter));
}

#define EXPECT_REFUSED(words, change)                                      \
	do {                                                               \
		struct atomicq_raw_scatter scatter = add_halves(table, 3); \
                                                                           \
		scatter.change;                                            \
		EXPECT_FAILS(-EINVAL, words, run(&scatter));               \
	} while (0)

TEST_F(raw, refuses_and_changes_nothing)
{
	float table[4] = {};
	const struct atomicq_raw_scatter valid = add_halves(table, 3);

	EXPECT_REFUSED("rows is 0", rows = 0);
	EXPECT_REFUSED("source_rows is 0", source.data = indices);
	EXPECT_REFUSED("unknown op", op = AQ_NR_OPS);
	EXPECT_REFUSED("reserved", reserved[0] = 1);
	EXPECT_REFUSED("target", target.data = NULL);
	EXPECT_REFUSED("misaligned", target.data = (char *)table + 1);
	EXPECT_REFUSED("misaligned", bad = (void *)((char *)table + 1));
	EXPECT_REFUSED("overlap", operand[0].data = table);
	EXPECT_FAILS(-EINVAL, "name the backend", run_on(&valid, ATOMICQ_BACKEND_AUTO, NULL));
	EXPECT_FAILS(-EINVAL, "name the backend", run_on(&valid, ATOMICQ_BACKEND_KERNEL, NULL));
	EXPECT_FAILS(-EINVAL, "no streams", run_on(&valid, ATOMICQ_BACKEND_CPU, table));
	EXPECT_FAILS(-EINVAL, "scatter is NULL", run(NULL));
	EXPECT_FAILS(-EINVAL, "scratch_size is NULL", host_run(&host, &valid, table, NULL));
	EXPECT_TRUE(table[0] == 0 && table[1] == 0);
}

struct shared {
	float tables[THREADS][2];
	struct atomicq_bad_indices bad;
};

static void call_often(void *context, unsigned int number)
{
	struct shared *shared = context;
	struct atomicq_raw_scatter scatter = add_halves(shared->tables[number], 5);

	scatter.bad = &shared->bad;
	for (int i = 0; i < CALLS; i++)
		REQUIRE(run(&scatter) == -ERANGE);
}

TEST_F(raw, threads_call_it_side_by_side)
{
	struct shared shared = {};

	run_threads(THREADS, call_often, &shared);
	for (int i = 0; i < THREADS; i++)
		EXPECT_TRUE(2 * shared.tables[i][0] == CALLS && shared.tables[i][1] == CALLS);
	EXPECT_EQ(2 * THREADS * CALLS, shared.bad.count);
}

PATH_MAIN
