// SPDX-License-Identifier: GPL-2.0-only
/*
 * Most terms are a few random values, each repeated many times. The last few then steer
 * the sum to its goal: each is what is still missing, rounded.
 */
#include "hard_sum.h"

#include "selftests/common/test.h"
#include "selftests/core/lib/reference.h"
#include "sum.h"

#define MAX_STEERING 14
/* The model adds term by term, so it is asked only about sums of up to this many. */
#define MAX_MODELLED 4096

struct draft {
	const struct sum_maker *maker;
	const struct float_format *f;
	struct rng *rng;
	uint64_t *terms;
	size_t used, count;
	mpfr_ptr sum, goal, temp;
};

void sum_maker_init(struct sum_maker *maker, struct rng *rng, enum atomicq_type type,
		    enum range range)
{
	const int last = 2 * float_format(type)->bias;
	int width = (int)(range == RANGE_WINDOW ? rng_between(rng, 8, 110) : rng_below(rng, 5));

	if (range == RANGE_WHOLE || width > last)
		width = last;
	*maker = (struct sum_maker){ rng, type, range };
	if (range == RANGE_TOP)
		maker->low = last - width;
	else if (range != RANGE_BOTTOM)
		maker->low = (int)rng_between(rng, (last - width) / 3, (last - width) * 2 / 3);
	maker->high = maker->low + width;
}

/* The ends of the range and of a binade come often, since they fill a window to the brim. */
static uint64_t draw(const struct draft *d)
{
	const uint64_t low = d->maker->low, high = d->maker->high;
	const uint64_t exponents[] = { low, high, rng_between(d->rng, low, high),
				       rng_between(d->rng, low, high) };
	const uint64_t fractions[] = { 0, 1, ~0ULL, rng_next(d->rng), rng_next(d->rng) };
	const int bits = (int)d->f->fraction_bits;
	const uint64_t kept = d->maker->range == RANGE_COARSE ? 1ULL << (bits - 1) : ones(bits);

	return (rng_next(d->rng) & d->f->sign) |
	       RNG_PICK(d->rng, exponents) << d->f->fraction_bits |
	       (RNG_PICK(d->rng, fractions) & kept);
}

static uint64_t draw_special(const struct draft *d)
{
	const uint64_t inf = d->f->infinity;
	const uint64_t specials[] = { inf, inf, inf, inf | 1, d->f->nan - 1, d->f->nan };

	return (rng_next(d->rng) & d->f->sign) | RNG_PICK(d->rng, specials);
}

static void append(struct draft *d, uint64_t term, size_t times)
{
	if (!times)
		return;
	for (size_t n = 0; n < times; n++)
		d->terms[d->used++] = term;
	reference_set(d->temp, d->maker->type, term);
	REQUIRE(!mpfr_mul_ui(d->temp, d->temp, times, MPFR_RNDN));
	REQUIRE(!mpfr_add(d->sum, d->sum, d->temp, MPFR_RNDN));
}

/* The finite float nearest to @x. */
static uint64_t nearest(struct draft *d, mpfr_srcptr x)
{
	uint64_t rounded;

	mpfr_set(d->temp, x, MPFR_RNDN);
	rounded = reference_round(d->temp, d->maker->type);
	return rounded - ((rounded & ~d->f->sign) == d->f->infinity);
}

/* Each value may be taken back again, after all the values have been added. */
static void append_bulk(struct draft *d, size_t count)
{
	const bool may_drift = d->maker->range != RANGE_TOP || rng_one_in(d->rng, 4);
	struct {
		uint64_t term;
		size_t times;
	} back[6] = {};

	for (size_t n = 0; n < AQ_COUNT(back) && count; n++) {
		size_t times = n + 1 < AQ_COUNT(back) ? rng_between(d->rng, 1, count) : count;
		uint64_t term = draw(d);

		count -= times;
		back[n].term = term ^ d->f->sign;
		back[n].times = may_drift && rng_one_in(d->rng, 2) ? 0 : times / 2;
		append(d, term, times - back[n].times);
	}
	for (size_t n = 0; n < AQ_COUNT(back); n++)
		append(d, back[n].term, back[n].times);
}

/* Adds 2^@place least subnormals to the goal, or takes them off. */
static void shift_goal(struct draft *d, long place, bool negative)
{
	mpfr_set_si_2exp(d->temp, negative ? -1 : 1,
			 place + 1 - d->f->bias - (long)d->f->fraction_bits, MPFR_RNDN);
	REQUIRE(!mpfr_add(d->goal, d->goal, d->temp, MPFR_RNDN));
}

