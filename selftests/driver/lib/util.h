/* SPDX-License-Identifier: GPL-2.0-only */
/* Time, processes and small files. A helper that cannot do its job fails the test. */
#ifndef SELFTESTS_DRIVER_UTIL_H
#define SELFTESTS_DRIVER_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#include "selftests/common/test.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define PAGE 4096

/* For what must happen soon: long enough for an emulated guest on a busy host. */
#define PATIENCE_MS 25000
/* How long to watch for something that must not happen. */
#define GLANCE_MS 100

static inline uint64_t now_ms(void)
{
	return test_now_ns() / 1000000;
}

/* Whether @condition came to hold within PATIENCE_MS. */
#define eventually(condition)                                          \
	({                                                             \
		uint64_t deadline_ = now_ms() + PATIENCE_MS;           \
		bool held_;                                            \
                                                                       \
		while (!(held_ = (condition)) && now_ms() < deadline_) \
			usleep(1000);                                  \
		held_;                                                 \
	})

static inline uint64_t user_pointer(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* Zeroed memory that children share. */
void *shared_memory(size_t size);
/* The address of a page that cannot be read or written; the page before it can. */
void *forbidden_page(void);
bool all_bytes(const void *memory, size_t size, uint8_t value);

/* Like fork(), but the child dies with its parent. */
pid_t child_start(void);
/* Starts a program from PATH. Its output can be read from *@output, unless that is NULL. */
pid_t child_exec(const char *const argv[], FILE **output);
/* The exit status, or 128 plus the signal. */
int child_wait(pid_t child);
void child_kill(pid_t child);
/* Whether it is blocked in an ioctl, or in whatever else can be interrupted. */
bool child_sleeps(pid_t child);
/* Gives up CAP_SYS_ADMIN, and can still open the device. */
void drop_privilege(void);

/* Returns 0 or a negative errno. */
__attribute__((format(printf, 2, 3))) int file_write(const char *path, const char *format, ...);
/* The number after @key at the start of a line; with "" for a key, the first number. */
uint64_t file_number(const char *path, const char *key);

#endif /* SELFTESTS_DRIVER_UTIL_H */
