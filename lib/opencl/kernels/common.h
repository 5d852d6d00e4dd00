/* SPDX-License-Identifier: MIT */
/*
 * What all kernels share. They assume nothing of a wave's width, and no group ever
 * waits for another.
 */
#ifndef AQ_OPENCL_COMMON_H
#define AQ_OPENCL_COMMON_H

/* Fields of core's and of a released packet have these keywords' names. */
#define constant constant_operand
#define read_only is_read_only
#define inline AQ_INLINE

#include "args.h"
#include "core/element.h"

#define KERNEL __kernel __attribute__((reqd_work_group_size(AQ_CL_GROUP, 1, 1))) void
#define NO_KEY 0xffffffffU

#define MEM_PARAMETERS                                                                       \
	__global u8 *m0, __global u8 *m1, __global u8 *m2, __global u8 *m3, __global u8 *m4, \
		__global u8 *m5, __global u8 *m6, __global u8 *m7, __global u8 *m8,          \
		__global u8 *m9, __global u8 *record
#define FOR_EACH_MEM(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)

AQ_FN u64 address_of(__global const void *pointer)
{
	return (uintptr_t)pointer;
}

/* cl_mem 0 holds the target, and the others the arrays. */
AQ_FN void relocate(struct aq_cl_batch *b, unsigned int mem, u64 base)
{
	if (!mem) {
		b->base += base;
	} else if (mem <= AQ_NR_ARRAYS) {
		struct aq_array *array = AQ_ARRAY(&b->scatter, mem - 1);

		array->address = b->arrays >> (mem - 1) & 1 ? array->address + base : 0;
	}
}

/* A scatter's kernel has these parameters, and starts with OPEN_BATCH() to get its batch, b. */
#define BATCH_PARAMETERS const struct aq_cl_batch given, MEM_PARAMETERS, __global u8 *scratch
#define RELOCATE(n) relocate(&b, n, address_of(m##n));
#define OPEN_BATCH()                  \
	struct aq_cl_batch b = given; \
	AQ_SPECIALISE(b)              \
	FOR_EACH_MEM(RELOCATE)

static AQ_BULKY u64 op_term(u32 op, u32 type, u64 v, u64 w)
{
	return aq_op_term(op, type, v, w);
}

static AQ_BULKY u64 op_combine(u32 op, u32 type, u64 m, u64 term)
{
	return aq_combine(aq_op_combine(op), type, m, term);
}

static AQ_BULKY u64 op_apply(u32 op, u32 type, u64 m, u64 v, u64 w)
{
	if (aq_op_combine(op) != AQ_COMBINE_NONE)
		return op_combine(op, type, m, op_term(op, type, v, w));
	return aq_op_apply(op, type, m, v, w);
}

AQ_FN struct atomicq_pkt_value apply(u32 op, u32 type, struct atomicq_pkt_value m,
				     struct atomicq_pkt_value v, struct atomicq_pkt_value w)
{
	if (type == ATOMICQ_B128)
		return aq_op_apply_value(op, ATOMICQ_B128, m, v, w);
	return aq_value(op_apply(op, type, m.lo, v.lo, w.lo), 0);
}

AQ_FN void local_barrier(void)
{
	barrier(CLK_LOCAL_MEM_FENCE);
}

/* Where this group's @share of @items ends. */
AQ_FN u32 share_end(u32 share, u32 items)
{
	return aq_min((u64)(get_group_id(0) + 1) * share, items);
}

/* The bad indices that one work-item has met. */
struct misses {
	u32 count;
	u32 first;
};

AQ_FN void miss(struct misses *misses, u32 i)
{
	if (!misses->count++)
		misses->first = i;
}

AQ_FN void report(const struct aq_cl_batch *b, __global u8 *record, struct misses misses)
{
	__global struct aq_cl_bad *bad = (__global struct aq_cl_bad *)(record + b->bad);

	/* Every window meets the same ones. */
	if (!misses.count || b->window)
		return;
	atomic_add(&bad->count, misses.count);
	atomic_min(&bad->first, b->begin + misses.first);
}

