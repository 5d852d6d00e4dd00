// SPDX-License-Identifier: MIT
/* Unordered ops that cannot be combined, but that the hardware has: one atomic for each item. */
#include "items.cuh"

constexpr u32 THREADS = 256;
constexpr u32 ITEMS = 2;

template <class T>
AQ_DEVICE T atomic(const aq_batch &batch, T *element, T v, T w)
{
	typedef std::make_signed_t<T> Signed;
	const bool is_signed = aq_type_is_signed(batch.type);

	switch (batch.op) {
	case ATOMICQ_OP_EXCHANGE:
		return atomicExch(element, v);
	case ATOMICQ_OP_CMPSWAP:
		return atomicCAS(element, v, w);
	case ATOMICQ_OP_AND:
		return atomicAnd(element, v);
	case ATOMICQ_OP_OR:
		return atomicOr(element, v);
	case ATOMICQ_OP_XOR:
		return atomicXor(element, v);
	case ATOMICQ_OP_MIN:
		return is_signed ? atomicMin((Signed *)element, (Signed)v) : atomicMin(element, v);
	case ATOMICQ_OP_MAX:
		return is_signed ? atomicMax((Signed *)element, (Signed)v) : atomicMax(element, v);
	case ATOMICQ_OP_ADD_FTZ:
		return __float_as_uint(atomicAdd((float *)element, __uint_as_float(v)));
	}
	__trap(); /* only an op that is an instruction comes here */
	return 0;
}

template <class T>
static __global__
__launch_bounds__(THREADS) void direct_kernel(const __grid_constant__ aq_batch batch,
					      const u32 *skip)
{
	const u32 first = blockIdx.x * THREADS * ITEMS + threadIdx.x;
	aq_bad_indices bad;
	u32 key[ITEMS];
	T v[ITEMS], w[ITEMS];

	if (aq_skipped(skip))
		return;
	aq_load_operands<THREADS>(batch, 0, first, v);
	aq_load_operands<THREADS>(batch, 1, first, w);
	aq_load_keys<THREADS>(batch, first, key);
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] < AQ_MAX_KEYS)
			v[n] = atomic(batch, aq_global<T>(aq_key_address(batch, key[n])), v[n],
				      w[n]);
	}
	aq_store_olds<THREADS>(batch, first, key, v);
	aq_skip_bad_keys<THREADS>(batch, first, key, bad);
	aq_report_bad(batch.report, bad);
}

static cudaError_t direct_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_start_early(launch, batch.size == 8 ? direct_kernel<u64> : direct_kernel<u32>,
			      aq_div_up(batch.items, THREADS * ITEMS), THREADS, 0, batch,
			      launch.skip);
}

const aq_kernels aq_direct_kernels = { .launch = direct_launch };
