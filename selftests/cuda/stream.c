// SPDX-License-Identifier: GPL-2.0-only
/* Queues on the caller's CUDA streams, and graphs captured from them. */
#include <errno.h>
#include <pthread.h>

#include <kselftest_harness.h>

#include "lib/random_jobs.h"

#define COUNT 100000

FIXTURE(stream)
{
	struct rig rig;
	void *stream;
	struct atomicq_queue *queue;
	uint32_t *word;
	struct atomicq_buffer *buffer; /* of that word */
	uint32_t *indices; /* COUNT zeros, in pinned memory */
	struct atomicq_cmdbuf *count; /* adds 1 to the word, and then 1 for each index */
};

FIXTURE_VARIANT(stream)
{
	enum test_path path;
};

FIXTURE_VARIANT_ADD(stream, cuda){ PATH_CUDA };

FIXTURE_SETUP(stream)
{
	const size_t size = COUNT * sizeof(*self->indices);

	if (!rig_open(&self->rig, variant->path))
		TEST_SKIP(return, "%s", self->rig.why);
	self->stream = gpu_stream_create();
	self->queue = queue_on(self->rig.device, self->stream);
	self->word = gpu_alloc(GPU_DEVICE, sizeof(*self->word));
	self->buffer = wrap(self->rig.device, self->word, sizeof(*self->word));
	self->indices = gpu_alloc(GPU_PINNED, size);
	self->count = one_u32_op(self->rig.device, ATOMICQ_OP_ADD, self->buffer, 1);
	append_count(self->count, self->buffer, wrap(self->rig.device, self->indices, size), COUNT);
}

FIXTURE_TEARDOWN(stream)
{
	atomicq_queue_destroy(self->queue);
	rig_close(&self->rig);
}

/* CUDA may synchronize as it loads a kernel, so run each once before a stream is held up. */
static void warm_up(FIXTURE_DATA(stream) * self)
{
	const uint32_t zero = 0;

	MUST(atomicq_queue_run(self->queue, self->count, NULL));
	gpu_double(self->stream, self->word);
	gpu_stream_wait(self->stream);
	gpu_copy(self->word, &zero, sizeof(zero));
}

static uint64_t scratch_size(const struct rig *rig)
{
	uint64_t size;

	MUST(atomicq_device_scratch(rig->device, &size));
	return size;
}

TEST_F(stream, runs_random_jobs_directly_and_captured)
{
	static const enum gpu_memory kinds[] = { GPU_DEVICE, GPU_PINNED, GPU_MANAGED };
	static const unsigned int lengths[] = { 1, 3, 8, 9, 200, 20000 };
	struct atomicq_job *job;
	struct random_jobs jobs;

	for (unsigned int i = 0; i < ARRAY_SIZE(kinds); i++) {
		random_jobs_open(&jobs, &self->rig, kinds[i], 256 << 10);
		for (unsigned int n = 0; n < ARRAY_SIZE(lengths); n++) {
			random_jobs_generate(&jobs, lengths[n], lengths[n] / 20 + 2);
			random_jobs_check(&jobs, new_job(self->queue, jobs.cmdbuf, NULL));

			random_jobs_generate(&jobs, lengths[n], lengths[n] / 20 + 2);
			gpu_capture_begin(self->stream);
			job = new_job(self->queue, jobs.cmdbuf, NULL);
			gpu_replay(gpu_capture_end(self->stream), self->stream);
			random_jobs_check(&jobs, job);
		}
	}
}

TEST_F(stream, a_graph_may_allocate_what_its_jobs_use)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(self->rig.device);
	struct atomicq_buffer *buffer, *refused;
	void *memory;

	gpu_capture_begin(self->stream);
	memory = gpu_alloc_on(self->stream, 4096);
	buffer = wrap(self->rig.device, memory, 4096);
	EXPECT_EQ(-EINVAL, atomicq_buffer_wrap(self->rig.device, memory, 4097, &refused));
	MUST(atomicq_cmdbuf_fill(cmdbuf, buffer, 0, 4096, ATOMICQ_U32, bits(7)));
	append_count(cmdbuf, buffer, wrap(self->rig.device, self->indices, 4 * COUNT), COUNT);
	MUST(atomicq_cmdbuf_copy(cmdbuf, self->buffer, 0, buffer, 0, 4));
	MUST(atomicq_queue_submit(self->queue, cmdbuf, NULL, NULL));
	gpu_replay(gpu_capture_end(self->stream), self->stream);
	EXPECT_EQ(7 + COUNT, gpu_read_u32(self->word));
}