AQ_FN bool step_along(const struct aq_scatter *scatter, u32 axis, u32 i, u64 *offset)
{
	u64 k;

	if (axis >= scatter->axes)
		return true;
	k = aq_scatter_index(scatter, axis, i);
	*offset += k * scatter->stride[axis];
	return k < scatter->size[axis];
}

/*
 * As aq_scatter_locate(), but from the target's start, and false for a bad index. With a
 * loop over the axes, NVIDIA's compiler keeps the batch in memory and loses its constants.
 */
AQ_FN bool locate(const struct aq_scatter *scatter, u32 i, u64 *offset)
{
	static_assert(ATOMICQ_MAX_AXES == 4, "a step for each");
	*offset = 0;
	return !aq_scatter_bad_source(scatter, i) && step_along(scatter, 0, i, offset) &&
	       step_along(scatter, 1, i, offset) && step_along(scatter, 2, i, offset) &&
	       step_along(scatter, 3, i, offset);
}

/* NO_KEY if position @i is masked, out of range, or in another window. */
AQ_FN u32 find_key(const struct aq_cl_batch *b, u32 i, u32 column, struct misses *misses)
{
	u64 key;

	if (!aq_scatter_live(&b->scatter, i))
		return NO_KEY;
	if (!locate(&b->scatter, i, &key)) {
		if (!column)
			miss(misses, i);
		return NO_KEY;
	}
	key += column * b->column_weight - b->window;
	return key < b->keys ? key : NO_KEY;
}

AQ_FN u64 key_address(const struct aq_cl_batch *b, u32 key, u32 column)
{
	return b->base + key * b->unit + column * b->scatter.step;
}

AQ_FN struct atomicq_pkt_value operand(const struct aq_cl_batch *b, u32 n, u32 i, u32 column)
{
	return aq_scatter_operand(&b->scatter, b->type, n, i, column);
}

AQ_FN u64 term_of(const struct aq_cl_batch *b, u32 i, u32 column)
{
	return op_term(b->op, b->type, operand(b, 0, i, column).lo, operand(b, 1, i, column).lo);
}

AQ_FN void store_old(const struct aq_cl_batch *b, u32 i, u32 column, struct atomicq_pkt_value old)
{
	if (b->scatter.old.address)
		aq_element_store(b->type, aq_array_at(&b->scatter.old, i, column), old);
}

AQ_FN bool adds_natively(const struct aq_cl_batch *b)
{
	return b->native && b->type == ATOMICQ_F32 && aq_op_combine(b->op) == AQ_COMBINE_ADD;
}

AQ_FN u32 canonical(float sum)
{
	return aq_float_is_nan(ATOMICQ_F32, as_uint(sum)) ? aq_float_nan(ATOMICQ_F32) :
							    as_uint(sum);
}

AQ_FN u64 combine_terms(const struct aq_cl_batch *b, u64 m, u64 term)
{
	if (adds_natively(b))
		return canonical(as_float((u32)m) + as_float((u32)term));
	return op_combine(b->op, b->type, m, term);
}

/* For a cache in local memory. The keys of a small table keep their own slots. */
AQ_FN u32 hash(u32 key, u32 bits)
{
	return (key + ((key >> bits) * 0x9e3779b1U >> (32 - bits))) & ((1 << bits) - 1);
}

/* A slot belongs to the first key that asks for it, until the group ends. */
AQ_FN bool claim(volatile __local u32 *tag, u32 key)
{
	u32 owner = aq_peek32(tag);

	if (owner == NO_KEY)
		owner = atomic_cmpxchg(tag, NO_KEY, key);
	return owner == NO_KEY || owner == key;
}

#endif /* AQ_OPENCL_COMMON_H */
