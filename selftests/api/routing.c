// SPDX-License-Identifier: GPL-2.0-only
/* Where a job runs, the reason that it gives, and the jobs that can run nowhere. */
#include <kselftest_harness.h>

#include <signal.h>

#include "lib/effort.h"
#include "lib/expect.h"
#include "lib/generate.h"
#include "lib/objects.h"

ON_EVERY_PATH(routing);

static enum atomicq_param counter_of(enum atomicq_engine engine)
{
	if (engine == ATOMICQ_ENGINE_CPU)
		return ATOMICQ_PARAM_JOBS_CPU;
	if (engine == ATOMICQ_ENGINE_OPENCL)
		return ATOMICQ_PARAM_JOBS_OPENCL;
	return engine == ATOMICQ_ENGINE_RING ? ATOMICQ_PARAM_JOBS_RING : ATOMICQ_PARAM_JOBS_CUDA;
}

static int submit_to(const struct rig *rig, const struct atomicq_cmdbuf *cmdbuf,
		     enum atomicq_engine demand, struct atomicq_job **job)
{
	const struct atomicq_submit submit = { .engine = demand };

	return atomicq_queue_submit(rig->queue, cmdbuf, &submit, job);
}

/* The module counts every client's jobs, so its counters may have grown by more. */
static bool runs_on(const struct rig *rig, const struct atomicq_cmdbuf *cmdbuf,
		    enum atomicq_engine demand, enum atomicq_engine engine,
		    enum atomicq_reason reason)
{
	const uint64_t there = query(rig->device, counter_of(engine));
	const uint64_t thus = query(rig->device, ATOMICQ_PARAM_JOBS_BY_REASON + reason);
	struct atomicq_status status;
	struct atomicq_job *job;

	MUST(submit_to(rig, cmdbuf, demand, &job));
	MUST(atomicq_job_wait(job, ATOMICQ_FOREVER, &status));
	atomicq_job_destroy(job);
	if (status.engine != engine || status.reason != reason) {
		test_log("it ran on %s (%s)", atomicq_name(ATOMICQ_NAMES_ENGINE, status.engine),
			 atomicq_name(ATOMICQ_NAMES_REASON, status.reason));
		return false;
	}
	return query(rig->device, counter_of(engine)) > there &&
	       query(rig->device, ATOMICQ_PARAM_JOBS_BY_REASON + reason) > thus;
}

#define EXPECT_ROUTE(cmdbuf, demand, engine, reason) \
	EXPECT_TRUE(runs_on(&self->rig, cmdbuf, demand, engine, ATOMICQ_REASON_##reason))
#define AUTO ATOMICQ_ENGINE_AUTO
#define CPU ATOMICQ_ENGINE_CPU
#define RING ATOMICQ_ENGINE_RING

TEST_F(routing, every_backend_has_every_counter)
{
	uint64_t jobs;

	for (int param = ATOMICQ_PARAM_JOBS_CPU; param <= ATOMICQ_PARAM_JOBS_OPENCL; param++)
		EXPECT_EQ(0, atomicq_device_query(self->rig.device, param, &jobs));
}

static struct atomicq_cmdbuf *system_add(struct atomicq_device *device,
					 struct atomicq_buffer *buffer)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);

	MUST(atomicq_cmdbuf_atomic(
		cmdbuf, &(struct atomicq_atomic){ ATOMICQ_OP_ADD, ATOMICQ_U64, ATOMICQ_SCOPE_SYSTEM,
						  .buffer = buffer, .operand = { bits(1) } }));
	return cmdbuf;
}

TEST_F(routing, a_demand_is_met_and_reported)
{
	struct atomicq_buffer *buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_cmdbuf *add = one_word_op(self->rig.device, ATOMICQ_OP_ADD, buffer, 1);

	EXPECT_ROUTE(add, self->rig.engine, self->rig.engine, DEMANDED);
	EXPECT_ROUTE(add, CPU, CPU, DEMANDED);
	if (variant->path != PATH_CPU) {
		EXPECT_ROUTE(add, AUTO, self->rig.engine, DEMANDED);
	} else {
		EXPECT_ROUTE(add, AUTO, self->rig.engine, DEFAULT);
	}
	EXPECT_EQ(3, read_word(buffer, 0));
}

