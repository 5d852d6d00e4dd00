/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_QUERY_H
#define ATOMICQ_QUERY_H

struct drm_device;
struct drm_file;

int atomicq_ioctl_get_param(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* ATOMICQ_QUERY_H */
