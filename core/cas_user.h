/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What system.c needs of a CPU, in the compiler's terms, and without libatomic. */
#ifndef AQ_CORE_CAS_USER_H
#define AQ_CORE_CAS_USER_H

#include "types.h"

#ifdef __x86_64__

#include <cpuid.h>

/* The swap's attributes. Inlined, Clang would forget the target and call a library. */
#define AQ_CAS128 __target__("cx16"), __noinline__

static inline bool aq_cpu_is_emulated(void)
{
	unsigned int eax, name[3];

	__cpuid(0x40000000, eax, name[0], name[1], name[2]);
	return !memcmp(name, "TCGTCGTCGTCG", sizeof(name));
}

/* Asked once, since a hypervisor traps the question. */
static inline bool aq_cpu_has(unsigned int feature)
{
	static unsigned int known;
	unsigned int eax, ebx, edx, ecx = __atomic_load_n(&known, __ATOMIC_RELAXED);

	if (!ecx) {
		__cpuid(1, eax, ebx, ecx, edx);
		/* QEMU's emulator offers AVX, but may load 16 bytes in two halves. */
		if (aq_cpu_is_emulated())
			ecx &= ~bit_AVX;
		__atomic_store_n(&known, ecx, __ATOMIC_RELAXED);
	}
	return ecx & feature;
}

static inline bool aq_cas128_works(void)
{
	return aq_cpu_has(bit_CMPXCHG16B);
}

#elif defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16)

#define AQ_CAS128
#define aq_cas128_works() true

#else

#define aq_cas128_works() false

#endif

#ifdef AQ_CAS128
static __attribute__((AQ_CAS128)) bool aq_cas128(void *at, struct atomicq_pkt_value from,
						 struct atomicq_pkt_value to)
{
	return __sync_bool_compare_and_swap((__uint128_t *)at, (__uint128_t)from.hi << 64 | from.lo,
					    (__uint128_t)to.hi << 64 | to.lo);
}
#else
#define aq_cas128(...) true /* such calls are refused */
#endif

#if defined(__SANITIZE_THREAD__)
#define AQ_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define AQ_TSAN
#endif
#endif

/* ThreadSanitizer cannot see into assembly, and does its own 16-byte swaps under a lock. */
#if defined(__x86_64__) && !defined(AQ_TSAN)

/* Intel and AMD both promise that a CPU with AVX loads 16 aligned bytes at once. */
static inline bool aq_cas_load_tears(unsigned int size)
{
	return size == 16 && !aq_cpu_has(bit_AVX);
}

static inline struct atomicq_pkt_value aq_load128(u64 *at)
{
	u64 __attribute__((__vector_size__(16))) both;

	asm volatile("movdqa (%1), %0" : "=x"(both) : "r"(at) : "memory");
	return aq_value(both[0], both[1]);
}

#else

static inline bool aq_cas_load_tears(unsigned int size)
{
	return size == 16;
}

static inline struct atomicq_pkt_value aq_load128(u64 *at)
{
	return aq_value(__atomic_load_n(at, __ATOMIC_RELAXED),
			__atomic_load_n(at + 1, __ATOMIC_RELAXED));
}

#endif

AQ_FOLD u64 aq_load_word(void *at, unsigned int size, int order)
{
	switch (size) {
	case 1:
		return __atomic_load_n((u8 *)at, order);
	case 2:
		return __atomic_load_n((u16 *)at, order);
	case 4:
		return __atomic_load_n((u32 *)at, order);
	default:
		return __atomic_load_n((u64 *)at, order);
	}
}

static inline struct atomicq_pkt_value aq_cas_load(void *at, unsigned int size, bool relaxed)
{
	if (size == 16)
		return aq_load128(at);
	if (relaxed)
		return aq_value(aq_load_word(at, size, __ATOMIC_RELAXED), 0);
	return aq_value(aq_load_word(at, size, __ATOMIC_SEQ_CST), 0);
}

AQ_FOLD bool aq_cas_word(void *at, unsigned int size, u64 from, u64 to, int order)
{
	const int failed = __ATOMIC_RELAXED;
	u32 from32 = from;
	u16 from16 = from;
	u8 from8 = from;

	switch (size) {
	case 1:
		return __atomic_compare_exchange_n((u8 *)at, &from8, to, true, order, failed);
	case 2:
		return __atomic_compare_exchange_n((u16 *)at, &from16, to, true, order, failed);
	case 4:
		return __atomic_compare_exchange_n((u32 *)at, &from32, to, true, order, failed);
	default:
		return __atomic_compare_exchange_n((u64 *)at, &from, to, true, order, failed);
	}
}

static inline bool aq_cas(void *at, unsigned int size, struct atomicq_pkt_value from,
			  struct atomicq_pkt_value to, bool relaxed)
{
	if (size == 16)
		return aq_cas128(at, from, to);
	if (relaxed)
		return aq_cas_word(at, size, from.lo, to.lo, __ATOMIC_RELAXED);
	return aq_cas_word(at, size, from.lo, to.lo, __ATOMIC_SEQ_CST);
}

#endif /* AQ_CORE_CAS_USER_H */
