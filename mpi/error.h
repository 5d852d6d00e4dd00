/* SPDX-License-Identifier: MIT */
/* Errors, and making one rank's error everybody's. */
#ifndef AQ_MPI_ERROR_H
#define AQ_MPI_ERROR_H

#include <errno.h>

#include <mpi.h>

/* Sets this thread's message, and returns @error. */
__attribute__((format(printf, 2, 3))) int aq_mpi_fail(int error, const char *format, ...);

/* Passes on what a call of libatomicq returned, with its message. */
int aq_mpi_check(int ret);

/* Turns what a call of MPI returned into 0 or -ECOMM. */
int aq_mpi_check_mpi(int code);

/* Fails before MPI_Init() and after MPI_Finalize(), when any other call of MPI would abort. */
int aq_mpi_check_running(void);

/* Collective: gives all ranks the @error and the message of rank @from. */
int aq_mpi_spread(MPI_Comm comm, int from, int error);

/* Collective: spreads the error of the first rank that has one, or returns 0. */
int aq_mpi_agree(MPI_Comm comm, int error);

#endif /* AQ_MPI_ERROR_H */
