/* SPDX-License-Identifier: MIT */
/* The bodies of struct aq_loops, around the two functions that do an op's arithmetic. */
#ifndef AQ_CPU_TEMPLATE_H
#define AQ_CPU_TEMPLATE_H

#include "lib/cpu/loops.h"

#define AQ_VECTOR_BYTES 32

/* Applies @op at the address @m with the operands at @v and @w: to one element, or to a vector. */
typedef void aq_apply_fn(unsigned int op, unsigned int type, u64 m, u64 v, u64 w);

/* Bytes of target past which a flat loop prefetches, and how many indices ahead. */
#define AQ_PREFETCH_TARGET (256 << 10)
#define AQ_PREFETCH_AHEAD 48

#define AQ_UNROLL 4

AQ_FOLD void aq_loop_flat(const struct aq_scatter *scatter, struct aq_misses *misses, bool wide,
			  unsigned int op, unsigned int type, aq_apply_fn *one)
{
	const volatile void *index = aq_pointer(scatter->index[0].address);
	u64 v = scatter->operand[0].address, stride = scatter->operand[0].stride;
	u64 w = scatter->operand[1].address, w_stride = scatter->operand[1].stride;
	u64 target = scatter->target, count = scatter->count, rows = scatter->size[0];
	const u64 size = aq_type_size(type);
	bool prefetch = rows * size > AQ_PREFETCH_TARGET;
	u64 i = 0;

	/* Read as unsigned, a negative index must still be out of range. */
	if (scatter->index_type[0] == ATOMICQ_INDEX_I32)
		rows = aq_min(rows, 1ULL << 31);

	for (; i + AQ_PREFETCH_AHEAD + AQ_UNROLL <= count; i += AQ_UNROLL) {
		if (prefetch) {
#pragma GCC unroll 4
			for (u64 n = 0; n < AQ_UNROLL; n++) {
				u64 k = aq_flat_index(index, wide, i + AQ_PREFETCH_AHEAD + n);

				__builtin_prefetch(aq_pointer(target + k * size));
			}
		}
#pragma GCC unroll 4
		for (u64 n = 0; n < AQ_UNROLL; n++, v += stride, w += w_stride) {
			u64 k = aq_flat_index(index, wide, i + n);

			if (__builtin_expect(k < rows, true))
				one(op, type, target + k * size, v, w);
			else
				aq_misses_add(misses, i + n, 1);
		}
	}
	for (; i < count; i++, v += stride, w += w_stride) {
		u64 k = aq_flat_index(index, wide, i);

		if (k < rows)
			one(op, type, target + k * size, v, w);
		else
			aq_misses_add(misses, i, 1);
	}
}

AQ_FOLD u64 aq_first_operand(const struct aq_scatter *scatter, const struct aq_hit *hit)
{
	return aq_array_at(&scatter->operand[0], aq_scatter_operand_row(scatter, 0, hit->position),
			   0);
}

/* Returns the address of @vector, filled with the element at @address. */
AQ_FOLD u64 aq_repeat(u8 *vector, u64 address, u64 size)
{
	for (u64 at = 0; at < AQ_VECTOR_BYTES; at += size)
		memcpy(vector + at, aq_pointer(address), size);
	return aq_address(vector);
}

AQ_FOLD void aq_loop_row(const struct aq_scatter *scatter, const struct aq_hit *hit,
			 unsigned int op, unsigned int type, aq_apply_fn *one, aq_apply_fn *vector)
{
	const u64 size = aq_type_size(type), lanes = AQ_VECTOR_BYTES / size;
	const bool two = op == ATOMICQ_OP_MAD;
	u64 v = aq_first_operand(scatter, hit);
	u64 w = aq_array_at(&scatter->operand[1], hit->position, 0);
	u64 w_step = two ? scatter->operand[1].step : 0;
	u64 v_step = scatter->operand[0].step, m_step = scatter->step;
	u64 m = hit->row, left = scatter->row;
	u8 repeated[2][AQ_VECTOR_BYTES];

	for (u64 j = 0; scatter->old.address && j < left; j++)
		aq_element_store(type, aq_array_at(&scatter->old, hit->position, j),
				 aq_element_load(type, m + j * m_step));

	if (m_step == size && v_step <= size && w_step <= size && left >= lanes) {
		if (!v_step)
			v = aq_repeat(repeated[0], v, size);
		if (two && !w_step)
			w = aq_repeat(repeated[1], w, size);
		for (; left >= lanes;
		     left -= lanes, m += AQ_VECTOR_BYTES, v += lanes * v_step, w += lanes * w_step)
			vector(op, type, m, v, w);
	}
	for (; left; left--, m += m_step, v += v_step, w += w_step)
		one(op, type, m, v, w);
}

