// SPDX-License-Identifier: MIT
/* The words of the protocol: generations, sequences, the heartbeat and sleep. */

#include <stdlib.h>
#include <sys/random.h>

#include "lib/ring/engine.h"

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
void aq_engine_beat(struct aq_engine *engine)
{
	struct atomicq_ring_header *header = engine->aperture;

	copy_out(&header->layout, &engine->layout, sizeof(header->layout));
	store(&header->engine.heartbeat, ++engine->beats);
	store(&header->engine.generation, engine->generation);
}

int aq_engine_restart(struct aq_engine *engine)
{
	struct atomicq_ring_header *header = engine->aperture;

	for (engine->generation = 0; !engine->generation;) {
		if (getrandom(&engine->generation, sizeof(u64), 0) < 0 && errno != EINTR)
			return aq_fail_errno("cannot draw a generation");
	}
	engine->layout.caps = engine->caps;
	engine->module_generation = 0;

	store(&header->engine.generation, 0);
	store(&header->engine.accepted, 0);
	store(&header->engine.sleeping, 0);
	store(&header->engine.owner, engine->owner);
	aq_engine_beat(engine);
	return 0;
}

int aq_engine_start(struct aq_engine *engine)
{
	struct atomicq_ring_layout *layout = &engine->layout;
	int ret;

	engine->buffers = calloc(ATOMICQ_RING_MAX_BUFFERS, sizeof(*engine->buffers));
	if (!engine->buffers)
		return aq_fail_memory();

	layout->magic = ATOMICQ_RING_MAGIC;
	layout->version = ATOMICQ_RING_VERSION;
	layout->entries = ENTRIES;
	layout->requests = PAGE;
	layout->completions = layout->requests + ENTRIES * sizeof(struct atomicq_ring_request);
	layout->heap = layout->completions + PAGE;
	layout->heap_size = engine->size - layout->heap;
	ret = aq_engine_restart(engine);
	if (ret)
		free(engine->buffers);
	return ret;
}

void aq_engine_stop(struct aq_engine *engine)
{
	struct atomicq_ring_header *header = engine->aperture;

	store(&header->engine.generation, 0);
	aq_engine_forget(engine);
	free(engine->buffers);
	free(engine->body);
}

static void accept_module(struct aq_engine *engine, u64 generation)
{
	struct atomicq_ring_header *header = engine->aperture;

	aq_engine_forget(engine);
	engine->module_generation = generation;
	engine->sequence = generation + 1;
	engine->woken = 0;
	if (generation)
		engine->generations++;
	store(&header->engine.accepted, generation);
}

static void *entry(const struct aq_engine *engine, u64 ring, size_t size)
{
	return (char *)engine->aperture + ring + engine->sequence % ENTRIES * size;
}

static bool is_next(const struct aq_engine *engine, const struct atomicq_ring_stamp *shared)
{
	return load(&shared->sequence) == engine->sequence &&
	       load(&shared->module_generation) == engine->module_generation &&
	       load(&shared->engine_generation) == engine->generation;
}

static void complete(struct aq_engine *engine, const struct atomicq_ring_completion *completion)
{
	struct atomicq_ring_completion *shared =
		entry(engine, engine->layout.completions, sizeof(*shared));
	size_t first = sizeof(shared->stamp.sequence);

	copy_out((char *)shared + first, (const char *)completion + first, sizeof(*shared) - first);
	store(&shared->stamp.sequence, engine->sequence++);
}

int aq_engine_step(struct aq_engine *engine)
{
	struct atomicq_ring_header *header = engine->aperture;
	u64 generation = load(&header->module.generation);
	struct atomicq_ring_completion completion = {};
	struct atomicq_ring_request request, *shared;
	int error;

	if (generation != engine->module_generation) {
		accept_module(engine, generation);
		return 1;
	}
	shared = entry(engine, engine->layout.requests, sizeof(*shared));
	if (!generation || !is_next(engine, &shared->stamp))
		return 0;
	copy_in(&request, shared, offsetof(struct atomicq_ring_request, body));

	error = aq_engine_serve(engine, &request, shared, &completion);
	if (error)
		engine->refused++;
	else if (request.opcode == ATOMICQ_RING_RUN)
		engine->jobs++;
	completion.stamp = request.stamp;
	completion.error = error;
	complete(engine, &completion);
	return !error || error == -ENOMEM || error == -EINVAL || error == -EOPNOTSUPP ? 1 : error;
}

bool aq_engine_has_doorbell(const struct aq_engine *engine)
{
	const struct atomicq_ring_header *header = engine->aperture;

	return engine->caps & ATOMICQ_RING_CAP_DOORBELL && engine->module_generation &&
	       load(&header->module.doorbell) == engine->module_generation;
}

/* Each side has one between its own store and its look at the other's. */
static void full_barrier(void)
{
	atomic_thread_fence(memory_order_seq_cst);
}

bool aq_engine_sleep(struct aq_engine *engine)
{
	struct atomicq_ring_header *header = engine->aperture;
	const struct atomicq_ring_stamp *next =
		entry(engine, engine->layout.requests, sizeof(struct atomicq_ring_request));

	store(&header->engine.sleeping, ++engine->nr_sleeps);
	full_barrier();
	return load(&header->module.generation) == engine->module_generation &&
	       !is_next(engine, next);
}

void aq_engine_wake(struct aq_engine *engine)
{
	struct atomicq_ring_header *header = engine->aperture;

	store(&header->engine.sleeping, 0);
}

bool aq_engine_must_notify(struct aq_engine *engine)
{
	const struct atomicq_ring_header *header = engine->aperture;
	u64 sleeping;

	full_barrier();
	sleeping = load(&header->module.sleeping);
	if (!sleeping || sleeping == engine->woken || !aq_engine_has_doorbell(engine))
		return false;
	engine->woken = sleeping;
	return true;
}
