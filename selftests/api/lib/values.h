/* SPDX-License-Identifier: GPL-2.0-only */
/* Elements as bits: making them, reading them, and drawing them at random. */
#ifndef SELFTESTS_API_VALUES_H
#define SELFTESTS_API_VALUES_H

#include <atomicq.h>

#include "core/ops.h"
#include "selftests/common/rng.h"

#define for_each_type(type) for (enum atomicq_type type = 0; (type) < AQ_NR_TYPES; (type)++)
#define for_each_float_type(type) \
	for (enum atomicq_type type = ATOMICQ_F16; (type) <= ATOMICQ_F64; (type)++)
#define for_each_op_on(op, type)                               \
	for (enum atomicq_op op = 0; (op) < AQ_NR_OPS; (op)++) \
		if (aq_op_supports(op, type))
#define for_each_dim(dim) \
	for (enum atomicq_dim dim = ATOMICQ_DIM_1D; (dim) <= ATOMICQ_DIM_2DARRAYMSAA; (dim)++)

static inline struct atomicq_value bits(uint64_t lo)
{
	return (struct atomicq_value){ .lo = lo };
}

/* The sizes are spelled out so that no copy is a call: the model makes millions. */
static inline void copy_element(void *to, const void *from, unsigned int width)
{
	if (width == 4)
		memcpy(to, from, 4);
	else if (width == 8)
		memcpy(to, from, 8);
	else if (width == 2)
		memcpy(to, from, 2);
	else if (width == 1)
		memcpy(to, from, 1);
	else
		memcpy(to, from, 16);
}

static inline struct atomicq_value value_load(const void *from, unsigned int width)
{
	struct atomicq_value value = { 0 };

	copy_element(&value, from, width);
	return value;
}

static inline void value_store(void *to, struct atomicq_value value, unsigned int width)
{
	copy_element(to, &value, width);
}

static inline bool value_equal(struct atomicq_value a, struct atomicq_value b)
{
	return a.lo == b.lo && a.hi == b.hi;
}

/* Core's arithmetic, which selftests/core checks against outside references. */
struct atomicq_value value_apply(enum atomicq_op op, enum atomicq_type type, struct atomicq_value m,
				 struct atomicq_value v, struct atomicq_value w);

struct float_format {
	unsigned int fraction_bits;
	int bias;
	uint64_t sign;
	uint64_t infinity;
	uint64_t nan; /* the one that arithmetic yields */
};

const struct float_format *float_format(enum atomicq_type type);
double float_to_double(enum atomicq_type type, uint64_t value);

/* @n as any type. A float type must hold it exactly, as a normal number or a zero. */
struct atomicq_value number(enum atomicq_type type, double n);

/* Any bits, with the edges (zeros, limits, subnormals, NaNs) far more often than by chance. */
struct atomicq_value value_extreme(struct rng *rng, enum atomicq_type type);
/*
 * Values under which a long chain of @op still shows every step: none that
 * absorbs the rest, as a NaN or an even factor would.
 */
struct atomicq_value value_moderate(struct rng *rng, enum atomicq_op op, enum atomicq_type type);

#endif /* SELFTESTS_API_VALUES_H */
