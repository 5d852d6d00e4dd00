/* SPDX-License-Identifier: MIT */
/* The two ways in which an engine comes by the memory that it shares with a module. */
#ifndef AQ_RING_APERTURE_H
#define AQ_RING_APERTURE_H

#include <atomicq.h>

#include "core/base.h"

struct aq_aperture {
	void *memory;
	u64 size;
	int fd; /* the locked file, or the module's node */
};

/* Takes @desc's file for as long as it stays open; or, with none, gets memory ready to lend. */
int aq_aperture_open(struct aq_aperture *aperture, const struct atomicq_server_desc *desc);
/* What tells the next engine on a file which process this one is. */
u64 aq_aperture_owner(void);
/* Once it is laid out. @doorbell is an eventfd. */
int aq_aperture_lend(struct aq_aperture *aperture, int doorbell);
/* Wakes the module that it is lent to. */
void aq_aperture_notify(struct aq_aperture *aperture);
void aq_aperture_close(struct aq_aperture *aperture);

#endif /* AQ_RING_APERTURE_H */
