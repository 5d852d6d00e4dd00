// SPDX-License-Identifier: GPL-2.0-only
#include "test.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_SEED 1
#define LINE_MAX_BYTES 1024

uint64_t test_env_number(const char *name, uint64_t fallback)
{
	const char *text = getenv(name);
	uint64_t number;
	char *end;

	if (!text || !*text)
		return fallback;
	number = strtoull(text, &end, 0);
	if (*end)
		TEST_FAIL("%s=%s is not a number", name, text);
	return number;
}

bool test_strict(void)
{
	return test_env_number("ATOMICQ_TEST_STRICT", 0);
}

bool test_long(void)
{
	return test_env_number("ATOMICQ_TEST_LONG", 0);
}

uint64_t test_seed(void)
{
	return test_env_number("ATOMICQ_TEST_SEED", DEFAULT_SEED);
}

bool test_wrapped(void)
{
	const char *wrapper = getenv("ATOMICQ_WRAPPER");

	return wrapper && *wrapper;
}

bool test_in_vm(void)
{
	return getenv("ATOMICQ_VM");
}

int64_t test_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void test_log(const char *format, ...)
{
	char text[LINE_MAX_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "# %s\n", text);
}

void test_fail_at(const char *file, int line, const char *format, ...)
{
	char text[LINE_MAX_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	test_log("%s:%d: %s", file, line, text);
	_exit(EXIT_FAILURE);
}
