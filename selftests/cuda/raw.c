// SPDX-License-Identifier: GPL-2.0-only
/* The one-shot scatter on a GPU. */
#include <errno.h>

#include <kselftest_harness.h>

#include "lib/gpu.h"
#include "selftests/api/lib/effort.h"
#include "selftests/api/lib/objects.h"
#include "selftests/api/lib/raw.h"

#define COUNT 100000
#define THREADS 4
#define CALLS 50

ON_ONE_PATH(raw, cuda, PATH_CUDA);

static void *device_alloc(size_t size)
{
	return gpu_alloc(GPU_DEVICE, size);
}

static int run_and_wait(const struct raw_runner *runner, const struct atomicq_raw_scatter *scatter,
			void *scratch, size_t *scratch_size)
{
	const int ret = atomicq_scatter_raw(scatter, runner->backend, runner->stream, scratch,
					    scratch_size);

	gpu_stream_wait(runner->stream);
	return ret;
}

static int run_captured(const struct raw_runner *runner, const struct atomicq_raw_scatter *scatter,
			void *scratch, size_t *scratch_size)
{
	int ret;

	gpu_capture_begin(runner->stream);
	ret = atomicq_scatter_raw(scatter, runner->backend, runner->stream, scratch, scratch_size);
	gpu_replay(gpu_capture_end(runner->stream), runner->stream);
	return ret;
}

TEST_F_SLOW(raw, random_scatters_match_the_model)
{
	struct raw_runner runner = { ATOMICQ_BACKEND_CUDA, NULL, device_alloc, gpu_copy,
				     run_and_wait };

	EXPECT_EQ(0, raw_check_random(&self->rig, &runner, 10, effort(1000)));
	runner.stream = gpu_stream_create();
	EXPECT_EQ(0, raw_check_random(&self->rig, &runner, 18, effort(300)));
	runner.run = run_captured;
	EXPECT_EQ(0, raw_check_random(&self->rig, &runner, 18, effort(300)));
}

/* Adds COUNT to one float, through a sort that needs scratch. */
struct call {
	struct atomicq_raw_scatter scatter;
	void *stream, *scratch;
	size_t scratch_size;
};

static struct call prepare(void)
{
	struct call call = {
		.scatter = { ATOMICQ_OP_ADD, ATOMICQ_F32, .count = COUNT, .rows = 1000,
			     .target = { device_alloc(1000 * sizeof(float)) },
			     .index = { { device_alloc(COUNT * sizeof(uint32_t)) } },
			     .constant = { atomicq_value_f32(1) } },
		.stream = gpu_stream_create(),
	};

	MUST(atomicq_scatter_raw(&call.scatter, ATOMICQ_BACKEND_CUDA, call.stream, NULL,
				 &call.scratch_size));
	REQUIRE(call.scratch_size > COUNT);
	call.scratch = device_alloc(call.scratch_size);
	return call;
}

static int launch(struct call *call)
{
	return atomicq_scatter_raw(&call->scatter, ATOMICQ_BACKEND_CUDA, call->stream,
				   call->scratch, &call->scratch_size);
}

static float total(const struct call *call)
{
	float sum;

	gpu_stream_wait(call->stream);
	gpu_copy(&sum, call->scatter.target.data, sizeof(sum));
	return sum;
}

TEST_F(raw, waits_neither_for_its_stream_nor_for_another)
{
	struct call held = prepare(), other = prepare();
	struct gpu_gate *gate;

	/* CUDA may synchronize as it loads a kernel. */
	MUST(launch(&held));
	EXPECT_TRUE(total(&held) == COUNT);
	gate = gpu_gate_close(held.stream);
	MUST(launch(&held));
	MUST(launch(&other));
	EXPECT_TRUE(total(&other) == COUNT);
	gpu_gate_open(gate);
	EXPECT_TRUE(total(&held) == 2 * COUNT);
}

/* A new thread has no context, and is left with none. */
static void call_often(void *context, unsigned int number)
{
	for (int i = 0; i < CALLS; i++)
		MUST(launch((struct call *)context + number));
	REQUIRE(!gpu_context());
}

TEST_F(raw, threads_call_it_side_by_side)
{
	struct call calls[THREADS];

	for (int i = 0; i < THREADS; i++)
		calls[i] = prepare();
	run_threads(THREADS, call_often, calls);
	for (int i = 0; i < THREADS; i++)
		EXPECT_TRUE(total(&calls[i]) == CALLS * COUNT);
}

TEST_F(raw, refuses_and_launches_nothing)
{
	struct call call = prepare();
	const size_t needed = call.scratch_size;

	call.scratch_size = needed / 2;
	EXPECT_FAILS(-ENOBUFS, "bytes of scratch", launch(&call));
	EXPECT_EQ(needed, call.scratch_size);
	call.scatter.scope = ATOMICQ_SCOPE_SYSTEM;
	EXPECT_FAILS(-EOPNOTSUPP, "system scope", launch(&call));
	EXPECT_TRUE(total(&call) == 0);
}

PATH_MAIN
