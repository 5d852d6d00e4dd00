// SPDX-License-Identifier: MIT
/* A command buffer's storage: a command list that jobs share, and that is copied on write. */

#include <stdlib.h>

#include "core/reach.h"
#include "lib/api/cmdbuf.h"

static struct aq_cmdlist *cmdlist_new(void)
{
	struct aq_cmdlist *cmdlist = calloc(1, sizeof(*cmdlist));

	if (cmdlist)
		atomic_init(&cmdlist->refs, 1);
	return cmdlist;
}

static bool cmdlist_shared(struct aq_cmdlist *cmdlist)
{
	return atomic_load_explicit(&cmdlist->refs, memory_order_acquire) > 1;
}

static int append_packets(struct aq_cmdlist *cmdlist, const void *packets, size_t bytes)
{
	struct aq_job *job = &cmdlist->job;
	size_t total = job->packet_bytes + bytes;

	if (!bytes)
		return 0;
	if (total > cmdlist->packet_room) {
		void *larger = realloc((void *)job->packets, 2 * total);

		if (!larger)
			return aq_fail_memory();
		job->packets = larger;
		cmdlist->packet_room = 2 * total;
	}
	memcpy((char *)job->packets + job->packet_bytes, packets, bytes);
	job->packet_bytes = total;
	return 0;
}

static int append_slot(struct aq_cmdlist *cmdlist, struct atomicq_buffer *buffer,
		       const struct aq_slot *slot)
{
	struct aq_job *job = &cmdlist->job;

	if (job->nr_slots == cmdlist->slot_room) {
		u32 room = 2 * cmdlist->slot_room + 8;
		void *larger = reallocarray(job->slots, room, sizeof(*job->slots));

		if (!larger)
			return aq_fail_memory();
		job->slots = larger;
		larger = reallocarray(cmdlist->buffers, room, sizeof(struct atomicq_buffer *));
		if (!larger)
			return aq_fail_memory();
		cmdlist->buffers = larger;
		cmdlist->slot_room = room;
	}
	aq_buffer_get(buffer);
	cmdlist->buffers[job->nr_slots] = buffer;
	job->slots[job->nr_slots++] = *slot;
	return 0;
}

/* Leaves the command list to the jobs that share it, and goes on with a copy, or with a blank. */
static int fork_cmdlist(struct atomicq_cmdbuf *cmdbuf, bool copy)
{
	struct aq_cmdlist *from = cmdbuf->cmdlist, *to = cmdlist_new();
	int ret = 0;

	if (!to)
		return aq_fail_memory();
	if (copy) {
		to->job.summary = from->job.summary;
		ret = append_packets(to, from->job.packets, from->job.packet_bytes);
		for (u32 i = 0; !ret && i < from->job.nr_slots; i++)
			ret = append_slot(to, from->buffers[i], &from->job.slots[i]);
	}
	if (!ret)
		cmdbuf->cmdlist = to;
	aq_cmdlist_put(ret ? to : from);
	return ret;
}

int atomicq_cmdbuf_create(struct atomicq_device *device, struct atomicq_cmdbuf **cmdbuf)
{
	struct atomicq_cmdbuf *fresh;
	int ret;

	if (!cmdbuf)
		return aq_fail_null("cmdbuf");
	*cmdbuf = NULL;
	ret = aq_device_check(device);
	if (ret)
		return ret;
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return aq_fail_memory();
	fresh->cmdlist = cmdlist_new();
	if (!fresh->cmdlist) {
		free(fresh);
		return aq_fail_memory();
	}
	aq_ref_get(&device->refs);
	fresh->device = device;
	*cmdbuf = fresh;
	return 0;
}

void atomicq_cmdbuf_destroy(struct atomicq_cmdbuf *cmdbuf)
{
	if (!cmdbuf || aq_device_inherited(cmdbuf->device))
		return;
	aq_cmdlist_put(cmdbuf->cmdlist);
	aq_device_put(cmdbuf->device);
	free(cmdbuf);
}

void atomicq_cmdbuf_reset(struct atomicq_cmdbuf *cmdbuf)
{
	if (!cmdbuf || aq_device_inherited(cmdbuf->device))
		return;
	cmdbuf->error = 0;
	if (!cmdlist_shared(cmdbuf->cmdlist))
		aq_cmdlist_empty(cmdbuf->cmdlist);
	else if (fork_cmdlist(cmdbuf, false))
		aq_cmdbuf_spoil(cmdbuf, -ENOMEM);
}

uint32_t atomicq_cmdbuf_length(const struct atomicq_cmdbuf *cmdbuf)
{
	return cmdbuf ? cmdbuf->cmdlist->job.summary.nr_commands : 0;
}

static int recall_error(const struct atomicq_cmdbuf *cmdbuf)
{
	if (cmdbuf->error)
		*aq_thread_error() = cmdbuf->message;
	return cmdbuf->error;
}

int aq_cmdbuf_spoil(struct atomicq_cmdbuf *cmdbuf, int error)
{
	if (!cmdbuf->error)
		cmdbuf->error = aq_error_set(&cmdbuf->message, error, "command %u: %s",
					     atomicq_cmdbuf_length(cmdbuf), atomicq_last_error());
	return recall_error(cmdbuf);
}

