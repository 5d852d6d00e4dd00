/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * `atomicq engine`, behind either kind of aperture: on the host if selftests/vm
 * serves one through ivshmem, else in a child that lends one. The child's backend
 * is ATOMICQ_TEST_SERVER, or cpu.
 */
#ifndef SELFTESTS_DRIVER_REAL_H
#define SELFTESTS_DRIVER_REAL_H

#include "module.h"

/* Root, and a ring whose engine the test can control. */
unsigned int real_engine_needs(void);

/* Starts one unless one is running, and waits until the module has attached it. */
void real_engine_start(const struct client *client);
/* SIGKILL, SIGTERM, SIGSTOP or SIGCONT. After the first two it is gone. */
void real_engine_signal(int signal);

#endif /* SELFTESTS_DRIVER_REAL_H */