AQ_FOLD void aq_loop_hits(const struct aq_scatter *scatter, const struct aq_hit *hit, size_t count,
			  unsigned int op, unsigned int type, aq_apply_fn *one, aq_apply_fn *vector)
{
	const struct aq_array operand = scatter->operand[0], old = scatter->old;
	const struct aq_array second = scatter->operand[1];
	const bool sourced = scatter->source.address;
	const struct aq_hit *end = hit + count;

	if (scatter->row > 1) {
		u64 ahead = aq_min(scatter->row * scatter->step, 512);

		for (; hit < end; hit++) {
			u64 v = aq_first_operand(scatter, hit + 4);

			for (u64 byte = 0; byte < ahead; byte += 64) {
				__builtin_prefetch(aq_pointer(hit[4].row + byte));
				__builtin_prefetch(aq_pointer(v + byte));
			}
			aq_loop_row(scatter, hit, op, type, one, vector);
		}
		return;
	}
	for (; hit < end; hit++) {
		u64 m = hit->row, i = hit->position;

		__builtin_prefetch(aq_pointer(hit[AQ_HITS_AHEAD].row));
		if (old.address)
			aq_element_store(type, aq_array_at(&old, i, 0), aq_element_load(type, m));
		one(op, type, m,
		    sourced ? aq_first_operand(scatter, hit) : aq_array_at(&operand, i, 0),
		    aq_array_at(&second, i, 0));
	}
}

/* Whether the loops know how to make the term of an op that combines. */
#define AQ_KNOWN_TERM(op, combine) \
	(AQ_TERM_KIND(op, combine) != AQ_TERM_OTHER || (op) == ATOMICQ_OP_MAD)

/*
 * Defines the loops of one pair, around the including file's apply_one() and
 * apply_vector(), for the instruction set that its LOOP_TARGET names.
 */
#define AQ_DEFINE_LOOPS(op, type, ...)                                                            \
	static LOOP_TARGET void flat32_##op##_##type(const struct aq_scatter *scatter,            \
						     struct aq_misses *misses)                    \
	{                                                                                         \
		aq_loop_flat(scatter, misses, false, ATOMICQ_OP_##op, ATOMICQ_##type, apply_one); \
	}                                                                                         \
	static LOOP_TARGET void flat64_##op##_##type(const struct aq_scatter *scatter,            \
						     struct aq_misses *misses)                    \
	{                                                                                         \
		aq_loop_flat(scatter, misses, true, ATOMICQ_OP_##op, ATOMICQ_##type, apply_one);  \
	}                                                                                         \
	static LOOP_TARGET void hits_##op##_##type(const struct aq_scatter *scatter,              \
						   const struct aq_hit *hit, size_t count)        \
	{                                                                                         \
		aq_loop_hits(scatter, hit, count, ATOMICQ_OP_##op, ATOMICQ_##type, apply_one,     \
			     apply_vector);                                                       \
	}                                                                                         \
	static const struct aq_loops loops_##op##_##type = { flat32_##op##_##type,                \
							     flat64_##op##_##type,                \
							     hits_##op##_##type };

/*
 * That pair's entry in a table by op and type. Unless @wanted, a constant, nothing
 * refers to its loops, and they are not compiled.
 */
#define AQ_LIST_LOOPS(op, type, wanted) \
	[ATOMICQ_OP_##op][ATOMICQ_##type] = (wanted) ? &loops_##op##_##type : NULL,

#endif /* AQ_CPU_TEMPLATE_H */
