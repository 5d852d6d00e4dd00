// SPDX-License-Identifier: GPL-2.0-only
/* Not part of the module: Kbuild compiles each section alone, to learn what the kernel has. */

#include <linux/dma-fence.h>
#include <linux/eventfd.h>

#include <drm/drm_drv.h>

#ifdef PROBE_FENCE_OPS_64BIT
static_assert(sizeof_field(struct dma_fence_ops, use_64bit_seqno));
#endif

#ifdef PROBE_EVENTFD_SIGNAL_COUNT
static_assert(sizeof(eventfd_signal(NULL, 1)));
#endif

#ifdef PROBE_DRM_DRIVER_DATE
static_assert(sizeof_field(struct drm_driver, date));
#endif

#ifdef PROBE_DRM_DRIVER_PRIME_MMAP
static_assert(sizeof_field(struct drm_driver, gem_prime_mmap));
#endif

#ifdef PROBE_DRM_DRIVER_SHOW_FDINFO
static_assert(sizeof_field(struct drm_driver, show_fdinfo));
#endif
