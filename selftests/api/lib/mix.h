/* SPDX-License-Identifier: GPL-2.0-only */
/* Random jobs in which every kind of command works on what the earlier ones wrote. */
#ifndef SELFTESTS_API_MIX_H
#define SELFTESTS_API_MIX_H

#include "generate.h"

struct mix {
	unsigned int commands; /* at most; copies that deliver a scatter's arrays are extra */
	unsigned int size_bits; /* a scatter has up to 2^size_bits elements */
	unsigned int atomics; /* of every 100 commands. Most of the rest are scatters */
};

/* The capacity that a scenario needs for one of @mix's scatters, at the very worst. */
uint64_t mix_worst_case(const struct mix *mix);

void generate_mix(struct scenario *scenario, const struct mix *mix);

/* Any op and a type that it is defined on, the common ones more often. */
void draw_op(struct rng *rng, enum atomicq_op *op, enum atomicq_type *type);
/* Any scatter of up to 2^@size_bits elements. It leaves the scope and the places alone. */
void draw_scatter(struct rng *rng, struct scatter_spec *spec, unsigned int size_bits);

#endif /* SELFTESTS_API_MIX_H */
