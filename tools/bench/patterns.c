// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>

#include "tools/bench/data.h"

#define MEBI (UINT32_C(1) << 20)
#define ZIPF_SCRAMBLE UINT32_C(2654435761)
/* Where the first rank of zipf1M lands. The other skewed patterns use it too. */
#define HOT_SLOT (ZIPF_SCRAMBLE % MEBI)

/* A prime, so that a sample falls in every lane, tile and partition. */
#define SAMPLE_STRIDE 61
#define SAMPLE_ALL_UP_TO 4096

static uint32_t one(uint64_t random, uint64_t i, uint64_t count)
{
	return 0;
}

static uint32_t bins256(uint64_t random, uint64_t i, uint64_t count)
{
	return random % 256;
}

static uint32_t zipf1m(uint64_t random, uint64_t i, uint64_t count)
{
	return (uint32_t)exp2(20 * ((double)(random >> 11) * 0x1p-53)) * ZIPF_SCRAMBLE % MEBI;
}

static uint32_t uniform1m(uint64_t random, uint64_t i, uint64_t count)
{
	return random % MEBI;
}

static uint32_t uniform256m(uint64_t random, uint64_t i, uint64_t count)
{
	return random % (256 * MEBI);
}

static uint32_t sorted(uint64_t random, uint64_t i, uint64_t count)
{
	return (i * MEBI + random % MEBI) / count;
}

static uint32_t late_hot(uint64_t random, uint64_t i, uint64_t count)
{
	return i >= count - count / 8 ? HOT_SLOT : random % MEBI;
}

static uint32_t half_hot(uint64_t random, uint64_t i, uint64_t count)
{
	return random >> 63 ? HOT_SLOT : random % MEBI;
}

const struct pattern patterns[NR_PATTERNS] = {
	[ONE] = { "one", 1, one },
	[BINS256] = { "bins256", 256, bins256 },
	[ZIPF1M] = { "zipf1M", MEBI, zipf1m },
	[UNIFORM1M] = { "uniform1M", MEBI, uniform1m },
	[UNIFORM256M] = { "uniform256M", 256 * MEBI, uniform256m },
	[SORTED] = { "sorted", MEBI, sorted },
	[LATE_HOT] = { "latehot", MEBI, late_hot },
	[HALF_HOT] = { "halfhot", MEBI, half_hot },
};

struct generation {
	const struct pattern *pattern;
	uint64_t count;
	uint32_t *words;
	unsigned int words_each;
};

static void generate(void *context, uint64_t first, uint64_t end)
{
	const struct generation *g = context;

	for (uint64_t i = first; i < end; i++) {
		uint64_t state = i;

		g->words[i * g->words_each] = g->pattern->slot(cli_random(&state), i, g->count);
	}
}

void *pattern_generate(const struct pattern *pattern, uint64_t count, unsigned int index_size)
{
	struct generation g = { pattern, count, cli_calloc(count, index_size), index_size / 4 };

	parallel_for(count, 1 << 18, generate, &g);
	return g.words;
}

void sample_choose(struct sample *sample, const struct pattern *pattern, const void *index,
		   uint64_t count, unsigned int index_size)
{
	bool all = count <= SAMPLE_ALL_UP_TO;
	/* For each slot that could be chosen: its place in the sample, plus 1. */
	uint32_t *places = cli_calloc(pattern->slots / (all ? 1 : SAMPLE_STRIDE) + 1, 4);
	uint32_t residue = HOT_SLOT % pattern->slots % SAMPLE_STRIDE;

	/* Room for the worst case. The pages that go unused are never touched. */
	*sample = (struct sample){
		.slots = cli_calloc(count, sizeof(uint32_t)),
		.positions = cli_calloc(count, sizeof(uint32_t)),
		.owners = cli_calloc(count, sizeof(uint32_t)),
	};
	for (uint64_t i = 0; i < count; i++) {
		uint32_t slot = ((const uint32_t *)index)[i * (index_size / 4)], *place;

		if (!all && slot % SAMPLE_STRIDE != residue)
			continue;
		place = &places[all ? slot : slot / SAMPLE_STRIDE];
		if (!*place) {
			sample->slots[sample->nr_slots++] = slot;
			*place = sample->nr_slots;
		}
		sample->positions[sample->nr_positions] = i;
		sample->owners[sample->nr_positions++] = *place - 1;
	}
	free(places);
}

void sample_free(struct sample *sample)
{
	free(sample->slots);
	free(sample->positions);
	free(sample->owners);
}
