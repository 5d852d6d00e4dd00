/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The ioctls of the DRM driver named "atomicq". Closing, mapping and sharing
 * buffers, and everything about syncobjs, are DRM's own ioctls.
 *
 * Unknown flags and non-zero padding give EINVAL. An ioctl's struct grows at the
 * end, and zero there keeps the old behaviour. What it points to never changes
 * size without a flag to say so. docs/ioctls.md lists every error.
 */
#ifndef ATOMICQ_IOCTL_H
#define ATOMICQ_IOCTL_H

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include <libdrm/drm.h>
#endif

#include "packet.h"

#define DRM_ATOMICQ_NAME	"atomicq"
#define DRM_ATOMICQ_MAJOR	1 /* changes only if the interface breaks */
#define DRM_ATOMICQ_MINOR	1

#define DRM_ATOMICQ_NO_COMMAND	0xffffffffU

/* Why an ioctl said no. Written where the caller points, and only on failure. */
struct drm_atomicq_refusal {
	__u32 command;	/* counted from 0, or DRM_ATOMICQ_NO_COMMAND */
	char cause[124]; /* terminated; for people, not for parsing */
};

struct drm_atomicq_get_param {
	__u32 param;	/* enum atomicq_param */
	__u32 pad;
	__aligned_u64 value; /* out */
};

/* A device buffer that the CPU engine serves, even if an engine is attached. */
#define DRM_ATOMICQ_BO_CPU	0x1

/**
 * struct drm_atomicq_bo_create - make a zeroed buffer
 * @size: in bytes; may be 0. Jobs are held to it exactly
 * @memory: ATOMICQ_MEMORY_HOST or ATOMICQ_MEMORY_DEVICE
 * @flags: DRM_ATOMICQ_BO_CPU, for a device buffer
 * @refusal: pointer to a struct drm_atomicq_refusal, or 0
 * @handle: out: a GEM handle
 * @pad: zero
 */
struct drm_atomicq_bo_create {
	__aligned_u64 size;
	__u32 memory;
	__u32 flags;
	__aligned_u64 refusal;
	__u32 handle;
	__u32 pad;
};

/* Everything after @pad is out. */
struct drm_atomicq_bo_info {
	__u32 handle;
	__u32 pad;
	__u32 memory;	/* enum atomicq_memory */
	__u32 flags;	/* DRM_ATOMICQ_BO_CPU: a device buffer that no engine holds */
	__aligned_u64 size;
	__aligned_u64 mmap_offset; /* 0 for a device buffer */
};

/* The caller knows ATOMICQ_REASON_UNSUPPORTED and _SPARSE. Otherwise both read as _TOO_LARGE. */
#define DRM_ATOMICQ_QUEUE_MORE_REASONS	0x1

struct drm_atomicq_queue_create {
	__u32 flags;	/* DRM_ATOMICQ_QUEUE_MORE_REASONS */
	__u32 id;	/* out */
	__aligned_u64 refusal;
};

/* Cancels the queue's jobs that have not started, and waits for none. */
struct drm_atomicq_queue_destroy {
	__u32 id;
	__u32 pad;
};

/* Memory of the job's own, zero at its start. */
#define DRM_ATOMICQ_SLOT_LOCAL	0x1

/* No buffer may fill two slots of one job. */
struct drm_atomicq_slot {
	__u32 handle;	/* 0 for a local slot */
	__u32 flags;
	__aligned_u64 size; /* of a local slot, else 0 */
};

struct drm_atomicq_sync {
	__u32 handle;	/* a syncobj */
	__u32 pad;
	__aligned_u64 point; /* on a timeline, or 0 */
};

/* With the client's job limit reached, fail with EBUSY instead of waiting. */
#define DRM_ATOMICQ_SUBMIT_NONBLOCK	0x1
/* The caller will wait for the job next, so the call may spin a little for its end. Since 1.1. */
#define DRM_ATOMICQ_SUBMIT_POLL		0x2

