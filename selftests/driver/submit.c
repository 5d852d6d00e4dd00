// SPDX-License-Identifier: GPL-2.0-only
/* What submit refuses, and what it reports. */
#include "lib/fixture.h"

#define WHOLE_JOB DRM_ATOMICQ_NO_COMMAND
#define UNKNOWN_HANDLE 1000

/* Two commands, a local slot and a fence to wait for, so that there is a part to spoil. */
static void prepare(struct job *job, struct client *client, const struct buffer *buffer)
{
	struct drm_syncobj_create signalled = { .flags = DRM_SYNCOBJ_CREATE_SIGNALED };

	REQUIRE(!try_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_CREATE, &signalled));
	job_init(job, client, ATOMICQ_ENGINE_CPU);
	job_atomic(job, ATOMICQ_OP_ADD, buffer, 0, 5);
	job_atomic(job, ATOMICQ_OP_MUL, buffer, 0, 3);
	job_local_slot(job, 16);
	job_after(job, signalled.handle, 0);
	job_signals(job, syncobj_create(client), 0);
}

CLIENT_FIXTURE(submit, 0, prepare(&self->job, &self->client, &self->buffer))

static struct atomicq_pkt_atomic *second(struct job *job)
{
	return (struct atomicq_pkt_atomic *)job->packets + 1;
}

static void expect_refusal(struct __test_metadata *_metadata, FIXTURE_DATA(submit) * self,
			   int error, uint32_t command)
{
	struct job *job = &self->job, later;

	ASSERT_EQ(-error, try_submit(job)) TH_LOG("the cause is \"%s\"", job->refusal.cause);
	if (error != EFAULT) {
		EXPECT_EQ(command, job->refusal.command);
		EXPECT_STRNE("", job->refusal.cause);
	}

	/* Had anything been queued, it would have run before this. */
	job_start(&later, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD, &self->buffer, 0);
	EXPECT_EQ(0, job_wait(&later));
	EXPECT_TRUE(all_bytes(self->buffer.words, PAGE, 0));
	EXPECT_TRUE(all_bytes(job->record, sizeof(*job->record), JOB_POISON));
	EXPECT_EQ(-EINVAL, try_syncobj_wait(&self->client, job_syncobj(job), 0, 0));
}

#define REJECTS(test, spoil, error, command)                     \
	TEST_F(submit, test)                                     \
	{                                                        \
		struct job *job = &self->job;                    \
                                                                 \
		spoil;                                           \
		expect_refusal(_metadata, self, error, command); \
	}

TEST_F(submit, unspoilt)
{
	struct job_record *record = self->job.record;

	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_DEMANDED);
	EXPECT_EQ(15, self->buffer.words[0]);
	EXPECT_EQ(sizeof(record->status), record->status.size);
	EXPECT_EQ(0, record->status.skipped | record->status.dropped | record->status.pad);
	EXPECT_TRUE(all_bytes(&record->olds[0], sizeof(record->olds[0]), 0));
	EXPECT_EQ(5, record->olds[1].lo);
	EXPECT_TRUE(all_bytes(&record->olds[2], sizeof(record->olds[2]), JOB_POISON));
}

REJECTS(padding, job->args.pad = 1, EINVAL, WHOLE_JOB)
REJECTS(unknown_flag, job->args.flags = DRM_ATOMICQ_SUBMIT_POLL << 1, EINVAL, WHOLE_JOB)
REJECTS(cuda_engine, job->args.engine = ATOMICQ_ENGINE_CUDA, EINVAL, WHOLE_JOB)
REJECTS(unknown_engine, job->args.engine = UINT32_MAX, EINVAL, WHOLE_JOB)
REJECTS(unknown_queue, job->args.queue = UNKNOWN_HANDLE, ENOENT, WHOLE_JOB)
REJECTS(destroyed_queue,
	try_queue_destroy(job->client, job->args.queue = queue_create(job->client)), ENOENT,
	WHOLE_JOB)

REJECTS(unreadable_packets, job->args.packets = user_pointer(forbidden_page()), EFAULT, WHOLE_JOB)
REJECTS(half_readable_packets, job->args.packets = user_pointer(forbidden_page()) - 8, EFAULT,
	WHOLE_JOB)
REJECTS(unreadable_slots, job->args.slots = user_pointer(forbidden_page()), EFAULT, WHOLE_JOB)
REJECTS(unreadable_in_syncs, job->args.in_syncs = 0, EFAULT, WHOLE_JOB)
REJECTS(unreadable_out_syncs, job->args.out_syncs = 0, EFAULT, WHOLE_JOB)

