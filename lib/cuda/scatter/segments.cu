// SPDX-License-Identifier: MIT
/*
 * Sums, maxima and minima of rows, with no atomic. After a sort by row, each block takes a tile of
 * places, and each group of lanes a stretch of it, whatever the runs are. So skew costs nothing.
 * A run that crosses stretches is put together in shared memory, and one that crosses tiles by
 * seams.cu.
 *
 * A float sum is exact in any mode. It is kept as an interval, and the rare element whose rounding
 * that does not prove is summed again in core's accumulator.
 */
#include "seams.cuh"

constexpr u32 THREADS = 256;
constexpr u32 MAX_TILE = 1024;
constexpr u32 BLOCKS_PER_SM = 4;
constexpr u32 MAX_LANES = 64;
constexpr u32 MAX_STRETCH = MAX_TILE / (THREADS / MAX_LANES);
constexpr u32 AHEAD = 4;
constexpr u32 LANE_COLUMNS = 4;
/* Tiles are made shorter until there are that many blocks. */
constexpr u32 ENOUGH_BLOCKS = 512;

/* How a lane gets its terms. */
enum form {
	ANY, /* one column, of any op and layout */
	SPACED, /* several columns of an array, a group's width apart, times a weight for the row */
	PACKED /* likewise, but side by side and in one load */
};

struct layout : aq_tiles {
	u32 stretch_bits;
	u32 lanes; /* in a group, which has one stretch */
	u32 slices; /* of a row; each has blocks of its own */
	u32 slice; /* columns in each */
	u32 weight; /* if no array has them */
};

struct alignas(16) entry {
	u32 key;
	u32 weight; /* in the form ANY: the term of a single element, or else the position */
	u64 row;
};

template <class R, form FORM>
struct walker {
	typedef typename R::Total Total;
	typedef std::conditional_t<R::SIZE == 4, u32, u16> Element;

	static constexpr u32 COLUMNS = FORM == ANY ? 1 : LANE_COLUMNS;

	struct alignas(sizeof(Element) * COLUMNS) pack {
		Element of[COLUMNS];
	};

	struct shared {
		entry entries[MAX_TILE + THREADS +
			      1]; /* after each stretch, the next one's first key */
		Total heads[COLUMNS][THREADS]; /* a stretch's part of a run from before it */
		u32 key_before;
	};

	const aq_batch &batch;
	const struct layout &layout;
	shared &s;
	u32 tile;
	u32 group;
	u32 first_column, end_column;

	__device__ __forceinline__ entry &at(u32 place) const
	{
		return s.entries[place + (place >> layout.stretch_bits)];
	}

	__device__ __forceinline__ u32 column(u32 n) const
	{
		return first_column + (FORM == PACKED ? n : n * layout.lanes);
	}

	__device__ __forceinline__ bool has(u32 n) const
	{
		return column(FORM == PACKED ? 0 : n) < end_column;
	}

