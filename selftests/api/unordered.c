// SPDX-License-Identifier: GPL-2.0-only
/* Unordered scatters where the order shows. sweep.c has those where it cannot. */
#include <kselftest_harness.h>

#include "lib/effort.h"
#include "lib/expect.h"
#include "lib/generate.h"
#include "lib/serial.h"

ON_EVERY_PATH(unordered);

static uint64_t most_elements(const struct rig *rig)
{
	if (!effort_is_cheap())
		return 600;
	return effort_is_large(rig) ? 40000 : 6000;
}

static struct scene *create(const struct rig *rig)
{
	return scene_create(rig, 256 * most_elements(rig) + (64 << 10));
}

static struct plan contended(struct scene *scene, enum atomicq_op op, enum atomicq_type type)
{
	struct rng *rng = &scene->rng;
	struct plan plan = {
		op,
		type,
		ATOMICQ_MODE_UNORDERED,
		.index_type = rng_below(rng, 4),
		.row = rng_one_in(rng, 5) ? rng_between(rng, 2, 8) : 1,
		.pattern = rng_below(rng, PATTERN_DISTINCT),
		.bad = rng_one_in(rng, 4) ? 100 : 0,
		.masked = rng_one_in(rng, 6),
		.strided = rng_one_in(rng, 6),
		.aligned = rng_one_in(rng, 2),
		.place = rng_one_in(rng, 8) ? PLACE_HOST : PLACE_DEVICE,
	};
	uint64_t most = rng_one_in(rng, 4) ? 100 : most_elements(scene->rig);

	plan.count = rng_between(rng, most / 4, most) / plan.row;
	plan.rows = rng_between(rng, 1, rng_one_in(rng, 2) ? 64 : plan.count);
	return plan;
}

static void check(struct scene *scene, const struct plan *plan)
{
	scene_clear(scene);
	generate_scatter(scene, plan);
	serial_check(scene);
}

TEST_F_SLOW(unordered, old_values_fit_one_order)
{
	struct scene *scene = create(&self->rig);

	for_each_type(type) {
		for_each_op_on(op, type) {
			for (unsigned int round = effort(op == ATOMICQ_OP_ADD ? 10 : 3); round--;) {
				struct plan plan = contended(scene, op, type);

				plan.olds = true;
				plan.values = round % 3 == 2 ? VALUES_WILD : VALUES_TAME;
				plan.constant[0] = rng_one_in(&scene->rng, 5);
				check(scene, &plan);
			}
		}
	}
	EXPECT_EQ(0, scene_finish(scene));
}

TEST_F_SLOW(unordered, memory_fits_one_order)
{
	struct scene *scene = create(&self->rig);

	for_each_type(type) {
		for_each_op_on(op, type) {
			if (aq_op_commutes(op, type))
				continue;
			for (unsigned int round = effort(2); round--;) {
				struct plan plan = contended(scene, op, type);

				if (!serial_judges_any_length(op, type, false)) {
					/* Four on each element, side by side, so that they race. */
					plan.pattern = PATTERN_SORTED;
					plan.rows = plan.count / 4 + 1;
					plan.values = round % 2 ? VALUES_WILD : VALUES_TAME;
				} else if (aq_type_is_float(type) && op != ATOMICQ_OP_EXCHANGE) {
					continue;
				}
				check(scene, &plan);
			}
		}
	}
	EXPECT_EQ(0, scene_finish(scene));
}

TEST_F_SLOW(unordered, regrouped_floats_keep_the_rounding_bound)
{
	struct scene *scene = create(&self->rig);

	for_each_float_type(type) {
		for (enum atomicq_op op = ATOMICQ_OP_ADD; op <= ATOMICQ_OP_MUL; op++) {
			for (unsigned int round = effort(10); round--;) {
				struct plan plan = contended(scene, op, type);

				/* Any longer, and the bound would let a 16-bit result be anything. */
				if (aq_type_size(type) == 2) {
					plan.pattern = round % 2 ? PATTERN_SORTED : PATTERN_UNIFORM;
					plan.rows =
						plan.count / rng_between(&scene->rng, 2, 24) + 1;
				}
				check(scene, &plan);
			}
		}
	}
	EXPECT_EQ(0, scene_finish(scene));
}

