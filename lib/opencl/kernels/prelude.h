/* SPDX-License-Identifier: MIT */
/*
 * The build preprocesses each program, so that a driver sees no header, and none of the
 * variadic macros that OpenCL C 1.2 lacks. Only this is left to the driver's preprocessor.
 */

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#else
/* The host gives such a device no job that reaches these. */
#define atom_add(word, value) (value)
#define atom_cmpxchg(word, expected, value) (expected)
#endif

/*
 * In a program for one form of scatter, AQ_SPECIALISE() sets the batch's fields to constants,
 * and inlining spreads them. In a general one, the arithmetic of all ops and types stays
 * in functions: inlined, it takes ten times as long to compile.
 */
#ifdef AQ_SPECIALISE
#define AQ_INLINE inline __attribute__((always_inline))
#define AQ_BULKY AQ_INLINE
#else
#define AQ_SPECIALISE(batch)
#define AQ_INLINE inline
#define AQ_BULKY __attribute__((noinline))
#endif

/*
 * Reads a word that others change with atomics. OpenCL 1.2 has only a volatile read for
 * that, which a race detector must report. Give one -DAQ_ATOMIC_READS.
 */
#ifdef AQ_ATOMIC_READS
#define aq_peek32(word) atomic_add(word, 0)
#define aq_peek64(word) atom_add(word, 0)
#else
#define aq_peek32(word) (*(word))
#define aq_peek64(word) (*(word))
#endif