	/* Places that have no key all get AQ_NO_KEY, and so make a run that never ends. */
	__device__ __forceinline__ void stage() const
	{
		constexpr u32 N = MAX_TILE / THREADS;
		const aq_array &weights = batch.scatter.operand[1];
		const u32 base = tile * layout.tile, end = min(base + layout.tile, batch.items);
		u32 key[N], payload[N], weight[N], edge = AQ_NO_KEY;
		u64 row[N];

		if (threadIdx.x == 0 && base)
			edge = layout.sorted.keys[base - 1];
		if (threadIdx.x == 1)
			edge = aq_key_at(batch, layout.sorted, base + layout.tile);
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			const u32 place = base + threadIdx.x + n * THREADS;

			key[n] = place < end ? layout.sorted.keys[place] : AQ_NO_KEY;
			payload[n] = layout.sorted.payload[min(place, end - 1)];
		}
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (FORM == ANY)
				weight[n] =
					batch.scatter.row > 1 || key[n] >= AQ_MAX_KEYS ?
						payload[n] :
						aq_sorted_term(batch, layout.sorted, payload[n], 0);
			else
				weight[n] = weights.address ?
						    *aq_global<Element>(
							    aq_element(weights, payload[n], 0)) :
						    layout.weight;
		}
		if (FORM != ANY)
			aq_load_operand_rows(batch, 0, payload, row);
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (threadIdx.x + n * THREADS < layout.tile)
				at(threadIdx.x +
				   n * THREADS) = { key[n] < AQ_MAX_KEYS ? key[n] : AQ_NO_KEY,
						    weight[n], FORM == ANY ? 0 : row[n] };
		}
		if (threadIdx.x < 2)
			(threadIdx.x ? at(layout.tile).key : s.key_before) =
				edge < AQ_MAX_KEYS ? edge : AQ_NO_KEY;
		__syncthreads();
		if (const u32 end = (threadIdx.x + 1) << layout.stretch_bits; end <= layout.tile)
			(&at(end - 1))[1].key = at(end).key;
		__syncthreads();
	}

	__device__ __forceinline__ pack load(u64 row, u64 step) const
	{
		pack found = {};

		if constexpr (FORM == PACKED) {
			found = *aq_global<pack>(row + first_column * sizeof(Element));
		} else {
#pragma unroll
			for (u32 n = 0; n < COLUMNS; n++)
				found.of[n] = *aq_global<Element>(
					row + min(column(n), end_column - 1) * step);
		}
		return found;
	}

	__device__ __forceinline__ void store(u64 row, u64 step, const pack &elements) const
	{
		if constexpr (FORM == PACKED) {
			*aq_global<pack>(row + first_column * sizeof(Element)) = elements;
		} else {
#pragma unroll
			for (u32 n = 0; n < COLUMNS; n++) {
				if (has(n))
					*aq_global<Element>(row + column(n) * step) =
						elements.of[n];
			}
		}
	}

	__device__ __forceinline__ pack operands(const entry &entry) const
	{
		if (FORM != ANY)
			return load(entry.row, batch.scatter.operand[0].step);
		return { (Element)(batch.scatter.row == 1 ?
					   entry.weight :
					   aq_sorted_term(batch, layout.sorted, entry.weight,
							  first_column)) };
	}

	__device__ __forceinline__ u32 term(u32 v, const entry &entry) const
	{
		return FORM != ANY ? R::weigh(v, entry.weight) : v;
	}

	/* The run lies within the tile, and has @place. */
	static __device__ __noinline__ void sum_in_core(const walker walker, u32 place)
	{
		const u32 key = walker.at(place).key;
		const u64 row = aq_key_address(walker.batch, key);
		aq_narrow_sum sums[COLUMNS] = {};
		u32 end = place + 1;

		aq_report_strategy(walker.batch.report, AQ_STRATEGY_UNPROVEN);
		while (place && walker.at(place - 1).key == key)
			place--;
		while (walker.at(end).key == key)
			end++;
#pragma unroll 2
		for (; place <= end; place++) {
			const entry entry = walker.at(min(place, end - 1));
			const pack v = place < end ? walker.operands(entry) :
						     walker.load(row, walker.batch.scatter.step);

#pragma unroll
			for (u32 n = 0; n < COLUMNS; n++)
				sums[n].template add<R::TYPE>(
					place < end ? walker.term(v.of[n], entry) : v.of[n]);
		}
#pragma unroll 1
		for (u32 n = 0; n < COLUMNS && walker.has(n); n++)
			*aq_global<Element>(row + walker.column(n) * walker.batch.scatter.step) =
				sums[n].template round<R::TYPE>();
	}

	/* Between them, a group's lanes cover its slice of the row. */
	__device__ __forceinline__ void prefetch(u32 key) const
	{
		const u32 lane = threadIdx.x - group * layout.lanes;
		const u32 column = first_column + (FORM == SPACED ? lane * (COLUMNS - 1) : 0);

		aq_prefetch(aq_key_address(batch, key) +
			    min(column, end_column - 1) * batch.scatter.step);
	}

	AQ_DEVICE void clear(Total (&total)[COLUMNS])
	{
		for (Total &each : total)
			each = R::empty();
	}

	__device__ __forceinline__ void keep_head(const Total (&total)[COLUMNS]) const
	{
#pragma unroll
		for (u32 n = 0; n < COLUMNS; n++)
			s.heads[n][threadIdx.x] = total[n];
	}

	__device__ __forceinline__ void sum_again(u32 place) const
	{
		if constexpr (R::can_fail)
			sum_in_core(*this, place);
	}

	/* False if the rounding is not proven. */
	__device__ __forceinline__ bool finish(const Total (&total)[COLUMNS], u32 key) const
	{
		const u64 row = aq_key_address(batch, key);
		pack elements = load(row, batch.scatter.step);
		bool proven = true;

#pragma unroll
		for (u32 n = 0; n < COLUMNS; n++) {
			u32 m = elements.of[n];

			proven &= R::apply(layout.target, total[n], m);
			elements.of[n] = m;
		}
		if (proven)
			store(row, batch.scatter.step, elements);
		return proven;
	}

	/* Leaves the part of a run that goes on in @total. */
	__device__ __forceinline__ void walk(u32 begin, bool joined, Total (&total)[COLUMNS]) const
	{
		const entry *const first = &at(begin);
		const u32 stretch = 1 << layout.stretch_bits;
		u32 unproven[MAX_STRETCH / 32] = {};

		clear(total);
#pragma unroll 1
		for (u32 base = 0; base < stretch && first[base].key != AQ_NO_KEY; base += AHEAD) {
			const entry *const entries = first + base;
			pack v[AHEAD];
			bool ends[AHEAD];

#pragma unroll
			for (u32 n = 0; n < AHEAD; n++) {
				ends[n] = entries[n].key != entries[n + 1].key;
				v[n] = operands(entries[n]);
				if (ends[n])
					prefetch(entries[n].key);
			}
#pragma unroll
			for (u32 n = 0; n < AHEAD; n++) {
				const entry entry = entries[n];

#pragma unroll
				for (u32 c = 0; c < COLUMNS; c++)
					R::add(layout.target, total[c], term(v[n].of[c], entry));
				if (!ends[n])
					continue;
				if (joined)
					keep_head(total);
				else if (!finish(total, entry.key))
					unproven[base / 32] |= 1 << (base + n) % 32;
				clear(total);
				joined = false;
			}
		}
		if (joined)
			keep_head(total);
#pragma unroll 1
		for (u32 word = 0; R::can_fail && word * 32 < stretch; word++) {
			for (u32 left = unproven[word]; left; left &= left - 1)
				sum_again(begin + word * 32 + __ffs(left) - 1);
		}
	}

	/* Adds the heads of the stretches from @place on that have @key. Returns if it goes on still. */
	__device__ __forceinline__ bool gather_heads(u32 place, u32 key,
						     Total (&total)[COLUMNS]) const
	{
		const u32 lane = threadIdx.x - group * layout.lanes;

		for (; place < layout.tile && at(place).key == key;
		     place += 1 << layout.stretch_bits) {
			const u32 thread = (place >> layout.stretch_bits) * layout.lanes + lane;

#pragma unroll
			for (u32 n = 0; n < COLUMNS; n++)
				R::merge(total[n], s.heads[n][thread]);
		}
		return at(layout.tile).key == key;
	}

	__device__ __forceinline__ void leave(aq_side side, const Total (&total)[COLUMNS]) const
	{
#pragma unroll
		for (u32 n = 0; n < COLUMNS; n++) {
			if (has(n))
				layout.end<Total>(batch, tile, side, column(n)) = total[n];
		}
	}

	__device__ __forceinline__ void run() const
	{
		const u32 begin = group << layout.stretch_bits;
		const u32 end = begin + (1 << layout.stretch_bits);
		Total total[COLUMNS];

		stage();

		const bool busy = has(0) && begin < layout.tile;
		const u32 key_before = begin ? at(begin - 1).key : s.key_before;

		if (busy)
			walk(begin, at(begin).key == key_before, total);
		__syncthreads();
		if (!busy)
			return;

		const u32 last_key = at(end - 1).key;

		/* A run is completed by the stretch that it starts in. */
		if (last_key < AQ_MAX_KEYS && last_key == at(end).key && last_key != key_before) {
			if (gather_heads(end, last_key, total))
				leave(AQ_GOES_ON, total);
			else if (!finish(total, last_key))
				sum_again(end - 1);
		}
		if (!begin && key_before < AQ_MAX_KEYS && key_before == at(0).key) {
			clear(total);
			gather_heads(0, key_before, total);
			leave(AQ_FROM_BEFORE, total);
		}
	}
};