TEST_F(stream, jobs_fall_in_with_the_callers_kernels_and_never_block)
{
	struct atomicq_job *job;
	struct gpu_gate *gate;

	warm_up(self);
	gate = gpu_gate_close(self->stream);
	MUST(atomicq_queue_submit(self->queue, self->count, NULL, NULL));
	gpu_double(self->stream, self->word);
	job = new_job(self->queue, self->count, NULL);
	gpu_double(self->stream, self->word);
	EXPECT_EQ(-ETIMEDOUT, atomicq_job_wait(job, 0, NULL));
	EXPECT_EQ(-ETIMEDOUT, atomicq_job_wait(job, 10000000, NULL));
	gpu_gate_open(gate);

	EXPECT_EQ(2 * (COUNT + 1), old_word(job, 0));
	gpu_stream_wait(self->stream);
	EXPECT_EQ(6 * (COUNT + 1), gpu_read_u32(self->word));
}

TEST_F(stream, jobs_take_turns_across_queues)
{
	struct atomicq_queue *other = queue_on(self->rig.device, gpu_stream_create());
	struct atomicq_cmdbuf *triple =
		one_u32_op(self->rig.device, ATOMICQ_OP_MUL, self->buffer, 3);
	struct atomicq_job *second, *third;
	struct gpu_gate *gate;

	warm_up(self);
	MUST(atomicq_queue_reserve(other, triple));
	gate = gpu_gate_close(self->stream);
	MUST(atomicq_queue_submit(self->queue, self->count, NULL, NULL));
	second = new_job(other, triple, NULL);
	third = new_job(self->rig.queue, triple, NULL);
	EXPECT_EQ(-ETIMEDOUT, atomicq_job_wait(second, 10000000, NULL));
	EXPECT_EQ(-ETIMEDOUT, atomicq_job_wait(third, 0, NULL));
	gpu_gate_open(gate);

	EXPECT_EQ(COUNT + 1, old_word(second, 0));
	EXPECT_EQ(3 * (COUNT + 1), old_word(third, 0));
}

/* A job that nobody holds must keep its operands until it has run. */
static void submit_and_forget(FIXTURE_DATA(stream) * self, bool ask_for_job)
{
	enum {
		JOBS = 300
	};
	struct gpu_gate *gate;

	warm_up(self);
	gate = gpu_gate_close(self->stream);
	for (uint32_t n = 1; n <= JOBS; n++) {
		struct atomicq_cmdbuf *cmdbuf =
			one_u32_op(self->rig.device, ATOMICQ_OP_ADD, self->buffer, n);
		struct atomicq_job *job = NULL;

		MUST(atomicq_queue_submit(self->queue, cmdbuf, NULL, ask_for_job ? &job : NULL));
		atomicq_job_destroy(job);
		atomicq_cmdbuf_destroy(untrack(cmdbuf));
	}
	gpu_gate_open(gate);
	gpu_stream_wait(self->stream);
	REQUIRE(gpu_read_u32(self->word) == JOBS * (JOBS + 1) / 2);
}

TEST_F(stream, forgotten_jobs_run_as_submitted)
{
	submit_and_forget(self, false);
}

TEST_F(stream, destroyed_jobs_run_as_submitted)
{
	submit_and_forget(self, true);
}

/* With no CUDA call between the job's end and the load. */
TEST_F(stream, the_cpu_sees_pinned_memory_as_the_job_ends)
{
	volatile uint32_t *word = gpu_alloc(GPU_PINNED, sizeof(*word));
	struct atomicq_buffer *table = wrap(self->rig.device, (void *)word, sizeof(*word));
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(self->rig.device);

	append_count(cmdbuf, table, wrap(self->rig.device, self->indices, 1000 * sizeof(*word)),
		     1000);
	for (uint32_t n = 1; n <= 2000; n++) {
		MUST(atomicq_queue_run(self->queue, cmdbuf, NULL));
		ASSERT_EQ(1000 * n, *word);
	}
	/* A scatter's result is copied back, but a fill's kernel stores to the word itself. */
	for (uint32_t n = 1; n <= 2000; n++) {
		atomicq_cmdbuf_reset(cmdbuf);
		MUST(atomicq_cmdbuf_fill(cmdbuf, table, 0, sizeof(*word), ATOMICQ_U32,
					 (struct atomicq_value){ n }));
		MUST(atomicq_queue_run(self->queue, cmdbuf, NULL));
		ASSERT_EQ(n, *word);
	}
}

static void *count_on_own_stream(void *argument)
{
	FIXTURE_DATA(stream) *self = argument;
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create_on_stream(self->rig.device, gpu_stream_create(), &queue));
	for (int n = 0; n < 200; n++)
		MUST(atomicq_queue_run(queue, self->count, NULL));
	atomicq_queue_destroy(queue);
	return NULL;
}

