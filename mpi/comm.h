/* SPDX-License-Identifier: MIT */
/* What lasts from one scatter to the next. */
#ifndef AQ_MPI_COMM_H
#define AQ_MPI_COMM_H

#include <stdbool.h>
#include <sys/param.h>

#include <atomicq_mpi.h>

#include "mpi/error.h"

/* Rows fall into this many classes by a hash. A pass over the batches takes a range of them. */
#define AQ_MPI_CLASS_BITS 8
#define AQ_MPI_CLASSES (1 << AQ_MPI_CLASS_BITS)
/* Entries for each rank in the table that guesses a row's owner. */
#define AQ_MPI_GUESSES 64
/* A sender sorts its items by owner, and within that by at most this many ranges of rows. */
#define AQ_MPI_RANGES 128

/* The arrays of a scatter that have a row for each index. */
enum aq_mpi_values {
	AQ_MPI_OPERAND_0,
	AQ_MPI_OPERAND_1,
	AQ_MPI_OLD,
	AQ_MPI_NR_VALUES
};

/* Working memory, which only grows. */
struct aq_mpi_area {
	struct atomicq_buffer *buffer;
	char *memory;
	/* What MPI is given on the kernel backend, whose mappings cannot be pinned for a transfer. */
	char *bounce;
	bool on_gpu;
};

/* What each rank tells all the others as a scatter starts. */
struct aq_mpi_header {
	int32_t error;
	uint32_t op, type, mode, scope, order, bounds;
	bool has[AQ_MPI_NR_VALUES];
	uint64_t row, rows, count;
	struct atomicq_value constant[2];
};

/* Before each round, a sender offers each owner some items, and the owner grants some of them. */
struct aq_mpi_note {
	uint32_t items;
	bool busy; /* the sender has a window open */
	bool more; /* its batch goes on after that */
	bool failed;
};

struct aq_mpi_bad {
	uint64_t count;
	uint64_t first;
};

struct atomicq_mpi_comm {
	MPI_Comm mpi;
	int rank;
	int ranks;
	uint64_t max_memory; /* the least of any rank, like max_work */
	uint64_t max_work;

	struct atomicq_device *device;
	struct atomicq_queue *queue;
	struct atomicq_cmdbuf *cmdbuf;
	void *cuda_context; /* NULL unless MPI takes its memory */
	struct aq_mpi_area chunk, send, receive, gpu_send, gpu_receive;

	/* For each rank. These exist beforehand, so that no rank is ever unable to take part. */
	struct aq_mpi_header *headers;
	struct aq_mpi_bad *bad;
	struct aq_mpi_note *offered, *granted; /* as a sender */
	struct aq_mpi_note *offers, *grants; /* as an owner */
	uint64_t *first_row; /* and one more: the table's rows */
	uint32_t *pending; /* items of the window that it has yet to be sent... */
	uint32_t *next; /* ...and the slot of the first */
	uint32_t *bin_items, *cursor; /* for each bin: AQ_MPI_RANGES more than there are ranks */
	int *layout; /* four arrays, for MPI_Alltoallv() */
	uint32_t *guess; /* AQ_MPI_GUESSES each */
	uint64_t *histogram; /* AQ_MPI_CLASSES each */
};

/* Makes @area hold @size bytes, with room to grow up to @limit. Its contents may be lost. */
int aq_mpi_reserve(struct atomicq_mpi_comm *comm, struct aq_mpi_area *area, uint64_t size,
		   uint64_t limit);

/* Runs what is in comm->cmdbuf, and empties that. @status may be NULL. */
int aq_mpi_run(struct atomicq_mpi_comm *comm, enum atomicq_engine engine,
	       struct atomicq_status *status);

bool aq_mpi_is_zero(const void *bytes, size_t size);

#endif /* AQ_MPI_COMM_H */
