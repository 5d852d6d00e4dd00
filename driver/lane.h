/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_LANE_H
#define ATOMICQ_LANE_H

#include <linux/kref.h>
#include <linux/slab.h>

/**
 * struct atomicq_lane - where one client's requests wait. The ring serves lanes round-robin
 * @ref: held by the client, and by its buffers in an engine, which can outlast it
 * @node: in &atomicq_ring.lanes while it has requests
 * @requests: oldest first
 *
 * &atomicq_ring.queue_lock guards both lists.
 */
struct atomicq_lane {
	struct kref ref;
	struct list_head node;
	struct list_head requests;
};

static inline struct atomicq_lane *atomicq_lane_create(void)
{
	struct atomicq_lane *lane = kzalloc(sizeof(*lane), GFP_KERNEL_ACCOUNT);

	if (lane) {
		kref_init(&lane->ref);
		INIT_LIST_HEAD(&lane->requests);
	}
	return lane;
}

static inline struct atomicq_lane *atomicq_lane_get(struct atomicq_lane *lane)
{
	kref_get(&lane->ref);
	return lane;
}

static inline void atomicq_lane_free(struct kref *ref)
{
	kfree(container_of(ref, struct atomicq_lane, ref));
}

static inline void atomicq_lane_put(struct atomicq_lane *lane)
{
	kref_put(&lane->ref, atomicq_lane_free);
}

#endif /* ATOMICQ_LANE_H */
