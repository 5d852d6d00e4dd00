/* SPDX-License-Identifier: MIT */
/* The cpu executor's memory. */
#ifndef AQ_CPU_MEMORY_H
#define AQ_CPU_MEMORY_H

#include "core/base.h"

/* Zeroed and aligned to 16 bytes, or NULL. Pages cost nothing until they are touched. */
void *aq_cpu_alloc(u64 size);
void aq_cpu_free(void *memory, u64 size);

#endif /* AQ_CPU_MEMORY_H */
