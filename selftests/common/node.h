/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's device node, without the library. Calls named try_ give a negative errno. */
#ifndef SELFTESTS_NODE_H
#define SELFTESTS_NODE_H

#include <stdint.h>

#include <atomicq/ioctl.h>

/* Never restarts, so that a test sees EINTR. */
int try_ioctl(int fd, unsigned long request, void *argument);

/* These two return a file descriptor, or a negative errno. */
int try_open_driver(const char *name);
int try_open_device(void);

uint64_t node_param(int fd, enum atomicq_param param);

#endif /* SELFTESTS_NODE_H */
