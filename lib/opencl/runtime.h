/* SPDX-License-Identifier: MIT */
/* Calling OpenCL: its devices, its errors, and what it must not do to the caller's thread. */
#ifndef AQ_OPENCL_RUNTIME_H
#define AQ_OPENCL_RUNTIME_H

#include <fenv.h>

#include <CL/cl.h>

#include "lib/base/error.h"

/* Device @n, with the GPUs first; or -ENODEV. Looking in @context alone, unless that is NULL. */
int aq_cl_find_device(cl_context context, u64 n, cl_device_id *device, struct aq_error *error);
/* With its platform's. */
void aq_cl_device_name(cl_device_id device, char *name, size_t size);
bool aq_cl_is_gpu(cl_device_id device);

/* A number that @get, such as clGetDeviceInfo, knows of @object; or 0. */
#define AQ_CL_INFO(get, object, name, type)                    \
	({                                                     \
		type info_ = 0;                                \
                                                               \
		get(object, name, sizeof(type), &info_, NULL); \
		info_;                                         \
	})
#define AQ_CL_DEVICE(device, name, type) AQ_CL_INFO(clGetDeviceInfo, device, CL_DEVICE_##name, type)

/* 0; or -ENOMEM or -EIO, with a message that says what failed while @doing. */
int aq_cl_check(struct aq_error *error, cl_int status, const char *doing);

static inline fenv_t aq_cl_fenv_reset(void)
{
	fenv_t saved;

	fegetenv(&saved);
	fesetenv(FE_DFL_ENV);
	return saved;
}

/* A driver may compile or compute on this thread, and its threads inherit this one's modes. */
#define AQ_CL_DEFAULT_FENV \
	const fenv_t saved_fenv __attribute__((cleanup(fesetenv), unused)) = aq_cl_fenv_reset()

#endif /* AQ_OPENCL_RUNTIME_H */
