// SPDX-License-Identifier: MIT
/* PTX instructions, each on a thread's own element. */
#include <stdio.h>

#include "tools/record/recorder.h"

/* clang-format off */
/*
 * X(op, type, register, where the element is, oldest architecture, name, PTX)
 *
 * In the PTX, %0 is the result, %2 the element's address, and %3 to %5 are m, v and w. The
 * upper halves of the result, v and w are %1, %6 and %7.
 */
#define ATOM(X, op, type, reg, space, arch, what, operands) \
	X(op, type, reg, space, arch, "atom." #space "." what, "atom." #space "." what operands)
#define ONE " %0, [%2], %4;"
#define TWO " %0, [%2], %4, %5;"
#define PAIR " {%0, %1}, [%2], {%4, %4};"
/* It returns nothing, so m stands in for its old value. */
#define RED(X, op, type, reg, bits, arch, what)			\
	X(op, type, reg, global, arch, "red.global." what,	\
	  "red.global." what " [%2], %4; mov.b" #bits " %0, %3;")
#define WIDE(X, op, space, what, operands)						\
	X(op, B128, l, space, 900, "atom." #space "." what,				\
	  "{ .reg .b128 r, v, w; mov.b128 v, {%4, %6}; mov.b128 w, {%5, %7}; "		\
	  "atom." #space "." what " r, [%2], " operands "; mov.b128 {%0, %1}, r; }")
#define ALU(X, op, type, reg, arch, what) X(op, type, reg, none, arch, what, what " %0, %3, %4;")
/* These yield 32 bits, whatever they count. */
#define COUNT(X, op, name, before, after)							\
	X(op, U32, r, none, 0, name "32", "{ .reg .b32 x; " before "32 x, %4; " after "32 %0, x; }")	\
	X(op, U64, l, none, 0, name "64", "{ .reg .b64 x; .reg .s32 n; " before "64 x, %4; "	\
	  after "64 n, x; cvt.s64.s32 %0, n; }")

#define INTEGER_ATOMICS(X, space, reg, bits)			\
	ATOM(X, EXCHANGE, U##bits, reg, space, 0, "exch.b" #bits, ONE)	\
	ATOM(X, EXCHANGE, F##bits, reg, space, 0, "exch.b" #bits, ONE)	\
	ATOM(X, CMPSWAP,  U##bits, reg, space, 0, "cas.b" #bits, TWO)	\
	ATOM(X, CMPSWAP,  F##bits, reg, space, 0, "cas.b" #bits, TWO)	\
	ATOM(X, ADD,      U##bits, reg, space, 0, "add.u" #bits, ONE)	\
	ATOM(X, MIN,      U##bits, reg, space, 0, "min.u" #bits, ONE)	\
	ATOM(X, MIN,      I##bits, reg, space, 0, "min.s" #bits, ONE)	\
	ATOM(X, MAX,      U##bits, reg, space, 0, "max.u" #bits, ONE)	\
	ATOM(X, MAX,      I##bits, reg, space, 0, "max.s" #bits, ONE)	\
	ATOM(X, AND,      U##bits, reg, space, 0, "and.b" #bits, ONE)	\
	ATOM(X, OR,       U##bits, reg, space, 0, "or.b" #bits, ONE)	\
	ATOM(X, XOR,      U##bits, reg, space, 0, "xor.b" #bits, ONE)

#define ATOMICS(X, space)						\
	INTEGER_ATOMICS(X, space, r, 32)				\
	INTEGER_ATOMICS(X, space, l, 64)				\
	WIDE(X, EXCHANGE, space, "exch.b128", "v")			\
	WIDE(X, CMPSWAP, space, "cas.b128", "v, w")			\
	ATOM(X, CMPSWAP,  U16,  h, space, 0, "cas.b16", TWO)		\
	ATOM(X, ADD,      I32,  r, space, 0, "add.s32", ONE)		\
	ATOM(X, INC_WRAP, U32,  r, space, 0, "inc.u32", ONE)		\
	ATOM(X, DEC_WRAP, U32,  r, space, 0, "dec.u32", ONE)		\
	ATOM(X, ADD,      F64,  l, space, 0, "add.f64", ONE)		\
	ATOM(X, ADD,      F16,  h, space, 0, "add.noftz.f16", ONE)	\
	ATOM(X, ADD,      BF16, h, space, 900, "add.noftz.bf16", ONE)	\
	ATOM(X, ADD,      F16,  r, space, 0, "add.noftz.f16x2", ONE)	\
	ATOM(X, ADD,      BF16, r, space, 900, "add.noftz.bf16x2", ONE)

#define HALF_PAIRS(X, type, name)					\
	ATOM(X, ADD, type, h, global, 900, "add.noftz.v2." name, PAIR)	\
	ATOM(X, MIN, type, h, global, 900, "min.noftz.v2." name, PAIR)	\
	ATOM(X, MAX, type, h, global, 900, "max.noftz.v2." name, PAIR)

#define FLOATS(X, type, reg, arch, name)		\
	ALU(X, ADD, type, reg, arch, "add.rn." name)	\
	ALU(X, SUB, type, reg, arch, "sub.rn." name)	\
	ALU(X, MUL, type, reg, arch, "mul.rn." name)	\
	ALU(X, MIN, type, reg, arch, "min." name)	\
	ALU(X, MAX, type, reg, arch, "max." name)
#define NAN_WINS(X, type, reg, name)				\
	ALU(X, MINIMUM, type, reg, 800, "min.NaN." name)	\
	ALU(X, MAXIMUM, type, reg, 800, "max.NaN." name)

#define PRODUCTS(X, sign, name)				\
	ALU(X, MUL_HI, sign##16, h, 0, "mul.hi." name "16")	\
	ALU(X, MUL_HI, sign##32, r, 0, "mul.hi." name "32")	\
	ALU(X, MUL_HI, sign##64, l, 0, "mul.hi." name "64")	\
	ALU(X, MUL24,  sign##32, r, 0, "mul24.lo." name "32")	\
	X(MAD24, sign##32, r, none, 0, "mad24.lo." name "32", "mad24.lo." name "32 %0, %4, %5, %3;")

#define INSTRUCTIONS(X)							\
	ATOMICS(X, global)						\
	ATOMICS(X, shared)						\
	ATOM(X, ADD_FTZ, F32, r, global, 0, "add.f32", ONE)		\
	ATOM(X, ADD_FTZ, F32, r, global, 900, "add.v2.f32", PAIR)	\
	ATOM(X, ADD,     F32, r, shared, 0, "add.f32", ONE)		\
	RED(X, ADD_FTZ, F32,  r, 32, 0, "add.f32")			\
	RED(X, ADD,     F64,  l, 64, 0, "add.f64")			\
	RED(X, ADD,     F16,  h, 16, 0, "add.noftz.f16")		\
	RED(X, ADD,     BF16, h, 16, 900, "add.noftz.bf16")		\
	ALU(X, ADD_FTZ, F32, r, 0, "add.rn.ftz.f32")			\
	HALF_PAIRS(X, F16, "f16")					\
	HALF_PAIRS(X, BF16, "bf16")					\
	FLOATS(X, F16, h, 800, "f16")					\
	FLOATS(X, BF16, h, 900, "bf16")					\
	FLOATS(X, F32, r, 0, "f32")					\
	FLOATS(X, F64, l, 0, "f64")					\
	NAN_WINS(X, F16, h, "f16")					\
	NAN_WINS(X, BF16, h, "bf16")					\
	NAN_WINS(X, F32, r, "f32")					\
	PRODUCTS(X, U, "u")						\
	PRODUCTS(X, I, "s")						\
	COUNT(X, POPCOUNT, "popc.b", "mov.b", "popc.b")			\
	COUNT(X, FIRSTBIT, "clz.b", "mov.b", "clz.b")			\
	COUNT(X, FIRSTBIT, "bfind.shiftamt.u", "mov.b", "bfind.shiftamt.u")	\
	COUNT(X, LASTBIT, "brev, bfind.shiftamt.u", "brev.b", "bfind.shiftamt.u")
/* clang-format on */

namespace {

constexpr unsigned int THREADS = 128;

using type_h = uint16_t;
using type_r = uint32_t;
using type_l = uint64_t;

enum where {
	in_none,
	in_global,
	in_shared
};

#ifdef __CUDA_ARCH__
#define BUILT_FOR(arch) (__CUDA_ARCH__ >= (arch))
#else
#define BUILT_FOR(arch) false
#endif

#define TRY(op, type, reg, space, arch, name, ptx)                                        \
	if (instruction == number++ && BUILT_FOR(arch)) {                                 \
		type_##reg low, high = 0;                                                 \
                                                                                          \
		asm volatile(ptx                                                          \
			     : "=" #reg(low), "+" #reg(high)                              \
			     : "l"(addresses[in_##space]), #reg((type_##reg)s.before.lo), \
			       #reg((type_##reg)s.operand[0].lo),                         \
			       #reg((type_##reg)s.operand[1].lo),                         \
			       #reg((type_##reg)s.operand[0].hi),                         \
			       #reg((type_##reg)s.operand[1].hi)                          \
			     : "memory");                                                 \
		result = { low, high };                                                   \
		place = in_##space;                                                       \
		s.ran.lo = 1;                                                             \
	}

__global__ void record_kernel(unsigned int instruction, sample *samples, size_t count)
{
	__shared__ __align__(16) atomicq_value elements[THREADS];
	const size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;

	if (i >= count)
		return;

	sample &s = samples[i];
	const uint64_t addresses[] = { 0, __cvta_generic_to_global(&s.after),
				       __cvta_generic_to_shared(&elements[threadIdx.x]) };
	atomicq_value result = {};
	unsigned int number = 0;
	where place = in_none;

	s.after = elements[threadIdx.x] = s.before;
	__threadfence();
	INSTRUCTIONS(TRY)
	__threadfence();
	s.old = place == in_none ? s.before : result;
	if (place != in_global)
		s.after = place == in_none ? result : elements[threadIdx.x];
}

const char *problem(cudaError_t error)
{
	return error ? cudaGetErrorString(error) : nullptr;
}

const char *open_device(uintptr_t device, char *name, size_t size)
{
	cudaDeviceProp facts;
	cudaError_t error = cudaSetDevice((int)device);

	error = error ?: cudaGetDeviceProperties(&facts, (int)device);
	if (!error)
		snprintf(name, size, "%.128s (sm_%d%d, CUDA %d.%d)", facts.name, facts.major,
			 facts.minor, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
	return problem(error);
}

const char *run(unsigned int instruction, sample *samples, size_t count)
{
	const size_t size = count * sizeof(*samples);
	sample *copy;
	cudaError_t error = cudaMalloc(&copy, size);

	if (error)
		return problem(error);
	error = cudaMemcpy(copy, samples, size, cudaMemcpyDefault);
	if (!error)
		record_kernel<<<(count + THREADS - 1) / THREADS, THREADS>>>(instruction, copy,
									    count);
	error = error ?: cudaGetLastError();
	error = error ?: cudaMemcpy(samples, copy, size, cudaMemcpyDefault);
	cudaFree(copy);
	return problem(error);
}

#define DESCRIBE(op, type, reg, space, arch, name, ptx) { name, ATOMICQ_OP_##op, ATOMICQ_##type },

const instruction instructions[] = { INSTRUCTIONS(DESCRIBE){} };

} // namespace

extern "C" const recorder atomicq_recorder = { instructions, open_device, run };
