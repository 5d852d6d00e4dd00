// SPDX-License-Identifier: GPL-2.0-only
/* Where a job goes and why, and what the module puts in the ring for it. */
#include "lib/fixture.h"

CLIENT_FIXTURE(routing, NEED_FREE_RING, module_be_patient(); mock_start(&self->mock);
	       self->mock.serving = true)
CLIENT_FIXTURE(staging, NEED_FREE_RING, module_be_patient(); mock_start(&self->mock))

/* Adds 1 to the buffer's first word. */
static struct atomicq_pkt_atomic *init_add(struct job *job, struct client *client,
					   enum atomicq_engine engine, const struct buffer *buffer)
{
	job_init(job, client, engine);
	return job_atomic(job, ATOMICQ_OP_ADD, buffer, 0, 1);
}

#define INIT_ADD(engine) init_add(&self->job, &self->client, ATOMICQ_ENGINE_##engine, &self->buffer)

/* It runs there for that reason, and the counters say so. */
static void expect_route(struct __test_metadata *_metadata, FIXTURE_DATA(routing) * self,
			 enum atomicq_engine engine, enum atomicq_reason reason)
{
	int there = engine == ATOMICQ_ENGINE_CPU ? ATOMICQ_PARAM_JOBS_CPU : ATOMICQ_PARAM_JOBS_RING;
	int because = ATOMICQ_PARAM_JOBS_BY_REASON + reason;
	uint64_t jobs_there = client_param(&self->client, there);
	uint64_t jobs_because = client_param(&self->client, because);
	uint32_t before = self->buffer.words[0];

	job_submit(&self->job);
	EXPECT_RAN(&self->job, engine, reason);
	EXPECT_EQ(before + 1, self->buffer.words[0]);
	EXPECT_EQ(before, self->job.record->olds[0].lo);
	EXPECT_EQ(jobs_there + 1, client_param(&self->client, there));
	EXPECT_EQ(jobs_because + 1, client_param(&self->client, because));
}

#define EXPECT_ROUTE(engine, reason) \
	expect_route(_metadata, self, ATOMICQ_ENGINE_##engine, ATOMICQ_REASON_##reason)

#define EXPECT_REFUSED(error, words)                      \
	do {                                              \
		EXPECT_EQ(error, try_submit(&self->job)); \
		EXPECT_CAUSE(self->job.refusal, words);   \
	} while (0)

TEST_F(routing, ring_by_default)
{
	INIT_ADD(AUTO);
	EXPECT_ROUTE(RING, DEFAULT);
}

TEST_F(routing, demanded)
{
	INIT_ADD(RING);
	EXPECT_ROUTE(RING, DEMANDED);
	INIT_ADD(CPU);
	EXPECT_ROUTE(CPU, DEMANDED);
}

TEST_F(routing, system_scope)
{
	INIT_ADD(AUTO)->op.scope = ATOMICQ_SCOPE_SYSTEM;
	EXPECT_ROUTE(CPU, SYSTEM_SCOPE);
	INIT_ADD(RING)->op.scope = ATOMICQ_SCOPE_SYSTEM;
	EXPECT_REFUSED(-EOPNOTSUPP, "system scope");
}

TEST_F(routing, too_large)
{
	struct buffer large = host_buffer(&self->client, MOCK_SIZE);

	INIT_ADD(AUTO);
	job_count(&self->job, &large, NULL);
	EXPECT_ROUTE(CPU, TOO_LARGE);
	EXPECT_EQ(1, large.words[MOCK_SIZE / 4 - 1]);

	INIT_ADD(RING);
	job_count(&self->job, &large, NULL);
	EXPECT_REFUSED(-E2BIG, "too large");
}

TEST_F(routing, small_part_of_a_large_buffer)
{
	struct buffer large = host_buffer(&self->client, 4 * MOCK_SIZE);

	INIT_ADD(AUTO);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &large, MOCK_SIZE - 1, 9);
	EXPECT_ROUTE(RING, DEFAULT);
	EXPECT_EQ(9, large.words[MOCK_SIZE - 1]);
}

TEST_F(routing, engine_lost)
{
	mock_stop(&self->mock);
	INIT_ADD(AUTO);
	EXPECT_ROUTE(CPU, ENGINE_LOST);
	INIT_ADD(RING);
	EXPECT_REFUSED(-ENODEV, "lost");
}

TEST_F(routing, buffer_made_without_an_engine)
{
	struct buffer device;

	mock_stop(&self->mock);
	device = device_buffer(&self->client, PAGE);
	EXPECT_EQ(DRM_ATOMICQ_BO_CPU, buffer_info(&self->client, &device).flags);
	mock_start(&self->mock);

	INIT_ADD(AUTO);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	EXPECT_ROUTE(CPU, CPU_BUFFER);
	INIT_ADD(RING);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	EXPECT_REFUSED(-EOPNOTSUPP, "device buffer");
}

