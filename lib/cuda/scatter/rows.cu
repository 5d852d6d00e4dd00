// SPDX-License-Identifier: MIT
/* Sums, maxima and minima of rows that may be regrouped, an element to an atomic. */
#include "pieces.cuh"
#include "sink.cuh"

constexpr u32 AHEAD = 8;

template <class Stored>
AQ_DEVICE void load_operands(const aq_piece *pieces, u32 lane, u64 offset, u32 (&value)[AHEAD])
{
#pragma unroll
	for (u32 n = 0; n < AHEAD; n++)
		value[n] = lane < pieces[n].size ?
				   __ldcs(aq_global<Stored>(pieces[n].operands + offset)) :
				   0;
}

template <class M>
static __global__ __launch_bounds__(AQ_PIECES, AQ_PIECE_BLOCKS_PER_SM) void rows_kernel(
	const __grid_constant__ aq_batch batch, const __grid_constant__ aq_sink sink,
	const aq_cutting cutting)
{
	const u32 lane = threadIdx.x & (cutting.width - 1), step = lane * batch.column_weight;
	const u64 offset = lane * batch.scatter.operand[0].step;
	const aq_piece *pieces = aq_line_up_pieces(batch, cutting);
	u32 carried = M::identity;

	for (u32 left = cutting.width; left; left -= AHEAD, pieces += AHEAD) {
		u32 key[AHEAD], value[AHEAD];

		if (batch.size == 4)
			load_operands<u32>(pieces, lane, offset, value);
		else
			load_operands<u16>(pieces, lane, offset, value);
		aq_encode_terms<M>(batch, sink.target, value);
#pragma unroll
		for (u32 n = 0; n < AHEAD; n++) {
			const bool goes_on = n + 1 < left && pieces[n + 1].key == pieces[n].key;

			value[n] = M::join(carried, value[n]);
			carried = goes_on ? value[n] : M::identity;
			key[n] = goes_on || lane >= pieces[n].size ? AQ_NO_KEY :
								     pieces[n].key + step;
		}
		aq_sink_join<M>(sink, key, value);
	}
}

static cudaError_t rows_launch(const aq_launch &launch, const aq_batch &batch)
{
	const aq_cutting cutting = aq_cut_rows(*launch.gpu, batch, 1, AHEAD);
	const aq_sink sink = aq_sink_of(*launch.gpu, batch, aq_target_table(batch));

	return aq_with_sum_or_max(batch, [&](auto monoid) {
		return aq_start(launch, rows_kernel<decltype(monoid)>, cutting.blocks, AQ_PIECES, 0,
				batch, sink, cutting);
	});
}

const aq_kernels aq_rows_kernels = { .launch = rows_launch };
