// SPDX-License-Identifier: MIT
/* What all ranks must agree on: the table, what travels, how much at once, and the passes. */

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "mpi/call.h"

/* Of each array in an area. */
#define ALIGNMENT 64
/* Bytes of table. A core's own cache holds as many, so a smaller range would gain nothing. */
#define MIN_RANGE (256 << 10)

static const char *difference(const struct aq_mpi_header *a, const struct aq_mpi_header *b)
{
	return a->op != b->op	      ? "op" :
	       a->type != b->type     ? "type" :
	       a->mode != b->mode     ? "mode" :
	       a->scope != b->scope   ? "scope" :
	       a->order != b->order   ? "order" :
	       a->bounds != b->bounds ? "bounds" :
	       a->row != b->row	      ? "row" :
					NULL;
}

static int compare_headers(struct atomicq_mpi_comm *comm)
{
	for (int rank = 0; rank < comm->ranks; rank++)
		if (comm->headers[rank].error)
			return aq_mpi_spread(comm->mpi, rank, comm->headers[rank].error);
	for (int rank = 1; rank < comm->ranks; rank++) {
		const char *field = difference(&comm->headers[0], &comm->headers[rank]);

		if (field)
			return aq_mpi_fail(-EINVAL, "rank %d: its %s differs from rank 0's", rank,
					   field);
	}
	return 0;
}

static void plan_table(struct aq_mpi_call *call)
{
	struct atomicq_mpi_comm *comm = call->comm;
	const uint64_t guesses = (uint64_t)AQ_MPI_GUESSES * comm->ranks;
	uint64_t rows = 0;
	uint32_t owner = 0;

	call->key_bytes = sizeof(uint32_t);
	for (int rank = 0; rank < comm->ranks; rank++) {
		comm->first_row[rank] = rows;
		rows += comm->headers[rank].rows;
		/* A key of all ones has to be out of range. */
		if (comm->headers[rank].rows > UINT32_MAX)
			call->key_bytes = sizeof(uint64_t);
	}
	comm->first_row[comm->ranks] = rows;

	while (rows > (uint64_t)AQ_MPI_RANGES << call->range_shift ||
	       call->row_bytes << call->range_shift < MIN_RANGE)
		call->range_shift++;
	while (rows >> call->guess_shift >= guesses)
		call->guess_shift++;
	for (uint64_t i = 0; i << call->guess_shift < rows; i++) {
		while (i << call->guess_shift >= comm->first_row[owner + 1])
			owner++;
		comm->guess[i] = owner;
	}
}

/* An operand stays at home only if it is one constant for every batch. */
static void plan_values(struct aq_mpi_call *call)
{
	const int operands = atomicq_op_operands(call->scatter->op, call->scatter->type);

	for (int rank = 0; rank < call->comm->ranks; rank++) {
		const struct aq_mpi_header *header = &call->comm->headers[rank];

		if (!header->count)
			continue;
		if (!call->total_count)
			memcpy(call->constant, header->constant, sizeof(call->constant));
		for (int i = 0; i < operands; i++)
			call->travels[i] |= header->has[i] ||
					    header->constant[i].lo != call->constant[i].lo ||
					    header->constant[i].hi != call->constant[i].hi;
		call->travels[AQ_MPI_OLD] |= header->has[AQ_MPI_OLD];
		call->total_count += header->count;
		call->max_count = MAX(call->max_count, header->count);
	}
}

static int plan_capacity(struct aq_mpi_call *call)
{
	const struct atomicq_mpi_comm *comm = call->comm;
	uint64_t room = aq_mpi_share(comm, AQ_MPI_SIDE_SHARE) - AQ_MPI_NR_VALUES * ALIGNMENT;
	uint64_t item_bytes = call->key_bytes;

	for (int i = 0; i < AQ_MPI_NR_VALUES; i++)
		item_bytes += call->travels[i] * call->row_bytes;
	/* MPI counts bytes in an int. Packing both operands is one job, of twice the work. */
	call->capacity =
		MIN(MIN(room, INT_MAX) / item_bytes, MIN(comm->max_work / 2, INT_MAX) / call->row);
	if (call->capacity)
		return 0;
	return aq_mpi_fail(-E2BIG,
			   "an index and its values take %" PRIu64
			   " bytes, which is too much for a max_memory of %" PRIu64,
			   item_bytes, comm->max_memory);
}

