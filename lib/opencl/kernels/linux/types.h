/* SPDX-License-Identifier: MIT */
/* What uapi/ takes from Linux's header of this name, in OpenCL C. */
#ifndef AQ_OPENCL_LINUX_TYPES_H
#define AQ_OPENCL_LINUX_TYPES_H

#define __u8 uchar
#define __u16 ushort
#define __u32 uint
#define __s32 int
#define __aligned_u64 ulong

#endif /* AQ_OPENCL_LINUX_TYPES_H */
