// SPDX-License-Identifier: MIT
/*
 * Sums, maxima and minima of rows, with no atomic. After a sort by row, each block walks a tile of
 * places. seams.cu puts together the runs that cross tiles.
 *
 * A float sum is exact in any mode. It is kept as an interval. Where that does not prove the
 * rounding, the element stays as it was, and is marked for unproven.cu.
 */
#include "walker.cuh"

constexpr u32 THREADS = AQ_SEGMENT_THREADS;
constexpr u32 MAX_LANES = 64;
constexpr u32 MAX_STRETCH = AQ_MAX_TILE / (THREADS / MAX_LANES);
/* Tiles are made shorter until there are that many blocks. */
constexpr u32 ENOUGH_BLOCKS = 512;

AQ_FN constexpr u32 columns_of(aq_form form)
{
	return form == AQ_FORM_ANY ? 1 : AQ_LANE_COLUMNS;
}

/* Stores all of the lane's columns, or returns false if a rounding is not proven. */
template <class R, aq_form FORM, u32 COLUMNS>
AQ_DEVICE bool apply(const aq_walker<R, FORM, COLUMNS> &walker, const typename R::Total *total,
		     u32 key)
{
	const u64 row = aq_key_address(walker.batch, key);
	auto elements = walker.load(row, walker.batch.scatter.step);
	bool proven = true;

#pragma unroll
	for (u32 n = 0; n < COLUMNS; n++) {
		u32 m = elements.of[n];

		proven &= R::apply(walker.layout.target, total[n], m);
		elements.of[n] = m;
	}
	if (proven)
		walker.store(row, walker.batch.scatter.step, elements);
	return proven;
}

/* The whole block calls this. */
AQ_DEVICE void leave_marks(const aq_segments &layout, u32 tile, const u32 *marks, bool marked)
{
	const bool any = __syncthreads_or(marked);

	for (u32 word = 0; any && word < layout.mark_words; word++)
		layout.mark_word(blockIdx.x, threadIdx.x, word) = marks[word];
	if (threadIdx.x == 0) {
		layout.marked[blockIdx.x] = any;
		layout.origins[tile] = AQ_NO_TILE;
	}
}

template <class R, aq_form FORM>
static __global__ __launch_bounds__(THREADS, AQ_SEGMENT_BLOCKS_PER_SM) void tile_kernel(
	const __grid_constant__ aq_batch batch, const __grid_constant__ aq_segments layout)
{
	constexpr u32 COLUMNS = columns_of(FORM);
	typedef aq_walker<R, FORM, COLUMNS> Walker;
	typedef typename R::Total Total;

	__shared__ typename Walker::shared shared;
	const u32 tile = blockIdx.x / layout.slices,
		  first = blockIdx.x % layout.slices * layout.slice;
	const u32 lane = threadIdx.x % layout.lanes;
	const Walker walker = { batch,
				layout,
				shared,
				tile,
				threadIdx.x / layout.lanes,
				first + lane * (FORM == AQ_FORM_PACKED ? COLUMNS : 1),
				min(first + layout.slice, (u32)batch.scatter.row) };
	u32 marks[MAX_STRETCH / 32] = {};
	bool marked = false; /* spares a look at those, which are in local memory */

	const auto finish = [&](const Total *total, u32 key, u32 n) {
		if (!apply(walker, total, key)) {
			marks[n / 32] |= 1U << n % 32;
			marked = true;
		}
	};
	const auto leave = [&](aq_side side, const Total *total) {
#pragma unroll
		for (u32 n = 0; n < COLUMNS; n++) {
			if (walker.has(n))
				layout.end<Total>(batch, tile, side, walker.column(n)) = total[n];
		}
	};

	aq_await_earlier_kernels();
	walker.stage();
	walker.reduce(finish, leave);
	if constexpr (R::can_fail)
		leave_marks(layout, tile, marks, marked);
}

static aq_form form_of(const aq_batch &batch)
{
	const aq_scatter &scatter = batch.scatter;
	const aq_array &operands = scatter.operand[0], &weights = scatter.operand[1];
	const u64 offsets = scatter.row * batch.size | scatter.target | scatter.stride[0] |
			    operands.address | operands.stride;

	if (scatter.row == 1 || !operands.address || (weights.address && weights.step) ||
	    (batch.term == AQ_TERM_OTHER && batch.op != ATOMICQ_OP_MAD))
		return AQ_FORM_ANY;
	if (scatter.step != batch.size || operands.step != batch.size ||
	    offsets % (AQ_LANE_COLUMNS * batch.size))
		return AQ_FORM_SPACED;
	return AQ_FORM_PACKED;
}

