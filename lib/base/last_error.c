// SPDX-License-Identifier: MIT
/* Each thread's message. */

#include "lib/base/error.h"

static _Thread_local struct aq_error thread_error;

struct aq_error *aq_thread_error(void)
{
	return &thread_error;
}

const char *atomicq_last_error(void)
{
	return thread_error.text;
}

int aq_fail_errno(const char *what)
{
	int code = errno;
	char text[128];

	return aq_fail(-code, "%s: %s", what, strerror_r(code, text, sizeof(text)));
}
