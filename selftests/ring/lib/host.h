/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An engine that serves a temporary file, and a guest that has the file mapped. The engine is a
 * thread, and not common/engine.h's process, so that ThreadSanitizer sees both sides of the ring.
 */
#ifndef SELFTESTS_RING_HOST_H
#define SELFTESTS_RING_HOST_H

#include <pthread.h>

#include "guest.h"
#include "selftests/common/must.h"

#define HOST_SIZE (4 << 20)
#define HOST_MAX_MEMORY (16 << 20)

struct host {
	char file[32];
	const char *socket; /* for the next engine, or NULL */
	struct atomicq_device *device;
	struct atomicq_server *server;
	pthread_t thread;
	void *aperture;
	struct guest guest;
	uint32_t *window; /* the sample request's */
	struct atomicq_pkt_value *olds;
};

/* Starts the engine, connects the guest, and makes the sample's device buffer. */
void host_open(struct host *host);
void host_close(struct host *host);

void host_start_engine(struct host *host);
void host_stop_engine(struct host *host);
void host_connect(struct host *host, uint64_t generation);

/* These return the completion's error. @answer may be NULL. */
int host_wait(struct host *host, struct atomicq_ring_completion *answer);
int host_request(struct host *host, const struct atomicq_ring_request *request);
int host_alloc(struct host *host, uint32_t id, uint64_t size);
int host_free(struct host *host, uint32_t id);

#endif /* SELFTESTS_RING_HOST_H */
