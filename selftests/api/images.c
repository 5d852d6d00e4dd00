// SPDX-License-Identifier: GPL-2.0-only
/* Images of every dim and type: where a texel is, and that each axis has its own bound. */
#include <kselftest_harness.h>

#include "lib/effort.h"
#include "lib/expect.h"
#include "lib/generate.h"
#include "lib/model.h"

ON_EVERY_PATH(images);

#define CAPACITY (1 << 20)

/* A texel of a tight image, with its place among the elements worked out by hand. */
static const struct landmark {
	struct atomicq_image image;
	int64_t coord[ATOMICQ_MAX_AXES];
	uint64_t element, elements;
} landmarks[] = {
	{ { ATOMICQ_DIM_1D, { 5 } }, { 3 }, 3, 5 },
	{ { ATOMICQ_DIM_1DARRAY, { 5, 3 } }, { 3, 1 }, 8, 15 },
	{ { ATOMICQ_DIM_2D, { 3, 4 } }, { 1, 2 }, 7, 12 },
	{ { ATOMICQ_DIM_2DARRAY, { 3, 2, 4 } }, { 2, 0, 1 }, 8, 24 },
	{ { ATOMICQ_DIM_3D, { 2, 3, 4 } }, { 0, 1, 2 }, 14, 24 },
	{ { ATOMICQ_DIM_CUBE, { 2, 2, 12 } }, { 1, 0, 6 * 1 + 4 }, 41, 48 },
	{ { ATOMICQ_DIM_2DMSAA, { 3, 2, 4 } }, { 1, 1, 2 }, 16, 24 },
	{ { ATOMICQ_DIM_2DARRAYMSAA, { 2, 3, 2, 4 } }, { 1, 2, 0, 2 }, 29, 48 },
};

static struct region blank_image(struct scenario *scenario, enum atomicq_type type,
				 const struct landmark *mark)
{
	const unsigned int width = aq_type_size(type);
	struct region region = scenario_alloc(scenario, rng_below(&scenario->rng, PLACE_LOCAL),
					      mark->elements * width, width);

	memset(region_before(region), 0, region.size);
	return region;
}

static void expect_only_the_landmark(struct scenario *scenario, struct region region,
				     enum atomicq_type type, const struct landmark *mark)
{
	for (uint64_t i = 0; i < mark->elements; i++)
		EXPECT_ELEMENT(scenario, region, type, i, number(type, i == mark->element));
}

/* The landmark for @n = 0; after that, with one axis at a time at its size, and at -1. */
static int64_t coordinate(const struct landmark *mark, unsigned int n, unsigned int axis)
{
	if (!n || (n - 1) / 2 != axis)
		return mark->coord[axis];
	return n % 2 ? (int64_t)mark->image.size[axis] : -1;
}

static void add_single_ops(struct scenario *scenario, struct region region, enum atomicq_type type,
			   const struct landmark *mark)
{
	const unsigned int axes = model_axes(mark->image.dim);
	struct atomicq_atomic a = {
		ATOMICQ_OP_CMPSWAP,
		type,
		.bounds = ATOMICQ_BOUNDS_DROP,
		.buffer = region.area->buffer,
		.offset = region.offset,
		.operand = { bits(0), number(type, 1) },
		.image = mark->image,
	};

	for (unsigned int n = 0; n <= 2 * axes; n++) {
		for (unsigned int axis = 0; axis < axes; axis++)
			a.coord[axis] = coordinate(mark, n, axis);
		scenario_atomic(scenario, &a);
	}
}

static void add_scatter(struct scenario *scenario, struct region region, enum atomicq_type type,
			const struct landmark *mark, enum atomicq_mode mode)
{
	const unsigned int axes = model_axes(mark->image.dim);
	struct atomicq_scatter s = {
		mode == ATOMICQ_MODE_EXACT ? ATOMICQ_OP_ADD : ATOMICQ_OP_EXCHANGE,
		type,
		mode,
		.count = 2 * axes + 1,
		.target = region_array(region),
		.image = mark->image,
		.constant = { number(type, 1) },
	};

	for (unsigned int axis = 0; axis < axes; axis++) {
		uint64_t values[2 * ATOMICQ_MAX_AXES + 1];

		for (unsigned int n = 0; n < s.count; n++)
			values[n] = coordinate(mark, n, axis);
		s.index_type[axis] = rng_below(&scenario->rng, 4);
		s.index[axis] = region_array(scenario_bits(
			scenario, region.area->place,
			s.index_type[axis] <= ATOMICQ_INDEX_I32 ? ATOMICQ_U32 : ATOMICQ_U64, values,
			s.count));
	}
	scenario_scatter(scenario, &s);
}

TEST_F_SLOW(images, each_axis_is_checked_alone)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_type(type) {
		const unsigned int modes = aq_type_is_float(type) ? 3 : 2;

		for (size_t n = 0; n < ARRAY_SIZE(landmarks); n++) {
			const struct landmark *mark = &landmarks[n];
			const unsigned int outside = 2 * model_axes(mark->image.dim);
			struct region regions[4];

			scenario_clear(scenario);
			for (enum atomicq_mode mode = 0; mode < modes; mode++) {
				regions[mode] = blank_image(scenario, type, mark);
				add_scatter(scenario, regions[mode], type, mark, mode);
			}
			regions[modes] = blank_image(scenario, type, mark);
			add_single_ops(scenario, regions[modes], type, mark);
			scenario_check(scenario);

			for (unsigned int i = 0; i <= modes; i++)
				expect_only_the_landmark(scenario, regions[i], type, mark);
			EXPECT_THAT(scenario, scenario->seen.status.skipped == modes * outside);
			EXPECT_THAT(scenario, scenario->seen.status.dropped == outside);
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F(images, strides_may_pad_and_transpose)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_type(type) {
		const unsigned int width = aq_type_size(type);
		struct region region =
			SCENARIO_NUMBERS(scenario, PLACE_DEVICE, type, 0, 0, 0, 0, 0, 0, 0);
		struct atomicq_atomic a = {
			ATOMICQ_OP_EXCHANGE,
			type,
			.buffer = region.area->buffer,
			.offset = region.offset,
			.image = { ATOMICQ_DIM_2D, { 2, 3 }, { 4 * width, width } },
		};

		for (a.coord[1] = 0; a.coord[1] < 3; a.coord[1]++) {
			for (a.coord[0] = 0; a.coord[0] < 2; a.coord[0]++) {
				a.operand[0] = number(type, 10 * (a.coord[0] + 1) + a.coord[1]);
				scenario_atomic(scenario, &a);
			}
		}
		scenario_check(scenario);
		EXPECT_NUMBERS(scenario, region, type, 10, 11, 12, 0, 20, 21, 22);
		scenario_clear(scenario);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F_SLOW(images, every_op_on_every_dim)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);
	struct rng *rng = &scenario->rng;

	for_each_type(type) {
		for_each_dim(dim) {
			for_each_op_on(op, type) {
				struct scatter_spec spec = {
					op,
					type,
					rng_below(rng, 2),
					.dim = dim,
					.count = effort_is_cheap() ? 300 : 20,
					.rows = 40,
					.index_type = rng_below(rng, 4),
					.bad = 10,
					.olds = rng_one_in(rng, 2),
					.masked = rng_one_in(rng, 4),
					.strided = rng_one_in(rng, 2),
					.place = PLACE_DEVICE,
				};

				spec_make_deterministic(&spec, rng);
				generate_scatter(scenario, &spec);
			}
			scenario_check(scenario);
			scenario_clear(scenario);
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

PATH_MAIN
