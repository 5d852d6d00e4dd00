// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include "mock.h"

#define REQUESTS_OFFSET PAGE
#define COMPLETIONS_OFFSET (REQUESTS_OFFSET + MOCK_ENTRIES * sizeof(struct atomicq_ring_request))
#define HEAP_OFFSET (COMPLETIONS_OFFSET + PAGE)

#define load_acquire(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define store_release(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

void mock_restart(struct mock *mock)
{
	pthread_mutex_lock(&mock->lock);
	REQUIRE(getrandom(&mock->generation, sizeof(mock->generation), 0) > 0);
	mock->generation |= 1;
	/* The module's present generation is the last engine's, so wait for its next. */
	mock->accepted = load_acquire(mock->header->module.generation);
	store_release(mock->header->engine.accepted, 0);
	store_release(mock->header->engine.generation, mock->generation);
	pthread_mutex_unlock(&mock->lock);
}

void mock_init(struct mock *mock)
{
	char *aperture = shared_memory(MOCK_SIZE);

	*mock = (struct mock){
		.fd = try_open_device(),
		.doorbell = -1,
		.header = (void *)aperture,
		.requests = (void *)(aperture + REQUESTS_OFFSET),
		.completions = (void *)(aperture + COMPLETIONS_OFFSET),
		.heap = aperture + HEAP_OFFSET,
		.lend = { .address = user_pointer(aperture),
			  .size = MOCK_SIZE,
			  .refusal = user_pointer(&mock->refusal) },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	REQUIRE(mock->fd >= 0);
	mock->header->layout = (struct atomicq_ring_layout){
		.magic = ATOMICQ_RING_MAGIC,
		.version = ATOMICQ_RING_VERSION,
		.entries = MOCK_ENTRIES,
		.requests = REQUESTS_OFFSET,
		.completions = COMPLETIONS_OFFSET,
		.heap = HEAP_OFFSET,
		.heap_size = MOCK_SIZE - HEAP_OFFSET,
	};
	mock_restart(mock);
}

void mock_add_doorbell(struct mock *mock)
{
	mock->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	REQUIRE(mock->doorbell >= 0);
	mock->header->layout.caps |= ATOMICQ_RING_CAP_DOORBELL;
	mock->lend.flags = DRM_ATOMICQ_LEND_DOORBELL;
	mock->lend.doorbell = mock->doorbell;
}

int try_mock_notify(const struct mock *mock)
{
	struct drm_atomicq_aperture_notify args = {};

	return try_ioctl(mock->fd, DRM_IOCTL_ATOMICQ_APERTURE_NOTIFY, &args);
}

int try_mock_lend(struct mock *mock)
{
	return try_ioctl(mock->fd, DRM_IOCTL_ATOMICQ_APERTURE_LEND, &mock->lend);
}

static void accept_generation(struct mock *mock)
{
	uint64_t generation;

	pthread_mutex_lock(&mock->lock);
	generation = load_acquire(mock->header->module.generation);
	if (generation && generation != mock->accepted) {
		mock->accepted = generation;
		mock->sequence = generation + 1;
		store_release(mock->header->engine.accepted, generation);
	}
	pthread_mutex_unlock(&mock->lock);
}

static void *mock_thread(void *argument)
{
	struct atomicq_ring_request request;
	struct mock *mock = argument;
	uint64_t beats = 0;

	for (; !mock->stopping; usleep(2000)) {
		mock->laps++;
		if (mock->frozen)
			continue;
		store_release(mock->header->engine.heartbeat, ++beats);
		accept_generation(mock);
		while (mock->serving && mock_try_take(mock, &request))
			mock_answer(mock, &request);
	}
	return NULL;
}

void mock_attach(struct mock *mock)
{
	struct client lender = { .fd = mock->fd };

	REQUIRE(!pthread_create(&mock->thread, NULL, mock_thread, mock));
	REQUIRE(eventually(client_param(&lender, ATOMICQ_PARAM_RING_STATE) == ATOMICQ_RING_READY));
}

void mock_start_with_doorbell(struct mock *mock)
{
	mock_init(mock);
	mock_add_doorbell(mock);
	REQUIRE(!try_mock_lend(mock));
	mock_attach(mock);
}

void mock_start(struct mock *mock)
{
	mock_init(mock);
	REQUIRE(!try_mock_lend(mock));
	mock_attach(mock);
}

static void await_lap(struct mock *mock)
{
	unsigned int laps = mock->laps;

	REQUIRE(eventually(mock->laps != laps));
}

void mock_stop_serving(struct mock *mock)
{
	mock->serving = false;
	await_lap(mock);
}

void mock_freeze(struct mock *mock)
{
	mock->frozen = true;
	await_lap(mock);
}

void mock_end_thread(struct mock *mock)
{
	mock->stopping = true;
	REQUIRE(!pthread_join(mock->thread, NULL));
}

void mock_stop(struct mock *mock)
{
	mock_end_thread(mock);
	REQUIRE(!close(mock->fd));
	REQUIRE(mock->doorbell < 0 || !close(mock->doorbell));
}

bool mock_try_take(struct mock *mock, struct atomicq_ring_request *request)
{
	struct atomicq_ring_request *entry;
	bool taken;

	pthread_mutex_lock(&mock->lock);
	entry = &mock->requests[mock->sequence % MOCK_ENTRIES];
	taken = load_acquire(entry->stamp.sequence) == mock->sequence &&
		entry->stamp.module_generation == mock->accepted &&
		entry->stamp.engine_generation == mock->generation;
	if (taken) {
		*request = *entry;
		mock->sequence++;
	}
	pthread_mutex_unlock(&mock->lock);
	return taken;
}

void mock_take(struct mock *mock, struct atomicq_ring_request *request)
{
	REQUIRE(eventually(mock_try_take(mock, request)));
}

/* The slots of a job, which its packets follow. */
static const struct atomicq_ring_slot *mock_slots(const struct mock *mock,
						  const struct atomicq_ring_request *request)
{
	if (request->flags & ATOMICQ_RING_INLINE)
		return (const void *)request->body;
	return (const void *)(mock->heap + request->body_offset);
}

/* Returns the old value. Buffers that are not staged read as zero. */
static uint32_t apply(struct mock *mock, const struct atomicq_ring_slot *slot,
		      const struct atomicq_pkt_atomic *atomic)
{
	uint32_t *word, old;

	if (slot->kind != ATOMICQ_RING_SLOT_STAGED)
		return 0;
	REQUIRE(atomic->offset >= slot->start && atomic->offset - slot->start < slot->length);
	REQUIRE(slot->heap_offset + slot->length <= MOCK_SIZE - HEAP_OFFSET);
	word = (void *)(mock->heap + slot->heap_offset + (atomic->offset - slot->start));
	old = *word;
	if (atomic->op.op == ATOMICQ_OP_ADD)
		*word += atomic->operand[0].lo;
	else if (atomic->op.op == ATOMICQ_OP_MUL)
		*word *= atomic->operand[0].lo;
	return old;
}

void mock_execute(struct mock *mock, const struct atomicq_ring_request *request)
{
	const struct atomicq_ring_slot *slots = mock_slots(mock, request);
	struct atomicq_pkt_value *old = (void *)(mock->heap + request->olds_offset);
	const char *packets = (const char *)(slots + request->nr_slots);
	const struct atomicq_pkt_atomic *atomic;

	if (request->opcode != ATOMICQ_RING_RUN)
		return;
	for (uint64_t at = 0; at < request->size; at += atomic->header.size) {
		atomic = (const void *)(packets + at);
		REQUIRE(atomic->header.size);
		if (atomic->header.kind == ATOMICQ_PKT_ATOMIC)
			*old++ = (struct atomicq_pkt_value){
				.lo = apply(mock, &slots[atomic->slot - 1], atomic),
			};
	}
}

void mock_complete(struct mock *mock, const struct atomicq_ring_request *request,
		   const struct atomicq_ring_completion *completion)
{
	struct atomicq_ring_completion *entry =
		&mock->completions[request->stamp.sequence % MOCK_ENTRIES];
	size_t first = sizeof(entry->stamp.sequence);

	memcpy((char *)entry + first, (const char *)completion + first, sizeof(*entry) - first);
	store_release(entry->stamp.sequence, completion->stamp.sequence);
}

void mock_refuse(struct mock *mock, const struct atomicq_ring_request *request, int error)
{
	struct atomicq_ring_completion completion = { .stamp = request->stamp, .error = error };

	mock_complete(mock, request, &completion);
}

void mock_answer(struct mock *mock, const struct atomicq_ring_request *request)
{
	struct atomicq_ring_completion completion = { .stamp = request->stamp };

	mock_execute(mock, request);
	mock_complete(mock, request, &completion);
}

void gate_close(struct gate *gate)
{
	mock_start(&gate->mock);
	client_open(&gate->client);
	gate->buffer = host_buffer(&gate->client, PAGE);
	job_start(&gate->job, &gate->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &gate->buffer, 1);
	mock_take(&gate->mock, &gate->request);
}

void gate_hold(struct gate *gate, struct job *job)
{
	int sync_file = syncobj_export(&gate->client, job_syncobj(&gate->job));

	job_after(job, syncobj_import(job->client, sync_file), 0);
	close(sync_file);
}

void gate_open(struct gate *gate)
{
	mock_answer(&gate->mock, &gate->request);
	gate->mock.serving = true;
	REQUIRE(!job_wait(&gate->job));
}
