/* SPDX-License-Identifier: MIT */
/*
 * What segments.cu keeps for one element while it goes along a run. Each has the same members:
 * `Total` is a partial result, and the functions take and give the bits of elements.
 */
#ifndef AQ_CUDA_SCATTER_REDUCERS_CUH
#define AQ_CUDA_SCATTER_REDUCERS_CUH

#include "interval.cuh"
#include "monoid.cuh"

template <u32 TYPE_>
struct aq_exact_reducer {
	typedef aq_interval Total;

	static constexpr u32 TYPE = TYPE_;
	static constexpr u32 SIZE = TYPE == ATOMICQ_F32 ? 4 : 2;
	static constexpr bool can_fail = true;

	AQ_DEVICE Total empty()
	{
		return Total::of(-0.0);
	}

	AQ_DEVICE u32 weigh(u32 v, u32 weight)
	{
		return aq_native_float<TYPE, true>(v, weight);
	}

	AQ_DEVICE void merge(Total &total, const Total &other)
	{
		total.add(other);
	}

	AQ_DEVICE void add(const aq_table &, Total &total, u32 term)
	{
		total.add(Total::of(aq_widen(TYPE, term)));
	}

	/* False, with nothing of use in @m, if the rounding is not proven. */
	AQ_DEVICE bool apply(const aq_table &table, Total total, u32 &m)
	{
		add(table, total, m);
		return total.round(TYPE, m);
	}
};

template <class M, u32 SIZE_>
struct aq_monoid_reducer {
	typedef u32 Total;

	static constexpr u32 SIZE = SIZE_;
	static constexpr bool can_fail = false;

	AQ_DEVICE Total empty()
	{
		return M::identity;
	}

	AQ_DEVICE u32 weigh(u32 v, u32 weight)
	{
		return M::kind == AQ_ADD ? v * weight : v;
	}

	AQ_DEVICE void merge(Total &total, Total other)
	{
		total = M::join(total, other);
	}

	AQ_DEVICE void add(const aq_table &table, Total &total, u32 term)
	{
		merge(total, M::encode(table, term));
	}

	AQ_DEVICE bool apply(const aq_table &table, Total total, u32 &m)
	{
		m = M::apply(table, m, total);
		return true;
	}
};

/* Calls @visit with an object whose type is the reducer for a sum or a pick. */
template <class Visit>
static cudaError_t aq_with_reducer(const aq_batch &batch, Visit visit)
{
	return aq_with_sum_or_max(batch, [&](auto monoid) {
		typedef decltype(monoid) M;

		if constexpr (!M::is_float)
			return batch.size == 4 ? visit(aq_monoid_reducer<M, 4>()) :
						 visit(aq_monoid_reducer<M, 2>());
		else if (batch.type == ATOMICQ_F32)
			return visit(aq_exact_reducer<ATOMICQ_F32>());
		else
			return batch.type == ATOMICQ_F16 ? visit(aq_exact_reducer<ATOMICQ_F16>()) :
							   visit(aq_exact_reducer<ATOMICQ_BF16>());
	});
}

#endif /* AQ_CUDA_SCATTER_REDUCERS_CUH */
