// SPDX-License-Identifier: MIT
/* Plain CUDA: a thread for each element, and the hardware's own atomic. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tools/bench/peer.h"
#include "tools/bench/tally.h"

namespace {

constexpr unsigned int THREADS = 256;

cudaError_t last_error;

struct add {
	template <typename T>
	__device__ static T apply(T *to, T v, const T *w)
	{
		return atomicAdd(to, v);
	}
};

/* As PyTorch does it: the packed atomic is an instruction, where the single one may be a loop. */
template <typename Pair>
struct add_packed {
	template <typename T>
	__device__ static T apply(T *to, T v, const T *w)
	{
		const bool second = (uintptr_t)to % sizeof(Pair);
		const T zero = T(-0.0f);

		atomicAdd((Pair *)(to - second), second ? Pair(zero, v) : Pair(v, zero));
		return v;
	}
};

template <bool Greater>
struct pick {
	__device__ static int apply(int *to, int v, const int *w)
	{
		return Greater ? atomicMax(to, v) : atomicMin(to, v);
	}

	/* Floats that are not negative compare as ints do, and the others the opposite way. */
	__device__ static float apply(float *to, float v, const float *w)
	{
		if (__float_as_int(v) >= 0)
			apply((int *)to, __float_as_int(v), nullptr);
		else if (Greater)
			atomicMin((unsigned int *)to, __float_as_uint(v));
		else
			atomicMax((unsigned int *)to, __float_as_uint(v));
		return v;
	}

	/* A 16-bit float. The loop ends at once if the operand would change nothing. */
	template <typename T>
	__device__ static T apply(T *to, T v, const T *w)
	{
		unsigned short seen = *(unsigned short *)to, expected, bits;
		T m;

		memcpy(&bits, &v, sizeof(bits));
		do {
			expected = seen;
			memcpy((void *)&m, &seen, sizeof(seen));
			if (Greater ? (float)v > (float)m : (float)v < (float)m)
				seen = atomicCAS((unsigned short *)to, expected, bits);
		} while (seen != expected);
		return m;
	}
};

struct exchange {
	template <typename T>
	__device__ static T apply(T *to, T v, const T *w)
	{
		return atomicExch(to, v);
	}
};

struct cmpswap {
	template <typename T>
	__device__ static T apply(T *to, T v, const T *w)
	{
		return atomicCAS(to, v, *w);
	}
};

/* Old and Rows are constants so that a plain scatter gets the cheaper reduction, and no division. */
template <typename Op, typename T, typename Index, bool Old, bool Rows>
__global__ void scatter_kernel(peer_scatter s)
{
	size_t e = (size_t)blockIdx.x * THREADS + threadIdx.x;
	const Index *index = (const Index *)s.index;

	if (e >= s.count * s.row)
		return;

	size_t slot = Rows ? (size_t)index[(uint32_t)e / s.row] * s.row + (uint32_t)e % s.row :
			     (size_t)index[e];
	T old = Op::apply((T *)s.target + slot, ((const T *)s.operand[0])[e],
			  (const T *)s.operand[1] + e);

	if (Old)
		((T *)s.old)[e] = old;
}

__global__ void increment_kernel(uint32_t *counter)
{
	atomicAdd(counter, 1);
}

__global__ void pass_kernel(const __grid_constant__ struct pass pass)
{
	uint64_t n = (uint64_t)blockIdx.x * THREADS + threadIdx.x;

	if (n < pass.steps)
		pass_step(&pass, n);
}

int check(cudaError_t error)
{
	last_error = error;
	return error == cudaSuccess ? 0 : -1;
}

int finish()
{
	return check(cudaGetLastError()) ?: check(cudaStreamSynchronize(cudaStreamPerThread));
}

