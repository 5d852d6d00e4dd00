/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_FILE_H
#define ATOMICQ_FILE_H

struct drm_device;
struct drm_file;
struct drm_printer;

int atomicq_file_open(struct drm_device *drm, struct drm_file *file);
void atomicq_file_close(struct drm_device *drm, struct drm_file *file);
void atomicq_file_show_fdinfo(struct drm_printer *p, struct drm_file *file);

int atomicq_ioctl_queue_create(struct drm_device *drm, void *data, struct drm_file *file);
int atomicq_ioctl_queue_destroy(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* ATOMICQ_FILE_H */
