// SPDX-License-Identifier: MIT
/*
 * Single elements, with no global atomic. The items are grouped by bucket, and then a block joins
 * one bucket's items in shared memory, where each of its keys has a slot.
 *
 * An exact sum has as many words as the batch's terms need. If they do not all fit, the block goes
 * through its items several times, for some of its keys each time.
 */
#include "cache.cuh"
#include "grouping.cuh"

constexpr u32 THREADS = AQ_BUCKET_THREADS;
constexpr u32 AHEAD = AQ_BUCKET_AHEAD;

typedef aq_groups<u16> groups;

struct layout {
	::groups groups;
	u32 slots; /* in a bucket */
	u32 shared_words;
};

/* Adding terms that sum to zero changes only a NaN or a -0. Those need to know of any term. */
AQ_DEVICE bool target_needs_flags(const aq_batch &batch, const layout &layout)
{
	const u32 sign = aq_type_sign(batch.type), inf = aq_float_inf(batch.type);
	bool found = false;

	aq_for_each_element(
		batch, layout.slots, [&](u32 slot) { return layout.groups.lengthen(slot); },
		[&](u32, u64, u32 bits) { found |= bits == sign || (bits & ~sign) > inf; });
	return __syncthreads_or(found);
}

static __global__ __launch_bounds__(THREADS) void sum_kernel(const __grid_constant__ aq_batch batch,
							     const layout layout, const u32 *skip)
{
	extern __shared__ u32 words[];

	if (aq_skipped(skip))
		return;

	aq_fixed_sums sums = layout.groups.format(batch, target_needs_flags(batch, layout),
						  2 * layout.slots <= layout.shared_words);

	sums.words = words;

	const u32 width = sums.count + sums.flagged;

	sums.slots = aq_div_up(layout.slots, aq_div_up(layout.slots, layout.shared_words / width));
	for (u32 first = 0; first < layout.slots; first += sums.slots) {
		const auto key_if_touched = [&](u32 slot) {
			u32 any = 0;

			for (u32 n = 0; n < width; n++)
				any |= words[n * sums.slots + slot];
			return any ? layout.groups.lengthen(first + slot) : AQ_NO_KEY;
		};

		for (u32 n = threadIdx.x; n < width * sums.slots; n += THREADS)
			words[n] = 0;
		__syncthreads();
		layout.groups.for_each_item([&](u32(&slot)[AHEAD], u32(&term)[AHEAD]) {
#pragma unroll
			for (u32 n = 0; n < AHEAD; n++)
				slot[n] -= first;
			sums.add(slot, term);
		});
		__syncthreads();
		aq_for_each_element(
			batch, sums.slots, key_if_touched, [&](u32 slot, u64 address, u32 m) {
				const u32 flags = sums.flagged ? sums.flags()[slot] :
								 AQ_EXACT_POSITIVE;

				aq_store(address, batch.size,
					 aq_round_words(batch, m, (const s32 *)words + slot,
							sums.slots, sums.count, sums.unit, flags));
			});
		__syncthreads();
	}
}

template <class M>
static __global__ __launch_bounds__(THREADS) void join_kernel(
	const __grid_constant__ aq_batch batch, const layout layout,
	const __grid_constant__ aq_table target, const u32 *skip)
{
	extern __shared__ u32 words[];

	if (aq_skipped(skip))
		return;
	for (u32 slot = threadIdx.x; slot < layout.slots; slot += THREADS)
		words[slot] = M::identity;
	__syncthreads();
	layout.groups.for_each_item([&](const u32(&slot)[AHEAD], u32(&value)[AHEAD]) {
		aq_encode_terms<M>(batch, target, value);
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			/* That would leave no trace in a slot, though it changes a NaN's bits. */
			if (slot[n] != AQ_NO_KEY && value[n] == M::identity &&
			    (M::is_float || (M::kind == AQ_MAX && target.inf)))
				aq_join_by_swap<M>(target, layout.groups.lengthen(slot[n]),
						   value[n]);
			else if (slot[n] != AQ_NO_KEY)
				aq_join_shared<M>(&words[slot[n]], value[n]);
			__syncwarp();
		}
	});
	__syncthreads();
	aq_for_each_element(
		batch, layout.slots,
		[&](u32 slot) {
			return words[slot] != M::identity ? layout.groups.lengthen(slot) :
							    AQ_NO_KEY;
		},
		[&](u32 slot, u64 address, u32 m) {
			aq_store(address, batch.size, M::apply(target, m, words[slot]));
		});
}

static layout lay_out(aq_arena &arena, const aq_gpu &gpu, const aq_batch &batch)
{
	const u32 bits = aq_bucket_bits(&gpu, &batch, batch.keys);
	layout layout = { aq_lay_out_groups<u16>(arena, gpu, batch, bits) };

	layout.slots = aq_bucket_slots(batch.keys, bits);
	layout.shared_words = aq_min(gpu.shared_bytes / sizeof(u32),
				     layout.slots * (layout.groups.ranges ? AQ_MAX_WORDS + 1 : 1));
	return layout;
}

static size_t buckets_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_arena arena = {};

	lay_out(arena, gpu, batch);
	return arena.next;
}

template <class... Params, class... Args>
static cudaError_t run(const aq_launch &launch, const aq_batch &batch, const layout &layout,
		       void (*kernel)(Params...), const Args &...args)
{
	cudaError_t err = aq_allow_shared(launch, kernel);

	if (!err)
		err = aq_group(launch, batch, layout.groups);
	if (!err)
		err = aq_start_early(launch, kernel, 1 << layout.groups.bucket_bits, THREADS,
				     layout.shared_words * sizeof(u32), batch, layout, args...,
				     launch.skip);
	return err;
}

static cudaError_t buckets_launch(const aq_launch &launch, const aq_batch &batch)
{
	aq_arena arena = { aq_address(launch.scratch) };
	const layout layout = lay_out(arena, *launch.gpu, batch);

	if (layout.groups.ranges)
		return run(launch, batch, layout, sum_kernel);
	return aq_with_sum_or_max(batch, [&](auto monoid) {
		return run(launch, batch, layout, join_kernel<decltype(monoid)>,
			   aq_target_table(batch));
	});
}

const aq_kernels aq_buckets_kernels = { .scratch = buckets_scratch, .launch = buckets_launch };
