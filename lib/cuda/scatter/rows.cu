// SPDX-License-Identifier: MIT
/* Unordered float sums of long, aligned rows, 16 bytes to an atomic instruction. Needs sm_90. */
#include "choose.cuh"
#include "sink.cuh"

constexpr u32 THREADS = 256;
constexpr u32 ITEMS = 2;

typedef aq_monoid<AQ_FADD, u32> sum;

static __device__ __noinline__ void add_one_by_one(u32 type, u64 address, uint4 v)
{
	const u32 size = aq_type_size(type), words[] = { v.x, v.y, v.z, v.w };
	const aq_table table = { address, size,	     address + sizeof(v), type,
				 size,	  size == 4, aq_type_mask(type) };

	for (u32 n = 0; n < sizeof(v) / size; n++) {
		const u32 bits = words[n * size / 4] >> n * size % 4 * 8 & table.mask;

		if (table.native && aq_survives_flush(bits))
			aq_join_natively<sum>(table, n, bits);
		else
			aq_join_by_swap<sum>(table, n, sum::encode(table, bits));
	}
}

#define RED(kind)                                                      \
	asm volatile("red.global.add." kind " [%0], {%1, %2, %3, %4};" \
		     :                                                 \
		     : "l"(address), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w))

AQ_DEVICE void add_vector(u32 type, u64 address, uint4 v)
{
#if __CUDA_ARCH__ >= 900
	if (type == ATOMICQ_F16)
		RED("noftz.v4.f16x2");
	else if (type == ATOMICQ_BF16)
		RED("noftz.v4.bf16x2");
	else if (aq_survives_flush(v.x) && aq_survives_flush(v.y) && aq_survives_flush(v.z) &&
		 aq_survives_flush(v.w))
		RED("v4.f32");
	else
#endif
		add_one_by_one(type, address, v);
}

static __global__
__launch_bounds__(THREADS) void rows_kernel(const __grid_constant__ aq_batch batch,
					    const aq_vectors vectors)
{
	const u32 per_row = vectors.per_row, flip = vectors.flip;
	const aq_array &operands = batch.scatter.operand[0];
	aq_bad_indices bad;
	u64 address[ITEMS] = {};
	uint4 value[ITEMS];

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		const u32 vector = (blockIdx.x * ITEMS + n) * THREADS + threadIdx.x;
		const u32 i = vector / per_row;
		const u64 offset = vector % per_row * sizeof(uint4);

		if (vector >= vectors.count || !aq_scatter_live(&batch.scatter, i))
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
	const aq_vectors vectors = aq_vectors_of(batch);

	return aq_start(launch, rows_kernel, aq_div_up(vectors.count, THREADS * ITEMS), THREADS, 0,
			batch, vectors);
}

const aq_strategy aq_rows_strategy = {
	.id = AQ_STRATEGY_ROWS,
	.keyless = true,
	.launch = rows_launch,
};
