/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The switches that every selftest obeys, and checks for code that cannot use
 * the harness's: kselftest_harness.h fits only one file of a program.
 */
#ifndef SELFTESTS_TEST_H
#define SELFTESTS_TEST_H

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ATOMICQ_TEST_STRICT=1: a skip is a failure. */
bool test_strict(void);
/* ATOMICQ_TEST_LONG=1: seeded tests run for longer. */
bool test_long(void);
/* ATOMICQ_TEST_SEED, or a fixed default. */
uint64_t test_seed(void);
/* Whether this is the emulated guest, where everything is many times slower. */
bool test_in_vm(void);
/* Whether the runner has put a tool such as compute-sanitizer around the test. */
bool test_wrapped(void);
/* The number in an environment variable, or @fallback if it is unset or empty. */
uint64_t test_env_number(const char *name, uint64_t fallback);

/* CLOCK_MONOTONIC. */
int64_t test_now_ns(void);

/* For what must happen soon: long enough for an emulated guest on a busy host. */
#define WAIT_LIMIT_MS 25000
/* How long to watch for something that must not happen. */
#define BRIEF_WAIT_MS 100

static inline uint64_t now_ms(void)
{
	return test_now_ns() / 1000000;
}

/* Whether @condition came to hold within WAIT_LIMIT_MS. It is tried every @us microseconds. */
#define eventually_every(us, condition)                                \
	({                                                             \
		uint64_t deadline_ = now_ms() + WAIT_LIMIT_MS;         \
		bool held_;                                            \
                                                                       \
		while (!(held_ = (condition)) && now_ms() < deadline_) \
			usleep(us);                                    \
		held_;                                                 \
	})
#define eventually(condition) eventually_every(1000, condition)

/* Prints one TAP comment line. */
void test_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the process, from any thread, in the way that the harness counts as a failure. */
void test_fail_at(const char *file, int line, const char *format, ...)
	__attribute__((noreturn, format(printf, 3, 4)));

#define TEST_FAIL(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define REQUIRE(condition) ((condition) ? (void)0 : TEST_FAIL("not true: %s", #condition))

/* The harness's SKIP(), but for ATOMICQ_TEST_STRICT. */
#define TEST_SKIP(statement, ...)                       \
	do {                                            \
		if (test_strict()) {                    \
			test_log("may not be skipped"); \
			TEST_FAIL(__VA_ARGS__);         \
		}                                       \
		SKIP(statement, __VA_ARGS__);           \
	} while (0)

#ifdef __cplusplus
}
#endif

#endif /* SELFTESTS_TEST_H */
