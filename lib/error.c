// SPDX-License-Identifier: MIT

#include <stdarg.h>
#include <stdio.h>

#include "lib/error.h"

static _Thread_local struct aq_error thread_error;

struct aq_error *aq_thread_error(void)
{
	return &thread_error;
}

const char *atomicq_last_error(void)
{
	return thread_error.text;
}

int aq_error_set(struct aq_error *error, int code, const char *format, ...)
{
	struct aq_error fresh; /* an argument may be the old message */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);
	*error = fresh;
	return code;
}

int aq_fail_errno(const char *what)
{
	int code = errno;
	char text[128];

	return aq_fail(-code, "%s: %s", what, strerror_r(code, text, sizeof(text)));
}
