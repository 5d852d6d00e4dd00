// SPDX-License-Identifier: GPL-2.0-only
/*
 * An aperture that a virtual machine shares with its host: QEMU's ivshmem-plain,
 * or its ivshmem-doorbell.
 *
 * Many things use that PCI id, so there is no MODULE_DEVICE_TABLE() to load us
 * for it, and only a device that holds the ring's magic is claimed.
 */

#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/pci.h>

#include <atomicq/ioctl.h>

#include "device.h"
#include "ivshmem.h"
#include "params.h"

#define IVSHMEM_DEVICE_ID	0x1110
#define IVSHMEM_REGISTER_BAR	0
#define IVSHMEM_MEMORY_BAR	2

/* The register that takes a peer in its upper half, and a vector in its lower. */
#define IVSHMEM_DOORBELL	12

struct atomicq_ivshmem {
	struct atomicq_ring *ring;
	unsigned int node;
	struct atomicq_aperture aperture;
	void __iomem *registers;
};

static struct atomicq_device **atomicq_ivshmem_devices;
static atomic_t atomicq_ivshmem_counts[ATOMICQ_MAX_NODES];
static struct pci_driver atomicq_ivshmem_driver;

/* Devices that were blank, and may yet get an engine. They are probed again each second. */
static DEFINE_XARRAY(atomicq_ivshmem_blank);

static void atomicq_ivshmem_reprobe(struct work_struct *work)
{
	unsigned long address;
	struct pci_dev *pdev;
	void *entry;

	xa_for_each(&atomicq_ivshmem_blank, address, entry) {
		xa_erase(&atomicq_ivshmem_blank, address);
		pdev = pci_get_domain_bus_and_slot(address >> 16, PCI_BUS_NUM(address),
						   address & 0xff);
		/* Most often it is still blank, or has found its own driver. */
		if (pdev && !device_driver_attach(&atomicq_ivshmem_driver.driver, &pdev->dev))
			pci_dbg(pdev, "an engine has laid it out\n");
		pci_dev_put(pdev);
	}
}

static DECLARE_DELAYED_WORK(atomicq_ivshmem_work, atomicq_ivshmem_reprobe);

/* Keeps a probe from queueing that work once the driver is on its way out. */
static DEFINE_SPINLOCK(atomicq_ivshmem_lock);
static bool atomicq_ivshmem_leaving;

static int atomicq_ivshmem_probe_later(struct pci_dev *pdev)
{
	unsigned long address = (unsigned long)pci_domain_nr(pdev->bus) << 16 | pci_dev_id(pdev);
	int ret = xa_err(xa_store(&atomicq_ivshmem_blank, address, xa_mk_value(0), GFP_KERNEL));

	spin_lock(&atomicq_ivshmem_lock);
	if (!atomicq_ivshmem_leaving)
		queue_delayed_work(system_freezable_wq, &atomicq_ivshmem_work, HZ);
	spin_unlock(&atomicq_ivshmem_lock);
	return ret ?: -ENODEV;
}

/* Does not request the region, which would revoke the mappings of a user in user space. */
static int atomicq_ivshmem_check_magic(struct pci_dev *pdev)
{
	void __iomem *start = pci_iomap(pdev, IVSHMEM_MEMORY_BAR, PAGE_SIZE);
	u64 magic;

	if (!start)
		return -ENODEV;
	magic = readq(start + offsetof(struct atomicq_ring_layout, magic));
	pci_iounmap(pdev, start);
	if (!magic)
		return atomicq_ivshmem_probe_later(pdev);
	return magic == ATOMICQ_RING_MAGIC ? 0 : -ENODEV;
}

/* x86 grants write-back only where the MTRRs do, and does not say when it has not. */
static bool atomicq_ivshmem_is_uncached(void *vaddr)
{
#ifdef CONFIG_X86
	unsigned int level;

	return pte_flags(*lookup_address((unsigned long)vaddr, &level)) & (_PAGE_PCD | _PAGE_PWT);
#else
	return false;
#endif
}

static int atomicq_ivshmem_map(struct pci_dev *pdev, struct atomicq_aperture *aperture)
{
	resource_size_t start = pci_resource_start(pdev, IVSHMEM_MEMORY_BAR);

	aperture->name = pci_name(pdev);
	aperture->size = pci_resource_len(pdev, IVSHMEM_MEMORY_BAR);
	if (!devm_request_mem_region(&pdev->dev, start, aperture->size, DRM_ATOMICQ_NAME))
		return -EBUSY;
	/* It is the host's RAM, with no side effects, and far too slow uncached. */
	aperture->vaddr = devm_memremap(&pdev->dev, start, aperture->size, MEMREMAP_WB);
	if (IS_ERR(aperture->vaddr))
		return PTR_ERR(aperture->vaddr);

	aperture->uncached = atomicq_ivshmem_is_uncached(aperture->vaddr);
	if (aperture->uncached)
		pci_notice(pdev, "the aperture is mapped uncached, which can be slow; make it 1 GiB or larger, so that the firmware puts it above 4 GiB\n");
	return 0;
}

