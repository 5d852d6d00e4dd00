/* SPDX-License-Identifier: MIT */
/*
 * A block's way through a tile of sorted places. Each group of lanes takes a stretch of it,
 * whatever the runs are, so skew costs nothing. A run that crosses stretches is put together in
 * shared memory.
 */
#ifndef AQ_CUDA_SCATTER_WALKER_CUH
#define AQ_CUDA_SCATTER_WALKER_CUH

#include "segments.cuh"

AQ_DEVICE u32 aq_sorted_term(const aq_batch &batch, const aq_sorted &sorted, u32 payload,
			     u32 column)
{
	if (sorted.carried)
		return batch.term == AQ_TERM_OPERAND ? payload : aq_term_of(batch, payload, 0);
	return batch.term == AQ_TERM_OPERAND ? aq_operand<u32>(batch, 0, payload, column) :
					       aq_term_at(batch, payload, column);
}

/* @R is a reducer, as in reducers.cuh, and a lane has that many @COLUMNS. */
template <class R, aq_form FORM, u32 COLUMNS>
struct aq_walker {
	typedef typename R::Total Total;
	typedef std::conditional_t<R::SIZE == 4, u32, u16> Element;

	static constexpr u32 THREADS = AQ_SEGMENT_THREADS;
	static constexpr u32 AHEAD = AQ_MIN_STRETCH;
	static constexpr u32 FAN = 16;

	struct alignas(16) entry {
		u32 key;
		u32 weight; /* in AQ_FORM_ANY: a single element's term, or else the position */
		u64 row;
	};

	struct alignas(sizeof(Element) * COLUMNS) pack {
		Element of[COLUMNS];
	};

	struct shared {
		/* After each stretch comes the next one's first key. */
		entry entries[AQ_MAX_TILE + THREADS + 1];
		Total heads[COLUMNS][THREADS]; /* a stretch's part of a run from before it */
		u32 key_before;
	};

	const aq_batch &batch;
	const aq_segments &layout;
	shared &s;
	u32 tile;
	u32 group;
	u32 first_column, end_column;
	/* The totals of other keys than these are not wanted, and may be anything. */
	u32 least_key = 0, most_key = ~0U;

	__device__ __forceinline__ entry &at(u32 place) const
	{
		return s.entries[place + (place >> layout.stretch_bits)];
	}

	__device__ __forceinline__ u32 column(u32 n) const
	{
		return first_column + (FORM == AQ_FORM_PACKED ? n : n * layout.lanes);
	}

	__device__ __forceinline__ bool has(u32 n) const
	{
		return column(FORM == AQ_FORM_PACKED ? 0 : n) < end_column;
	}

