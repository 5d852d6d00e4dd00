/* SPDX-License-Identifier: MIT */
/* Appending one command: begin, look up its slots, end. Errors stick until a reset. */
#ifndef AQ_CMDBUF_H
#define AQ_CMDBUF_H

#include "lib/api/api.h"

struct atomicq_cmdbuf {
	struct atomicq_device *device;
	struct aq_cmdlist *cmdlist;
	int error;
	struct aq_error message;
};

int aq_cmdbuf_begin(struct atomicq_cmdbuf *cmdbuf);
/* 0 for NULL, and on failure. */
u32 aq_cmdbuf_slot(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *buffer);
/* Checks @packet and appends it. */
int aq_cmdbuf_end(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_pkt_header *packet);

/* Blames the current command for @error, which the thread's message explains. */
int aq_cmdbuf_spoil(struct atomicq_cmdbuf *cmdbuf, int error);

#endif /* AQ_CMDBUF_H */
