/* SPDX-License-Identifier: MIT */
/*
 * libatomicq-mpi: scatters into a table whose rows are dealt over the ranks of an
 * MPI communicator, with the bits of one process. See atomicq_mpi_scatter(3).
 *
 * Every call but atomicq_mpi_last_error() is collective. One that fails returns the
 * same negative errno on every rank. Structs start from all zero, as in atomicq.h.
 */
#ifndef ATOMICQ_MPI_H
#define ATOMICQ_MPI_H

#include <mpi.h>

#include <atomicq.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A communicator, this rank's device, and working memory. One thread at a time. */
struct atomicq_mpi_comm;

struct atomicq_mpi_comm_desc {
	/* Bytes of working memory on each rank. The ranks' least counts. Default: 256 MiB. */
	uint64_t max_memory;
	uint64_t reserved[7];
};

struct atomicq_mpi_status {
	/* The same on every rank. */
	uint64_t skipped; /* indices out of range, under ATOMICQ_BOUNDS_ERROR */
	uint64_t dropped; /* the same, under ATOMICQ_BOUNDS_DROP */
	uint64_t first_position; /* the first skipped index's place in its batch... */
	int32_t first_rank; /* ...and whose batch that is */
	uint32_t direct; /* of this rank alone, like the next two: MPI was given GPU memory */
	enum atomicq_engine engine; /* where its part of the table was last worked on... */
	enum atomicq_reason reason; /* ...and why */
	uint64_t rounds; /* of exchange. The same on every rank */
	uint64_t reserved[6];
};

/* Why this thread's last failed atomicq_mpi_ call failed. */
const char *atomicq_mpi_last_error(void);

/* `device` must stay open until the result is destroyed. `desc` may be NULL. */
int atomicq_mpi_comm_create(struct atomicq_device *device, MPI_Comm communicator,
			    const struct atomicq_mpi_comm_desc *desc,
			    struct atomicq_mpi_comm **comm);
/* Before MPI_Finalize(). Destroying NULL does nothing. */
void atomicq_mpi_comm_destroy(struct atomicq_mpi_comm *comm);

/*
 * Scatters every rank's batch into one table, as one process would in rank order, and
 * waits. `target` and `rows` give this rank's part of the table, which follows that of
 * the rank before. Indices name rows of the whole table. `status` may be NULL.
 *
 * Returns 0; -ERANGE if it ran but some rank's indices were skipped; -EIO or -ECOMM if
 * it broke off; or another error, and then no rank's buffers have changed.
 */
int atomicq_mpi_scatter(struct atomicq_mpi_comm *comm, const struct atomicq_scatter *scatter,
			struct atomicq_mpi_status *status);

#ifdef __cplusplus
}
#endif

#endif /* ATOMICQ_MPI_H */
