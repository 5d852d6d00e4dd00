/* SPDX-License-Identifier: MIT */
/*
 * Rows, cut into pieces of equal width. Atomics on one piece run one by one, so a block first lines
 * up its pieces by key. Then neighbours that have the same key can be joined in registers.
 */
#ifndef AQ_CUDA_SCATTER_PIECES_CUH
#define AQ_CUDA_SCATTER_PIECES_CUH

#include <cub/block/block_scan.cuh>

#include "items.cuh"

constexpr u32 AQ_PIECE_BITS = 8;
constexpr u32 AQ_PIECES = 1 << AQ_PIECE_BITS; /* in a block, which has as many threads */
constexpr u32 AQ_PIECE_BLOCKS_PER_SM = 4;

/* A group of @width lanes takes as many pieces, one after another. */
struct aq_cutting {
	u32 lane_columns;
	u32 row_lanes;
	u32 width;
	u32 blocks;
};

struct alignas(16) aq_piece {
	u64 operands;
	u32 key; /* of its first column */
	u32 size; /* the lanes that have something to do */
};

/* Wide pieces join more in registers; narrow ones fill the GPU sooner. */
static inline aq_cutting aq_cut_rows(const aq_gpu &gpu, const aq_batch &batch, u32 lane_columns,
				     u32 least_width)
{
	const u32 threads = gpu.multiprocessors * AQ_PIECE_BLOCKS_PER_SM * AQ_PIECES;
	const u32 most = min(batch.items / lane_columns / threads, AQ_WARP);
	aq_cutting cutting = { lane_columns, batch.columns / lane_columns, least_width };

	while (cutting.width < cutting.row_lanes && cutting.width * 2 <= most)
		cutting.width *= 2;
	cutting.blocks = aq_div_up(
		batch.scatter.count * aq_div_up(cutting.row_lanes, cutting.width), AQ_PIECES);
	return cutting;
}

/* Pieces are numbered down the rows first, so that a block meets as many indices as it can. */
AQ_DEVICE aq_piece aq_find_piece(const aq_batch &batch, const aq_cutting &cutting)
{
	const u32 count = batch.scatter.count, i = aq_thread() % count;
	const u32 lane = aq_thread() / count * cutting.width, column = lane * cutting.lane_columns;
	u32 key[] = { AQ_NO_KEY };
	aq_bad_indices bad;

	if (lane < cutting.row_lanes)
		aq_load_keys<1>(batch, i * batch.columns + column, key);
	if (key[0] == AQ_BAD_KEY && !column)
		bad.note(batch.begin + i);
	aq_report_bad(batch.report, bad);
	return { aq_operand_row(batch, 0, i) + column * batch.scatter.operand[0].step, key[0],
		 key[0] < AQ_MAX_KEYS ? min(cutting.row_lanes - lane, cutting.width) : 0 };
}

/*
 * Returns the first piece of the caller's group. This is a counting sort by a hash of the key.
 * Keys that collide only lose the chance to be joined.
 */
AQ_DEVICE const aq_piece *aq_line_up_pieces(const aq_batch &batch, const aq_cutting &cutting)
{
	typedef cub::BlockScan<u32, AQ_PIECES, cub::BLOCK_SCAN_WARP_SCANS> scan;
	__shared__ typename scan::TempStorage storage;
	__shared__ u32 buckets[AQ_PIECES]; /* their sizes, and then their starts */
	__shared__ aq_piece pieces[AQ_PIECES];
	const aq_piece own = aq_find_piece(batch, cutting);
	const u32 bucket = aq_hash(own.key, AQ_PIECE_BITS);
	u32 rank;

	buckets[threadIdx.x] = 0;
	__syncthreads();
	rank = atomicAdd(&buckets[bucket], 1);
	__syncthreads();
	scan(storage).ExclusiveSum(buckets[threadIdx.x], buckets[threadIdx.x]);
	__syncthreads();
	pieces[buckets[bucket] + rank] = own;
	__syncthreads();
	return &pieces[threadIdx.x & -cutting.width];
}

#endif /* AQ_CUDA_SCATTER_PIECES_CUH */
