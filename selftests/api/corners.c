// SPDX-License-Identifier: GPL-2.0-only
/*
 * The values on which an implementation of an op is most often wrong, with the
 * results written out: here core's arithmetic is not the judge. Each runs as a
 * single op and in each kind of scatter, in every lane of a word, between
 * neighbours that a wider instruction would disturb.
 */
#include <kselftest_harness.h>

#include <inttypes.h>
#include <math.h>

#include "core/arrays.h"
#include "lib/effort.h"
#include "lib/scenario.h"

ON_EVERY_PATH(corners);

struct fact {
	enum atomicq_op op;
	uint64_t m, v, result;
	uint64_t w;
};

enum form {
	SINGLE_OPS,
	ORDERED,
	UNORDERED,
	UNORDERED_BY_16_BITS, /* such indices send even a short scatter to the kernels for long ones */
	UNORDERED_WITH_OLDS,
	NR_FORMS
};

/* Odd, so that the elements that are used go through every lane. */
#define SPACING 3
#define LANES 16

/* Adding a packed +0 to these, or any float arithmetic at all, would change them. */
static struct atomicq_value neighbour(enum atomicq_type type, uint64_t n)
{
	if (!aq_type_is_float(type))
		return bits(n % 2 ? 0 : aq_type_mask(type));
	return bits(n % 2 ? float_format(type)->sign : float_format(type)->infinity + 1);
}

static void add_scatter(struct scenario *scenario, struct atomicq_scatter s, enum form form,
			const struct fact *fact, enum place place)
{
	const unsigned int width = aq_type_size(s.type);
	const enum atomicq_index_type index_type =
		form == UNORDERED_BY_16_BITS ? ATOMICQ_INDEX_U16 : ATOMICQ_INDEX_U32;
	const unsigned int size = aq_index_size(index_type);
	struct region index = scenario_alloc(scenario, place, s.count * size, size);
	struct region v = scenario_alloc(scenario, place, s.count * width, width);

	for (uint64_t i = 0; i < s.count; i++) {
		value_store(region_before(index) + i * size, bits(i * SPACING), size);
		value_store(region_before(v) + i * width, bits(fact->v), width);
	}
	s.mode = form == ORDERED ? ATOMICQ_MODE_ORDERED : ATOMICQ_MODE_UNORDERED;
	s.index[0] = region_array(index);
	s.index_type[0] = index_type;
	s.operand[0] = region_array(v);
	s.constant[1] = bits(fact->w);
	if (form == UNORDERED_WITH_OLDS)
		s.old = region_array(scenario_alloc(scenario, place, s.count * width, width));
	scenario_scatter(scenario, &s);
}

static struct region add_fact(struct scenario *scenario, enum atomicq_type type,
			      const struct fact *fact, enum form form, uint64_t count,
			      enum place place)
{
	const unsigned int width = aq_type_size(type);
	struct region target = scenario_alloc(scenario, place, count * SPACING * width, width);
	struct atomicq_atomic atomic = {
		.op = fact->op,
		.type = type,
		.buffer = target.area->buffer,
		.operand = { bits(fact->v), bits(fact->w) },
	};

	for (uint64_t i = 0; i < count * SPACING; i++)
		value_store(region_before(target) + i * width,
			    i % SPACING ? neighbour(type, i) : bits(fact->m), width);
	for (uint64_t i = 0; form == SINGLE_OPS && i < count; i++) {
		atomic.offset = target.offset + i * SPACING * width;
		scenario_atomic(scenario, &atomic);
	}
	if (form != SINGLE_OPS)
		add_scatter(scenario,
			    (struct atomicq_scatter){ fact->op, type, .count = count,
						      .target = region_array(target),
						      .rows = count * SPACING },
			    form, fact, place);
	return target;
}

static void judge_fact(struct scenario *scenario, enum atomicq_type type, const struct fact *fact,
		       struct region target)
{
	const unsigned int width = aq_type_size(type);

	for (uint64_t at = 0; at < target.size; at += SPACING * width) {
		uint64_t seen = value_load(region_seen(target) + at, width).lo;

		if (seen != fact->result) {
			scenario_fault(scenario,
				       "%s of %#" PRIx64 " and %#" PRIx64 " is %#" PRIx64
				       ", should be %#" PRIx64,
				       atomicq_name(ATOMICQ_NAMES_OP, fact->op), fact->m, fact->v,
				       seen, fact->result);
			return;
		}
	}
}

#define MAX_FACTS 48

