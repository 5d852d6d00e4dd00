// SPDX-License-Identifier: MIT
/* Plain OpenCL: a work-item for each element, and the nearest thing to an atomic for it. */
#include <stdio.h>

#include "tools/bench/peer.h"
#include "tools/bare_opencl.h"

#define GROUP 256

static const char source[] =
	"void add_u32(__global uint *p, uint v) { atomic_add(p, v); }\n"
	"void max_i32(__global uint *p, uint v) { atomic_max((__global int *)p, (int)v); }\n"
	"void add_f32(volatile __global uint *p, uint v) {\n"
	"	uint seen = *p, m;\n"
	"	do {\n"
	"		m = seen;\n"
	"		seen = atomic_cmpxchg(p, m, as_uint(as_float(m) + as_float(v)));\n"
	"	} while (seen != m);\n"
	"}\n"
	/* Negative floats are in the reverse order of their bits. It ignores NaNs. */
	"void max_f32(__global uint *p, uint v) {\n"
	"	if ((int)v >= 0) max_i32(p, v); else atomic_min(p, v);\n"
	"}\n"
	"__kernel void run(__global uint *target, __global const INDEX *index,\n"
	"		   __global const uint *operand, ulong count) {\n"
	"	size_t i = get_global_id(0);\n"
	"	if (i < count) APPLY(target + index[i], operand[i]);\n"
	"}\n";

static struct {
	enum atomicq_op op;
	enum atomicq_type type;
	const char *function;
	cl_kernel kernels[2]; /* for narrow and wide indices */
} works[] = {
	{ ATOMICQ_OP_ADD, ATOMICQ_U32, "add_u32" },
	{ ATOMICQ_OP_ADD, ATOMICQ_F32, "add_f32" },
	{ ATOMICQ_OP_MAX, ATOMICQ_I32, "max_i32" },
	{ ATOMICQ_OP_MAX, ATOMICQ_F32, "max_f32" },
};

static struct bare bare;
static const char *problem;

static int outcome(const char *message)
{
	problem = message;
	return message ? -1 : 0;
}

static int launch(cl_kernel kernel, const struct peer_scatter *s)
{
	size_t group = GROUP, all = (s->count + GROUP - 1) / GROUP * GROUP;
	cl_int status = clSetKernelArg(kernel, 0, sizeof(cl_mem), &s->target);

	status = status ?: clSetKernelArg(kernel, 1, sizeof(cl_mem), &s->index);
	status = status ?: clSetKernelArg(kernel, 2, sizeof(cl_mem), &s->operand[0]);
	status = status ?: clSetKernelArg(kernel, 3, sizeof(cl_ulong), &s->count);
	status = status ?:
			  clEnqueueNDRangeKernel(bare.queue, kernel, 1, NULL, &all, &group, 0, NULL,
						 NULL);
	return outcome(bare_problem(status ?: clFinish(bare.queue)));
}

static int scatter(const struct peer_scatter *s)
{
	for (size_t n = 0; n < sizeof(works) / sizeof(*works) && s->row == 1 && !s->old; n++) {
		cl_kernel *kernel = &works[n].kernels[s->index_size == 8];
		char options[64];

		if (works[n].op != s->op || works[n].type != s->type)
			continue;
		snprintf(options, sizeof(options), "-DAPPLY=%s -DINDEX=%s", works[n].function,
			 s->index_size == 8 ? "ulong" : "uint");
		if (!*kernel && outcome(bare_build(&bare, source, options, kernel)))
			return -1;
		return launch(*kernel, s);
	}
	return 1;
}

static const char *error(void)
{
	return problem;
}

static int open_device(void *device, void **context)
{
	int ret = outcome(bare_open(&bare, device));

	*context = bare.context;
	return ret;
}

static int alloc(void **memory, size_t size)
{
	cl_int status;

	*memory = clCreateBuffer(bare.context, CL_MEM_READ_WRITE, size, NULL, &status);
	return outcome(bare_problem(status));
}

static int release(void *memory)
{
	return outcome(bare_problem(clReleaseMemObject(memory)));
}

const struct peer_opencl atomicq_bench_peer = { scatter, error, open_device, alloc, release };
