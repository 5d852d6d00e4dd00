/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The engine behind the module's ring, which is `atomicq engine`. It runs on the host if
 * selftests/vm serves the ring through ivshmem. Otherwise it is a child that lends the module
 * an aperture, needs root, and dies with the thread that started it.
 */
#ifndef SELFTESTS_ENGINE_H
#define SELFTESTS_ENGINE_H

#include <stdbool.h>
#include <stdint.h>

/* Small, because under emulation every page that is lent takes time. */
#define ENGINE_APERTURE_SIZE (4 << 20)

/* The backend of the engines that tests start: ATOMICQ_TEST_SERVER, or cpu. */
const char *engine_backend(void);
bool engine_on_host(void);
/* Whether the module has an engine, whoever started it. */
bool engine_attached(void);

/*
 * Starts the engine unless it is running, and waits until the module has attached it.
 * @size and @max_memory are the command's options, and apply only to a child.
 */
void engine_start_sized(uint64_t size, uint64_t max_memory);

static inline void engine_start(void)
{
	engine_start_sized(ENGINE_APERTURE_SIZE, 0);
}

/* SIGKILL, SIGTERM, SIGSTOP or SIGCONT. After the first two the engine is gone. */
void engine_signal(int signal);
/* Whether an eventfd of an engine that is stopped has been signalled. */
bool engine_is_rung(void);
/* Ends the child, if there is one, and waits until the module has noticed. */
void engine_stop(int signal);

#endif /* SELFTESTS_ENGINE_H */