int aq_cmdbuf_begin(struct atomicq_cmdbuf *cmdbuf)
{
	int ret = AQ_CHECK(cmdbuf);

	if (ret)
		return ret;
	if (!cmdbuf->error && cmdlist_shared(cmdbuf->cmdlist) && fork_cmdlist(cmdbuf, true))
		return aq_cmdbuf_spoil(cmdbuf, -ENOMEM);
	return recall_error(cmdbuf);
}

u32 aq_cmdbuf_slot(struct atomicq_cmdbuf *cmdbuf, struct atomicq_buffer *buffer)
{
	struct aq_cmdlist *cmdlist = cmdbuf->cmdlist;
	int ret;

	if (!buffer)
		return 0;
	for (u32 slot = cmdlist->job.nr_slots; slot; slot--) {
		if (cmdlist->buffers[slot - 1] == buffer)
			return slot;
	}

	if (buffer->device != cmdbuf->device)
		ret = aq_fail(-EINVAL, "a buffer belongs to another device");
	else if (cmdlist->job.nr_slots >= cmdbuf->device->max_slots)
		ret = aq_fail(-E2BIG, "past the limit of %llu buffers in a job",
			      cmdbuf->device->max_slots);
	else
		ret = append_slot(cmdlist, buffer,
				  &(struct aq_slot){ .base = buffer->address,
						     .size = buffer->size,
						     .memory = buffer->kind,
						     .read_only = buffer->read_only });
	if (!ret)
		return cmdlist->job.nr_slots;
	aq_cmdbuf_spoil(cmdbuf, ret);
	return 0;
}

int aq_check_packet(struct aq_job *job, const struct atomicq_pkt_header *packet, u64 max_work)
{
	struct aq_refusal refusal;
	int ret = aq_packet_check(job, packet, packet->size, max_work, &refusal);

	if (ret && refusal.subject)
		return aq_fail(ret, "%s %s", refusal.subject, refusal.cause);
	return ret ? aq_fail(ret, "%s", refusal.cause) : 0;
}

static bool needs_mad(const struct atomicq_pkt_header *packet)
{
	const struct atomicq_pkt_scatter *scatter = (const void *)packet;
	const struct atomicq_pkt_atomic *atomic = (const void *)packet;

	if (packet->kind == ATOMICQ_PKT_ATOMIC || packet->kind == ATOMICQ_PKT_IMAGE_ATOMIC)
		return atomic->op.op == ATOMICQ_OP_MAD;
	if (packet->kind != ATOMICQ_PKT_SCATTER)
		return false;
	for (unsigned int axis = 0; axis < ATOMICQ_MAX_AXES; axis++) {
		if (scatter->index[axis].index_type >= ATOMICQ_INDEX_U8)
			return true;
	}
	return scatter->op.op == ATOMICQ_OP_MAD || aq_packet_array(scatter, AQ_ARRAY_SOURCE)->slot;
}

static int check_packet(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_pkt_header *packet)
{
	const struct atomicq_device *device = cmdbuf->device;
	struct aq_job *job = &cmdbuf->cmdlist->job;
	int ret;

	if (job->packet_bytes > device->max_packet_bytes)
		return aq_fail(-E2BIG, "past the limit of %llu bytes of commands in a job",
			       device->max_packet_bytes);
	ret = aq_check_packet(job, packet, device->max_work);
	if (ret)
		return ret;
	if (job->summary.system_b128 && !(device->features & ATOMICQ_FEATURE_SYSTEM_B128)) {
		job->summary.nr_commands--;
		return aq_fail(-EOPNOTSUPP,
			       "b128 at system scope needs a CPU with a 16-byte compare-and-swap");
	}
	if (!(device->features & ATOMICQ_FEATURE_MAD) && needs_mad(packet)) {
		job->summary.nr_commands--;
		return aq_fail(-EOPNOTSUPP, "the kernel backend " AQ_LACKS_MAD);
	}
	return 0;
}

int aq_cmdbuf_end(struct atomicq_cmdbuf *cmdbuf, const struct atomicq_pkt_header *packet)
{
	int ret = recall_error(cmdbuf);

	/* A bad packet may stay where it is: nothing runs until a reset. */
	ret = ret ?: append_packets(cmdbuf->cmdlist, packet, packet->size);
	ret = ret ?: check_packet(cmdbuf, packet);
	return ret ? aq_cmdbuf_spoil(cmdbuf, ret) : 0;
}

int aq_cmdbuf_cmdlist(const struct atomicq_cmdbuf *cmdbuf, const struct atomicq_device *device,
		      struct aq_cmdlist **cmdlist)
{
	if (!cmdbuf)
		return aq_fail_null("cmdbuf");
	*cmdlist = cmdbuf->cmdlist;
	if (cmdbuf->device != device)
		return aq_fail(-EINVAL, "the command buffer belongs to another device");
	return recall_error(cmdbuf);
}
