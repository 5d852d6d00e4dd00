/* SPDX-License-Identifier: MIT */
/* How an engine sleeps, and how it wakes a module: its own machine's, or a guest's. */
#ifndef AQ_RING_DOORBELL_H
#define AQ_RING_DOORBELL_H

#include <sys/un.h>

#include "core/base.h"

/* A descriptor that is not in use is -1. */
struct aq_doorbell {
	int own; /* an eventfd that wakes the engine */
	int guest; /* an eventfd that interrupts the guest */
	int memory; /* the aperture's file, for QEMU */
	int listener;
	int qemu; /* its connection */
	struct sockaddr_un address; /* of the listener */
};

int aq_doorbell_open(struct aq_doorbell *doorbell);
/* Becomes the server of an ivshmem-doorbell device whose memory is the file @fd. */
int aq_doorbell_listen(struct aq_doorbell *doorbell, const char *path, int fd);
void aq_doorbell_close(struct aq_doorbell *doorbell);

/* Sleeps until it is rung, for at most @ns. Returns true if QEMU knocks. A cancellation point. */
bool aq_doorbell_wait(struct aq_doorbell *doorbell, s64 ns);
/* Hands the memory and the eventfds over. Returns false if that fails, or a guest has them. */
bool aq_doorbell_accept(struct aq_doorbell *doorbell);

/* Safe in a signal handler. */
void aq_doorbell_ring(int eventfd);

#endif /* AQ_RING_DOORBELL_H */
