/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded random numbers (splitmix64), so that every failure can be replayed. */
#ifndef SELFTESTS_RNG_H
#define SELFTESTS_RNG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Any state is a good seed: struct rng rng = { test_seed() }; */
struct rng {
	uint64_t state;
};

static inline uint64_t rng_next(struct rng *rng)
{
	uint64_t z = rng->state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

/* From 0 to @limit - 1. @limit is not 0. */
static inline uint64_t rng_below(struct rng *rng, uint64_t limit)
{
	return rng_next(rng) % limit;
}

/* Both ends included. */
static inline uint64_t rng_between(struct rng *rng, uint64_t low, uint64_t high)
{
	return low + rng_below(rng, high - low + 1);
}

static inline bool rng_one_in(struct rng *rng, uint64_t n)
{
	return rng_below(rng, n) == 0;
}

static inline void rng_fill(struct rng *rng, void *to, size_t size)
{
	uint64_t bits;
	size_t done;

	for (done = 0; size - done >= sizeof(bits); done += sizeof(bits)) {
		bits = rng_next(rng);
		memcpy((char *)to + done, &bits, sizeof(bits));
	}
	bits = rng_next(rng);
	memcpy((char *)to + done, &bits, size - done);
}

#define RNG_PICK(rng, array) ((array)[rng_below(rng, sizeof(array) / sizeof((array)[0]))])

#endif /* SELFTESTS_RNG_H */
