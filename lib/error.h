/* SPDX-License-Identifier: MIT */
/* The message behind atomicq_last_error(): one for each thread. */
#ifndef AQ_ERROR_H
#define AQ_ERROR_H

#include "lib/executor.h"

struct aq_error *aq_thread_error(void);

/* These write a message and return @code, a negative errno. */
int aq_error_set(struct aq_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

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

#endif /* AQ_ERROR_H */
