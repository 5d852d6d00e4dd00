// SPDX-License-Identifier: GPL-2.0-only
/* Waits until the module has an engine attached; fails after half a minute. */
#include <stdio.h>
#include <unistd.h>

#include <atomicq.h>

#define TRIES 1500
#define PAUSE_US 20000

int main(void)
{
	const struct atomicq_device_desc desc = { .backend = ATOMICQ_BACKEND_KERNEL };
	struct atomicq_device *device;
	uint64_t state = ATOMICQ_RING_NONE;

	if (atomicq_device_open(&desc, &device)) {
		fprintf(stderr, "wait-ring: %s\n", atomicq_last_error());
		return 1;
	}
	for (int i = 0; i < TRIES; i++) {
		if (atomicq_device_query(device, ATOMICQ_PARAM_RING_STATE, &state) ||
		    state == ATOMICQ_RING_READY)
			break;
		usleep(PAUSE_US);
	}
	atomicq_device_close(device);
	return state != ATOMICQ_RING_READY;
}
