/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_REMOTE_H
#define ATOMICQ_REMOTE_H

#include <linux/completion.h>

#include "client.h"

/**
 * struct atomicq_remote - a buffer in an engine's memory
 * @ring: leads to the engine
 * @engine: holds it. The buffer is lost with it
 * @lane: of the client that made it, where both its requests wait
 * @id: the engine's name for it; not used again until the engine has forgotten it
 * @size: in bytes
 * @alloc: asks for it
 * @answered: complete once the ring has let go of @alloc
 * @error: the answer
 * @free: gives it back, and then frees this struct
 */
struct atomicq_remote {
	struct atomicq_ring *ring;
	struct aq_engine *engine;
	struct atomicq_lane *lane;
	u32 id;
	u64 size;
	struct atomicq_request alloc;
	struct completion answered;
	int error;
	struct atomicq_request free;
};

/* Waits for the engine. Gives -ENODEV if there is none, or if it is lost meanwhile. */
struct atomicq_remote *atomicq_remote_alloc(struct atomicq_client *client, u64 size,
					    struct drm_atomicq_refusal *why);
/* Does not wait. */
void atomicq_remote_free(struct atomicq_remote *remote);

#endif /* ATOMICQ_REMOTE_H */
