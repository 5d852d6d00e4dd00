// SPDX-License-Identifier: MIT
#include "lib/gpu/tuning.h"

const struct aq_tuning aq_default_tuning = {
	.staging_gap = 64 << 10,
	.kept_fraction = 8,

	.resident_max_rounds = 12,
	.resident_scatter_weight = 3,
	.resident_max_carried = 1024,
	.resident_life_us = 850,
	.resident_idle_us = 250,
	.chains_max_uncopied = 8,

	.shadow_min_items = 1 << 16,
	.shadow_min_f32_items = 1 << 23,
	.partition_min_items = 1 << 21,
	.scan_min_items = 1 << 13,
	.buckets_min_items = 1 << 23,
	.exact_buckets_min_items = 1 << 18,
	.segments_min_items = 1 << 22,
	.exchange_min_items = 1 << 18,
	.crowded_max_keys = 1 << 15,
	.buckets_min_crowded = 1 << 21,
	.uncached_min_keys = 4097,
	.rows_max_uncombined = 8192,

	.dense_min_density = 64,
	.shadow_min_float_density = 4,
	.buckets_max_pick_density = 512,
	.tiles_max_density = 127,
	.tiles_max_swap_density = 24,
	.segments_min_crowding = 1ULL << 32,

	.dense_max_keys = 4096,
	.dense_max_unordered = 1 << 24,
	.hashed_max_items = 1 << 22,
	.tiles_max_items = (1 << 21) - 1,
	.few_tiles_max_items = 1 << 19,
	.rows_max_halves = 1 << 24,
	.dense_max_row = 127,
	.exact_buckets_max_row = 4,
	.segments_min_row = 32,
	.rows_min_row = 8,
	.vector_min_row = 64,

	.small_cache_max_items = 1 << 22,
	.small_cache_max_crowded = 1 << 20,

	.partition_max_row = 16,
	.partition_batch = 1 << 26,
	.partition_region = 16 << 20,

	.sort_batch_carried = 1 << 26,
	.sort_batch = 1 << 23,
	.sort_batch_large = 1 << 25,
	.sort_large_table = 256 << 20,
	.short_sort_max_items = 1 << 19,
};
