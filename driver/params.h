/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_PARAMS_H
#define ATOMICQ_PARAMS_H

#include <linux/ktime.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/sizes.h>

#include <atomicq/ring.h>

#define ATOMICQ_MAX_NODES		16
#define ATOMICQ_MAX_PACKET_BYTES	SZ_64M
#define ATOMICQ_MAX_SLOTS		ATOMICQ_RING_MAX_SLOTS
#define ATOMICQ_MAX_FENCES		1024

/* Moving this many bytes counts as one element of work. */
#define ATOMICQ_BYTES_PER_WORK		16

/* The module's parameters. Most can change at any moment: use atomicq_param(). */
struct atomicq_params {
	unsigned int nodes;
	unsigned int heartbeat_timeout_ms;
	unsigned int deadline_ms;
	unsigned int deadline_ns_per_work;
	unsigned int poll_us;
	unsigned int max_memory_mb;
	unsigned int max_buffers;
	unsigned int max_queues;
	unsigned int max_jobs;
	unsigned int max_work;
};

extern struct atomicq_params atomicq_params;

#define atomicq_param(name) ((u64)READ_ONCE(atomicq_params.name))

/* How long an engine may take over this much work. */
static inline s64 atomicq_allowance_ns(u64 work)
{
	return min_t(u64, size_add(atomicq_param(deadline_ms) * NSEC_PER_MSEC,
				   size_mul(atomicq_param(deadline_ns_per_work), work)), KTIME_MAX);
}

#endif /* ATOMICQ_PARAMS_H */
