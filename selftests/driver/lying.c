// SPDX-License-Identifier: GPL-2.0-only
/*
 * An engine that breaks the protocol. It may spoil the bytes that a job writes,
 * and nothing else: every fence signals, and an honest engine can follow it.
 */
#include "lib/fixture.h"
#include "selftests/common/rng.h"

#define MAX_ERRNO 4095
#define SHORT_DEADLINE_MS 1000

CLIENT_FIXTURE(lying, NEED_FREE_RING | NEED_DEBUGFS, module_be_patient(); mock_start(&self->mock))

/* The engine does the work twice, which would show if its completion were believed. */
#define DISBELIEVES(test, spoil)                                                          \
	TEST_F(lying, test)                                                               \
	{                                                                                 \
		struct atomicq_ring_completion completion = {};                           \
		struct atomicq_ring_request request;                                      \
                                                                                          \
		job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, \
			  &self->buffer, 5);                                              \
		mock_take(&self->mock, &request);                                         \
		mock_execute(&self->mock, &request);                                      \
		mock_execute(&self->mock, &request);                                      \
		completion.stamp = request.stamp;                                         \
		spoil;                                                                    \
		mock_complete(&self->mock, &request, &completion);                        \
		EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);   \
		EXPECT_EQ(5, self->buffer.words[0]);                                      \
	}

DISBELIEVES(other_module_generation, completion.stamp.module_generation++)
DISBELIEVES(other_engine_generation, completion.stamp.engine_generation++)
DISBELIEVES(positive_error, completion.error = 1)
DISBELIEVES(error_that_is_no_errno, completion.error = INT32_MIN)
DISBELIEVES(command_that_does_not_exist, completion.skipped = completion.first_command = 1)
DISBELIEVES(fatal_error, completion.error = -EIO)

TEST_F(lying, sequence_of_the_next_lap_is_no_answer)
{
	struct atomicq_ring_request request;

	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 5);
	mock_take(&self->mock, &request);
	request.stamp.sequence += MOCK_ENTRIES;
	mock_answer(&self->mock, &request);
	EXPECT_TRUE(job_pending(&self->job));
	module_inject("lose_now", 1);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_F(lying, layout_changed_after_attaching)
{
	struct atomicq_ring_layout *layout = &self->mock.header->layout;

	layout->entries = 1U << 31;
	layout->requests = layout->completions = layout->heap = layout->heap_size = 1ULL << 40;
	self->mock.serving = true;
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 5);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);

	/* A new generation makes the module read it again. */
	mock_restart(&self->mock);
	ASSERT_TRUE(eventually(!ring_is(&self->client, ATOMICQ_RING_READY)));
	usleep(SHORT_LOSS_MS * 1000);
	EXPECT_FALSE(ring_is(&self->client, ATOMICQ_RING_READY));
}

/* The module must not read back what it wrote, to learn where to copy from or to. */
TEST_F(lying, request_rewritten)
{
	struct atomicq_ring_request request;

	job_start(&self->job, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 5);
	mock_take(&self->mock, &request);
	memset(self->mock.requests, 0x7f, MOCK_ENTRIES * sizeof(request));
	mock_answer(&self->mock, &request);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);
	EXPECT_TRUE(all_bytes(self->buffer.words + 1, PAGE - 4, 0));
}

static uint64_t garbage(struct rng *rng, uint64_t was)
{
	const uint64_t choices[] = { 0,
				     UINT64_MAX,
				     was + 1,
				     was - 1,
				     was * 2,
				     was + PAGE,
				     rng_next(rng),
				     -rng_below(rng, 200),
				     was ^ 1ULL << rng_below(rng, 64) };

	return RNG_PICK(rng, choices);
}

static void scribble(struct rng *rng, void *area, size_t size)
{
	volatile uint64_t *word = (uint64_t *)area + rng_below(rng, size / sizeof(*word));

	*word = garbage(rng, *word);
}

/* Small areas are hit as often as large ones, since the words that matter are few. */
static void scribble_anywhere(struct rng *rng, struct mock *mock)
{
	struct atomicq_ring_header *header = mock->header;

	switch (rng_below(rng, 8)) {
	case 0:
		return scribble(rng, &header->layout,
				offsetof(struct atomicq_ring_layout, reserved));
	case 1:
		return scribble(rng, &header->engine,
				offsetof(struct atomicq_ring_engine, reserved));
	case 2:
		return scribble(rng, &header->module,
				offsetof(struct atomicq_ring_module, reserved));
	case 3:
		return scribble(rng, mock->completions, MOCK_ENTRIES * sizeof(*mock->completions));
	case 4:
		return scribble(rng, mock->requests, MOCK_ENTRIES * sizeof(*mock->requests));
	case 5:
		return rng_fill(rng, mock->heap, PAGE);
	case 6:
		return scribble(rng, header, MOCK_SIZE);
	default:
		return rng_fill(rng, header, rng_one_in(rng, 8) ? MOCK_SIZE : 0);
	}
}

/* Jobs with a queue and a buffer each, and then a chain on a device buffer. */
#define ALONE 3
#define JOBS (ALONE + 3)

/* The requests that have been taken, and not yet answered. */
struct backlog {
	struct atomicq_ring_request requests[MOCK_ENTRIES];
	unsigned int count;
};

static unsigned int take_all(struct mock *mock, struct backlog *backlog)
{
	while (backlog->count < MOCK_ENTRIES &&
	       mock_try_take(mock, &backlog->requests[backlog->count]))
		backlog->count++;
	return backlog->count;
}

