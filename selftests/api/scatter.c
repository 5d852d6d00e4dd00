// SPDX-License-Identifier: GPL-2.0-only
/* What a scatter's fields mean, on every type, with the results written out. */
#include <kselftest_harness.h>

#include <errno.h>

#include "lib/effort.h"
#include "lib/expect.h"

ON_EVERY_PATH(scatter);

#define CAPACITY (1 << 20)

/* Runs @check for each type, in host and in device memory. */
static unsigned int on_each_type(const struct rig *rig,
				 void (*check)(struct scenario *, enum atomicq_type, enum place))
{
	struct scenario *scenario = scenario_create(rig, CAPACITY);

	for_each_type(type) {
		for (enum place place = PLACE_HOST; place <= PLACE_DEVICE; place++) {
			scenario_clear(scenario);
			check(scenario, type, place);
		}
	}
	return scenario_finish(scenario);
}

static struct region indices(struct scenario *scenario, enum place place,
			     enum atomicq_index_type type, const uint64_t *values, size_t count)
{
	return scenario_bits(scenario, place, type <= ATOMICQ_INDEX_I32 ? ATOMICQ_U32 : ATOMICQ_U64,
			     values, count);
}

static void check_bad_indices(struct scenario *scenario, enum atomicq_type type, enum place place)
{
	/* The last two would be 1 and 2 if cut to 32 bits, or after a multiply that wraps. */
	static const uint64_t wide[] = { 0, 4, -1, 3, 0x100000001, 0x8000000000000002 };
	static const uint64_t narrow[] = { 0, 4, -1, 3, 0x40000001, 0x80000002 };
	/* Each index type, bounds rule and mode; where that is dear, a few for each type. */
	const unsigned int gap = effort_is_cheap() ? 1 : 5;

	for (unsigned int n = (type + place) % gap; n < 16; n += gap) {
		const enum atomicq_index_type index_type = n % 4;
		const enum atomicq_bounds bounds = n / 4 % 2;
		const struct atomicq_status *status = &scenario->seen.status;
		struct region target, old;

		scenario_clear(scenario);
		target = SCENARIO_NUMBERS(scenario, place, type, 7, 7, 7, 7);
		old = SCENARIO_NUMBERS(scenario, place, type, 9, 9, 9, 9, 9, 9);
		scenario_fill(scenario, region_part(target, 0, aq_type_size(type)), type,
			      number(type, 6));
		scenario_scatter(
			scenario,
			&(struct atomicq_scatter){
				ATOMICQ_OP_EXCHANGE, type, .mode = n / 8, .bounds = bounds,
				.count = 6, .target = region_array(target), .rows = 4,
				.index = { region_array(indices(
					scenario, place, index_type,
					index_type <= ATOMICQ_INDEX_I32 ? narrow : wide, 6)) },
				.index_type = { index_type }, .constant = { number(type, 1) },
				.old = region_array(old) });
		scenario_atomic(scenario,
				&(struct atomicq_atomic){
					ATOMICQ_OP_EXCHANGE, type, .buffer = target.area->buffer,
					.offset = target.offset + aq_type_size(type),
					.operand = { number(type, 2) } });
		scenario_check(scenario);

		EXPECT_NUMBERS(scenario, target, type, 1, 2, 7, 1);
		EXPECT_NUMBERS(scenario, old, type, 6, 0, 0, 7, 0, 0);
		if (bounds == ATOMICQ_BOUNDS_DROP) {
			EXPECT_THAT(scenario, !status->error && status->dropped == 4);
		} else {
			EXPECT_THAT(scenario, status->error == -ERANGE && status->skipped == 4);
			EXPECT_THAT(scenario,
				    status->first_command == 1 && status->first_position == 1);
		}
	}
}

TEST_F_SLOW(scatter, bad_indices_are_skipped)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_bad_indices));
}

