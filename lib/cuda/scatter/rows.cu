// SPDX-License-Identifier: MIT
/* Unordered float sums of long, aligned rows, 16 bytes to an atomic instruction. Needs sm_90. */
#include "choose.cuh"
#include "sink.cuh"

constexpr u32 THREADS = 256;
constexpr u32 ITEMS = 2;

/* Element by element, since the vector instruction would flush one of them. */
static __device__ __noinline__ void add_f32_with_care(u64 address, uint4 v)
{
	typedef aq_monoid<AQ_FADD, u32> sum;
	const aq_table table = { address, 4, address + sizeof(v), ATOMICQ_F32, 4, true, ~0U };
	const u32 value[] = { v.x, v.y, v.z, v.w };

#pragma unroll
	for (u32 n = 0; n < 4; n++) {
		if (aq_survives_flush(value[n]))
			aq_join_natively<sum>(table, n, value[n]);
		else
			aq_join_by_swap<sum>(table, n, value[n]);
	}
}

#if __CUDA_ARCH__ >= 900
#define RED(kind, address, v)                                          \
	asm volatile("red.global.add." kind " [%0], {%1, %2, %3, %4};" \
		     :                                                 \
		     : "l"(address), "r"((v).x), "r"((v).y), "r"((v).z), "r"((v).w))
#else
#define RED(kind, address, v) __trap()
#endif

AQ_DEVICE void add_vector(u32 type, u64 address, uint4 v)
{
	if (type == ATOMICQ_F16)
		RED("noftz.v4.f16x2", address, v);
	else if (type == ATOMICQ_BF16)
		RED("noftz.v4.bf16x2", address, v);
	else if (aq_survives_flush(v.x) && aq_survives_flush(v.y) && aq_survives_flush(v.z) &&
		 aq_survives_flush(v.w))
		RED("v4.f32", address, v);
	else
		add_f32_with_care(address, v);
}

static __global__
__launch_bounds__(THREADS) void rows_kernel(const __grid_constant__ aq_batch batch, u32 per_row,
					    u32 vectors, u32 flip)
{
	const aq_array &operands = batch.scatter.operand[0];
	aq_bad_indices bad;
	u64 address[ITEMS] = {};
	uint4 value[ITEMS];

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const u32 vector = (blockIdx.x * ITEMS + n) * THREADS + threadIdx.x;
		const u32 i = vector / per_row;
		const u64 offset = vector % per_row * sizeof(uint4);

		if (vector >= vectors || !aq_scatter_live(&batch.scatter, i))
			continue;
		value[n] = __ldcs(aq_global<uint4>(aq_element(operands, i, 0) + offset));
		address[n] = aq_scatter_locate(&batch.scatter, i);
		if (address[n])
			address[n] += offset;
		else if (!offset)
			bad.note(i);
	}
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const uint4 v = value[n];

		if (address[n])
			add_vector(batch.type, address[n],
				   { v.x ^ flip, v.y ^ flip, v.z ^ flip, v.w ^ flip });
	}
	aq_report_bad(batch.report, bad);
}

static cudaError_t rows_launch(const aq_launch &launch, const aq_batch &batch)
{
	const u32 per_row = batch.scatter.row * batch.size / sizeof(uint4);
	const u32 vectors = batch.scatter.count * per_row;
	const u32 signs = batch.size == 2 ? 0x80008000 : 0x80000000;

	return aq_start(launch, rows_kernel, aq_div_up(vectors, THREADS * ITEMS), THREADS, 0, batch,
			per_row, vectors, batch.op == ATOMICQ_OP_SUB ? signs : 0);
}

const aq_strategy aq_rows_strategy = {
	.id = AQ_STRATEGY_ROWS,
	.keyless = true,
	.launch = rows_launch,
};
