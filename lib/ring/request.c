// SPDX-License-Identifier: MIT
/* What a request asks for: device buffers, and jobs on them and on the staging heap. */

#include <stdlib.h>

#include "core/exec.h"
#include "lib/ring/consumer.h"

/* What a buffer is taken to cost beyond its bytes, so that tiny ones count too. */
#define BUFFER_OVERHEAD 256

static bool has_memory(const struct aq_consumer *consumer, u64 size)
{
	return size <= consumer->max_memory - consumer->memory_used;
}

static int alloc_buffer(struct aq_consumer *consumer, u32 id, u64 size)
{
	struct aq_executor *executor = consumer->executor;
	u64 address;
	int ret;

	if (id >= ATOMICQ_RING_MAX_BUFFERS || consumer->buffers[id].address)
		return -EINVAL;
	if (size > INT64_MAX || !has_memory(consumer, size + BUFFER_OVERHEAD))
		return -ENOMEM;
	ret = executor->ops->alloc(executor, size, true, &address, aq_thread_error());
	if (ret)
		return ret;

	consumer->buffers[id] = (struct aq_ring_buffer){ .address = address, .size = size };
	consumer->memory_used += size + BUFFER_OVERHEAD;
	if (id >= consumer->buffers_end)
		consumer->buffers_end = id + 1;
	return 0;
}

static struct aq_ring_buffer *find_buffer(const struct aq_consumer *consumer, u32 id)
{
	return id < consumer->buffers_end && consumer->buffers[id].address ?
		       &consumer->buffers[id] :
		       NULL;
}

static int free_buffer(struct aq_consumer *consumer, u32 id)
{
	struct aq_ring_buffer *buffer = find_buffer(consumer, id);

	if (!buffer)
		return -EINVAL;
	consumer->executor->ops->free(consumer->executor, buffer->address, buffer->size, true);
	consumer->memory_used -= buffer->size + BUFFER_OVERHEAD;
	buffer->address = 0;
	return 0;
}

void aq_consumer_forget(struct aq_consumer *consumer)
{
	for (u32 id = 0; id < consumer->buffers_end; id++)
		free_buffer(consumer, id);
	consumer->buffers_end = 0;
}

/* NULL unless all of it lies in the heap. */
static void *in_heap(const struct aq_consumer *consumer, u64 offset, u64 size, u64 alignment)
{
	u64 heap_size = consumer->layout.heap_size;

	if (offset % alignment || offset > heap_size || size > heap_size - offset)
		return NULL;
	return (char *)consumer->aperture + consumer->layout.heap + offset;
}

static int copy_body(struct aq_consumer *consumer, const struct atomicq_ring_request *request,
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
		body = in_heap(consumer, request->body_offset, size, 8);
	if (!body)
		return -EINVAL;

	if (size >= consumer->body_room) {
		free(consumer->body);
		consumer->body = malloc(size + sizeof(shared->body));
		consumer->body_room = consumer->body ? size + sizeof(shared->body) : 0;
		if (!consumer->body)
			return -ENOMEM;
	}
	memcpy(consumer->body, body, size);
	/* Or the compiler would be free to read the original in place of the copy. */
	atomic_signal_fence(memory_order_seq_cst);
	return 0;
}

static int resolve_slot(const struct aq_consumer *consumer, const struct atomicq_ring_slot *from,
			struct aq_slot *slot)
{
	const struct aq_ring_buffer *buffer;
	void *window;

	*slot = (struct aq_slot){ .size = from->size };
	if (from->size > INT64_MAX)
		return -EINVAL;
	switch (from->kind) {
	case ATOMICQ_RING_SLOT_STAGED:
		window = in_heap(consumer, from->heap_offset, from->length, 16);
		if (!window || from->start % 16)
			return -EINVAL;
		slot->memory = AQ_MEM_HOST;
		slot->base = aq_address(window) - from->start;
		return 0;
	case ATOMICQ_RING_SLOT_DEVICE:
		buffer = find_buffer(consumer, from->id);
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
static int check_reach(const struct aq_consumer *consumer, const struct aq_job *job,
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
	if (aq_executor_lacks(consumer->executor, job))
		return -EOPNOTSUPP;
	return has_memory(consumer, memory) ? 0 : -ENOMEM;
}

static int run_job(struct aq_consumer *consumer, const struct atomicq_ring_request *request,
		   struct atomicq_ring_completion *completion)
{
	const struct atomicq_ring_slot *table = consumer->body;
	struct aq_job job = {
		.packets = table + request->nr_slots,
		.packet_bytes = request->size,
		.slots = consumer->slots,
		.nr_slots = request->nr_slots,
	};
	struct aq_results results = {};
	struct aq_refusal refusal;
	int ret;

	for (u32 i = 0; i < job.nr_slots; i++) {
		ret = resolve_slot(consumer, &table[i], &job.slots[i]);
		if (ret)
			return ret;
	}
	if (aq_job_check(&job, consumer->max_work, &refusal))
		return -EINVAL;
	results.olds = in_heap(consumer, request->olds_offset,
			       job.summary.nr_atomics * sizeof(*results.olds), 16);
	if (!results.olds)
		return -EINVAL;
	ret = check_reach(consumer, &job, table);
	if (ret)
		return ret;
	ret = consumer->executor->ops->run(consumer->executor, &job, &results, aq_thread_error());
	if (ret)
		return ret;

	AQ_OUTCOME_COPY(completion, &results.outcome);
	return 0;
}

int aq_consumer_serve(struct aq_consumer *consumer, const struct atomicq_ring_request *request,
		      const struct atomicq_ring_request *shared,
		      struct atomicq_ring_completion *completion)
{
	int ret;

	if (request->flags & ~ATOMICQ_RING_INLINE)
		return -EINVAL;
	switch (request->opcode) {
	case ATOMICQ_RING_RUN:
		ret = copy_body(consumer, request, shared);
		return ret ?: run_job(consumer, request, completion);
	case ATOMICQ_RING_ALLOC:
		return alloc_buffer(consumer, request->id, request->size);
	case ATOMICQ_RING_FREE:
		return free_buffer(consumer, request->id);
	default:
		return -EOPNOTSUPP;
	}
}
