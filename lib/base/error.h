/* SPDX-License-Identifier: MIT */
/* Messages that say why a call failed. */
#ifndef AQ_BASE_ERROR_H
#define AQ_BASE_ERROR_H

#include <atomicq.h>

#include "core/base.h"

AQ_BEGIN_C

#define AQ_ERROR_SIZE 448

struct aq_error {
	char text[AQ_ERROR_SIZE];
};

/* Writes a message, unless @error is NULL, and returns @code, a negative errno. */
int aq_error_set(struct aq_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The one behind atomicq_last_error(). A plug-in has no way to it, so it is passed in there. */
struct aq_error *aq_thread_error(void);

#define aq_fail(...) aq_error_set(aq_thread_error(), __VA_ARGS__)

/* "@what: " and the text of errno, which it returns negated. */
int aq_fail_errno(const char *what);

static inline int aq_fail_memory(void)
{
	aq_fail(-ENOMEM, "out of memory");
	return -ENOMEM;
}

static inline int aq_fail_null(const char *argument)
{
	aq_fail(-EINVAL, "%s is NULL", argument);
	return -EINVAL;
}

AQ_END_C

#endif /* AQ_BASE_ERROR_H */
