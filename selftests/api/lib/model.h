/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * docs/semantics.md as the slowest loops that will do. The model reads the
 * public structs and shares no addressing with the library, so that the decoder
 * is not its own judge.
 */
#ifndef SELFTESTS_API_MODEL_H
#define SELFTESTS_API_MODEL_H

#include "scenario.h"

/* The last time that the model reached one byte, and how often it did. */
struct watch {
	const uint8_t *byte; /* in an area's `expected` */
	uint64_t touches;
	uint32_t command;
	uint64_t position;
	const char *role;
	const uint8_t *element;
	unsigned int width;
};

/* Fills in the `expected` fields for the first @nr_commands. @watch may be NULL. */
void model_run(struct scenario *scenario, uint32_t nr_commands, struct watch *watch);

/* One op of a scatter. The pointers are into the areas' `expected`. */
struct touch {
	uint64_t position;
	uint8_t *target; /* NULL: the index is out of range */
	uint8_t *old;
	struct atomicq_value v, w;
};

/* The ops of a scatter that are in range, with each element's together and in order. */
struct touch *model_touches(struct scenario *scenario, const struct atomicq_scatter *scatter,
			    size_t *count);
/* How many of the @count touches from @first on have its target. */
size_t touches_on_element(const struct touch *first, size_t count);

/* What a touch of float add, sub, mul or mad adds to its element, or multiplies it by. */
uint64_t touch_term(const struct atomicq_scatter *scatter, const struct touch *touch);

unsigned int model_axes(enum atomicq_dim dim);
/* The integer type that an index has. */
enum atomicq_type model_index_type(enum atomicq_index_type type);

#endif /* SELFTESTS_API_MODEL_H */
