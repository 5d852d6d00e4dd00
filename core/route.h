/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The routing rule: the accelerator if it can run the job, else the CPU, else nowhere. */
#ifndef AQ_CORE_ROUTE_H
#define AQ_CORE_ROUTE_H

#include "job.h"

#define AQ_NR_REASONS (ATOMICQ_REASON_SPARSE + 1)

/* What the router knows about the engine that a job would rather go to. */
struct aq_accelerator {
	enum atomicq_engine engine;	/* the ring, or a GPU in the caller's process */
	enum atomicq_ring_state state;
	bool unsupported;		/* it lacks something that this job needs */
	bool fits;			/* it has room for this job */
	bool sparse;			/* it could run this job, but staging would dwarf the work */
	bool buffers_lost;		/* the job names a buffer of an engine that is gone */
};

struct aq_route {
	enum atomicq_engine engine;	/* ATOMICQ_ENGINE_AUTO: nowhere */
	enum atomicq_reason reason;
	const char *cause;		/* why nowhere, or NULL */
};

/*
 * @demand is ATOMICQ_ENGINE_AUTO, ATOMICQ_ENGINE_CPU or @accelerator's engine.
 * Fills in @route, and returns 0, -ENODEV, -E2BIG or -EOPNOTSUPP.
 */
int aq_route(const struct aq_summary *job, enum atomicq_engine demand,
	     const struct aq_accelerator *accelerator, struct aq_route *route);

#endif /* AQ_CORE_ROUTE_H */
