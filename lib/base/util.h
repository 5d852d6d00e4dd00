/* SPDX-License-Identifier: MIT */
/* Small things that the C library lacks. */
#ifndef AQ_UTIL_H
#define AQ_UTIL_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "core/bits.h"

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define AQ_NS_PER_MS 1000000LL
#define AQ_NS_PER_S 1000000000LL

static inline void aq_ref_get(atomic_uint *refs)
{
	atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* Returns true for the last reference. */
static inline bool aq_ref_put(atomic_uint *refs)
{
	return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

/* These are on CLOCK_MONOTONIC. A negative timeout gives the deadline INT64_MAX. */
s64 aq_now(void);
s64 aq_deadline(s64 timeout_ns);
void aq_cond_init(pthread_cond_t *cond);
/* Returns false once the deadline has passed. */
bool aq_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, s64 deadline);

void aq_sleep(s64 ns);

sigset_t aq_signals_block(void);

static inline void aq_signals_restore(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* Until the end of the block. A thread that is started meanwhile takes no signal but faults. */
#define AQ_BLOCK_SIGNALS       \
	const sigset_t signals \
		__attribute__((cleanup(aq_signals_restore), unused)) = aq_signals_block()

/*
 * As pthread_create(). The thread takes none of the program's signals but its own
 * faults: the program may have a handler that mends the memory which it wrapped.
 */
int aq_thread_create(pthread_t *thread, void *(*run)(void *), void *argument);
/* The same with a name. Returns a negative errno, and sets the thread's error message. */
int aq_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

static inline int aq_cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void aq_cancel_restore(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/*
 * Puts off a pthread_cancel() until the end of the block. Any call into a backend
 * may reach a cancellation point with a lock held, or with a job half run.
 */
#define AQ_DEFER_CANCEL        \
	const int cancel_state \
		__attribute__((cleanup(aq_cancel_restore), unused)) = aq_cancel_disable()

/* For the `reserved` field of a public struct. */
int aq_check_reserved(const uint64_t *words, size_t count);
#define AQ_CHECK_RESERVED(s) aq_check_reserved((s)->reserved, AQ_COUNT((s)->reserved))

#endif /* AQ_UTIL_H */
