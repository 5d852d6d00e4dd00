/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory, privilege and small files. A helper that cannot do its job fails the test. */
#ifndef SELFTESTS_DRIVER_UTIL_H
#define SELFTESTS_DRIVER_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#include "selftests/common/process.h"
#include "selftests/common/test.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define PAGE 4096

static inline uint64_t user_pointer(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* Zeroed memory that children share. */
void *shared_memory(size_t size);
/* The address of a page that cannot be read or written; the page before it can. */
void *forbidden_page(void);
bool all_bytes(const void *memory, size_t size, uint8_t value);

/* Gives up CAP_SYS_ADMIN, and can still open the device. */
void drop_privilege(void);

/* Returns 0 or a negative errno. */
__attribute__((format(printf, 2, 3))) int file_write(const char *path, const char *format, ...);
/* The number after @key at the start of a line; with "" for a key, the first number. */
uint64_t file_number(const char *path, const char *key);

#endif /* SELFTESTS_DRIVER_UTIL_H */