static void check_form(struct scenario *scenario, enum atomicq_type type, const struct fact *facts,
		       size_t nr_facts, enum form form, uint64_t count, enum place place)
{
	struct region targets[MAX_FACTS];

	REQUIRE(nr_facts <= MAX_FACTS);
	scenario_clear(scenario);
	for (size_t i = 0; i < nr_facts; i++)
		targets[i] = add_fact(scenario, type, &facts[i], form, count, place);
	scenario_check(scenario);
	for (size_t i = 0; i < nr_facts; i++)
		judge_fact(scenario, type, &facts[i], targets[i]);
}

static void check_facts(struct scenario *scenario, enum atomicq_type type, const struct fact *facts,
			size_t nr_facts)
{
	for (enum form form = 0; form < NR_FORMS; form++) {
		check_form(scenario, type, facts, nr_facts, form, LANES, PLACE_HOST);
		check_form(scenario, type, facts, nr_facts, form, LANES, PLACE_DEVICE);
		/* One at a time, so that the job is small, and many, so that it is not. */
		for (size_t i = 0; effort_is_cheap() && i < nr_facts; i++) {
			check_form(scenario, type, &facts[i], 1, form, 2, PLACE_DEVICE);
			if (form != SINGLE_OPS)
				check_form(scenario, type, &facts[i], 1, form, 9000, PLACE_DEVICE);
		}
	}
}

#define CAPACITY (1 << 20)

static void check_nans_and_zeros(struct scenario *scenario, enum atomicq_type type)
{
	const struct float_format *f = float_format(type);
	const uint64_t one = number(type, 1).lo, three = number(type, 3).lo;
	const uint64_t minus = f->sign, inf = f->infinity, nan = f->nan;
	const uint64_t quiet = inf | 1ULL << (f->fraction_bits - 1), signalling = inf | 1;
	const bool f64 = type == ATOMICQ_F64;
	const struct fact facts[] = {
		{ ATOMICQ_OP_MUL, one, quiet, nan },
		{ ATOMICQ_OP_MUL, signalling, three, nan },
		{ ATOMICQ_OP_MUL, inf, 0, nan },
		{ ATOMICQ_OP_MUL, minus, three, minus },
		{ ATOMICQ_OP_ADD, one, signalling, f64 ? signalling : nan },
		{ ATOMICQ_OP_ADD, minus | quiet, one, f64 ? minus | quiet : nan },
		{ ATOMICQ_OP_ADD, quiet, signalling, f64 ? signalling : nan },
		{ ATOMICQ_OP_ADD, inf, minus | inf, f64 ? minus | quiet : nan },
		{ ATOMICQ_OP_SUB, one, signalling, f64 ? minus | signalling : nan },
		{ ATOMICQ_OP_ADD, minus, minus, minus },
		{ ATOMICQ_OP_ADD, minus, 0, 0 },
		{ ATOMICQ_OP_SUB, minus, 0, minus },
		{ ATOMICQ_OP_SUB, three, three, 0 },
		{ ATOMICQ_OP_MAX, one, quiet, one },
		{ ATOMICQ_OP_MAX, nan, three, three },
		{ ATOMICQ_OP_MAX, signalling, minus | inf, minus | inf },
		{ ATOMICQ_OP_MAX, quiet, signalling, nan },
		{ ATOMICQ_OP_MIN, minus | quiet, inf, inf },
		{ ATOMICQ_OP_MIN, one, minus | signalling, one },
		{ ATOMICQ_OP_MAXIMUM, one, minus | quiet, nan },
		{ ATOMICQ_OP_MAXIMUM, signalling, one, nan },
		{ ATOMICQ_OP_MINIMUM, one, quiet, nan },
		{ ATOMICQ_OP_MINIMUM, minus | signalling, one, nan },
		{ ATOMICQ_OP_MAX, minus | (inf - 1), minus, minus },
		{ ATOMICQ_OP_MAX, minus, 0, 0 },
		{ ATOMICQ_OP_MAXIMUM, 0, minus, 0 },
		{ ATOMICQ_OP_MIN, 0, minus, minus },
		{ ATOMICQ_OP_MINIMUM, minus, 0, minus },
		{ ATOMICQ_OP_MAX, minus | three, minus | one, minus | one },
		{ ATOMICQ_OP_MIN, minus | one, minus | three, minus | three },
		{ ATOMICQ_OP_EXCHANGE, one, signalling, signalling },
		{ ATOMICQ_OP_CMPSWAP, minus, 0, minus, .w = three },
		{ ATOMICQ_OP_FCMPSWAP, minus, 0, three, .w = three },
		{ ATOMICQ_OP_CMPSWAP, quiet, quiet, signalling, .w = signalling },
		{ ATOMICQ_OP_FCMPSWAP, quiet, quiet, quiet, .w = three },
		{ ATOMICQ_OP_FCMPSWAP, 1, 0, 1, .w = three },
	};

	check_facts(scenario, type, facts, ARRAY_SIZE(facts));
}

