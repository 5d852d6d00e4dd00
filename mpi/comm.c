// SPDX-License-Identifier: MIT

#include <stdlib.h>

#include "mpi/comm.h"
#include "mpi/cuda.h"

#define DEFAULT_MEMORY (256 << 20)
#define MIN_MEMORY 4096

bool aq_mpi_is_zero(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const char *)bytes)[i])
			return false;
	return true;
}

static void release(struct aq_mpi_area *area)
{
	atomicq_buffer_destroy(area->buffer);
	if (area->on_gpu && area->memory)
		aq_mpi_cuda_free(area->memory);
	free(area->bounce);
	*area = (struct aq_mpi_area){ .on_gpu = area->on_gpu };
}

int aq_mpi_reserve(struct atomicq_mpi_comm *comm, struct aq_mpi_area *area, uint64_t size,
		   uint64_t limit)
{
	void *memory = NULL;
	int ret;

	if (size <= atomicq_buffer_size(area->buffer))
		return 0;
	release(area);
	/* What arrives differs a little from one call to the next. */
	size = MIN(size + size / 8, limit);
	if (area->on_gpu) {
		ret = aq_mpi_cuda_alloc(size, &memory);
		if (ret)
			return ret;
		ret = atomicq_buffer_wrap(comm->device, memory, size, &area->buffer);
	} else {
		ret = atomicq_buffer_create(comm->device, ATOMICQ_MEMORY_HOST, size, &area->buffer);
		ret = ret ?: atomicq_buffer_map(area->buffer, &memory);
	}
	area->memory = memory;
	ret = aq_mpi_check(ret);
	if (!ret && area != &comm->chunk &&
	    atomicq_device_backend(comm->device) == ATOMICQ_BACKEND_KERNEL) {
		area->bounce = malloc(size);
		ret = area->bounce ? 0 : aq_mpi_fail(-ENOMEM, "out of memory");
	}
	if (ret)
		release(area);
	return ret;
}

int aq_mpi_run(struct atomicq_mpi_comm *comm, enum atomicq_engine engine,
	       struct atomicq_status *status)
{
	const struct atomicq_submit submit = { .flags = ATOMICQ_SUBMIT_WAIT, .engine = engine };
	struct atomicq_job *job = NULL;
	int ret;

	/* A command that was refused makes the submit fail, with its message. */
	ret = atomicq_queue_submit(comm->queue, comm->cmdbuf, &submit, &job);
	ret = aq_mpi_check(ret ?: atomicq_job_wait(job, ATOMICQ_FOREVER, status));
	atomicq_job_destroy(job);
	atomicq_cmdbuf_reset(comm->cmdbuf);
	return ret;
}

void atomicq_mpi_comm_destroy(struct atomicq_mpi_comm *comm)
{
	int ended;

	if (!comm)
		return;
	atomicq_cmdbuf_destroy(comm->cmdbuf);
	atomicq_queue_destroy(comm->queue);
	release(&comm->chunk);
	release(&comm->send);
	release(&comm->receive);
	if (comm->cuda_context) {
		int ret = aq_mpi_cuda_enter(comm->cuda_context);

		release(&comm->gpu_send);
		release(&comm->gpu_receive);
		if (!ret)
			aq_mpi_cuda_leave();
	}
	MPI_Finalized(&ended);
	if (!ended)
		MPI_Comm_free(&comm->mpi);
	free(comm->headers);
	free(comm->bad);
	free(comm->offered);
	free(comm->first_row);
	free(comm->pending);
	free(comm->bin_items);
	free(comm->layout);
	free(comm->guess);
	free(comm->histogram);
	free(comm);
}

#define ALLOCATE(array, count) ((array) = calloc(count, sizeof(*(array))))