template <typename Op, typename T, typename Index>
int launch_indexed(const peer_scatter *s)
{
	unsigned int blocks = (s->count * s->row + THREADS - 1) / THREADS;
	auto kernel = scatter_kernel<Op, T, Index, false, false>;

	if (s->old && s->row > 1)
		return 1;
	if (s->old)
		kernel = scatter_kernel<Op, T, Index, true, false>;
	else if (s->row > 1)
		kernel = scatter_kernel<Op, T, Index, false, true>;
	kernel<<<blocks, THREADS, 0, cudaStreamPerThread>>>(*s);
	return finish();
}

template <typename Op, typename T>
int launch(const peer_scatter *s)
{
	return s->index_size == 8 ? launch_indexed<Op, T, uint64_t>(s) :
				    launch_indexed<Op, T, uint32_t>(s);
}

template <typename Op>
int launch_bits(const peer_scatter *s)
{
	if (s->type == ATOMICQ_U32 || s->type == ATOMICQ_I32)
		return launch<Op, unsigned int>(s);
	if (s->type == ATOMICQ_U64 || s->type == ATOMICQ_I64)
		return launch<Op, unsigned long long>(s);
	return 1;
}

int launch_add(const peer_scatter *s)
{
	switch (s->type) {
	case ATOMICQ_F16:
		return launch<add, __half>(s);
	case ATOMICQ_BF16:
		return launch<add, __nv_bfloat16>(s);
	case ATOMICQ_F32:
		return launch<add, float>(s);
	case ATOMICQ_F64:
		return launch<add, double>(s);
	default:
		return launch_bits<add>(s);
	}
}

int launch_packed(const peer_scatter *s)
{
	if (s->op != ATOMICQ_OP_ADD || s->old)
		return 1;
	if (s->type == ATOMICQ_F16)
		return launch<add_packed<__half2>, __half>(s);
	return s->type == ATOMICQ_BF16 ? launch<add_packed<__nv_bfloat162>, __nv_bfloat16>(s) : 1;
}

template <typename Op>
int launch_pick(const peer_scatter *s)
{
	if (s->old && s->type != ATOMICQ_I32)
		return 1;
	switch (s->type) {
	case ATOMICQ_I32:
		return launch<Op, int>(s);
	case ATOMICQ_F16:
		return launch<Op, __half>(s);
	case ATOMICQ_BF16:
		return launch<Op, __nv_bfloat16>(s);
	case ATOMICQ_F32:
		return launch<Op, float>(s);
	default:
		return 1;
	}
}

int scatter(const peer_scatter *s)
{
	if (s->packed)
		return launch_packed(s);
	switch (s->op) {
	case ATOMICQ_OP_ADD:
		return launch_add(s);
	case ATOMICQ_OP_MAX:
		return launch_pick<pick<true>>(s);
	case ATOMICQ_OP_MIN:
		return launch_pick<pick<false>>(s);
	case ATOMICQ_OP_EXCHANGE:
		return launch_bits<exchange>(s);
	case ATOMICQ_OP_CMPSWAP:
		return launch_bits<cmpswap>(s);
	default:
		return 1;
	}
}

const char *error()
{
	return cudaGetErrorString(last_error);
}

int alloc(void **memory, size_t size)
{
	return check(cudaMalloc(memory, size));
}

int release(void *memory)
{
	return check(cudaFree(memory));
}

int copy(void *to, const void *from, size_t size)
{
	return check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, cudaStreamPerThread)) ?:
		       finish();
}

int increment(uint32_t *counter)
{
	increment_kernel<<<1, 1, 0, cudaStreamPerThread>>>(counter);
	return finish();
}

int synchronize_device()
{
	return check(cudaDeviceSynchronize());
}

int launch_increment(uint32_t *counter)
{
	increment_kernel<<<1, 1>>>(counter);
	return check(cudaGetLastError());
}

int run_pass(const struct pass *pass)
{
	pass_kernel<<<(pass->steps + THREADS - 1) / THREADS, THREADS, 0, cudaStreamPerThread>>>(
		*pass);
	return finish();
}

} // namespace

extern "C" const peer_cuda atomicq_bench_peer = {
	scatter,	  error,    alloc, release, copy, increment, synchronize_device,
	launch_increment, run_pass,
};
