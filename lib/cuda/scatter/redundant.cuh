/* SPDX-License-Identifier: MIT */
/*
 * Takes the keys from items that would leave their elements as they are. Such an
 * item counts as applied when its element was read, so a stale copy will do.
 */
#ifndef AQ_CUDA_SCATTER_REDUNDANT_CUH
#define AQ_CUDA_SCATTER_REDUNDANT_CUH

#include "sink.cuh"

/*
 * Most operands of a max or an or leave a busy element as it is, and a load costs
 * less than an atomic. Returns whether the warp dropped enough items to repay the loads.
 */
template <class M, u32 ITEMS, class T>
AQ_DEVICE bool aq_drop_absorbed(const aq_table &table, u32 (&key)[ITEMS], const T (&value)[ITEMS])
{
	T seen[ITEMS];
	int gain = 0;

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] < AQ_MAX_KEYS)
			seen[n] = __ldca(aq_global<T>(table.base + key[n] * table.unit));
	}
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] >= AQ_MAX_KEYS)
			continue;

		const T held = seen[n] ^ (T)table.flip;

		if (aq_suits_atomic<M>(value[n]) && M::join(held, value[n]) == held)
			key[n] = AQ_NO_KEY;
		gain += key[n] == AQ_NO_KEY ? 1 : -1;
	}
	return __popc(__ballot_sync(AQ_ALL_LANES, gain > 0)) >= AQ_WARP / 2;
}

/*
 * A zero or tiny f32 operand needs a swap loop, but seldom changes its element.
 * Looking at all of a tile's at once saves waiting for each in turn.
 */
template <class M, u32 ITEMS>
AQ_DEVICE void aq_drop_tiny(const aq_sink &sink, u32 (&key)[ITEMS], const u32 (&value)[ITEMS])
{
	/* A shadow table cannot tell what -0 would do to the target. */
	const bool direct = sink.table.base == sink.target.base;
	u32 seen[ITEMS], tiny = 0;

#pragma unroll
	for (u32 n = 0; n < ITEMS; n++)
		tiny |= (u32)!aq_survives_flush(value[n]) << n;
	if (!tiny)
		return;
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (key[n] >= AQ_MAX_KEYS || (!direct && value[n] == M::identity))
			tiny &= ~(1 << n);
		if (tiny >> n & 1)
			seen[n] =
				__ldca(aq_global<u32>(sink.table.base + key[n] * sink.table.unit));
	}
#pragma unroll
	for (u32 n = 0; n < ITEMS; n++) {
		if (tiny >> n & 1 && M::join(seen[n], value[n]) == seen[n])
			key[n] = AQ_NO_KEY;
	}
}

#endif /* AQ_CUDA_SCATTER_REDUNDANT_CUH */
