// SPDX-License-Identifier: GPL-2.0-only
/* Unordered scatters where the order shows. sweep.c has those where it cannot. */
#include <kselftest_harness.h>

#include "core/arrays.h"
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

static struct scenario *create(const struct rig *rig)
{
	return scenario_create(rig, 256 * most_elements(rig) + (64 << 10));
}

static struct scatter_spec contended(struct scenario *scenario, enum atomicq_op op,
				     enum atomicq_type type)
{
	struct rng *rng = &scenario->rng;
	struct scatter_spec spec = {
		op,
		type,
		ATOMICQ_MODE_UNORDERED,
		.index_type = draw_index_type(rng),
		.source = rng_one_in(rng, 5),
		.source_type = draw_index_type(rng),
		.weighted = rng_one_in(rng, 2),
		.row = rng_one_in(rng, 5) ? rng_between(rng, 2, 8) : 1,
		.pattern = rng_below(rng, PATTERN_DISTINCT),
		.bad = rng_one_in(rng, 4) ? 100 : 0,
		.masked = rng_one_in(rng, 6),
		.strided = rng_one_in(rng, 6),
		.aligned = rng_one_in(rng, 2),
		.place = rng_one_in(rng, 8) ? PLACE_HOST : PLACE_DEVICE,
	};
	uint64_t most = rng_one_in(rng, 4) ? 100 : most_elements(scenario->rig);

	spec.count = rng_between(rng, most / 4, most) / spec.row;
	spec.rows = rng_between(rng, 1, rng_one_in(rng, 2) ? 64 : spec.count);
	return spec;
}

static void check(struct scenario *scenario, const struct scatter_spec *spec)
{
	scenario_clear(scenario);
	generate_scatter(scenario, spec);
	serial_check(scenario);
}

