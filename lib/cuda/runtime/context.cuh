/* SPDX-License-Identifier: MIT */
/* The CUDA driver, the context that an executor works in, and their errors. */
#ifndef AQ_CUDA_RUNTIME_CONTEXT_CUH
#define AQ_CUDA_RUNTIME_CONTEXT_CUH

#include <new>

#include <cuda.h>
#include <cuda_runtime.h>

#include "lib/base/error.h"

/* The calls that the CUDA runtime has no counterpart for. */
#define AQ_DRIVER_CALLS(X)          \
	X(cuCtxGetDevice)           \
	X(cuCtxPopCurrent)          \
	X(cuCtxPushCurrent)         \
	X(cuDeviceGet)              \
	X(cuDeviceGetCount)         \
	X(cuDeviceGetName)          \
	X(cuDevicePrimaryCtxRetain) \
	X(cuDeviceTotalMem)         \
	X(cuDriverGetVersion)       \
	X(cuGetErrorString)         \
	X(cuInit)                   \
	X(cuMemGetAddressRange)     \
	X(cuPointerGetAttribute)    \
	X(cuPointerGetAttributes)   \
	X(cuStreamGetCtx)

struct aq_driver {
#define AQ_DECLARE(name) decltype(&::name) name;
	AQ_DRIVER_CALLS(AQ_DECLARE)
#undef AQ_DECLARE
};

/* Filled in once one of the next two has succeeded. */
extern struct aq_driver aq_driver;

int aq_context_find(const struct atomicq_device_desc *desc, CUcontext *context,
		    struct aq_error *error);
/* The context of a caller's stream. A default stream's is the thread's, or else GPU 0's. */
int aq_context_of_stream(cudaStream_t stream, CUcontext *context, struct aq_error *error);

/* Writes a message, unless @error is NULL, and returns @code. */
int aq_driver_fail(struct aq_error *error, int code, CUresult result, const char *doing);

/* 0, or -EIO and a message that says what the executor was @doing. */
int aq_cuda_check(struct aq_error *error, cudaError_t status, const char *doing);

static inline bool aq_is_default_stream(cudaStream_t stream)
{
	return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

static inline cudaError_t aq_is_capturing(cudaStream_t stream, bool *capturing)
{
	cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
	const cudaError_t status = cudaStreamIsCapturing(stream, &capture);

	*capturing = capture != cudaStreamCaptureStatusNone;
	return status;
}

/*
 * Calls @work with @context current, and restores the thread's own. Our calls
 * must not break a graph capture that the caller has under way, so they are
 * made in relaxed mode.
 */
template <typename Work>
static int aq_in_context(CUcontext context, struct aq_error *error, Work work)
{
	cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
	const CUresult result = aq_driver.cuCtxPushCurrent(context);
	int err;

	if (result)
		return aq_driver_fail(error, -EIO, result, "entering the CUDA context");
	cudaThreadExchangeStreamCaptureMode(&mode);
	/* An error that was already reported must not be blamed on the next launch. */
	cudaGetLastError();
	try {
		err = work();
	} catch (const std::bad_alloc &) {
		err = aq_error_set(error, -ENOMEM, "out of memory");
	}
	cudaThreadExchangeStreamCaptureMode(&mode);
	aq_driver.cuCtxPopCurrent(&context);
	return err;
}

#endif /* AQ_CUDA_RUNTIME_CONTEXT_CUH */
