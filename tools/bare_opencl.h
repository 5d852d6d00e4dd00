/* SPDX-License-Identifier: MIT */
/* One OpenCL device with one program, for the parts of the command that bypass the backend. */
#ifndef TOOLS_BARE_OPENCL_H
#define TOOLS_BARE_OPENCL_H

#include <CL/cl.h>

struct bare {
	cl_device_id device;
	cl_context context;
	cl_command_queue queue;
};

/* These return NULL, or a message that lasts until the next call. */
const char *bare_problem(cl_int status);
const char *bare_open(struct bare *bare, cl_device_id device);
/* Compiles @source, and gives its kernel `run`. */
const char *bare_build(const struct bare *bare, const char *source, const char *options,
		       cl_kernel *kernel);

#endif /* TOOLS_BARE_OPENCL_H */
