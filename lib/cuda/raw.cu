// SPDX-License-Identifier: MIT
/* The one-shot scatter: one plan and its launches, with no executor open. */
#include <map>

#include "executor.cuh"
#include "lib/cuda/scatter/scatter.cuh"

/* Asking CUDA takes longer than a launch, so the answers are kept. They never change. */
static int describe_once(const struct aq_cuda_gpu **gpu, struct aq_error *error)
{
	/* Never destroyed, since another thread may be in a call at exit. */
	static auto &known = *new std::map<CUdevice, aq_cuda_gpu>;
	static std::mutex lock;
	const std::lock_guard<std::mutex> guard(lock);
	CUdevice device;
	const CUresult result = aq_driver.cuCtxGetDevice(&device);

	if (result)
		return aq_driver_fail(error, -ENODEV, result, "asking about the GPU");

	auto found = known.find(device);

	if (found == known.end()) {
		struct aq_cuda_gpu described;
		const int err = aq_cuda_describe(&described, device, error);

		if (err)
			return err;
		found = known.emplace(device, described).first;
	}
	*gpu = &found->second;
	return 0;
}

static int run(struct aq_raw_call *call, const struct aq_command *command, struct aq_error *error)
{
	struct aq_launch launch = { .stream = (cudaStream_t)call->stream,
				    .scratch = call->scratch };
	const int err = describe_once(&launch.gpu, error);
	struct aq_scatter_plan plan;
	cudaError_t status;

	if (err || !command->scatter.count)
		return err;
	aq_plan_scatter(&plan, launch.gpu, command);
	call->needed = plan.scratch;
	if (!call->scratch || call->scratch_size < call->needed)
		return 0;

	/* Asking takes time, and only a strategy of several launches cares. They all need scratch. */
	status = plan.scratch ? aq_is_capturing(launch.stream, &launch.captured) : cudaSuccess;
	if (!status)
		status = aq_scatter_launch(launch, &plan, { aq_address(call->bad) });
	return aq_cuda_check(error, status, "launching a scatter");
}

int aq_cuda_run_raw(struct aq_raw_call *call, struct aq_error *error)
{
	struct aq_command command;
	CUcontext context;

	aq_command_decode(&command, (const struct atomicq_pkt_header *)call->job->packets,
			  call->job->slots);
	if (command.op.scope == ATOMICQ_SCOPE_SYSTEM)
		return aq_error_set(error, -EOPNOTSUPP, "system scope needs the cpu backend");

	const int err = aq_context_of_stream((cudaStream_t)call->stream, &context, error);

	return err ? err :
		     aq_in_context(context, error, [&] { return run(call, &command, error); });
}
