/* SPDX-License-Identifier: MIT */
/* Compiled programs, kept in the user's cache folder. Any trouble there is only a miss. */
#ifndef AQ_OPENCL_CACHE_H
#define AQ_OPENCL_CACHE_H

#include "core/base.h"

/* Adds @text to a @key, which starts as 0. */
u64 aq_cl_cache_key(u64 key, const char *text);
/* Returns memory to free(), or NULL. */
void *aq_cl_cache_load(u64 key, size_t *size);
void aq_cl_cache_store(u64 key, const void *binary, size_t size);

#endif /* AQ_OPENCL_CACHE_H */