TEST_F(routing, buffer_of_the_engine)
{
	struct buffer device = device_buffer(&self->client, PAGE);

	EXPECT_EQ(0, buffer_info(&self->client, &device).flags);
	INIT_ADD(AUTO);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	EXPECT_ROUTE(RING, DEFAULT);
	INIT_ADD(CPU);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	EXPECT_REFUSED(-EOPNOTSUPP, "device buffer");
}

TEST_F(routing, buffer_of_an_engine_that_is_gone)
{
	struct buffer device = device_buffer(&self->client, PAGE);

	mock_stop(&self->mock);
	mock_start(&self->mock);
	INIT_ADD(AUTO);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	EXPECT_REFUSED(-ENODEV, "device buffers");
	EXPECT_EQ(0, self->buffer.words[0]);
}

static void restart_with_heap(struct mock *mock, const struct client *client, uint64_t size)
{
	mock->header->layout.heap_size = size;
	mock_restart(mock);
	REQUIRE(eventually(client_param(client, ATOMICQ_PARAM_STAGING_SIZE) == size));
}

/* They fit at submit. The job ahead of them grows until it has outlasted the change. */
TEST_F_TIMEOUT(routing, next_engine_has_a_smaller_heap, SLOW_TIMEOUT)
{
	struct buffer large = host_buffer(&self->client, MOCK_SIZE / 2);
	struct buffer zero = host_buffer(&self->client, 4);
	uint64_t heap_size = self->mock.header->layout.heap_size;
	struct job ahead, tied;

	for (uint64_t count = 1 << 21;; count *= 4) {
		ASSERT_GE(1 << 29, count);
		job_init(&ahead, &self->client, ATOMICQ_ENGINE_CPU);
		job_count_first(&ahead, &self->buffer, &zero, count);
		job_submit(&ahead);
		job_init(&tied, &self->client, ATOMICQ_ENGINE_RING);
		job_count(&tied, &large, NULL);
		job_submit(&tied);
		job_init(&self->job, &self->client, ATOMICQ_ENGINE_AUTO);
		job_count(&self->job, &large, NULL);
		job_submit(&self->job);

		restart_with_heap(&self->mock, &self->client, PAGE);
		if (try_syncobj_wait(&self->client, job_syncobj(&ahead), 0, 0))
			break;
		job_wait(&self->job);
		restart_with_heap(&self->mock, &self->client, heap_size);
	}
	EXPECT_FAILED(&tied, -E2BIG);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_TOO_LARGE);
}

/* More jobs than the ring has entries, and more bytes than its heap, all ready at once. */
TEST_F(routing, full_ring_makes_jobs_wait)
{
	static struct job jobs[3 * MOCK_ENTRIES];
	struct buffer buffers[ARRAY_SIZE(jobs)];

	self->mock.serving = false;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		buffers[i] =
			host_buffer(&self->client, i < 2 * MOCK_ENTRIES ? 4 : MOCK_SIZE / 3 & -4);
		init_add(&jobs[i], &self->client, ATOMICQ_ENGINE_AUTO, &buffers[i]);
		job_atomic(&jobs[i], ATOMICQ_OP_ADD, &buffers[i], buffers[i].size / 4 - 1, 0);
		jobs[i].args.queue = queue_create(&self->client);
		job_submit(&jobs[i]);
	}
	self->mock.serving = true;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		EXPECT_RAN(&jobs[i], ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
		EXPECT_EQ(1, buffers[i].words[0]);
	}
}

TEST_F(staging, small_jobs_are_inline_and_long_ones_are_not)
{
	struct atomicq_ring_request request;

	for (int count = 1; count <= JOB_MAX_ATOMICS; count += JOB_MAX_ATOMICS - 1) {
		self->buffer.words[0] = 0;
		job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
		for (int i = 0; i < count; i++)
			job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
		job_submit(&self->job);
		mock_take(&self->mock, &request);
		EXPECT_EQ(count == 1 ? ATOMICQ_RING_INLINE : 0, request.flags);
		EXPECT_EQ(self->job.args.packet_bytes, request.size);
		mock_answer(&self->mock, &request);
		EXPECT_EQ(0, job_wait(&self->job));
		EXPECT_EQ(count, self->buffer.words[0]);
		EXPECT_EQ(count - 1, self->job.record->olds[count - 1].lo);
	}
}