/* The first by command and then by position, whichever an engine happens to meet first. */
TEST_F(scatter, the_first_bad_index_is_reported)
{
	const uint64_t count = effort_is_cheap() ? 50000 : 3000;
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for (enum atomicq_mode mode = 0; mode <= ATOMICQ_MODE_EXACT; mode++) {
		scenario_clear(scenario);
		for (unsigned int n = 0; n < 4; n++) {
			/* Of the four: clean, dropping, bad from two thirds on, and all bad. */
			const uint64_t first_bad[] = { count, 5, count / 3 * 2, 0 };
			struct region index = scenario_alloc(scenario, PLACE_DEVICE, count * 4, 4);
			struct region target =
				SCENARIO_NUMBERS(scenario, PLACE_DEVICE, ATOMICQ_F32, 0, 0);

			for (uint64_t i = 0; i < count; i++)
				value_store(region_before(index) + i * 4,
					    bits(i < first_bad[n] ? i % 2 : 2), 4);
			scenario_scatter(scenario,
					 &(struct atomicq_scatter){
						 ATOMICQ_OP_ADD, ATOMICQ_F32, mode,
						 .bounds = n == 1, .count = count,
						 .target = region_array(target), .rows = 2,
						 .index = { region_array(index) },
						 .constant = { number(ATOMICQ_F32, 1) } });
		}
		scenario_check(scenario);
		EXPECT_EQ(2, scenario->seen.status.first_command);
		EXPECT_EQ(count / 3 * 2, scenario->seen.status.first_position);
		EXPECT_EQ(2 * count - count / 3 * 2, scenario->seen.status.skipped);
		EXPECT_EQ(count - 5, scenario->seen.status.dropped);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

static void check_duplicates(struct scenario *scenario, enum atomicq_type type, enum place place)
{
	struct region target = SCENARIO_NUMBERS(scenario, place, type, 1, 2, 3, 4);
	struct region old = SCENARIO_NUMBERS(scenario, place, type, 0, 0, 0, 0, 0);
	struct atomicq_scatter s = {
		ATOMICQ_OP_EXCHANGE,
		type,
		.count = 5,
		.target = region_array(target),
		.rows = 4,
		.index = { region_array(
			SCENARIO_BITS(scenario, place, ATOMICQ_U32, 2, 0, 2, 1, 2)) },
		.operand = { region_array(
			SCENARIO_NUMBERS(scenario, place, type, 21, 22, 23, 24, 25)) },
		.old = region_array(old),
	};
	double big;

	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 22, 24, 25, 4);
	EXPECT_NUMBERS(scenario, old, type, 3, 1, 21, 2, 23);
	if (!aq_type_is_float(type))
		return;

	/* 1 is lost beside it, but not once it has been taken away again. */
	big = (double)(4ULL << float_format(type)->fraction_bits);
	scenario_clear(scenario);
	target = SCENARIO_NUMBERS(scenario, place, type, 0, 0);
	scenario_scatter(
		scenario,
		&(struct atomicq_scatter){
			ATOMICQ_OP_ADD, type, .count = 6, .target = region_array(target), .rows = 2,
			.index = { region_array(
				SCENARIO_BITS(scenario, place, ATOMICQ_U32, 0, 1, 0, 1, 0, 1)) },
			.operand = { region_array(SCENARIO_NUMBERS(scenario, place, type, big, big,
								   1, -big, -big, 1)) } });
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 0, 1);
}

TEST_F(scatter, duplicates_apply_in_order)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_duplicates));
}

static void check_rows_and_masks(struct scenario *scenario, enum atomicq_type type,
				 enum place place)
{
	const unsigned int width = aq_type_size(type);
	struct region target = scenario_alloc_buffer(scenario, place, 7 * width);
	struct region old = SCENARIO_NUMBERS(scenario, place, type, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9);

	for (unsigned int i = 0; i < 7; i++)
		value_store(region_before(target) + i * width, number(type, i + 1), width);
	/* Row 3 would be partial. Index 99 is masked, so it is not even counted. */
	scenario_scatter(
		scenario,
		&(struct atomicq_scatter){
			ATOMICQ_OP_EXCHANGE, type, .count = 5, .row = 2,
			.target = region_array(target),
			.index = { region_array(
				SCENARIO_BITS(scenario, place, ATOMICQ_U32, 1, 99, 3, 0, 1)) },
			.operand = { region_array(SCENARIO_NUMBERS(
				scenario, place, type, 10, 11, 20, 21, 30, 31, 40, 41, 50, 51)) },
			.old = region_array(old),
			.mask = region_array(
				SCENARIO_BITS(scenario, place, ATOMICQ_U8, 1, 0, 2, 0x80, 0xff)) });
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 40, 41, 50, 51, 5, 6, 7);
	EXPECT_NUMBERS(scenario, old, type, 3, 4, 9, 9, 0, 0, 1, 2, 10, 11);
	EXPECT_THAT(scenario, scenario->seen.status.skipped == 1);
	EXPECT_THAT(scenario, scenario->seen.status.first_position == 2);
}

TEST_F(scatter, rows_and_masks)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_rows_and_masks));
}

static struct atomicq_array strided(struct region region, uint64_t stride, uint64_t step)
{
	return (struct atomicq_array){ region.area->buffer, region.offset, stride, step };
}