static int allocate_arrays(struct atomicq_mpi_comm *comm)
{
	const size_t ranks = comm->ranks, bins = ranks + AQ_MPI_RANGES;

	if (!ALLOCATE(comm->headers, ranks) || !ALLOCATE(comm->bad, ranks) ||
	    !ALLOCATE(comm->offered, 4 * ranks) || !ALLOCATE(comm->first_row, ranks + 1) ||
	    !ALLOCATE(comm->pending, 2 * ranks) || !ALLOCATE(comm->bin_items, 2 * bins) ||
	    !ALLOCATE(comm->layout, 4 * ranks) || !ALLOCATE(comm->guess, AQ_MPI_GUESSES * ranks) ||
	    !ALLOCATE(comm->histogram, AQ_MPI_CLASSES * ranks))
		return aq_mpi_fail(-ENOMEM, "out of memory");
	comm->granted = comm->offered + ranks;
	comm->offers = comm->granted + ranks;
	comm->grants = comm->offers + ranks;
	comm->next = comm->pending + ranks;
	comm->cursor = comm->bin_items + bins;
	return 0;
}

/* This rank's part of creating it. */
static int comm_init(struct atomicq_mpi_comm *comm, struct atomicq_device *device,
		     const struct atomicq_mpi_comm_desc *desc)
{
	int ret;

	if (desc && !aq_mpi_is_zero(desc->reserved, sizeof(desc->reserved)))
		return aq_mpi_fail(-EINVAL, "a reserved field is not zero");
	comm->max_memory = desc && desc->max_memory ? desc->max_memory : DEFAULT_MEMORY;
	if (comm->max_memory < MIN_MEMORY)
		return aq_mpi_fail(-EINVAL, "max_memory must be %d bytes or more", MIN_MEMORY);

	ret = atomicq_device_query(device, ATOMICQ_PARAM_MAX_WORK, &comm->max_work);
	ret = ret ?: atomicq_queue_create(device, &comm->queue);
	ret = ret ?: atomicq_cmdbuf_create(device, &comm->cmdbuf);
	if (ret)
		return aq_mpi_check(ret);
	comm->device = device;
	comm->cuda_context = aq_mpi_cuda_context(comm);
	comm->gpu_send.on_gpu = true;
	comm->gpu_receive.on_gpu = true;
	return allocate_arrays(comm);
}

/* No rank could tell the others of these. */
static int check_communicator(MPI_Comm communicator)
{
	int inter, ret = aq_mpi_check_running();

	if (ret)
		return ret;
	if (communicator == MPI_COMM_NULL)
		return aq_mpi_fail(-EINVAL, "the communicator is MPI_COMM_NULL");
	ret = aq_mpi_check_mpi(MPI_Comm_test_inter(communicator, &inter));
	if (!ret && inter)
		return aq_mpi_fail(-EINVAL, "a table cannot span an intercommunicator");
	return ret;
}

static int agree_on_limits(struct atomicq_mpi_comm *comm)
{
	int64_t limits[] = { MIN(comm->max_memory, INT64_MAX), MIN(comm->max_work, INT64_MAX) };
	int code = MPI_Allreduce(MPI_IN_PLACE, limits, 2, MPI_INT64_T, MPI_MIN, comm->mpi);

	comm->max_memory = limits[0];
	comm->max_work = limits[1];
	return aq_mpi_check_mpi(code);
}

int atomicq_mpi_comm_create(struct atomicq_device *device, MPI_Comm communicator,
			    const struct atomicq_mpi_comm_desc *desc,
			    struct atomicq_mpi_comm **comm)
{
	struct atomicq_mpi_comm *fresh;
	MPI_Comm own;
	int ret;

	if (comm)
		*comm = NULL;
	ret = check_communicator(communicator);
	ret = ret ?: aq_mpi_check_mpi(MPI_Comm_dup(communicator, &own));
	if (ret)
		return ret;

	fresh = comm ? calloc(1, sizeof(*fresh)) : NULL;
	if (!fresh) {
		ret = aq_mpi_agree(own, comm ? aq_mpi_fail(-ENOMEM, "out of memory") :
					       aq_mpi_fail(-EINVAL, "comm is NULL"));
		MPI_Comm_free(&own);
		return ret;
	}
	fresh->mpi = own;
	MPI_Comm_rank(own, &fresh->rank);
	MPI_Comm_size(own, &fresh->ranks);
	ret = aq_mpi_agree(own, comm_init(fresh, device, desc));
	ret = ret ?: agree_on_limits(fresh);
	if (ret)
		atomicq_mpi_comm_destroy(fresh);
	else
		*comm = fresh;
	return ret;
}
