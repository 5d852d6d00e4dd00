// SPDX-License-Identifier: GPL-2.0-only
/* A caller's own context, cl_mems and command queues. */
#include <kselftest_harness.h>

#include "lib/context.h"

ON_ONE_PATH(interop, opencl, PATH_OPENCL);

static struct atomicq_buffer *adopt(const struct own *own, cl_mem memory)
{
	struct atomicq_buffer *buffer;

	MUST(atomicq_buffer_wrap_opencl(own->device, memory, &buffer));
	return buffer;
}

static struct atomicq_queue *queue_in(const struct own *own, cl_command_queue handle)
{
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create_on_opencl(own->device, handle, &queue));
	return queue;
}

static cl_uint references(cl_mem memory)
{
	cl_uint count;

	REQUIRE(!clGetMemObjectInfo(memory, CL_MEM_REFERENCE_COUNT, sizeof(count), &count, NULL));
	return count;
}

TEST_F(interop, a_cl_mem_is_held_and_changed_in_place)
{
	const struct own own = own_open();
	cl_mem memory = own_memory(&own, CL_MEM_READ_WRITE, 24);
	struct atomicq_buffer *buffer = adopt(&own, memory);
	void *map;

	EXPECT_EQ(24, atomicq_buffer_size(buffer));
	EXPECT_FAILS(-EINVAL, "only host memory", atomicq_buffer_map(buffer, &map));
	EXPECT_EQ(2, references(memory));
	atomicq_buffer_destroy(buffer);
	EXPECT_EQ(1, references(memory));

	buffer = adopt(&own, memory);
	write_word(buffer, 0, 5);
	MUST(atomicq_queue_run(new_queue(own.device),
			       one_word_op(own.device, ATOMICQ_OP_MUL, buffer, 7), NULL));
	EXPECT_EQ(35, own_word(own.queue, memory, 0));
	clReleaseMemObject(memory);
	EXPECT_EQ(35, read_word(buffer, 0));
}

TEST_F(interop, a_sub_buffer_aliases_its_parent)
{
	const struct own own = own_open();
	cl_mem memory = own_memory(&own, CL_MEM_READ_WRITE, 8192);
	cl_mem half = clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
					&(cl_buffer_region){ 4096, 64 }, NULL);
	struct atomicq_buffer *whole = adopt(&own, memory), *part = adopt(&own, half);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(own.device, ATOMICQ_OP_ADD, part, 3);

	EXPECT_EQ(64, atomicq_buffer_size(part));
	word_op(cmdbuf, ATOMICQ_OP_MUL, whole, 4096, 5);
	MUST(atomicq_queue_run(new_queue(own.device), cmdbuf, NULL));
	EXPECT_EQ(15, own_word(own.queue, memory, 4096));
	EXPECT_FAILS(-EINVAL, "overlap", atomicq_cmdbuf_copy(cmdbuf, whole, 4100, part, 0, 8));
}

TEST_F(interop, no_atomic_reaches_past_a_cl_mem)
{
	const struct own own = own_open();
	struct atomicq_buffer *table = adopt(&own, own_memory(&own, CL_MEM_READ_WRITE, 5));
	struct atomicq_buffer *index = new_buffer(own.device, ATOMICQ_MEMORY_DEVICE, 4);
	struct atomicq_job *job;
	uint8_t bytes[5];

	for (uint32_t row = 3; row < 5; row++) {
		struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(own.device);

		MUST(atomicq_buffer_write(index, 0, &row, sizeof(row)));
		MUST(atomicq_cmdbuf_scatter(
			cmdbuf, &(struct atomicq_scatter){ ATOMICQ_OP_ADD, ATOMICQ_U8, .count = 99,
							   .rows = row + 1, .target = { table },
							   .index = { { index, 0, ATOMICQ_ZERO } },
							   .constant = { bits(1) } }));
		job = new_job(new_queue(own.device), cmdbuf, NULL);
		MUST(atomicq_job_wait(job, ATOMICQ_FOREVER, NULL));
		EXPECT_STREQ(row == 3 ? "combine" : "fold", atomicq_job_strategy(job, 0));
	}
	MUST(atomicq_buffer_read(table, 0, bytes, sizeof(bytes)));
	EXPECT_EQ(0, memcmp(bytes, (uint8_t[]){ 0, 0, 0, 99, 99 }, sizeof(bytes)));
}

/* More than one launch has arguments for. */
TEST_F(interop, single_atomics_reach_many_buffers)
{
	const struct own own = own_open();
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(own.device);
	struct atomicq_buffer *buffers[25];
	struct atomicq_job *job;

	for (unsigned int n = 0; n < 25; n++)
		buffers[n] = adopt(&own, own_memory(&own, CL_MEM_READ_WRITE, 8));
	for (unsigned int n = 0; n < 50; n++)
		word_op(cmdbuf, ATOMICQ_OP_ADD, buffers[n % 25], 0, n);
	job = new_job(new_queue(own.device), cmdbuf, NULL);
	for (unsigned int n = 0; n < 25; n++) {
		EXPECT_EQ(n, old_word(job, 25 + n));
		EXPECT_EQ(2 * n + 25, read_word(buffers[n], 0));
	}
}

