/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* All that core/ asks of its surroundings: the kernel, C in user space, nvcc or OpenCL C. */
#ifndef AQ_CORE_BASE_H
#define AQ_CORE_BASE_H

#include <linux/types.h>

#ifdef __KERNEL__

#include <linux/build_bug.h>
#include <linux/compiler.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/nospec.h>
#include <linux/string.h>

/* A caller's index must not reach kernel memory even speculatively. */
#define aq_index_nospec(index, size) array_index_nospec(index, size)

#define aq_read_once(type, address) READ_ONCE(*(const type *)aq_pointer(address))

#elif defined(__OPENCL_VERSION__)

/* Here a long long has 128 bits, so core's headers have none, nor a constant of that type. */
typedef uchar u8;
typedef char s8;
typedef ushort u16;
typedef short s16;
typedef uint u32;
typedef int s32;
typedef ulong u64;
typedef long s64;

#define static_assert(...)	/* the host's build has checked */
#define aq_index_nospec(index, size) (index)
#define aq_read_once(type, address) (*(const __volatile__ __global type *)aq_pointer(address))

#else

#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef __u8 u8;
typedef __s8 s8;
typedef __u16 u16;
typedef __s16 s16;
typedef __u32 u32;
typedef __s32 s32;
typedef __u64 u64;
typedef __s64 s64;

#define aq_index_nospec(index, size) (index)
#define aq_read_once(type, address) (*(const __volatile__ type *)aq_pointer(address))

#endif

#ifdef __CUDACC__
#define AQ_FN static __host__ __device__ __forceinline__
#else
#define AQ_FN static inline
#endif

/* The address space that an address points into. */
#ifdef __OPENCL_VERSION__
#define AQ_GLOBAL __global
#else
#define AQ_GLOBAL
#endif

#ifdef __cplusplus
#define AQ_BEGIN_C extern "C" {
#define AQ_END_C }
#else
#define AQ_BEGIN_C
#define AQ_END_C
#endif

#define AQ_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Addresses are integers here: a GPU's are not the host's to follow, and a
 * staged buffer's byte 0 may lie outside any object.
 */
AQ_FN AQ_GLOBAL void *aq_pointer(u64 address)
{
	return (AQ_GLOBAL void *)(uintptr_t)address;
}

AQ_FN u64 aq_address(const void *pointer)
{
	return (uintptr_t)pointer;
}

#endif /* AQ_CORE_BASE_H */
