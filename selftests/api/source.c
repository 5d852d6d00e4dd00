// SPDX-License-Identifier: GPL-2.0-only
/* A source index, mad and narrow indices, with the results written out. */
#include <kselftest_harness.h>

#include <errno.h>
#include <math.h>

#include "lib/effort.h"
#include "lib/expect.h"
#include "lib/model.h"
#include "lib/objects.h"
#include "selftests/common/index_types.h"

ON_EVERY_PATH(source);

#define CAPACITY (1 << 20)
#define INDICES(scenario, type, ...) \
	region_array(SCENARIO_BITS(scenario, PLACE_DEVICE, model_index_type(type), __VA_ARGS__))
#define NUMBERS(scenario, type, ...) SCENARIO_NUMBERS(scenario, PLACE_DEVICE, type, __VA_ARGS__)

#define for_each_mode(mode, op, type)                                            \
	for (enum atomicq_mode mode = 0; (mode) <= ATOMICQ_MODE_EXACT; (mode)++) \
		if ((mode) != ATOMICQ_MODE_EXACT || aq_op_has_exact_mode(op, type))

/* The matrix ((2 0 3), (0 0 0), (0 1 4)) in coordinates, times three rows of two. */
static void check_product(struct scenario *scenario, enum atomicq_type type, enum atomicq_mode mode)
{
	const unsigned int width = aq_type_size(type);
	struct region target = NUMBERS(scenario, type, 1, 1, 1, 1, 1, 1);
	struct region weights = NUMBERS(scenario, type, 4, 2, 1, 3);

	scenario_scatter(
		scenario,
		&(struct atomicq_scatter){
			ATOMICQ_OP_MAD, type, mode, .count = 4, .row = 2, .rows = 3,
			.target = region_array(target),
			.index = { INDICES(scenario, ATOMICQ_INDEX_U8, 2, 0, 2, 0) },
			.index_type = { ATOMICQ_INDEX_U8 },
			.operand = { region_array(NUMBERS(scenario, type, 1, 2, 3, 4, 5, 6)),
				     { weights.area->buffer, weights.offset, width, ATOMICQ_ZERO } },
			.source = INDICES(scenario, ATOMICQ_INDEX_I16, 2, 0, 1, 2),
			.source_type = ATOMICQ_INDEX_I16, .source_rows = 3 });
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, type, 18, 23, 1, 1, 24, 29);
	scenario_clear(scenario);
}

