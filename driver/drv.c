// SPDX-License-Identifier: GPL-2.0-only
/* The module, its device and its ioctl table. */

#include <linux/module.h>
#include <linux/platform_device.h>

#include <drm/drm_managed.h>

#include <atomicq/ioctl.h>

#include "bo.h"
#include "compat.h"
#include "debugfs.h"
#include "device.h"
#include "file.h"
#include "ivshmem.h"
#include "lend.h"
#include "query.h"
#include "submit.h"

#define DESCRIPTION "Command buffers of atomic operations, on a GPU or the CPU"

/* Sizes from user space become size_t, and fence contexts become xarray indices. */
static_assert(BITS_PER_LONG == 64, "atomicq needs a 64-bit kernel");
static_assert(!IS_ENABLED(CONFIG_CPU_BIG_ENDIAN), "atomicq needs a little-endian kernel");

static const struct drm_ioctl_desc atomicq_ioctls[] = {
	DRM_IOCTL_DEF_DRV(ATOMICQ_GET_PARAM, atomicq_ioctl_get_param, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_BO_CREATE, atomicq_ioctl_bo_create, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_BO_INFO, atomicq_ioctl_bo_info, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_QUEUE_CREATE, atomicq_ioctl_queue_create, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_QUEUE_DESTROY, atomicq_ioctl_queue_destroy, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_SUBMIT, atomicq_ioctl_submit, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_APERTURE_LEND, atomicq_ioctl_aperture_lend, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ATOMICQ_APERTURE_NOTIFY, atomicq_ioctl_aperture_notify, DRM_RENDER_ALLOW),
};

static const struct file_operations atomicq_fops = {
	.owner = THIS_MODULE,
	.open = ATOMICQ_NODE_OPEN,
	.release = drm_release,
	.unlocked_ioctl = drm_ioctl,
	.compat_ioctl = drm_compat_ioctl,
	.llseek = noop_llseek,
	.mmap = drm_gem_mmap,
	ATOMICQ_FOPS_FLAGS
	ATOMICQ_FOPS_FDINFO
};

/* With no gem_prime_import_sg_table, only our own dma-bufs can be imported. */
static const struct drm_driver atomicq_driver = {
	.driver_features = ATOMICQ_NODE_FEATURE | DRIVER_GEM | DRIVER_SYNCOBJ |
			   DRIVER_SYNCOBJ_TIMELINE,
	.open = atomicq_file_open,
	.postclose = atomicq_file_close,
	.gem_create_object = atomicq_bo_alloc_object,
	.ioctls = atomicq_ioctls,
	.num_ioctls = ARRAY_SIZE(atomicq_ioctls),
	.fops = &atomicq_fops,
	.name = DRM_ATOMICQ_NAME,
	.desc = DESCRIPTION,
	.major = DRM_ATOMICQ_MAJOR,
	.minor = DRM_ATOMICQ_MINOR,
	ATOMICQ_DRIVER_DATE
	ATOMICQ_DRIVER_PRIME
	ATOMICQ_DRIVER_FDINFO(atomicq_file_show_fdinfo)
};

static struct atomicq_device *atomicq_device;

static void atomicq_workqueue_destroy(struct drm_device *drm, void *wq)
{
	destroy_workqueue(wq);
}

static int __init atomicq_workqueue_create(struct atomicq_device *adev, const char *name,
					   unsigned int flags, struct workqueue_struct **wq)
{
	*wq = alloc_workqueue("atomicq-%s", WQ_UNBOUND | flags, 0, name);
	if (!*wq)
		return -ENOMEM;
	return drmm_add_action_or_reset(&adev->drm, atomicq_workqueue_destroy, *wq);
}

static int __init atomicq_device_start(struct atomicq_device *adev)
{
	int ret;

	mutex_init(&adev->queues_lock);
	INIT_LIST_HEAD(&adev->queues);
	ret = atomicq_workqueue_create(adev, "run", WQ_MEM_RECLAIM, &adev->run_wq);
	if (ret)
		return ret;
	ret = atomicq_workqueue_create(adev, "free", 0, &adev->free_wq);
	if (ret)
		return ret;
	ret = atomicq_ring_init(&adev->ring, adev->drm.dev);
	if (ret)
		return ret;
	ret = atomicq_ivshmem_register(&adev->ring);
	if (ret)
		goto err_ring;
	ret = drm_dev_register(&adev->drm, 0);
	if (ret)
		goto err_ivshmem;
	return 0;

err_ivshmem:
	atomicq_ivshmem_unregister();
err_ring:
	atomicq_ring_fini(&adev->ring);
	return ret;
}

static void atomicq_device_stop(struct atomicq_device *adev)
{
	drm_dev_unregister(&adev->drm);
	atomicq_ivshmem_unregister();
	/* The last job to be freed may still have a word for the ring. */
	flush_workqueue(adev->free_wq);
	atomicq_ring_fini(&adev->ring);
}

/*
 * No driver is bound to the platform device, so it cannot be unbound under a
 * client. Its managed resources go when it does, which the group brings forward.
 */
static int __init atomicq_init(void)
{
	struct platform_device *pdev;
	int ret;

	pdev = platform_device_register_simple(DRM_ATOMICQ_NAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	if (!devres_open_group(&pdev->dev, NULL, GFP_KERNEL)) {
		ret = -ENOMEM;
		goto err_unregister;
	}
	atomicq_device = devm_drm_dev_alloc(&pdev->dev, &atomicq_driver,
					    struct atomicq_device, drm);
	ret = PTR_ERR_OR_ZERO(atomicq_device) ?: atomicq_device_start(atomicq_device);
	if (ret)
		goto err_release;
	atomicq_debugfs_init();
	atomicq_debugfs_add(atomicq_device);
	return 0;

err_release:
	devres_release_group(&pdev->dev, NULL);
err_unregister:
	platform_device_unregister(pdev);
	return ret;
}

static void __exit atomicq_exit(void)
{
	struct platform_device *pdev = to_platform_device(atomicq_device->drm.dev);

	atomicq_debugfs_fini();
	atomicq_device_stop(atomicq_device);
	devres_release_group(&pdev->dev, NULL);
	platform_device_unregister(pdev);
	/* See atomicq_fence_release(). */
	synchronize_rcu();
}

module_init(atomicq_init);
module_exit(atomicq_exit);

MODULE_DESCRIPTION(DESCRIPTION);
MODULE_VERSION(ATOMICQ_VERSION);
MODULE_LICENSE("GPL");
