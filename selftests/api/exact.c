// SPDX-License-Identifier: GPL-2.0-only
/* Exact sums: rounded once, and the same in any order. */
#include <kselftest_harness.h>

#include <math.h>

#include "lib/effort.h"
#include "lib/expect.h"
#include "lib/generate.h"

ON_EVERY_PATH(exact);

#define CAPACITY (4 << 20)
#define MAX_TERMS 5

struct known_sum {
	uint64_t result, m;
	unsigned int nr_terms;
	uint64_t terms[MAX_TERMS];
};

/* Each sum @copies times over, with the terms of any one far apart. */
static void check_sums(struct scenario *scenario, enum atomicq_type type,
		       const struct known_sum *sums, uint64_t nr_sums, uint64_t copies)
{
	const unsigned int width = aq_type_size(type);
	const uint64_t rows = nr_sums * copies;
	struct region target = scenario_alloc(scenario, PLACE_DEVICE, rows * width, width);
	struct region index = scenario_alloc(scenario, PLACE_DEVICE, rows * MAX_TERMS * 4, 4);
	struct region v = scenario_alloc(scenario, PLACE_DEVICE, rows * MAX_TERMS * width, width);
	uint64_t count = 0;

	for (unsigned int term = 0; term < MAX_TERMS; term++) {
		for (uint64_t row = 0; row < rows; row++) {
			const struct known_sum *sum = &sums[row % nr_sums];

			value_store(region_before(target) + row * width, bits(sum->m), width);
			if (term >= sum->nr_terms)
				continue;
			value_store(region_before(index) + count * 4, bits(row), 4);
			value_store(region_before(v) + count++ * width, bits(sum->terms[term]),
				    width);
		}
	}
	scenario_scatter(scenario, &(struct atomicq_scatter){
					   ATOMICQ_OP_ADD, type, ATOMICQ_MODE_EXACT, .count = count,
					   .rows = rows, .target = region_array(target),
					   .index = { region_array(index) },
					   .operand = { region_array(v) } });
	scenario_check(scenario);
	for (uint64_t row = rows - nr_sums; row < rows; row++)
		EXPECT_ELEMENT(scenario, target, type, row, bits(sums[row % nr_sums].result));
	scenario_clear(scenario);
}

static void check_known_sums(struct scenario *scenario, enum atomicq_type type)
{
	const struct float_format *f = float_format(type);
	const uint64_t minus = f->sign, inf = f->infinity, max = inf - 1, nan = f->nan;
	const uint64_t one = number(type, 1).lo;
	const uint64_t half_unit = number(type, ldexp(1, -(int)f->fraction_bits - 1)).lo;
	const uint64_t half_of_last =
		number(type, ldexp(1, f->bias - (int)f->fraction_bits - 1)).lo;
	const struct known_sum sums[] = {
		/* Nothing overflows on the way, and nothing small is lost. */
		{ 1, 0, 5, { max, max, 1, minus | max, minus | max } },
		{ minus | 1, max, 2, { minus | 1, minus | max } },
		{ one + 2, one, 4, { half_unit, half_unit, half_unit, half_unit } },
		/* A tie goes to even, unless the least of all numbers breaks it. */
		{ one, one, 1, { half_unit } },
		{ one + 2, one + 1, 1, { half_unit } },
		{ one + 1, one, 2, { half_unit, 1 } },
		{ one + 1, one + 1, 2, { half_unit, minus | 1 } },
		{ minus | (one + 1), minus | one, 2, { minus | 1, minus | half_unit } },
		{ inf, max, 1, { half_of_last } },
		{ max, max, 2, { half_of_last, minus | 1 } },
		{ minus | inf, 0, 2, { minus | max, minus | max } },
		{ minus, minus, 2, { minus, minus } },
		{ 0, minus, 2, { minus, 0 } },
		{ 0, 0, 1, { minus } },
		{ 0, minus, 2, { one, minus | one } },
		{ inf, minus | max, 2, { minus | max, inf } },
		{ nan, inf, 2, { one, minus | inf } },
		{ nan, one, 1, { minus | inf | 1 } },
		{ nan, inf | 1, 1, { one } },
		/* Not touched, so not rewritten. */
		{ inf | 1, inf | 1, 0 },
		{ minus, minus, 0 },
	};

	check_sums(scenario, type, sums, ARRAY_SIZE(sums), 1);
	check_sums(scenario, type, sums, ARRAY_SIZE(sums), effort_is_cheap() ? 1000 : 20);
}

