// SPDX-License-Identifier: MIT
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/opencl/runtime.h"

#define MAX_PLATFORMS 16
#define MAX_DEVICES 256

bool aq_cl_is_gpu(cl_device_id device)
{
	return AQ_CL_DEVICE(device, TYPE, cl_device_type) & CL_DEVICE_TYPE_GPU;
}

void aq_cl_device_name(cl_device_id device, char *name, size_t size)
{
	char own[256] = "", platform[256] = "";

	clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof(own), own, NULL);
	clGetPlatformInfo(AQ_CL_DEVICE(device, PLATFORM, cl_platform_id), CL_PLATFORM_NAME,
			  sizeof(platform), platform, NULL);
	snprintf(name, size, "%s (%s)", own, platform);
}

static size_t all_devices(cl_device_id *devices)
{
	cl_platform_id platforms[MAX_PLATFORMS];
	cl_uint nr_platforms, found;
	size_t count = 0;

	if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &nr_platforms))
		return 0;
	for (cl_uint n = 0; n < nr_platforms && n < MAX_PLATFORMS && count < MAX_DEVICES; n++) {
		if (!clGetDeviceIDs(platforms[n], CL_DEVICE_TYPE_ALL, MAX_DEVICES - count,
				    devices + count, &found))
			count += found;
	}
	return count < MAX_DEVICES ? count : MAX_DEVICES;
}

static bool is_wanted(cl_device_id device, const char *wanted)
{
	char name[512];

	aq_cl_device_name(device, name, sizeof(name));
	return strcasestr(name, wanted);
}

int aq_cl_find_device(cl_context context, u64 n, cl_device_id *device, struct aq_error *error)
{
	const char *wanted = context ? "" : secure_getenv("ATOMICQ_OPENCL_DEVICE") ?: "";
	static _Atomic pid_t started_by;
	cl_device_id devices[MAX_DEVICES];
	size_t count, bytes;
	u32 seen = 0;

	/* A driver's threads are not there, so a call would wait for ever. */
	if (started_by && started_by != getpid())
		return aq_error_set(error, -ENODEV,
				    "OpenCL does not work in the child of a process that used it");
	started_by = getpid();

	if (!context)
		count = all_devices(devices);
	else if (!clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(devices), devices, &bytes))
		count = bytes / sizeof(cl_device_id);
	else
		return aq_error_set(error, -EINVAL, "opencl_context is not an OpenCL context");

	for (int gpus = 1; gpus >= 0; gpus--) {
		for (size_t i = 0; i < count; i++) {
			*device = devices[i];
			if (aq_cl_is_gpu(*device) == gpus && is_wanted(*device, wanted) &&
			    seen++ == n)
				return 0;
		}
	}
	if (!count)
		return aq_error_set(error, -ENODEV,
				    "OpenCL finds no device; install your GPU's OpenCL driver");
	if (!seen)
		return aq_error_set(error, -ENODEV,
				    "ATOMICQ_OPENCL_DEVICE: no OpenCL device has '%s' in its name",
				    wanted);
	return aq_error_set(error, -ENODEV, "there is no OpenCL device %llu; the last is %u", n,
			    seen - 1);
}

int aq_cl_check(struct aq_error *error, cl_int status, const char *doing)
{
	switch (status) {
	case CL_SUCCESS:
		return 0;
	case CL_MEM_OBJECT_ALLOCATION_FAILURE:
	case CL_OUT_OF_HOST_MEMORY:
	case CL_INVALID_BUFFER_SIZE:
		return aq_error_set(error, -ENOMEM, "OpenCL is out of memory while %s", doing);
	default:
		return aq_error_set(error, -EIO, "OpenCL failed with error %d while %s", status,
				    doing);
	}
}
