// SPDX-License-Identifier: GPL-2.0-only
/* An aperture in the memory of an engine on this machine. */

#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include <drm/drm_file.h>

#include "client.h"
#include "compat.h"
#include "lend.h"

#define ATOMICQ_MAX_APERTURE (64ULL * SZ_1G)

/* Its client's file owns it. */
struct atomicq_loan {
	struct atomicq_ring *ring;
	struct atomicq_aperture aperture;
	struct eventfd_ctx *doorbell; /* or NULL */
	unsigned int nr_pinned;
	struct page *pages[];
};

static void atomicq_loan_free(struct atomicq_loan *loan)
{
	if (loan->doorbell)
		eventfd_ctx_put(loan->doorbell);
	vunmap(loan->aperture.vaddr);
	unpin_user_pages_dirty_lock(loan->pages, loan->nr_pinned, true);
	kvfree(loan);
}

void atomicq_loan_end(struct atomicq_loan *loan)
{
	atomicq_ring_remove_aperture(loan->ring, &loan->aperture);
	atomicq_loan_free(loan);
}

static void atomicq_loan_notify(struct atomicq_aperture *aperture)
{
	eventfd_signal(container_of(aperture, struct atomicq_loan, aperture)->doorbell);
}

static int atomicq_loan_get_doorbell(struct atomicq_loan *loan,
				     const struct drm_atomicq_aperture_lend *args,
				     struct drm_atomicq_refusal *why)
{
	struct eventfd_ctx *doorbell;

	if (!(args->flags & DRM_ATOMICQ_LEND_DOORBELL))
		return 0;
	doorbell = eventfd_ctx_fdget(args->doorbell);
	if (IS_ERR(doorbell))
		return atomicq_refuse(why, PTR_ERR(doorbell), "doorbell: is not an eventfd");
	loan->doorbell = doorbell;
	loan->aperture.notify = atomicq_loan_notify;
	return 0;
}

static int atomicq_loan_map(struct atomicq_loan *loan, u64 address, u64 size,
			    struct drm_atomicq_refusal *why)
{
	unsigned int nr_pages = size >> PAGE_SHIFT;
	const char *cause;
	int ret;

	while (loan->nr_pinned < nr_pages) {
		ret = pin_user_pages_fast(address + (u64)loan->nr_pinned * PAGE_SIZE,
					  nr_pages - loan->nr_pinned, FOLL_WRITE | FOLL_LONGTERM,
					  loan->pages + loan->nr_pinned);
		if (ret == -ENOMEM || ret == -EINTR)
			return ret;
		if (ret <= 0)
			return atomicq_refuse(why, -EFAULT,
					      "aperture: is not writable memory that can be pinned");
		loan->nr_pinned += ret;
	}

	loan->aperture.name = "lent";
	loan->aperture.size = size;
	loan->aperture.vaddr = vmap(loan->pages, nr_pages, VM_MAP, PAGE_KERNEL);
	if (!loan->aperture.vaddr)
		return -ENOMEM;
	ret = atomicq_aperture_read_layout(&loan->aperture, &cause);
	return ret ? atomicq_refuse(why, ret, "aperture: %s", cause) : 0;
}

static int atomicq_loan_begin(struct atomicq_loan *loan, struct atomicq_client *client,
			      struct drm_atomicq_refusal *why)
{
	if (cmpxchg(&client->loan, NULL, loan))
		return atomicq_refuse(why, -EBUSY, "aperture: this file has lent one already");
	if (atomicq_ring_add_aperture(loan->ring, &loan->aperture, true)) {
		WRITE_ONCE(client->loan, NULL);
		return atomicq_refuse(why, -EBUSY, "the ring: another engine serves it");
	}
	return 0;
}

static int atomicq_lend(struct atomicq_client *client, const struct drm_atomicq_aperture_lend *args,
			struct drm_atomicq_refusal *why)
{
	struct atomicq_loan *loan;
	int ret;

	if (!capable(CAP_SYS_ADMIN))
		return atomicq_refuse(why, -EPERM,
				      "an engine: sees every client's data, so it needs CAP_SYS_ADMIN");
	if (args->flags & ~DRM_ATOMICQ_LEND_DOORBELL)
		return atomicq_refuse(why, -EINVAL, "flags: unknown");
	if (!args->flags && args->pad)
		return atomicq_refuse(why, -EINVAL, "padding: is not zero");
	if (!args->size || !PAGE_ALIGNED(args->address | args->size))
		return atomicq_refuse(why, -EINVAL, "aperture: is not one or more whole pages");
	if (args->size > ATOMICQ_MAX_APERTURE)
		return atomicq_refuse(why, -E2BIG, "aperture: past the limit of %llu bytes",
				      ATOMICQ_MAX_APERTURE);

	loan = kvzalloc(struct_size(loan, pages, args->size >> PAGE_SHIFT),
			GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!loan)
		return -ENOMEM;
	loan->ring = &client->adev->ring;
	ret = atomicq_loan_get_doorbell(loan, args, why) ?:
	      atomicq_loan_map(loan, args->address, args->size, why) ?:
	      atomicq_loan_begin(loan, client, why);
	if (ret)
		atomicq_loan_free(loan);
	return ret;
}

int atomicq_ioctl_aperture_lend(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_atomicq_refusal why = ATOMICQ_NO_REFUSAL;
	struct drm_atomicq_aperture_lend *args = data;
	int ret = atomicq_lend(file->driver_priv, args, &why);

	return atomicq_refusal_deliver(&why, ret, args->refusal);
}

int atomicq_ioctl_aperture_notify(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct atomicq_client *client = file->driver_priv;
	struct drm_atomicq_aperture_notify *args = data;

	if (args->flags || args->pad)
		return -EINVAL;
	if (!READ_ONCE(client->loan))
		return -ENOENT;
	atomicq_ring_kick(&client->adev->ring);
	return 0;
}
