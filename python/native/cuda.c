// SPDX-License-Identifier: MIT
/* The few calls of CUDA's driver that the one-shot scatter leaves to its caller. */
#include "native.h"

#include <dlfcn.h>

#define MAX_GPUS 256
#define OUT_OF_MEMORY 2
#define HOST_ALLOC_PORTABLE_AND_MAPPED 3
#define CAPTURE_MODE_RELAXED 2

/* Declared here, so that the module builds with no CUDA toolkit. */
#define DRIVER_CALLS(X)                                         \
	X(cuInit, unsigned int flags)                           \
	X(cuGetErrorString, int error, const char **text)       \
	X(cuDeviceGet, int *device, int number)                 \
	X(cuDevicePrimaryCtxRetain, void **context, int device) \
	X(cuCtxGetCurrent, void **context)                      \
	X(cuCtxPushCurrent_v2, void *context)                   \
	X(cuCtxPopCurrent_v2, void **context)                   \
	X(cuStreamIsCapturing, void *stream, int *status)       \
	X(cuStreamSynchronize, void *stream)                    \
	X(cuThreadExchangeStreamCaptureMode, int *mode)         \
	X(cuMemAlloc_v2, void **memory, size_t size)            \
	X(cuMemFree_v2, void *memory)                           \
	X(cuMemHostAlloc, void **memory, size_t size, unsigned int flags)

#define DECLARE(call, ...) static int (*(call))(__VA_ARGS__);
DRIVER_CALLS(DECLARE)

static int check_cuda(int result)
{
	const char *text = NULL;

	if (!result)
		return 0;
	if (result == OUT_OF_MEMORY)
		return fail(MemoryError, "the GPU has no room for the scatter's scratch");
	cuGetErrorString(result, &text);
	return raise_error(EIO, "CUDA: ", text ?: "unknown error");
}

static int open_gpu(int gpu, void **context)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	int device;

#define RESOLVE(call, ...) &&((call) = dlsym(driver, #call))
	if (!(driver DRIVER_CALLS(RESOLVE)))
		return raise_error(ENODEV, "CUDA: ", dlerror());
	if (check_cuda(cuInit(0)) || check_cuda(cuDeviceGet(&device, gpu)))
		return -1;
	return check_cuda(cuDevicePrimaryCtxRetain(context, device));
}

/* A default stream belongs to whichever context is current, which need not be the arrays'. */
int cuda_enter(int gpu)
{
	static void *contexts[MAX_GPUS];
	void *current;

	if (gpu < 0 || gpu >= MAX_GPUS)
		return raise_error(ENODEV, "CUDA: ", "there is no such GPU");
	if (!contexts[gpu] && open_gpu(gpu, &contexts[gpu]))
		return -1;
	if (!cuCtxGetCurrent(&current) && current == contexts[gpu])
		return 0;
	return check_cuda(cuCtxPushCurrent_v2(contexts[gpu])) ?: 1;
}

void cuda_leave(void)
{
	void *context;

	cuCtxPopCurrent_v2(&context);
}

bool cuda_is_capturing(void *stream)
{
	int status;

	return !cuStreamIsCapturing(stream, &status) && status;
}

int cuda_wait(void *stream)
{
	PyThreadState *thread = PyEval_SaveThread();
	const int result = cuStreamSynchronize(stream);

	PyEval_RestoreThread(thread);
	return check_cuda(result);
}

int cuda_alloc(size_t size, void **memory)
{
	return check_cuda(cuMemAlloc_v2(memory, size));
}

void cuda_free(void *memory)
{
	cuMemFree_v2(memory);
}

/* It is never freed, so it is safe to allocate while a graph is being captured. */
int cuda_alloc_pinned(size_t size, void **memory)
{
	int mode = CAPTURE_MODE_RELAXED, result;

	cuThreadExchangeStreamCaptureMode(&mode);
	result = cuMemHostAlloc(memory, size, HOST_ALLOC_PORTABLE_AND_MAPPED);
	cuThreadExchangeStreamCaptureMode(&mode);
	if (!result)
		memset(*memory, 0, size);
	return check_cuda(result);
}