/**
 * struct drm_atomicq_submit - queue a job: all of it, or nothing
 * @queue: from DRM_IOCTL_ATOMICQ_QUEUE_CREATE
 * @flags: DRM_ATOMICQ_SUBMIT_*
 * @engine: ATOMICQ_ENGINE_AUTO, _CPU or _RING
 * @packet_bytes: the length of @packets; may be 0
 * @packets: pointer to the commands
 * @slots: pointer to struct drm_atomicq_slot[@nr_slots]; the first is slot 1
 * @in_syncs: pointer to struct drm_atomicq_sync[@nr_in_syncs]: wait for these
 * @out_syncs: pointer to struct drm_atomicq_sync[@nr_out_syncs]: signal these
 * @nr_slots: see @slots
 * @nr_in_syncs: see @in_syncs
 * @nr_out_syncs: see @out_syncs
 * @results: a host buffer for the status and the old values, or 0 for neither.
 *	Jobs do not wait for each other on account of it
 * @status_offset: where in @results the struct atomicq_pkt_status goes
 * @olds_offset: where in @results the single atomics' old values go, in order,
 *	a struct atomicq_pkt_value each. Both offsets are multiples of 8
 * @status_size: the room at @status_offset; at least 8
 * @pad: zero
 * @refusal: pointer to a struct drm_atomicq_refusal, or 0
 *
 * The results are written before the job's fence signals.
 */
struct drm_atomicq_submit {
	__u32 queue;
	__u32 flags;
	__u32 engine;
	__u32 packet_bytes;
	__aligned_u64 packets;
	__aligned_u64 slots;
	__aligned_u64 in_syncs;
	__aligned_u64 out_syncs;
	__u32 nr_slots;
	__u32 nr_in_syncs;
	__u32 nr_out_syncs;
	__u32 results;
	__aligned_u64 status_offset;
	__aligned_u64 olds_offset;
	__u32 status_size;
	__u32 pad;
	__aligned_u64 refusal;
};

/* The caller has a doorbell. */
#define DRM_ATOMICQ_LEND_DOORBELL	0x1

/**
 * struct drm_atomicq_aperture_lend - make the caller's memory the ring's aperture
 * @address: page-aligned, and already laid out as <atomicq/ring.h> says
 * @size: a multiple of the page size
 * @flags: DRM_ATOMICQ_LEND_DOORBELL, or zero
 * @pad: zero, without that flag
 * @doorbell: with it, an eventfd that the module signals to wake the engine. The
 *	engine wakes the module with DRM_IOCTL_ATOMICQ_APERTURE_NOTIFY
 * @refusal: pointer to a struct drm_atomicq_refusal, or 0
 *
 * Needs CAP_SYS_ADMIN. The pages stay pinned until this file is closed. While
 * another engine is alive, this gives EBUSY.
 */
struct drm_atomicq_aperture_lend {
	__aligned_u64 address;
	__aligned_u64 size;
	__u32 flags;
	union {
		__u32 pad;
		__s32 doorbell;
	};
	__aligned_u64 refusal;
};

struct drm_atomicq_aperture_notify {
	__u32 flags;	/* zero */
	__u32 pad;
};

#define DRM_ATOMICQ_GET_PARAM		0x00
#define DRM_ATOMICQ_BO_CREATE		0x01
#define DRM_ATOMICQ_BO_INFO		0x02
#define DRM_ATOMICQ_QUEUE_CREATE	0x03
#define DRM_ATOMICQ_QUEUE_DESTROY	0x04
#define DRM_ATOMICQ_SUBMIT		0x05
#define DRM_ATOMICQ_APERTURE_LEND	0x06
#define DRM_ATOMICQ_APERTURE_NOTIFY	0x07

#define DRM_IOCTL_ATOMICQ_GET_PARAM \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ATOMICQ_GET_PARAM, struct drm_atomicq_get_param)
#define DRM_IOCTL_ATOMICQ_BO_CREATE \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ATOMICQ_BO_CREATE, struct drm_atomicq_bo_create)
#define DRM_IOCTL_ATOMICQ_BO_INFO \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ATOMICQ_BO_INFO, struct drm_atomicq_bo_info)
#define DRM_IOCTL_ATOMICQ_QUEUE_CREATE \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ATOMICQ_QUEUE_CREATE, struct drm_atomicq_queue_create)
#define DRM_IOCTL_ATOMICQ_QUEUE_DESTROY \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ATOMICQ_QUEUE_DESTROY, struct drm_atomicq_queue_destroy)
#define DRM_IOCTL_ATOMICQ_SUBMIT \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ATOMICQ_SUBMIT, struct drm_atomicq_submit)
#define DRM_IOCTL_ATOMICQ_APERTURE_LEND \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ATOMICQ_APERTURE_LEND, struct drm_atomicq_aperture_lend)
#define DRM_IOCTL_ATOMICQ_APERTURE_NOTIFY \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ATOMICQ_APERTURE_NOTIFY, struct drm_atomicq_aperture_notify)

#endif /* ATOMICQ_IOCTL_H */