/* The window is wider than what the job writes, and the caller's neighbours lie in it. */
TEST_F(staging, only_what_the_job_writes_is_copied_back)
{
	struct buffer input = host_buffer(&self->client, PAGE);
	struct atomicq_ring_request request;
	uint32_t *words = self->buffer.words;

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 5, 1);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 50, 1);
	job_atomic(&self->job, ATOMICQ_OP_LOAD, &input, 0, 0);
	job_submit(&self->job);
	mock_take(&self->mock, &request);

	memset(self->mock.heap, 0xee, self->mock.header->layout.heap_size);
	mock_refuse(&self->mock, &request, 0);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(0xeeeeeeee, words[5]);
	EXPECT_EQ(0xeeeeeeee, words[50]);
	words[5] = words[50] = 0;
	EXPECT_TRUE(all_bytes(words, PAGE, 0));
	EXPECT_TRUE(all_bytes(input.words, PAGE, 0));
}

/*
 * The heap holds what other clients' jobs left. The mock passes over scatters, as an
 * engine does over gaps and masked rows, so each byte must come back as it went in.
 */
TEST_F(staging, nothing_stale_is_copied_back)
{
	struct buffer olds = host_buffer(&self->client, PAGE);

	self->mock.serving = true;
	/* With many, the module merges their ranges. */
	for (int count = 1; count <= 4; count += 3) {
		memset(self->mock.heap, 0xee, self->mock.header->layout.heap_size);
		job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
		for (int i = 0; i < count; i++) {
			struct atomicq_pkt_scatter *scatter =
				job_count(&self->job, &self->buffer, NULL);

			scatter->count = scatter->rows = PAGE / 16 - 1;
			scatter->target.offset = 4ULL * i;
			scatter->target.stride = 16;
			scatter->old = scatter->target;
			scatter->old.slot = job_slot(&self->job, &olds);
		}
		EXPECT_EQ(0, job_run(&self->job));
		EXPECT_TRUE(all_bytes(self->buffer.words, PAGE, 0));
		EXPECT_TRUE(all_bytes(olds.words, PAGE, 0));
	}
}

/* The newcomer's job is the only one without a buffer, which tells its request apart. */
TEST_F(staging, clients_take_turns)
{
	struct atomicq_ring_request request;
	struct client hog;
	struct job job;

	client_open(&hog);
	for (int i = 0; i < 2 * MOCK_ENTRIES; i++) {
		struct buffer target = host_buffer(&hog, 4);

		init_add(&job, &hog, ATOMICQ_ENGINE_RING, &target);
		job.args.queue = queue_create(&hog);
		job_submit(&job);
	}
	mock_take(&self->mock, &request);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_submit(&self->job);

	/* It waits for the requests on the ring, and at most one more. */
	for (int i = 0; i < MOCK_ENTRIES + 1 && request.nr_slots; i++) {
		mock_answer(&self->mock, &request);
		mock_take(&self->mock, &request);
	}
	EXPECT_EQ(0, request.nr_slots);
}

TEST_F(staging, outcome_reaches_the_status)
{
	const struct atomicq_pkt_status *status;
	struct atomicq_ring_request request;

	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	job_count(&self->job, &self->buffer, NULL);
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	mock_execute(&self->mock, &request);
	mock_complete(&self->mock, &request,
		      &(struct atomicq_ring_completion){ .stamp = request.stamp,
							 .first_command = 1,
							 .first_position = 2,
							 .skipped = 3,
							 .dropped = 4 });
	EXPECT_EQ(-ERANGE, job_wait(&self->job));
	status = &self->job.record->status;
	EXPECT_EQ(1, status->first_command);
	EXPECT_EQ(2, status->first_position);
	EXPECT_EQ(3, status->skipped);
	EXPECT_EQ(4, status->dropped);
	EXPECT_EQ(1, self->buffer.words[0]);
}

TEST_F(staging, engine_out_of_memory_for_a_job)
{
	struct atomicq_ring_request request;

	INIT_ADD(AUTO);
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	mock_execute(&self->mock, &request);
	mock_refuse(&self->mock, &request, -ENOMEM);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_TOO_LARGE);
	EXPECT_EQ(1, self->buffer.words[0]);
	EXPECT_TRUE(ring_is(&self->client, ATOMICQ_RING_READY));
}

TEST_F(staging, engine_lacks_what_a_job_needs)
{
	static const int errors[] = { -EOPNOTSUPP, -EINVAL };
	struct atomicq_ring_request request;

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		INIT_ADD(AUTO);
		job_submit(&self->job);
		mock_take(&self->mock, &request);
		mock_refuse(&self->mock, &request, errors[i]);
		EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_UNSUPPORTED);
		EXPECT_EQ(i + 1, self->buffer.words[0]);
	}
}