TEST_F(stream, threads_wait_side_by_side)
{
	pthread_t threads[3];

	warm_up(self);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, count_on_own_stream, self));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	EXPECT_EQ(ARRAY_SIZE(threads) * 200 * (COUNT + 1), gpu_read_u32(self->word));
}

TEST_F(stream, reserved_scratch_is_enough_and_is_reused)
{
	const uint64_t before = scratch_size(&self->rig);
	uint64_t reserved;

	MUST(atomicq_queue_reserve(self->queue, self->count));
	reserved = scratch_size(&self->rig);
	EXPECT_GT(reserved, before);
	for (unsigned int i = 0; i < 500; i++)
		MUST(atomicq_queue_run(self->queue, self->count, NULL));
	EXPECT_EQ(reserved, scratch_size(&self->rig));

	atomicq_queue_destroy(self->queue);
	self->queue = NULL;
	EXPECT_EQ(before, scratch_size(&self->rig));
}

TEST_F(stream, each_replay_reports_afresh)
{
	struct atomicq_status status;
	struct atomicq_job *job;
	void *graph;

	MUST(atomicq_queue_reserve(self->queue, self->count));
	gpu_capture_begin(self->stream);
	job = new_job(self->queue, self->count, NULL);
	graph = gpu_capture_end(self->stream);
	EXPECT_EQ(-EAGAIN, atomicq_job_wait(job, ATOMICQ_FOREVER, NULL));
	EXPECT_EQ(0, gpu_read_u32(self->word));

	self->indices[40] = self->indices[50] = 1;
	gpu_replay(graph, self->stream);
	EXPECT_EQ(-ERANGE, atomicq_job_wait(job, 0, &status));
	EXPECT_EQ(2, status.skipped);
	EXPECT_EQ(1, status.first_command);
	EXPECT_EQ(40, status.first_position);

	self->indices[40] = 0;
	gpu_replay(graph, gpu_stream_create());
	EXPECT_EQ(-ERANGE, atomicq_job_wait(job, 0, &status));
	EXPECT_EQ(1, status.skipped);
	EXPECT_EQ(50, status.first_position);

	self->indices[50] = 0;
	gpu_replay(graph, self->stream);
	EXPECT_EQ(0, atomicq_job_wait(job, 0, NULL));
	EXPECT_EQ(2 * (COUNT + 1) - 3, old_word(job, 0));
}

TEST_F(stream, a_graph_outlasts_its_job_and_later_growth)
{
	struct random_jobs jobs;
	void *graph;

	gpu_capture_begin(self->stream);
	atomicq_job_destroy(untrack(new_job(self->queue, self->count, NULL)));
	graph = gpu_capture_end(self->stream);

	random_jobs_open(&jobs, &self->rig, GPU_PINNED, 8 << 20);
	random_jobs_generate(&jobs, 2000, 100);
	MUST(atomicq_queue_reserve(self->queue, jobs.cmdbuf));
	random_jobs_check(&jobs, new_job(self->queue, jobs.cmdbuf, NULL));
	for (unsigned int i = 0; i < 200; i++) {
		struct atomicq_cmdbuf *load =
			one_u32_op(self->rig.device, ATOMICQ_OP_LOAD, self->buffer, 0);

		MUST(atomicq_queue_run(self->queue, load, NULL));
		atomicq_cmdbuf_destroy(untrack(load));
	}

	gpu_replay(graph, self->stream);
	EXPECT_EQ(COUNT + 1, gpu_read_u32(self->word));
}

TEST_F(stream, other_work_does_not_spoil_a_capture)
{
	const uint32_t seven = 7;
	struct atomicq_buffer *buffer;

	gpu_capture_begin(self->stream);
	MUST(atomicq_queue_submit(self->queue, self->count, NULL, NULL));
	MUST(atomicq_buffer_create(self->rig.device, ATOMICQ_MEMORY_DEVICE, 1 << 20, &buffer));
	MUST(atomicq_buffer_write(self->buffer, 0, &seven, sizeof(seven)));
	atomicq_buffer_destroy(buffer);
	gpu_replay(gpu_capture_end(self->stream), self->stream);
	EXPECT_EQ(seven + COUNT + 1, gpu_read_u32(self->word));
}

TEST_F(stream, refuses_pageable_memory)
{
	uint32_t *indices = gpu_alloc(GPU_PAGEABLE, sizeof(*indices));

	append_count(self->count, self->buffer, wrap(self->rig.device, indices, sizeof(*indices)),
		     1);
	EXPECT_EQ(-EOPNOTSUPP, atomicq_queue_submit(self->queue, self->count, NULL, NULL));
	EXPECT_NE(NULL, strstr(atomicq_last_error(), "pageable"));
	gpu_stream_wait(self->stream);
	EXPECT_EQ(0, gpu_read_u32(self->word));
}

PATH_MAIN
