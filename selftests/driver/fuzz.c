// SPDX-License-Identifier: GPL-2.0-only
/*
 * Seeded ioctls: valid calls with a few words spoilt, from two threads on one
 * file, while the real engine comes and goes. Every error must be a documented one,
 * every job must end, and a bystander's memory must stay as it was.
 */
#include <inttypes.h>
#include <signal.h>

#include "lib/fixture.h"
#include "lib/quota.h"
#include "selftests/common/rng.h"

/* Handles and ids are small numbers, so the threads keep hitting each other's. */
#define HANDLES 12
/* The engine lives for the first quarter of so many calls. */
#define LAP 2000

struct tally {
	atomic_ullong calls, accepted, jobs, lends, loans;
};

struct fuzzer {
	pthread_t thread;
	struct client client; /* a copy */
	uint64_t seed, calls;
	struct tally *tally;
};

static _Thread_local struct rng rng;

/* A loan in its handshake keeps the real engine out, and so would a child that shared its file. */
static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;

static uint64_t odd_number(uint64_t was)
{
	const uint64_t choices[] = { 0,
				     rng_below(&rng, HANDLES),
				     rng_below(&rng, PAGE),
				     was + rng_below(&rng, 33) - 16,
				     was ^ 1ULL << rng_below(&rng, 64),
				     1ULL << rng_below(&rng, 64),
				     -rng_below(&rng, 33),
				     rng_next(&rng) };

	return RNG_PICK(&rng, choices);
}

/* One time in @odds, changes a field of 1, 4 or 8 bytes. */
static void spoil(void *memory, size_t size, unsigned int odds)
{
	static const size_t widths[] = { 1, 4, 8 };

	while (size && rng_one_in(&rng, odds)) {
		size_t width = RNG_PICK(&rng, widths);
		char *field = (char *)memory + rng_below(&rng, size / width) * width;
		uint64_t value = 0;

		memcpy(&value, field, width);
		value = odd_number(value);
		memcpy(field, &value, width);
	}
}

static bool documented(int err)
{
	static const int errors[] = { 0,      EINVAL, ENOENT,	  EFAULT,    E2BIG,  ENOSPC, EBUSY,
				      ENODEV, ENOMEM, EOPNOTSUPP, EOVERFLOW, EACCES, EBADF };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (err == -errors[i])
			return true;
	return false;
}

static int call(const struct client *client, unsigned long request, void *args, struct tally *tally)
{
	int err = try_ioctl(client->fd, request, args);

	if (!documented(err))
		TEST_FAIL("ioctl %#lx gave %d", request, err);
	tally->calls++;
	tally->accepted += !err;
	return err;
}

/* The first handle is the buffer for results, which stays. */
static struct buffer any_buffer(const struct client *client)
{
	struct drm_atomicq_bo_info info = { .handle = rng_between(&rng, 2, HANDLES) };

	try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_BO_INFO, &info);
	return (struct buffer){ info.handle, info.size };
}

static void any_op(struct atomicq_pkt_op *op)
{
	if (rng_one_in(&rng, 2))
		op->op = rng_below(&rng, ATOMICQ_OP_MAD + 1);
	if (rng_one_in(&rng, 3))
		op->type = rng_below(&rng, ATOMICQ_F32 + 1);
	if (rng_one_in(&rng, 6))
		op->scope = ATOMICQ_SCOPE_SYSTEM;
	op->order = rng_below(&rng, ATOMICQ_ORDER_SEQ_CST + 1);
	op->bounds = rng_below(&rng, ATOMICQ_BOUNDS_DROP + 1);
}

/* Turns the job's last packet into the longer form. Its indices are its sources too. */
static void add_source(struct job *job, struct atomicq_pkt_scatter *scatter)
{
	struct atomicq_pkt_sourced_scatter sourced = { *scatter, scatter->index[0],
						       rng_below(&rng, scatter->count + 2) };

	sourced.scatter.header.size = sizeof(sourced);
	job->args.packet_bytes -= sizeof(*scatter);
	JOB_ADD(job, sourced);
}

static void add_scatter(struct job *job, const struct buffer *a, const struct buffer *b)
{
	struct atomicq_pkt_scatter *scatter = job_count(job, a, rng_one_in(&rng, 4) ? NULL : b);
	struct atomicq_pkt_array *arrays[] = { &scatter->old, &scatter->mask,
					       &scatter->operand[0] };

	any_op(&scatter->op);
	scatter->op.mode = rng_below(&rng, ATOMICQ_MODE_EXACT);
	if (rng_one_in(&rng, 6))
		scatter->op =
			(struct atomicq_pkt_op){ ATOMICQ_OP_ADD, ATOMICQ_F32, ATOMICQ_MODE_EXACT };
	if (rng_one_in(&rng, 2)) {
		scatter->constant[0].lo = 0;
		*RNG_PICK(&rng, arrays) = (struct atomicq_pkt_array){
			.slot = job_local_slot(job, scatter->count * 4),
			.stride = 4,
		};
	}
	if (scatter->index[0].slot && rng_one_in(&rng, 3))
		scatter->index[0].index_type =
			rng_between(&rng, ATOMICQ_INDEX_U8, ATOMICQ_INDEX_I16);
	if (scatter->operand[0].slot && rng_one_in(&rng, 2))
		add_source(job, scatter);
}

