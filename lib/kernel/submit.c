// SPDX-License-Identifier: MIT
/* From a command list and its fences to the submit ioctl. */

#include <stdlib.h>
#include <xf86drm.h>

#include "lib/base/compat.h"
#include "lib/kernel/kernel.h"

/* Long enough for other threads' submits, unless they are waiting at the job limit. */
#define NONBLOCK_PATIENCE_NS (100 * AQ_NS_PER_MS)

struct submission {
	int fd;
	const struct aq_cmdlist *cmdlist;
	struct kernel_queue *queue;
	struct kernel_tail *tail;
	const struct atomicq_submit *how;
	struct kernel_job *job; /* or NULL */
	struct drm_atomicq_slot *slots;
	u32 nr_slots;
	struct drm_atomicq_sync *in_syncs; /* other jobs', and then those imported for this one */
	u32 nr_in_syncs;
};

static int list_slots(struct submission *s)
{
	const struct aq_cmdlist *cmdlist = s->cmdlist;

	s->nr_slots = cmdlist->job.nr_slots;
	if (!s->nr_slots)
		return 0;
	s->slots = calloc(s->nr_slots, sizeof(*s->slots));
	if (!s->slots)
		return aq_fail_memory();
	for (u32 i = 0; i < s->nr_slots; i++) {
		const struct atomicq_buffer *buffer = cmdlist->buffers[i];

		s->slots[i].handle = buffer->handle;
		if (buffer->kind == AQ_MEM_LOCAL) {
			s->slots[i].flags = DRM_ATOMICQ_SLOT_LOCAL;
			s->slots[i].size = buffer->size;
		}
	}
	return 0;
}

static int import_fence(int fd, int fence, u32 *syncobj)
{
	if (!drmSyncobjFDToHandle(fd, fence, syncobj))
		return 0;
	if (drmSyncobjCreate(fd, 0, syncobj))
		return aq_fail_errno("cannot make a syncobj");
	if (drmSyncobjImportSyncFile(fd, *syncobj, fence)) {
		int ret = aq_fail_errno("a fence is neither a sync_file nor a syncobj");

		drmSyncobjDestroy(fd, *syncobj);
		return ret;
	}
	return 0;
}

static int list_in_syncs(struct submission *s)
{
	const struct atomicq_submit *how = s->how;

	if (!how->nr_after && !how->nr_fences)
		return 0;
	s->in_syncs = calloc(how->nr_after + how->nr_fences, sizeof(*s->in_syncs));
	if (!s->in_syncs)
		return aq_fail_memory();
	for (size_t i = 0; i < how->nr_after; i++)
		s->in_syncs[s->nr_in_syncs++].handle =
			container_of(how->after[i], struct kernel_job, base)->results->syncobj;
	for (size_t i = 0; i < how->nr_fences; i++) {
		int ret = import_fence(s->fd, how->fences[i], &s->in_syncs[s->nr_in_syncs].handle);

		if (ret)
			return ret;
		s->nr_in_syncs++;
	}
	return 0;
}

static int submit_part(const struct submission *s, const void *packets, size_t bytes, size_t number)
{
	struct drm_atomicq_sync out_syncs[2] = { { .handle = s->tail->syncobj } };
	struct drm_atomicq_refusal refusal = {};
	struct drm_atomicq_submit submit = {
		.queue = s->queue->id,
		.engine = s->how->engine,
		.packets = aq_address(packets),
		.packet_bytes = bytes,
		.slots = aq_address(s->slots),
		.nr_slots = s->nr_slots,
		.out_syncs = aq_address(out_syncs),
		.nr_out_syncs = 1,
		.refusal = aq_address(&refusal),
	};

	/* The queue holds the later parts back, and having begun they must all go in. */
	if (!number) {
		submit.in_syncs = aq_address(s->in_syncs);
		submit.nr_in_syncs = s->nr_in_syncs;
		if (s->how->flags & ATOMICQ_SUBMIT_NONBLOCK)
			submit.flags = DRM_ATOMICQ_SUBMIT_NONBLOCK;
	}
	if (!number && s->how->flags & ATOMICQ_SUBMIT_WAIT && s->queue->may_poll)
		submit.flags |= DRM_ATOMICQ_SUBMIT_POLL;
	if (s->job) {
		out_syncs[submit.nr_out_syncs++].handle = s->job->results->syncobj;
		submit.results = s->job->results->handle;
		submit.olds_offset = s->job->results->offset;
		submit.status_offset = submit.olds_offset +
				       aq_kernel_status_offset(s->job->base.nr_atomics, number);
		submit.status_size = sizeof(struct atomicq_pkt_status);
	}
	return aq_node_ioctl(s->fd, DRM_IOCTL_ATOMICQ_SUBMIT, &submit, &refusal);
}