/* Nothing outside a job can race it on device memory, so system scope need not leave. */
TEST_F_SLOW(routing, every_scope_and_order_gives_the_same_bits)
{
	struct scenario *scenario = scenario_create(&self->rig, 1 << 20);
	const bool wide = query(self->rig.device, ATOMICQ_PARAM_FEATURES) &
			  ATOMICQ_FEATURE_SYSTEM_B128;
	unsigned int n = 0;

	for_each_type(type) {
		for_each_op_on(op, type) {
			struct scatter_spec spec = {
				op,	  type,		 .count = 40,	     .rows = 9,
				.bad = 9, .olds = n % 2, .order = n / 4 % 5, .place = PLACE_DEVICE
			};

			spec.scope = ATOMICQ_SCOPE_SYSTEM + n++ % 4;
			if (type != ATOMICQ_B128 || wide)
				generate_scatter(scenario, &spec);
			spec.scope = type != ATOMICQ_B128 || wide;
			spec.values = VALUES_EXTREME;
			generate_scatter(scenario, &spec);
		}
		scenario_check(scenario);
		scenario_clear(scenario);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

PATH_FIXTURE(accelerator)
FIXTURE_VARIANT_ADD(accelerator, cuda){ PATH_CUDA };
FIXTURE_VARIANT_ADD(accelerator, opencl){ PATH_OPENCL };
FIXTURE_VARIANT_ADD(accelerator, kernel_ring){ PATH_KERNEL_RING };

TEST_F(accelerator, system_scope_falls_back_or_is_refused)
{
	const enum atomicq_engine accelerator = self->rig.engine;
	struct atomicq_buffer *host, *remote;
	struct atomicq_cmdbuf *cmdbuf;

	rig_allow_fallback(&self->rig);
	host = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 8);
	remote = new_buffer(self->rig.device, ATOMICQ_MEMORY_DEVICE, 8);
	EXPECT_ROUTE(one_word_op(self->rig.device, ATOMICQ_OP_ADD, host, 1), AUTO, accelerator,
		     DEFAULT);
	EXPECT_ROUTE(system_add(self->rig.device, remote), AUTO, accelerator, DEFAULT);

	cmdbuf = system_add(self->rig.device, host);
	EXPECT_ROUTE(cmdbuf, AUTO, CPU, SYSTEM_SCOPE);
	EXPECT_FAILS(-EOPNOTSUPP, "system scope", submit_to(&self->rig, cmdbuf, accelerator, NULL));
	word_op(cmdbuf, ATOMICQ_OP_ADD, remote, 0, 1);
	EXPECT_FAILS(-EOPNOTSUPP, "system scope", submit_to(&self->rig, cmdbuf, AUTO, NULL));
	EXPECT_FAILS(-EOPNOTSUPP, "cannot reach", submit_to(&self->rig, cmdbuf, CPU, NULL));
	EXPECT_EQ(2, read_word(host, 0));
	EXPECT_EQ(1, read_word(remote, 0));
}

TEST_F(accelerator, jobs_stay_in_order_across_engines)
{
	struct atomicq_device *device = self->rig.device;
	const uint64_t count = slow_enough(&self->rig) / 8;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_cmdbuf *slow = slow_count(device, buffer, count);
	struct atomicq_cmdbuf *triple = one_word_op(device, ATOMICQ_OP_MUL, buffer, 3);
	struct atomicq_queue *second = new_queue(device);
	uint64_t expected = 0;

	for (unsigned int n = 0; n < 8; n++) {
		new_job(second, slow, &(struct atomicq_submit){ .engine = n % 2 ? CPU : AUTO });
		MUST(submit_to(&self->rig, triple, n % 2 ? AUTO : CPU, NULL));
		expected = (expected + count) * 3;
	}
	EXPECT_EQ(expected, read_word(buffer, 0));
}

ON_ONE_PATH(ring, kernel_ring, PATH_KERNEL_RING);

/* The smaller the heap, the less there is to copy. An engine that is not ours stays. */
static uint64_t shrink_heap(struct rig *rig)
{
	engine_stop(SIGTERM);
	REQUIRE(rig_start_engine(1 << 20));
	return query(rig->device, ATOMICQ_PARAM_STAGING_SIZE);
}

TEST_F_SLOW(ring, a_job_too_large_to_stage_falls_back_or_is_refused)
{
	const uint64_t size = (shrink_heap(&self->rig) + 4096) & ~4095ULL;
	struct atomicq_buffer *host;
	struct atomicq_cmdbuf *cmdbuf;

	rig_allow_fallback(&self->rig);
	host = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, size);
	cmdbuf = new_cmdbuf(self->rig.device);
	/* It is what a job names that counts, and not the size of its buffers. */
	word_op(cmdbuf, ATOMICQ_OP_ADD, host, size - 8, 1);
	EXPECT_ROUTE(cmdbuf, AUTO, RING, DEFAULT);

	MUST(atomicq_cmdbuf_fill(cmdbuf, host, 0, size - 8, ATOMICQ_U8, bits(1)));
	EXPECT_ROUTE(cmdbuf, AUTO, CPU, TOO_LARGE);
	EXPECT_FAILS(-E2BIG, "too large", submit_to(&self->rig, cmdbuf, RING, NULL));
	word_op(cmdbuf, ATOMICQ_OP_ADD, new_buffer(self->rig.device, ATOMICQ_MEMORY_DEVICE, 8), 0,
		1);
	EXPECT_FAILS(-E2BIG, "too large", submit_to(&self->rig, cmdbuf, AUTO, NULL));
	EXPECT_EQ(2, read_word(host, size - 8));
}

