// SPDX-License-Identifier: MIT
/* The plug-in's entry point: opens and closes the cuda executor, and runs a job on it. */
#include "executor.cuh"

extern "C" const struct aq_executor_ops aq_cuda_executor;

static int set_up(struct aq_cuda *cuda, struct aq_error *error)
{
	CUresult result = aq_driver.cuCtxGetDevice(&cuda->device);
	cudaError_t status;
	int err;

	if (!result)
		result = aq_driver.cuDeviceGetName(cuda->name, sizeof(cuda->name), cuda->device);
	if (!result)
		result = aq_driver.cuDeviceTotalMem(&cuda->total_memory, cuda->device);
	if (result)
		return aq_driver_fail(error, -ENODEV, result, "asking about the GPU");
	err = aq_cuda_describe(&cuda->gpu, cuda->device, error);
	if (err)
		return err;

	status = cudaStreamCreateWithFlags(&cuda->handle, cudaStreamNonBlocking);
	if (!status)
		status = cudaStreamCreateWithFlags(&cuda->zeroing, cudaStreamNonBlocking);
	if (!status)
		status = cudaEventCreateWithFlags(&cuda->last_job, cudaEventDisableTiming);
	if (status)
		return aq_cuda_check(error, status, "making streams");
	err = aq_cuda_stream_open(cuda, cuda->handle, &cuda->own_stream, error);
	if (err)
		return err;

	cuda->resident.tuning = cuda->gpu.tuning;
	cuda->resident.context = cuda->context;
	cuda->resident.stream = cuda->handle;
	return aq_resident_open(&cuda->resident, cuda->device, error);
}

/* Also undoes a set_up() that failed part way. */
static int tear_down(struct aq_cuda *cuda)
{
	aq_resident_close(&cuda->resident);
	if (cuda->own_stream)
		aq_cuda_stream_close(cuda->own_stream);
	for (cudaStream_t stream : { cuda->handle, cuda->zeroing }) {
		if (stream)
			cudaStreamDestroy(stream);
	}
	if (cuda->last_job)
		cudaEventDestroy(cuda->last_job);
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

/* Through the resident kernel if the job is small, else as launches. */
static int cuda_run(struct aq_executor *executor, const struct aq_job *job,
		    struct aq_results *results, struct aq_error *error)
{
	struct aq_cuda *cuda = to_cuda(executor);
	int ret = cuda->last_stream ? aq_cuda_drain(executor, error) : 0;

	if (ret)
		return ret;
	cuda->last_stream = nullptr;
	if (cuda->resident.allocated && cuda->resident.allocated.exchange(false))
		aq_resident_dismiss(&cuda->resident);
	ret = aq_resident_run(&cuda->resident, job, results, error);
	return ret > 0 ? aq_cuda_stream_run(cuda->own_stream, job, results, error) : ret;
}

extern "C" const struct aq_executor_ops aq_cuda_executor = {
	.version = AQ_VERSION,
	.strategies = aq_strategy_names,
	.open = cuda_open,
	.close = cuda_close,
	.alloc = aq_cuda_alloc,
	.free = aq_cuda_free,
	.wrap = aq_cuda_wrap,
	.pin = aq_cuda_pin,
	.unpin = aq_cuda_unpin,
	.run = cuda_run,
	.run_raw = aq_cuda_run_raw,
	.scratch_size = cuda_scratch_size,
	.drain = aq_cuda_drain,
	.stream_open = aq_cuda_stream_open,
	.stream_close = aq_cuda_stream_close,
	.stream_reserve = aq_cuda_stream_reserve,
	.stream_submit = aq_cuda_stream_submit,
	.stream_job_wait = aq_cuda_stream_job_wait,
	.stream_job_free = aq_cuda_stream_job_free,
};
