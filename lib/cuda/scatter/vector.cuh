/* SPDX-License-Identifier: MIT */
/* Sums of f16, bf16 and f32, 16 bytes at a time. */
#ifndef AQ_CUDA_SCATTER_VECTOR_CUH
#define AQ_CUDA_SCATTER_VECTOR_CUH

#include "items.cuh"
#include "lib/cuda/device/native.cuh"

/* The rows of a float sum, as pieces of 16 bytes. */
struct aq_vectors {
	u32 per_row;
	u32 count;
	u32 flip; /* the bits to invert in each word of an operand */
};

static inline aq_vectors aq_vectors_of(const aq_batch &batch)
{
	const u32 per_row = batch.scatter.row * batch.size / sizeof(uint4);
	const u32 signs = batch.size == 2 ? 0x80008000 : 0x80000000;

	return { per_row, (u32)batch.scatter.count * per_row,
		 batch.term == AQ_TERM_NEGATED ? signs : 0 };
}

template <u32 TYPE>
AQ_DEVICE u32 aq_add_words(u32 m, u32 v)
{
	if (TYPE == ATOMICQ_F32)
		return aq_native_float<TYPE, false>(m, v);
	return aq_native_float<TYPE, false>(m & 0xffff, v & 0xffff) |
	       aq_native_float<TYPE, false>(m >> 16, v >> 16) << 16;
}

template <u32 TYPE>
AQ_DEVICE uint4 aq_add_vectors(uint4 m, uint4 v)
{
	return { aq_add_words<TYPE>(m.x, v.x), aq_add_words<TYPE>(m.y, v.y),
		 aq_add_words<TYPE>(m.z, v.z), aq_add_words<TYPE>(m.w, v.w) };
}

/* What is to be added, given an operand as it was loaded. */
AQ_DEVICE uint4 aq_addend(const aq_vectors &vectors, uint4 v)
{
	return { v.x ^ vectors.flip, v.y ^ vectors.flip, v.z ^ vectors.flip, v.w ^ vectors.flip };
}

/* The instance of a kernel template for one of AQ_ON_NARROW_FLOATS. Launching NULL fails. */
#define AQ_VECTOR_KERNEL(kernel, type)                   \
	((type) == ATOMICQ_F16	? kernel<ATOMICQ_F16> :  \
	 (type) == ATOMICQ_BF16 ? kernel<ATOMICQ_BF16> : \
	 (type) == ATOMICQ_F32	? kernel<ATOMICQ_F32> :  \
				  nullptr)

#endif /* AQ_CUDA_SCATTER_VECTOR_CUH */
