/* SPDX-License-Identifier: GPL-2.0-only */
/* Results written out by hand, which the model has no say in. Each failure is a scene_fault(). */
#ifndef SELFTESTS_API_EXPECT_H
#define SELFTESTS_API_EXPECT_H

#include "scene.h"

void expect_element(struct scene *scene, int line, struct region region, enum atomicq_type type,
		    uint64_t element, struct atomicq_value value);
void expect_numbers(struct scene *scene, int line, struct region region, enum atomicq_type type,
		    const double *values, size_t count);

#define EXPECT_ELEMENT(scene, region, type, element, value) \
	expect_element(scene, __LINE__, region, type, element, value)
#define EXPECT_NUMBERS(scene, region, type, ...) \
	expect_numbers(scene, __LINE__, region, type, LIST_OF(double, __VA_ARGS__))
#define EXPECT_THAT(scene, condition) \
	((condition) ? (void)0 : scene_fault(scene, "line %d: not true: %s", __LINE__, #condition))

#endif /* SELFTESTS_API_EXPECT_H */
