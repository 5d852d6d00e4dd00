/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds a valid submit, which a test may then spoil. Every op is on u32 words. */
#ifndef SELFTESTS_DRIVER_JOB_H
#define SELFTESTS_DRIVER_JOB_H

#include "client.h"
#include "selftests/common/packets.h"

/* A client reuses a record after this many jobs. */
#define JOB_RECORDS 64
#define JOB_MAX_ATOMICS 29

/* Until the module writes it, a record is full of this. */
#define JOB_POISON 0xa5

struct job_record {
	struct atomicq_pkt_status status;
	struct atomicq_pkt_value olds[JOB_MAX_ATOMICS];
};

/* It points into itself, so it cannot be moved. */
struct job {
	struct client *client;
	struct drm_atomicq_submit args;
	struct drm_atomicq_refusal refusal;
	struct drm_atomicq_slot slots[8];
	struct drm_atomicq_sync in[4];
	struct drm_atomicq_sync out[4]; /* the first is a syncobj of the job's own */
	struct job_record *record;
	__aligned_u64 packets[512];
};

void job_init(struct job *job, struct client *client, enum atomicq_engine engine);
/* Each returns the slot's number. */
uint32_t job_slot(struct job *job, const struct buffer *buffer);
uint32_t job_local_slot(struct job *job, uint64_t size);
void job_after(struct job *job, uint32_t syncobj, uint64_t point);
void job_signals(struct job *job, uint32_t syncobj, uint64_t point);

/* These append a packet, and return the job's own copy of it. */
#define JOB_ADD(job, packet) PACKET_APPEND((job)->packets, (job)->args.packet_bytes, packet)
struct atomicq_pkt_atomic *job_atomic(struct job *job, enum atomicq_op op,
				      const struct buffer *buffer, uint64_t word, uint32_t value);
/* Adds 1 to the word of @target that each word of @indices names; with NULL, to every word. */
struct atomicq_pkt_scatter *job_count(struct job *job, const struct buffer *target,
				      const struct buffer *indices);
/* Adds 1 to the first word of @target, @count times. The first word of @zero must be 0. */
void job_count_first(struct job *job, const struct buffer *target, const struct buffer *zero,
		     uint64_t count);
struct atomicq_pkt_copy *job_copy(struct job *job, const struct buffer *dst,
				  const struct buffer *src);

int try_submit(struct job *job);
void job_submit(struct job *job);
/* Whether it is still unfinished after BRIEF_WAIT_MS. */
bool job_pending(const struct job *job);
/* Returns the status record's error. */
int job_wait(const struct job *job);
/* Waits, and frees its syncobj. */
int job_finish(struct job *job);
/* Returns the refusal, or else the job's error. */
int job_run(struct job *job);

/* Starts a job that applies @op and @value to the first word of @buffer. */
void job_start(struct job *job, struct client *client, enum atomicq_engine engine,
	       enum atomicq_op op, const struct buffer *buffer, uint32_t value);

static inline uint32_t job_syncobj(const struct job *job)
{
	return job->out[0].handle;
}

#endif /* SELFTESTS_DRIVER_JOB_H */
