/* SPDX-License-Identifier: MIT */
/*
 * A stable sort of a batch by row, and how kernels walk the result. A run is
 * all the places that hold one key. AQ_BAD_KEY and AQ_NO_KEY come last, mixed.
 */
#ifndef AQ_CUDA_SCATTER_SORT_CUH
#define AQ_CUDA_SCATTER_SORT_CUH

#include "items.cuh"

/* A place's payload is its position in the batch or, if @carried, its operand itself. */
struct aq_sorted {
	const u32 *keys;
	const u32 *payload;
	bool carried;
};

size_t aq_sort_scratch(const aq_batch &batch);

/* For a strategy that needs no more than that. */
static inline size_t aq_scratch_of_sort_alone(const aq_gpu &gpu, const aq_batch &batch)
{
	return aq_sort_scratch(batch);
}

/* Uses the start of the scratch. Reports bad indices, and zeroes their old values. */
cudaError_t aq_sort(const aq_launch &launch, const aq_batch &batch, aq_sorted *sorted);

AQ_DEVICE u32 aq_key_at(const aq_batch &batch, const aq_sorted &sorted, u32 place)
{
	return place < batch.items ? sorted.keys[place] : AQ_NO_KEY;
}

constexpr u32 AQ_RUN_WARPS = 8;
constexpr u32 AQ_RUN_THREADS = AQ_RUN_WARPS * AQ_WARP;

/* A block takes some places, and 2^column_bits columns of their rows. */
struct aq_tiling {
	u32 column_bits;
	u32 groups; /* of that many columns, in a row */
};

static inline aq_tiling aq_tiling_of(const aq_batch &batch)
{
	const u32 column_bits = min(aq_bit_length(batch.scatter.row - 1), 5U);

	return { column_bits, aq_div_up(batch.scatter.row, 1 << column_bits) };
}

/*
 * threadIdx.x, hidden from the compiler. It would otherwise hoist all that an
 * unrolled loop derives from it out of any loop around, and run out of registers.
 */
AQ_DEVICE u32 aq_thread_afresh()
{
	u32 thread;

	asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
	return thread;
}

struct aq_runs {
	u32 all;
	u32 early; /* those that start before the last warp's share of the span */
};

/*
 * The whole block lists, in @starts, where runs start among the @span places
 * from @base on, and after them where the last one is cut off. With @resume, one
 * starts at @base whatever lies before it.
 */
template <u32 MAX_SPAN>
AQ_DEVICE aq_runs aq_find_runs(const aq_batch &batch, const aq_sorted &sorted, u32 base, u32 span,
			       bool resume, u16 (&starts)[MAX_SPAN + 1])
{
	constexpr u32 ROUNDS = MAX_SPAN / AQ_RUN_THREADS;
	__shared__ u32 counts[AQ_RUN_WARPS];
	const u32 warp = aq_thread_afresh() / AQ_WARP, share = span / AQ_RUN_WARPS;
	const u32 size = min(span, batch.items - base), end = min((warp + 1) * share, size);
	const u32 first = warp * share + aq_lane();
	const u32 *keys = sorted.keys + base;
	u32 heads[ROUNDS], count = 0, next = 0;
	aq_runs runs = {};

#pragma unroll
	for (u32 n = 0; n < ROUNDS; n++) {
		const u32 place = min(first + n * AQ_WARP, size - 1);
		const bool opens = !place && (resume || !base);

		heads[n] = (keys[place] != *(keys + place - !opens)) | opens;
	}
#pragma unroll
	for (u32 n = 0; n < ROUNDS; n++) {
		heads[n] = __ballot_sync(AQ_ALL_LANES, heads[n] && first + n * AQ_WARP < end);
		count += __popc(heads[n]);
	}
	if (aq_lane() == 0)
		counts[warp] = count;
	__syncthreads();

	for (u32 other = 0; other < AQ_RUN_WARPS; other++) {
		if (other == warp)
			next = runs.all;
		runs.early = runs.all;
		runs.all += counts[other];
	}
#pragma unroll
	for (u32 n = 0; n < ROUNDS; n++) {
		if (heads[n] >> aq_lane() & 1)
			starts[next + __popc(heads[n] & ((1U << aq_lane()) - 1))] =
				first + n * AQ_WARP;
		next += __popc(heads[n]);
	}
	if (threadIdx.x == 0)
		starts[runs.all] = size;
	__syncthreads();
	return runs;
}

#endif /* AQ_CUDA_SCATTER_SORT_CUH */
