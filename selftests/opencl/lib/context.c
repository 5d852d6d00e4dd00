// SPDX-License-Identifier: GPL-2.0-only
#include "context.h"

#include <stdlib.h>

struct own own_open(void)
{
	struct atomicq_device_desc desc = { ATOMICQ_BACKEND_OPENCL };
	struct own own;
	void *id;

	MUST(atomicq_opencl_device(0, &id, NULL, 0));
	own.id = id;
	own.context = clCreateContext(NULL, 1, &own.id, NULL, NULL, NULL);
	REQUIRE(own.context);
	own.queue = own_queue(&own, 0);
	desc.opencl_context = own.context;
	MUST(atomicq_device_open(&desc, &own.device));
	return own;
}

cl_command_queue own_queue(const struct own *own, cl_command_queue_properties properties)
{
	cl_command_queue queue = clCreateCommandQueue(own->context, own->id, properties, NULL);

	REQUIRE(queue);
	return queue;
}

cl_mem own_memory(const struct own *own, cl_mem_flags flags, size_t size)
{
	void *zeros = calloc(1, size);
	cl_mem memory =
		clCreateBuffer(own->context, flags | CL_MEM_COPY_HOST_PTR, size, zeros, NULL);

	free(zeros);
	REQUIRE(memory);
	return memory;
}

uint64_t own_word(cl_command_queue queue, cl_mem memory, size_t offset)
{
	uint64_t word;

	REQUIRE(!clEnqueueReadBuffer(queue, memory, CL_TRUE, offset, sizeof(word), &word, 0, NULL,
				     NULL));
	return word;
}
