/* SPDX-License-Identifier: GPL-2.0-only */
/* Sums that are made to be hard to round, with their results by MPFR. */
#ifndef SELFTESTS_API_HARD_SUM_H
#define SELFTESTS_API_HARD_SUM_H

#include "values.h"

/*
 * What magnitudes all the terms of one scatter have. A fast path may scale itself to the
 * largest term, or give up on a whole scatter for one, so each range gets its own.
 */
enum range {
	RANGE_NARROW, /* a few binades, and the bits below them that make a tie */
	RANGE_WINDOW, /* about as many bits as one or two 64-bit words hold */
	RANGE_WHOLE,
	RANGE_TOP, /* where sums overflow, or only their parts do */
	RANGE_BOTTOM, /* subnormals, and the normals next to them */
	RANGE_SPECIAL, /* a narrow one, with some NaNs and infinities */
	RANGE_COARSE, /* a narrow one of two-bit terms, as counts are */
	NR_RANGES
};

struct sum_maker {
	struct rng *rng;
	enum atomicq_type type;
	enum range range;
	int low, high; /* the exponent fields of most terms */
};

void sum_maker_init(struct sum_maker *maker, struct rng *rng, enum atomicq_type type,
		    enum range range);

/*
 * Fills in an element's first value and its @count terms, and returns their exact sum,
 * rounded. That is mostly a tie, next to one, or zero. MPFR's work does not grow with @count.
 */
uint64_t make_hard_sum(const struct sum_maker *maker, uint64_t *first, uint64_t *terms,
		       size_t count);

#endif /* SELFTESTS_API_HARD_SUM_H */
