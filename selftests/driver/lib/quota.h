/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds leaks of a client's quota, which no leak detector would see. */
#ifndef SELFTESTS_DRIVER_QUOTA_H
#define SELFTESTS_DRIVER_QUOTA_H

#include "module.h"

#define SMALL_MEMORY MIB
#define SMALL_COUNT 16

/* Lowers the limits to the two above. */
void quota_shrink(void);

/* How much more a client can make: pages in one buffer, empty buffers, and queues. */
struct headroom {
	unsigned int pages, buffers, queues;
};

struct headroom quota_headroom(const struct client *client);
/* Jobs and buffers are freed in the background, so this waits. */
bool quota_returns_to(const struct client *client, struct headroom expected);

#endif /* SELFTESTS_DRIVER_QUOTA_H */
