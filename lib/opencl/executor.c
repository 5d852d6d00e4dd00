// SPDX-License-Identifier: MIT
/* The plug-in's entry point: opens and closes the opencl executor. */
#include <stdlib.h>

#include "lib/opencl/opencl.h"

extern const struct aq_executor_ops aq_opencl_executor;

static bool has_extension(cl_device_id device, const char *name)
{
	size_t size = 0;
	char *all;
	bool found;

	clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
	all = calloc(size + 1, 1);
	found = all && !clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size, all, NULL) &&
		strstr(all, name);
	free(all);
	return found;
}

static int describe(struct aq_cl *cl, const struct atomicq_device_desc *desc,
		    struct aq_error *error)
{
	const cl_device_fp_config ieee = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
	const char *name = cl->executor.name;

	aq_cl_device_name(cl->device, cl->executor.name, sizeof(cl->executor.name));
	cl->executor.not_a_gpu = !aq_cl_is_gpu(cl->device);
	/* The library would find this out too, but only after the compiler has run. */
	if (desc->needs & ATOMICQ_FEATURE_GPU && cl->executor.not_a_gpu)
		return aq_error_set(error, -EOPNOTSUPP, "%s is not a GPU", name);
	if (!AQ_CL_DEVICE(cl->device, ENDIAN_LITTLE, cl_bool) ||
	    AQ_CL_DEVICE(cl->device, MAX_WORK_GROUP_SIZE, size_t) < AQ_CL_GROUP ||
	    AQ_CL_DEVICE(cl->device, LOCAL_MEM_SIZE, cl_ulong) < 32 << 10)
		return aq_error_set(
			error, -ENODEV,
			"%s must be little-endian, with groups of %d and 32 KiB of local memory",
			name, AQ_CL_GROUP);

	cl->atomics64 = has_extension(cl->device, "cl_khr_int64_base_atomics");
	cl->native = (AQ_CL_DEVICE(cl->device, SINGLE_FP_CONFIG, cl_device_fp_config) & ieee) ==
		     ieee;
	cl->gpu = (struct aq_gpu){
		.multiprocessors = AQ_CL_DEVICE(cl->device, MAX_COMPUTE_UNITS, cl_uint) ?: 1,
		.l2_bytes = AQ_CL_DEVICE(cl->device, GLOBAL_MEM_CACHE_SIZE, cl_ulong),
		.lacks = aq_cl_scatter_lacks,
		.tuning = &aq_default_tuning,
		.scratch = aq_cl_scatter_scratch,
	};
	return 0;
}

static int connect_device(struct aq_cl *cl, cl_context context, struct aq_error *error)
{
	cl_int status;

	if (context)
		status = clRetainContext(context);
	else
		context = clCreateContext(NULL, 1, &cl->device, NULL, NULL, &status);
	if (!status) {
		cl->context = context;
		cl->queue = clCreateCommandQueue(context, cl->device, 0, &status);
	}
	if (!status)
		cl->side = clCreateCommandQueue(context, cl->device, 0, &status);
	return aq_cl_check(error, status, "opening the device");
}

/* Also undoes an open that failed part way. */
static void opencl_close(struct aq_executor *executor)
{
	struct aq_cl *cl = to_cl(executor);

	if (cl->last)
		clReleaseEvent(cl->last);
	aq_cl_set_scratch(cl, 0, NULL);
	aq_cl_free_programs(cl);
	if (cl->side)
		clReleaseCommandQueue(cl->side);
	if (cl->queue)
		clReleaseCommandQueue(cl->queue);
	if (cl->context)
		clReleaseContext(cl->context);
	pthread_mutex_destroy(&cl->lock);
	free(cl->mems);
	free(cl);
}

static int opencl_open(const struct atomicq_device_desc *desc, struct aq_executor **executor,
		       struct aq_error *error)
{
	struct aq_cl *cl = calloc(1, sizeof(*cl));
	AQ_CL_DEFAULT_FENV;
	AQ_BLOCK_SIGNALS; /* a driver starts its threads when it is first used */
	int ret;

	if (!cl)
		return aq_error_set(error, -ENOMEM, "out of memory");
	cl->executor.ops = &aq_opencl_executor;
	pthread_mutex_init(&cl->lock, NULL);

	ret = aq_cl_find_device(desc->opencl_context, desc->opencl_device, &cl->device, error);
	ret = ret ?: describe(cl, desc, error);
	ret = ret ?: connect_device(cl, desc->opencl_context, error);
	ret = ret ?: aq_cl_self_check(cl, error);
	if (ret)
		opencl_close(&cl->executor);
	else
		*executor = &cl->executor;
	return ret;
}

static int opencl_list(u64 n, void **handle, char *name, size_t size, struct aq_error *error)
{
	cl_device_id device;
	AQ_CL_DEFAULT_FENV;
	AQ_BLOCK_SIGNALS;
	int ret = aq_cl_find_device(NULL, n, &device, error);

	if (ret)
		return ret;
	aq_cl_device_name(device, name, size);
	*handle = device;
	return 0;
}

static const char *scatter_lacks(const struct aq_cl *cl, const struct atomicq_pkt_scatter *scatter)
{
	struct atomicq_pkt_op op = scatter->op;

	if (!scatter->index[0].slot || scatter->old.slot)
		return NULL;
	if (op.mode == ATOMICQ_MODE_EXACT && scatter->count * scatter->row > ATOMICQ_MAX_ELEMENTS)
		return "an exact sum of 2^31 elements or more";
	if (!cl->atomics64 && aq_type_size(op.type) == 8 &&
	    (aq_op_commutes(op.op, op.type) ||
	     (aq_op_regroups(op.op) && op.mode == ATOMICQ_MODE_UNORDERED)))
		return "64-bit atomics (cl_khr_int64_base_atomics)";
	return NULL;
}

static const char *opencl_lacks(struct aq_executor *executor, const struct aq_job *job)
{
	const char *lacking = NULL;

	aq_for_each_packet(packet, job) {
		if (!lacking && packet->kind == ATOMICQ_PKT_SCATTER)
			lacking = scatter_lacks(to_cl(executor), (const void *)packet);
	}
	return lacking;
}

static u64 opencl_scratch_size(struct aq_executor *executor)
{
	return to_cl(executor)->scratch_size;
}

const struct aq_executor_ops aq_opencl_executor = {
	.version = AQ_VERSION,
	.strategies = aq_strategy_names,
	.open = opencl_open,
	.close = opencl_close,
	.list = opencl_list,
	.alloc = aq_cl_alloc,
	.free = aq_cl_free,
	.wrap = aq_cl_wrap,
	.adopt = aq_cl_adopt,
	.lacks = opencl_lacks,
	.run = aq_cl_run,
	.scratch_size = opencl_scratch_size,
	.drain = aq_cl_drain,
	.stream_open = aq_cl_stream_open,
	.stream_close = aq_cl_stream_close,
	.stream_reserve = aq_cl_stream_reserve,
	.stream_submit = aq_cl_stream_submit,
	.stream_job_wait = aq_cl_job_wait,
	.stream_job_free = aq_cl_stream_job_free,
};