int aq_mpi_plan(struct aq_mpi_call *call, const struct aq_mpi_header *header)
{
	struct atomicq_mpi_comm *comm = call->comm;
	int ret;

	ret = aq_mpi_check_mpi(MPI_Allgather(header, sizeof(*header), MPI_BYTE, comm->headers,
					     sizeof(*header), MPI_BYTE, comm->mpi));
	ret = ret ?: compare_headers(comm);
	if (ret)
		return ret;

	call->in_order = header->mode == ATOMICQ_MODE_ORDERED && header->op != ATOMICQ_OP_LOAD;
	call->row_bytes = call->row * atomicq_type_size(call->scatter->type);
	plan_table(call);
	plan_values(call);
	return call->total_count ? plan_capacity(call) : 0;
}

int aq_mpi_side_reserve(struct aq_mpi_call *call, struct aq_mpi_side *side, uint64_t items)
{
	struct atomicq_mpi_comm *comm = call->comm;
	const uint64_t limit = aq_mpi_share(comm, AQ_MPI_SIDE_SHARE);
	const bool sends = side == &call->send;
	uint64_t size;
	int ret = 0;

	side->keys = sends ? &comm->send : &comm->receive;
	side->values = side->keys;
	side->capacity = MIN(items, call->capacity);
	size = side->capacity * call->key_bytes;
	if (call->direct) {
		ret = aq_mpi_reserve(comm, side->keys, size, limit);
		side->values = sends ? &comm->gpu_send : &comm->gpu_receive;
		size = 0;
	}
	for (int i = 0; i < AQ_MPI_NR_VALUES; i++) {
		if (!call->travels[i])
			continue;
		side->offset[i] = roundup(size, ALIGNMENT);
		size = side->offset[i] + side->capacity * call->row_bytes;
	}
	return ret ?: aq_mpi_reserve(comm, side->values, size, limit);
}

/* For each class, the most items that any rank sends; or with @both, sends or takes. */
static int find_loads(struct atomicq_mpi_comm *comm, bool both, int64_t *load)
{
	int code = MPI_SUCCESS;

	if (both)
		code = MPI_Reduce_scatter_block(comm->histogram, load, AQ_MPI_CLASSES, MPI_INT64_T,
						MPI_SUM, comm->mpi);
	for (int c = 0; c < AQ_MPI_CLASSES; c++) {
		int64_t sent = 0;

		for (size_t owner = 0; owner < comm->ranks; owner++)
			sent += comm->histogram[owner * AQ_MPI_CLASSES + c];
		load[c] = MAX(load[c], sent);
	}
	if (code == MPI_SUCCESS)
		code = MPI_Allreduce(MPI_IN_PLACE, load, AQ_MPI_CLASSES, MPI_INT64_T, MPI_MAX,
				     comm->mpi);
	return aq_mpi_check_mpi(code);
}

/*
 * An exact sum is rounded once, so all of a row's items must arrive in one round. In ordered
 * mode a sender waits until those before it have opened their last windows, so with many
 * windows the ranks would take turns. Passes that each fit in one window avoid both.
 */
int aq_mpi_plan_passes(struct aq_mpi_call *call, int error)
{
	const bool exact = call->scatter->mode == ATOMICQ_MODE_EXACT;
	struct atomicq_mpi_comm *comm = call->comm;
	int64_t load[AQ_MPI_CLASSES] = { 0 };
	unsigned int passes = 1;
	uint64_t items = 0;
	int ret;

	call->passes = 1;
	call->first_class[1] = AQ_MPI_CLASSES;
	ret = aq_mpi_agree(comm->mpi, error);
	if (ret || (exact ? call->total_count : call->in_order * call->max_count) <= call->capacity)
		return ret;
	ret = aq_mpi_agree(comm->mpi, aq_mpi_histogram(call));
	ret = ret ?: find_loads(comm, exact, load);
	if (ret)
		return ret;

	for (int c = 0; c < AQ_MPI_CLASSES; c++) {
		if (exact && load[c] > call->capacity)
			return aq_mpi_fail(-E2BIG,
					   "exact mode needs room for %" PRId64
					   " indices at once, but a max_memory of %" PRIu64
					   " has room for %" PRIu64,
					   load[c], comm->max_memory, call->capacity);
		if (items && items + load[c] > call->capacity) {
			call->first_class[passes++] = c;
			items = 0;
		}
		items += load[c];
	}
	/* A pass reads the whole batch, and costs about as much as two ranks' turns. */
	if (exact || 2 * passes < comm->ranks)
		call->passes = passes;
	call->first_class[call->passes] = AQ_MPI_CLASSES;
	return 0;
}
