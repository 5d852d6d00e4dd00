/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that we build for. The HAVE_* come from probes.c. */
#ifndef ATOMICQ_COMPAT_H
#define ATOMICQ_COMPAT_H

#include <linux/dma-fence.h>
#include <linux/eventfd.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_prime.h>

#include "probed.h"

#if IS_ENABLED(CONFIG_DRM_ACCEL)
#include <drm/drm_accel.h>
#define ATOMICQ_NODE_FEATURE	DRIVER_COMPUTE_ACCEL
#define ATOMICQ_NODE_OPEN	accel_open
#else
#define ATOMICQ_NODE_FEATURE	DRIVER_RENDER
#define ATOMICQ_NODE_OPEN	drm_open
#endif

#ifdef FOP_UNSIGNED_OFFSET
#define ATOMICQ_FOPS_FLAGS	.fop_flags = FOP_UNSIGNED_OFFSET,
#else
#define ATOMICQ_FOPS_FLAGS
#endif

/* Where it exists, DRM_IOCTL_VERSION warns about a driver without one. */
#ifdef HAVE_DRM_DRIVER_DATE
#define ATOMICQ_DRIVER_DATE	.date = "0",
#else
#define ATOMICQ_DRIVER_DATE
#endif

/* These became the defaults at about the time that the last of them was removed. */
#ifdef HAVE_DRM_DRIVER_PRIME_MMAP
#define ATOMICQ_DRIVER_PRIME \
	.prime_handle_to_fd = drm_gem_prime_handle_to_fd, \
	.prime_fd_to_handle = drm_gem_prime_fd_to_handle, \
	.gem_prime_mmap = drm_gem_prime_mmap,
#else
#define ATOMICQ_DRIVER_PRIME
#endif

#ifdef HAVE_FENCE_OPS_64BIT
#define ATOMICQ_FENCE_OPS_64BIT	.use_64bit_seqno = true,
#define dma_fence_init64	dma_fence_init
#else
#define ATOMICQ_FENCE_OPS_64BIT
#endif

#ifdef HAVE_EVENTFD_SIGNAL_COUNT
#define eventfd_signal(ctx)	eventfd_signal(ctx, 1)
#endif

#ifdef HAVE_DRM_DRIVER_SHOW_FDINFO
#define ATOMICQ_FOPS_FDINFO		.show_fdinfo = drm_show_fdinfo,
#define ATOMICQ_DRIVER_FDINFO(show)	.show_fdinfo = (show),
#else
#define ATOMICQ_FOPS_FDINFO
#define ATOMICQ_DRIVER_FDINFO(show)

static inline void drm_show_memory_stats(struct drm_printer *p, struct drm_file *file)
{
}
#endif

#endif /* ATOMICQ_COMPAT_H */
