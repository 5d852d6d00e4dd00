/* SPDX-License-Identifier: GPL-2.0-only */
/* Objects that last until the fixture's teardown. Failing to make one fails the test. */
#ifndef SELFTESTS_CLEANUP_H
#define SELFTESTS_CLEANUP_H

#include <atomicq.h>

struct atomicq_buffer *new_buffer(struct atomicq_device *device, enum atomicq_memory memory,
				  uint64_t size);
struct atomicq_cmdbuf *new_cmdbuf(struct atomicq_device *device);
struct atomicq_queue *new_queue(struct atomicq_device *device);
/* @submit may be NULL. */
struct atomicq_job *new_job(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			    const struct atomicq_submit *submit);

/* Destroys what the calls above have made in this thread, but for what was given to untrack(). */
void destroy_tracked(void);
void *untrack(void *object);

#endif /* SELFTESTS_CLEANUP_H */
