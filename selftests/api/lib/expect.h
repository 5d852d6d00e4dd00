/* SPDX-License-Identifier: GPL-2.0-only */
/* Results written out by hand, which the model has no say in. Each failure is a scenario_fault(). */
#ifndef SELFTESTS_API_EXPECT_H
#define SELFTESTS_API_EXPECT_H

#include "scenario.h"

void expect_element(struct scenario *scenario, int line, struct region region,
		    enum atomicq_type type, uint64_t element, struct atomicq_value value);
void expect_numbers(struct scenario *scenario, int line, struct region region,
		    enum atomicq_type type, const double *values, size_t count);

#define EXPECT_ELEMENT(scenario, region, type, element, value) \
	expect_element(scenario, __LINE__, region, type, element, value)
#define EXPECT_NUMBERS(scenario, region, type, ...) \
	expect_numbers(scenario, __LINE__, region, type, LIST_OF(double, __VA_ARGS__))
#define EXPECT_THAT(scenario, condition) \
	((condition) ? (void)0 :         \
		       scenario_fault(scenario, "line %d: not true: %s", __LINE__, #condition))

#endif /* SELFTESTS_API_EXPECT_H */
