/* SPDX-License-Identifier: MIT */
/* The indices and operands that scatters are timed on, and how their results are checked. */
#ifndef TOOLS_BENCH_DATA_H
#define TOOLS_BENCH_DATA_H

#include "tools/cli.h"

struct work {
	enum atomicq_op op;
	enum atomicq_type type;
	enum atomicq_mode mode;
	bool old;
	uint32_t row;
};

static inline int work_operands(const struct work *work)
{
	return atomicq_op_operands(work->op, work->type);
}

/* patterns.c */

enum {
	ONE,
	BINS256,
	ZIPF1M,
	UNIFORM1M,
	UNIFORM256M,
	SORTED,
	LATE_HOT,
	HALF_HOT,
	NR_PATTERNS
};
/* The patterns that have targets. The rest keep tuning honest. */
#define NR_MAIN_PATTERNS SORTED

struct pattern {
	const char *name;
	uint32_t slots;
	uint32_t (*slot)(uint64_t random, uint64_t i, uint64_t count);
};

extern const struct pattern patterns[NR_PATTERNS];

/* Some of a table's slots, the hottest among them, and every position that names one. */
struct sample {
	uint32_t *slots;
	size_t nr_slots;
	uint32_t *positions; /* in order */
	uint32_t *owners; /* for each position, its place in slots */
	size_t nr_positions;
};

/* Returns memory to free(). */
void *pattern_generate(const struct pattern *pattern, uint64_t count, unsigned int index_size);
void sample_choose(struct sample *sample, const struct pattern *pattern, const void *index,
		   uint64_t count, unsigned int index_size);
void sample_free(struct sample *sample);

/* operands.c */

/* A palette has this many values for each of the two operands. */
#define PALETTE_SIZE 4096

/* Operands are as varied as they can be while the result can still be checked. */
enum values {
	VALUES_RANDOM, /* floats in [-1, 1], on a grid that a double adds exactly; odd integers */
	VALUES_FEW, /* so that comparisons often succeed */
	VALUES_SIGNS, /* 1 and -1, whose sums and products do not depend on the grouping */
	VALUES_SAME, /* where nothing else would hide an unknown order */
};

enum values work_values(const struct work *work);
/* What every element of the table holds before a run. */
struct atomicq_value work_initial(const struct work *work);
void palette_fill(struct atomicq_value *palette, const struct work *work);
/* Operand @n of @element. */
struct atomicq_value palette_pick(const struct atomicq_value *palette, int n, uint64_t element);
/* Returns memory to free(). */
void *operands_generate(const struct work *work, int n, uint64_t elements);

/* check.c */

/* What a run left in a sample. */
struct evidence {
	struct work work;
	const struct sample *sample;
	void *table; /* a row for each slot */
	void *old; /* a row for each position, or NULL */
};

bool evidence_check(const struct evidence *evidence);

/* parallel.c */

/* Calls @body on pieces of [0, @count), each at most @piece long, from a thread for each core. */
void parallel_for(uint64_t count, uint64_t piece,
		  void (*body)(void *context, uint64_t first, uint64_t end), void *context);

#endif /* TOOLS_BENCH_DATA_H */
