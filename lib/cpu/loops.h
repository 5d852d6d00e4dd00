/* SPDX-License-Identifier: MIT */
/* Inner loops, each compiled for one op and type. Strategies are built from these. */
#ifndef AQ_CPU_LOOPS_H
#define AQ_CPU_LOOPS_H

#include "core/element.h"

#define AQ_INDEX_TYPES(X) X(U8) X(I8) X(U16) X(I16) X(U32) X(I32) X(U64) X(I64)

/* Indices out of range. */
struct aq_misses {
	u64 count;
	u64 first;
};

/* Out of line, to keep it out of the loops. */
void aq_misses_add(struct aq_misses *misses, u64 position, u64 count) __attribute__((cold));

/* Index @i of a tight array, taken as unsigned. It may be changing, so is read just once. */
AQ_FOLD u64 aq_flat_index(const volatile void *index, bool wide, u64 i)
{
	return wide ? ((const volatile u64 *)index)[i] : ((const volatile u32 *)index)[i];
}

/* An index that is live and in range. */
struct aq_hit {
	u64 row;
	u64 position;
};

/* A list of hits is followed by this many more, which are only prefetched. */
#define AQ_HITS_AHEAD 24

/* Each operand must be an array: a constant is one with no strides. Only mad has a second. */
struct aq_loops {
	/* A whole scatter of single elements, with a tight target and indices, and no source. */
	void (*flat32)(const struct aq_scatter *scatter, struct aq_misses *misses);
	void (*flat64)(const struct aq_scatter *scatter, struct aq_misses *misses);
	/* Some positions of any scatter. */
	void (*hits)(const struct aq_scatter *scatter, const struct aq_hit *hit, size_t count);
};

/* NULL for what is left to the plain executor. */
const struct aq_loops *aq_integer_loops(unsigned int op, unsigned int type);
const struct aq_loops *aq_fpu_loops(unsigned int op, unsigned int type);

/*
 * The FPU's loops run between these, as do threads started there. The second
 * gives the caller back its modes, and its exception flags too.
 */
unsigned int aq_fpu_begin(void);
void aq_fpu_end(unsigned int saved);

#endif /* AQ_CPU_LOOPS_H */
