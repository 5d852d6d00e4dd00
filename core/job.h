/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A job as every engine sees it, and the check that each one passes first. */
#ifndef AQ_CORE_JOB_H
#define AQ_CORE_JOB_H

#include <atomicq/packet.h>

#include "arrays.h"
#include "outcome.h"

AQ_BEGIN_C

/* Bits, so that a job can say which kinds it names. */
enum aq_memory {
	AQ_MEM_HOST	= 0x01,	/* the caller's CPU threads and the engine both reach it */
	AQ_MEM_PAGEABLE	= 0x02,	/* likewise, but a GPU cannot address it */
	AQ_MEM_CPU	= 0x04,	/* a device buffer that the CPU serves */
	AQ_MEM_ENGINE	= 0x08,	/* a device buffer that only its engine reaches */
	AQ_MEM_MANAGED	= 0x10,	/* an engine's, though CPU threads can fault it in */
	AQ_MEM_LOCAL	= 0x20,	/* the job's own; whoever runs the job supplies it */
};

/**
 * struct aq_slot - one buffer of a job
 * @base: the address of its byte 0 where the job runs, or 0 while it has none
 * @size: in bytes
 * @memory: its kind
 * @read_only: no command may write it
 * @written: set by the check: some command writes it
 * @start: set by the check: the first byte that a command reaches
 * @end: set by the check: one past the last; 0 if none is reached
 *
 * Slots with a @base may overlap, and the check allows for it. A slot with
 * none is taken to be aligned, and apart from all others.
 */
struct aq_slot {
	u64 base;
	u64 size;
	enum aq_memory memory;
	bool read_only;
	bool written;
	u64 start;
	u64 end;
};

/* What the check learns about a job's commands. */
struct aq_summary {
	u32 nr_commands;
	u32 nr_atomics;		/* each yields an old value */
	u64 work;		/* in the units of ATOMICQ_PARAM_MAX_WORK */
	u64 exact_count;	/* the most indices in an exact scatter */
	u32 memories;		/* the kinds of memory that commands name */
	u32 system_memories;	/* the kinds that are targets at system scope */
	bool system_b128;
	bool sourced;		/* a scatter has a source */
};

struct aq_job {
	const void *packets;	/* a private copy, aligned to 8 bytes */
	size_t packet_bytes;
	struct aq_slot *slots;	/* slot n is slots[n - 1] */
	u32 nr_slots;
	struct aq_summary summary;
};

struct aq_refusal {
	u32 command;
	const char *subject;	/* the part at fault, such as "index array", or NULL */
	const char *cause;
};

/*
 * Checks one packet, which may fill @room bytes, against @job's slots. If it is
 * good, it is counted in the summary and the slots; if not, nothing changes.
 * Returns 0, -EINVAL, -EOVERFLOW, or -E2BIG past a limit such as @max_work.
 */
int aq_packet_check(struct aq_job *job, const void *packet, size_t room, u64 max_work,
		    struct aq_refusal *refusal);

/* Starts the summary and the slots' findings afresh, and checks every packet. */
int aq_job_check(struct aq_job *job, u64 max_work, struct aq_refusal *refusal);

/* These two walk packets that have passed. */
static inline const struct atomicq_pkt_header *
aq_packet_next(const struct atomicq_pkt_header *packet)
{
	return (const struct atomicq_pkt_header *)((const u8 *)packet + packet->size);
}

static inline bool aq_packet_within(const struct aq_job *job,
				    const struct atomicq_pkt_header *packet)
{
	return aq_address(packet) - aq_address(job->packets) < job->packet_bytes;
}

#define aq_for_each_packet(packet, job)							\
	for (const struct atomicq_pkt_header *packet =					\
		     (const struct atomicq_pkt_header *)(job)->packets;			\
	     aq_packet_within(job, packet); packet = aq_packet_next(packet))

/* Bytes of one slot that a command reaches, the gaps between strides included. */
struct aq_span {
	u32 slot;
	bool written;
	u64 start;
	u64 size;
};

/* A scatter's target, and its other arrays. */
#define AQ_MAX_SPANS (1 + AQ_NR_ARRAYS)

/* Lists what a checked packet reaches, and returns how many spans. None is empty. */
unsigned int aq_packet_spans(const struct aq_job *job, const struct atomicq_pkt_header *packet,
			     struct aq_span spans[AQ_MAX_SPANS]);

AQ_END_C

#endif /* AQ_CORE_JOB_H */
