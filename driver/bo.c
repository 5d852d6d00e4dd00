// SPDX-License-Identifier: GPL-2.0-only
/* Buffers. A job must never allocate, so each has all of its memory from the start. */

#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>
#include <linux/vmalloc.h>

#include <drm/drm_file.h>
#include <drm/drm_prime.h>

#include "bo.h"
#include "client.h"
#include "remote.h"

/* Saturates, so that an absurd size is just one more that is past the quota. */
static u64 atomicq_bo_footprint(u64 size)
{
	return size_add(size ?: 1, PAGE_SIZE - 1) & PAGE_MASK;
}

static void atomicq_bo_free(struct drm_gem_object *obj)
{
	struct atomicq_bo *bo = to_atomicq_bo(obj);
	struct atomicq_client *owner = bo->owner;
	u64 footprint = atomicq_bo_footprint(bo->size);

	if (bo->remote)
		atomicq_remote_free(bo->remote);
	if (bo->vaddr) {
		vunmap(bo->vaddr);
		drm_gem_shmem_unpin(&bo->base);
	}
	drm_gem_shmem_free(&bo->base);
	atomicq_client_uncharge(owner, footprint, 1);
	atomicq_client_put(owner);
}

static int atomicq_bo_mmap(struct drm_gem_object *obj, struct vm_area_struct *vma)
{
	/* Not every kernel's helper refuses a private mapping, though none can fault one in. */
	if (to_atomicq_bo(obj)->memory != AQ_MEM_HOST || !(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	return drm_gem_shmem_object_mmap(obj, vma);
}

static struct dma_buf *atomicq_bo_export(struct drm_gem_object *obj, int flags)
{
	if (to_atomicq_bo(obj)->memory != AQ_MEM_HOST)
		return ERR_PTR(-EOPNOTSUPP);
	return drm_gem_prime_export(obj, flags);
}

static const struct drm_gem_object_funcs atomicq_bo_funcs = {
	.free = atomicq_bo_free,
	.print_info = drm_gem_shmem_object_print_info,
	.export = atomicq_bo_export,
	.pin = drm_gem_shmem_object_pin,
	.unpin = drm_gem_shmem_object_unpin,
	.get_sg_table = drm_gem_shmem_object_get_sg_table,
	.vmap = drm_gem_shmem_object_vmap,
	.vunmap = drm_gem_shmem_object_vunmap,
	.mmap = atomicq_bo_mmap,
	.vm_ops = &drm_gem_shmem_vm_ops,
};

struct drm_gem_object *atomicq_bo_alloc_object(struct drm_device *drm, size_t size)
{
	struct atomicq_bo *bo = kzalloc(sizeof(*bo), GFP_KERNEL_ACCOUNT);

	if (!bo)
		return ERR_PTR(-ENOMEM);
	bo->base.base.funcs = &atomicq_bo_funcs;
	return &bo->base.base;
}

/* Pinning would do this too, but could not be killed in the seconds that gigabytes take. */
static int atomicq_bo_populate(struct drm_gem_object *obj)
{
	pgoff_t i;

	for (i = 0; i < obj->size >> PAGE_SHIFT; i++) {
		struct page *page = shmem_read_mapping_page(obj->filp->f_mapping, i);

		if (IS_ERR(page))
			return -ENOMEM;
		put_page(page);
		if (fatal_signal_pending(current))
			return -ERESTARTSYS;
		cond_resched();
	}
	return 0;
}

static int atomicq_bo_back_with_pages(struct atomicq_bo *bo, struct drm_atomicq_refusal *why)
{
	struct drm_gem_object *obj = &bo->base.base;
	unsigned long nr_pages = obj->size >> PAGE_SHIFT;
	int ret;

	if (nr_pages > si_mem_available())
		return atomicq_refuse(why, -ENOMEM, "size: more memory than the machine has free");

	ret = atomicq_bo_populate(obj) ?: drm_gem_shmem_pin(&bo->base);
	if (ret)
		return ret;
	bo->vaddr = vmap(bo->base.pages, nr_pages, VM_MAP, PAGE_KERNEL);
	if (!bo->vaddr) {
		drm_gem_shmem_unpin(&bo->base);
		return -ENOMEM;
	}
	return 0;
}

/* Returns NULL if the buffer is to be ordinary memory. */
static struct atomicq_remote *atomicq_bo_ask_engine(struct atomicq_client *client,
						    const struct drm_atomicq_bo_create *args,
						    struct drm_atomicq_refusal *why)
{
	struct atomicq_remote *remote;

	if (args->memory == ATOMICQ_MEMORY_HOST || args->flags & DRM_ATOMICQ_BO_CPU)
		return NULL;
	remote = atomicq_remote_alloc(client, args->size, why);
	return remote == ERR_PTR(-ENODEV) ? NULL : remote;
}

static int atomicq_bo_create(struct drm_file *file, struct drm_atomicq_bo_create *args,
			     struct drm_atomicq_refusal *why)
{
	struct atomicq_client *client = file->driver_priv;
	u64 footprint = atomicq_bo_footprint(args->size);
	struct drm_gem_shmem_object *shmem;
	struct atomicq_remote *remote;
	struct atomicq_bo *bo;
	int ret;

	if (args->memory != ATOMICQ_MEMORY_HOST && args->memory != ATOMICQ_MEMORY_DEVICE)
		return atomicq_refuse(why, -EINVAL, "memory: is neither host nor device");
	if (args->flags & ~(args->memory == ATOMICQ_MEMORY_DEVICE ? DRM_ATOMICQ_BO_CPU : 0))
		return atomicq_refuse(why, -EINVAL, "flags: unknown for this kind of memory");
	if (args->pad)
		return atomicq_refuse(why, -EINVAL, "padding: is not zero");

	/* A buffer that only a finished job holds may be taking the room for this one. */
	atomicq_client_settle(client);
	ret = atomicq_client_charge(client, footprint, 1, why);
	if (ret)
		return ret;
	remote = atomicq_bo_ask_engine(client, args, why);
	if (IS_ERR(remote)) {
		ret = PTR_ERR(remote);
		goto err_uncharge;
	}
	shmem = drm_gem_shmem_create(&client->adev->drm, remote ? PAGE_SIZE : footprint);
	if (IS_ERR(shmem)) {
		/* shmem says ENOSPC when it cannot allocate an inode, and to us that is a quota. */
		ret = -ENOMEM;
		goto err_remote;
	}

	bo = to_atomicq_bo(&shmem->base);
	bo->owner = atomicq_client_get(client);
	bo->size = args->size;
	bo->remote = remote;
	if (remote) {
		bo->memory = AQ_MEM_ENGINE;
	} else {
		bo->memory = args->memory == ATOMICQ_MEMORY_HOST ? AQ_MEM_HOST : AQ_MEM_CPU;
		ret = atomicq_bo_back_with_pages(bo, why);
	}
	if (bo->memory == AQ_MEM_HOST)
		bo->tag = BIT_ULL(atomic64_inc_return(&client->nr_tags) % 64);
	if (!ret)
		ret = drm_gem_handle_create(file, &shmem->base, &args->handle);
	atomicq_bo_put(bo);
	return ret;

err_remote:
	if (remote)
		atomicq_remote_free(remote);
err_uncharge:
	atomicq_client_uncharge(client, footprint, 1);
	return ret;
}

int atomicq_ioctl_bo_create(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_refusal why = ATOMICQ_NO_REFUSAL;
	struct drm_atomicq_bo_create *args = data;

	return atomicq_refusal_deliver(&why, atomicq_bo_create(file, args, &why), args->refusal);
}

int atomicq_ioctl_bo_info(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_bo_info *args = data;
	struct atomicq_bo *bo;
	bool host;

	if (args->pad)
		return -EINVAL;
	bo = atomicq_bo_lookup(file, args->handle);
	if (!bo)
		return -ENOENT;

	host = bo->memory == AQ_MEM_HOST;
	args->memory = host ? ATOMICQ_MEMORY_HOST : ATOMICQ_MEMORY_DEVICE;
	args->flags = bo->memory == AQ_MEM_CPU ? DRM_ATOMICQ_BO_CPU : 0;
	args->size = bo->size;
	args->mmap_offset = host ? drm_vma_node_offset_addr(&bo->base.base.vma_node) : 0;
	atomicq_bo_put(bo);
	return 0;
}
