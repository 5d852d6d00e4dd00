// SPDX-License-Identifier: MIT
/*
 * Narrow types, and min and max on floats, have no atomic instruction, but
 * their monoids do. So they combine into a shadow table of encoded words in
 * the scratch, which is merged into the target at the end.
 */
#include "combine.cuh"
#include "sink.cuh"

constexpr u32 THREADS = 256;

template <class T>
static __global__ void clear_kernel(T *shadow, u32 keys, T identity, const u32 *skip)
{
	if (aq_skipped(skip))
		return;
	for (u32 key = aq_thread(); key < keys; key += gridDim.x * THREADS)
		shadow[key] = identity;
}

template <class M>
static __global__ void merge_kernel(const typename M::T *shadow, u32 keys, const aq_table target,
				    const u32 *skip)
{
	if (aq_skipped(skip))
		return;
	for (u32 key = aq_thread(); key < keys; key += gridDim.x * THREADS) {
		const u64 address = aq_table_address(target, key);

		if (shadow[key] != M::identity)
			aq_store(address, target.size,
				 M::apply(target, aq_load<typename M::T>(address, target.size),
					  shadow[key]));
	}
}

static size_t shadow_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	return (size_t)batch.keys * max(batch.size, 4U);
}

static cudaError_t shadow_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_with_monoid(batch, [&](auto monoid) {
		typedef decltype(monoid) M;
		typedef typename M::T T;
		T *shadow = (T *)launch.scratch;
		const aq_table table = aq_plain_table(aq_address(shadow), sizeof(T),
						      aq_address(shadow + batch.keys),
						      M::wide ? ATOMICQ_U64 : ATOMICQ_U32);
		const u32 blocks =
			min(aq_div_up(batch.keys, THREADS), launch.gpu->multiprocessors * 16);
		cudaError_t err;

		err = aq_start_early(launch, clear_kernel<T>, blocks, THREADS, 0, shadow,
				     batch.keys, M::identity, launch.skip);
		if (!err)
			err = aq_combine_launch(launch, batch, table);
		if (!err)
			err = aq_start_early(launch, merge_kernel<M>, blocks, THREADS, 0, shadow,
					     batch.keys, aq_target_table(batch), launch.skip);
		return err;
	});
}

const aq_kernels aq_shadow_kernels = { .scratch = shadow_scratch, .launch = shadow_launch };
