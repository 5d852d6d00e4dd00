/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_APERTURE_H
#define ATOMICQ_APERTURE_H

#include <linux/ktime.h>
#include <linux/list.h>

#include <atomicq/ring.h>

/**
 * struct atomicq_aperture - memory that an engine may serve
 * @name: where it comes from, for people
 * @vaddr: where it is mapped
 * @size: in bytes; at least a page
 * @uncached: the mapping is not write-back
 * @notify: rings the engine's doorbell; or NULL. If it is set, the engine's ringing
 *	must lead to atomicq_ring_kick()
 * @node: in &atomicq_ring.apertures
 * @expected_until: an engine is on its way here, and others must wait, until then
 * @version: the protocol in its header, or 0 if it does not carry our magic
 * @engine_generation: of the engine that we made our offer to, or 0
 * @generation: our offer, or 0
 * @offered: when we made it
 * @layout: our checked copy, as of the handshake
 * @sequence: of the latest request
 * @heartbeat: the engine's latest
 * @heard: when that changed
 * @doorbell: both sides use doorbells under @generation
 * @asleep: we have told the engine that nobody watches for completions
 * @nr_sleeps: how often we have
 * @woken: the engine's sleep that we last rang for
 *
 * Whoever supplies the memory sets the fields before @node. &atomicq_ring.lock
 * guards the rest.
 */
struct atomicq_aperture {
	const char *name;
	void *vaddr;
	size_t size;
	bool uncached;
	void (*notify)(struct atomicq_aperture *aperture);
	struct list_head node;
	ktime_t expected_until;
	u32 version;
	u64 engine_generation;
	u64 generation;
	ktime_t offered;
	struct atomicq_ring_layout layout;
	u64 sequence;
	u64 heartbeat;
	ktime_t heard;
	bool doorbell;
	bool asleep;
	u64 nr_sleeps;
	u64 woken;
};

static inline void *atomicq_aperture_heap(const struct atomicq_aperture *aperture)
{
	return aperture->vaddr + aperture->layout.heap;
}

int atomicq_aperture_read_layout(struct atomicq_aperture *aperture, const char **cause);
bool atomicq_aperture_greet(struct atomicq_aperture *aperture);
const char *atomicq_aperture_watch(struct atomicq_aperture *aperture, ktime_t now);
void atomicq_aperture_renew(struct atomicq_aperture *aperture);
void atomicq_aperture_leave(struct atomicq_aperture *aperture);

struct atomicq_ring_request *atomicq_aperture_begin(struct atomicq_aperture *aperture);
bool atomicq_aperture_send(struct atomicq_aperture *aperture);
int atomicq_aperture_receive(struct atomicq_aperture *aperture, u32 nr_sent,
			     struct atomicq_ring_completion *answer);
bool atomicq_aperture_sleep(struct atomicq_aperture *aperture, u32 nr_sent);
void atomicq_aperture_wake(struct atomicq_aperture *aperture);

#endif /* ATOMICQ_APERTURE_H */
