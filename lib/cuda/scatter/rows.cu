// SPDX-License-Identifier: MIT
/*
 * Unordered float sums of long, aligned rows, 16 bytes to an atomic instruction.
 * Needs sm_90. Atomics on one row take turns, so a block first lines up its
 * indices by row, and neighbours that name the same one are summed in registers.
 */
#include <cub/block/block_scan.cuh>

#include "choose.cuh"
#include "sink.cuh"
#include "vector.cuh"

constexpr u32 TILE_BITS = 8;
constexpr u32 THREADS = 1 << TILE_BITS; /* and as many indices to a block */
constexpr u32 BLOCKS_PER_SM = 4;
constexpr u32 AHEAD = 4;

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

template <u32 TYPE>
AQ_DEVICE bool suits_atomic(uint4 v)
{
	return TYPE != ATOMICQ_F32 || (aq_survives_flush(v.x) && aq_survives_flush(v.y) &&
				       aq_survives_flush(v.z) && aq_survives_flush(v.w));
}

template <u32 TYPE>
AQ_DEVICE void add_atomically(u64 address, uint4 v)
{
#if __CUDA_ARCH__ >= 900
	if (TYPE == ATOMICQ_F16)
		RED("noftz.v4.f16x2");
	else if (TYPE == ATOMICQ_BF16)
		RED("noftz.v4.bf16x2");
	else if (suits_atomic<TYPE>(v))
		RED("v4.f32");
	else
#endif
		add_one_by_one(TYPE, address, v);
}

/* Operands for one row. The last is kept apart, in case it cancels the rest to a zero. */
template <u32 TYPE>
struct run {
	u64 row = 0;
	bool several = false;
	uint4 rest, last;

	__device__ __forceinline__ void end(u64 offset)
	{
		if (several) {
			const uint4 total = aq_add_vectors<TYPE>(rest, last);

			if (suits_atomic<TYPE>(total))
				last = total;
			else
				add_atomically<TYPE>(row + offset, rest);
		}
		if (row)
			add_atomically<TYPE>(row + offset, last);
	}

	__device__ __forceinline__ void take(u64 next_row, u64 offset, uint4 v)
	{
		if (next_row == row)
			rest = several ? aq_add_vectors<TYPE>(rest, last) : last;
		else
			end(offset);
		several = next_row == row;
		row = next_row;
		last = v;
	}
};

struct tile {
	u64 rows[THREADS]; /* addresses, or 0 */
	u32 positions[THREADS];
};

/* A counting sort by a hash of the row. Rows that collide only lose the chance to be summed. */
AQ_DEVICE void line_up(tile &tile, u64 row, u32 position)
{
	typedef cub::BlockScan<u32, THREADS, cub::BLOCK_SCAN_WARP_SCANS> scan;
	__shared__ typename scan::TempStorage storage;
	__shared__ u32 buckets[THREADS]; /* their sizes, and then their starts */
	const u32 bucket = aq_hash(row / sizeof(uint4), TILE_BITS);
	u32 place;

	buckets[threadIdx.x] = 0;
	__syncthreads();
	place = atomicAdd(&buckets[bucket], 1);
	__syncthreads();
	scan(storage).ExclusiveSum(buckets[threadIdx.x], buckets[threadIdx.x]);
	__syncthreads();
	place += buckets[bucket];
	tile.rows[place] = row;
	tile.positions[place] = position;
	__syncthreads();
}

template <u32 TYPE>
static __global__ __launch_bounds__(THREADS, BLOCKS_PER_SM) void rows_kernel(
	const __grid_constant__ aq_batch batch, const aq_vectors vectors, u32 width, u32 strips)
{
	__shared__ tile tile;
	const u32 i = blockIdx.x / strips * THREADS + threadIdx.x;
	const u32 vector = blockIdx.x % strips * width + threadIdx.x % width;
	const u32 first = threadIdx.x - threadIdx.x % width;
	const u64 offset = vector * sizeof(uint4);
	aq_bad_indices bad;
	run<TYPE> run;
	u64 row = 0;

	if (i < batch.scatter.count && aq_scatter_live(&batch.scatter, i)) {
		row = aq_scatter_locate(&batch.scatter, i);
		if (!row && blockIdx.x % strips == 0)
			bad.note(i);
	}
	aq_report_bad(batch.report, bad);
	line_up(tile, row, i);
	if (vector >= vectors.per_row)
		return;

	for (u32 place = first; place < first + width; place += AHEAD) {
		uint4 v[AHEAD];

#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			const u64 operand =
				aq_element(batch.scatter.operand[0], tile.positions[place + n], 0);

			if (tile.rows[place + n])
				v[n] = __ldcs(aq_global<uint4>(operand + offset));
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (tile.rows[place + n])
				run.take(tile.rows[place + n], offset, aq_addend(vectors, v[n]));
		}
	}
	run.end(offset);
}

/*
 * A block takes a strip of this many vectors from each row, and each thread as
 * many indices. Wide strips sum more in registers; narrow ones fill the GPU sooner.
 */
static u32 strip_width(const aq_gpu &gpu, const aq_vectors &vectors)
{
	const u32 most = min(vectors.count / (gpu.sms * BLOCKS_PER_SM * THREADS), AQ_WARP);
	u32 width = AHEAD;

	while (width < vectors.per_row && width * 2 <= most)
		width *= 2;
	return width;
}

static cudaError_t rows_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_vectors vectors = aq_vectors_of(batch);
	const u32 width = strip_width(*launch.gpu, vectors);
	const u32 strips = aq_div_up(vectors.per_row, width);

	return aq_start(launch, AQ_VECTOR_KERNEL(rows_kernel, batch.type),
			aq_div_up(batch.scatter.count, THREADS) * strips, THREADS, 0, batch,
			vectors, width, strips);
}

const aq_strategy aq_rows_strategy = {
	.id = AQ_STRATEGY_ROWS,
	.keyless = true,
	.launch = rows_launch,
};
