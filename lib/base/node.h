/* SPDX-License-Identifier: MIT */
/* The module's device node, which both the kernel backend and an engine open. */
#ifndef AQ_BASE_NODE_H
#define AQ_BASE_NODE_H

#include <stddef.h>
#include <stdint.h>

#include <atomicq/ioctl.h>

/* @node is as in struct atomicq_device_desc. Returns a descriptor, and writes the node's @path. */
int aq_node_open(uint64_t node, char *path, size_t size);
/* @argument points to @refusal, which is zeroed. */
int aq_node_ioctl(int fd, unsigned long request, void *argument,
		  const struct drm_atomicq_refusal *refusal);

#endif /* AQ_BASE_NODE_H */