template <class R, form FORM>
static __global__
__launch_bounds__(THREADS, BLOCKS_PER_SM) void tile_kernel(const __grid_constant__ aq_batch batch,
							   const __grid_constant__ layout layout)
{
	__shared__ typename walker<R, FORM>::shared shared;
	const u32 first = blockIdx.x % layout.slices * layout.slice;
	const u32 lane = threadIdx.x % layout.lanes;

	aq_await_earlier_kernels();
	if (aq_thread() == 0)
		*layout.nr_lost = 0;
	walker<R, FORM>{ batch,
			 layout,
			 shared,
			 blockIdx.x / layout.slices,
			 threadIdx.x / layout.lanes,
			 first + lane * (FORM == PACKED ? LANE_COLUMNS : 1),
			 min(first + layout.slice, (u32)batch.scatter.row) }
		.run();
}

static form form_of(const aq_batch &batch)
{
	const aq_scatter &scatter = batch.scatter;
	const aq_array &operands = scatter.operand[0], &weights = scatter.operand[1];
	const u64 offsets = scatter.row * batch.size | scatter.target | scatter.stride[0] |
			    operands.address | operands.stride;

	if (scatter.row == 1 || !operands.address || (weights.address && weights.step) ||
	    (batch.term == AQ_TERM_OTHER && batch.op != ATOMICQ_OP_MAD))
		return ANY;
	if (scatter.step != batch.size || operands.step != batch.size ||
	    offsets % (LANE_COLUMNS * batch.size))
		return SPACED;
	return PACKED;
}

