/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_LEND_H
#define ATOMICQ_LEND_H

struct atomicq_loan;
struct drm_device;
struct drm_file;

int atomicq_ioctl_aperture_lend(struct drm_device *drm, void *data, struct drm_file *file);
int atomicq_ioctl_aperture_notify(struct drm_device *drm, void *data, struct drm_file *file);
void atomicq_loan_end(struct atomicq_loan *loan);

#endif /* ATOMICQ_LEND_H */
