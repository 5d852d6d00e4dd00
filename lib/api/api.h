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

/* The program to submit on @device, or the error that spoiled the command buffer. */
int aq_cmdbuf_program(const struct atomicq_cmdbuf *cmdbuf, const struct atomicq_device *device,
		      struct aq_program **program);

#endif /* AQ_API_API_H */
