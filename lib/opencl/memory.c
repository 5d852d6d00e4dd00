// SPDX-License-Identifier: MIT
/*
 * OpenCL has handles where core has addresses. So each cl_mem gets a number, and with
 * it a range of addresses that no host memory has. Host memory is the C library's.
 */
#include <stdlib.h>

#include "lib/base/mappings.h"
#include "lib/opencl/opencl.h"

#define FIRST_ADDRESS (AQ_NO_MEMORY / 2)
#define MAX_MEMS (FIRST_ADDRESS >> AQ_CL_OFFSET_BITS)
#define MAX_SIZE (1ULL << AQ_CL_OFFSET_BITS)
#define FILL_PIECE (1 << 30)

/* So that the scratch is not replaced for each job that is a little larger. */
#define SCRATCH_UNIT (256 << 10)

struct aq_cl_mem {
	cl_mem handle; /* NULL: the entry is free */
	u32 users;
};

static struct aq_cl_mem *entry_of(const struct aq_cl *cl, u64 address)
{
	return &cl->mems[(address - FIRST_ADDRESS) >> AQ_CL_OFFSET_BITS];
}

cl_mem aq_cl_mem(struct aq_cl *cl, u64 address)
{
	cl_mem handle;

	if (address < FIRST_ADDRESS || address >= AQ_NO_MEMORY)
		return NULL;
	pthread_mutex_lock(&cl->lock);
	handle = entry_of(cl, address)->handle;
	pthread_mutex_unlock(&cl->lock);
	return handle;
}

static struct aq_cl_mem *free_entry_locked(struct aq_cl *cl)
{
	u32 more = cl->nr_mems ? 2 * cl->nr_mems : 16;
	struct aq_cl_mem *mems;

	for (; cl->first_free < cl->nr_mems; cl->first_free++) {
		if (!cl->mems[cl->first_free].handle)
			return &cl->mems[cl->first_free];
	}
	mems = more <= MAX_MEMS ? reallocarray(cl->mems, more, sizeof(*mems)) : NULL;
	if (!mems)
		return NULL;
	memset(mems + cl->nr_mems, 0, (more - cl->nr_mems) * sizeof(*mems));
	cl->mems = mems;
	cl->nr_mems = more;
	return &mems[cl->first_free];
}

/* Retains @handle. One that @may_be_known keeps its address, so that core sees overlaps. */
static int enter(struct aq_cl *cl, cl_mem handle, bool may_be_known, u64 *address,
		 struct aq_error *error)
{
	struct aq_cl_mem *entry = NULL;

	pthread_mutex_lock(&cl->lock);
	for (u32 n = 0; may_be_known && !entry && n < cl->nr_mems; n++)
		entry = cl->mems[n].handle == handle ? &cl->mems[n] : NULL;
	entry = entry ?: free_entry_locked(cl);
	if (entry) {
		clRetainMemObject(handle);
		entry->handle = handle;
		entry->users++;
		*address = FIRST_ADDRESS + ((u64)(entry - cl->mems) << AQ_CL_OFFSET_BITS);
	}
	pthread_mutex_unlock(&cl->lock);
	return entry ? 0 : aq_error_set(error, -ENOMEM, "out of memory for another buffer");
}

/* NVIDIA's driver faults on a fill that starts far into a buffer, so each GiB gets its own. */
cl_int aq_cl_fill_mem(cl_command_queue queue, cl_mem memory, const struct aq_fill *fill)
{
	u64 start = AQ_CL_OFFSET(fill->dst), end = start + fill->size;
	cl_int status = CL_SUCCESS;

	while (start < end && !status) {
		u64 origin = start / FILL_PIECE * FILL_PIECE,
		    stop = aq_min(end, origin + FILL_PIECE);
		cl_buffer_region region = { origin, stop - origin };
		cl_mem piece = origin ? clCreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION,
							  &region, &status) :
					memory;

		if (status)
			break;
		status = clEnqueueFillBuffer(queue, piece, &fill->value, fill->width,
					     start - origin, stop - start, 0, NULL, NULL);
		if (origin)
			clReleaseMemObject(piece);
		start = stop;
	}
	return status;
}

