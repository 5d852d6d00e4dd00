/* SPDX-License-Identifier: GPL-2.0-only */
/* Random scatters and images, from an outline of what they should be like. */
#ifndef SELFTESTS_API_GENERATE_H
#define SELFTESTS_API_GENERATE_H

#include "scenario.h"

enum pattern {
	PATTERN_UNIFORM,
	PATTERN_ONE, /* every index the same */
	PATTERN_ZIPF,
	PATTERN_SORTED,
	PATTERN_HALF_HOT, /* half of the indices the same */
	PATTERN_LATE_HOT, /* the last quarter the same */
	PATTERN_PADDED, /* the last eighth */
	PATTERN_DISTINCT, /* the target grows to as many rows as there are indices */
	PATTERN_IDENTITY, /* likewise, with no index array unless it is an image */
	NR_PATTERNS
};

enum values {
	VALUES_MODERATE,
	VALUES_EXTREME,
	/* Float add, sub and mul: nothing ever rounds, however the ops are grouped. */
	VALUES_UNROUNDED,
};

struct scatter_spec {
	enum atomicq_op op;
	enum atomicq_type type;
	enum atomicq_mode mode;
	enum atomicq_scope scope;
	enum atomicq_order order;
	enum atomicq_bounds bounds;
	enum atomicq_dim dim;
	/*
	 * An image's later axes draw their own. A narrow type names only the rows that it
	 * can, or gives way to a wider one where the pattern or an image needs them all.
	 */
	enum atomicq_index_type index_type;
	uint64_t count;
	uint64_t row;
	uint64_t rows; /* an image has about as many texels */
	enum pattern pattern;
	enum values values;
	unsigned int bad; /* one index in this many is out of range, and one source; 0: none */
	bool olds;
	bool masked;
	bool constant[2];
	bool source; /* gathers the first operand, if the op has one and it is no constant */
	enum atomicq_index_type source_type;
	uint64_t source_rows; /* 0: about @rows, or @count if less. Or ATOMICQ_ZERO */
	bool weighted; /* the second operand has one value for each index, so a step of 0 */
	bool strided;
	bool aligned; /* every array to 256 bytes, as an allocator would */
	enum place place;
	bool anywhere; /* each array draws its own place, and may get there by a copy */
	struct region target, operand; /* used in place of new regions, if they are large enough */
};

struct generated {
	struct region target, old;
};

/*
 * Changes an unordered @spec as little as it can, so that every order gives the
 * same bits and the model can judge it.
 */
void spec_make_deterministic(struct scatter_spec *spec, struct rng *rng);

enum atomicq_index_type draw_index_type(struct rng *rng);

/* Adds the scatter to @scenario. */
struct generated generate_scatter(struct scenario *scenario, const struct scatter_spec *spec);

/* An image of about @texels. Returns the bytes that it spans. */
uint64_t generate_image(struct rng *rng, struct atomicq_image *image, enum atomicq_dim dim,
			uint64_t texels, unsigned int width, bool strided);

/*
 * An index that is out of range, but would be @valid if some step dropped its upper bits
 * or its sign. It is @valid if the type has no such index.
 */
uint64_t generate_bad_index(struct rng *rng, enum atomicq_index_type type, uint64_t size,
			    uint64_t valid);

#endif /* SELFTESTS_API_GENERATE_H */
