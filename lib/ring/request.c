// SPDX-License-Identifier: MIT
/* What a request asks for: device buffers, and jobs on them and on the staging heap. */

#include <stdlib.h>

#include "core/exec.h"
#include "lib/ring/engine.h"

/* What a buffer is taken to cost beyond its bytes, so that tiny ones count too. */
#define BUFFER_OVERHEAD 256

static bool has_memory(const struct aq_engine *engine, u64 size)
{
	return size <= engine->max_memory - engine->memory_used;
}

static int alloc_buffer(struct aq_engine *engine, u32 id, u64 size)
{
	struct aq_executor *executor = engine->executor;
	u64 address;
	int ret;

	if (id >= ATOMICQ_RING_MAX_BUFFERS || engine->buffers[id].address)
		return -EINVAL;
	if (size > INT64_MAX || !has_memory(engine, size + BUFFER_OVERHEAD))
		return -ENOMEM;
	ret = executor->ops->alloc(executor, size, true, &address, aq_thread_error());
	if (ret)
		return ret;

	engine->buffers[id] = (struct aq_ring_buffer){ .address = address, .size = size };
	engine->memory_used += size + BUFFER_OVERHEAD;
	if (id >= engine->buffers_end)
		engine->buffers_end = id + 1;
	return 0;
}

static struct aq_ring_buffer *find_buffer(const struct aq_engine *engine, u32 id)
{
	return id < engine->buffers_end && engine->buffers[id].address ? &engine->buffers[id] :
									 NULL;
}

static int free_buffer(struct aq_engine *engine, u32 id)
{
	struct aq_ring_buffer *buffer = find_buffer(engine, id);

	if (!buffer)
		return -EINVAL;
	engine->executor->ops->free(engine->executor, buffer->address, buffer->size, true);
	engine->memory_used -= buffer->size + BUFFER_OVERHEAD;
	buffer->address = 0;
	return 0;
}

void aq_engine_forget(struct aq_engine *engine)
{
	for (u32 id = 0; id < engine->buffers_end; id++)
		free_buffer(engine, id);
	engine->buffers_end = 0;
}

/* NULL unless all of it lies in the heap. */
static void *in_heap(const struct aq_engine *engine, u64 offset, u64 size, u64 alignment)
{
	u64 heap_size = engine->layout.heap_size;

	if (offset % alignment || offset > heap_size || size > heap_size - offset)
		return NULL;
	return (char *)engine->aperture + engine->layout.heap + offset;
}

static int copy_body(struct aq_engine *engine, const struct atomicq_ring_request *request,
		     const struct atomicq_ring_request *shared)
{
	const void *body;
	u64 size;

	if (request->nr_slots > ATOMICQ_RING_MAX_SLOTS || request->size > UINT32_MAX)
		return -EINVAL;
	size = request->nr_slots * sizeof(struct atomicq_ring_slot) + request->size;
	if (request->flags & ATOMICQ_RING_INLINE)
		body = size <= sizeof(shared->body) ? shared->body : NULL;
	else
		body = in_heap(engine, request->body_offset, size, 8);
	if (!body)
		return -EINVAL;

	if (size >= engine->body_room) {
		free(engine->body);
		engine->body = malloc(size + sizeof(shared->body));
		engine->body_room = engine->body ? size + sizeof(shared->body) : 0;
		if (!engine->body)
			return -ENOMEM;
	}
	memcpy(engine->body, body, size);
	/* Or the compiler would be free to read the original in place of the copy. */
	atomic_signal_fence(memory_order_seq_cst);
	return 0;
}

static int resolve_slot(const struct aq_engine *engine, const struct atomicq_ring_slot *from,
			struct aq_slot *slot)
{
	const struct aq_ring_buffer *buffer;
	void *window;

	*slot = (struct aq_slot){ .size = from->size };
	if (from->size > INT64_MAX)
		return -EINVAL;
	switch (from->kind) {
	case ATOMICQ_RING_SLOT_STAGED:
		window = in_heap(engine, from->heap_offset, from->length, 16);
		if (!window || from->start % 16)
			return -EINVAL;
		slot->memory = AQ_MEM_HOST;
		slot->base = aq_address(window) - from->start;
		return 0;
	case ATOMICQ_RING_SLOT_DEVICE:
		buffer = find_buffer(engine, from->id);
		if (!buffer || buffer->size != from->size)
			return -EINVAL;
		slot->memory = AQ_MEM_ENGINE;
		slot->base = buffer->address;
		return 0;
	case ATOMICQ_RING_SLOT_LOCAL:
		slot->memory = AQ_MEM_LOCAL;
		return 0;
	default:
		return -EINVAL;
	}
}

/* The check has held the commands to their buffers' sizes. This holds them to what is there. */
static int check_reach(const struct aq_engine *engine, const struct aq_job *job,
		       const struct atomicq_ring_slot *windows)
{
	u64 memory = aq_exec_scratch_size(job);

	for (u32 i = 0; i < job->nr_slots; i++) {
		const struct aq_slot *slot = &job->slots[i];

		if (slot->memory == AQ_MEM_HOST && slot->end &&
		    (slot->start < windows[i].start ||
		     slot->end - windows[i].start > windows[i].length))
			return -EINVAL;
		if (slot->memory == AQ_MEM_LOCAL &&
		    __builtin_add_overflow(memory, slot->size, &memory))
			return -ENOMEM;
	}
	if (aq_executor_lacks(engine->executor, job))
		return -EOPNOTSUPP;
	return has_memory(engine, memory) ? 0 : -ENOMEM;
}

static int run_job(struct aq_engine *engine, const struct atomicq_ring_request *request,
		   struct atomicq_ring_completion *completion)
{
	const struct atomicq_ring_slot *table = engine->body;
	struct aq_job job = {
		.packets = table + request->nr_slots,
		.packet_bytes = request->size,
		.slots = engine->slots,
		.nr_slots = request->nr_slots,
	};
	struct aq_results results = {};
	struct aq_refusal refusal;
	int ret;

	for (u32 i = 0; i < job.nr_slots; i++) {
		ret = resolve_slot(engine, &table[i], &job.slots[i]);
		if (ret)
			return ret;
	}
	if (aq_job_check(&job, engine->max_work, &refusal))
		return -EINVAL;
	results.olds = in_heap(engine, request->olds_offset,
			       job.summary.nr_atomics * sizeof(*results.olds), 16);
	if (!results.olds)
		return -EINVAL;
	ret = check_reach(engine, &job, table);
	if (ret)
		return ret;
	ret = engine->executor->ops->run(engine->executor, &job, &results, aq_thread_error());
	if (ret)
		return ret;

	AQ_OUTCOME_COPY(completion, &results.outcome);
	return 0;
}

int aq_engine_serve(struct aq_engine *engine, const struct atomicq_ring_request *request,
		    const struct atomicq_ring_request *shared,
		    struct atomicq_ring_completion *completion)
{
	int ret;

	if (request->flags & ~ATOMICQ_RING_INLINE)
		return -EINVAL;
	switch (request->opcode) {
	case ATOMICQ_RING_RUN:
		ret = copy_body(engine, request, shared);
		return ret ?: run_job(engine, request, completion);
	case ATOMICQ_RING_ALLOC:
		return alloc_buffer(engine, request->id, request->size);
	case ATOMICQ_RING_FREE:
		return free_buffer(engine, request->id);
	default:
		return -EOPNOTSUPP;
	}
}