/* Adds @count of @v to @m, all on one element. */
static struct region pile_up(struct scene *scene, enum atomicq_op op, enum atomicq_type type,
			     uint64_t m, uint64_t v, uint64_t count)
{
	const unsigned int width = aq_type_size(type);
	struct region target = SCENE_BITS(scene, PLACE_DEVICE, type, m, m, m);
	struct region index = scene_alloc(scene, PLACE_DEVICE, count * 4, 256);
	struct region operand = scene_alloc(scene, PLACE_DEVICE, count * width, 256);

	for (uint64_t i = 0; i < count; i++) {
		value_store(region_before(index) + i * 4, bits(1), 4);
		value_store(region_before(operand) + i * width, bits(v), width);
	}
	scene_scatter(scene,
		      &(struct atomicq_scatter){ op, type, ATOMICQ_MODE_UNORDERED, .count = count,
						 .rows = 3, .target = region_array(target),
						 .index = { region_array(index) },
						 .operand = { region_array(operand) } });
	scene_check(scene);
	return target;
}

/* What partial sums get wrong if they start from +0, flush, or take in add_ftz. */
TEST_F(unordered, regrouping_has_limits)
{
	struct scene *scene = create(&self->rig);
	const uint64_t count = most_elements(&self->rig);
	struct region target;

	for_each_float_type(type) {
		const uint64_t minus_zero = float_format(type)->sign;
		const uint64_t few = aq_type_size(type) == 2 ? 100 : count;

		target = pile_up(scene, ATOMICQ_OP_ADD, type, minus_zero, minus_zero, count);
		EXPECT_ELEMENT(scene, target, type, 1, bits(minus_zero));
		scene_clear(scene);
		target = pile_up(scene, ATOMICQ_OP_ADD, type, minus_zero, 0, count);
		EXPECT_ELEMENT(scene, target, type, 1, bits(0));
		scene_clear(scene);
		target = pile_up(scene, ATOMICQ_OP_SUB, type, minus_zero, 0, count);
		EXPECT_ELEMENT(scene, target, type, 1, bits(minus_zero));
		scene_clear(scene);
		target = pile_up(scene, ATOMICQ_OP_ADD, type, 3, 1, few);
		EXPECT_ELEMENT(scene, target, type, 1, bits(3 + few));
		scene_clear(scene);
	}
	target = pile_up(scene, ATOMICQ_OP_ADD_FTZ, ATOMICQ_F32, number(ATOMICQ_F32, 0x1p24).lo,
			 number(ATOMICQ_F32, 1).lo, count);
	EXPECT_ELEMENT(scene, target, ATOMICQ_F32, 1, number(ATOMICQ_F32, 0x1p24));
	EXPECT_EQ(0, scene_finish(scene));
}

/* Every operand is @v, so that the order cannot show, on elements that a zero may change. */
static void sprinkle(struct scene *scene, enum atomicq_type type, uint64_t v, uint64_t row)
{
	const uint64_t sign = float_format(type)->sign;
	const uint64_t kinds[] = { 0, sign, 1, sign | 1, sign - 2, ~0ULL, number(type, 3).lo };
	const uint64_t count = 2 * most_elements(scene->rig) / row, rows = count / 4;
	const unsigned int width = aq_type_size(type);
	struct region target = scene_alloc(scene, PLACE_DEVICE, rows * row * width, 256);
	struct region index = scene_alloc(scene, PLACE_DEVICE, count * 4, 256);
	struct region operand = scene_alloc(scene, PLACE_DEVICE, count * row * width, 256);

	for (uint64_t i = 0; i < rows * row; i++)
		value_store(region_before(target) + i * width, bits(kinds[i % ARRAY_SIZE(kinds)]),
			    width);
	for (uint64_t i = 0; i < count; i++)
		value_store(region_before(index) + i * 4, bits(rng_below(&scene->rng, rows)), 4);
	for (uint64_t i = 0; i < count * row; i++)
		value_store(region_before(operand) + i * width, bits(v), width);
	scene_scatter(scene, &(struct atomicq_scatter){
				     ATOMICQ_OP_ADD, type, ATOMICQ_MODE_UNORDERED, .count = count,
				     .row = row, .rows = rows, .target = region_array(target),
				     .index = { region_array(index) },
				     .operand = { region_array(operand) } });
	scene_check(scene);
	scene_clear(scene);
}

TEST_F_SLOW(unordered, zero_and_tiny_operands_leave_their_mark)
{
	struct scene *scene = create(&self->rig);

	for_each_float_type(type) {
		for (uint64_t row = 1; row <= 32; row *= 32) {
			sprinkle(scene, type, 0, row);
			sprinkle(scene, type, float_format(type)->sign, row);
			sprinkle(scene, type, 1, row);
		}
	}
	EXPECT_EQ(0, scene_finish(scene));
}

PATH_MAIN
