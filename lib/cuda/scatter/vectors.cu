// SPDX-License-Identifier: MIT
/* Unordered float sums of long, aligned rows, 16 bytes to an atomic instruction. Needs sm_90. */
#include "pieces.cuh"
#include "sink.cuh"
#include "vector.cuh"

constexpr u32 THREADS = AQ_PIECES;
constexpr u32 AHEAD = 4;

typedef aq_monoid<AQ_FADD, u32> sum;

/* For f32 operands of which some are zero or tiny. Most of those change nothing. */
static __device__ __noinline__ void add_word_by_word(u64 address, uint4 v)
{
	const aq_table table =
		aq_plain_table(address, sizeof(u32), address + sizeof(v), ATOMICQ_F32);
	const uint4 m = __ldcg(aq_global<uint4>(address));
	const u32 words[] = { v.x, v.y, v.z, v.w }, held[] = { m.x, m.y, m.z, m.w };

#pragma unroll
	for (u32 n = 0; n < AQ_COUNT(words); n++) {
		if (aq_survives_flush(words[n]))
			aq_join_natively<sum>(table, n, words[n]);
	}
#pragma unroll
	for (u32 n = 0; n < AQ_COUNT(words); n++) {
		if (!aq_survives_flush(words[n]) && sum::join(held[n], words[n]) != held[n])
			aq_join_by_swap<sum>(aq_table(table), n, words[n]);
	}
}

#if __CUDA_ARCH__ >= 900
#define RED(kind)                                                      \
	asm volatile("red.global.add." kind " [%0], {%1, %2, %3, %4};" \
		     :                                                 \
		     : "l"(address), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w))
#else
#define RED(kind) __trap() /* such a GPU lacks this strategy */
#endif

template <u32 TYPE>
AQ_DEVICE bool suits_atomic(uint4 v)
{
	return TYPE != ATOMICQ_F32 || (aq_survives_flush(v.x) && aq_survives_flush(v.y) &&
				       aq_survives_flush(v.z) && aq_survives_flush(v.w));
}

template <u32 TYPE>
AQ_DEVICE void add_atomically(u64 address, uint4 v)
{
	if (TYPE == ATOMICQ_F16)
		RED("noftz.v4.f16x2");
	else if (TYPE == ATOMICQ_BF16)
		RED("noftz.v4.bf16x2");
	else if (suits_atomic<TYPE>(v))
		RED("v4.f32");
	else
		add_word_by_word(address, v);
}

/* Operands for one vector. The last is kept apart, in case it cancels the rest to a zero. */
template <u32 TYPE>
struct run {
	u64 target = 0;
	bool several = false;
	uint4 rest, last;

	__device__ __forceinline__ void end()
	{
		if (several) {
			const uint4 total = aq_add_vectors<TYPE>(rest, last);

			if (suits_atomic<TYPE>(total))
				last = total;
			else
				add_atomically<TYPE>(target, rest);
		}
		if (target)
			add_atomically<TYPE>(target, last);
	}

	__device__ __forceinline__ void take(u64 next, uint4 v)
	{
		if (next == target)
			rest = several ? aq_add_vectors<TYPE>(rest, last) : last;
		else
			end();
		several = next == target;
		target = next;
		last = v;
	}
};

template <u32 TYPE>
static __global__ __launch_bounds__(THREADS, AQ_PIECE_BLOCKS_PER_SM) void vectors_kernel(
	const __grid_constant__ aq_batch batch, const aq_vectors vectors, const aq_cutting cutting)
{
	const u32 vector = threadIdx.x & (cutting.width - 1), offset = vector * sizeof(uint4);
	const aq_piece *const first = aq_line_up_pieces(batch, cutting);
	run<TYPE> run;

	for (const aq_piece *next = first; next < first + cutting.width; next += AHEAD) {
		uint4 v[AHEAD];

#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (vector < next[n].size)
				v[n] = __ldcs(aq_global<uint4>(next[n].operands + offset));
			/* An atomic that misses the L2 cache holds up far more than a load does. */
			if (vector < next[n].size && offset % 64 == 0 &&
			    (next + n == first || (next + n)[-1].key != next[n].key))
				aq_prefetch(aq_key_address(batch, next[n].key) + offset);
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (vector < next[n].size)
				run.take(aq_key_address(batch, next[n].key) + offset,
					 aq_addend(vectors, v[n]));
		}
	}
	run.end();
}

static cudaError_t vectors_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_cutting cutting =
		aq_cut_rows(*launch.gpu, batch, sizeof(uint4) / batch.size, AHEAD);

	return aq_start(launch, AQ_VECTOR_KERNEL(vectors_kernel, batch.type), cutting.blocks,
			THREADS, 0, batch, aq_vectors_of(batch), cutting);
}

const aq_kernels aq_vectors_kernels = { .launch = vectors_launch };
