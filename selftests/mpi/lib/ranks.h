/* SPDX-License-Identifier: GPL-2.0-only */
/* What the programs that mpi/ranks.sh starts share. A failed check ends all the ranks. */
#ifndef SELFTESTS_MPI_RANKS_H
#define SELFTESTS_MPI_RANKS_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <atomicq_mpi.h>

static int rank, ranks;
static struct atomicq_device *device; /* of $ATOMICQ_TEST_BACKEND */
static char context[200]; /* what is being tried */

static inline void require(int holds, const char *condition, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: rank %d of %d, %s: not %s\nlast errors: %s; %s\n", file, line, rank,
		ranks, context, condition, atomicq_mpi_last_error(), atomicq_last_error());
	MPI_Abort(MPI_COMM_WORLD, 1);
	abort();
}

#define REQUIRE(condition) require(!!(condition), #condition, __FILE__, __LINE__)

static inline void start(void)
{
	const char *name = getenv("ATOMICQ_TEST_BACKEND") ?: "cpu";
	struct atomicq_device_desc desc = { atomicq_lookup(ATOMICQ_NAMES_BACKEND, name) };
	int threads;

	MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threads);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	REQUIRE(!atomicq_device_open(&desc, &device));
}

static inline int finish(void)
{
	atomicq_device_close(device);
	return MPI_Finalize();
}

static inline struct atomicq_mpi_comm *new_comm(uint64_t max_memory)
{
	const struct atomicq_mpi_comm_desc desc = { .max_memory = max_memory };
	struct atomicq_mpi_comm *comm;

	REQUIRE(!atomicq_mpi_comm_create(device, MPI_COMM_WORLD, &desc, &comm));
	return comm;
}

static inline struct atomicq_buffer *
new_buffer(struct atomicq_device *owner, enum atomicq_memory memory, size_t size, const void *data)
{
	struct atomicq_buffer *buffer;

	REQUIRE(!atomicq_buffer_create(owner, memory, size, &buffer));
	REQUIRE(!data || !atomicq_buffer_write(buffer, 0, data, size));
	return buffer;
}

/* Makes a zeroed host buffer, and returns its memory. */
static inline void *new_array(struct atomicq_array *array, size_t size)
{
	void *memory;

	array->buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, size, NULL);
	REQUIRE(!atomicq_buffer_map(array->buffer, &memory));
	return memory;
}

static inline void destroy_arrays(const struct atomicq_scatter *scatter)
{
	atomicq_buffer_destroy(scatter->target.buffer);
	atomicq_buffer_destroy(scatter->index[0].buffer);
	atomicq_buffer_destroy(scatter->operand[0].buffer);
	atomicq_buffer_destroy(scatter->operand[1].buffer);
	atomicq_buffer_destroy(scatter->old.buffer);
	atomicq_buffer_destroy(scatter->mask.buffer);
}

#endif /* SELFTESTS_MPI_RANKS_H */