/* The refusal says which limit, and what it is. */
#define TOO_MANY(what, field, limit, words)                                             \
	TEST_F(submit, too_many_##what)                                                 \
	{                                                                               \
		uint32_t most = client_param(&self->client, ATOMICQ_PARAM_MAX_##limit); \
		char cause[64];                                                         \
                                                                                        \
		self->job.args.field = most + 1;                                        \
		expect_refusal(_metadata, self, E2BIG, WHOLE_JOB);                      \
		snprintf(cause, sizeof(cause), "limit of %u " words, most);             \
		EXPECT_CAUSE(self->job.refusal, cause);                                 \
	}

TOO_MANY(packet_bytes, packet_bytes, PACKET_BYTES, "bytes")
TOO_MANY(slots, nr_slots, SLOTS, "buffers")
TOO_MANY(in_syncs, nr_in_syncs, FENCES, "fences")
TOO_MANY(out_syncs, nr_out_syncs, FENCES, "fences")

REJECTS(slot_unknown_handle, job->slots[0].handle = UNKNOWN_HANDLE, ENOENT, WHOLE_JOB)
REJECTS(slot_without_handle, job->slots[0].handle = 0, ENOENT, WHOLE_JOB)
REJECTS(slot_unknown_flag, job->slots[0].flags = DRM_ATOMICQ_SLOT_LOCAL << 1, EINVAL, WHOLE_JOB)
REJECTS(slot_with_size, job->slots[0].size = PAGE, EINVAL, WHOLE_JOB)
REJECTS(slot_repeated, job->slots[1] = job->slots[0], EINVAL, WHOLE_JOB)
REJECTS(local_slot_with_handle, job->slots[1].handle = host_buffer(job->client, 16).handle, EINVAL,
	WHOLE_JOB)
REJECTS(local_slot_past_quota, job->slots[1].size = UINT64_MAX; second(job)->slot = 2;
	second(job)->offset = 1ULL << 62, ENOSPC, WHOLE_JOB)

REJECTS(in_sync_padding, job->in[0].pad = 1, EINVAL, WHOLE_JOB)
REJECTS(in_sync_unknown, job->in[0].handle = UNKNOWN_HANDLE, ENOENT, WHOLE_JOB)
REJECTS(in_sync_without_fence, job->in[0].handle = syncobj_create(job->client), EINVAL, WHOLE_JOB)
REJECTS(in_sync_point_not_submitted, job->in[0].point = 1, EINVAL, WHOLE_JOB)
REJECTS(out_sync_padding, job->out[1].pad = 1, EINVAL, WHOLE_JOB)
REJECTS(out_sync_unknown, job->out[1].handle = UNKNOWN_HANDLE, ENOENT, WHOLE_JOB)

REJECTS(results_unknown, job->args.results = UNKNOWN_HANDLE, ENOENT, WHOLE_JOB)
REJECTS(results_in_device_memory, job->args.results = device_buffer(job->client, PAGE).handle,
	EINVAL, WHOLE_JOB)
REJECTS(status_misaligned, job->args.status_offset += 4, EINVAL, WHOLE_JOB)
REJECTS(status_too_small, job->args.status_size = 4, EINVAL, WHOLE_JOB)
REJECTS(status_past_the_end, job->args.status_offset = job->client->results.size - 8, EINVAL,
	WHOLE_JOB)
REJECTS(status_offset_wraps, job->args.status_offset = -8, EINVAL, WHOLE_JOB)
REJECTS(status_without_results, job->args.results = 0, EINVAL, WHOLE_JOB)
REJECTS(olds_over_the_status, job->args.olds_offset -= 8, EINVAL, WHOLE_JOB)
REJECTS(olds_misaligned, job->args.olds_offset += 4, EINVAL, WHOLE_JOB)
REJECTS(olds_past_the_end, job->args.olds_offset = job->client->results.size - 24, EINVAL,
	WHOLE_JOB)
REJECTS(olds_offset_wraps, job->args.olds_offset = -16, EINVAL, WHOLE_JOB)

REJECTS(packet_cut_short, job->args.packet_bytes -= 8, EINVAL, 1)
REJECTS(packet_of_size_zero, second(job)->header.size = 0, EINVAL, 1)
REJECTS(packet_of_unknown_kind, second(job)->header.kind = ATOMICQ_PKT_FILL + 1, EINVAL, 1)
REJECTS(packet_with_unknown_field, second(job)->header.size += 8; job->args.packet_bytes += 8;
	job->packets[job->args.packet_bytes / 8 - 1] = 1, EINVAL, 1)
REJECTS(op_on_the_wrong_type, second(job)->op.op = ATOMICQ_OP_ADD_FTZ, EINVAL, 1)
REJECTS(slot_not_in_the_job, second(job)->slot = 3, EINVAL, 1)
REJECTS(element_misaligned, second(job)->offset = 2, EINVAL, 1)
REJECTS(element_past_the_end, second(job)->offset = PAGE, EINVAL, 1)
/* The rest of the page is there, but is not the job's. */
REJECTS(element_past_an_odd_size, struct buffer odd = host_buffer(job->client, 7);
	job_atomic(job, ATOMICQ_OP_ADD, &odd, 1, 1), EINVAL, 2)
REJECTS(size_that_overflows,
	struct atomicq_pkt_scatter *scatter = job_count(job, &self->buffer, NULL);
	scatter->row = 1ULL << 62, EOVERFLOW, 2)

TEST_F(submit, too_much_work)
{
	uint64_t limit = client_param(&self->client, ATOMICQ_PARAM_MAX_WORK);
	struct buffer zero = host_buffer(&self->client, 4);
	uint32_t command = 1;

	for (uint64_t work = 2; work <= limit; work += ATOMICQ_MAX_ELEMENTS, command++)
		job_count_first(&self->job, &self->buffer, &zero, ATOMICQ_MAX_ELEMENTS);
	expect_refusal(_metadata, self, E2BIG, command);
	EXPECT_CAUSE(self->job.refusal, "work");
}

TEST_F(submit, packet_of_a_newer_caller)
{
	struct job *job = &self->job;

	second(job)->header.size += 8;
	job->packets[job->args.packet_bytes / 8] = 0;
	job->args.packet_bytes += 8;
	job_atomic(job, ATOMICQ_OP_ADD, &self->buffer, 0, 1);
	EXPECT_EQ(0, job_run(job));
	EXPECT_EQ(16, self->buffer.words[0]);
}

TEST_F(submit, nothing_but_a_queue)
{
	struct drm_atomicq_submit args = { .queue = self->client.queue };

	EXPECT_EQ(0, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_SUBMIT, &args));
	EXPECT_EQ(0, job_run(&self->job));
}

TEST_F(submit, without_results)
{
	struct job *job = &self->job;

	job->args.results = 0;
	job->args.status_size = 0;
	job->args.olds_offset = 0;
	job_submit(job);
	job_wait(job);
	EXPECT_EQ(15, self->buffer.words[0]);
	EXPECT_TRUE(all_bytes(job->record, sizeof(*job->record), JOB_POISON));
}

TEST_F(submit, status_of_an_older_caller)
{
	struct atomicq_pkt_status *status = &self->job.record->status;

	self->job.args.status_size = 8;
	EXPECT_EQ(0, job_run(&self->job));
	EXPECT_EQ(8, status->size);
	EXPECT_TRUE(all_bytes((char *)status + 8, sizeof(*status) - 8, JOB_POISON));
}

TEST_F(submit, status_of_a_newer_caller)
{
	struct job_record *record = self->job.record;

	self->job.args.status_size += sizeof(record->olds[0]);
	self->job.args.olds_offset += sizeof(record->olds[0]);
	EXPECT_EQ(0, job_run(&self->job));
	EXPECT_EQ(sizeof(record->status), record->status.size);
	EXPECT_EQ(5, record->olds[2].lo);
}

TEST_F(submit, status_counts_bad_indices)
{
	struct buffer indices = host_buffer(&self->client, 4 * sizeof(uint32_t));
	struct job *job = &self->job;

	memcpy(indices.words, (uint32_t[]){ 1, PAGE / 4, 1, UINT32_MAX }, indices.size);
	job_count(job, &self->buffer, &indices)->op.bounds = ATOMICQ_BOUNDS_DROP;
	job_count(job, &self->buffer, &indices);
	job_count(job, &self->buffer, &indices);
	EXPECT_EQ(-ERANGE, job_run(job));
	EXPECT_EQ(ATOMICQ_ENGINE_CPU, job->record->status.engine);
	EXPECT_EQ(4, job->record->status.skipped);
	EXPECT_EQ(2, job->record->status.dropped);
	EXPECT_EQ(3, job->record->status.first_command);
	EXPECT_EQ(1, job->record->status.first_position);
	EXPECT_EQ(6, self->buffer.words[1]);
}

TEST_HARNESS_MAIN