/* Its exponent is the bias: all of infinity's bits but the top one. */
static u32 one_of(u32 type)
{
	return aq_type_is_float(type) ? aq_float_inf(type) & aq_float_inf(type) >> 1 : 1;
}

/* Its scratch suffices for any count up to this one, though a smaller count has shorter tiles. */
static aq_segments lay_out(aq_arena &arena, const aq_batch &batch)
{
	aq_segments layout = { .form = form_of(batch) };
	const u32 row = batch.scatter.row, columns = columns_of(layout.form);

	layout.slices = aq_div_up(row, MAX_LANES * columns);
	layout.slice = aq_round_up(aq_div_up(row, layout.slices), columns);
	layout.lanes = layout.slice / columns;

	const u32 groups = THREADS / layout.lanes;
	const u32 most_bits = aq_bit_length(AQ_MAX_TILE / groups) - 1;
	const auto tiles_of = [&](u32 stretch) -> u32 {
		return aq_div_up(batch.items, groups * stretch);
	};
	/* Tiles are halved only while there are too few blocks, which at most doubles those. */
	const u64 most_tiles =
		max(tiles_of(1 << most_bits),
		    min(tiles_of(AQ_MIN_STRETCH), 2 * ENOUGH_BLOCKS / layout.slices));

	layout.stretch_bits = most_bits;
	while (1U << layout.stretch_bits > AQ_MIN_STRETCH &&
	       (u64)tiles_of(1 << layout.stretch_bits) * layout.slices < ENOUGH_BLOCKS)
		layout.stretch_bits--;
	layout.tile = groups << layout.stretch_bits;
	layout.tiles = tiles_of(1 << layout.stretch_bits);

	arena.take<u8>(aq_sort_scratch(batch));
	layout.ends = arena.take<aq_interval>(2 * most_tiles * row);
	if (aq_encoding_of(batch).kind != AQ_FADD)
		return layout;

	layout.mark_words = aq_div_up(min(1U << most_bits, batch.items), 32);
	layout.marked = arena.take<bool>(most_tiles * layout.slices);
	layout.marks = arena.take<u32>(most_tiles * layout.slices * layout.mark_words * THREADS);
	layout.origins = arena.take<u32>(most_tiles);
	layout.parts_left = arena.take<u32>((most_tiles - 1) * row);
	layout.sums = arena.take<aq_narrow_sum>((most_tiles - 1) * row);
	return layout;
}

static size_t segments_scratch(const aq_gpu &gpu, const aq_batch &batch)
{
	aq_arena arena = {};

	lay_out(arena, batch);
	return arena.next;
}

template <class R>
static cudaError_t reduce(const aq_launch &launch, const aq_batch &batch)
{
	constexpr void (*kernels[])(aq_batch, aq_segments) = { tile_kernel<R, AQ_FORM_ANY>,
							       tile_kernel<R, AQ_FORM_SPACED>,
							       tile_kernel<R, AQ_FORM_PACKED> };
	aq_arena arena = { aq_address(launch.scratch) };
	aq_segments layout = lay_out(arena, batch);
	cudaError_t err = aq_sort(launch, batch, &layout.sorted);

	layout.target = aq_target_table(batch);
	layout.weight = batch.op == ATOMICQ_OP_MAD ? batch.scatter.constant[1].lo :
						     one_of(batch.type);
	if (batch.term == AQ_TERM_NEGATED)
		layout.weight = aq_op_negate(batch.type, one_of(batch.type));
	if (!err)
		err = aq_start_early(launch, kernels[layout.form], layout.tiles * layout.slices,
				     THREADS, 0, batch, layout);
	if (!err)
		err = aq_join_seams(launch, batch, layout);
	return err || !R::can_fail ? err : aq_sum_unproven(launch, batch, layout);
}

static cudaError_t segments_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_with_reducer(batch, [&](auto reducer) {
		return reduce<decltype(reducer)>(launch, batch);
	});
}

const aq_kernels aq_segments_kernels = { .scratch = segments_scratch, .launch = segments_launch };
