/* SPDX-License-Identifier: MIT */
/*
 * Every threshold that chooses between two ways of running a job. The shapes of
 * kernels, such as their threads and tiles, stand beside those kernels.
 */
#ifndef AQ_GPU_TUNING_H
#define AQ_GPU_TUNING_H

#include "core/base.h"

AQ_BEGIN_C

struct aq_tuning {
	/* Bytes that take about as long to stage as starting another copy does. */
	u64 staging_gap;
	/* Scratch larger than this part of the GPU's memory is not kept for the next job. */
	u32 kept_fraction;

	/* Rounds, of one element for each lane, past which launches beat the resident kernel. */
	u32 resident_max_rounds;
	/* What a scatter's round counts as: it has an index to fetch, and lanes may collide. */
	u32 resident_scatter_weight;
	/* Bytes of pinned memory in one range past which that kernel works on it in place. */
	u32 resident_max_carried;
	/* It holds up whatever waits for the whole GPU, so it leaves this soon. */
	u32 resident_life_us;
	u32 resident_idle_us;
	/* So few single atomics are read across the bus sooner than a copy starts. */
	u32 chains_max_uncopied;

	/* With fewer items, a strategy's extra launches cost more than it saves. */
	u32 shadow_min_items;
	u32 shadow_min_f32_items;
	u32 partition_min_items;
	u32 scan_min_items;
	u32 buckets_min_items;
	u32 exact_buckets_min_items;
	u32 segments_min_items;
	u32 exchange_min_items;
	/* Atomics on a table this small hold each other up, and so buckets pay sooner. */
	u32 crowded_max_keys;
	u32 buckets_min_crowded;
	/* A smaller table is better off in the combining kernel's cache... */
	u32 uncached_min_keys;
	/* ...unless it gets no more rows than this. */
	u32 rows_max_uncombined;

	/* A density is the items for each key. */
	u32 dense_min_density;
	u32 shadow_min_float_density;
	/* Past this, nearly all operands of a max change nothing, and a load can tell. */
	u32 buckets_max_pick_density;
	/* Past these, joining items only within a tile leaves too many atomics, or swaps. */
	u32 tiles_max_density;
	u32 tiles_max_swap_density;
	/* The items times their density, from which a sort costs less than atomics do. */
	u64 segments_min_crowding;

	u32 dense_max_keys;
	u32 dense_max_unordered; /* items */
	u32 hashed_max_items;
	/* Past this, a cache gains more on skewed indices than it costs to set up. */
	u32 tiles_max_items;
	/* The limit for rows that could be lined up instead, and for sums of 16-bit floats. */
	u32 few_tiles_max_items;
	/* The items of a 16-bit sum in `rows`, if its rows are wide enough to sort instead. */
	u32 rows_max_halves;
	/* In elements. Wider rows are better sorted whole than taken element by element. */
	u32 dense_max_row;
	u32 exact_buckets_max_row;
	/* In elements. Narrower rows are not worth sorting, or lining up. */
	u32 segments_min_row;
	u32 rows_min_row;
	/* Bytes in a row from which it is summed as vectors. */
	u32 vector_min_row;

	/* With few tiles for each block, emptying a large cache would be much of the time. */
	u32 small_cache_max_items;
	/* The same for swap loops, and for a table that just the large cache holds. */
	u32 small_cache_max_crowded;

	/* Rows of this many bytes fill enough of their sectors without being grouped. */
	u32 partition_max_row;
	u32 partition_batch;
	/* Bytes. Fewer regions make longer writes, but each should be a small part of the cache. */
	u32 partition_region;

	/* Indices in a sort's batch, if their operands travel with them. */
	u32 sort_batch_carried;
	/* Otherwise the batch's share of the caller's arrays should stay in the cache... */
	u32 sort_batch;
	/* ...unless the table is so large that it matters more to meet it densely. */
	u32 sort_batch_large;
	u64 sort_large_table;
	/* Up to here, a sort leaves half of each multiprocessor to other streams. */
	u32 short_sort_max_items;
};

/* Measured on an H200. */
extern const struct aq_tuning aq_default_tuning;

AQ_END_C

#endif /* AQ_GPU_TUNING_H */