/* Its exponent is the bias: all of infinity's bits but the top one. */
static u32 one_of(u32 type)
{
	return aq_type_is_float(type) ? aq_float_inf(type) & aq_float_inf(type) >> 1 : 1;
}

static layout lay_out(aq_arena &arena, const aq_batch &batch)
{
	const u32 row = batch.scatter.row, columns = form_of(batch) == ANY ? 1 : LANE_COLUMNS;
	const u32 long_tiles = aq_div_up(batch.items, MAX_TILE / 2);
	layout layout = {};

	layout.slices = aq_div_up(row, MAX_LANES * columns);
	layout.slice = aq_round_up(aq_div_up(row, layout.slices), columns);
	layout.lanes = layout.slice / columns;

	const u32 groups = THREADS / layout.lanes;

	layout.stretch_bits = aq_bit_length(MAX_TILE / groups) - 1;
	while (1U << layout.stretch_bits > AHEAD &&
	       (u64)aq_div_up(batch.items, groups << layout.stretch_bits) * layout.slices <
		       ENOUGH_BLOCKS)
		layout.stretch_bits--;
	layout.tile = groups << layout.stretch_bits;
	layout.tiles = aq_div_up(batch.items, layout.tile);

	arena.take<u8>(aq_sort_scratch(batch));
	/* As many as any count up to this one can have. */
	layout.ends = arena.take<aq_interval>(
		2 * ((u64)long_tiles * row + 2 * ENOUGH_BLOCKS * layout.slice));
	aq_lay_out_seams(arena, batch, layout);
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
	constexpr void (*kernels[])(aq_batch, layout) = { tile_kernel<R, ANY>,
							  tile_kernel<R, SPACED>,
							  tile_kernel<R, PACKED> };
	aq_arena arena = { aq_address(launch.scratch) };
	layout layout = lay_out(arena, batch);
	cudaError_t err = aq_sort(launch, batch, &layout.sorted);

	layout.target = aq_target_table(batch);
	layout.weight = batch.op == ATOMICQ_OP_MAD ? batch.scatter.constant[1].lo :
						     one_of(batch.type);
	if (batch.term == AQ_TERM_NEGATED)
		layout.weight = aq_op_negate(batch.type, one_of(batch.type));
	if (!err)
		err = aq_start_early(launch, kernels[form_of(batch)], layout.tiles * layout.slices,
				     THREADS, 0, batch, layout);
	return err ? err : aq_join_seams(launch, batch, layout);
}

static cudaError_t segments_launch(const aq_launch &launch, const aq_batch &batch)
{
	return aq_with_reducer(batch, [&](auto reducer) {
		return reduce<decltype(reducer)>(launch, batch);
	});
}

const aq_kernels aq_segments_kernels = { .scratch = segments_scratch, .launch = segments_launch };
