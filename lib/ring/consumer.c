// SPDX-License-Identifier: MIT
/* The words of the protocol: generations, sequences and the heartbeat. */

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/ring/consumer.h"

#define PAGE 4096ULL
#define ENTRIES 16

static_assert(sizeof(struct atomicq_ring_header) <= PAGE, "the header has one page");
static_assert(ENTRIES * sizeof(struct atomicq_ring_completion) <= PAGE, "so do the completions");

static u64 load(const u64 *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void store(u64 *word, u64 value) // NOLINT(readability-non-const-parameter)
{
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
}

/* Word by word, so that the compiler neither tears an access nor repeats one. */
static void copy_in(void *to, const void *shared, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u64)) {
		u64 word = load((const void *)((const char *)shared + at));

		memcpy((char *)to + at, &word, sizeof(word));
	}
}

static void copy_out(void *shared, const void *from, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u64)) {
		u64 word;

		memcpy(&word, (const char *)from + at, sizeof(word));
		store((void *)((char *)shared + at), word);
	}
}

/* Says it all again each time, so that a header which a guest scribbled on heals. */
void aq_consumer_beat(struct aq_consumer *consumer)
{
	struct atomicq_ring_header *header = consumer->aperture;

	copy_out(&header->layout, &consumer->layout, sizeof(header->layout));
	store(&header->engine.heartbeat, ++consumer->beats);
	store(&header->engine.generation, consumer->generation);
}

int aq_consumer_start(struct aq_consumer *consumer)
{
	struct atomicq_ring_header *header = consumer->aperture;
	struct atomicq_ring_layout *layout = &consumer->layout;

	while (!consumer->generation) {
		if (getrandom(&consumer->generation, sizeof(u64), 0) < 0 && errno != EINTR)
			return aq_fail_errno("cannot draw a generation");
	}
	consumer->buffers = calloc(ATOMICQ_RING_MAX_BUFFERS, sizeof(*consumer->buffers));
	if (!consumer->buffers)
		return aq_fail_memory();

	layout->magic = ATOMICQ_RING_MAGIC;
	layout->version = ATOMICQ_RING_VERSION;
	layout->entries = ENTRIES;
	layout->requests = PAGE;
	layout->completions = layout->requests + ENTRIES * sizeof(struct atomicq_ring_request);
	layout->heap = layout->completions + PAGE;
	layout->heap_size = consumer->size - layout->heap;
	if (consumer->on_gpu)
		layout->caps = ATOMICQ_RING_CAP_GPU;

	store(&header->engine.generation, 0);
	store(&header->engine.accepted, 0);
	store(&header->engine.owner, getpid());
	aq_consumer_beat(consumer);
	return 0;
}

void aq_consumer_stop(struct aq_consumer *consumer)
{
	struct atomicq_ring_header *header = consumer->aperture;

	store(&header->engine.generation, 0);
	aq_consumer_forget(consumer);
	free(consumer->buffers);
	free(consumer->body);
}

static void accept_module(struct aq_consumer *consumer, u64 generation)
{
	struct atomicq_ring_header *header = consumer->aperture;

	aq_consumer_forget(consumer);
	consumer->module_generation = generation;
	consumer->sequence = generation + 1;
	if (generation)
		consumer->generations++;
	store(&header->engine.accepted, generation);
}

static void *entry(const struct aq_consumer *consumer, u64 ring, size_t size)
{
	return (char *)consumer->aperture + ring + consumer->sequence % ENTRIES * size;
}

static void complete(struct aq_consumer *consumer, const struct atomicq_ring_completion *completion)
{
	struct atomicq_ring_completion *shared =
		entry(consumer, consumer->layout.completions, sizeof(*shared));
	size_t first = sizeof(shared->stamp.sequence);

	copy_out((char *)shared + first, (const char *)completion + first, sizeof(*shared) - first);
	store(&shared->stamp.sequence, consumer->sequence++);
}

int aq_consumer_step(struct aq_consumer *consumer)
{
	struct atomicq_ring_header *header = consumer->aperture;
	u64 generation = load(&header->module.generation);
	struct atomicq_ring_completion completion = {};
	struct atomicq_ring_request request, *shared;
	int error;

	if (generation != consumer->module_generation) {
		accept_module(consumer, generation);
		return 1;
	}
	shared = entry(consumer, consumer->layout.requests, sizeof(*shared));
	if (!generation || load(&shared->stamp.sequence) != consumer->sequence)
		return 0;
	copy_in(&request, shared, offsetof(struct atomicq_ring_request, body));
	if (request.stamp.module_generation != generation ||
	    request.stamp.engine_generation != consumer->generation)
		return 0;

	error = aq_consumer_serve(consumer, &request, shared, &completion);
	if (error)
		consumer->refused++;
	else if (request.opcode == ATOMICQ_RING_RUN)
		consumer->jobs++;
	completion.stamp = request.stamp;
	completion.error = error;
	complete(consumer, &completion);
	return !error || error == -ENOMEM || error == -EINVAL || error == -EOPNOTSUPP ? 1 : error;
}
