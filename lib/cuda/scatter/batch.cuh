/* SPDX-License-Identifier: MIT */
/*
 * What a strategy works on: a batch of consecutive positions, whose places in
 * the target are 32-bit keys whatever the axes, strides and index types.
 */
#ifndef AQ_CUDA_SCATTER_BATCH_CUH
#define AQ_CUDA_SCATTER_BATCH_CUH

#include "core/ops.h"
#include "lib/cuda/start.cuh"
#include "strategy.h"

/* A target with more keys than this is covered one window at a time. */
constexpr u32 AQ_MAX_KEYS = 0xfffffff0;
constexpr u32 AQ_BAD_KEY = 0xfffffffe; /* out of range */
constexpr u32 AQ_NO_KEY = 0xffffffff; /* masked, in another window, or past the batch's end */

constexpr u32 AQ_WARP = 32;
constexpr u32 AQ_ALL_LANES = 0xffffffff;

/**
 * struct aq_batch - some positions of a scatter, and a window of its target
 * @scatter: with its count and its arrays cut down to those positions
 * @op: enum atomicq_op
 * @type: enum atomicq_type
 * @size: of an element, in bytes
 * @exact: the mode is ATOMICQ_MODE_EXACT
 * @begin: the first position, counted within the whole command
 * @columns: items for each index: the row's width if keys name elements, 1 if they name rows
 * @items: indices times @columns
 * @weight: what one step along each axis adds to a key
 * @column_weight: the same for a step along the row
 * @window: what is taken off each key
 * @keys: how many the window has
 * @base: the address of key 0
 * @unit: bytes from one key to the next
 * @end: the address just past the whole target
 * @plain: each item is an index that is its own key, if it is below @limit
 * @limit: see @plain
 * @report: for bad indices
 */
struct aq_batch {
	struct aq_scatter scatter;
	u32 op;
	u32 type;
	u32 size;
	bool exact;
	u32 begin;
	u32 columns;
	u32 items;
	u64 weight[ATOMICQ_MAX_AXES];
	u64 column_weight;
	u64 window;
	u32 keys;
	u64 base;
	u64 unit;
	u64 end;
	bool plain;
	u32 limit;
	struct aq_report report;
};

/* All of @scatter, in its first window. @keys receives their number in all windows together. */
aq_batch aq_batch_whole(const atomicq_pkt_op &op, const aq_scatter &scatter, u32 columns,
			u64 *keys);
aq_batch aq_batch_cut(const aq_batch &whole, u64 begin, u64 count);
/* Returns false after the last. */
bool aq_batch_next_window(aq_batch *batch, u64 keys);

/* The rows of a float sum, as pieces of 16 bytes. */
struct aq_vectors {
	u32 per_row;
	u32 count;
	u32 flip; /* the bits to invert in each word of an operand */
};

aq_vectors aq_vectors_of(const aq_batch &batch);

/**
 * struct aq_strategy - one way to run a batch
 * @id: its name
 * @row_keys: its keys name rows, not elements
 * @keyless: it works from addresses, and so needs no windows
 * @max_count: optional: the most indices in one batch, given the whole scatter
 * @scratch: optional: the bytes that @launch needs
 * @launch: runs it
 */
struct aq_strategy {
	enum aq_scatter_strategy id;
	bool row_keys;
	bool keyless;
	u64 (*max_count)(const aq_batch &whole);
	size_t (*scratch)(const aq_batch &batch);
	cudaError_t (*launch)(const aq_launch &launch, const aq_batch &batch);
};

/* Hands out pieces of the scratch. Started at 0, it measures them instead. */
struct aq_carver {
	u64 next;

	template <class T>
	T *take(size_t count)
	{
		T *piece = (T *)aq_pointer(next);

		next += (count * sizeof(T) + 255) & ~(size_t)255;
		return piece;
	}
};

AQ_FN u32 aq_div_up(u64 a, u64 b)
{
	return (a + b - 1) / b;
}

static inline u32 aq_bit_length(u64 x)
{
	return x ? 64 - aq_leading_zeros(x) : 0;
}

#endif /* AQ_CUDA_SCATTER_BATCH_CUH */
