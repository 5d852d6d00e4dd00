// SPDX-License-Identifier: MIT
/*
 * Short exact sums into a table of any size, in two launches. As in buckets.cu, but a block finds
 * each key's slot in a hash table. If that fills up, the block takes fewer of its keys at a time.
 */
#include "grouping.cuh"

constexpr u32 THREADS = AQ_BUCKET_THREADS;
constexpr u32 AHEAD = AQ_BUCKET_AHEAD;
constexpr u32 MIN_SLOTS = 1024;
constexpr u32 MAX_PROBES = 512;
constexpr u64 ALL_KEYS = 1ULL << 32;

struct layout {
	aq_groups<u32> groups;
	u32 slots; /* that would be comfortable */
	u32 shared_words;
};

/* A different number for each key. */
AQ_DEVICE u32 scramble(u32 key)
{
	return key * 0x85ebca6b;
}

/*
 * Whole warps turn their keys into slots. Neighbours get neighbouring slots, and so reach memory
 * together. Returns false if the table is too full.
 */
AQ_DEVICE bool find_slots(u32 *tags, u32 slots, const u32 (&key)[AHEAD], u32 (&slot)[AHEAD])
{
	u32 left = 0;

#pragma unroll
	for (u32 n = 0; n < AHEAD; n++) {
		slot[n] = __umulhi(scramble(key[n] >> AQ_DEAL_BITS), slots - (1 << AQ_DEAL_BITS)) +
			  key[n] % (1 << AQ_DEAL_BITS);
		slot[n] = key[n] == AQ_NO_KEY ? AQ_NO_KEY : slot[n];
		left |= (key[n] != AQ_NO_KEY) << n;
	}
#pragma unroll 1
	for (u32 probes = 0; __any_sync(AQ_ALL_LANES, left); probes++) {
		u32 owner[AHEAD];

		if (probes == MAX_PROBES)
			return false;
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++)
			owner[n] = left >> n & 1 ? atomicCAS(&tags[slot[n]], AQ_NO_KEY, key[n]) :
						   AQ_NO_KEY;
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			const bool found = owner[n] == AQ_NO_KEY || owner[n] == key[n];
			const u32 next = slot[n] + (1 << AQ_DEAL_BITS) + 1;

			left &= ~(found << n);
			slot[n] = found ? slot[n] : min(next, next - slots);
		}
	}
	return true;
}

static __global__ __launch_bounds__(THREADS) void sum_kernel(const __grid_constant__ aq_batch batch,
							     const layout layout)
{
	extern __shared__ u32 tags[];

	aq_await_earlier_kernels();

	aq_fixed_sums sums = layout.groups.format(batch, true, false);

	sums.slots = min(layout.slots, layout.shared_words / (sums.count + 2));
	/* So that the probes' stride leads through every slot. */
	sums.slots -= sums.slots % 3 == 0;
	sums.words = tags + sums.slots;
	for (u64 first = 0, span = ALL_KEYS; first < ALL_KEYS;) {
		bool full = false;

		for (u32 n = threadIdx.x; n < (sums.count + 2) * sums.slots; n += THREADS)
			tags[n] = n < sums.slots ? AQ_NO_KEY : 0;
		__syncthreads();
		layout.groups.for_each_item([&](u32(&key)[AHEAD], u32(&term)[AHEAD]) {
			u32 slot[AHEAD];

#pragma unroll
			for (u32 n = 0; n < AHEAD; n++) {
				if (scramble(key[n]) - first >= span)
					key[n] = AQ_NO_KEY;
				if (key[n] != AQ_NO_KEY)
					aq_prefetch(aq_key_address(batch, key[n]));
			}
			full = full || !find_slots(tags, sums.slots, key, slot);
			if (!full)
				sums.add(slot, term);
		});
		if (__syncthreads_or(full)) {
			span /= 2;
			continue;
		}

		aq_for_each_element(
			batch, sums.slots, [&](u32 slot) { return tags[slot]; },
			[&](u32 slot, u64 address, u32 m) {
				aq_store(address, batch.size,
					 aq_round_words(batch, m, (const s32 *)sums.words + slot,
							sums.slots, sums.count, sums.unit,
							sums.flags()[slot]));
			});
		__syncthreads();
		first += span;
		span *= first % (2 * span) ? 1 : 2;
	}
}

static layout lay_out(aq_arena &arena, const aq_gpu &gpu, const aq_batch &batch)
{
	const u32 keys = min(batch.items, batch.keys);
	/* The table should be half empty, and its tags and flags take room too. */
	const u32 bits = aq_bucket_bits(&gpu, &batch, keys * 3ULL);
	layout layout = { aq_lay_out_groups<u32>(arena, gpu, batch, bits) };

	layout.slots = max(keys >> bits << 1, MIN_SLOTS);
	layout.shared_words =
		aq_min(gpu.shared_bytes / sizeof(u32), layout.slots * (AQ_MAX_WORDS + 2));
	return layout;
}

static size_t hashed_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_arena arena = {};

	lay_out(arena, gpu, batch);
	return arena.next;
}

static cudaError_t hashed_launch(const aq_launch &launch, const aq_batch &batch)
{
	aq_arena arena = { aq_address(launch.scratch) };
	const layout layout = lay_out(arena, *launch.gpu, batch);
	cudaError_t err = aq_allow_shared(launch, sum_kernel);

	if (!err)
		err = aq_group(launch, batch, layout.groups);
	if (!err)
		err = aq_start_early(launch, sum_kernel, 1 << layout.groups.bucket_bits, THREADS,
				     layout.shared_words * sizeof(u32), batch, layout);
	return err;
}

const aq_kernels aq_hashed_kernels = { .scratch = hashed_scratch, .launch = hashed_launch };
