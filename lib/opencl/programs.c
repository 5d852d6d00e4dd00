// SPDX-License-Identifier: MIT
/* Builds each file of kernels/ for the device, from the cache if it can, and launches kernels. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/opencl/cache.h"
#include "lib/opencl/opencl.h"

#define OPTIONS "-cl-std=CL1.2 -w"

/* The build makes these. */
#define DECLARE(id, file, name) extern const char aq_cl_source_##file[];
AQ_CL_KERNELS(DECLARE)

#define DESCRIBE(id, file, name) { aq_cl_source_##file, #name },
static const struct {
	const char *source;
	const char *name;
} kernels[] = { AQ_CL_KERNELS(DESCRIBE) };

/* One file, for one form of scatter or for all. */
struct aq_cl_built {
	SLIST_ENTRY(aq_cl_built) link;
	const char *source;
	cl_program program; /* NULL if the form does not compile */
	cl_kernel kernels[AQ_CL_NR_KERNELS];
	char form[];
};

static u64 key_of(const struct aq_cl *cl, const struct aq_cl_built *built)
{
	static const cl_device_info facts[] = { CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION,
						CL_DRIVER_VERSION };
	u64 key = aq_cl_cache_key(aq_cl_cache_key(0, OPTIONS), built->form);

	for (size_t n = 0; n < AQ_COUNT(facts); n++) {
		char text[1024] = "";

		clGetDeviceInfo(cl->device, facts[n], sizeof(text), text, NULL);
		key = aq_cl_cache_key(key, text);
	}
	return aq_cl_cache_key(key, built->source);
}

static cl_program load(struct aq_cl *cl, u64 key)
{
	size_t size;
	unsigned char *binary = aq_cl_cache_load(key, &size);
	cl_program program;

	if (!binary)
		return NULL;
	program = clCreateProgramWithBinary(cl->context, 1, &cl->device, &size,
					    &(const unsigned char *){ binary }, NULL, NULL);
	free(binary);
	if (program && clBuildProgram(program, 1, &cl->device, OPTIONS, NULL, NULL)) {
		clReleaseProgram(program);
		return NULL;
	}
	return program;
}

/* A program has a binary for each device of its context, and only ours is not empty. */
static void store(cl_program program, u64 key)
{
	cl_uint count = AQ_CL_INFO(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES, cl_uint),
		n = 0;
	unsigned char **binaries = calloc(count, sizeof(*binaries));
	size_t *sizes = calloc(count, sizeof(*sizes));

	if (binaries && sizes &&
	    !clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, count * sizeof(*sizes), sizes,
			      NULL)) {
		while (n + 1 < count && !sizes[n])
			n++;
		binaries[n] = sizes[n] ? malloc(sizes[n]) : NULL;
		if (binaries[n] && !clGetProgramInfo(program, CL_PROGRAM_BINARIES,
						     count * sizeof(*binaries), binaries, NULL))
			aq_cl_cache_store(key, binaries[n], sizes[n]);
		free(binaries[n]);
	}
	free(binaries);
	free(sizes);
}

static int explain(struct aq_cl *cl, cl_program program, struct aq_error *error)
{
	size_t size = 0;
	char *log;

	clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
	log = calloc(size + 1, 1);
	if (log)
		clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
	aq_error_set(error, -EIO, "%s cannot compile atomicq's kernels: %s", cl->executor.name,
		     log ?: "");
	free(log);
	return -EIO;
}

static int build(struct aq_cl *cl, struct aq_cl_built *built, struct aq_error *error)
{
	const char *parts[] = { built->form, built->source };
	u64 key = key_of(cl, built);
	cl_int status;
	int ret;

	built->program = load(cl, key);
	if (built->program)
		return 0;
	built->program =
		clCreateProgramWithSource(cl->context, AQ_COUNT(parts), parts, NULL, &status);
	if (status)
		return aq_cl_check(error, status, "making a program");
	if (!clBuildProgram(built->program, 1, &cl->device, OPTIONS, NULL, NULL)) {
		store(built->program, key);
		return 0;
	}
	ret = *built->form ? 0 : explain(cl, built->program, error);
	clReleaseProgram(built->program);
	built->program = NULL;
	return ret;
}

static struct aq_cl_built *find_built(struct aq_cl_launch *launch, const char *source,
				      const char *form)
{
	struct aq_cl_built *built;

	SLIST_FOREACH(built, &launch->cl->built, link)
	{
		if (built->source == source && !strcmp(built->form, form))
			return built;
	}
	built = calloc(1, sizeof(*built) + strlen(form) + 1);
	if (!built) {
		aq_cl_note(launch, CL_OUT_OF_HOST_MEMORY, "making a program");
		return NULL;
	}
	built->source = source;
	memcpy(built->form, form, strlen(form));
	launch->ret = build(launch->cl, built, launch->error);
	if (launch->ret) {
		free(built);
		return NULL;
	}
	SLIST_INSERT_HEAD(&launch->cl->built, built, link);
	return built;
}

void aq_cl_call(struct aq_cl_launch *launch, const struct aq_cl_call *call)
{
	size_t group = call->kernel == AQ_CL_SINGLES ? 1 : AQ_CL_GROUP, all = call->groups * group;
	const char *name = kernels[call->kernel].name;
	cl_int status = CL_SUCCESS;
	struct aq_cl_built *built;
	cl_kernel *kernel;

	if (launch->ret || !all)
		return;
	built = find_built(launch, kernels[call->kernel].source, call->form ?: "");
	if (built && !built->program)
		built = find_built(launch, built->source, "");
	if (!built)
		return;
	kernel = &built->kernels[call->kernel];
	if (!*kernel)
		*kernel = clCreateKernel(built->program, name, &status);

	status = status ?: clSetKernelArg(*kernel, 0, call->args_size, call->args);
	for (u32 n = 0; n < call->nr_mems; n++)
		status = status ?: clSetKernelArg(*kernel, 1 + n, sizeof(cl_mem), &call->mems[n]);
	status = status ?:
			  clEnqueueNDRangeKernel(launch->queue, *kernel, 1, NULL, &all, &group, 0,
						 NULL, NULL);
	if (status)
		launch->ret = aq_error_set(launch->error, -EIO,
					   "OpenCL failed with error %d while launching %s", status,
					   name);
}

void aq_cl_free_programs(struct aq_cl *cl)
{
	struct aq_cl_built *built;

	while ((built = SLIST_FIRST(&cl->built))) {
		SLIST_REMOVE_HEAD(&cl->built, link);
		for (size_t n = 0; n < AQ_CL_NR_KERNELS; n++) {
			if (built->kernels[n])
				clReleaseKernel(built->kernels[n]);
		}
		if (built->program)
			clReleaseProgram(built->program);
		free(built);
	}
}
