/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_REQUEST_H
#define ATOMICQ_REQUEST_H

#include <linux/ktime.h>
#include <linux/list.h>

#include <atomicq/ring.h>

#include "faults.h"

/* Of a request's area in the heap: what a GPU likes best. */
#define ATOMICQ_HEAP_ALIGN 256

struct aq_engine;
struct atomicq_lane;

/**
 * struct atomicq_request - something to ask of an engine
 * @fill: writes it into @entry, which is zero up to its body, and into its area
 * @done: called once, unless it is withdrawn, and may free it. @answer is NULL if
 *	the engine was lost, whether or not @fill was called. The requests of one
 *	lane are done in the order in which they joined it
 * @engine: the one that it is meant for, which the asker keeps alive
 * @heap_size: the area that it needs; a multiple of ATOMICQ_HEAP_ALIGN
 * @work: scales its deadline
 * @nr_commands: how many commands an answer can refer to
 * @is_job: it counts for the fault knobs
 * @slow: its callbacks copy too much to be run by a passing submitter
 * @node: in @lane, and then in &aq_engine.sent
 * @lane: where it waits to be sent, or NULL. Under &atomicq_ring.queue_lock
 * @fault: what a knob has in store for it
 * @heap_position: of its area; see &aq_engine.heap_end
 * @heap_offset: where that is in the heap
 * @area: and in our address space
 * @woke_engine: the engine was asleep when it was sent
 * @started: when the engine had answered all before it, or 0
 *
 * The asker sets the fields before @node, and zeroes the rest. Both callbacks run
 * under &atomicq_ring.lock.
 */
struct atomicq_request {
	void (*fill)(struct atomicq_request *request, struct atomicq_ring_request *entry);
	void (*done)(struct atomicq_request *request, const struct atomicq_ring_completion *answer);
	struct aq_engine *engine;
	u64 heap_size;
	u64 work;
	u32 nr_commands;
	bool is_job;
	bool slow;

	struct list_head node;
	struct atomicq_lane *lane;
	enum atomicq_fault fault;
	u64 heap_position;
	u64 heap_offset;
	void *area;
	bool woke_engine;
	ktime_t started;
};

#endif /* ATOMICQ_REQUEST_H */