/* writel() comes after the stores to the aperture before it. */
static void atomicq_ivshmem_notify(struct atomicq_aperture *aperture)
{
	struct atomicq_ivshmem *ivshmem = container_of(aperture, struct atomicq_ivshmem, aperture);

	writel(ATOMICQ_RING_IVSHMEM_PEER << 16, ivshmem->registers + IVSHMEM_DOORBELL);
}

static irqreturn_t atomicq_ivshmem_interrupt(int irq, void *ring)
{
	atomicq_ring_kick(ring);
	return IRQ_HANDLED;
}

/* ivshmem-plain has no MSI-X, and is polled. */
static int atomicq_ivshmem_get_doorbell(struct pci_dev *pdev, struct atomicq_ivshmem *ivshmem)
{
	if (pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX) < 0)
		return 0;
	ivshmem->registers = pcim_iomap(pdev, IVSHMEM_REGISTER_BAR, 0);
	if (!ivshmem->registers)
		return -ENOMEM;
	ivshmem->aperture.notify = atomicq_ivshmem_notify;
	pci_set_master(pdev);
	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, 0), atomicq_ivshmem_interrupt, 0,
				DRM_ATOMICQ_NAME, ivshmem->ring);
}

/* The first of the nodes that have the fewest ivshmem devices. */
static unsigned int atomicq_ivshmem_pick_node(void)
{
	unsigned int node, best = 0;

	for (node = 1; node < atomicq_params.nodes; node++)
		if (atomic_read(&atomicq_ivshmem_counts[node]) <
		    atomic_read(&atomicq_ivshmem_counts[best]))
			best = node;
	return best;
}

static int atomicq_ivshmem_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct atomicq_ivshmem *ivshmem;
	int ret;

	if (pci_resource_len(pdev, IVSHMEM_MEMORY_BAR) < PAGE_SIZE)
		return -ENODEV;
	ret = pcim_enable_device(pdev) ?: atomicq_ivshmem_check_magic(pdev);
	if (ret)
		return ret;

	ivshmem = devm_kzalloc(&pdev->dev, sizeof(*ivshmem), GFP_KERNEL);
	if (!ivshmem)
		return -ENOMEM;
	ivshmem->node = atomicq_ivshmem_pick_node();
	ivshmem->ring = &atomicq_ivshmem_devices[ivshmem->node]->ring;
	pci_set_drvdata(pdev, ivshmem);
	ret = atomicq_ivshmem_map(pdev, &ivshmem->aperture) ?:
	      atomicq_ivshmem_get_doorbell(pdev, ivshmem) ?:
	      atomicq_ring_add_aperture(ivshmem->ring, &ivshmem->aperture, false);
	if (!ret)
		atomic_inc(&atomicq_ivshmem_counts[ivshmem->node]);
	return ret;
}

static void atomicq_ivshmem_remove(struct pci_dev *pdev)
{
	struct atomicq_ivshmem *ivshmem = pci_get_drvdata(pdev);

	atomicq_ring_remove_aperture(ivshmem->ring, &ivshmem->aperture);
	atomic_dec(&atomicq_ivshmem_counts[ivshmem->node]);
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

static void atomicq_ivshmem_stop_probing(void)
{
	spin_lock(&atomicq_ivshmem_lock);
	atomicq_ivshmem_leaving = true;
	spin_unlock(&atomicq_ivshmem_lock);
	cancel_delayed_work_sync(&atomicq_ivshmem_work);
}

int atomicq_ivshmem_register(struct atomicq_device **devices)
{
	int ret;

	atomicq_ivshmem_devices = devices;
	ret = pci_register_driver(&atomicq_ivshmem_driver);
	if (ret) {
		atomicq_ivshmem_stop_probing();
		xa_destroy(&atomicq_ivshmem_blank);
	}
	return ret;
}

void atomicq_ivshmem_unregister(void)
{
	atomicq_ivshmem_stop_probing();
	pci_unregister_driver(&atomicq_ivshmem_driver);
	xa_destroy(&atomicq_ivshmem_blank);
}
