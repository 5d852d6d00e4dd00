// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "tools/bare_opencl.h"

static char message[1 << 14];

const char *bare_problem(cl_int status)
{
	snprintf(message, sizeof(message), "OpenCL failed with error %d", status);
	return status ? message : NULL;
}

const char *bare_open(struct bare *bare, cl_device_id device)
{
	cl_int status;

	bare->device = device;
	bare->context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
	if (!status)
		bare->queue = clCreateCommandQueue(bare->context, device, 0, &status);
	return bare_problem(status);
}

const char *bare_build(const struct bare *bare, const char *source, const char *options,
		       cl_kernel *kernel)
{
	cl_int status;
	cl_program program = clCreateProgramWithSource(bare->context, 1, &source, NULL, &status);
	const char *problem;

	if (status)
		return bare_problem(status);
	status = clBuildProgram(program, 1, &bare->device, options, NULL, NULL);
	if (!status)
		*kernel = clCreateKernel(program, "run", &status);
	problem = bare_problem(status);
	if (status == CL_BUILD_PROGRAM_FAILURE)
		clGetProgramBuildInfo(program, bare->device, CL_PROGRAM_BUILD_LOG, sizeof(message),
				      message, NULL);
	clReleaseProgram(program);
	return problem;
}
