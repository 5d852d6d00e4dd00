/* SPDX-License-Identifier: MIT */
/*
 * The passes that make a shape's data and check every element of its result, for C and
 * for CUDA. The check tallies the operands of each element in integers, and so owes
 * nothing to the library. A large table is checked one window at a time.
 */
#ifndef TOOLS_BENCH_TALLY_H
#define TOOLS_BENCH_TALLY_H

#include "tools/bench/shape.h"

/* Limb n of a float sum counts units of 2^(32 n - 149). */
#define TALLY_LIMBS 9
/* A random walk strays this many standard deviations about once in 10^15. */
#define TALLY_DEVIATIONS 8

/* The words at the start of the tallies. */
enum {
	VERDICT_WRONG,
	VERDICT_MOST_TERMS,
	VERDICT_WORDS
};

enum pass_kind {
	PASS_INDICES, /* a step for each index */
	PASS_OPERANDS, /* for each operand */
	PASS_TALLY, /* likewise */
	PASS_JUDGE, /* for each element of the window. It leaves the tallies zero again */
};

/*
 * An element's tally is the number of its operands, not counting the zeros of a sum. Then
 * come its limbs. If operands can be special, two more words count the infinities of each sign.
 */
struct pass {
	enum pass_kind kind;
	uint64_t steps;
	struct shape shape;
	enum atomicq_op op; /* add, max or min */
	bool exact;
	uint32_t initial; /* the word that the table was filled with */
	uint32_t index_size;
	void *index, *operands;
	const void *table;

	uint64_t window, window_size; /* in elements of the table */
	uint32_t first_limb, limbs, words;
	unsigned long long *verdict, *tallies;
};

#ifdef __CUDACC__

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

/* A warp adds up its own first, or a hot element would take a second to check. */
SHAPE_FN void tally_add(unsigned long long *word, unsigned long long n)
{
	namespace cg = cooperative_groups;
	auto group = cg::labeled_partition(cg::coalesced_threads(), (unsigned long long)word);

	n = cg::reduce(group, n, cg::plus<unsigned long long>());
	if (!group.thread_rank())
		atomicAdd(word, n);
}

SHAPE_FN void tally_raise(unsigned long long *word, unsigned long long n)
{
	if (n > *word)
		atomicMax(word, n);
}

#else

SHAPE_FN void tally_add(unsigned long long *word, unsigned long long n)
{
	*word += n;
}

SHAPE_FN void tally_raise(unsigned long long *word, unsigned long long n)
{
	if (n > *word)
		*word = n;
}

#endif

/* The operand that max or min prefers has the greater key. */
SHAPE_FN uint32_t tally_key(const struct pass *pass, uint32_t word)
{
	word ^= pass->shape.type != ATOMICQ_I32 && word >> 31 ? ~0U : 1U << 31;
	return pass->op == ATOMICQ_OP_MIN ? ~word : word;
}

SHAPE_FN void tally_float(const struct pass *pass, unsigned long long *limb, uint32_t word)
{
	const uint32_t exponent = word >> 23 & 0xff, fraction = word & 0x7fffff;
	const uint32_t scale = exponent - !!exponent;
	uint64_t digits = (uint64_t)(fraction | !!exponent << 23) << scale % 32;

	if (exponent == 0xff) {
		tally_add(limb + pass->limbs, fraction || !(word >> 31));
		tally_add(limb + pass->limbs + 1, fraction || word >> 31);
		return;
	}
	for (limb += scale / 32 - pass->first_limb; digits; digits >>= 32, limb++)
		tally_add(limb, word >> 31 ? 0 - (digits & UINT32_MAX) : digits & UINT32_MAX);
}

SHAPE_FN void tally_operand(const struct pass *pass, uint32_t element)
{
	const uint32_t row = pass->shape.row, i = element / row;
	const uint64_t k = ((const uint32_t *)pass->index)[(uint64_t)i * (pass->index_size / 4)];
	const uint64_t place = k * row + (element - i * row) - pass->window;
	unsigned long long *tally;
	uint32_t word;

	if (place >= pass->window_size)
		return;
	tally = pass->tallies + place * pass->words;
	word = word_load(pass->shape.type, pass->operands, element);
	if (pass->op != ATOMICQ_OP_ADD) {
		tally_raise(tally, 1);
		tally_raise(tally + 1, tally_key(pass, word));
	} else if (word) {
		tally_add(tally, 1);
		if (pass->shape.type == ATOMICQ_I32)
			tally_add(tally + 1, word);
		else
			tally_float(pass, tally + 1, word);
	}
}