TEST_F_SLOW(corners, nans_and_zeros)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_float_type(type)
		check_nans_and_zeros(scenario, type);
	EXPECT_EQ(0, scenario_finish(scenario));
}

static void check_rounding(struct scenario *scenario, enum atomicq_type type)
{
	const struct float_format *f = float_format(type);
	const uint64_t one = number(type, 1).lo, half = number(type, 0.5).lo;
	const uint64_t normal = 1ULL << f->fraction_bits, max = f->infinity - 1;
	const uint64_t half_unit = number(type, ldexp(1, -(int)f->fraction_bits - 1)).lo;
	const struct fact facts[] = {
		/* Ties go to even, and anything more goes up. */
		{ ATOMICQ_OP_ADD, one, half_unit, one },
		{ ATOMICQ_OP_ADD, one + 1, half_unit, one + 2 },
		{ ATOMICQ_OP_ADD, one, half_unit + 1, one + 1 },
		{ ATOMICQ_OP_SUB, f->sign | one, half_unit + 1, f->sign | (one + 1) },
		{ ATOMICQ_OP_MUL, 1, half, 0 },
		{ ATOMICQ_OP_MUL, 3, half, 2 },
		{ ATOMICQ_OP_MUL, one + 1, one + 1, one + 2 },
		/* Subnormals are kept. */
		{ ATOMICQ_OP_ADD, 1, 1, 2 },
		{ ATOMICQ_OP_ADD, normal - 1, 1, normal },
		{ ATOMICQ_OP_SUB, normal + 1, normal, 1 },
		{ ATOMICQ_OP_ADD, 5, 0, 5 },
		{ ATOMICQ_OP_MUL, normal, half, normal / 2 },
		{ ATOMICQ_OP_MAX, 0, 1, 1 },
		{ ATOMICQ_OP_ADD, max, max, f->infinity },
		{ ATOMICQ_OP_ADD, max, one, max },
	};

	check_facts(scenario, type, facts, ARRAY_SIZE(facts));
}

TEST_F_SLOW(corners, rounding)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for_each_float_type(type)
		check_rounding(scenario, type);
	EXPECT_EQ(0, scenario_finish(scenario));
}

TEST_F_SLOW(corners, flush_to_zero)
{
	static const struct {
		uint32_t m, v, flushed, ieee;
	} rows[] = {
		{ 0x7f800000, 0xff800000, 0x7fffffff, 0x7fffffff },
		{ 0x7f800000, 0x7f800000, 0x7f800000, 0x7f800000 },
		{ 0xff800000, 0xff800000, 0xff800000, 0xff800000 },
		{ 0x00000002, 0x7f800000, 0x7f800000, 0x7f800000 },
		{ 0x40000000, 0xff800000, 0xff800000, 0xff800000 },
		{ 0x7fc00000, 0x7f800000, 0x7fffffff, 0x7fffffff },
		{ 0xff800001, 0xff800000, 0x7fffffff, 0x7fffffff },
		{ 0x00400000, 0x00400001, 0x00000000, 0x00800001 },
		{ 0x80400000, 0x80400001, 0x80000000, 0x80800001 },
		{ 0x00000002, 0x80000007, 0x00000000, 0x80000005 },
		{ 0x7f000000, 0x7f000000, 0x7f800000, 0x7f800000 },
		{ 0xff000000, 0xff000000, 0xff800000, 0xff800000 },
		{ 0x00800004, 0x80800000, 0x00000000, 0x00000004 },
		{ 0x00800000, 0x80800004, 0x80000000, 0x80000004 },
		{ 0x00000000, 0x00000006, 0x00000000, 0x00000006 },
		{ 0x00000000, 0x80000006, 0x00000000, 0x80000006 },
		{ 0x80000000, 0x00000006, 0x00000000, 0x00000006 },
		{ 0x80000000, 0x80000006, 0x80000000, 0x80000006 },
		/* The largest operand, 2^-102, beside which a subnormal still shows. */
		{ 0x807fffff, 0x0c800000, 0x0c800000, 0x0c7fffff },
	};
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);
	struct fact facts[2 * ARRAY_SIZE(rows)];

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		facts[2 * i] =
			(struct fact){ ATOMICQ_OP_ADD_FTZ, rows[i].m, rows[i].v, rows[i].flushed };
		facts[2 * i + 1] =
			(struct fact){ ATOMICQ_OP_ADD, rows[i].m, rows[i].v, rows[i].ieee };
	}
	check_facts(scenario, ATOMICQ_F32, facts, ARRAY_SIZE(facts));
	EXPECT_EQ(0, scenario_finish(scenario));
}

