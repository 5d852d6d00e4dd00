/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_MUST_H
#define SELFTESTS_MUST_H

#include <atomicq.h>

#include "test.h"

static inline int must_at(const char *file, int line, const char *call, int result)
{
	if (result < 0)
		test_fail_at(file, line, "%s: %d (%s)", call, result, atomicq_last_error());
	return result;
}

/* The result of a library call that has no reason to fail. */
#define MUST(call) must_at(__FILE__, __LINE__, #call, call)

#endif /* SELFTESTS_MUST_H */