static void add_command(struct job *job)
{
	struct buffer a = any_buffer(job->client), b = any_buffer(job->client);
	struct atomicq_pkt_fill *fill;

	switch (rng_below(&rng, 5)) {
	case 0:
		any_op(&job_atomic(job, ATOMICQ_OP_ADD, &a, rng_below(&rng, 16), 3)->op);
		break;
	case 1:
		job_copy(job, &a, &b);
		break;
	case 2:
		fill = JOB_ADD(job, packet_fill(job_slot(job, &a), 1 << rng_below(&rng, 5), 0));
		fill->size = rng_below(&rng, a.size / fill->width + 1) * fill->width;
		fill->value.lo = rng_below(&rng, 3);
		break;
	default:
		add_scatter(job, &a, &b);
	}
}

static void fuzz_submit(struct client *client, uint32_t timeline, struct tally *tally)
{
	static _Thread_local uint64_t point;
	struct job job;

	job_init(&job, client, rng_below(&rng, ATOMICQ_ENGINE_RING + 1));
	job.args.queue = rng_between(&rng, 1, 3);
	for (uint64_t n = rng_below(&rng, 3); n; n--)
		add_command(&job);
	if (point && rng_one_in(&rng, 2))
		job_after(&job, timeline, point);

	spoil(job.packets, job.args.packet_bytes, 4);
	spoil(job.slots, job.args.nr_slots * sizeof(job.slots[0]), 12);
	spoil(job.in, job.args.nr_in_syncs * sizeof(job.in[0]), 12);
	/* Pointers too, but for the one that the module writes through. */
	spoil(&job.args, offsetof(struct drm_atomicq_submit, refusal), 6);
	job.out[1] = (struct drm_atomicq_sync){ .handle = timeline, .point = point + 1 };
	job.args.out_syncs = user_pointer(job.out);
	job.args.nr_out_syncs = 2;
	if (!call(client, DRM_IOCTL_ATOMICQ_SUBMIT, &job.args, tally)) {
		tally->jobs++;
		if (++point % 8 == 0)
			REQUIRE(!try_syncobj_wait(client, timeline, point, WAIT_LIMIT_MS));
	}
	syncobj_destroy(client, job_syncobj(&job));
}

static void fuzz_object(struct client *client, struct tally *tally)
{
	struct drm_atomicq_bo_create create = { .size = rng_below(&rng, 2ULL * PAGE),
						.memory = rng_one_in(&rng, 4) };
	struct drm_gem_close handle = { .handle = rng_between(&rng, 2, SMALL_COUNT) };
	struct drm_atomicq_queue_destroy id = { .id = rng_between(&rng, 1, 4) };
	struct drm_atomicq_get_param param = { .param = odd_number(ATOMICQ_PARAM_MAX_JOBS) };
	struct drm_atomicq_bo_info info = { .handle = handle.handle };
	struct drm_atomicq_queue_create queue = {};

	switch (rng_below(&rng, 10)) {
	case 0 ... 3:
		spoil(&create, offsetof(struct drm_atomicq_bo_create, refusal), 4);
		call(client, DRM_IOCTL_ATOMICQ_BO_CREATE, &create, tally);
		break;
	case 4:
		call(client, DRM_IOCTL_GEM_CLOSE, &handle, tally);
		break;
	case 5 ... 6:
		spoil(&queue, offsetof(struct drm_atomicq_queue_create, refusal), 8);
		call(client, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &queue, tally);
		break;
	case 7:
		spoil(&id, sizeof(id), 4);
		call(client, DRM_IOCTL_ATOMICQ_QUEUE_DESTROY, &id, tally);
		break;
	case 8:
		spoil(&info, sizeof(info), 2);
		call(client, DRM_IOCTL_ATOMICQ_BO_INFO, &info, tally);
		break;
	default:
		call(client, DRM_IOCTL_ATOMICQ_GET_PARAM, &param, tally);
	}
}

/*
 * From a file of its own, since a loan lasts as long as its file. No engine serves the
 * memory, so a loan that is accepted ends in the middle of its handshake.
 */
