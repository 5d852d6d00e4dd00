// SPDX-License-Identifier: MIT
/* The one-shot scatter: a job of one command on the stack, with a slot for each pointer. */

#include "lib/api/api.h"
#include "lib/executors.h"

struct raw_job {
	struct aq_job job;
	struct atomicq_pkt_sourced_scatter packet;
	struct aq_slot slots[AQ_MAX_SPANS];
};

/* Nothing is known of the memory, so the slot goes on to the end of the address space. */
static u32 add_slot(struct aq_job *job, const struct atomicq_raw_array *from,
		    struct atomicq_array *to)
{
	u64 base = aq_address(from->data);

	*to = (struct atomicq_array){ .stride = from->stride, .step = from->step };
	if (!base)
		return 0;
	job->slots[job->nr_slots] = (struct aq_slot){ .base = base, .size = UINTPTR_MAX - base };
	return ++job->nr_slots;
}

static int build_job(struct raw_job *raw, const struct atomicq_raw_scatter *from)
{
	/* An empty tensor's pointer may be NULL, and nothing reaches it. */
	static const _Alignas(16) char nothing;
	struct atomicq_raw_array target = from->target, operand = from->operand[0];
	struct atomicq_scatter scatter = {
		.op = from->op,
		.type = from->type,
		.mode = from->mode,
		.scope = from->scope,
		.order = from->order,
		/* Both rules are counted alike, and only this one keeps the first position. */
		.bounds = from->bounds == ATOMICQ_BOUNDS_DROP ? ATOMICQ_BOUNDS_ERROR : from->bounds,
		.count = from->count,
		.row = from->row,
		.rows = from->rows,
		.image = from->image,
		.source_rows = from->source_rows,
		.source_type = from->source_type,
	};
	u32 target_slot, slots[AQ_NR_ARRAYS];
	int ret = AQ_CHECK_RESERVED(from) ?: atomicq_op_operands(from->op, from->type);

	if (ret < 0)
		return ret;
	if (!from->rows && !from->image.dim)
		return aq_fail(-EINVAL,
			       "rows is 0: give the target's rows, or ATOMICQ_ZERO for none");
	if (!from->source_rows && from->source.data)
		return aq_fail(
			-EINVAL,
			"source_rows is 0: give the first operand's rows, or ATOMICQ_ZERO for none");
	if (aq_address(from->bad) % sizeof(u64))
		return aq_fail(-EINVAL, "the place for bad indices is misaligned");
	if (!target.data && from->rows == ATOMICQ_ZERO)
		target.data = &nothing;
	if (!operand.data && from->source.data && from->source_rows == ATOMICQ_ZERO)
		operand.data = &nothing;
	if (!from->count && !from->source.data)
		scatter.source_rows = 0;
	memcpy(scatter.index_type, from->index_type, sizeof(scatter.index_type));
	memcpy(scatter.constant, from->constant, sizeof(scatter.constant));

	raw->job = (struct aq_job){ .packets = &raw->packet, .slots = raw->slots };
	target_slot = add_slot(&raw->job, &target, &scatter.target);
	for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++)
		slots[n] = add_slot(&raw->job, n == AQ_ARRAY_OPERAND ? &operand : AQ_ARRAY(from, n),
				    AQ_ARRAY(&scatter, n));
	aq_encode_scatter(&raw->packet, &scatter, target_slot, slots);
	raw->job.packet_bytes = raw->packet.scatter.header.size;
	return aq_check_packet(&raw->job, &raw->packet.scatter.header, UINT64_MAX);
}

static int find_executor(enum atomicq_backend backend, const void *stream,
			 const struct aq_executor_ops **ops)
{
	const struct aq_executor_entry *entry = aq_executor_entry(backend);
	int ret;

	if (!entry) {
		aq_fail(-EINVAL,
			"name the backend that can reach the pointers, such as cpu or cuda");
		return -EINVAL;
	}
	ret = aq_executor_ops(backend, ops);
	if (!ret && !(*ops)->run_raw)
		return aq_fail(-EOPNOTSUPP, "the %s backend has no one-shot scatter",
			       atomicq_name(ATOMICQ_NAMES_BACKEND, backend));
	if (!ret && stream && !(entry->features & ATOMICQ_FEATURE_STREAMS))
		return aq_fail(-EINVAL, "the %s backend has no streams",
			       atomicq_name(ATOMICQ_NAMES_BACKEND, backend));
	return ret;
}

int atomicq_scatter_raw(const struct atomicq_raw_scatter *scatter, enum atomicq_backend backend,
			void *stream, void *scratch, size_t *scratch_size)
{
	AQ_DEFER_CANCEL;
	const size_t skew = -aq_address(scratch) % AQ_SCRATCH_ALIGNMENT;
	const struct aq_executor_ops *ops;
	struct aq_raw_call call;
	struct raw_job raw;
	size_t given;
	int ret;

	if (!scatter || !scratch_size)
		return aq_fail_null(scatter ? "scratch_size" : "scatter");
	ret = build_job(&raw, scatter) ?: find_executor(backend, stream, &ops);
	if (ret)
		return ret;

	given = scratch ? *scratch_size : 0;
	call = (struct aq_raw_call){
		.job = &raw.job,
		.stream = stream,
		.scratch = scratch ? aq_pointer(aq_address(scratch) + skew) : NULL,
		.scratch_size = given - aq_min(skew, given),
		.bad = scatter->bad,
	};
	ret = ops->run_raw(&call, aq_thread_error());
	if (ret)
		return ret;
	if (!scratch || call.scratch_size < call.needed) {
		*scratch_size = call.needed ? call.needed + AQ_SCRATCH_ALIGNMENT - 1 : 1;
		return scratch ?
			       aq_fail(-ENOBUFS, "the scatter needs %zu bytes of scratch, not %zu",
				       *scratch_size, given) :
			       0;
	}
	if (call.outcome.skipped && scatter->bounds == ATOMICQ_BOUNDS_ERROR)
		return aq_fail(-ERANGE,
			       "the %s at position %llu is out of range (%llu skipped in all)",
			       raw.job.summary.sourced ? "index or source" : "index",
			       call.outcome.first_position, call.outcome.skipped);
	return 0;
}
