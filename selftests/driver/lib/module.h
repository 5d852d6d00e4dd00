/* SPDX-License-Identifier: GPL-2.0-only */
/* The module from outside: whether a test can run, its parameters, and loading it. */
#ifndef SELFTESTS_DRIVER_MODULE_H
#define SELFTESTS_DRIVER_MODULE_H

#include "client.h"
#include "selftests/common/engine.h"

#define NEED_ROOT 0x1
/* No engine is attached, and the test may attach its own. */
#define NEED_FREE_RING (0x2 | NEED_ROOT)
/* The host serves the ring through ivshmem, and takes the test's orders. */
#define NEED_HOST_ENGINE (0x8 | NEED_ROOT)
/* The test may unload the module, and knows where to load it from. */
#define NEED_MODULE_FILE (0x4 | NEED_ROOT)

/* The test uses the module's files in debugfs. */
#define NEED_DEBUGFS (0x10 | NEED_ROOT)

#define MODULE_DEBUGFS "/sys/kernel/debug/atomicq/0/"

/* The ring's thread also looks at an engine unasked, which this does not count. */
#define MODULE_WAKEUPS file_number(MODULE_DEBUGFS "engines", "wakeups ")

/* A loss timeout that a test can afford to wait for. */
#define SHORT_LOSS_MS 400

/* Returns what this machine lacks, or NULL. */
const char *module_lacks(unsigned int needs);

/* What engine_start() needs: root, and a ring whose engine the test can control. */
unsigned int engine_needs(void);

/* The change lasts until module_reset(), or the end of the program. */
void module_set(const char *parameter, uint64_t value);
void module_reset(void);
/* Sets the timeouts so long that no engine is given up for being slow. */
void module_be_patient(void);

/* Writes to a file in MODULE_DEBUGFS. module_reset() turns the countdowns off. */
void module_inject(const char *knob, uint64_t value);

int try_module_load(const char *parameters);
void module_load(void);
int try_module_unload(void);
/* Waits for the last user to go. */
void module_unload(void);

bool ring_is(const struct client *client, enum atomicq_ring_state state);

#endif /* SELFTESTS_DRIVER_MODULE_H */
