// SPDX-License-Identifier: MIT
/* An exact sum into a small target needs no sort: every element gets an accumulator. */
#include "core/exact.h"
#include "lib/cpu/strategy.h"

/* An accumulator is its limbs, then its flags. */
AQ_FOLD unsigned int words(unsigned int type)
{
	return aq_exact_limbs(type) + 1;
}

u64 aq_dense_size(const struct aq_task *task)
{
	u64 size;

	if (__builtin_mul_overflow(task->scatter.size[0] * task->scatter.row,
				   words(task->type) * sizeof(s64), &size))
		return ~0ULL;
	return size;
}

static_assert(AQ_EXACT_POSITIVE << 1 == AQ_EXACT_NEGATIVE &&
		      AQ_EXACT_PLUS_INF << 1 == AQ_EXACT_MINUS_INF,
	      "a shift negates a flag");

/* The sign is put in afterwards: in the split it becomes a branch, which no CPU can predict. */
AQ_FOLD void accumulate(s64 *sum, unsigned int type, u64 address)
{
	const u64 x = aq_element_load(type, address).lo, negative = x >> (aq_type_bits(type) - 1);
	const struct aq_exact_term term = aq_exact_split(type, aq_float_abs(type, x));
	const s64 sign = 1 - 2 * (s64)negative;

	sum[term.first] += sign * term.digit[0];
	sum[term.first + 1] += sign * term.digit[1];
	if (aq_exact_digits(type) > 2)
		sum[term.first + 2] += sign * term.digit[2];
	sum[aq_exact_limbs(type)] |= term.flags == AQ_EXACT_NAN ? term.flags :
								  term.flags << negative;
}

AQ_FOLD void run_as(struct aq_task *task, unsigned int type, s64 *sums)
{
	const struct aq_scatter scatter = task->scatter;
	const unsigned int limbs = aq_exact_limbs(type);

	for (u64 i = 0; i < scatter.count; i++) {
		u64 k = aq_scatter_index(&scatter, 0, i);

		if (i + AQ_EXEC_AHEAD < scatter.count) {
			u64 next = aq_scatter_index(&scatter, 0, i + AQ_EXEC_AHEAD) * scatter.row;
			u64 sum = aq_address(sums) + next * words(type) * sizeof(s64);

			__builtin_prefetch(aq_pointer(sum));
			__builtin_prefetch(aq_pointer(sum + limbs * sizeof(s64)));
		}
		if (!aq_scatter_live(&scatter, i))
			continue;
		if (k >= scatter.size[0]) {
			aq_misses_add(&task->misses, i, 1);
			continue;
		}
		for (u64 j = 0; j < scatter.row; j++)
			accumulate(sums + (k * scatter.row + j) * words(type), type,
				   aq_array_at(&scatter.operand[0], i, j));
	}

	for (u64 k = 0; k < scatter.size[0]; k++) {
		for (u64 j = 0; j < scatter.row; j++, sums += words(type)) {
			u64 m = scatter.target + k * scatter.stride[0] + j * scatter.step;
			u64 rounded;

			if (!sums[limbs])
				continue;
			accumulate(sums, type, m);
			rounded = aq_exact_round(type, sums, 0, limbs, sums[limbs]);
			aq_element_store(type, m, aq_value(rounded, 0));
		}
	}
}

#define RUN_AS(id, ...)    \
	case ATOMICQ_##id: \
		return run_as(task, ATOMICQ_##id, scratch);

void aq_run_dense(struct aq_task *task, void *scratch)
{
	memset(scratch, 0, aq_dense_size(task));
	switch (task->type) {
		AQ_FLOAT_TYPES(RUN_AS)
	}
}
