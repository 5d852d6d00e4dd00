/* SPDX-License-Identifier: GPL-2.0-only */
/* A CPU-backed engine in a child process, which lends the module its aperture. */
#ifndef SELFTESTS_ENGINE_H
#define SELFTESTS_ENGINE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <atomicq.h>

#define TEST_APERTURE_SIZE (16 << 20)

struct test_engine {
	pid_t pid; /* 0: the engine is someone else's, or there is none */
	char why[256]; /* why it did not start */
};

/*
 * Returns 0 once the module's ring is ready, or a negative errno. An engine that
 * is attached already is used as it is. @size is the aperture's, or 0 for
 * TEST_APERTURE_SIZE. The child dies with the thread that started it.
 */
int test_engine_start(struct test_engine *engine, uint64_t size);
/* Ends the child, if there is one, and waits until the module has noticed. */
void test_engine_stop(struct test_engine *engine);
/* The same, with no chance to say goodbye. */
void test_engine_kill(struct test_engine *engine);

/* Of a device of the kernel backend. */
bool test_ring_ready(struct atomicq_device *device);
/* Waits for test_ring_ready() to be @ready; false if that takes too long. */
bool test_ring_wait(struct atomicq_device *device, bool ready);

#endif /* SELFTESTS_ENGINE_H */
