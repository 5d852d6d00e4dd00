// SPDX-License-Identifier: MIT
/* Loads the CUDA driver and finds a context, or says what is missing. */
#include <dlfcn.h>
#include <unistd.h>

#include "context.cuh"

#define DRIVER_LIBRARY "libcuda.so.1"
#define CONTROL_NODE "/dev/nvidiactl"

/* cuda.h renames some calls to their current versions, so expand before quoting. */
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)

struct aq_driver aq_driver;
static pid_t started_in; /* atomic */

int aq_driver_fail(struct aq_error *error, int code, CUresult result, const char *doing)
{
	const char *text;

	if (aq_driver.cuGetErrorString(result, &text))
		text = "unknown error";
	return aq_error_set(error, code, "CUDA failed while %s: %s", doing, text);
}

int aq_cuda_check(struct aq_error *error, cudaError_t status, const char *doing)
{
	if (!status)
		return 0;
	return aq_error_set(error, -EIO, "CUDA failed while %s: %s", doing,
			    cudaGetErrorString(status));
}

static int load_driver(struct aq_error *error)
{
	void *library = dlopen(DRIVER_LIBRARY, RTLD_NOW);
	bool complete = true;
	int version = 0;

	if (!library)
		return aq_error_set(error, -ENODEV,
				    "no NVIDIA driver (%s): install one, or use another backend",
				    dlerror());

#define RESOLVE(name)                                                            \
	aq_driver.name = (decltype(aq_driver.name))dlsym(library, SYMBOL(name)); \
	complete = complete && aq_driver.name;
	AQ_DRIVER_CALLS(RESOLVE)
#undef RESOLVE

	if (!complete || aq_driver.cuDriverGetVersion(&version))
		return aq_error_set(error, -ENODEV,
				    DRIVER_LIBRARY
				    " is a stub, or too old: install an NVIDIA driver for CUDA %d",
				    CUDART_VERSION / 1000);
	if (version / 1000 < CUDART_VERSION / 1000)
		return aq_error_set(
			error, -ENODEV,
			"the NVIDIA driver is for CUDA %d, and atomicq was built with CUDA %d: update the driver, or rebuild",
			version / 1000, CUDART_VERSION / 1000);
	return 0;
}

static int start_driver(struct aq_error *error)
{
	static struct aq_error load_error;
	static const int load_failed = load_driver(&load_error);
	CUresult result;
	pid_t starter;

	if (load_failed)
		return aq_error_set(error, load_failed, "%s", load_error.text);

	starter = __atomic_load_n(&started_in, __ATOMIC_RELAXED);
	if (starter && starter != getpid())
		return aq_error_set(
			error, -ENODEV,
			"CUDA was started before this process forked, and cannot work in the child: fork first, or exec");

	result = aq_driver.cuInit(0);
	if (!result) {
		__atomic_store_n(&started_in, getpid(), __ATOMIC_RELEASE);
		return 0;
	}
	if (access(CONTROL_NODE, R_OK | W_OK) && errno != ENOENT)
		return aq_error_set(error, -EACCES,
				    "no permission to use " CONTROL_NODE
				    ": join the group that owns it");
	if (result == CUDA_ERROR_NO_DEVICE)
		return aq_error_set(
			error, -ENODEV,
			"the NVIDIA driver finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES");
	return aq_driver_fail(error, -ENODEV, result, "starting (check nvidia-smi)");
}

int aq_context_find(const struct atomicq_device_desc *desc, CUcontext *context,
		    struct aq_error *error)
{
	const int err = start_driver(error);
	CUresult result;
	CUdevice device;
	int count = 0;

	if (err)
		return err;
	if (desc->cuda_context) {
		*context = (CUcontext)desc->cuda_context;
		return 0;
	}

	result = aq_driver.cuDeviceGetCount(&count);
	if (!result && desc->cuda_device >= (u32)count)
		return aq_error_set(error, -ENODEV,
				    "there is no GPU %u: CUDA sees %d, counted from 0",
				    desc->cuda_device, count);
	if (!result)
		result = aq_driver.cuDeviceGet(&device, desc->cuda_device);
	/* Never released, as in the CUDA runtime: making it anew takes a good part of a second. */
	if (!result)
		result = aq_driver.cuDevicePrimaryCtxRetain(context, device);
	return result ? aq_driver_fail(error, -ENODEV, result, "opening the GPU") : 0;
}

int aq_context_of_stream(cudaStream_t stream, CUcontext *context, struct aq_error *error)
{
	static const struct atomicq_device_desc first_gpu = {};
	CUresult result;
	int err;

	if (__atomic_load_n(&started_in, __ATOMIC_ACQUIRE) &&
	    !aq_driver.cuStreamGetCtx(stream, context))
		return 0;
	err = start_driver(error);
	if (err)
		return err;
	result = aq_driver.cuStreamGetCtx(stream, context);
	if (result == CUDA_ERROR_INVALID_CONTEXT && aq_is_default_stream(stream))
		return aq_context_find(&first_gpu, context, error);
	return result ? aq_driver_fail(error, -EINVAL, result, "looking up the stream") : 0;
}
