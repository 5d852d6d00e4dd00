// SPDX-License-Identifier: MIT
/*
 * Ordered float sums of long, aligned rows. After the sort, one thread takes 16
 * bytes of a row through its run, straight from global memory. That is quickest
 * while runs are short, so the tails of long ones are left to the fold.
 */
#include "choose.cuh"
#include "fold.cuh"
#include "native.cuh"

constexpr u32 THREADS = 256;
constexpr u32 AHEAD = 4;
#if __CUDA_ARCH__ >= 800
#define BLOCKS_PER_SM 6
#else
#define BLOCKS_PER_SM 4 /* all that fit */
#endif

static_assert(AQ_TAIL_PLACES % AHEAD == 0, "a tail starts between two rounds");

template <u32 TYPE>
AQ_DEVICE u32 add_word(u32 m, u32 v)
{
	if (TYPE == ATOMICQ_F32)
		return aq_native_float<TYPE, false>(m, v);
	return aq_native_float<TYPE, false>(m & 0xffff, v & 0xffff) |
	       aq_native_float<TYPE, false>(m >> 16, v >> 16) << 16;
}

template <u32 TYPE>
static __global__ __launch_bounds__(THREADS, BLOCKS_PER_SM) void row_fold_kernel(
	const __grid_constant__ aq_batch batch, const aq_sorted sorted, const aq_vectors vectors)
{
	const aq_array &operands = batch.scatter.operand[0];
	const u32 head = aq_thread() / vectors.per_row, flip = vectors.flip;
	const u64 offset = aq_thread() % vectors.per_row * sizeof(uint4);
	const u32 key = aq_key_at(batch, sorted, head);

	if (key >= AQ_MAX_KEYS || (head && sorted.keys[head - 1] == key))
		return;

	uint4 *const target = aq_global<uint4>(aq_key_address(batch, key) + offset);
	uint4 m = *target;
	bool goes_on = true;

	for (u32 round = head - head % AHEAD; goes_on; round += AHEAD) {
		bool mine[AHEAD];
		u32 position[AHEAD];
		uint4 v[AHEAD];

		if (round >= head && aq_in_tail(batch, sorted, round, key))
			break;
		goes_on = aq_key_at(batch, sorted, round + AHEAD) == key;
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			mine[n] = aq_key_at(batch, sorted, round + n) == key;
			position[n] = sorted.payload[min(round + n, batch.items - 1)];
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (mine[n])
				v[n] = __ldcs(aq_global<uint4>(
					aq_element(operands, position[n], 0) + offset));
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (mine[n])
				m = { add_word<TYPE>(m.x, v[n].x ^ flip),
				      add_word<TYPE>(m.y, v[n].y ^ flip),
				      add_word<TYPE>(m.z, v[n].z ^ flip),
				      add_word<TYPE>(m.w, v[n].w ^ flip) };
		}
	}
	*target = m;
}

static cudaError_t row_fold_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_vectors vectors = aq_vectors_of(batch);
	auto kernel = row_fold_kernel<ATOMICQ_F32>;
	aq_sorted sorted;
	cudaError_t err = aq_sort(launch, batch, &sorted);

	if (batch.type == ATOMICQ_F16)
		kernel = row_fold_kernel<ATOMICQ_F16>;
	else if (batch.type == ATOMICQ_BF16)
		kernel = row_fold_kernel<ATOMICQ_BF16>;
	if (!err)
		err = aq_start(launch, kernel, aq_div_up(vectors.count, THREADS), THREADS, 0, batch,
			       sorted, vectors);
	if (!err && batch.items > AQ_TAIL_PLACES)
		err = aq_fold_tails(launch, batch, sorted);
	return err;
}

const aq_strategy aq_row_fold_strategy = {
	.id = AQ_STRATEGY_ROW_FOLD,
	.row_keys = true,
	.max_count = aq_sort_max_count,
	.scratch = aq_sort_scratch,
	.launch = row_fold_launch,
};
