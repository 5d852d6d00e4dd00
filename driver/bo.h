/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ATOMICQ_BO_H
#define ATOMICQ_BO_H

#include <drm/drm_gem_shmem_helper.h>

#include "core/job.h"

/**
 * struct atomicq_bo - a buffer. Nothing here changes once it has a handle
 * @base: has at least one page, though an engine's buffer never allocates it
 * @owner: the client that made it, and is charged until it is freed
 * @size: in bytes, as asked for
 * @memory: AQ_MEM_HOST, AQ_MEM_CPU or AQ_MEM_ENGINE
 * @tag: one bit, for a host buffer. Sets of tags that share none share no buffer
 * @vaddr: the pinned pages, unless an engine holds the buffer
 * @remote: the buffer as its engine knows it, if one holds it
 */
struct atomicq_bo {
	struct drm_gem_shmem_object base;
	struct atomicq_client *owner;
	u64 size;
	enum aq_memory memory;
	u64 tag;
	void *vaddr;
	struct atomicq_remote *remote;
};

static inline struct atomicq_bo *to_atomicq_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct atomicq_bo, base.base);
}

/* Returns a new reference, or NULL. */
static inline struct atomicq_bo *atomicq_bo_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *obj = drm_gem_object_lookup(file, handle);

	return obj ? to_atomicq_bo(obj) : NULL;
}

static inline void atomicq_bo_put(struct atomicq_bo *bo)
{
	if (bo)
		drm_gem_object_put(&bo->base.base);
}

struct drm_gem_object *atomicq_bo_alloc_object(struct drm_device *drm, size_t size);

int atomicq_ioctl_bo_create(struct drm_device *drm, void *data, struct drm_file *file);
int atomicq_ioctl_bo_info(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* ATOMICQ_BO_H */
