/* SPDX-License-Identifier: MIT */
#ifndef AQ_MPI_BENCH_H
#define AQ_MPI_BENCH_H

#include <stdint.h>

#include <mpi.h>

/* One rank's adds, and its 2^row_bits rows of the table. */
struct problem {
	int rank;
	int ranks;
	unsigned int row_bits;
	double *table;
	MPI_Win window; /* over another table, for MPI_Accumulate() */
	double *window_table;
	size_t count;
	int64_t *index;
	double *value;
};

void *allocate(size_t count, size_t size);

/* What a program would do without atomicq. Each keeps its memory from one call to the next. */
void peers_init(const struct problem *problem);
void peer_alltoallv(const struct problem *problem);
void peer_accumulate_each(const struct problem *problem);
void peer_accumulate_indexed(const struct problem *problem);
void peer_accumulate_range(const struct problem *problem);
void peer_accumulate_whole(const struct problem *problem);

#endif /* AQ_MPI_BENCH_H */
