/* SPDX-License-Identifier: MIT */
/* The cpu executor's memory, and what it can tell about the caller's. */
#ifndef AQ_CPU_MEMORY_H
#define AQ_CPU_MEMORY_H

#include "lib/executor.h"

/* Zeroed and aligned to 16 bytes, or NULL. Pages cost nothing until they are touched. */
void *aq_cpu_alloc(u64 size);
void aq_cpu_free(void *memory, u64 size);

/* Refuses a range that this process cannot both read and write. */
int aq_cpu_check_range(const void *memory, u64 size, bool writable, struct aq_error *error);

#endif /* AQ_CPU_MEMORY_H */
