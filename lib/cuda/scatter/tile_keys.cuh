/* SPDX-License-Identifier: MIT */
/* The different keys of one tile, as a hash table in shared memory. It starts full of AQ_NO_KEY. */
#ifndef AQ_CUDA_SCATTER_TILE_KEYS_CUH
#define AQ_CUDA_SCATTER_TILE_KEYS_CUH

#include "items.cuh"

constexpr u32 AQ_TILE_THREADS = 512;
constexpr u32 AQ_TILE_ITEMS = 4;
constexpr u32 AQ_TILE_ENTRY_BITS = 12;
constexpr u32 AQ_TILE_ENTRIES = 1 << AQ_TILE_ENTRY_BITS;
constexpr u32 AQ_ENTRY_MADE = 1U << 31;

static_assert(AQ_TILE_ENTRIES > AQ_TILE_THREADS * AQ_TILE_ITEMS,
	      "a search for a free entry must end");

/* Finds or makes @key's entry, and adds AQ_ENTRY_MADE for the one caller that made it. */
AQ_DEVICE_CALL u32 aq_find_entry(u32 *tags, u32 key)
{
	u32 entry = aq_hash(key, AQ_TILE_ENTRY_BITS), owner;

	while ((owner = atomicCAS(&tags[entry], AQ_NO_KEY, key)) != AQ_NO_KEY && owner != key)
		entry = (entry + 1) % AQ_TILE_ENTRIES;
	return owner == key ? entry : entry + AQ_ENTRY_MADE;
}

#endif /* AQ_CUDA_SCATTER_TILE_KEYS_CUH */