static void check_integers(struct scenario *scenario, enum atomicq_type type)
{
	const uint64_t ones = aq_type_mask(type), top = aq_type_sign(type);
	const bool is_signed = aq_type_is_signed(type);
	const struct fact all[] = {
		/* No carry or borrow may leave the element. */
		{ ATOMICQ_OP_ADD, ones, 1, 0 },
		{ ATOMICQ_OP_ADD, 1, ones - 2, ones - 1 },
		{ ATOMICQ_OP_SUB, 0, 1, ones },
		{ ATOMICQ_OP_MUL, ones, ones, 1 },
		{ ATOMICQ_OP_MIN, 5, ones - 2, is_signed ? ones - 2 : 5 },
		{ ATOMICQ_OP_MAX, 5, ones - 2, is_signed ? 5 : ones - 2 },
		{ ATOMICQ_OP_MAX, top, top - 1, is_signed ? top - 1 : top },
		{ ATOMICQ_OP_MUL_HI, ones, 2, is_signed ? ones : 1 },
		{ ATOMICQ_OP_AND, ones, 6, 6 },
		{ ATOMICQ_OP_OR, 1, top, top | 1 },
		{ ATOMICQ_OP_XOR, ones, top, top - 1 },
		{ ATOMICQ_OP_NAND, 3, 5, ones - 1 },
		{ ATOMICQ_OP_EXCHANGE, 0, ones, ones },
		{ ATOMICQ_OP_CMPSWAP, ones, ones, 7, .w = 7 },
		{ ATOMICQ_OP_CMPSWAP, top | 2, 2, top | 2, .w = 7 },
		{ ATOMICQ_OP_INC_WRAP, 2, 3, 3 },
		{ ATOMICQ_OP_INC_WRAP, 3, 3, 0 },
		{ ATOMICQ_OP_INC_WRAP, top, 3, 0 },
		{ ATOMICQ_OP_DEC_WRAP, 2, 3, 1 },
		{ ATOMICQ_OP_DEC_WRAP, 0, 3, 3 },
		{ ATOMICQ_OP_DEC_WRAP, top, 3, 3 },
		{ ATOMICQ_OP_SUB_COND, 3, 3, 0 },
		{ ATOMICQ_OP_SUB_COND, 3, top, 3 },
		{ ATOMICQ_OP_SUB_SAT, 3, top, 0 },
		{ ATOMICQ_OP_SUB_SAT, top, 1, top - 1 },
		{ ATOMICQ_OP_MUL24, 0x7f000002, 0xffffff, is_signed ? 0xfffffffe : 0x1fffffe },
		{ ATOMICQ_OP_MAD24, 10, 0x1000003, is_signed ? 7 : 0x3000007, .w = 0xffffff },
		{ ATOMICQ_OP_POPCOUNT, 9, ones, aq_type_bits(type) },
		{ ATOMICQ_OP_FIRSTBIT, 9, 1, aq_type_bits(type) - 1 },
		{ ATOMICQ_OP_FIRSTBIT, 9, 0, ones },
		{ ATOMICQ_OP_LASTBIT, 9, top, aq_type_bits(type) - 1 },
		{ ATOMICQ_OP_LASTBIT, 9, 0, ones },
	};
	struct fact facts[ARRAY_SIZE(all)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		if (aq_op_supports(all[i].op, type))
			facts[count++] = all[i];
	}
	check_facts(scenario, type, facts, count);
}

TEST_F_SLOW(corners, integers)
{
	struct scenario *scenario = scenario_create(&self->rig, CAPACITY);

	for (enum atomicq_type type = ATOMICQ_U8; type <= ATOMICQ_I64; type++)
		check_integers(scenario, type);
	EXPECT_EQ(0, scenario_finish(scenario));
}

PATH_MAIN
