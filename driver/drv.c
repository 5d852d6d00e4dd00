// SPDX-License-Identifier: GPL-2.0-only
/* The module, its devices and its ioctl table. */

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
#include "job.h"
#include "lend.h"
#include "params.h"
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

static bool atomicq_loaded;

/* An open file cannot keep a module whose load fails, as it yet may after the first node. */
static int atomicq_open(struct inode *inode, struct file *file)
{
	/* Pairs with the end of atomicq_init(). */
	return smp_load_acquire(&atomicq_loaded) ? ATOMICQ_NODE_OPEN(inode, file) : -ENODEV;
}

static const struct file_operations atomicq_fops = {
	.owner = THIS_MODULE,
	.open = atomicq_open,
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

static struct atomicq_device *atomicq_devices[ATOMICQ_MAX_NODES];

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
	mutex_init(&adev->free_lock);
	INIT_DELAYED_WORK(&adev->free_work, atomicq_job_free_work);
	ret = atomicq_workqueue_create(adev, "run", WQ_MEM_RECLAIM, &adev->run_wq);
	if (ret)
		return ret;
	ret = atomicq_workqueue_create(adev, "free", 0, &adev->free_wq);
	if (ret)
		return ret;
	ret = atomicq_ring_init(&adev->ring, adev->drm.dev);
	if (ret)
		return ret;
	ret = drm_dev_register(&adev->drm, 0);
	if (ret)
		atomicq_ring_fini(&adev->ring);
	return ret;
}

/*
 * No driver is bound to the platform device, so it cannot be unbound under a
 * client. Its managed resources go when it does, which the group brings forward.
 * The first has no number in its name, and is the one that a library of 1.0 finds.
 */
static int __init atomicq_device_create(unsigned int number)
{
	struct platform_device *pdev;
	struct atomicq_device *adev;
	int ret;

	pdev = platform_device_register_simple(DRM_ATOMICQ_NAME, number ?: PLATFORM_DEVID_NONE,
					       NULL, 0);
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	if (!devres_open_group(&pdev->dev, NULL, GFP_KERNEL)) {
		ret = -ENOMEM;
		goto err_unregister;
	}
	adev = devm_drm_dev_alloc(&pdev->dev, &atomicq_driver, struct atomicq_device, drm);
	if (IS_ERR(adev)) {
		ret = PTR_ERR(adev);
		goto err_release;
	}
	adev->number = number;
	ret = atomicq_device_start(adev);
	if (ret)
		goto err_release;
	atomicq_devices[number] = adev;
	return 0;

err_release:
	devres_release_group(&pdev->dev, NULL);
err_unregister:
	platform_device_unregister(pdev);
	return ret;
}

static void atomicq_device_destroy(struct atomicq_device *adev)
{
	struct platform_device *pdev = to_platform_device(adev->drm.dev);

	drm_dev_unregister(&adev->drm);
	/* The last job to be freed may still have a word for the ring, and may leave a timer. */
	cancel_delayed_work_sync(&adev->free_work);
	atomicq_ring_fini(&adev->ring);
	devres_release_group(&pdev->dev, NULL);
	platform_device_unregister(pdev);
}

static void atomicq_devices_destroy(unsigned int count)
{
	while (count--)
		atomicq_device_destroy(atomicq_devices[count]);
}

static int __init atomicq_init(void)
{
	unsigned int i;
	int ret;

	for (i = 0; i < atomicq_params.nodes; i++) {
		ret = atomicq_device_create(i);
		if (ret)
			goto err_destroy;
	}
	ret = atomicq_ivshmem_register(atomicq_devices);
	if (ret)
		goto err_destroy;

	atomicq_debugfs_init();
	for (i = 0; i < atomicq_params.nodes; i++)
		atomicq_debugfs_add(atomicq_devices[i]);
	smp_store_release(&atomicq_loaded, true); /* pairs with atomicq_open() */
	return 0;

err_destroy:
	atomicq_devices_destroy(i);
	return ret;
}

static void __exit atomicq_exit(void)
{
	atomicq_debugfs_fini();
	atomicq_ivshmem_unregister();
	atomicq_devices_destroy(atomicq_params.nodes);
	/* See atomicq_fence_release(). */
	synchronize_rcu();
}

module_init(atomicq_init);
module_exit(atomicq_exit);

MODULE_DESCRIPTION(DESCRIPTION);
MODULE_VERSION(ATOMICQ_VERSION);
MODULE_LICENSE("GPL");
