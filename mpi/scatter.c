// SPDX-License-Identifier: MIT
/*
 * The rounds of a collective scatter. A rank that fails goes on taking part, and says so in its
 * next notes, so that all stop at the same place.
 */

#include <inttypes.h>
#include <string.h>

#include "mpi/call.h"
#include "mpi/cuda.h"

/* For exchange(), beside enum aq_mpi_values. */
#define KEYS AQ_MPI_NR_VALUES

struct rounds {
	struct aq_mpi_call call;
	struct atomicq_mpi_status status;
	int error; /* this rank's, which the others may not know of yet */
};

/* Records the caller's op on @items of @side, from slot @first on. */
static void record_op(struct aq_mpi_call *call, const struct aq_mpi_side *side, uint64_t first,
		      uint64_t items)
{
	const struct atomicq_scatter *from = call->scatter;
	struct atomicq_array values[AQ_MPI_NR_VALUES] = { 0 };

	if (!items)
		return;
	for (int i = 0; i < AQ_MPI_NR_VALUES; i++) {
		if (!call->travels[i])
			continue;
		values[i].buffer = side->values->buffer;
		values[i].offset = side->offset[i] + first * call->row_bytes;
	}

	const struct atomicq_scatter scatter = {
		.op = from->op,
		.type = from->type,
		.mode = from->mode,
		.scope = from->scope,
		.order = from->order,
		.bounds = ATOMICQ_BOUNDS_DROP,
		.count = items,
		.row = call->row,
		.target = from->target,
		.rows = from->rows,
		.index = { { side->keys->buffer, first * call->key_bytes } },
		.index_type = { call->key_bytes == 4 ? ATOMICQ_INDEX_U32 : ATOMICQ_INDEX_U64 },
		.operand = { values[AQ_MPI_OPERAND_0], values[AQ_MPI_OPERAND_1] },
		.constant = { call->constant[0], call->constant[1] },
		.old = values[AQ_MPI_OLD],
	};

	atomicq_cmdbuf_scatter(call->comm->cmdbuf, &scatter);
}

/*
 * Whether the op runs without scratch or an engine, and may be cut into several commands. A
 * rank's items for itself then stay in its send area, and leave a gap among those that arrive.
 */
static bool is_light(const struct aq_mpi_call *call)
{
	return atomicq_device_backend(call->comm->device) == ATOMICQ_BACKEND_CPU &&
	       call->scatter->mode != ATOMICQ_MODE_EXACT;
}

/* Runs the op on the @items that were granted, in their senders' order. */
static int apply(struct aq_mpi_call *call, uint64_t items, struct atomicq_status *status)
{
	struct atomicq_mpi_comm *comm = call->comm;
	uint64_t before = 0, own = 0;

	if (is_light(call)) {
		for (int sender = 0; sender < comm->rank; sender++)
			before += comm->grants[sender].items;
		own = comm->grants[comm->rank].items;
	}
	record_op(call, &call->receive, 0, before);
	record_op(call, &call->send, comm->next[comm->rank], own);
	record_op(call, &call->receive, before + own, items - before - own);
	return aq_mpi_run(comm, ATOMICQ_ENGINE_AUTO, status);
}

/*
 * Gets all that this rank will need as an owner, while no rank has yet changed anything. A job
 * can fail for lack of scratch or of an engine, so the largest is rehearsed with every key out
 * of range. A light one needs only one key, to show that the target can be written.
 */
static int prepare_owner(struct aq_mpi_call *call)
{
	struct atomicq_mpi_comm *comm = call->comm;
	bool more = call->passes > 1;
	uint64_t items = 0;
	int ret;

	for (int sender = 0; sender < comm->ranks; sender++) {
		items += comm->offers[sender].items;
		more |= comm->offers[sender].more;
	}
	ret = aq_mpi_side_reserve(call, &call->receive, more ? call->total_count : items);
	if (ret || !call->receive.capacity)
		return ret;
	items = is_light(call) ? 1 : call->receive.capacity;
	memset(call->receive.keys->memory, 0xff, items * call->key_bytes);
	record_op(call, &call->receive, 0, items);
	return aq_mpi_run(comm, ATOMICQ_ENGINE_AUTO, NULL);
}

