/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_REFUSAL_H
#define ATOMICQ_REFUSAL_H

#include <atomicq/ioctl.h>

/* An ioctl's refusal starts out as this, and is filled in where the cause is known. */
#define ATOMICQ_NO_REFUSAL { .command = DRM_ATOMICQ_NO_COMMAND }

/* Both return @error. */
__printf(3, 4)
int atomicq_refuse(struct drm_atomicq_refusal *why, int error, const char *format, ...);
int atomicq_refusal_deliver(struct drm_atomicq_refusal *why, int error, u64 pointer);

#endif /* ATOMICQ_REFUSAL_H */