/* Answers some requests in any order, with garbage before, within and after. Counts the lies. */
static unsigned int misbehave(struct rng *rng, struct mock *mock, struct backlog *backlog)
{
	unsigned int lies = 1;

	while (take_all(mock, backlog) && !rng_one_in(rng, 4)) {
		struct atomicq_ring_request *request =
			&backlog->requests[rng_below(rng, backlog->count)];
		struct atomicq_ring_completion completion = { .stamp = request->stamp };

		if (rng_one_in(rng, 4)) {
			scribble(rng, &completion, sizeof(completion));
			lies++;
		}
		mock_complete(mock, request, &completion);
		*request = backlog->requests[--backlog->count];
	}
	scribble_anywhere(rng, mock);
	/* It claims to sleep, and rings, for no reason. */
	scribble(rng, &mock->header->engine.sleeping, sizeof(uint64_t));
	if (rng_one_in(rng, 2))
		REQUIRE(!try_mock_notify(mock));
	return lies;
}

static bool done(const struct job *job)
{
	return !try_syncobj_wait(job->client, job_syncobj(job), 0, 1);
}

/* Returns how many were accepted: all, unless a slow machine has lost the engine already. */
static size_t start_jobs(struct job *jobs, struct client *client, const uint32_t *queues,
			 const struct buffer *targets, const struct buffer *input)
{
	for (size_t i = 0; i < JOBS; i++) {
		size_t own = i < ALONE ? i : ALONE;
		int err;

		job_init(&jobs[i], client, ATOMICQ_ENGINE_AUTO);
		jobs[i].args.queue = queues[own];
		job_atomic(&jobs[i], ATOMICQ_OP_ADD, &targets[own], 1, 1);
		job_atomic(&jobs[i], ATOMICQ_OP_LOAD, input, 0, 0);
		jobs[i].args.flags = i % 4 == 3 ? DRM_ATOMICQ_SUBMIT_POLL : 0;
		err = try_submit(&jobs[i]);
		if (err == -ENODEV && own == ALONE)
			return i;
		REQUIRE(!err);
	}
	return JOBS;
}

TEST_F_TIMEOUT(lying, seeded_garbage, LONG_TIMEOUT)
{
	const unsigned int rounds = test_long() ? 3000 : 60;
	struct buffer input = host_buffer(&self->client, PAGE), targets[ALONE + 1];
	unsigned int lies = 0, believed = 0, full_rounds = 0;
	struct rng rng = { test_seed() };
	struct mock *mock = &self->mock;
	uint32_t queues[ALONE + 1];
	static struct job jobs[JOBS];

	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		queues[i] = queue_create(&self->client);
	for (size_t i = 0; i < ALONE; i++)
		targets[i] = host_buffer(&self->client, PAGE);

	/* Some lies leave a job to the timeouts. */
	module_set("heartbeat_timeout_ms", SHORT_LOSS_MS);
	module_set("deadline_ms", SHORT_DEADLINE_MS);
	for (unsigned int round = 0; round < rounds; round++) {
		struct backlog backlog = {};
		size_t count;

		mock->serving = true;
		targets[ALONE] = device_buffer(&self->client, PAGE);
		mock_stop_serving(mock);
		count = start_jobs(jobs, &self->client, queues, targets, &input);
		ASSERT_TRUE(eventually(take_all(mock, &backlog) == JOBS || done(&jobs[0])));
		full_rounds += backlog.count == JOBS;

		for (size_t i = 0; i < count; i++) {
			const struct job_record *record = jobs[i].record;

			ASSERT_TRUE(eventually(
				(lies += misbehave(&rng, mock, &backlog), done(&jobs[i]))));
			ASSERT_GE(0, job_finish(&jobs[i]));
			ASSERT_LE(-MAX_ERRNO, record->status.error);
			ASSERT_TRUE(
				all_bytes(&record->olds[2], sizeof(record->olds[2]), JOB_POISON));
			believed += record->status.engine == ATOMICQ_ENGINE_RING;
		}
		for (size_t i = 0; i < ALONE; i++) {
			targets[i].words[1] = 0;
			ASSERT_TRUE(all_bytes(targets[i].words, PAGE, 0)) TH_LOG("round %u", round);
		}
		ASSERT_TRUE(all_bytes(input.words, PAGE, 0)) TH_LOG("round %u", round);

		buffer_close(&self->client, &targets[ALONE]);
		mock_stop(mock);
		ASSERT_EQ(0, munmap(mock->header, MOCK_SIZE));
		mock_init(mock);
		if (round % 2)
			mock_add_doorbell(mock);
		ASSERT_EQ(0, try_mock_lend(mock));
		mock_attach(mock);
	}
	TH_LOG("seed %llu: %u lies around %zu jobs, of which the ring ended %u",
	       (unsigned long long)test_seed(), lies, rounds * ARRAY_SIZE(jobs), believed);
	TH_LOG("%u of %u rounds began with %u requests in flight", full_rounds, rounds, JOBS);
	EXPECT_LT(0, believed);
	EXPECT_LT(0, full_rounds);

	module_be_patient();
	ASSERT_TRUE(eventually(ring_is(&self->client, ATOMICQ_RING_READY)));
	mock->serving = true;
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_RING, ATOMICQ_OP_ADD, &self->buffer, 5);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_HARNESS_MAIN
