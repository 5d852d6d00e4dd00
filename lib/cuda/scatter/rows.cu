// SPDX-License-Identifier: MIT
/*
 * Unordered float sums of long, aligned rows, 16 bytes to an atomic instruction.
 * Needs sm_90. Rows are cut into pieces of equal width. Atomics on one piece run
 * one by one, so a block first lines up its pieces by target, and neighbours that have
 * the same one are summed in registers.
 */
#include <cub/block/block_scan.cuh>

#include "sink.cuh"
#include "vector.cuh"

constexpr u32 TILE_BITS = 8;
constexpr u32 THREADS = 1 << TILE_BITS; /* and as many pieces to a block */
constexpr u32 BLOCKS_PER_SM = 4;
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

struct piece {
	u64 target;
	u64 operands;
	u32 vectors; /* 0 if there is nothing to do */
};

/* Pieces are numbered down the rows first, so that a block meets as many indices as it can. */
AQ_DEVICE piece find_piece(const aq_batch &batch, const aq_vectors &vectors, u32 width)
{
	const u32 count = batch.scatter.count, i = aq_thread() % count;
	const u32 first = aq_thread() / count * width;
	aq_bad_indices bad;

	if (first >= vectors.per_row || !aq_scatter_live(&batch.scatter, i))
		return {};

	const u64 row = aq_scatter_locate(&batch.scatter, i), offset = first * sizeof(uint4);

	if (!row && !first)
		bad.note(batch.begin + i);
	aq_report_bad(batch.report, bad);
	return { row + offset, aq_element(batch.scatter.operand[0], i, 0) + offset,
		 row ? min(vectors.per_row - first, width) : 0 };
}

/* A counting sort by a hash of the target. Those that collide only lose the chance to be summed. */
AQ_DEVICE void line_up(piece (&pieces)[THREADS], const piece &own)
{
	typedef cub::BlockScan<u32, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	__shared__ typename scan::TempStorage storage;
	__shared__ u32 buckets[THREADS]; /* their sizes, and then their starts */
	const u32 bucket = aq_hash(own.target / sizeof(uint4), TILE_BITS);
	u32 rank;

	buckets[threadIdx.x] = 0;
	__syncthreads();
	rank = atomicAdd(&buckets[bucket], 1);
	__syncthreads();
	scan(storage).ExclusiveSum(buckets[threadIdx.x], buckets[threadIdx.x]);
	__syncthreads();
	pieces[buckets[bucket] + rank] = own;
	__syncthreads();
}

/* Each @width threads take as many pieces, one vector of each to a thread. */
template <u32 TYPE>
static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void rows_kernel(const __grid_constant__ aq_batch batch,
							   const aq_vectors vectors, u32 width)
{
	__shared__ piece pieces[THREADS];
	const u32 vector = threadIdx.x % width, offset = vector * sizeof(uint4);
	const piece *const first = pieces + threadIdx.x - vector;
	run<TYPE> run;

	line_up(pieces, find_piece(batch, vectors, width));
	for (const piece *next = first; next < first + width; next += AHEAD) {
		uint4 v[AHEAD];

#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (vector < next[n].vectors)
				v[n] = __ldcs(aq_global<uint4>(next[n].operands + offset));
			/* An atomic that misses the L2 cache holds up far more than a load does. */
			if (vector < next[n].vectors && offset % 64 == 0)
				aq_prefetch(next[n].target + offset);
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (vector < next[n].vectors)
				run.take(next[n].target + offset, aq_addend(vectors, v[n]));
		}
	}
	run.end();
}

/* In vectors. Wide pieces sum more in registers; narrow ones fill the GPU sooner. */
static u32 piece_width(const aq_gpu &gpu, const aq_vectors &vectors)
{
	const u32 most =
		min(vectors.count / (gpu.multiprocessors * BLOCKS_PER_SM * THREADS), AQ_WARP);
	u32 width = AHEAD;

	while (width < vectors.per_row && width * 2 <= most)
		width *= 2;
	return width;
}

static cudaError_t rows_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_vectors vectors = aq_vectors_of(batch);
	const u32 width = piece_width(*launch.gpu, vectors);
	const u64 pieces = batch.scatter.count * aq_div_up(vectors.per_row, width);

	return aq_start(launch, AQ_VECTOR_KERNEL(rows_kernel, batch.type),
			aq_div_up(pieces, THREADS), THREADS, 0, batch, vectors, width);
}

const aq_kernels aq_rows_kernels = { .launch = rows_launch };
