// SPDX-License-Identifier: MIT

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <atomicq_mpi.h>

#include "mpi/error.h"

struct message {
	int error;
	char text[400];
};

static _Thread_local struct message last;

const char *atomicq_mpi_last_error(void)
{
	return last.text;
}

int aq_mpi_fail(int error, const char *format, ...)
{
	struct message fresh = { .error = error }; /* an argument may be the old message */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);
	last = fresh;
	return error;
}

int aq_mpi_check(int ret)
{
	static const char prefix[] = "command 0: "; /* the caller has no command buffer */
	const char *text = atomicq_last_error();

	if (ret >= 0)
		return 0;
	if (!strncmp(text, prefix, strlen(prefix)))
		text += strlen(prefix);
	return aq_mpi_fail(ret, "%s", text);
}

int aq_mpi_check_mpi(int code)
{
	char text[MPI_MAX_ERROR_STRING] = "";
	int length;

	if (code == MPI_SUCCESS)
		return 0;
	MPI_Error_string(code, text, &length);
	return aq_mpi_fail(-ECOMM, "MPI failed: %s", text);
}

int aq_mpi_check_running(void)
{
	int started, ended;

	MPI_Initialized(&started);
	MPI_Finalized(&ended);
	if (ended)
		return aq_mpi_fail(-EINVAL, "MPI is not running; MPI_Finalize() has been called");
	return started ? 0 : aq_mpi_fail(-EINVAL, "MPI is not running; call MPI_Init() first");
}

int aq_mpi_spread(MPI_Comm comm, int from, int error)
{
	struct message message = last;
	int ret;

	message.error = error;
	ret = aq_mpi_check_mpi(MPI_Bcast(&message, sizeof(message), MPI_BYTE, from, comm));
	return ret ?: aq_mpi_fail(message.error, "rank %d: %s", from, message.text);
}

int aq_mpi_agree(MPI_Comm comm, int error)
{
	int first = INT_MAX, ret;

	if (error)
		MPI_Comm_rank(comm, &first);
	ret = aq_mpi_check_mpi(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm));
	if (ret || first == INT_MAX)
		return ret;
	return aq_mpi_spread(comm, first, error);
}