static void check_strides(struct scenario *scenario, enum atomicq_type type, enum place place)
{
	const unsigned int width = aq_type_size(type);
	struct region target = SCENARIO_NUMBERS(scenario, place, type, 1, 2, 99, 3, 4, 99, 5, 6);
	struct region old = SCENARIO_NUMBERS(scenario, place, type, 9, 9, 9, 9, 9);
	struct region v = SCENARIO_NUMBERS(scenario, place, type, 10, 99, 11, 99, 20, 99, 21);
	struct atomicq_scatter s = {
		ATOMICQ_OP_EXCHANGE,
		type,
		.count = 2,
		.row = 2,
		.rows = 3,
		.target = strided(target, 3 * width, 0),
		.index = { strided(SCENARIO_BITS(scenario, place, ATOMICQ_U32, 2, 1, 1, 0), 12,
				   0) },
		.operand = { strided(v, 4 * width, 2 * width) },
		.old = strided(old, width, 3 * width),
		.mask = strided(SCENARIO_BITS(scenario, place, ATOMICQ_U8, 1, 0, 1), 2, 0),
	};

	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 20, 21, 99, 3, 4, 99, 10, 11);
	EXPECT_NUMBERS(scenario, old, type, 5, 1, 9, 6, 2);

	/* One row for every index, and then one value for a whole row. */
	scenario->nr_commands = 0;
	s.operand[0] = strided(v, ATOMICQ_ZERO, 2 * width);
	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 10, 11, 99, 3, 4, 99, 10, 11);

	scenario->nr_commands = 0;
	s.operand[0] = strided(v, 4 * width, ATOMICQ_ZERO);
	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 20, 20, 99, 3, 4, 99, 10, 10);

	/* A step of 0 does not shrink the default stride. */
	scenario->nr_commands = 0;
	s.operand[0] = strided(v, 0, ATOMICQ_ZERO);
	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 11, 11, 99, 3, 4, 99, 10, 10);
}

TEST_F(scatter, strides)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_strides));
}

static void check_default_rows(struct scenario *scenario, enum atomicq_type type, enum place place)
{
	const unsigned int width = aq_type_size(type);
	struct region target = scenario_alloc_buffer(scenario, place, 9 * width);

	/* From element 1, rows of 2 with a pitch of 3: the third ends with the buffer. */
	memset(region_before(target), 0, target.size);
	scenario_scatter(scenario, &(struct atomicq_scatter){
					   ATOMICQ_OP_EXCHANGE, type, .count = 5, .row = 2,
					   .target = { target.area->buffer, width, 3 * width },
					   .constant = { number(type, 1) } });
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 0, 1, 1, 0, 1, 1, 0, 1, 1);
	EXPECT_THAT(scenario, scenario->seen.status.skipped == 2);
	EXPECT_THAT(scenario, scenario->seen.status.first_position == 3);
}

TEST_F(scatter, the_target_ends_with_its_buffer)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_default_rows));
}

static void check_nothing(struct scenario *scenario, enum atomicq_type type, enum place place)
{
	struct region target = SCENARIO_NUMBERS(scenario, place, type, 1, 2);
	struct region old = SCENARIO_NUMBERS(scenario, place, type, 9, 9);
	struct atomicq_scatter s = {
		ATOMICQ_OP_EXCHANGE,	  type, .target = region_array(target), .rows = 2,
		.old = region_array(old),
	};

	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, old, type, 9, 9);

	s.count = 2;
	s.rows = ATOMICQ_ZERO;
	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 1, 2);
	EXPECT_NUMBERS(scenario, old, type, 0, 0);
	EXPECT_THAT(scenario, scenario->seen.status.skipped == 2);
}

TEST_F(scatter, no_indices_and_no_rows)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_nothing));
}

static void check_gather(struct scenario *scenario, enum atomicq_type type, enum place place)
{
	const unsigned int width = aq_type_size(type);
	struct region table = SCENARIO_NUMBERS(scenario, place, type, 5, 6, 7);
	struct region scratch = scenario_alloc(scenario, PLACE_LOCAL, 5 * width, width);
	struct region out = scenario_alloc(scenario, place, scratch.size, width);

	scenario_scatter(scenario, &(struct atomicq_scatter){
					   ATOMICQ_OP_LOAD, type, .count = 4,
					   .target = region_array(table), .rows = 3,
					   .index = { region_array(SCENARIO_BITS(
						   scenario, place, ATOMICQ_U32, 2, 2, 0, 1)) },
					   .old = region_array(scratch) });
	scenario_atomic(scenario, &(struct atomicq_atomic){
					  ATOMICQ_OP_CMPSWAP, type, .buffer = scratch.area->buffer,
					  .offset = scratch.offset,
					  .operand = { number(type, 7), number(type, 3) } });
	scenario_copy(scenario, out, scratch);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, out, type, 3, 7, 5, 6, 0);
	EXPECT_NUMBERS(scenario, table, type, 5, 6, 7);
}

TEST_F(scatter, a_load_gathers)
{
	EXPECT_EQ(0, on_each_type(&self->rig, check_gather));
}

PATH_MAIN
