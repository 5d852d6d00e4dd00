/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_DEBUGFS_H
#define ATOMICQ_DEBUGFS_H

struct atomicq_device;

void atomicq_debugfs_init(void);
void atomicq_debugfs_add(struct atomicq_device *adev);
/* Removes every device's files, and waits for those who are using them. */
void atomicq_debugfs_fini(void);

#endif /* ATOMICQ_DEBUGFS_H */
