/* SPDX-License-Identifier: MIT */
/* A set of address ranges that may overlap. Each call takes logarithmic time, and none allocates. */
#ifndef AQ_BASE_INTERVALS_H
#define AQ_BASE_INTERVALS_H

#include "core/base.h"

struct aq_interval {
	u64 start;
	u64 end;
	u64 serial; /* not 0, and larger for each later interval of the set */

	struct aq_interval *left, *right;
	struct aq_interval *furthest; /* the one that ends last, of this and those below it */
};

void aq_interval_insert(struct aq_interval **root, struct aq_interval *interval);
void aq_interval_remove(struct aq_interval **root, struct aq_interval *interval);
/* Of those that hold @address, the one that ends last, and of those the latest; or NULL. */
struct aq_interval *aq_interval_find(struct aq_interval *root, u64 address);

#endif /* AQ_BASE_INTERVALS_H */