TEST_F(interop, what_cannot_be_used_is_refused)
{
	const struct own own = own_open();
	struct atomicq_buffer *buffer = adopt(&own, own_memory(&own, CL_MEM_READ_ONLY, 8));
	cl_command_queue unordered = own_queue(&own, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
	cl_mem memory = own_memory(&own, CL_MEM_READ_WRITE, 8);
	struct atomicq_queue *queue;
	struct atomicq_device *cpu;

	EXPECT_FAILS(-EINVAL, "read-only",
		     atomicq_cmdbuf_fill(new_cmdbuf(own.device), buffer, 0, 8, ATOMICQ_U8,
					 bits(1)));
	EXPECT_FAILS(-EINVAL, "write-only",
		     atomicq_buffer_wrap_opencl(own.device, own_memory(&own, CL_MEM_WRITE_ONLY, 8),
						&buffer));
	EXPECT_FAILS(-EINVAL, "another context",
		     atomicq_buffer_wrap_opencl(self->rig.device, memory, &buffer));
	EXPECT_FAILS(-EINVAL, "NULL", atomicq_buffer_wrap_opencl(own.device, NULL, &buffer));

	EXPECT_FAILS(-EINVAL, "in order",
		     atomicq_queue_create_on_opencl(own.device, unordered, &queue));
	EXPECT_FAILS(-EINVAL, "another context",
		     atomicq_queue_create_on_opencl(self->rig.device, own.queue, &queue));
	EXPECT_FAILS(-EINVAL, "NULL", atomicq_queue_create_on_opencl(own.device, NULL, &queue));
	EXPECT_FAILS(-EOPNOTSUPP, "CUDA",
		     atomicq_queue_create_on_stream(own.device, own.queue, &queue));
	buffer = new_buffer(own.device, ATOMICQ_MEMORY_HOST, 8);
	EXPECT_FAILS(-EOPNOTSUPP, "host memory",
		     atomicq_queue_run(queue_in(&own, own.queue),
				       one_word_op(own.device, ATOMICQ_OP_ADD, buffer, 1), NULL));

	MUST(atomicq_device_open(&(struct atomicq_device_desc){ ATOMICQ_BACKEND_CPU }, &cpu));
	EXPECT_FAILS(-EOPNOTSUPP, "only the opencl",
		     atomicq_buffer_wrap_opencl(cpu, memory, &buffer));
	EXPECT_FAILS(-EOPNOTSUPP, "only the opencl",
		     atomicq_queue_create_on_opencl(cpu, own.queue, &queue));
}

/* The caller's queue is held up, and has a command before the job and one after it. */
TEST_F(interop, a_job_takes_its_place_in_the_callers_queue)
{
	const struct own own = own_open();
	cl_mem table = own_memory(&own, CL_MEM_READ_WRITE, 8);
	cl_mem indices = own_memory(&own, CL_MEM_READ_WRITE, 400);
	struct atomicq_buffer *buffer = adopt(&own, table);
	struct atomicq_queue *queue = queue_in(&own, own.queue);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(own.device);
	cl_event gate = clCreateUserEvent(own.context, NULL);
	const uint32_t one = 1, bad = 2;
	struct atomicq_status status;
	struct atomicq_job *job;

	append_count(cmdbuf, buffer, adopt(&own, indices), 100);
	word_op(cmdbuf, ATOMICQ_OP_ADD, buffer, 0, 7);
	MUST(atomicq_queue_reserve(queue, cmdbuf));
	ASSERT_EQ(0, clEnqueueFillBuffer(own.queue, indices, &one, 4, 0, 400, 1, &gate, NULL));
	ASSERT_EQ(0, clEnqueueFillBuffer(own.queue, indices, &bad, 4, 40, 12, 0, NULL, NULL));
	job = new_job(queue, cmdbuf, NULL);
	EXPECT_EQ(-ETIMEDOUT, atomicq_job_wait(job, 10000000, NULL));

	ASSERT_EQ(0, clSetUserEventStatus(gate, CL_COMPLETE));
	EXPECT_EQ(97ULL << 32 | 7, own_word(own.queue, table, 0));
	EXPECT_EQ(-ERANGE, atomicq_job_wait(job, ATOMICQ_FOREVER, &status));
	EXPECT_EQ(ATOMICQ_ENGINE_OPENCL, status.engine);
	EXPECT_EQ(3, status.skipped);
	EXPECT_EQ(10, status.first_position);
	EXPECT_EQ(97ULL << 32, old_word(job, 0));
}

TEST_F(interop, jobs_stay_in_order_across_queues)
{
	const struct own own = own_open();
	struct atomicq_buffer *buffer = new_buffer(own.device, ATOMICQ_MEMORY_DEVICE, 16);
	struct atomicq_queue *queues[] = { queue_in(&own, own.queue),
					   queue_in(&own, own_queue(&own, 0)),
					   new_queue(own.device) };
	struct atomicq_cmdbuf *triple = one_word_op(own.device, ATOMICQ_OP_MUL, buffer, 3);
	struct atomicq_cmdbuf *slow = slow_count(own.device, buffer, 20000);
	uint64_t expected = 0;

	for (unsigned int n = 0; n < 12; n++) {
		MUST(atomicq_queue_submit(queues[n % 3], slow, NULL, NULL));
		MUST(atomicq_queue_submit(queues[(n + 1 + n / 6) % 3], triple, NULL, NULL));
		expected = (expected + 20000) * 3;
	}
	EXPECT_EQ(expected, read_word(buffer, 0));
	atomicq_queue_destroy(queues[0]);
	atomicq_queue_destroy(queues[1]);
}

PATH_MAIN
