/* SPDX-License-Identifier: GPL-2.0-only */
/* Jobs made of raw packets, with a buffer of exactly the right size for each array. */
#ifndef SELFTESTS_CORE_JOBS_H
#define SELFTESTS_CORE_JOBS_H

#include "lib/executor.h"
#include "selftests/common/packets.h"
#include "selftests/core/lib/values.h"

#define JOB_MAX_COMMANDS 8

/* All zero is an empty job. */
struct job {
	u64 packets[JOB_MAX_COMMANDS * sizeof(struct atomicq_pkt_sourced_scatter) / sizeof(u64)];
	struct aq_slot slots[JOB_MAX_COMMANDS * AQ_MAX_SPANS];
	struct atomicq_pkt_value olds[JOB_MAX_COMMANDS];
	struct aq_job checked;
	struct aq_outcome outcome;
};

struct shape {
	struct atomicq_pkt_op op;
	u64 count;
	u64 row;
	u64 rows; /* on an image, the size of each axis */
	unsigned int axes; /* of an image, or 0 */
	unsigned int index_type;
	bool no_index;
	bool constant;
	bool source; /* if the first operand is an array */
	unsigned int source_type;
	u64 source_rows;
	bool weighted; /* the second operand has a step of 0 */
	bool old;
	bool mask;
	bool loose; /* random offsets and strides */
	u64 bad; /* one index in this many is out of range, and one source; 0 for none */
	u64 extreme; /* one value in this many is extreme; 0 for none */
};

/* Returns the slot of a new, zeroed buffer. */
u32 job_add_buffer(struct job *job, u64 size);
void *job_buffer(const struct job *job, u32 slot);
/* These return the job's own copy of the packet, which may still be changed. */
#define JOB_ADD(job, packet) PACKET_APPEND((job)->packets, (job)->checked.packet_bytes, packet)
struct atomicq_pkt_scatter *job_add_scatter(struct job *job, struct rng *rng,
					    const struct shape *shape);

/* Any op, type, mode and layout, with up to @count indices. */
struct shape shape_random(struct rng *rng, u64 count);

/* Points job->checked at the packets and slots, and has them pass aq_job_check(). */
const struct aq_job *job_check(struct job *job);
/* On the plain executor, @budget steps at a time. Returns how many calls that took. */
u64 job_run_plain(struct job *job, u64 budget);

void job_copy(struct job *to, const struct job *from);
/* What first differs between two copies that have run, or NULL. */
const char *job_difference(const struct job *a, const struct job *b);
void job_free(struct job *job);

#endif /* SELFTESTS_CORE_JOBS_H */
