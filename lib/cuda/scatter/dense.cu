// SPDX-License-Identifier: MIT
/*
 * Exact sums into a table so small that each block can keep all of it in shared memory, in fixed
 * point as wide as the type's whole range. A second kernel adds up the blocks' tables, and rounds.
 */
#include "fixed.cuh"

constexpr u32 THREADS = 1024;
constexpr u32 ITEMS = 8;
constexpr u32 TILE = THREADS * ITEMS;

struct layout {
	s64 *tables; /* by block, then word, then key. The last word is the flags */
	u32 blocks;
	u32 words; /* in a sum, without its flags */
	u32 copy_bits; /* a key has copies side by side, so that lanes stay out of each other's way */
};

static __global__ __launch_bounds__(THREADS) void sum_kernel(const __grid_constant__ aq_batch batch,
							     const layout layout)
{
	extern __shared__ u32 words[];
	const u32 copies = 1 << layout.copy_bits, cells = (layout.words + 1) * batch.keys;
	const aq_fixed_sums sums = { words, batch.keys * copies, layout.words,
				     aq_least_place(batch.type), true };
	aq_bad_indices bad;

	for (u32 n = threadIdx.x; n < cells * copies; n += THREADS)
		words[n] = 0;
	__syncthreads();
	for (u32 tile = blockIdx.x * TILE; tile < batch.items; tile += gridDim.x * TILE) {
		const u32 first = tile + threadIdx.x;
		u32 key[ITEMS], value[ITEMS];

		aq_load_terms<THREADS>(batch, first, value);
		aq_load_keys<THREADS>(batch, first, key);
		aq_skip_bad_keys<THREADS>(batch, first, key, bad);
		aq_widen_terms(batch, value);
#pragma unroll
		for (u32 n = 0; n < ITEMS; n++)
			key[n] = min(key[n], batch.keys) * copies + (threadIdx.x & (copies - 1));
		sums.add(key, value);
	}
	aq_report_bad(batch.report, bad);
	__syncthreads();

	for (u32 cell = threadIdx.x; cell < cells; cell += THREADS) {
		const bool is_flags = cell >= layout.words * batch.keys;
		s64 total = 0;

		for (u32 n = 0; n < copies; n++) {
			const s32 word = words[cell * copies + ((n + cell) & (copies - 1))];

			total = is_flags ? total | word : total + word;
		}
		layout.tables[blockIdx.x * cells + cell] = total;
	}
}

/* A warp for each word of AQ_WARP keys. */
static __global__ void round_kernel(const __grid_constant__ aq_batch batch, const layout layout)
{
	__shared__ s64 totals[AQ_MAX_WORDS + 1][AQ_WARP];
	const u32 key = blockIdx.x * AQ_WARP + aq_lane(), word = threadIdx.x / AQ_WARP;
	s64 total = 0;

	aq_await_earlier_kernels();
	if (key < batch.keys) {
#pragma unroll 16
		for (u32 block = 0; block < layout.blocks; block++) {
			const s64 part =
				layout.tables[(block * (layout.words + 1) + word) * batch.keys +
					      key];

			total = word == layout.words ? total | part : total + part;
		}
	}
	totals[word][aq_lane()] = total;
	__syncthreads();
	if (word != layout.words || !total)
		return;

	const u64 address = aq_key_address(batch, key);

	aq_store(address, batch.size,
		 aq_round_words(batch, aq_load<u32>(address, batch.size), &totals[0][aq_lane()],
				AQ_WARP, layout.words, aq_least_place(batch.type), total));
}

static size_t table_size(const aq_batch &batch, const layout &layout, size_t word_size)
{
	return (layout.words + 1) * batch.keys * word_size;
}

static layout lay_out(const aq_gpu &gpu, const aq_batch &batch, void *scratch)
{
	static_assert(AQ_DENSE_BYTES_PER_KEY == (AQ_MAX_WORDS + 1) * sizeof(u32));
	layout layout = { (s64 *)scratch };

	/* A block's work should repay writing its table out. */
	layout.blocks = min(aq_div_up(batch.items, max(TILE, batch.keys * 4)), gpu.multiprocessors);
	layout.words = batch.type == ATOMICQ_F16 ? 3 : AQ_MAX_WORDS;
	while (1U << layout.copy_bits < AQ_WARP &&
	       table_size(batch, layout, sizeof(u32)) << (layout.copy_bits + 1) <=
		       aq_min(gpu.shared_bytes, batch.items / layout.blocks * sizeof(u32)))
		layout.copy_bits++;
	return layout;
}

static size_t dense_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	const layout layout = lay_out(gpu, batch, NULL);

	return layout.blocks * table_size(batch, layout, sizeof(s64));
}

static cudaError_t dense_launch(const aq_launch &launch, const aq_batch &batch)
{
	const layout layout = lay_out(*launch.gpu, batch, launch.scratch);
	cudaError_t err = aq_allow_shared(launch, sum_kernel);

	if (!err)
		err = aq_start(launch, sum_kernel, layout.blocks, THREADS,
			       max(table_size(batch, layout, sizeof(u32)) << layout.copy_bits,
				   AQ_WARP * sizeof(u32)),
			       batch, layout);
	if (!err)
		err = aq_start_early(launch, round_kernel, aq_div_up(batch.keys, AQ_WARP),
				     (layout.words + 1) * AQ_WARP, 0, batch, layout);
	return err;
}

const aq_kernels aq_dense_kernels = { .scratch = dense_scratch, .launch = dense_launch };
