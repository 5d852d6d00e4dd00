/* SPDX-License-Identifier: MIT */
/* What the public calls share. */
#ifndef AQ_API_API_H
#define AQ_API_API_H

#include "lib/backend.h"

/* Refuses an engine that @backend does not have. */
int aq_device_check_engine(enum atomicq_backend backend, enum atomicq_engine engine);

/*
 * In process: host memory as a buffer, unexamined, for the library's own copies.
 * No pointer resolves to it. aq_buffer_put() frees it.
 */
int aq_buffer_borrow(struct atomicq_device *device, const void *memory, u64 size,
		     struct atomicq_buffer **buffer);

/*
 * Fills in the defaults. The op is defined on the type. @target and @slots stand for
 * the arrays' buffers, and are 0 where there is no such array.
 */
void aq_encode_scatter(struct atomicq_pkt_sourced_scatter *packet,
		       const struct atomicq_scatter *scatter, u32 target,
		       const u32 slots[AQ_NR_ARRAYS]);

/* As aq_packet_check(), with the refusal as the thread's message. */
int aq_check_packet(struct aq_job *job, const struct atomicq_pkt_header *packet, u64 max_work);

/* The command list to submit on @device, or the error that spoiled the command buffer. */
int aq_cmdbuf_cmdlist(const struct atomicq_cmdbuf *cmdbuf, const struct atomicq_device *device,
		      struct aq_cmdlist **cmdlist);

#endif /* AQ_API_API_H */
