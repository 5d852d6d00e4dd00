// SPDX-License-Identifier: GPL-2.0-only
/* A guest that breaks the protocol can neither crash the engine nor reach outside its buffers. */
#include <stdatomic.h>

#include <kselftest_harness.h>

#include "lib/host.h"
#include "selftests/common/rng.h"

FIXTURE(guest)
{
	struct host host;
};

FIXTURE_SETUP(guest)
{
	host_open(&self->host);
}

FIXTURE_TEARDOWN(guest)
{
	host_close(&self->host);
}

/* The sample runs, and finds that nothing before it has touched its buffers. */
static void expect_untouched(struct __test_metadata *_metadata, struct host *host)
{
	struct atomicq_ring_request request;

	sample_request(&request);
	ASSERT_EQ(0, host_request(host, &request));
	EXPECT_EQ(0, host->olds[0].lo);
	EXPECT_EQ(0, host->olds[1].lo);
	EXPECT_EQ(4, host->window[1]);
}

#define REFUSES(test, spoil, error)                                       \
	TEST_F(guest, test)                                               \
	{                                                                 \
		struct atomicq_ring_request request;                      \
		struct sample *sample = sample_request(&request);         \
                                                                          \
		(void)sample;                                             \
		spoil;                                                    \
		EXPECT_EQ(-(error), host_request(&self->host, &request)); \
		expect_untouched(_metadata, &self->host);                 \
	}

#define HEAP_SIZE (self->host.guest.layout.heap_size)
#define STAGED (sample->slots[SAMPLE_STAGED - 1])
#define DEVICE (sample->slots[SAMPLE_DEVICE - 1])
#define LOCAL (sample->slots[SAMPLE_LOCAL - 1])
#define IN_HEAP_AT(offset) (request.flags = 0, request.body_offset = (offset))
#define ASK_FOR(what, buffer, bytes)              \
	(request = (struct atomicq_ring_request){ \
		 .opcode = (what), .id = (buffer), .size = (bytes) })

REFUSES(unknown_opcode, request.opcode = ATOMICQ_RING_FREE + 1, EOPNOTSUPP)
REFUSES(unknown_flag, request.flags |= ATOMICQ_RING_INLINE << 1, EINVAL)
REFUSES(too_many_slots, IN_HEAP_AT(0); request.nr_slots = ATOMICQ_RING_MAX_SLOTS + 1, EINVAL)
REFUSES(inline_body_too_long, request.size = sizeof(request.body), EINVAL)
REFUSES(body_size_wraps, request.size = -sizeof(sample->slots), EINVAL)
REFUSES(body_past_the_heap, IN_HEAP_AT(HEAP_SIZE - 8), EINVAL)
REFUSES(body_offset_wraps, IN_HEAP_AT(-8), EINVAL)
REFUSES(olds_past_the_heap, request.olds_offset = HEAP_SIZE - 32, EINVAL)
REFUSES(olds_before_the_heap, request.olds_offset = -48, EINVAL)
REFUSES(olds_misaligned, request.olds_offset = 8, EINVAL)

REFUSES(slot_of_unknown_kind, LOCAL.kind = 0, EINVAL)
REFUSES(window_past_the_heap, STAGED.heap_offset = HEAP_SIZE - 48, EINVAL)
REFUSES(window_before_the_heap, STAGED.heap_offset = -SAMPLE_WINDOW_SIZE, EINVAL)
REFUSES(window_length_wraps, STAGED.length = -16, EINVAL)
REFUSES(window_misaligned, STAGED.heap_offset += 4, EINVAL)
REFUSES(command_before_its_window, STAGED.start += 16, EINVAL)
REFUSES(command_past_its_window, STAGED.length -= 1, EINVAL)
REFUSES(target_wider_than_its_window, sample->scatter.rows = 1 << 20;
	memset(&sample->scatter.index[0], 0, sizeof(sample->scatter.index[0])), EINVAL)
REFUSES(device_buffer_unknown, DEVICE.id++, EINVAL)
REFUSES(device_buffer_id_too_high, DEVICE.id = UINT32_MAX, EINVAL)
REFUSES(device_buffer_size_overstated, DEVICE.size = 1 << 20, EINVAL)
REFUSES(command_past_a_device_buffer, sample->atomics[1].offset = SAMPLE_SIZE, EINVAL)
REFUSES(command_past_a_local_buffer, sample->atomics[2].offset = SAMPLE_SIZE, EINVAL)
REFUSES(local_buffer_past_the_limit, LOCAL.size = HOST_MAX_MEMORY, ENOMEM)
REFUSES(last_packet_malformed, sample->scatter.header.size = 0, EINVAL)

REFUSES(alloc_id_in_use, ASK_FOR(ATOMICQ_RING_ALLOC, SAMPLE_DEVICE_ID, 8), EINVAL)
REFUSES(alloc_id_too_high, ASK_FOR(ATOMICQ_RING_ALLOC, ATOMICQ_RING_MAX_BUFFERS, 8), EINVAL)
REFUSES(alloc_past_the_limit, ASK_FOR(ATOMICQ_RING_ALLOC, 1, HOST_MAX_MEMORY), ENOMEM)
REFUSES(alloc_size_wraps, ASK_FOR(ATOMICQ_RING_ALLOC, 1, UINT64_MAX), ENOMEM)
REFUSES(free_id_unknown, ASK_FOR(ATOMICQ_RING_FREE, 1, 0), EINVAL)
REFUSES(free_id_too_high, ASK_FOR(ATOMICQ_RING_FREE, UINT32_MAX, 0), EINVAL)

