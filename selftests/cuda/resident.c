// SPDX-License-Identifier: GPL-2.0-only
/* The resident kernel: its comings and goings, and its view of memory that others write. */
#include <pthread.h>

#include <kselftest_harness.h>

#include "lib/gpu.h"
#include "selftests/api/lib/objects.h"
#include "selftests/common/rng.h"

ON_ONE_PATH(resident, cuda, PATH_CUDA);

/* Runs a job that must take @strategy, and returns its first old value. */
static uint32_t run_by(const struct rig *rig, const struct atomicq_cmdbuf *cmdbuf,
		       const char *strategy)
{
	const struct atomicq_submit here = { .flags = ATOMICQ_SUBMIT_WAIT };
	struct atomicq_job *job;
	uint32_t old;

	MUST(atomicq_queue_submit(rig->queue, cmdbuf, &here, &job));
	REQUIRE(rig_wait(rig, job, NULL) == 0);
	REQUIRE(job_used(job, strategy));
	old = old_word(job, 0);
	atomicq_job_destroy(job);
	return old;
}

static void spin(int64_t ns)
{
	const int64_t end = test_now_ns() + ns;

	while (test_now_ns() < end)
		;
}

/* Short pauses meet the kernel at the end of its life, and long ones as it leaves for idleness. */
TEST_F(resident, each_job_runs_once_whenever_it_comes)
{
	const uint32_t jobs = test_long() ? 2000000 : 50000;
	struct atomicq_buffer *buffer = wrap(self->rig.device, gpu_alloc(GPU_DEVICE, 4), 4);
	struct atomicq_cmdbuf *add = one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1);
	struct rng rng = { test_seed() };

	for (uint32_t n = 0; n < jobs; n++) {
		ASSERT_EQ(n, run_by(&self->rig, add, "resident"));
		spin(rng_one_in(&rng, 50) ? rng_between(&rng, 240000, 260000) :
					    rng_below(&rng, 2000));
	}
}

TEST_F(resident, alternates_with_launches)
{
	enum {
		COUNT = 5000
	};
	struct atomicq_buffer *buffer = wrap(self->rig.device, gpu_alloc(GPU_DEVICE, 4), 4);
	struct atomicq_cmdbuf *small = one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1);
	struct atomicq_cmdbuf *large = one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 0);
	struct rng rng = { test_seed() };
	uint32_t sum = 0;

	append_count(large, buffer,
		     wrap(self->rig.device, gpu_alloc(GPU_DEVICE, COUNT * 4), COUNT * 4), COUNT);
	for (unsigned int i = 0; i < 2000; i++) {
		const bool launch = rng_one_in(&rng, 3);

		ASSERT_EQ(sum, run_by(&self->rig, launch ? large : small,
				      launch ? "chains" : "resident"));
		sum += launch ? COUNT : 1;
	}
}

/* The caller's kernels and copies run while the resident kernel stays. */
TEST_F(resident, shares_device_memory_with_the_caller)
{
	uint32_t *word = gpu_alloc(GPU_DEVICE, sizeof(*word));
	struct atomicq_cmdbuf *add = one_u32_op(self->rig.device, ATOMICQ_OP_ADD,
						wrap(self->rig.device, word, sizeof(*word)), 1);
	void *stream = gpu_stream_create();

	for (uint32_t n = 0; n < 500; n++) {
		gpu_copy(word, &n, sizeof(n));
		ASSERT_EQ(n, run_by(&self->rig, add, "resident"));
		gpu_double(stream, word);
		gpu_stream_wait(stream);
		ASSERT_EQ(2 * n + 2, run_by(&self->rig, add, "resident"));
		ASSERT_EQ(2 * n + 3, gpu_read_u32(word));
	}
}

/* The table is too large to travel with the job, so the kernel reaches across the bus. */
TEST_F(resident, shares_pinned_memory_with_the_host)
{
	enum {
		WORDS = 1 << 16
	};
	uint32_t *table = gpu_alloc(GPU_PINNED, WORDS * sizeof(*table));
	uint32_t *index = gpu_alloc(GPU_PINNED, sizeof(*index));
	struct atomicq_buffer *indices = wrap(self->rig.device, index, sizeof(*index));
	struct atomicq_cmdbuf *count = one_u32_op(self->rig.device, ATOMICQ_OP_LOAD, indices, 0);

	append_count(count, wrap(self->rig.device, table, WORDS * sizeof(*table)), indices, 1);
	for (uint32_t n = 0; n < 5000; n++) {
		*index = n % 3;
		table[*index] = 7 * n;
		ASSERT_EQ(*index, run_by(&self->rig, count, "resident"));
		ASSERT_EQ(7 * n + 1, table[*index]);
	}
}

static void *synchronize_often(void *done)
{
	for (unsigned int i = 0; i < 50; i++)
		gpu_synchronize();
	__atomic_store_n((bool *)done, true, __ATOMIC_RELAXED);
	return NULL;
}

/* If steady work kept one kernel alive, this would never end. */
TEST_F(resident, makes_way_for_a_device_synchronize)
{
	struct atomicq_buffer *buffer = wrap(self->rig.device, gpu_alloc(GPU_DEVICE, 4), 4);
	struct atomicq_cmdbuf *add = one_u32_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1);
	uint32_t n = 0;
	bool done = false;
	pthread_t thread;

	if (test_wrapped())
		TEST_SKIP(return, "under compute-sanitizer it outlasts the time limit");
	ASSERT_EQ(n++, run_by(&self->rig, add, "resident"));
	ASSERT_EQ(0, pthread_create(&thread, NULL, synchronize_often, &done));
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED))
		ASSERT_EQ(n++, run_by(&self->rig, add, "resident"));
	ASSERT_EQ(0, pthread_join(thread, NULL));
}

PATH_MAIN
