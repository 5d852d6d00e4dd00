// SPDX-License-Identifier: GPL-2.0-only
/* Ops at system scope, against threads and page protections. */
#include <kselftest_harness.h>
#include <pthread.h>
#include <sys/mman.h>

#include "core/exec.h"
#include "selftests/core/lib/jobs.h"

/* Without a 16-byte load that cannot tear, a swap must stand in for it. */
static bool b128_loads_write(void)
{
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
	return !__builtin_cpu_supports("avx");
#else
	return true;
#endif
}

TEST(loads_and_failed_swaps_write_nothing)
{
	static const unsigned int ops[] = { ATOMICQ_OP_LOAD, ATOMICQ_OP_CMPSWAP,
					    ATOMICQ_OP_FCMPSWAP };
	void *zeros = mmap(NULL, 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct atomicq_value one = { 1 };

	ASSERT_NE(MAP_FAILED, zeros);
	for_each_type(type, b128_loads_write() ? AQ_ON_NUMBERS : AQ_ON_ALL) {
		for (size_t n = 0; n < AQ_COUNT(ops); n++) {
			struct atomicq_value old = { 7, 7 };

			if (!aq_op_supports(ops[n], type))
				continue;
			ASSERT_EQ(0, atomicq_apply(ops[n], type, zeros, one, one,
						   ATOMICQ_ORDER_SEQ_CST, &old));
			EXPECT_EQ(0, old.lo | old.hi);
		}
	}
}

TEST(a_nan_needs_no_second_try)
{
	for_each_type(type, AQ_ON_FLOATS) {
		const struct atomicq_pkt_op op = { .op = ATOMICQ_OP_MUL, .type = type };
		u64 nan = aq_float_inf(type) + 1, memory = nan;
		struct atomicq_pkt_value old;

		ASSERT_TRUE(aq_system_try(&op, aq_address(&memory), aq_value(0, 0), aq_value(0, 0),
					  &old));
		EXPECT_EQ(nan, old.lo);
		EXPECT_EQ(aq_float_nan(type), memory);
	}
}

struct rival {
	u32 *counter;
	u32 added;
	bool stop;
};

static void *contend(void *arg)
{
	struct rival *rival = arg;

	for (; !__atomic_load_n(&rival->stop, __ATOMIC_RELAXED); rival->added++)
		__atomic_fetch_add(rival->counter, 1, __ATOMIC_RELAXED);
	return NULL;
}

/* A lost race ends its step, and the element is taken up again: once, not twice. */
TEST(a_contended_scatter_resumes_without_loss)
{
	struct shape shape = { .op = { ATOMICQ_OP_ADD, ATOMICQ_U32, .scope = ATOMICQ_SCOPE_SYSTEM },
			       .count = 500000,
			       .row = 2,
			       .rows = 1,
			       .constant = true };
	struct rng rng = { test_seed() };
	struct job job = { 0 };
	struct atomicq_pkt_scatter *scatter = job_add_scatter(&job, &rng, &shape);
	u32 *row = job_buffer(&job, scatter->target.slot);
	struct rival rival = { .counter = &row[1] };
	int64_t deadline = test_now_ns() + 3000000000;
	u64 added = 0, lost = 0;
	pthread_t thread;

	scatter->constant[0].lo = 1;
	row[0] = row[1] = 0;
	ASSERT_EQ(0, pthread_create(&thread, NULL, contend, &rival));
	/* On a busy machine the two may seldom run at once. */
	do {
		lost += job_run_plain(&job, 1) - 2 * shape.count;
		added += shape.count;
	} while (lost < 10 && test_now_ns() < deadline);
	__atomic_store_n(&rival.stop, true, __ATOMIC_RELAXED);
	ASSERT_EQ(0, pthread_join(thread, NULL));

	test_log("%llu races lost", lost);
	ASSERT_EQ((u32)added, row[0]);
	ASSERT_EQ((u32)(added + rival.added), row[1]);
	job_free(&job);
	if (!lost)
		TEST_SKIP(return, "the two threads never ran at once");
}

TEST_HARNESS_MAIN