static void fuzz_lend(struct tally *tally)
{
	struct client lender;
	struct drm_atomicq_aperture_notify notify = {};
	struct mock mock;

	mock_init(&mock);
	if (rng_one_in(&rng, 2))
		mock_add_doorbell(&mock);
	spoil(&notify, sizeof(notify), 4);
	lender.fd = mock.fd;
	spoil(&mock.header->layout, offsetof(struct atomicq_ring_layout, reserved), 3);
	spoil(&mock.header->engine, offsetof(struct atomicq_ring_engine, reserved), 6);
	spoil(&mock.lend, offsetof(struct drm_atomicq_aperture_lend, refusal), 3);

	pthread_mutex_lock(&lending);
	for (int i = rng_one_in(&rng, 4); i >= 0; i--) {
		tally->loans += !call(&lender, DRM_IOCTL_ATOMICQ_APERTURE_LEND, &mock.lend, tally);
		tally->lends++;
		call(&lender, DRM_IOCTL_ATOMICQ_APERTURE_NOTIFY, &notify, tally);
		spoil(mock.header, sizeof(*mock.header), 2);
	}
	REQUIRE(!close(mock.fd));
	REQUIRE(mock.doorbell < 0 || !close(mock.doorbell));
	pthread_mutex_unlock(&lending);
	REQUIRE(!munmap(mock.header, MOCK_SIZE));
}

static void *fuzz(void *argument)
{
	struct fuzzer *fuzzer = argument;
	uint32_t timeline = syncobj_create(&fuzzer->client);

	rng.state = fuzzer->seed;
	while (fuzzer->tally->calls < fuzzer->calls)
		if (rng_one_in(&rng, 24))
			fuzz_lend(fuzzer->tally);
		else if (rng_one_in(&rng, 3))
			fuzz_object(&fuzzer->client, fuzzer->tally);
		else
			fuzz_submit(&fuzzer->client, timeline, fuzzer->tally);
	return NULL;
}

static void close_everything(struct client *client)
{
	for (uint32_t n = 2; n <= 2 * SMALL_COUNT; n++) {
		try_ioctl(client->fd, DRM_IOCTL_GEM_CLOSE, &(struct drm_gem_close){ n });
		try_queue_destroy(client, n);
	}
	try_queue_destroy(client, client->queue);
	client->queue = queue_create(client);
}

static void await_calls(const struct tally *tally, uint64_t calls)
{
	for (uint64_t seen; (seen = tally->calls) < calls;)
		if (!eventually(tally->calls > seen))
			TEST_FAIL("stuck after %" PRIu64 " calls", seen);
}

CLIENT_FIXTURE(ioctls, engine_needs(), )

TEST_F_TIMEOUT(ioctls, seeded, LONG_TIMEOUT)
{
	const uint64_t calls = test_long() ? 100 * LAP : 3 * LAP;
	struct tally *tally = shared_memory(sizeof(*tally));
	struct headroom before;
	struct client fuzzed;
	struct fuzzer fuzzers[2];

	module_set("heartbeat_timeout_ms", SHORT_LOSS_MS);
	module_set("max_work", 1 << 16);
	quota_shrink();
	memset(self->buffer.words, 0x3c, PAGE);
	client_open(&fuzzed);
	before = quota_headroom(&fuzzed);
	engine_start();

	for (size_t i = 0; i < ARRAY_SIZE(fuzzers); i++) {
		fuzzers[i] = (struct fuzzer){ .client = fuzzed,
					      .seed = test_seed() + (i << 32),
					      .calls = calls,
					      .tally = tally };
		ASSERT_EQ(0, pthread_create(&fuzzers[i].thread, NULL, fuzz, &fuzzers[i]));
	}
	for (uint64_t next = LAP; next <= calls; next += LAP) {
		await_calls(tally, next - LAP * 3 / 4);
		engine_signal(SIGKILL);
		await_calls(tally, next);
		pthread_mutex_lock(&lending);
		engine_start();
		pthread_mutex_unlock(&lending);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fuzzers); i++)
		EXPECT_EQ(0, pthread_join(fuzzers[i].thread, NULL));
	TH_LOG("seed %" PRIu64 ": %llu calls, %llu accepted, %llu of them jobs", test_seed(),
	       tally->calls, tally->accepted, tally->jobs);
	TH_LOG("%llu were loans, of %llu offered", tally->loans, tally->lends);
	EXPECT_LT(calls / 20, atomic_load(&tally->jobs));
	EXPECT_LT(atomic_load(&tally->loans), atomic_load(&tally->lends));
	/* The module can take a lap to miss the host's engine, and refuses all loans until then. */
	EXPECT_TRUE(tally->loans || engine_on_host());

	close_everything(&fuzzed);
	EXPECT_TRUE(quota_returns_to(&fuzzed, before));
	EXPECT_TRUE(all_bytes(self->buffer.words, PAGE, 0x3c));
}

TEST_HARNESS_MAIN
