// SPDX-License-Identifier: MIT
/* OpenCL C 1.2's atomics and builtins, each on a work-item's own element. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bare_opencl.h"
#include "tools/record/recorder.h"

#define GROUP 32

/* clang-format off */
/*
 * X(op, type, C type, the extension that it needs, where the element is, expression)
 *
 * The expression is in the element's address p or its value m, and the operands v and w.
 */
#define ALWAYS "__OPENCL_VERSION__"
#define BASE64 "cl_khr_int64_base_atomics"
#define MORE64 "cl_khr_int64_extended_atomics"
#define FP64 "cl_khr_fp64"

#define INTEGER_ATOMICS(X, space, type, ctype, prefix, base, more)		\
	X(EXCHANGE, type, ctype, base, space, prefix "_xchg(p, v)")		\
	X(CMPSWAP,  type, ctype, base, space, prefix "_cmpxchg(p, v, w)")	\
	X(ADD,      type, ctype, base, space, prefix "_add(p, v)")		\
	X(SUB,      type, ctype, base, space, prefix "_sub(p, v)")		\
	X(MIN,      type, ctype, more, space, prefix "_min(p, v)")		\
	X(MAX,      type, ctype, more, space, prefix "_max(p, v)")		\
	X(AND,      type, ctype, more, space, prefix "_and(p, v)")		\
	X(OR,       type, ctype, more, space, prefix "_or(p, v)")		\
	X(XOR,      type, ctype, more, space, prefix "_xor(p, v)")

#define ATOMICS(X, space)							\
	INTEGER_ATOMICS(X, space, U32, uint,  "atomic", ALWAYS, ALWAYS)		\
	INTEGER_ATOMICS(X, space, I32, int,   "atomic", ALWAYS, ALWAYS)		\
	INTEGER_ATOMICS(X, space, U64, ulong, "atom", BASE64, MORE64)		\
	INTEGER_ATOMICS(X, space, I64, long,  "atom", BASE64, MORE64)		\
	X(EXCHANGE, F32, float, ALWAYS, space, "atomic_xchg(p, v)")

#define INTEGERS(X, bits, ctype)						\
	X(MUL_HI,   I##bits, ctype,    ALWAYS, private, "mul_hi(m, v)")		\
	X(MUL_HI,   U##bits, u##ctype, ALWAYS, private, "mul_hi(m, v)")		\
	X(SUB_SAT,  U##bits, u##ctype, ALWAYS, private, "sub_sat(m, v)")	\
	X(POPCOUNT, U##bits, u##ctype, ALWAYS, private, "popcount(v)")		\
	X(FIRSTBIT, U##bits, u##ctype, ALWAYS, private, "clz(v)")

#define FLOATS(X, type, ctype, needs)				\
	X(ADD, type, ctype, needs, private, "m + v")		\
	X(SUB, type, ctype, needs, private, "m - v")		\
	X(MUL, type, ctype, needs, private, "m * v")		\
	X(MIN, type, ctype, needs, private, "fmin(m, v)")	\
	X(MAX, type, ctype, needs, private, "fmax(m, v)")

#define INSTRUCTIONS(X)							\
	ATOMICS(X, global) ATOMICS(X, local)				\
	INTEGERS(X, 8, char) INTEGERS(X, 16, short)			\
	INTEGERS(X, 32, int) INTEGERS(X, 64, long)			\
	X(MUL24, U32, uint, ALWAYS, private, "mul24(m, v)")		\
	X(MUL24, I32, int,  ALWAYS, private, "mul24(m, v)")		\
	X(MAD24, U32, uint, ALWAYS, private, "mad24(v, w, m)")		\
	X(MAD24, I32, int,  ALWAYS, private, "mad24(v, w, m)")		\
	FLOATS(X, F32, float, ALWAYS) FLOATS(X, F64, double, FP64)

#define DESCRIBE(op, type, ctype, needs, space, text) \
	{ text " on " #space " " #ctype, ATOMICQ_OP_##op, ATOMICQ_##type },
#define ENABLE(name) "#ifdef " name "\n#pragma OPENCL EXTENSION " name " : enable\n#endif\n"
#define TRY(op, type, ctype, needs, space, text) \
	"number++;\n#ifdef " needs "\nTRY(" #ctype ", IN_" #space ", " text ")\n#endif\n"

/* A sample is six fields of 16 bytes. */
static const char source[] =
	ENABLE(BASE64) ENABLE(MORE64) ENABLE(FP64)
	"#define FIELD(T, n) (*(volatile __global T *)(sample + 16 * n))\n"
	"#define IN_private(T, text) FIELD(T, 4) = m; FIELD(T, 3) = text;\n"
	"#define IN_global(T, text) "
	"	volatile __global T *p = &FIELD(T, 3); *p = m; FIELD(T, 4) = text;\n"
	"#define IN_local(T, text) "
	"	volatile __local T *p = (__local T *)&elements[get_local_id(0)]; "
	"	*p = m; FIELD(T, 4) = text; FIELD(T, 3) = *p;\n"
	"#define TRY(T, in, text) if (number == instruction) { "
	"	T m = FIELD(T, 0), v = FIELD(T, 1), w = FIELD(T, 2); in(T, text) FIELD(int, 5) = 1; }\n"
	"__kernel void run(int instruction, __global uchar *samples, uint count, "
	"		   __local ulong *elements) {\n"
	"__global uchar *sample = samples + get_global_id(0) * 96;\n"
	"int number = -1;\n"
	"if (get_global_id(0) >= count) return;\n"
	INSTRUCTIONS(TRY)
	"}\n";
/* clang-format on */

_Static_assert(sizeof(struct sample) == 96, "the kernel knows a sample's layout");

static const struct instruction instructions[] = { INSTRUCTIONS(DESCRIBE){} };
static struct bare bare;
static cl_kernel kernel;

static const char *open_device(uintptr_t device, char *name, size_t size)
{
	cl_device_id id = (cl_device_id)device; /* NOLINT(performance-no-int-to-ptr) */
	char driver[128] = "";

	clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof(driver), driver, NULL);
	snprintf(name + strlen(name), size - strlen(name), ", OpenCL driver %s", driver);
	return bare_open(&bare, id) ?: bare_build(&bare, source, "-w", &kernel);
}

static const char *run(unsigned int instruction, struct sample *samples, size_t count)
{
	size_t size = count * sizeof(*samples), group = GROUP, all = (count / GROUP + 1) * GROUP;
	cl_int status;
	cl_mem copy = clCreateBuffer(bare.context, CL_MEM_COPY_HOST_PTR, size, samples, &status);

	if (status)
		return bare_problem(status);
	status = clSetKernelArg(kernel, 0, sizeof(cl_int), &instruction);
	status = status ?: clSetKernelArg(kernel, 1, sizeof(cl_mem), &copy);
	status = status ?: clSetKernelArg(kernel, 2, sizeof(cl_uint), &(cl_uint){ count });
	status = status ?: clSetKernelArg(kernel, 3, GROUP * sizeof(cl_ulong), NULL);
	status = status ?:
			  clEnqueueNDRangeKernel(bare.queue, kernel, 1, NULL, &all, &group, 0, NULL,
						 NULL);
	status = status ?:
			  clEnqueueReadBuffer(bare.queue, copy, CL_TRUE, 0, size, samples, 0, NULL,
					      NULL);
	clReleaseMemObject(copy);
	return bare_problem(status);
}

const struct recorder atomicq_recorder = { instructions, open_device, run };