TEST_F(source, a_sparse_product_is_one_command)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for (enum atomicq_type type = 0; type < ATOMICQ_B128; type++) {
		for_each_mode(mode, ATOMICQ_OP_MAD, type) check_product(scenario, type, mode);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* By position: good, masked, bad source, bad index, both bad, negative source, good. */
static void check_bad_sources(struct scenario *scenario, enum atomicq_index_type source_type,
			      enum atomicq_mode mode, enum atomicq_bounds bounds)
{
	const struct atomicq_status *status = &scenario->seen.status;
	struct region target = NUMBERS(scenario, ATOMICQ_F32, 10, 20);
	struct region old = NUMBERS(scenario, ATOMICQ_F32, 9, 9, 9, 9, 9, 9, 9);
	struct atomicq_scatter s = {
		ATOMICQ_OP_ADD,
		ATOMICQ_F32,
		mode,
		.bounds = bounds,
		.count = 7,
		.rows = 2,
		.target = region_array(target),
		.index = { INDICES(scenario, ATOMICQ_INDEX_U32, 0, 0, 0, 2, 2, 1, 1) },
		/* The third lies in the buffer, but past the rows. */
		.operand = { region_array(NUMBERS(scenario, ATOMICQ_F32, 1, 2, 4)) },
		.mask = INDICES(scenario, ATOMICQ_INDEX_U8, 1, 0, 1, 1, 1, 1, 1),
		.source = INDICES(scenario, source_type, 1, 2, 2, 0, 2, -1, 0),
		.source_type = source_type,
		.source_rows = 2,
	};

	if (mode != ATOMICQ_MODE_EXACT)
		s.old = region_array(old);
	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_NUMBERS(scenario, target, ATOMICQ_F32, 12, 21);
	if (s.old.buffer)
		EXPECT_NUMBERS(scenario, old, ATOMICQ_F32, 10, 9, 0, 0, 0, 0, 20);
	if (bounds == ATOMICQ_BOUNDS_DROP)
		EXPECT_THAT(scenario, !status->error && status->dropped == 4);
	else
		EXPECT_THAT(scenario, status->skipped == 4 && status->first_position == 2);
	scenario_clear(scenario);
}

TEST_F(source, a_bad_one_is_a_bad_index_counted_once)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for (size_t n = 0; n < ARRAY_SIZE(all_index_types); n++) {
		for_each_mode(mode, ATOMICQ_OP_ADD, ATOMICQ_F32)
			check_bad_sources(scenario, all_index_types[n], mode, (n + mode) % 2);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F(source, the_rows_default_to_the_whole_ones_in_the_buffer)
{
	/* Given, and how many of the sources 0 to 2 are then bad. */
	static const uint64_t cases[][2] = { { 0, 1 }, { 1, 2 }, { ATOMICQ_ZERO, 3 } };
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		struct region v = scenario_alloc_buffer(scenario, PLACE_DEVICE, 6);
		struct region target = NUMBERS(scenario, ATOMICQ_U8, 0, 0, 0, 0, 0, 0);

		scenario_scatter(scenario,
				 &(struct atomicq_scatter){
					 ATOMICQ_OP_EXCHANGE, ATOMICQ_U8, .count = 3, .row = 2,
					 .rows = 3, .target = region_array(target),
					 .operand = { { v.area->buffer, 1 } },
					 .source = INDICES(scenario, ATOMICQ_INDEX_U32, 0, 1, 2),
					 .source_rows = cases[n][0] });
		scenario_check(scenario);
		EXPECT_EQ(cases[n][1], scenario->seen.status.skipped);
		scenario_clear(scenario);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* Every bit pattern, as an index and as a source, on tables that its unsigned reading fits. */
static void check_signs(struct scenario *scenario, enum atomicq_index_type type, bool as_source,
			enum atomicq_mode mode)
{
	const enum atomicq_type integer = model_index_type(type);
	const uint64_t count = aq_type_mask(integer) + 1, width = aq_type_size(integer);
	struct region all = scenario_alloc(scenario, PLACE_DEVICE, count * width, width);
	struct atomicq_scatter s = {
		ATOMICQ_OP_ADD,
		ATOMICQ_F16,
		mode,
		.count = count,
		.rows = count,
		.target = region_array(scenario_alloc(scenario, PLACE_DEVICE, 2 * count, 2)),
		.operand = { region_array(scenario_alloc(scenario, PLACE_DEVICE, 2 * count, 2)) },
		.index_type = { type },
		.source_type = type,
		.source_rows = as_source ? count : 0,
	};

	for (uint64_t i = 0; i < count; i++)
		value_store(region_before(all) + i * width, bits(count - 1 - i), width);
	*(as_source ? &s.source : &s.index[0]) = region_array(all);
	scenario_scatter(scenario, &s);
	scenario_check(scenario);
	EXPECT_THAT(scenario,
		    scenario->seen.status.skipped == (aq_type_is_signed(integer) ? count / 2 : 0));
	scenario_clear(scenario);
}

TEST_F_SLOW(source, narrow_indices_have_their_signs)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for (enum atomicq_index_type type = ATOMICQ_INDEX_U8; type <= ATOMICQ_INDEX_I16; type++) {
		for_each_mode(mode, ATOMICQ_OP_ADD, ATOMICQ_F16)
		{
			check_signs(scenario, type, false, mode);
			check_signs(scenario, type, true, mode);
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

/* (1 + u)(1 - u) rounds to 1, so adding -1 leaves 0. A fused product would leave -u^2. */
TEST_F(source, mad_rounds_twice)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_float_type(type) {
		const double u = ldexp(1, -(int)float_format(type)->fraction_bits / 2 - 2);
		const uint64_t count = 4096, width = aq_type_size(type);

		for_each_mode(mode, ATOMICQ_OP_MAD, type)
		{
			struct region target =
				scenario_alloc(scenario, PLACE_DEVICE, count * width, 256);

			scenario_fill(scenario, target, type, number(type, -1));
			scenario_scatter(
				scenario,
				&(struct atomicq_scatter){
					ATOMICQ_OP_MAD, type, mode, .count = count, .rows = count,
					.target = region_array(target),
					.constant = { number(type, 1 + u), number(type, 1 - u) } });
			scenario_check(scenario);
			EXPECT_ELEMENT(scenario, target, type, count - 1, bits(0));
			scenario_clear(scenario);
		}
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

ON_PROCESS_PATHS(many_elements);

#define COUNT 70001
#define ROW 32771
#define ROWS 128

/* Row i % ROWS gets row i % 2 of the operand. The last index is bad. */
static void check_many(const struct rig *rig, enum atomicq_type type, enum atomicq_mode mode)
{
	const unsigned int width = aq_type_size(type);
	struct atomicq_device *device = rig->device;
	struct atomicq_scatter s = {
		ATOMICQ_OP_ADD,
		type,
		mode,
		.count = COUNT,
		.row = ROW,
		.target = { new_buffer(device, ATOMICQ_MEMORY_DEVICE, ROWS * ROW * width) },
		.index = { { new_buffer(device, ATOMICQ_MEMORY_HOST, COUNT) } },
		.index_type = { ATOMICQ_INDEX_U8 },
		.operand = { { new_buffer(device, ATOMICQ_MEMORY_HOST, 2 * ROW * width) } },
		.source = { new_buffer(device, ATOMICQ_MEMORY_HOST, COUNT) },
		.source_type = ATOMICQ_INDEX_U8,
	};
	uint8_t *index = mapping_of(s.index[0].buffer), *source = mapping_of(s.source.buffer);
	uint8_t *v = mapping_of(s.operand[0].buffer);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);
	struct atomicq_status status;
	static uint8_t seen[ROW * 4];

	for (uint64_t i = 0; i < COUNT; i++) {
		index[i] = i < COUNT - 1 ? i % ROWS : ROWS;
		source[i] = i % 2;
	}
	for (uint64_t n = 0; n < 2 * ROW; n++)
		value_store(v + n * width, number(type, (double)(n % 5)), width);
	MUST(atomicq_cmdbuf_scatter(cmdbuf, &s));
	REQUIRE(rig_run(rig, cmdbuf, &status) == -ERANGE);
	REQUIRE(status.skipped == 1 && status.first_position == COUNT - 1);

	for (uint64_t k = 0; k < ROWS; k++) {
		const uint64_t times = (COUNT - 1 - k + ROWS - 1) / ROWS;

		MUST(atomicq_buffer_read(s.target.buffer, k * ROW * width, seen, ROW * width));
		for (uint64_t j = 0; j < ROW; j++)
			REQUIRE(value_equal(value_load(seen + j * width, width),
					    number(type, (double)((k % 2 * ROW + j) % 5 * times))));
	}
}

TEST_F_SLOW(many_elements, may_pass_two_to_the_31)
{
	_Static_assert((uint64_t)COUNT * ROW > 1ULL << 31, "too few");

	if (!effort_is_cheap())
		TEST_SKIP(return, "it takes minutes under emulation or a sanitizer");
	check_many(&self->rig, ATOMICQ_U8, ATOMICQ_MODE_ORDERED);
	if (!effort_is_large(&self->rig))
		return;
	check_many(&self->rig, ATOMICQ_F32, ATOMICQ_MODE_ORDERED);
	check_many(&self->rig, ATOMICQ_F32, ATOMICQ_MODE_UNORDERED);
	/* OpenCL lacks exact sums of this size. */
	if (variant->path != PATH_OPENCL)
		check_many(&self->rig, ATOMICQ_F32, ATOMICQ_MODE_EXACT);
}

PATH_MAIN
