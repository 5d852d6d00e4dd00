// SPDX-License-Identifier: GPL-2.0-only
/* Exact sums against MPFR: the accumulator alone, and whole scatters. */
#include <kselftest_harness.h>

#include "core/element.h"
#include "core/exact.h"
#include "selftests/core/lib/jobs.h"

#define MAX_TERMS 600

static u64 reference(unsigned int type, const u64 *terms, size_t count)
{
	MPFR_DECL_INIT(sum, REFERENCE_PRECISION);
	MPFR_DECL_INIT(term, 53);

	mpfr_set_zero(sum, -1);
	for (size_t n = 0; n < count; n++) {
		reference_set(term, type, terms[n]);
		REQUIRE(mpfr_add(sum, sum, term, MPFR_RNDN) == 0);
	}
	return reference_round(sum, type);
}

/* Terms that cancel each other, so that the small ones decide the result. */
static size_t make_terms(struct rng *rng, unsigned int type, u64 *terms)
{
	size_t count = rng_between(rng, 1, rng_one_in(rng, 16) ? 100 : 6);
	bool finite = !rng_one_in(rng, 8);

	for (size_t n = 0; n < count; n++) {
		u64 earlier = n ? terms[rng_below(rng, n)] : 0;
		const u64 choices[] = { value_extreme(rng, type), value_near(rng, type, earlier),
					earlier ^ aq_type_sign(type) };

		terms[n] = RNG_PICK(rng, choices);
		if (finite && !aq_float_is_finite(type, terms[n]))
			terms[n] ^= aq_float_min_normal(type);
	}
	return count;
}

TEST(accumulator)
{
	struct rng rng = { test_seed() };
	u64 terms[MAX_TERMS];
	struct aq_exact sum;

	for_each_type(type, AQ_ON_FLOATS) {
		aq_exact_init(&sum, type);
		for (int round = 0; round < (test_long() ? 1 << 20 : 1 << 15); round++) {
			size_t count = make_terms(&rng, type, terms);
			u64 want = reference(type, terms, count);

			for (size_t n = 0; n < count; n++)
				aq_exact_add(&sum, type, terms[n]);
			ASSERT_EQ(want, aq_exact_round(type, sum.limb, 0, aq_exact_limbs(type),
						       sum.flags))
			TH_LOG("%s, round %d", aq_type_name(type), round);
			ASSERT_EQ(want, aq_exact_take(&sum, type));
		}
	}
}

/* 1 + half a last place is a tie, until the least of all terms tips it. */
TEST(a_tie_is_broken_from_any_distance)
{
	struct aq_exact sum;

	for_each_type(type, AQ_ON_FLOATS) {
		unsigned int shift = aq_float_fraction_bits(type);

		aq_exact_init(&sum, type);
		for (u64 large = shift + 3ULL; large << shift < aq_float_inf(type); large++) {
			for (u64 tip = 0; tip < 2; tip++) {
				aq_exact_add(&sum, type, large << shift);
				aq_exact_add(&sum, type, (large - shift - 1) << shift);
				aq_exact_add(&sum, type, tip);
				ASSERT_EQ((large << shift) + tip, aq_exact_take(&sum, type));
			}
		}
	}
}

/* The most terms that a scatter can bring, by multiplying the digits of one. */
TEST(limbs_hold_two_to_the_31_terms)
{
	MPFR_DECL_INIT(want, REFERENCE_PRECISION);
	struct rng rng = { test_seed() };

	for_each_type(type, AQ_ON_FLOATS) {
		for (int round = 0; round < 1 << 12; round++) {
			u64 x = value_extreme(&rng, type);
			struct aq_exact_term term = aq_exact_split(type, x);
			s64 limb[AQ_EXACT_MAX_LIMBS] = { 0 };

			ASSERT_LE(term.first + aq_exact_digits(type), aq_exact_limbs(type));
			for (unsigned int n = 0; n < aq_exact_digits(type); n++)
				ASSERT_FALSE(__builtin_mul_overflow(term.digit[n],
								    ATOMICQ_MAX_ELEMENTS + 1,
								    &limb[term.first + n]));
			reference_set(want, type, x);
			mpfr_mul_ui(want, want, ATOMICQ_MAX_ELEMENTS + 1, MPFR_RNDN);
			ASSERT_EQ(reference_round(want, type),
				  aq_exact_round(type, limb, 0, aq_exact_limbs(type), term.flags));
		}
	}
}

static void decode(struct job *job, struct aq_command *command)
{
	aq_command_decode(command, job_check(job)->packets, job->slots);
}

static u64 term_of(const struct aq_command *command, u64 i, u64 j)
{
	const unsigned int type = command->op.type;
	const u64 v = aq_scatter_operand(&command->scatter, type, 0, i, j).lo;
	MPFR_DECL_INIT(product, 2 * 53);
	MPFR_DECL_INIT(w, 53);

	if (command->op.op == ATOMICQ_OP_ADD)
		return v;
	reference_set(product, type, v);
	reference_set(w, type, aq_scatter_operand(&command->scatter, type, 1, i, j).lo);
	REQUIRE(mpfr_mul(product, product, w, MPFR_RNDN) == 0);
	return reference_round(product, type);
}

/* Sums each element's terms in @job's own memory, at the position that first names its row. */
static void run_in_mpfr(struct job *job)
{
	struct aq_command command;
	const struct aq_scatter *s = &command.scatter;
	u64 rows[MAX_TERMS], terms[MAX_TERMS + 1];
	unsigned int type;

	decode(job, &command);
	type = command.op.type;
	for (u64 i = 0; i < s->count; i++) {
		rows[i] = aq_scatter_live(s, i) ? aq_scatter_locate(s, i) : 0;
		job->outcome.dropped += aq_scatter_live(s, i) && !rows[i];
	}
	for (u64 i = 0; i < s->count; i++) {
		u64 row = rows[i];

		for (u64 j = 0; row && j < s->row; j++) {
			size_t count = 0;

			terms[count++] = aq_element_load(type, row + j * s->step).lo;
			for (u64 other = i; other < s->count; other++)
				if (rows[other] == row)
					terms[count++] = term_of(&command, other, j);
			aq_element_store(type, row + j * s->step,
					 aq_value(reference(type, terms, count), 0));
		}
		for (u64 other = i; row && other < s->count; other++)
			rows[other] = rows[other] == row ? 0 : rows[other];
	}
}

TEST(scatters)
{
	struct rng rng = { test_seed() };
	struct job job = { 0 }, want;

	for (int round = 0; round < (test_long() ? 10000 : 400); round++) {
		struct shape shape;

		do
			shape = shape_random(&rng, MAX_TERMS);
		while (shape.op.mode != ATOMICQ_MODE_EXACT);
		shape.op.bounds = ATOMICQ_BOUNDS_DROP;
		job_add_scatter(&job, &rng, &shape);
		job_copy(&want, &job);

		job_run_plain(&job, ~0ULL);
		run_in_mpfr(&want);
		ASSERT_EQ(NULL, job_difference(&job, &want))
		TH_LOG("round %d: %s", round, job_difference(&job, &want));
		job_free(&job);
		job_free(&want);
	}
}

TEST_HARNESS_MAIN
