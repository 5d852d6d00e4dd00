/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_SUBMIT_H
#define ATOMICQ_SUBMIT_H

struct drm_device;
struct drm_file;

int atomicq_ioctl_submit(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* ATOMICQ_SUBMIT_H */