/* Submits @count runs of packets, of @bytes each, as one job. @job may be NULL. */
static int submit_parts(struct submission *s, const char *packets, size_t bytes, size_t count,
			struct atomicq_job **job)
{
	int ret = job ? aq_kernel_job_create(&s->queue->base, s->cmdlist, count, &s->job) : 0;

	if (ret)
		return ret;
	for (size_t i = 0; !ret && i < count; i++) {
		ret = submit_part(s, i ? packets + i * bytes : packets, bytes, i);
		if (!ret && job)
			s->job->nr_parts++;
		if (ret && i)
			aq_fail(ret,
				"the copies were split, and only %zu of %zu pieces go ahead: %s", i,
				count, atomicq_last_error());
	}

	if (job && ret)
		aq_job_put(&s->job->base);
	else if (job)
		*job = &s->job->base;
	return ret;
}

static int lock_order(const struct submission *s, pthread_rwlock_t *lock, bool exclusive)
{
	struct timespec until;
	s64 deadline;

	if (!(s->how->flags & ATOMICQ_SUBMIT_NONBLOCK))
		return -(exclusive ? pthread_rwlock_wrlock(lock) : pthread_rwlock_rdlock(lock));
	deadline = aq_deadline(NONBLOCK_PATIENCE_NS);
	until = (struct timespec){ deadline / AQ_NS_PER_S, deadline % AQ_NS_PER_S };
	if (exclusive ? pthread_rwlock_clockwrlock(lock, CLOCK_MONOTONIC, &until) :
			pthread_rwlock_clockrdlock(lock, CLOCK_MONOTONIC, &until))
		return aq_fail(-EBUSY,
			       "another thread's submit is waiting, and a copy that is split "
			       "must be submitted alone");
	return 0;
}

static int submit_whole_or_split(struct submission *s, struct atomicq_job **job)
{
	struct kernel_device *device = to_kernel_device(s->queue->base.device);
	struct atomicq_pkt_copy *pieces = NULL;
	size_t count;
	int ret;

	ret = lock_order(s, &device->order_lock, false);
	if (ret)
		return ret;
	ret = submit_parts(s, s->cmdlist->job.packets, s->cmdlist->job.packet_bytes, 1, job);
	pthread_rwlock_unlock(&device->order_lock);
	if (ret != -E2BIG)
		return ret;

	ret = lock_order(s, &device->order_lock, true);
	if (ret)
		return ret;
	ret = aq_kernel_split(&device->base, s->cmdlist, &pieces, &count);
	ret = ret ?: submit_parts(s, (const char *)pieces, sizeof(*pieces), count, job);
	pthread_rwlock_unlock(&device->order_lock);
	free(pieces);
	return ret;
}

int aq_kernel_submit(struct atomicq_queue *queue, struct aq_cmdlist *cmdlist,
		     const struct atomicq_submit *submit, struct atomicq_job **job)
{
	struct submission s = {
		.fd = to_kernel_device(queue->device)->fd,
		.cmdlist = cmdlist,
		.queue = to_kernel_queue(queue),
		.how = submit,
	};
	int ret = list_slots(&s) ?: list_in_syncs(&s) ?: aq_kernel_tail_take(s.queue, &s.tail);

	if (s.tail) {
		ret = submit_whole_or_split(&s, job);
		aq_kernel_tail_return(s.queue, s.tail);
	}
	for (size_t i = submit->nr_after; i < s.nr_in_syncs; i++)
		drmSyncobjDestroy(s.fd, s.in_syncs[i].handle);
	free(s.in_syncs);
	free(s.slots);
	return ret;
}
