/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_IVSHMEM_H
#define ATOMICQ_IVSHMEM_H

struct atomicq_device;

/* @devices has one for each node, and outlasts the driver. */
int atomicq_ivshmem_register(struct atomicq_device **devices);
void atomicq_ivshmem_unregister(void);

#endif /* ATOMICQ_IVSHMEM_H */
