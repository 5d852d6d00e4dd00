/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_CONFORM_CONFORM_H
#define TOOLS_CONFORM_CONFORM_H

#include "tools/text.h"

/* One op on one element, and what it must leave there. */
struct vector {
	enum atomicq_op op;
	enum atomicq_type type;
	struct atomicq_value before;
	struct atomicq_value operand[2];
	struct atomicq_value after;
	unsigned long line;

	/* The first thing that came out wrong, if `way` is set. */
	const char *way;
	bool wrong_old;
	struct atomicq_value got;
};

struct vectors {
	struct vector *list;
	size_t count;
};

/* vectors.c */

/* Returns -1 with the cause in text->error. */
int vectors_read(struct vectors *vectors, struct text *text);
/* As a line of a file. */
void vector_print(const struct vector *vector);
/* The value of --random. Dies if it is too large. */
uint64_t vectors_random_count(const char *text);
/* Every pair of edge values, and @random more cases, answered by atomicq_compute(). */
void vectors_generate(struct vectors *vectors, enum atomicq_op op, enum atomicq_type type,
		      uint64_t random, uint64_t *seed);

/* runner.c */

struct runner;

/* With @any_nan, a result that must be a NaN may be any NaN. */
struct runner *runner_create(struct atomicq_device *device, bool any_nan);
/* Runs each vector in every way, and marks those that fail. It keeps their order. */
void runner_run(struct runner *runner, struct vectors *vectors);
/* Says on standard error where the jobs ran, and why. */
void runner_explain(const struct runner *runner);
void runner_destroy(struct runner *runner);

#endif /* TOOLS_CONFORM_CONFORM_H */
