/* SPDX-License-Identifier: MIT */
/*
 * One collective scatter.
 *
 * An item is an index that is neither masked nor bad, with its operands. It goes to the rank
 * that owns its row, with a key: the row's number there. A sender sorts a window of its batch
 * by owner, stably, into the slots of its send area. In each round every owner takes as many
 * items as it has room for, and runs one ordinary job on them.
 *
 * Batches that are too large for one window may go in several passes, each of which takes only
 * some classes of rows. So all the items of a row go in the same pass.
 */
#ifndef AQ_MPI_CALL_H
#define AQ_MPI_CALL_H

#include "mpi/comm.h"

/* Of max_memory, in sixteenths. */
#define AQ_MPI_CHUNK_SHARE 2
#define AQ_MPI_SIDE_SHARE 7

/* Where the items lie, on the way out or on arrival. Keys start the host area. */
struct aq_mpi_side {
	struct aq_mpi_area *keys;
	struct aq_mpi_area *values;
	uint64_t offset[AQ_MPI_NR_VALUES];
	uint64_t capacity;
};

/* An array with an element for each index, as the CPU reads it. */
struct aq_mpi_input {
	struct atomicq_array array;
	enum atomicq_type type;
	const char *mapped; /* NULL if it has to be fetched */
};

struct aq_mpi_call {
	struct atomicq_mpi_comm *comm;
	const struct atomicq_scatter *scatter;

	/* The same on every rank. */
	uint64_t row;
	uint64_t row_bytes;
	unsigned int key_bytes;
	bool travels[AQ_MPI_NR_VALUES];
	struct atomicq_value constant[2]; /* for an operand that does not travel */
	bool in_order;
	uint64_t total_count;
	uint64_t max_count;
	uint64_t capacity; /* the most items that a rank sends or takes at once */
	unsigned int guess_shift;
	unsigned int range_shift; /* a range has 2^this rows */
	unsigned int passes;
	uint16_t first_class[AQ_MPI_CLASSES + 1]; /* of each pass */

	/* This rank's own. */
	uint64_t rows;
	bool direct;
	enum atomicq_engine engine; /* for packing and unpacking */
	struct aq_mpi_input index, mask, operand; /* the first operand */
	uint64_t chunk; /* positions of the batch that are looked at together */
	uint64_t fetched; /* the end of the chunk last fetched */
	struct aq_mpi_side send, receive;

	unsigned int pass;
	uint64_t begin, end; /* the window's positions; equal if none is open */
	uint64_t window_items;
	struct aq_mpi_bad bad;
};

static inline const struct atomicq_array *aq_mpi_array(const struct atomicq_scatter *scatter,
						       enum aq_mpi_values which)
{
	return which == AQ_MPI_OLD ? &scatter->old : &scatter->operand[which];
}

static inline uint64_t aq_mpi_or_default(uint64_t value, uint64_t fallback)
{
	return value == ATOMICQ_ZERO ? 0 : value ?: fallback;
}

static inline uint64_t aq_mpi_stride(const struct atomicq_array *array, uint64_t row,
				     uint64_t width)
{
	return aq_mpi_or_default(array->stride,
				 row * (aq_mpi_or_default(array->step, width) ?: width));
}

static inline uint64_t aq_mpi_share(const struct atomicq_mpi_comm *comm, unsigned int sixteenths)
{
	return comm->max_memory / 16 * sixteenths;
}

/* check.c: checks this rank's arguments, and describes them. */
int aq_mpi_check_call(struct aq_mpi_call *call, struct aq_mpi_header *header);

/* plan.c. The first two are collective, and return the same on every rank. */
int aq_mpi_plan(struct aq_mpi_call *call, const struct aq_mpi_header *header);
int aq_mpi_plan_passes(struct aq_mpi_call *call, int error);
int aq_mpi_side_reserve(struct aq_mpi_call *call, struct aq_mpi_side *side, uint64_t items);

/* split.c */
int aq_mpi_split_init(struct aq_mpi_call *call);
/* Counts the batch's items into comm->histogram, by owner and class. */
int aq_mpi_histogram(struct aq_mpi_call *call);
/* Fills the send area from position call->end on, and sets comm->pending and comm->next. */
int aq_mpi_window_open(struct aq_mpi_call *call);
/* Puts the old values that have come back in their places. */
int aq_mpi_window_close(struct aq_mpi_call *call);

#endif /* AQ_MPI_CALL_H */
