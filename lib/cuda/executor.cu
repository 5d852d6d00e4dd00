// SPDX-License-Identifier: MIT
/* The plug-in's entry point: opens and closes the cuda executor. */
#include <stdlib.h>

#include "ticket.cuh"
#include "wait.cuh"

extern "C" const struct aq_executor_ops aq_cuda_executor;

static int attribute(const struct aq_cuda *cuda, cudaDeviceAttr which)
{
	int value = 0;

	cudaDeviceGetAttribute(&value, which, cuda->device);
	return value;
}

static int describe_gpu(struct aq_cuda *cuda, struct aq_error *error)
{
	const char *portable = getenv("ATOMICQ_CUDA_PORTABLE");
	CUresult result = aq_driver.cuCtxGetDevice(&cuda->device);
	cudaError_t status;
	int architecture;

	if (!result)
		result = aq_driver.cuDeviceGetName(cuda->name, sizeof(cuda->name), cuda->device);
	if (!result)
		result = aq_driver.cuDeviceTotalMem(&cuda->total_memory, cuda->device);
	if (result)
		return aq_driver_fail(error, -ENODEV, result, "asking about the GPU");

	status = aq_resident_load(&architecture);
	if (status)
		return aq_error_set(
			error, -ENODEV,
			"the plug-in has no code that %s can run (%s): rebuild it with CUDA_ARCH=%d%d",
			cuda->name, cudaGetErrorString(status),
			attribute(cuda, cudaDevAttrComputeCapabilityMajor),
			attribute(cuda, cudaDevAttrComputeCapabilityMinor));

	cuda->gpu.sms = attribute(cuda, cudaDevAttrMultiProcessorCount);
	cuda->gpu.l2_bytes = attribute(cuda, cudaDevAttrL2CacheSize);
	cuda->gpu.sm90 = architecture >= 90 && !(portable && !strcmp(portable, "1"));
	return aq_cuda_check(error, cudaGetLastError(), "asking about the GPU");
}

static int set_up(struct aq_cuda *cuda, struct aq_error *error)
{
	int err = describe_gpu(cuda, error);
	cudaError_t status;

	if (err)
		return err;
	status = cudaStreamCreateWithFlags(&cuda->stream, cudaStreamNonBlocking);
	if (!status)
		status = cudaStreamCreateWithFlags(&cuda->zeroing, cudaStreamNonBlocking);
	if (!status)
		status = cudaEventCreateWithFlags(&cuda->turn, cudaEventDisableTiming);
	if (status)
		return aq_cuda_check(error, status, "making streams");

	cuda->bulk.gpu = &cuda->gpu;
	cuda->courier.context = cuda->context;
	cuda->courier.stream = cuda->stream;
	err = aq_memory_get_zeroed(cuda, sizeof(*cuda->ledger), true, (void **)&cuda->ledger,
				   error);
	if (err)
		return err;
	return aq_memory_get_zeroed(cuda, sizeof(*cuda->courier.mailbox), false,
				    (void **)&cuda->courier.mailbox, error);
}

/* Also undoes a set_up() that failed part way. */
static int tear_down(struct aq_cuda *cuda)
{
	aq_courier_dismiss(&cuda->courier);
	for (cudaStream_t stream : { cuda->stream, cuda->zeroing }) {
		if (stream) {
			aq_wait_stream(stream);
			cudaStreamDestroy(stream);
		}
	}
	if (cuda->turn)
		cudaEventDestroy(cuda->turn);
	aq_memory_put(cuda->scratch.memory, true);
	aq_memory_put(cuda->ledger, true);
	aq_memory_put(cuda->parcel.memory, false);
	aq_memory_put(cuda->courier.mailbox, false);
	return 0;
}

static void cuda_close(struct aq_executor *executor)
{
	struct aq_cuda *cuda = to_cuda(executor);

	aq_in_context(cuda->context, nullptr, [&] { return tear_down(cuda); });
	delete cuda;
}

static int cuda_open(const struct atomicq_device_desc *desc, struct aq_executor **executor,
		     struct aq_error *error)
{
	struct aq_cuda *cuda;
	CUcontext context;
	int err = aq_context_find(desc, &context, error);

	if (err)
		return err;
	cuda = new (std::nothrow) aq_cuda();
	if (!cuda)
		return aq_error_set(error, -ENOMEM, "out of memory");
	cuda->ops = &aq_cuda_executor;
	cuda->context = context;

	err = aq_in_context(context, error, [&] { return set_up(cuda, error); });
	if (err)
		cuda_close(cuda);
	else
		*executor = cuda;
	return err;
}

static u64 cuda_scratch_size(struct aq_executor *executor)
{
	return to_cuda(executor)->scratch_held;
}

#define NAME(id, name) name,
static const char *const strategies[] = { AQ_SCATTER_STRATEGIES(NAME) AQ_JOB_STRATEGIES(NAME)
						  NULL };
static_assert(AQ_COUNT(strategies) - 1 <= 64, "each strategy is a bit of a u64");

extern "C" const struct aq_executor_ops aq_cuda_executor = {
	.version = AQ_VERSION,
	.strategies = strategies,
	.open = cuda_open,
	.close = cuda_close,
	.alloc = aq_cuda_alloc,
	.free = aq_cuda_free,
	.wrap = aq_cuda_wrap,
	.pin = aq_cuda_pin,
	.unpin = aq_cuda_unpin,
	.run = aq_cuda_run,
	.scratch_size = cuda_scratch_size,
	.drain = aq_cuda_drain,
	.stream_open = aq_cuda_stream_open,
	.stream_close = aq_cuda_stream_close,
	.stream_reserve = aq_cuda_stream_reserve,
	.stream_submit = aq_cuda_stream_submit,
	.stream_job_wait = aq_ticket_wait,
	.stream_job_free = aq_ticket_free,
};
