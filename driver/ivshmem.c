// SPDX-License-Identifier: GPL-2.0-only
/*
 * An aperture that a virtual machine shares with its host: QEMU's ivshmem-plain.
 *
 * Many things use that PCI id, so there is no MODULE_DEVICE_TABLE() to load us
 * for it, and a device that holds somebody else's data is left to them.
 */

#include <linux/io.h>
#include <linux/pci.h>

#include <atomicq/ioctl.h>

#include "ivshmem.h"
#include "ring.h"

#define IVSHMEM_DEVICE_ID	0x1110
#define IVSHMEM_MEMORY_BAR	2

static struct atomicq_ring *atomicq_ivshmem_ring;

static int atomicq_ivshmem_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	resource_size_t start = pci_resource_start(pdev, IVSHMEM_MEMORY_BAR);
	resource_size_t size = pci_resource_len(pdev, IVSHMEM_MEMORY_BAR);
	struct atomicq_aperture *aperture;
	struct atomicq_ring_layout *layout;
	u64 magic;
	int ret;

	if (size < PAGE_SIZE)
		return -ENODEV;
	ret = pcim_enable_device(pdev);
	if (ret)
		return ret;
	if (!devm_request_mem_region(&pdev->dev, start, size, DRM_ATOMICQ_NAME))
		return -EBUSY;
	/* It is the host's RAM, with no side effects, and far too slow uncached. */
	layout = devm_memremap(&pdev->dev, start, size, MEMREMAP_WB);
	if (IS_ERR(layout))
		return PTR_ERR(layout);

	/* Blank memory may yet get an engine. It is only read until then. */
	magic = READ_ONCE(layout->magic);
	if (magic && magic != ATOMICQ_RING_MAGIC)
		return -ENODEV;

	aperture = devm_kzalloc(&pdev->dev, sizeof(*aperture), GFP_KERNEL);
	if (!aperture)
		return -ENOMEM;
	aperture->name = pci_name(pdev);
	aperture->vaddr = layout;
	aperture->size = size;
	pci_set_drvdata(pdev, aperture);
	return atomicq_ring_add_aperture(atomicq_ivshmem_ring, aperture, false);
}

static void atomicq_ivshmem_remove(struct pci_dev *pdev)
{
	atomicq_ring_remove_aperture(atomicq_ivshmem_ring, pci_get_drvdata(pdev));
}

static const struct pci_device_id atomicq_ivshmem_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, IVSHMEM_DEVICE_ID) },
	{ }
};

static struct pci_driver atomicq_ivshmem_driver = {
	.name = DRM_ATOMICQ_NAME,
	.id_table = atomicq_ivshmem_ids,
	.probe = atomicq_ivshmem_probe,
	.remove = atomicq_ivshmem_remove,
};

int atomicq_ivshmem_register(struct atomicq_ring *ring)
{
	atomicq_ivshmem_ring = ring;
	return pci_register_driver(&atomicq_ivshmem_driver);
}

void atomicq_ivshmem_unregister(void)
{
	pci_unregister_driver(&atomicq_ivshmem_driver);
}