/* Keeps changing random words of an area, while the engine is reading it. */
struct meddler {
	pthread_t thread;
	atomic_bool stop;
	uint32_t *_Atomic words;
	size_t count;
	uint32_t below;
};

static __attribute__((no_sanitize("thread"))) void *meddle(void *argument)
{
	struct meddler *meddler = argument;
	struct rng rng = { test_seed() };

	while (!meddler->stop) {
		volatile uint32_t *word = meddler->words + rng_below(&rng, meddler->count);
		uint32_t was = *word;

		*word = rng_one_in(&rng, 2) ? rng_next(&rng) : rng_below(&rng, meddler->below);
		if (rng_one_in(&rng, 2))
			*word = was;
	}
	return NULL;
}

static void meddler_stop(struct meddler *meddler)
{
	meddler->stop = true;
	REQUIRE(!pthread_join(meddler->thread, NULL));
}

/* Large enough for the tuned paths, which may read an index more than once. */
TEST_F_TIMEOUT(guest, indices_change_under_a_job, 600)
{
	enum {
		COUNT = 1 << 18,
		ROWS = 1 << 10,
		INDICES = 8 * ROWS,
		OLDS = INDICES + 4 * COUNT
	};
	static const struct atomicq_pkt_op ops[] = {
		{ ATOMICQ_OP_ADD, ATOMICQ_U32, ATOMICQ_MODE_UNORDERED },
		{ ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_ORDERED },
		{ ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_EXACT },
		{ ATOMICQ_OP_EXCHANGE, ATOMICQ_U32, ATOMICQ_MODE_ORDERED },
	};
	struct host *host = &self->host;
	struct meddler meddler = { .words = host->window + INDICES / 4,
				   .count = COUNT,
				   .below = 2 * ROWS };
	struct atomicq_ring_request request;
	struct sample *sample = sample_request(&request);

	STAGED.length = OLDS + 4 * COUNT;
	sample->scatter.count = COUNT;
	sample->scatter.rows = ROWS;
	sample->scatter.index[0].offset = SAMPLE_START + INDICES;
	ASSERT_EQ(0, pthread_create(&meddler.thread, NULL, meddle, &meddler));
	for (size_t i = 0; i < (test_long() ? 4000 : 40); i++) {
		sample->scatter.op = ops[i % ARRAY_SIZE(ops)];
		sample->scatter.old = (struct atomicq_pkt_array){};
		if (sample->scatter.op.op == ATOMICQ_OP_EXCHANGE)
			sample->scatter.old = (struct atomicq_pkt_array){
				.slot = SAMPLE_STAGED, .offset = SAMPLE_START + OLDS, .stride = 4
			};
		ASSERT_EQ(0, host_request(host, &request));
	}
	meddler_stop(&meddler);

	/* What lies between the target and the indices. */
	for (int i = 1 + ROWS; i < INDICES / 4; i++)
		ASSERT_EQ(0, host->window[i]);
}

TEST_F_TIMEOUT(guest, request_changes_while_it_is_served, 600)
{
	const size_t first = offsetof(struct atomicq_ring_request, opcode);
	const size_t end = offsetof(struct atomicq_ring_request, body) +
			   offsetof(struct sample, scatter.count);
	struct host *host = &self->host;
	struct meddler meddler = { .words = host->window, .count = (end - first) / 4, .below = 8 };
	struct atomicq_ring_request request;
	unsigned int served = 0, refused = 0;

	sample_request(&request);
	ASSERT_EQ(0, pthread_create(&meddler.thread, NULL, meddle, &meddler));
	while (served + refused < (test_long() ? 200000 : 2000) || !refused) {
		int err;

		guest_send(&host->guest, &request);
		meddler.words = (uint32_t *)((char *)guest_entry(&host->guest) + first);
		err = host_wait(host, NULL);
		ASSERT_TRUE(!err || err == -EINVAL || err == -ENOMEM || err == -EOPNOTSUPP);
		served += !err;
		refused += !!err;
	}
	meddler_stop(&meddler);
	TH_LOG("%u served, %u refused", served, refused);
}

TEST_F(guest, garbage_everywhere)
{
	struct host *host = &self->host;
	struct atomicq_ring_header *header = host->aperture;
	struct atomicq_ring_layout layout = host->guest.layout;
	struct rng rng = { test_seed() };

	for (int i = 0; i < 100; i++) {
		rng_fill(&rng, host->aperture, layout.heap + 4096);
		usleep(1000);
	}

	/* The engine mends the header, so the next boot finds it. */
	header->engine.generation = 0;
	while (__atomic_load_n(&header->engine.generation, __ATOMIC_ACQUIRE) == 0 ||
	       memcmp(&header->layout, &layout, sizeof(layout)) != 0)
		usleep(1000);
	host_connect(host, 5000);
	memset(host->window, 0, SAMPLE_WINDOW_SIZE);
	ASSERT_EQ(0, host_alloc(host, SAMPLE_DEVICE_ID, SAMPLE_SIZE));
	expect_untouched(_metadata, host);
}

TEST_HARNESS_MAIN
