// SPDX-License-Identifier: MIT
#include <string.h>

#include "tools/bench/data.h"
#include "tools/value.h"

static bool is_float(const struct work *work)
{
	return atomicq_type_kind(work->type) == ATOMICQ_KIND_FLOAT;
}

enum values work_values(const struct work *work)
{
	bool order_unknown = work->mode == ATOMICQ_MODE_UNORDERED && !work->old;

	switch (work->op) {
	case ATOMICQ_OP_ADD:
	case ATOMICQ_OP_SUB:
		return is_float(work) && order_unknown ? VALUES_SIGNS : VALUES_RANDOM;
	case ATOMICQ_OP_MUL:
		/* Other factors would round, and the check is exact. */
		return is_float(work) ? VALUES_SIGNS : VALUES_RANDOM;
	case ATOMICQ_OP_MIN:
	case ATOMICQ_OP_MAX:
	case ATOMICQ_OP_MINIMUM:
	case ATOMICQ_OP_MAXIMUM:
	case ATOMICQ_OP_AND:
	case ATOMICQ_OP_OR:
	case ATOMICQ_OP_XOR:
		return VALUES_RANDOM;
	case ATOMICQ_OP_CMPSWAP:
	case ATOMICQ_OP_FCMPSWAP:
		return order_unknown ? VALUES_SAME : VALUES_FEW;
	default:
		return order_unknown ? VALUES_SAME : VALUES_RANDOM;
	}
}

static struct atomicq_value number(const struct work *work, int value)
{
	return (struct atomicq_value){ is_float(work) ? value_from_double(work->type, value) :
							(uint64_t)value };
}

struct atomicq_value work_initial(const struct work *work)
{
	/* 1 would be all but the end of the road for these. */
	if (!is_float(work) && (work->op == ATOMICQ_OP_AND || work->op == ATOMICQ_OP_MIN ||
				work->op == ATOMICQ_OP_SUB_COND || work->op == ATOMICQ_OP_SUB_SAT ||
				work->op == ATOMICQ_OP_MUL_HI))
		return (struct atomicq_value){ value_mask(work->type) / 2 };
	if (work->op == ATOMICQ_OP_MAX || work->op == ATOMICQ_OP_MAXIMUM)
		return number(work, is_float(work) ? -1 : 0);
	return number(work, work_values(work) == VALUES_SAME ? 3 : 1);
}

static struct atomicq_value random_value(const struct work *work, int i)
{
	/* Floats come in pairs of opposite sign, so that long sums do not drift. */
	uint64_t state = is_float(work) ? i / 2 : i, bits = cli_random(&state);
	double magnitude = (double)((bits >> 40) + 1) * 0x1p-24;

	if (is_float(work))
		bits = value_from_double(work->type, i % 2 ? -magnitude : magnitude);
	else
		bits = (bits | 1) & value_mask(work->type);
	return (struct atomicq_value){ bits, work->type == ATOMICQ_B128 ? cli_random(&state) : 0 };
}

void palette_fill(struct atomicq_value *palette, const struct work *work)
{
	enum values values = work_values(work);

	for (int i = 0; i < 2 * PALETTE_SIZE; i++) {
		if (values == VALUES_RANDOM)
			palette[i] = random_value(work, i);
		else if (values == VALUES_FEW)
			palette[i] = number(work, i % 4);
		else if (values == VALUES_SIGNS)
			palette[i] = number(work, i % 2 ? -1 : 1);
		else
			palette[i] = number(work, i < PALETTE_SIZE ? 3 : 5);
	}
}

struct atomicq_value palette_pick(const struct atomicq_value *palette, int n, uint64_t element)
{
	/* Another stream than the indices', and another for each operand. */
	uint64_t state = element + ((uint64_t)(n + 1) << 48);

	return palette[n * PALETTE_SIZE + cli_random(&state) % PALETTE_SIZE];
}

struct generation {
	struct atomicq_value palette[2 * PALETTE_SIZE];
	int n;
	size_t width;
	char *operands;
};

static void generate(void *context, uint64_t first, uint64_t end)
{
	const struct generation *g = context;

	for (uint64_t e = first; e < end; e++) {
		struct atomicq_value value = palette_pick(g->palette, g->n, e);

		memcpy(g->operands + e * g->width, &value, g->width);
	}
}

void *operands_generate(const struct work *work, int n, uint64_t elements)
{
	struct generation g = { .n = n, .width = atomicq_type_size(work->type) };

	g.operands = cli_calloc(elements, g.width);
	palette_fill(g.palette, work);
	parallel_for(elements, 1 << 18, generate, &g);
	return g.operands;
}
