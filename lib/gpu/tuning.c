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
	.partition_min_items = 1 << 21,
	.scan_min_items = 1 << 13,
	.vector_min_row = 64,
	.rows_min_keys = 4097,

	.small_cache_max_items = 1 << 22,
	.small_cache_max_crowded = 1 << 20,

	.partition_max_row = 32,
	.partition_batch = 1 << 26,
	.partition_region = 16 << 20,

	.sort_batch_carried = 1 << 26,
	.sort_batch = 1 << 23,
	.sort_batch_large = 1 << 25,
	.sort_large_table = 256 << 20,
	.short_sort_max_items = 1 << 20,
	.close_gaps_min_items = 1 << 20,
};