/* Drivers allocate on first use, so zeroing is also what finds out that there is no room. */
static int alloc_device(struct aq_cl *cl, u64 size, u64 *address, struct aq_error *error)
{
	u64 most = aq_min(AQ_CL_DEVICE(cl->device, MAX_MEM_ALLOC_SIZE, cl_ulong), MAX_SIZE - 16);
	AQ_CL_DEFAULT_FENV;
	cl_int status;
	cl_mem handle;
	int ret;

	if (size > most)
		return aq_error_set(error, -ENOMEM,
				    "out of memory: the device allows %llu bytes in one piece",
				    most);
	size = aq_round_up(size ?: 1, 16);
	handle = clCreateBuffer(cl->context, CL_MEM_READ_WRITE, size, NULL, &status);
	status =
		status ?:
			 aq_cl_fill_mem(cl->side, handle, &(struct aq_fill){ 0, size, sizeof(u32) });
	status = status ?: clFinish(cl->side);
	if (status == CL_OUT_OF_RESOURCES)
		status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
	ret = aq_cl_check(error, status, "making a buffer");
	ret = ret ?: enter(cl, handle, false, address, error);
	if (handle)
		clReleaseMemObject(handle);
	return ret;
}

int aq_cl_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		struct aq_error *error)
{
	if (device)
		return alloc_device(to_cl(executor), size, address, error);
	*address = size <= SIZE_MAX ? aq_address(calloc(1, size ?: 1)) : 0;
	return *address ? 0 : aq_error_set(error, -ENOMEM, "out of memory");
}

void aq_cl_free(struct aq_executor *executor, u64 address, u64 size, bool device)
{
	struct aq_cl *cl = to_cl(executor);
	struct aq_cl_mem *entry;
	cl_mem handle;

	if (!device) {
		free(aq_pointer(address));
		return;
	}
	pthread_mutex_lock(&cl->lock);
	entry = entry_of(cl, address);
	handle = entry->handle;
	if (!--entry->users) {
		entry->handle = NULL;
		cl->first_free = aq_min(cl->first_free, entry - cl->mems);
	}
	pthread_mutex_unlock(&cl->lock);
	/* OpenCL keeps it for the launches that still need it. */
	clReleaseMemObject(handle);
}

int aq_cl_wrap(struct aq_executor *executor, void *memory, struct aq_slot *slot,
	       struct aq_error *error)
{
	slot->base = aq_address(memory);
	slot->memory = AQ_MEM_PAGEABLE;
	return aq_mappings_check(memory, slot->size, !slot->read_only, error);
}

#define MEM_INFO(handle, name, type) AQ_CL_INFO(clGetMemObjectInfo, handle, CL_MEM_##name, type)

int aq_cl_adopt(struct aq_executor *executor, void *handle, struct aq_slot *slot,
		struct aq_error *error)
{
	cl_mem whole = MEM_INFO(handle, ASSOCIATED_MEMOBJECT, cl_mem) ?: handle;
	cl_mem_flags flags = MEM_INFO(handle, FLAGS, cl_mem_flags);
	struct aq_cl *cl = to_cl(executor);
	const char *fault = NULL;
	int ret;

	if (MEM_INFO(handle, TYPE, cl_mem_object_type) != CL_MEM_OBJECT_BUFFER)
		fault = "is not a buffer";
	else if (MEM_INFO(handle, CONTEXT, cl_context) != cl->context)
		fault = "belongs to another context than the device's opencl_context";
	else if (flags & CL_MEM_WRITE_ONLY)
		fault = "is write-only, and every op reads";
	else if (flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY))
		fault = "limits the host's access, which copies need";
	else if (aq_address(MEM_INFO(whole, HOST_PTR, void *)) % 16)
		fault = "uses host memory that is not aligned to 16 bytes";
	else if (MEM_INFO(whole, SIZE, size_t) >= MAX_SIZE)
		fault = "is 1 TiB or larger";
	if (fault)
		return aq_error_set(error, -EINVAL, "the cl_mem %s", fault);

	ret = enter(cl, whole, true, &slot->base, error);
	slot->base += MEM_INFO(handle, OFFSET, size_t);
	slot->size = MEM_INFO(handle, SIZE, size_t);
	slot->memory = AQ_MEM_ENGINE;
	slot->read_only = flags & CL_MEM_READ_ONLY;
	return ret;
}

int aq_cl_set_scratch(struct aq_cl *cl, u64 size, struct aq_error *error)
{
	int ret;

	if (size && size <= cl->scratch_size)
		return 0;
	if (cl->scratch)
		aq_cl_free(&cl->executor, cl->scratch, cl->scratch_size, true);
	cl->scratch = 0;
	cl->scratch_size = 0;
	size = aq_round_up(size, SCRATCH_UNIT);
	ret = size ? alloc_device(cl, size, &cl->scratch, error) : 0;
	if (!ret)
		cl->scratch_size = size;
	return ret;
}
