// SPDX-License-Identifier: GPL-2.0-only
/* An errno cannot name a command or a limit, so most ioctls also answer in words. */

#include <linux/kernel.h>
#include <linux/uaccess.h>

#include "refusal.h"

int atomicq_refuse(struct drm_atomicq_refusal *why, int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(why->cause, sizeof(why->cause), format, args);
	va_end(args);
	return error;
}

/* For the errors that can come from almost any step. */
static const char *atomicq_refusal_common_cause(int error)
{
	switch (error) {
	case -ENOMEM:
		return "kernel memory: none could be allocated";
	case -EFAULT:
		return "a pointer: leads to memory that cannot be used";
	case -ERESTARTSYS:
		return "the call: was interrupted by a signal";
	default:
		return "the call: was refused by the kernel";
	}
}

int atomicq_refusal_deliver(struct drm_atomicq_refusal *why, int error, u64 pointer)
{
	/* Some helpers say EINTR, but nothing has changed, so the call can be restarted. */
	if (error == -EINTR)
		error = -ERESTARTSYS;
	if (!error || !pointer)
		return error;

	if (!why->cause[0])
		atomicq_refuse(why, error, "%s", atomicq_refusal_common_cause(error));
	if (copy_to_user(u64_to_user_ptr(pointer), why, sizeof(*why)))
		pr_debug("atomicq: undelivered refusal: %s\n", why->cause);
	return error;
}
