// SPDX-License-Identifier: GPL-2.0-only
#include "objects.h"

#include <pthread.h>

#include "effort.h"

#define MAX_THREADS 16

struct atomicq_buffer *wrap(struct atomicq_device *device, void *memory, uint64_t size)
{
	struct atomicq_buffer *buffer;

	MUST(atomicq_buffer_wrap(device, memory, size, &buffer));
	return buffer;
}

struct atomicq_queue *queue_on(struct atomicq_device *device, void *stream)
{
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create_on_stream(device, stream, &queue));
	return queue;
}

void *mapping_of(struct atomicq_buffer *buffer)
{
	void *memory;

	MUST(atomicq_buffer_map(buffer, &memory));
	return memory;
}

uint64_t query(struct atomicq_device *device, enum atomicq_param param)
{
	uint64_t value;

	MUST(atomicq_device_query(device, param, &value));
	return value;
}

uint64_t read_word(struct atomicq_buffer *buffer, uint64_t offset)
{
	uint64_t value;

	MUST(atomicq_buffer_read(buffer, offset, &value, sizeof(value)));
	return value;
}

void write_word(struct atomicq_buffer *buffer, uint64_t offset, uint64_t value)
{
	MUST(atomicq_buffer_write(buffer, offset, &value, sizeof(value)));
}

uint64_t old_word(struct atomicq_job *job, uint32_t atomic)
{
	struct atomicq_value old;

	MUST(atomicq_job_old(job, atomic, &old));
	return old.lo;
}

bool job_used(struct atomicq_job *job, const char *strategy)
{
	const char *name;

	for (unsigned int n = 0; (name = atomicq_job_strategy(job, n)); n++) {
		if (!strcmp(name, strategy))
			return true;
	}
	return false;
}

static int append_op(struct atomicq_cmdbuf *cmdbuf, enum atomicq_op op, enum atomicq_type type,
		     struct atomicq_buffer *buffer, uint64_t offset, uint64_t operand)
{
	const struct atomicq_atomic atomic = {
		op, type, .buffer = buffer, .offset = offset, .operand = { bits(operand) },
	};

	return MUST(atomicq_cmdbuf_atomic(cmdbuf, &atomic));
}

int word_op(struct atomicq_cmdbuf *cmdbuf, enum atomicq_op op, struct atomicq_buffer *buffer,
	    uint64_t offset, uint64_t operand)
{
	return append_op(cmdbuf, op, ATOMICQ_U64, buffer, offset, operand);
}

struct atomicq_cmdbuf *one_op(struct atomicq_device *device, enum atomicq_op op,
			      enum atomicq_type type, struct atomicq_buffer *buffer,
			      uint64_t operand)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);

	append_op(cmdbuf, op, type, buffer, 0, operand);
	return cmdbuf;
}

void append_count(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *table,
		  struct atomicq_buffer *indices, uint64_t count)
{
	const struct atomicq_scatter scatter = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = count,
		.target.buffer = table,
		.index[0].buffer = indices,
		.constant[0].lo = 1,
	};

	MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
}

struct atomicq_cmdbuf *slow_count(struct atomicq_device *device, struct atomicq_buffer *buffer,
				  uint64_t count)
{
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);
	const struct atomicq_scatter scatter = {
		ATOMICQ_OP_INC_WRAP,
		ATOMICQ_U64,
		.count = count,
		.target = { buffer },
		.rows = 1,
		.index = { { buffer, sizeof(uint64_t), ATOMICQ_ZERO } },
		.constant = { bits(UINT64_MAX) },
	};

	MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
	return cmdbuf;
}

uint64_t slow_enough(const struct rig *rig)
{
	return effort_is_cheap() && !rig->on_gpu ? 1 << 22 : 1 << 19;
}

void rig_allow_fallback(struct rig *rig)
{
	const struct atomicq_device_desc desc = { .backend = atomicq_device_backend(rig->device) };
	struct atomicq_device *device;

	MUST(atomicq_device_open(&desc, &device));
	atomicq_queue_destroy(rig->queue);
	atomicq_device_close(rig->device);
	rig->device = device;
	MUST(atomicq_queue_create(device, &rig->queue));
}

struct thread {
	pthread_t id;
	pthread_barrier_t *start;
	void (*run)(void *context, unsigned int number);
	void *context;
	unsigned int number;
};

static void *thread_main(void *argument)
{
	struct thread *thread = argument;

	pthread_barrier_wait(thread->start);
	thread->run(thread->context, thread->number);
	destroy_tracked();
	return NULL;
}

void run_threads(unsigned int count, void (*run)(void *context, unsigned int number), void *context)
{
	struct thread threads[MAX_THREADS];
	pthread_barrier_t start;

	REQUIRE(count <= MAX_THREADS && !pthread_barrier_init(&start, NULL, count));
	for (unsigned int i = 0; i < count; i++) {
		threads[i] = (struct thread){ 0, &start, run, context, i };
		REQUIRE(!pthread_create(&threads[i].id, NULL, thread_main, &threads[i]));
	}
	for (unsigned int i = 0; i < count; i++)
		REQUIRE(!pthread_join(threads[i].id, NULL));
	pthread_barrier_destroy(&start);
}

bool failed_with(int result, int error, const char *words)
{
	if (result == error && strstr(atomicq_last_error(), words))
		return true;
	test_log("wanted %d and \"%s\", got %d and \"%s\"", error, words, result,
		 result < 0 ? atomicq_last_error() : "");
	return false;
}
