/* SPDX-License-Identifier: GPL-2.0-only */
/* A program's own use of OpenCL, beside the library's. */
#ifndef SELFTESTS_OPENCL_CONTEXT_H
#define SELFTESTS_OPENCL_CONTEXT_H

#include <CL/cl.h>

#include "selftests/api/lib/objects.h"

struct own {
	cl_device_id id;
	cl_context context;
	cl_command_queue queue;
	struct atomicq_device *device; /* in that context */
};

/* On the device that the library takes by default. */
struct own own_open(void);
cl_command_queue own_queue(const struct own *own, cl_command_queue_properties properties);
/* Zeroed. */
cl_mem own_memory(const struct own *own, cl_mem_flags flags, size_t size);
uint64_t own_word(cl_command_queue queue, cl_mem memory, size_t offset);

#endif /* SELFTESTS_OPENCL_CONTEXT_H */
