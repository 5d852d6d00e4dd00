// SPDX-License-Identifier: MIT

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/error.h"

int aq_error_set(struct aq_error *error, int code, const char *format, ...)
{
	struct aq_error fresh; /* an argument may be the old message */
	va_list arguments;

	if (!error)
		return code;
	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);
	*error = fresh;
	return code;
}
