/* SPDX-License-Identifier: MIT */
/* GPU memory to hand to MPI. A device buffer's address is private, so this asks the driver. */
#ifndef AQ_MPI_CUDA_H
#define AQ_MPI_CUDA_H

#include "mpi/comm.h"

/* The device's CUcontext; or NULL if its jobs or MPI cannot use GPU memory. */
void *aq_mpi_cuda_context(struct atomicq_mpi_comm *comm);

/* MPI needs the context to be current, and so do the next two. */
int aq_mpi_cuda_enter(void *context);
void aq_mpi_cuda_leave(void);

int aq_mpi_cuda_alloc(size_t size, void **memory);
void aq_mpi_cuda_free(void *memory);

#endif /* AQ_MPI_CUDA_H */
