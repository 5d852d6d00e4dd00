/* SPDX-License-Identifier: MIT */
/* What the headers of glibc 2.28 and Linux 4.18 lack. The wheel is built against them. */
#ifndef AQ_BASE_COMPAT_H
#define AQ_BASE_COMPAT_H

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/base/util.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#if !__GLIBC_PREREQ(2, 32)
#define strerrordesc_np strerror
#endif

#if !__GLIBC_PREREQ(2, 30)
/* The older calls take the time of day, so a step of that clock changes their wait. */
static inline struct timespec *aq_as_realtime(struct timespec *real, clockid_t clock,
					      const struct timespec *until)
{
	struct timespec now;
	s64 ns;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, real);
	ns = (real->tv_sec + until->tv_sec - now.tv_sec) * AQ_NS_PER_S + real->tv_nsec +
	     until->tv_nsec - now.tv_nsec;
	*real = (struct timespec){ ns / AQ_NS_PER_S, ns % AQ_NS_PER_S };
	return real;
}

#define pthread_rwlock_clockrdlock(lock, clock, until) \
	pthread_rwlock_timedrdlock(lock, aq_as_realtime(&(struct timespec){}, clock, until))
#define pthread_rwlock_clockwrlock(lock, clock, until) \
	pthread_rwlock_timedwrlock(lock, aq_as_realtime(&(struct timespec){}, clock, until))
#endif

#endif /* AQ_BASE_COMPAT_H */