/* Sends each rank a note. Returns the error of the first rank that has failed. */
static int swap_notes(struct rounds *rounds, struct aq_mpi_note *out, struct aq_mpi_note *in)
{
	const struct atomicq_mpi_comm *comm = rounds->call.comm;
	int ret;

	for (int rank = 0; rank < comm->ranks; rank++)
		out[rank].failed = rounds->error;
	ret = aq_mpi_check_mpi(
		MPI_Alltoall(out, sizeof(*out), MPI_BYTE, in, sizeof(*in), MPI_BYTE, comm->mpi));
	for (int rank = 0; !ret && rank < comm->ranks; rank++)
		if (in[rank].failed)
			return aq_mpi_spread(comm->mpi, rank, rounds->error);
	return ret;
}

/* Sets *@busy unless every rank is through with this pass. */
static int offer(struct rounds *rounds, bool *busy)
{
	struct aq_mpi_call *call = &rounds->call;
	struct atomicq_mpi_comm *comm = call->comm;
	int ret;

	if (!rounds->error && call->begin == call->end && call->end < call->scatter->count)
		rounds->error = aq_mpi_window_open(call);
	for (int owner = 0; owner < comm->ranks; owner++) {
		comm->offered[owner].items = comm->pending[owner];
		comm->offered[owner].busy = call->begin < call->end;
		comm->offered[owner].more = call->end < call->scatter->count;
	}
	ret = swap_notes(rounds, comm->offered, comm->offers);
	*busy = false;
	for (int sender = 0; sender < comm->ranks; sender++)
		*busy |= comm->offers[sender].busy;
	return ret;
}

/* In order, a sender gets no room until those before it have nothing left for this owner. */
static int grant(struct rounds *rounds, uint64_t *items)
{
	struct aq_mpi_call *call = &rounds->call;
	struct atomicq_mpi_comm *comm = call->comm;
	uint64_t room;

	if (!rounds->status.rounds)
		rounds->error = prepare_owner(call);
	room = call->receive.capacity;
	*items = 0;
	for (int sender = 0; sender < comm->ranks; sender++) {
		comm->grants[sender].items = MIN(comm->offers[sender].items, room);
		*items += comm->grants[sender].items;
		room -= comm->grants[sender].items;
		if (call->in_order && comm->offers[sender].more)
			room = 0;
	}
	return swap_notes(rounds, comm->grants, comm->granted);
}

/* One end of an exchange: for each rank, a run of bytes. */
struct runs {
	char *memory;
	char *bounce;
	int *size;
	int *start;
};

static struct runs runs_in(const struct aq_mpi_area *area, uint64_t offset, int *layout, int ranks)
{
	/* A rank that has nothing to send, or nothing to take, may have no area. */
	return (struct runs){
		.memory = area->memory ? area->memory + offset : NULL,
		.bounce = area->bounce ? area->bounce + offset : NULL,
		.size = layout,
		.start = layout + ranks,
	};
}

static void copy_runs(char *to, const char *from, const struct runs *runs, int ranks)
{
	for (int rank = 0; to && from && rank < ranks; rank++)
		memcpy(to + runs->start[rank], from + runs->start[rank], runs->size[rank]);
}

/* Moves the granted items' keys or operands to their owners, or their old values back. */
static int exchange(struct aq_mpi_call *call, int which)
{
	const struct atomicq_mpi_comm *comm = call->comm;
	const bool keys = which == KEYS;
	const uint64_t size = keys ? call->key_bytes : call->row_bytes;
	const struct aq_mpi_side *send = &call->send, *receive = &call->receive;
	struct runs sender, owner;
	struct runs *from = which == AQ_MPI_OLD ? &owner : &sender;
	struct runs *to = which == AQ_MPI_OLD ? &sender : &owner;
	int code;

	if (!keys && !call->travels[which])
		return 0;
	sender = runs_in(keys ? send->keys : send->values, keys ? 0 : send->offset[which],
			 comm->layout, comm->ranks);
	owner = runs_in(keys ? receive->keys : receive->values, keys ? 0 : receive->offset[which],
			comm->layout + 2 * comm->ranks, comm->ranks);
	for (int rank = 0; rank < comm->ranks; rank++) {
		sender.size[rank] = comm->granted[rank].items * size;
		sender.start[rank] = sender.size[rank] ? comm->next[rank] * size : 0;
		owner.size[rank] = comm->grants[rank].items * size;
		owner.start[rank] = rank ? owner.start[rank - 1] + owner.size[rank - 1] : 0;
	}
	if (is_light(call)) {
		sender.size[comm->rank] = 0;
		owner.size[comm->rank] = 0;
	}

	copy_runs(from->bounce, from->memory, from, comm->ranks);
	code = MPI_Alltoallv(from->bounce ?: from->memory, from->size, from->start, MPI_BYTE,
			     to->bounce ?: to->memory, to->size, to->start, MPI_BYTE, comm->mpi);
	copy_runs(to->memory, to->bounce, to, comm->ranks);
	return aq_mpi_check_mpi(code);
}

