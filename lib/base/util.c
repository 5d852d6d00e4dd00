// SPDX-License-Identifier: MIT

#include "lib/base/error.h"
#include "lib/base/util.h"

static struct timespec to_timespec(s64 ns)
{
	return (struct timespec){ .tv_sec = ns / AQ_NS_PER_S, .tv_nsec = ns % AQ_NS_PER_S };
}

s64 aq_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * AQ_NS_PER_S + now.tv_nsec;
}

s64 aq_deadline(s64 timeout_ns)
{
	s64 deadline;

	if (timeout_ns < 0 || __builtin_add_overflow(aq_now(), timeout_ns, &deadline))
		return INT64_MAX;
	return deadline;
}

void aq_cond_init(pthread_cond_t *cond)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(cond, &attributes);
	pthread_condattr_destroy(&attributes);
}

bool aq_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, s64 deadline)
{
	struct timespec until = to_timespec(deadline);

	if (deadline == INT64_MAX)
		return !pthread_cond_wait(cond, mutex);
	return !pthread_cond_timedwait(cond, mutex, &until);
}

void aq_sleep(s64 ns)
{
	struct timespec duration = to_timespec(ns);

	nanosleep(&duration, NULL);
}

sigset_t aq_signals_block(void)
{
	/* Raised while blocked, one of these kills the process, whatever its handler. */
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	sigset_t blocked, before;

	sigfillset(&blocked);
	for (size_t i = 0; i < AQ_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	return before;
}

int aq_thread_create(pthread_t *thread, void *(*run)(void *), void *argument)
{
	AQ_BLOCK_SIGNALS;

	return pthread_create(thread, NULL, run, argument);
}

int aq_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	int ret = aq_thread_create(thread, run, argument);

	if (ret) {
		errno = ret;
		return aq_fail_errno("cannot start a thread");
	}
	pthread_setname_np(*thread, name);
	return 0;
}

int aq_check_reserved(const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (words[i])
			return aq_fail(-EINVAL, "a reserved field is not zero");
	}
	return 0;
}
