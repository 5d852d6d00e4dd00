/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The aperture: the memory that the module shares with an engine. It holds a
 * header, a ring of requests, a ring of completions and a staging heap. The
 * module sends requests and the engine serves them. docs/ring.md has the protocol.
 *
 * Each word has one writer. A word marked "release" is stored after everything
 * that it announces, and loaded before it. Neither side trusts the other: each
 * reads a word once and checks its own copy.
 */
#ifndef ATOMICQ_RING_H
#define ATOMICQ_RING_H

#include "packet.h"

#define ATOMICQ_RING_MAGIC	0x0071636d6f746100ULL
#define ATOMICQ_RING_VERSION	1

/* An engine changes its heartbeat at least this often, busy or not. */
#define ATOMICQ_RING_HEARTBEAT_MS	100

/* The most buffers that a job names, and the most that an engine holds. */
#define ATOMICQ_RING_MAX_SLOTS		1024
#define ATOMICQ_RING_MAX_BUFFERS	(1U << 20)

/* The engine computes on a GPU. Unknown capabilities are ignored. */
#define ATOMICQ_RING_CAP_GPU	0x1
/* The engine has a doorbell, and rings the module's. */
#define ATOMICQ_RING_CAP_DOORBELL	0x2

/* Behind ivshmem-doorbell the engine is this peer, and both sides use vector 0. */
#define ATOMICQ_RING_IVSHMEM_PEER	0

/*
 * Written by the engine, and changed only while its generation is 0. Offsets count
 * from the start of the aperture and are multiples of 4096. No two areas overlap.
 */
struct atomicq_ring_layout {
	__aligned_u64 magic;
	__u32 version;		/* keeps its place in every version */
	__u32 entries;		/* in each ring; a power of two */
	__aligned_u64 requests;
	__aligned_u64 completions;
	__aligned_u64 heap;
	__aligned_u64 heap_size;
	__aligned_u64 caps;
	__aligned_u64 reserved[9];
};

/**
 * struct atomicq_ring_engine - the words that the engine writes
 * @generation: release. Random and not 0 while an engine serves, else 0
 * @accepted: release. The module generation being served. Stored only once the
 *	jobs and buffers of every earlier one are gone for good
 * @heartbeat: see ATOMICQ_RING_HEARTBEAT_MS
 * @owner: for one engine to tell the next who it was; the module ignores it
 * @sleeping: 0 while the engine watches the ring. To sleep, it stores a number
 *	above all that it has used under this module generation, issues a full
 *	barrier, and looks for work once more. The other side rings once for each
 *	number, and forgets the last when a generation is accepted
 * @reserved: zero
 */
struct atomicq_ring_engine {
	__aligned_u64 generation;
	__aligned_u64 accepted;
	__aligned_u64 heartbeat;
	__aligned_u64 owner;
	__aligned_u64 sleeping;
	__aligned_u64 reserved[11];
};

/**
 * struct atomicq_ring_module - the words that the module writes
 * @generation: release. Random and not 0, and new whenever the module meets an
 *	engine or gives one up; 0 once it has left, and then nothing is served.
 *	Until the engine accepts it, the module writes nothing else in the aperture
 * @doorbell: equals @generation if the module uses the doorbells under it
 * @sleeping: as the engine's, for completions. Valid only with @doorbell
 * @reserved: zero
 */
struct atomicq_ring_module {
	__aligned_u64 generation;
	__aligned_u64 doorbell;
	__aligned_u64 sleeping;
	__aligned_u64 reserved[13];
};

struct atomicq_ring_header {
	struct atomicq_ring_layout layout;
	struct atomicq_ring_engine engine;
	struct atomicq_ring_module module;
};

/**
 * struct atomicq_ring_stamp - heads each request, and its completion
 * @sequence: release. The module generation plus 1 in the first request, and
 *	one more in each after it. The entry is @sequence modulo the ring's length
 * @module_generation: the one accepted
 * @engine_generation: that of the engine which accepted it
 */
struct atomicq_ring_stamp {
	__aligned_u64 sequence;
	__aligned_u64 module_generation;
	__aligned_u64 engine_generation;
};

enum atomicq_ring_slot_kind {
	ATOMICQ_RING_SLOT_STAGED = 1,	/* a window on a host buffer, in the heap */
	ATOMICQ_RING_SLOT_DEVICE,	/* a buffer that the engine holds */
	ATOMICQ_RING_SLOT_LOCAL,	/* the engine supplies it, zeroed */
};

/**
 * struct atomicq_ring_slot - one buffer of a job
 * @kind: enum atomicq_ring_slot_kind
 * @id: a device buffer's, else 0
 * @size: of the whole buffer
 * @start: the first byte of the window; a multiple of 16. Staged slots only
 * @length: of the window, which covers all that the job's commands reach
 * @heap_offset: where @start lies in the heap; a multiple of 16
 */
struct atomicq_ring_slot {
	__u32 kind;
	__u32 id;
	__aligned_u64 size;
	__aligned_u64 start;
	__aligned_u64 length;
	__aligned_u64 heap_offset;
};

enum atomicq_ring_opcode {
	ATOMICQ_RING_RUN = 1,	/* a job */
	ATOMICQ_RING_ALLOC,	/* make buffer @id, of @size zero bytes */
	ATOMICQ_RING_FREE,	/* forget buffer @id */
};

/* The job's body is in @body, not in the heap. */
#define ATOMICQ_RING_INLINE	0x1

/**
 * struct atomicq_ring_request - written by the module; served strictly in order
 * @stamp: publishes the rest, and the staged data
 * @opcode: enum atomicq_ring_opcode
 * @flags: ATOMICQ_RING_INLINE
 * @id: chosen by the module, below ATOMICQ_RING_MAX_BUFFERS
 * @nr_slots: of the job
 * @size: bytes of packets in the job, or bytes to allocate
 * @body_offset: where in the heap the body is, unless inline
 * @olds_offset: where in the heap the engine puts the single atomics' old
 *	values, a struct atomicq_pkt_value each; a multiple of 16
 * @body: struct atomicq_ring_slot[@nr_slots], then the packets
 */
struct atomicq_ring_request {
	struct atomicq_ring_stamp stamp;
	__u32 opcode;
	__u32 flags;
	__u32 id;
	__u32 nr_slots;
	__aligned_u64 size;
	__aligned_u64 body_offset;
	__aligned_u64 olds_offset;
	__aligned_u64 body[120];
};

/**
 * struct atomicq_ring_completion - written by the engine, one for each request
 * @stamp: the request's. Publishes the rest, and the job's writes to the heap
 * @error: 0, or a negative errno. After -ENOMEM, -EINVAL and -EOPNOTSUPP the
 *	engine's buffers are as they were. After any other, it is given up
 * @first_command: as in struct atomicq_pkt_status
 * @first_position: likewise
 * @skipped: likewise; a job that skips indices still completes with @error 0
 * @dropped: likewise
 * @reserved: zero
 */
struct atomicq_ring_completion {
	struct atomicq_ring_stamp stamp;
	__s32 error;
	__u32 first_command;
	__aligned_u64 first_position;
	__aligned_u64 skipped;
	__aligned_u64 dropped;
	__aligned_u64 reserved;
};

#endif /* ATOMICQ_RING_H */