static int run_round(struct rounds *rounds)
{
	struct aq_mpi_call *call = &rounds->call;
	struct atomicq_mpi_comm *comm = call->comm;
	struct atomicq_status status = { 0 };
	uint64_t items, pending = 0;
	int ret;

	ret = grant(rounds, &items);
	if (ret)
		return ret;
	rounds->status.rounds++;
	ret = exchange(call, KEYS);
	ret = ret ?: exchange(call, AQ_MPI_OPERAND_0);
	ret = ret ?: exchange(call, AQ_MPI_OPERAND_1);
	if (!ret && items) {
		rounds->error = apply(call, items, &status);
		rounds->status.engine = status.engine;
		rounds->status.reason = status.reason;
	}
	ret = ret ?: exchange(call, AQ_MPI_OLD);

	for (int owner = 0; owner < comm->ranks; owner++) {
		comm->next[owner] += comm->granted[owner].items;
		comm->pending[owner] -= comm->granted[owner].items;
		pending += comm->pending[owner];
	}
	if (!ret && !rounds->error && !pending && call->begin < call->end)
		rounds->error = aq_mpi_window_close(call);
	return ret;
}

static int run_passes(struct rounds *rounds)
{
	struct aq_mpi_call *call = &rounds->call;
	int ret = 0;

	memset(call->comm->pending, 0, call->comm->ranks * sizeof(*call->comm->pending));
	while (!ret && call->pass < call->passes) {
		bool busy;

		ret = offer(rounds, &busy);
		if (!ret && busy) {
			ret = run_round(rounds);
		} else {
			call->pass++;
			call->begin = 0;
			call->end = 0;
		}
	}
	if (ret && ret != -ECOMM && rounds->status.rounds)
		return aq_mpi_fail(-EIO, "%s; the table may be partly changed",
				   atomicq_mpi_last_error());
	return ret;
}

static int count_bad_indices(struct aq_mpi_call *call, struct atomicq_mpi_status *status)
{
	const struct atomicq_mpi_comm *comm = call->comm;
	uint64_t count = 0;
	int first = 0, ret;

	ret = aq_mpi_check_mpi(MPI_Allgather(&call->bad, sizeof(call->bad), MPI_BYTE, comm->bad,
					     sizeof(call->bad), MPI_BYTE, comm->mpi));
	for (int rank = 0; !ret && rank < comm->ranks; rank++) {
		first = count ? first : rank;
		count += comm->bad[rank].count;
	}
	if (!count || call->scatter->bounds == ATOMICQ_BOUNDS_DROP) {
		status->dropped = count;
		return ret;
	}
	status->skipped = count;
	status->first_rank = first;
	status->first_position = comm->bad[first].first;
	return aq_mpi_fail(-ERANGE,
			   "indices out of range were skipped: %" PRIu64
			   ", the first at position %" PRIu64 " of rank %d",
			   count, status->first_position, first);
}

static int run(struct rounds *rounds, const struct aq_mpi_header *header)
{
	struct aq_mpi_call *call = &rounds->call;
	int ret = aq_mpi_plan(call, header);

	if (ret || !call->total_count)
		return ret;
	ret = aq_mpi_plan_passes(call, aq_mpi_split_init(call));
	ret = ret ?: run_passes(rounds);
	rounds->status.direct = call->direct && rounds->status.rounds &&
				!aq_mpi_is_zero(call->travels, sizeof(call->travels));
	return ret ?: count_bad_indices(call, &rounds->status);
}

int atomicq_mpi_scatter(struct atomicq_mpi_comm *comm, const struct atomicq_scatter *scatter,
			struct atomicq_mpi_status *status)
{
	struct rounds rounds = { .call = { .comm = comm, .scatter = scatter } };
	struct aq_mpi_header header = { 0 };
	int ret;

	if (status)
		*status = rounds.status;
	if (!comm)
		return aq_mpi_fail(-EINVAL, "comm is NULL");
	ret = aq_mpi_check_running();
	if (ret)
		return ret;
	ret = aq_mpi_check_call(&rounds.call, &header);
	if (!ret && rounds.call.direct)
		ret = aq_mpi_cuda_enter(comm->cuda_context);
	header.error = ret;

	ret = run(&rounds, &header);
	if (!header.error && rounds.call.direct)
		aq_mpi_cuda_leave();
	if (status)
		*status = rounds.status;
	return ret;
}