/* An engine of version 1.0 answers each of these with -EINVAL. Each adds 6 to one word. */
TEST_F(staging, engine_predates_mad_sources_and_narrow_indices)
{
	struct buffer input = host_buffer(&self->client, PAGE);
	struct atomicq_ring_request request;

	input.words[0] = 0x101;
	input.words[0x101] = 6;
	for (int i = 0; i < 4; i++) {
		static const uint32_t words[] = { 0, 0, 1, 0x101 };
		struct atomicq_pkt_sourced_scatter packet = { 0 };
		struct atomicq_pkt_scatter *s = &packet.scatter;
		struct atomicq_pkt_array array = { .stride = 4 };

		job_init(&self->job, &self->client, ATOMICQ_ENGINE_AUTO);
		*s = packet_count(job_slot(&self->job, &self->buffer), PAGE / 4, 0, 1);
		s->header.size = sizeof(packet);
		array.slot = job_slot(&self->job, &input);
		if (i == 0) {
			s->op.op = ATOMICQ_OP_MAD;
			s->constant[0].lo = 2;
			s->constant[1].lo = 3;
		} else if (i == 1) {
			s->constant[0].lo = 0;
			s->operand[0] = packet.source = array;
			packet.source_rows = PAGE / 4;
		} else {
			s->constant[0].lo = 6;
			s->index[0] = array;
			s->index[0].index_type = i == 2 ? ATOMICQ_INDEX_U8 : ATOMICQ_INDEX_I16;
		}
		JOB_ADD(&self->job, packet);
		job_submit(&self->job);
		mock_take(&self->mock, &request);
		mock_refuse(&self->mock, &request, -EINVAL);
		EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_UNSUPPORTED);
		EXPECT_EQ(6, self->buffer.words[words[i]]);
		self->buffer.words[words[i]] = 0;
	}
}

TEST_F(staging, declined_job_that_cannot_fall_back)
{
	static const int errors[] = { -ENOMEM, -EOPNOTSUPP, -EINVAL };
	struct atomicq_ring_request request;

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		INIT_ADD(RING);
		job_submit(&self->job);
		mock_take(&self->mock, &request);
		mock_execute(&self->mock, &request);
		mock_refuse(&self->mock, &request, errors[i]);
		EXPECT_FAILED(&self->job, errors[i]);
		EXPECT_TRUE(all_bytes(self->job.record->olds, sizeof(self->job.record->olds),
				      JOB_POISON));
	}
	EXPECT_EQ(0, self->buffer.words[0]);
	EXPECT_TRUE(ring_is(&self->client, ATOMICQ_RING_READY));
}

static pid_t create_in_child(const struct client *client)
{
	pid_t child = child_start();
	struct buffer device;
	int err;

	if (child)
		return child;
	err = try_buffer_create(client, ATOMICQ_MEMORY_DEVICE, 12345, &device);
	if (!err)
		buffer_close(client, &device);
	_exit(-err);
}

TEST_F(staging, device_buffer_is_made_and_freed)
{
	pid_t child = create_in_child(&self->client);
	struct atomicq_ring_request made, freed;

	mock_take(&self->mock, &made);
	EXPECT_EQ(ATOMICQ_RING_ALLOC, made.opcode);
	EXPECT_EQ(12345, made.size);
	mock_answer(&self->mock, &made);
	mock_take(&self->mock, &freed);
	EXPECT_EQ(ATOMICQ_RING_FREE, freed.opcode);
	EXPECT_EQ(made.id, freed.id);
	EXPECT_EQ(0, child_wait(child));
}

TEST_F(staging, engine_out_of_memory_for_a_buffer)
{
	pid_t child = create_in_child(&self->client);
	struct atomicq_ring_request request;

	mock_take(&self->mock, &request);
	mock_refuse(&self->mock, &request, -ENOMEM);
	EXPECT_EQ(ENOMEM, child_wait(child));
	EXPECT_TRUE(ring_is(&self->client, ATOMICQ_RING_READY));
}

/* Nobody has the buffer, so the engine must not be left holding it. */
TEST_F(staging, caller_killed_while_a_buffer_is_made)
{
	pid_t child = create_in_child(&self->client);
	struct atomicq_ring_request made, freed;

	mock_take(&self->mock, &made);
	child_kill(child);
	mock_answer(&self->mock, &made);
	mock_take(&self->mock, &freed);
	EXPECT_EQ(ATOMICQ_RING_FREE, freed.opcode);
	EXPECT_EQ(made.id, freed.id);
}

TEST_HARNESS_MAIN