/* Halfway between two floats, exactly or nearly. */
static void aim_at_tie(struct draft *d)
{
	const struct float_format *f = d->f;
	uint64_t base = rng_one_in(d->rng, 2) ? nearest(d, d->sum) : draw(d);
	long half, floor = d->maker->low - (long)f->fraction_bits - 4;

	if (d->maker->range == RANGE_TOP && rng_one_in(d->rng, 2))
		base = (base & f->sign) | (f->infinity - 1);
	half = (long)((base & ~f->sign) >> f->fraction_bits) - 2;
	reference_set(d->goal, d->maker->type, base);
	if (half < 0)
		return;
	/* Below a power of two the floats lie twice as close. */
	if (half && !(base & ones((int)f->fraction_bits)) && rng_one_in(d->rng, 2))
		shift_goal(d, --half, !(base & f->sign));
	else
		shift_goal(d, half, base & f->sign);

	floor = floor > 0 ? floor : 0;
	if (floor < half && !rng_one_in(d->rng, 3))
		shift_goal(d,
			   rng_one_in(d->rng, 2) ? floor :
						   (long)rng_between(d->rng, floor, half - 1),
			   rng_one_in(d->rng, 2));
}

static void steer(struct draft *d)
{
	while (d->used < d->count && !mpfr_equal_p(d->goal, d->sum)) {
		REQUIRE(!mpfr_sub(d->temp, d->goal, d->sum, MPFR_RNDN));
		append(d, nearest(d, d->temp), 1);
	}
	while (d->count - d->used >= 2) {
		uint64_t term = draw(d);

		append(d, term, 1);
		append(d, term ^ d->f->sign, 1);
	}
	append(d, rng_next(d->rng) & d->f->sign, d->count - d->used);
}

/* The sum is -0 only if all of them are. */
static void append_zeros(struct draft *d)
{
	append(d, d->f->sign, d->count - 1);
	append(d, rng_one_in(d->rng, 3) ? 0 : d->f->sign, 1);
}

static void append_terms(struct draft *d)
{
	const size_t most = d->count < MAX_STEERING ? d->count : MAX_STEERING;

	append_bulk(d, d->count - rng_between(d->rng, (most + 1) / 2, most));
	switch (rng_below(d->rng, 8)) {
	case 0:
		append_bulk(d, d->count - d->used);
		return;
	case 1:
		mpfr_set_zero(d->goal, 1);
		break;
	case 2:
		/* Everything cancels but one of the least terms. */
		reference_set(d->goal, d->maker->type,
			      (draw(d) & ~d->f->infinity) | (uint64_t)d->maker->low
								    << d->f->fraction_bits);
		break;
	default:
		aim_at_tie(d);
	}
	steer(d);
}

/* Swaps the ends of the list, and its first value, with terms from anywhere. */
static void stir(struct draft *d, uint64_t *first)
{
	const size_t swaps = d->count <= MAX_MODELLED && rng_one_in(d->rng, 2) ? d->count :
										 MAX_STEERING;
	uint64_t *other, kept;

	for (size_t n = 0; n < swaps && n <= d->count; n++) {
		uint64_t *term = n ? &d->terms[d->count - n] : first;

		other = &d->terms[rng_below(d->rng, d->count)];
		kept = *other;
		*other = *term;
		*term = kept;
	}
}

static uint64_t by_the_model(enum atomicq_type type, uint64_t first, const uint64_t *terms,
			     size_t count)
{
	struct sum sum;

	sum_start(&sum, type);
	sum_add(&sum, first);
	while (count--)
		sum_add(&sum, terms[count]);
	return sum_round(&sum);
}

uint64_t make_hard_sum(const struct sum_maker *maker, uint64_t *first, uint64_t *terms,
		       size_t count)
{
	MPFR_DECL_INIT(sum, REFERENCE_PRECISION);
	MPFR_DECL_INIT(goal, REFERENCE_PRECISION);
	MPFR_DECL_INIT(temp, REFERENCE_PRECISION);
	struct draft d = { maker, float_format(maker->type), maker->rng, terms, 0, count, sum, goal,
			   temp };
	const bool zeros = rng_one_in(d.rng, 12);
	uint64_t result;

	*first = zeros || rng_one_in(d.rng, 4) ? rng_next(d.rng) & d.f->sign : draw(&d);
	reference_set(sum, maker->type, *first);
	if (maker->range == RANGE_SPECIAL && rng_one_in(d.rng, 4)) {
		append_bulk(&d, count - (count > 1 && rng_one_in(d.rng, 2) ? 2 : 1));
		while (d.used < count)
			append(&d, draw_special(&d), 1);
	} else if (zeros) {
		append_zeros(&d);
	} else if (maker->range == RANGE_COARSE) {
		append_bulk(&d, count);
	} else {
		append_terms(&d);
	}
	REQUIRE(d.used == count);
	if (!rng_one_in(d.rng, 3))
		stir(&d, first);

	result = reference_round(sum, maker->type);
	REQUIRE(count > MAX_MODELLED || result == by_the_model(maker->type, *first, terms, count));
	return result;
}