TEST_F_SLOW(ring, copies_larger_than_the_heap_are_split)
{
	const uint64_t heap = shrink_heap(&self->rig);
	const uint64_t size = heap + (heap < (4 << 20) ? heap : 0) + 12345;
	struct scenario *scenario = scenario_create(&self->rig, 1 << 16);
	struct region host = scenario_alloc_buffer(scenario, PLACE_HOST, size + 3);
	struct region remote = scenario_alloc_buffer(scenario, PLACE_DEVICE, size);

	scenario_copy(scenario, remote, region_part(host, 3, size));
	scenario_copy(scenario, region_part(remote, 0, 100), region_part(remote, size - 100, 100));
	scenario_copy(scenario, region_part(host, 0, size), remote);
	scenario_check(scenario);
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* Such pieces could fail one by one, or have another process's job come between them. */
TEST_F_SLOW(ring, a_job_that_would_not_stay_whole_is_not_split)
{
	const uint64_t size = shrink_heap(&self->rig) + 8;
	struct atomicq_buffer *host = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, size);
	struct atomicq_buffer *remote = new_buffer(self->rig.device, ATOMICQ_MEMORY_DEVICE, size);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(self->rig.device, ATOMICQ_OP_ADD, remote, 1);

	MUST(atomicq_cmdbuf_copy(cmdbuf, host, 0, remote, 0, size));
	EXPECT_FAILS(-E2BIG, "nothing but copies", submit_to(&self->rig, cmdbuf, AUTO, NULL));
	EXPECT_EQ(0, read_word(remote, 0));

	atomicq_cmdbuf_reset(cmdbuf);
	MUST(atomicq_cmdbuf_copy(cmdbuf, host, 0, remote, 0, size));
	EXPECT_LE(0, atomicq_buffer_export(host));
	EXPECT_FAILS(-E2BIG, "not shared", submit_to(&self->rig, cmdbuf, AUTO, NULL));
}

TEST_F(ring, device_buffers_of_the_cpus_keep_a_job_there)
{
	const struct atomicq_device_desc desc = { ATOMICQ_BACKEND_KERNEL, .engine = CPU };
	struct atomicq_device *device;
	struct atomicq_buffer *buffer;

	MUST(atomicq_device_open(&desc, &device));
	buffer = new_buffer(device, ATOMICQ_MEMORY_DEVICE, 8);
	EXPECT_FAILS(-EOPNOTSUPP, "made without an engine",
		     atomicq_queue_submit(new_queue(device),
					  one_word_op(device, ATOMICQ_OP_ADD, buffer, 1),
					  &(struct atomicq_submit){ .engine = RING }, NULL));
	EXPECT_EQ(0, read_word(buffer, 0));
	atomicq_device_close(device);
}

/* This starts and ends engines of its own, so it goes with the path that has none. */
ON_ONE_PATH(engines, kernel_cpu, PATH_KERNEL_CPU);

TEST_F(engines, come_and_go)
{
	struct atomicq_cmdbuf *on_host, *on_early, *on_remote;
	struct atomicq_buffer *host, *early, *remote;
	struct atomicq_device *device;
	uint64_t word;

	if (engine_attached())
		TEST_SKIP(return, "an engine that is not this test's serves the ring");
	rig_allow_fallback(&self->rig);
	device = self->rig.device;
	host = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	early = new_buffer(device, ATOMICQ_MEMORY_DEVICE, 8);
	on_host = one_word_op(device, ATOMICQ_OP_ADD, host, 1);
	on_early = one_word_op(device, ATOMICQ_OP_ADD, early, 1);
	if (query(device, ATOMICQ_PARAM_RING_STATE) == ATOMICQ_RING_NONE) {
		EXPECT_ROUTE(on_host, AUTO, CPU, NO_ENGINE);
	} else {
		EXPECT_ROUTE(on_host, AUTO, CPU, ENGINE_LOST);
	}
	EXPECT_FAILS(-ENODEV, "atomicq engine", submit_to(&self->rig, on_host, RING, NULL));

	if (!rig_start_engine(ENGINE_APERTURE_SIZE))
		TEST_SKIP(return, "starting an engine needs root");
	remote = new_buffer(device, ATOMICQ_MEMORY_DEVICE, 8);
	on_remote = one_word_op(device, ATOMICQ_OP_ADD, remote, 1);
	EXPECT_ROUTE(on_host, AUTO, RING, DEFAULT);
	EXPECT_ROUTE(on_remote, AUTO, RING, DEFAULT);
	EXPECT_ROUTE(on_early, AUTO, CPU, CPU_BUFFER);

	engine_stop(SIGKILL);
	word_op(on_remote, ATOMICQ_OP_ADD, host, 0, 100);
	EXPECT_ROUTE(on_host, AUTO, CPU, ENGINE_LOST);
	EXPECT_FAILS(-ENODEV, "lost", submit_to(&self->rig, on_remote, AUTO, NULL));

	ASSERT_TRUE(rig_start_engine(ENGINE_APERTURE_SIZE));
	EXPECT_ROUTE(on_host, AUTO, RING, DEFAULT);
	EXPECT_FAILS(-ENODEV, "lost", submit_to(&self->rig, on_remote, AUTO, NULL));
	EXPECT_FAILS(-ENODEV, "lost", atomicq_buffer_read(remote, 0, &word, 8));
	EXPECT_EQ(4, read_word(host, 0));
	EXPECT_EQ(1, read_word(early, 0));
}

PATH_MAIN