TEST_F(exact, known_sums)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_float_type(type)
		check_known_sums(scenario, type);
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F(exact, does_not_stall_where_ordered_does)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_float_type(type) {
		/* From here on, adding 1 is a tie that rounds back. */
		const double stall = ldexp(1, (int)float_format(type)->fraction_bits + 1);
		struct region zero = SCENARIO_BITS(scenario, PLACE_HOST, ATOMICQ_U32, 0);
		struct region stepwise = SCENARIO_NUMBERS(scenario, PLACE_HOST, type, stall);
		struct region once = SCENARIO_NUMBERS(scenario, PLACE_HOST, type, stall);
		struct atomicq_scatter s = {
			ATOMICQ_OP_ADD,
			type,
			.count = 16384,
			.rows = 1,
			.target = region_array(stepwise),
			.index = { { zero.area->buffer, zero.offset, ATOMICQ_ZERO } },
			.constant = { number(type, 1) },
		};

		scenario_scatter(scenario, &s);
		s.mode = ATOMICQ_MODE_EXACT;
		s.target = region_array(once);
		scenario_scatter(scenario, &s);
		scenario_check(scenario);
		EXPECT_NUMBERS(scenario, stepwise, type, stall);
		EXPECT_NUMBERS(scenario, once, type, stall + 16384);
		scenario_clear(scenario);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* Finite terms of every magnitude that cancel in pairs, and leave just the target's value. */
TEST_F_SLOW(exact, everything_cancels)
{
	static const uint64_t table_sizes[] = { 1, 7, 256, 5000 };
	const uint64_t pairs = effort_is_cheap() ? 60000 : 1500;
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_float_type(type) {
		const struct float_format *f = float_format(type);
		const unsigned int width = aq_type_size(type);

		for (size_t n = 0; n < ARRAY_SIZE(table_sizes); n++) {
			const uint64_t rows = table_sizes[n];
			struct region target =
				scenario_alloc(scenario, PLACE_DEVICE, rows * width, width);
			struct region index =
				scenario_alloc(scenario, PLACE_DEVICE, 2 * pairs * 4, 4);
			struct region v =
				scenario_alloc(scenario, PLACE_DEVICE, 2 * pairs * width, width);

			for (uint64_t row = 0; row < rows; row++)
				value_store(region_before(target) + row * width,
					    bits(rng_between(&scenario->rng, 1, f->infinity - 1)),
					    width);
			for (uint64_t i = 0, j = 2 * pairs - 1; i < j; i++, j--) {
				uint64_t term = rng_below(&scenario->rng, f->infinity);
				struct atomicq_value row = bits(rng_below(&scenario->rng, rows));

				value_store(region_before(index) + i * 4, row, 4);
				value_store(region_before(index) + j * 4, row, 4);
				value_store(region_before(v) + i * width, bits(term), width);
				value_store(region_before(v) + j * width, bits(term | f->sign),
					    width);
			}
			scenario_scatter(scenario, &(struct atomicq_scatter){
							   ATOMICQ_OP_ADD, type, ATOMICQ_MODE_EXACT,
							   .count = 2 * pairs, .rows = rows,
							   .target = region_array(target),
							   .index = { region_array(index) },
							   .operand = { region_array(v) } });
			scenario_check(scenario);
			EXPECT_THAT(scenario, !memcmp(region_seen(target), region_before(target),
						      target.size));
			scenario_clear(scenario);
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* Each row has hundreds of terms of one sign and exponent, which overflow a 64-bit sum. */
TEST_F_SLOW(exact, long_sums_carry)
{
	const uint64_t rows = effort_is_cheap() ? 1280 : 64, count = 600 * rows;
	struct scenario *scenario = scenario_create(&self->rig, 4 * CAPACITY);

	for_each_float_type(type) {
		const struct float_format *f = float_format(type);
		const unsigned int width = aq_type_size(type);
		struct region target = scenario_alloc(scenario, PLACE_DEVICE, rows * width, width);
		struct region index = scenario_alloc(scenario, PLACE_DEVICE, count * 4, 4);
		struct region v = scenario_alloc(scenario, PLACE_DEVICE, count * width, width);

		memset(region_before(target), 0, target.size);
		for (uint64_t i = 0; i < count; i++) {
			const uint64_t row = i % rows, exponent = f->bias - 15 + row % 32;
			const uint64_t fraction =
				rng_below(&scenario->rng, 1ULL << f->fraction_bits);

			value_store(region_before(index) + i * 4, bits(row), 4);
			value_store(region_before(v) + i * width,
				    bits((row / 32 % 2 ? f->sign : 0) |
					 exponent << f->fraction_bits | fraction),
				    width);
		}
		scenario_scatter(scenario,
				 &(struct atomicq_scatter){
					 ATOMICQ_OP_ADD, type, ATOMICQ_MODE_EXACT, .count = count,
					 .rows = rows, .target = region_array(target),
					 .index = { region_array(index) },
					 .operand = { region_array(v) } });
		scenario_check(scenario);
		scenario_clear(scenario);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

ON_PROCESS_PATHS(exact_scratch);

static uint64_t scratch_after_sum(const struct rig *rig, uint64_t rows)
{
	struct atomicq_buffer *table;
	struct atomicq_cmdbuf *cmdbuf;
	uint64_t scratch;

	MUST(atomicq_buffer_create(rig->device, ATOMICQ_MEMORY_DEVICE, rows * 8, &table));
	MUST(atomicq_cmdbuf_create(rig->device, &cmdbuf));
	MUST(atomicq_cmdbuf_scatter(
		cmdbuf, &(struct atomicq_scatter){ ATOMICQ_OP_ADD, ATOMICQ_F64, ATOMICQ_MODE_EXACT,
						   .count = 10000, .target = { table } }));
	MUST(rig_run(rig, cmdbuf, NULL));
	MUST(atomicq_device_scratch(rig->device, &scratch));
	atomicq_cmdbuf_destroy(cmdbuf);
	atomicq_buffer_destroy(table);
	return scratch;
}

TEST_F(exact_scratch, does_not_grow_with_the_table)
{
	uint64_t small = scratch_after_sum(&self->rig, 1 << 19);

	EXPECT_LE(scratch_after_sum(&self->rig, 1 << 25), 2 * small);
}

PATH_MAIN
