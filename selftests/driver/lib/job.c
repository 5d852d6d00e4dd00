// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>

#include "job.h"

#define WORD sizeof(uint32_t)
#define HAS_ROOM(array, used) ((used) < sizeof(array) / sizeof((array)[0]))

void job_init(struct job *job, struct client *client, enum atomicq_engine engine)
{
	unsigned int record = client->nr_jobs++ % JOB_RECORDS;
	uint64_t offset = record * sizeof(struct job_record);

	memset(job, 0, offsetof(struct job, packets));
	job->client = client;
	job->record = (struct job_record *)client->results.words + record;
	memset(job->record, JOB_POISON, sizeof(*job->record));
	job->args = (struct drm_atomicq_submit){
		.queue = client->queue,
		.engine = engine,
		.packets = user_pointer(job->packets),
		.slots = user_pointer(job->slots),
		.in_syncs = user_pointer(job->in),
		.out_syncs = user_pointer(job->out),
		.results = client->results.handle,
		.status_offset = offset,
		.olds_offset = offset + offsetof(struct job_record, olds),
		.status_size = sizeof(job->record->status),
		.refusal = user_pointer(&job->refusal),
	};
	job_signals(job, syncobj_create(client), 0);
}

static uint32_t add_slot(struct job *job, struct drm_atomicq_slot slot)
{
	REQUIRE(HAS_ROOM(job->slots, job->args.nr_slots));
	job->slots[job->args.nr_slots] = slot;
	return ++job->args.nr_slots;
}

uint32_t job_slot(struct job *job, const struct buffer *buffer)
{
	for (uint32_t i = 0; i < job->args.nr_slots; i++)
		if (job->slots[i].handle == buffer->handle)
			return i + 1;
	return add_slot(job, (struct drm_atomicq_slot){ .handle = buffer->handle });
}

uint32_t job_local_slot(struct job *job, uint64_t size)
{
	return add_slot(job,
			(struct drm_atomicq_slot){ .flags = DRM_ATOMICQ_SLOT_LOCAL, .size = size });
}

void job_after(struct job *job, uint32_t syncobj, uint64_t point)
{
	REQUIRE(HAS_ROOM(job->in, job->args.nr_in_syncs));
	job->in[job->args.nr_in_syncs++] =
		(struct drm_atomicq_sync){ .handle = syncobj, .point = point };
}

void job_signals(struct job *job, uint32_t syncobj, uint64_t point)
{
	REQUIRE(HAS_ROOM(job->out, job->args.nr_out_syncs));
	job->out[job->args.nr_out_syncs++] =
		(struct drm_atomicq_sync){ .handle = syncobj, .point = point };
}

struct atomicq_pkt_atomic *job_atomic(struct job *job, enum atomicq_op op,
				      const struct buffer *buffer, uint64_t word, uint32_t value)
{
	return JOB_ADD(job, packet_atomic(op, job_slot(job, buffer), word * WORD, value));
}

struct atomicq_pkt_scatter *job_count(struct job *job, const struct buffer *target,
				      const struct buffer *indices)
{
	uint32_t slot = job_slot(job, target), index = indices ? job_slot(job, indices) : 0;
	uint64_t count = (indices ? indices : target)->size / WORD;

	return JOB_ADD(job, packet_count(slot, target->size / WORD, index, count));
}

void job_count_first(struct job *job, const struct buffer *target, const struct buffer *zero,
		     uint64_t count)
{
	struct atomicq_pkt_scatter *scatter = job_count(job, target, zero);

	scatter->count = count;
	scatter->index[0].stride = 0;
}

struct atomicq_pkt_copy *job_copy(struct job *job, const struct buffer *dst,
				  const struct buffer *src)
{
	uint64_t size = dst->size < src->size ? dst->size : src->size;
	uint32_t to = job_slot(job, dst), from = job_slot(job, src);

	return JOB_ADD(job, packet_copy(to, from, size));
}

int try_submit(struct job *job)
{
	return try_ioctl(job->client->fd, DRM_IOCTL_ATOMICQ_SUBMIT, &job->args);
}

void job_submit(struct job *job)
{
	REQUIRE(!try_submit(job));
}

bool job_pending(const struct job *job)
{
	return try_syncobj_wait(job->client, job_syncobj(job), 0, BRIEF_WAIT_MS) == -ETIME;
}

int job_wait(const struct job *job)
{
	REQUIRE(!try_syncobj_wait(job->client, job_syncobj(job), 0, WAIT_LIMIT_MS));
	return job->record->status.error;
}

int job_finish(struct job *job)
{
	int err = job_wait(job);

	syncobj_destroy(job->client, job_syncobj(job));
	return err;
}

int job_run(struct job *job)
{
	int err = try_submit(job);

	return err ? err : job_finish(job);
}

void job_start(struct job *job, struct client *client, enum atomicq_engine engine,
	       enum atomicq_op op, const struct buffer *buffer, uint32_t value)
{
	job_init(job, client, engine);
	job_atomic(job, op, buffer, 0, value);
	job_submit(job);
}
