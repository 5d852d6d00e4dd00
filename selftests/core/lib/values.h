/* SPDX-License-Identifier: GPL-2.0-only */
/* Operands that are likely to find a fault, and MPFR's opinion of them. */
#ifndef SELFTESTS_CORE_VALUES_H
#define SELFTESTS_CORE_VALUES_H

#include "core/names.h"
#include "core/ops.h"
#include "selftests/common/rng.h"
#include "selftests/common/test.h"
#include "selftests/core/lib/reference.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): @type is declared here */
#define for_each_type(type, set)                                \
	for (unsigned int type = 0; type < AQ_NR_TYPES; type++) \
		if (aq_type_in(type, set))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Zeros, extremes, NaNs, long runs of bits, and anything else. */
u64 value_extreme(struct rng *rng, unsigned int type);
/* A float close enough to @other in size for their sum to round, tie or cancel. */
u64 value_near(struct rng *rng, unsigned int type, u64 other);
/* One of which thousands can be added or multiplied before a float overflows. */
u64 value_moderate(struct rng *rng, unsigned int type);

#endif /* SELFTESTS_CORE_VALUES_H */