	/* Places that have no key all get AQ_NO_KEY, and so make a run that never ends. */
	__device__ __forceinline__ void stage() const
	{
		constexpr u32 N = AQ_MAX_TILE / THREADS;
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
			if (FORM == AQ_FORM_ANY)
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
		if (FORM != AQ_FORM_ANY)
			aq_load_operand_rows(batch, 0, payload, row);
#pragma unroll
		for (u32 n = 0; n < N; n++) {
			if (threadIdx.x + n * THREADS < layout.tile)
				at(threadIdx.x +
				   n * THREADS) = { key[n] < AQ_MAX_KEYS ? key[n] : AQ_NO_KEY,
						    weight[n], FORM == AQ_FORM_ANY ? 0 : row[n] };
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

		if constexpr (FORM == AQ_FORM_PACKED) {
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
		if constexpr (FORM == AQ_FORM_PACKED) {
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
		if (FORM != AQ_FORM_ANY)
			return load(entry.row, batch.scatter.operand[0].step);
		return { (Element)(batch.scatter.row == 1 ?
					   entry.weight :
					   aq_sorted_term(batch, layout.sorted, entry.weight,
							  first_column)) };
	}

	__device__ __forceinline__ u32 term(u32 v, const entry &entry) const
	{
		return FORM != AQ_FORM_ANY ? R::weigh(v, entry.weight) : v;
	}

	/* Between them, a group's lanes cover its slice of the row. */
	__device__ __forceinline__ void prefetch(u32 key) const
	{
		const u32 lane = threadIdx.x - group * layout.lanes;
		const u32 column =
			first_column + (FORM == AQ_FORM_SPACED ? lane * (COLUMNS - 1) : 0);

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

	/* Leaves the part of a run that goes on in @total. */
	template <class Finish>
	__device__ __forceinline__ void walk(u32 begin, bool joined, Total (&total)[COLUMNS],
					     Finish finish) const
	{
		const entry *const first = &at(begin);
		const u32 stretch = 1 << layout.stretch_bits;

		clear(total);
#pragma unroll 1
		for (u32 base = 0; base < stretch && first[base].key != AQ_NO_KEY; base += AHEAD) {
			const entry *const entries = first + base;
			pack v[AHEAD];
			bool ends[AHEAD];

			if (entries[AHEAD - 1].key < least_key || entries[0].key > most_key) {
				clear(total);
				if (joined)
					keep_head(total);
				joined = false;
				continue;
			}
#pragma unroll
			for (u32 n = 0; n < AHEAD; n++)
				v[n] = operands(entries[n]);
#pragma unroll
			for (u32 n = 0; n < AHEAD; n++) {
				ends[n] = entries[n].key != entries[n + 1].key;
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
				else
					finish(total, entry.key, base + n);
				clear(total);
				joined = false;
			}
		}
		if (joined)
			keep_head(total);
	}

	/*
	 * Adds the heads that have @key, of the groups from @first up to @end. That of every
	 * @fan-th group stands for those up to the next such. @fan is a power of two.
	 */
	__device__ __forceinline__ void gather_heads(u32 first, u32 end, u32 fan, u32 key,
						     Total (&total)[COLUMNS]) const
	{
		const u32 lane = threadIdx.x - group * layout.lanes;

		for (u32 other = first; other < end && at(other << layout.stretch_bits).key == key;
		     other += other & (fan - 1) ? 1 : fan) {
#pragma unroll
			for (u32 n = 0; n < COLUMNS; n++)
				R::merge(total[n], s.heads[n][other * layout.lanes + lane]);
		}
	}

	/* Narrow rows have many groups, and one lane would be long in adding all their heads. */
	__device__ __forceinline__ void fold_heads(u32 groups, bool joined) const
	{
		if (joined && group % FAN == 0) {
			Total total[COLUMNS];

			clear(total);
			gather_heads(group, min(group + FAN, groups), 1,
				     at(group << layout.stretch_bits).key, total);
			keep_head(total);
		}
		__syncthreads();
	}

	/*
	 * The whole block calls this, after stage(). finish(total, key, n) gets each run that lies
	 * within the tile, where @n is the run's last place in this thread's stretch. leave(side,
	 * total) gets the tile's parts of the others.
	 */
	template <class Finish, class Leave>
	__device__ __forceinline__ void reduce(Finish finish, Leave leave) const
	{
		const u32 begin = group << layout.stretch_bits;
		const u32 end = begin + (1 << layout.stretch_bits);
		const bool busy = has(0) && begin < layout.tile;
		const u32 key_before = begin ? at(begin - 1).key : s.key_before;
		const bool joined = busy && at(begin).key == key_before;
		const u32 groups = layout.tile >> layout.stretch_bits, fan = groups > FAN ? FAN : 1;
		Total total[COLUMNS];

		if (busy)
			walk(begin, joined, total, finish);
		__syncthreads();
		if (fan > 1)
			fold_heads(groups, joined);
		if (!busy)
			return;

		const u32 last_key = at(end - 1).key;

		/* A run is completed by the stretch that it starts in. */
		if (last_key < AQ_MAX_KEYS && last_key == at(end).key && last_key != key_before) {
			gather_heads(group + 1, groups, fan, last_key, total);
			if (at(layout.tile).key == last_key)
				leave(AQ_GOES_ON, total);
			else
				finish(total, last_key, end - 1 - begin);
		}
		if (!begin && joined && key_before < AQ_MAX_KEYS) {
			clear(total);
			gather_heads(0, groups, fan, key_before, total);
			leave(AQ_FROM_BEFORE, total);
		}
	}
};

#endif /* AQ_CUDA_SCATTER_WALKER_CUH */