/* The sum of the limbs. If bits are cut off, the last one kept is set, so it rounds as they do. */
SHAPE_FN double tally_sum(const struct pass *pass, const unsigned long long *limb)
{
	uint32_t digit[TALLY_LIMBS + 2] = { 0 }, top = pass->limbs + 1;
	uint64_t leading, last, rest = 0;
	int64_t carry = 0, sign;

	for (uint32_t n = 0; n < pass->limbs; n++)
		carry = (carry + (int64_t)limb[n]) >> 32;
	sign = carry < 0 ? -1 : 1;
	carry = 0;
	for (uint32_t n = 0; n < pass->limbs; n++, carry >>= 32) {
		carry += sign * (int64_t)limb[n];
		digit[n + 1] = (uint32_t)carry;
	}
	digit[top] = (uint32_t)carry;

	while (top > 1 && !digit[top])
		top--;
	for (uint32_t n = 0; n + 1 < top; n++)
		rest |= digit[n];
	leading = (uint64_t)digit[top] << 32 | digit[top - 1];
	last = leading >> 53 ? 1 << 11 : 1;
	if (rest || leading % last)
		leading = (leading - leading % last) | last;
	return sign * ldexp((double)leading, 32 * (int)(pass->first_limb + top - 2) - 149);
}

/* How many terms of 1 and -1 a float type adds without rounding, in any grouping. */
SHAPE_FN double tally_exact_signs(enum atomicq_type type)
{
	const double steps = ((1 << word_precision(type)) - 1.0) / TALLY_DEVIATIONS;

	return steps * steps;
}

/* Each add may round a partial sum. Both those sums and the errors are random walks. */
SHAPE_FN double tally_slack(const struct pass *pass, double terms)
{
	const double walk = TALLY_DEVIATIONS * sqrt(terms);

	if (pass->shape.operands == OPERANDS_SIGNS && terms <= tally_exact_signs(pass->shape.type))
		return 0;
	return (1 + fmin(4 * terms, 1.25 * walk)) * fmin(terms, walk) /
	       (1 << word_precision(pass->shape.type));
}

SHAPE_FN bool tally_agrees(const struct pass *pass, unsigned long long *tally, uint32_t word)
{
	const double got = word_to_float(word);
	const unsigned long long *infinities = tally + 1 + pass->limbs;

	if (pass->op != ATOMICQ_OP_ADD) {
		tally_raise(tally + 1, tally_key(pass, pass->initial));
		return tally_key(pass, word) == tally[1];
	}
	if (pass->shape.type == ATOMICQ_I32)
		return word == (uint32_t)(pass->initial + tally[1]);
	if (pass->shape.operands == OPERANDS_SPECIAL && (infinities[0] || infinities[1]))
		return infinities[0] && infinities[1] ?
			       isnan(got) :
			       got == (infinities[0] ? INFINITY : -INFINITY);

	tally_float(pass, tally + 1, pass->initial);
	if (pass->exact)
		return word == word_round(pass->shape.type, tally_sum(pass, tally + 1));
	return fabs(got - tally_sum(pass, tally + 1)) <= tally_slack(pass, (double)tally[0]);
}

SHAPE_FN void tally_judge(const struct pass *pass, uint64_t place)
{
	const uint32_t word = word_load(pass->shape.type, pass->table, pass->window + place);
	unsigned long long *tally = pass->tallies + place * pass->words;

	if (tally[0] ? !tally_agrees(pass, tally, word) : word != pass->initial)
		tally_add(pass->verdict + VERDICT_WRONG, 1);
	if (!tally[0])
		return;
	tally_raise(pass->verdict + VERDICT_MOST_TERMS, tally[0]);
	for (uint32_t n = 0; n < pass->words; n++)
		tally[n] = 0;
}

SHAPE_FN void pass_step(const struct pass *pass, uint64_t n)
{
	const struct shape *shape = &pass->shape;

	if (pass->kind == PASS_INDICES && pass->index_size == 8)
		((uint64_t *)pass->index)[n] = shape_index(shape, n);
	else if (pass->kind == PASS_INDICES)
		((uint32_t *)pass->index)[n] = shape_index(shape, n);
	else if (pass->kind == PASS_TALLY)
		tally_operand(pass, n);
	else if (pass->kind == PASS_JUDGE)
		tally_judge(pass, n);
	else if (shape->type == ATOMICQ_F16 || shape->type == ATOMICQ_BF16)
		((uint16_t *)pass->operands)[n] = word_narrow(shape->type, shape_operand(shape, n));
	else
		((uint32_t *)pass->operands)[n] = shape_operand(shape, n);
}

#endif /* TOOLS_BENCH_TALLY_H */
