// SPDX-License-Identifier: MIT
/*
 * Ordered float sums of long, aligned rows. After the sort, one thread takes 16
 * bytes of a row through its run, straight from global memory. That is quickest
 * while runs are short, so the tails of long ones are left to the fold.
 */
#include "fold.cuh"
#include "vector.cuh"

constexpr u32 THREADS = 256;
constexpr u32 AHEAD = 2;

/* All that fit: the kernel's pace is that of the loads which it keeps in flight. */
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define BLOCKS_PER_SM 8
#elif __CUDA_ARCH__ > 800
#define BLOCKS_PER_SM 6
#else
#define BLOCKS_PER_SM 4
#endif

static_assert(AQ_TAIL_PLACES % AHEAD == 0, "a tail starts between two rounds");

template <u32 TYPE>
static __global__ __launch_bounds__(THREADS, BLOCKS_PER_SM) void row_fold_kernel(
	const __grid_constant__ aq_batch batch, const aq_sorted sorted, const aq_vectors vectors)
{
	const aq_array &operands = batch.scatter.operand[0];
	const u32 head = aq_thread() / vectors.per_row;
	const u64 offset = aq_thread() % vectors.per_row * sizeof(uint4);

	if (head >= batch.items)
		return;

	/* One round of loads serves a run of one place, which most are on a large table. */
	const u32 key = sorted.keys[head], first = sorted.payload[head];
	const u32 before = head ? sorted.keys[head - 1] : AQ_NO_KEY;
	const u32 after = aq_key_at(batch, sorted, head + 1);

	/* The last test never holds, but keeps that load from being put off. */
	if ((key >= AQ_MAX_KEYS) | (before == key) | (first >= batch.items))
		return;

	uint4 *const target = aq_global<uint4>(aq_key_address(batch, key) + offset);
	const auto addend = [&](u32 position) {
		return aq_addend(vectors, __ldcs(aq_global<uint4>(
						  aq_element(operands, position, 0) + offset)));
	};
	uint4 m = *target;
	bool goes_on = after == key;

	if (!goes_on)
		m = aq_add_vectors<TYPE>(m, addend(first));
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
				v[n] = addend(position[n]);
		}
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			if (mine[n])
				m = aq_add_vectors<TYPE>(m, v[n]);
		}
	}
	*target = m;
}

static cudaError_t row_fold_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_vectors vectors = aq_vectors_of(batch);
	const auto kernel = AQ_VECTOR_KERNEL(row_fold_kernel, batch.type);
	aq_sorted sorted;
	cudaError_t err = aq_sort(launch, batch, &sorted);

	if (!err)
		err = aq_start(launch, kernel, aq_div_up(vectors.count, THREADS), THREADS, 0, batch,
			       sorted, vectors);
	if (!err && batch.items > AQ_TAIL_PLACES)
		err = aq_fold_tails(launch, batch, sorted);
	return err;
}

const aq_kernels aq_row_fold_kernels = { .scratch = aq_scratch_of_sort_alone,
					 .launch = row_fold_launch };
