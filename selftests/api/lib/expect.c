// SPDX-License-Identifier: GPL-2.0-only
#include "expect.h"

#include <inttypes.h>

void expect_element(struct scenario *scenario, int line, struct region region,
		    enum atomicq_type type, uint64_t element, struct atomicq_value value)
{
	const unsigned int width = aq_type_size(type);
	struct atomicq_value seen = value_load(region_seen(region) + element * width, width);

	REQUIRE((element + 1) * width <= region.size);
	if (!value_equal(seen, value))
		scenario_fault(scenario,
			       "line %d: element %" PRIu64 " is %#" PRIx64 ", should be %#" PRIx64,
			       line, element, seen.lo, value.lo);
}

void expect_numbers(struct scenario *scenario, int line, struct region region,
		    enum atomicq_type type, const double *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		expect_element(scenario, line, region, type, i, number(type, values[i]));
}
