// SPDX-License-Identifier: MIT
/* Checks a timed scatter's result against atomicq_compute(), on a sample of its slots. */
#include <math.h>
#include <stdlib.h>

#include "tools/bench/data.h"
#include "tools/value.h"

/* A random walk strays this many standard deviations about once in 10^15. */
#define DEVIATIONS 8
#define FILTER_BYTES (1 << 19)

struct checker {
	const struct evidence *evidence;
	const struct work *work;
	const struct sample *sample;
	size_t width;
	size_t cells; /* elements in the sampled slots */
	size_t steps; /* elements of the scatter that land in them */
	struct atomicq_value initial;
	struct atomicq_value palette[2 * PALETTE_SIZE];
};

/* One element of the scatter. */
struct step {
	size_t cell;
	uint64_t element;
};

static struct step step_at(const struct checker *checker, size_t n)
{
	size_t row = checker->work->row, i = row == 1 ? n : n / row, j = n - i * row;

	return (struct step){ checker->sample->owners[i] * row + j,
			      checker->sample->positions[i] * row + j };
}

static struct atomicq_value load(const struct checker *checker, const void *array, size_t i)
{
	return value_load(checker->work->type, (const char *)array + i * checker->width);
}

static struct atomicq_value apply(const struct checker *checker, struct atomicq_value m,
				  struct step step)
{
	cli_check(atomicq_compute(checker->work->op, checker->work->type, m,
				  palette_pick(checker->palette, 0, step.element),
				  palette_pick(checker->palette, 1, step.element), &m));
	return m;
}

/* The plain loop, where it is the only right answer. */
static bool check_replay(const struct checker *checker)
{
	struct atomicq_value *table = cli_calloc(checker->cells, sizeof(*table));
	const void *old = checker->evidence->old;
	bool right = true;

	for (size_t cell = 0; cell < checker->cells; cell++)
		table[cell] = checker->initial;
	for (size_t n = 0; n < checker->steps && right; n++) {
		struct step step = step_at(checker, n);

		right = !old || value_equal(load(checker, old, n), table[step.cell]);
		table[step.cell] = apply(checker, table[step.cell], step);
	}
	for (size_t cell = 0; cell < checker->cells && right; cell++)
		right = value_equal(load(checker, checker->evidence->table, cell), table[cell]);
	free(table);
	return right;
}

static uint64_t fingerprint(size_t cell, struct atomicq_value value)
{
	uint64_t state = cell;

	state = cli_random(&state) ^ value.lo;
	state = cli_random(&state) ^ value.hi;
	return cli_random(&state);
}

static void filter_add(uint8_t *filter, uint64_t print)
{
	filter[print / 8 % FILTER_BYTES] |= 1 << print % 8;
}

/*
 * In any serial order, each value that a cell takes is either seen by the next
 * op or left at the end. So the values made and the values seen are the same
 * multiset, and their fingerprints have the same sum. An op that changes nothing
 * balances whatever it saw, so a Bloom filter tests that the cell ever held that.
 */
static bool check_chain(const struct checker *checker)
{
	uint8_t *held = cli_calloc(FILTER_BYTES, 1), *seen_idly = cli_calloc(FILTER_BYTES, 1);
	uint64_t balance = 0, stray = 0;

	for (size_t n = 0; n < checker->steps; n++) {
		struct atomicq_value old = load(checker, checker->evidence->old, n);
		struct step step = step_at(checker, n);
		uint64_t seen = fingerprint(step.cell, old);
		uint64_t made = fingerprint(step.cell, apply(checker, old, step));

		balance += made - seen;
		filter_add(made == seen ? seen_idly : held, made);
	}
	for (size_t cell = 0; cell < checker->cells; cell++) {
		uint64_t made = fingerprint(cell, checker->initial);

		balance += made - fingerprint(cell, load(checker, checker->evidence->table, cell));
		filter_add(held, made);
	}
	for (size_t i = 0; i < FILTER_BYTES; i++)
		stray |= seen_idly[i] & ~held[i];
	free(seen_idly);
	free(held);
	return !balance && !stray;
}

/* Sums of 1 and -1 are exact in any grouping, until the walk outgrows the type's precision. */
static bool sum_fits(const struct work *work, uint64_t got, double sum, uint64_t terms)
{
	double reach = DEVIATIONS * sqrt(terms);

	if (work->mode == ATOMICQ_MODE_EXACT)
		return got == value_from_double(work->type, sum);
	if (reach < ldexp(2, value_fraction_bits(work->type)))
		return value_to_double(work->type, got) == sum;
	return fabs(value_to_double(work->type, got) - sum) <= reach;
}

static bool check_sum(const struct checker *checker)
{
	const struct work *work = checker->work;
	double initial = value_to_double(work->type, checker->initial.lo);
	double *sums = cli_calloc(checker->cells, sizeof(*sums));
	uint32_t *terms = cli_calloc(checker->cells, sizeof(*terms));
	bool right = true;

	for (size_t n = 0; n < checker->steps; n++) {
		struct step step = step_at(checker, n);
		uint64_t bits = palette_pick(checker->palette, 0, step.element).lo;

		sums[step.cell] += value_to_double(work->type, bits);
		terms[step.cell]++;
	}
	for (size_t cell = 0; cell < checker->cells && right; cell++)
		right = sum_fits(work, load(checker, checker->evidence->table, cell).lo,
				 initial + (work->op == ATOMICQ_OP_SUB ? -sums[cell] : sums[cell]),
				 terms[cell]);
	free(terms);
	free(sums);
	return right;
}

bool evidence_check(const struct evidence *evidence)
{
	const struct work *work = &evidence->work;
	struct checker checker = {
		.evidence = evidence,
		.work = work,
		.sample = evidence->sample,
		.width = atomicq_type_size(work->type),
		.cells = evidence->sample->nr_slots * work->row,
		.steps = evidence->sample->nr_positions * work->row,
		.initial = work_initial(work),
	};

	palette_fill(checker.palette, work);
	if (work->mode == ATOMICQ_MODE_UNORDERED && work->old)
		return check_chain(&checker);
	if (work->mode == ATOMICQ_MODE_EXACT ||
	    (work_values(work) == VALUES_SIGNS && work->op != ATOMICQ_OP_MUL))
		return check_sum(&checker);
	return check_replay(&checker);
}