TEST_F_SLOW(unordered, old_values_fit_one_order)
{
	struct scenario *scenario = create(&self->rig);

	for_each_type(type) {
		for_each_op_on(op, type) {
			for (unsigned int round = effort(op == ATOMICQ_OP_ADD ? 10 : 3); round--;) {
				struct scatter_spec spec = contended(scenario, op, type);

				spec.olds = true;
				spec.values = round % 3 == 2 ? VALUES_EXTREME : VALUES_MODERATE;
				spec.constant[0] = rng_one_in(&scenario->rng, 5);
				check(scenario, &spec);
			}
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F_SLOW(unordered, memory_fits_one_order)
{
	struct scenario *scenario = create(&self->rig);

	for_each_type(type) {
		for_each_op_on(op, type) {
			if (aq_op_commutes(op, type))
				continue;
			for (unsigned int round = effort(2); round--;) {
				struct scatter_spec spec = contended(scenario, op, type);

				if (!serial_checks_any_length(op, type, false)) {
					/* Four on each element, side by side, so that they race. */
					spec.pattern = PATTERN_SORTED;
					spec.index_type = ATOMICQ_INDEX_U16;
					spec.rows = spec.count / 4 + 1;
					spec.values = round % 2 ? VALUES_EXTREME : VALUES_MODERATE;
				} else if (aq_type_is_float(type) && op != ATOMICQ_OP_EXCHANGE) {
					continue;
				}
				check(scenario, &spec);
			}
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F_SLOW(unordered, regrouped_floats_keep_the_rounding_bound)
{
	struct scenario *scenario = create(&self->rig);

	for_each_float_type(type) {
		for_each_op_on(op, type) {
			if (!aq_op_regroups(op) || aq_op_commutes(op, type))
				continue;
			for (unsigned int round = effort(10); round--;) {
				struct scatter_spec spec = contended(scenario, op, type);

				/* Any longer, and the bound would let a 16-bit result be anything. */
				if (aq_type_size(type) == 2) {
					spec.index_type = rng_below(&scenario->rng, 4);
					spec.pattern = round % 2 ? PATTERN_SORTED : PATTERN_UNIFORM;
					spec.rows =
						spec.count / rng_between(&scenario->rng, 2, 24) + 1;
				}
				check(scenario, &spec);
			}
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* Adds @count of @v to @m, all on one element. */
static struct region pile_up(struct scenario *scenario, enum atomicq_op op, enum atomicq_type type,
			     uint64_t m, uint64_t v, uint64_t count)
{
	const unsigned int width = aq_type_size(type);
	struct region target = SCENARIO_BITS(scenario, PLACE_DEVICE, type, m, m, m);
	struct region index = scenario_alloc(scenario, PLACE_DEVICE, count * 4, 256);
	struct region operand = scenario_alloc(scenario, PLACE_DEVICE, count * width, 256);

	for (uint64_t i = 0; i < count; i++) {
		value_store(region_before(index) + i * 4, bits(1), 4);
		value_store(region_before(operand) + i * width, bits(v), width);
	}
	scenario_scatter(scenario,
			 &(struct atomicq_scatter){
				 op, type, ATOMICQ_MODE_UNORDERED, .count = count, .rows = 3,
				 .target = region_array(target), .index = { region_array(index) },
				 .operand = { region_array(operand) } });
	scenario_check(scenario);
	return target;
}

/* What partial sums get wrong if they start from +0, flush, or take in add_ftz. */
TEST_F(unordered, regrouping_has_limits)
{
	struct scenario *scenario = create(&self->rig);
	const uint64_t count = most_elements(&self->rig);
	struct region target;

	for_each_float_type(type) {
		const uint64_t minus_zero = float_format(type)->sign;
		const uint64_t few = aq_type_size(type) == 2 ? 100 : count;

		target = pile_up(scenario, ATOMICQ_OP_ADD, type, minus_zero, minus_zero, count);
		EXPECT_ELEMENT(scenario, target, type, 1, bits(minus_zero));
		scenario_clear(scenario);
		target = pile_up(scenario, ATOMICQ_OP_ADD, type, minus_zero, 0, count);
		EXPECT_ELEMENT(scenario, target, type, 1, bits(0));
		scenario_clear(scenario);
		target = pile_up(scenario, ATOMICQ_OP_SUB, type, minus_zero, 0, count);
		EXPECT_ELEMENT(scenario, target, type, 1, bits(minus_zero));
		scenario_clear(scenario);
		target = pile_up(scenario, ATOMICQ_OP_ADD, type, 3, 1, few);
		EXPECT_ELEMENT(scenario, target, type, 1, bits(3 + few));
		scenario_clear(scenario);
	}
	target = pile_up(scenario, ATOMICQ_OP_ADD_FTZ, ATOMICQ_F32, number(ATOMICQ_F32, 0x1p24).lo,
			 number(ATOMICQ_F32, 1).lo, count);
	EXPECT_ELEMENT(scenario, target, ATOMICQ_F32, 1, number(ATOMICQ_F32, 0x1p24));
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* Every operand is @v, so that the order cannot show, on elements that a zero may change. */
static void sprinkle(struct scenario *scenario, enum atomicq_type type, uint64_t v, uint64_t row,
		     enum atomicq_index_type index_type)
{
	const uint64_t sign = float_format(type)->sign;
	const uint64_t kinds[] = { 0, sign, 1, sign | 1, sign - 2, ~0ULL, number(type, 3).lo };
	const uint64_t count = 2 * most_elements(scenario->rig) / row, rows = count / 4;
	const unsigned int width = aq_type_size(type), size = aq_index_size(index_type);
	struct region target = scenario_alloc(scenario, PLACE_DEVICE, rows * row * width, 256);
	struct region index = scenario_alloc(scenario, PLACE_DEVICE, count * size, 256);
	struct region operand = scenario_alloc(scenario, PLACE_DEVICE, count * row * width, 256);

	for (uint64_t i = 0; i < rows * row; i++)
		value_store(region_before(target) + i * width, bits(kinds[i % ARRAY_SIZE(kinds)]),
			    width);
	for (uint64_t i = 0; i < count; i++)
		value_store(region_before(index) + i * size, bits(rng_below(&scenario->rng, rows)),
			    size);
	for (uint64_t i = 0; i < count * row; i++)
		value_store(region_before(operand) + i * width, bits(v), width);
	scenario_scatter(scenario,
			 &(struct atomicq_scatter){
				 ATOMICQ_OP_ADD, type, ATOMICQ_MODE_UNORDERED, .count = count,
				 .row = row, .rows = rows, .target = region_array(target),
				 .index = { region_array(index) }, .index_type = { index_type },
				 .operand = { region_array(operand) } });
	scenario_check(scenario);
	scenario_clear(scenario);
}

/* 16-bit indices send even a short scatter to the kernels for long ones. */
TEST_F_SLOW(unordered, zero_and_tiny_operands_leave_their_mark)
{
	struct scenario *scenario = create(&self->rig);

	for_each_float_type(type) {
		const uint64_t operands[] = { 0, float_format(type)->sign, 1 };

		for (size_t n = 0; n < ARRAY_SIZE(operands); n++) {
			for (uint64_t row = 1; row <= 32; row *= 32) {
				sprinkle(scenario, type, operands[n], row, ATOMICQ_INDEX_U32);
				sprinkle(scenario, type, operands[n], row, ATOMICQ_INDEX_U16);
			}
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

PATH_MAIN
