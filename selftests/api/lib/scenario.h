/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A scenario is some memory and a list of commands, kept where both a device and
 * the model can run them. A test allocates regions, writes their first contents,
 * adds commands, and calls scenario_check(), which compares every byte in use (the
 * gaps between regions too), the old values and the status.
 */
#ifndef SELFTESTS_API_SCENARIO_H
#define SELFTESTS_API_SCENARIO_H

#include "selftests/common/path.h"
#include "values.h"

enum place {
	PLACE_HOST,
	PLACE_DEVICE,
	PLACE_WRAPPED, /* malloc()'s memory; a second host buffer where nothing can be wrapped */
	PLACE_LOCAL, /* starts as zero whatever the test wrote, and is not compared */
	NR_PLACES
};

/* One buffer. The three copies are of its first @used bytes. */
struct area {
	enum place place;
	uint64_t size;
	uint64_t used;
	struct atomicq_buffer *buffer;
	struct atomicq_buffer *plain_buffer; /* its twin on the plain executor */
	struct atomicq_buffer *window; /* on the module: host memory to reach it through */
	/* If set, a second buffer on the same memory from @alias_offset on, named at random. */
	struct atomicq_buffer *alias;
	uint64_t alias_offset;
	void *wrapped;
	uint8_t *before;
	uint8_t *expected;
	uint8_t *seen;
};

struct region {
	struct area *area;
	uint64_t offset;
	uint64_t size;
};

struct command {
	enum {
		COMMAND_ATOMIC,
		COMMAND_SCATTER,
		COMMAND_COPY,
		COMMAND_FILL
	} kind;
	union {
		struct atomicq_atomic atomic;
		struct atomicq_scatter scatter;
		struct {
			struct region to, from;
		} copy;
		struct {
			struct region to;
			enum atomicq_type type;
			struct atomicq_value value;
		} fill;
	};
};

struct outcome {
	struct atomicq_status status;
	struct atomicq_value *olds; /* one for each command; only an atomic's counts */
};

#define SCENARIO_MAX_AREAS 16
#define SCENARIO_MAX_TOTALS 128
#define STRATEGIES_SIZE 256

/* The jobs that used one set of strategies. */
struct strategy_total {
	char strategies[STRATEGIES_SIZE];
	unsigned int jobs;
	unsigned int failures;
	char failed[400]; /* what they were, as far as it fits */
};

struct scenario {
	const struct rig *rig;
	struct rig plain; /* open after scenario_also_plain() */
	uint64_t seed;
	struct rng rng;
	uint32_t submit_flags;

	struct area areas[SCENARIO_MAX_AREAS]; /* one for each place, then the dedicated ones */
	unsigned int nr_areas;
	struct command *commands;
	uint32_t nr_commands, room;

	struct outcome expected, seen;
	char strategies[STRATEGIES_SIZE]; /* of the last job, each followed by a space */

	struct strategy_total totals[SCENARIO_MAX_TOTALS];
	unsigned int nr_totals;
	unsigned int failures;
};

/* Each place gets @capacity bytes when it is first used. The seed is test_seed(). */
struct scenario *scenario_create(const struct rig *rig, uint64_t capacity);
/* Prints what failed, by strategy, and returns how many checks did. */
unsigned int scenario_finish(struct scenario *scenario);

/* From now on the plain executor runs each job too, and must agree. Call it first. */
void scenario_also_plain(struct scenario *scenario);

/* Forgets the regions and the commands. */
void scenario_clear(struct scenario *scenario);
/* The same, and starts the random numbers afresh. */
void scenario_reseed(struct scenario *scenario, uint64_t seed);

uint64_t scenario_room(const struct scenario *scenario, enum place place);
/* Full of random bytes, at an offset that is a multiple of @align and often of no more. */
struct region scenario_alloc(struct scenario *scenario, enum place place, uint64_t size,
			     unsigned int align);
/* A whole buffer of its own, for commands that depend on where a buffer ends. */
struct region scenario_alloc_buffer(struct scenario *scenario, enum place place, uint64_t size);
/* The same on a buffer that the test has made, which the scenario then owns. */
struct region scenario_adopt_buffer(struct scenario *scenario, struct atomicq_buffer *buffer,
				    uint64_t size);
/* A region that holds @count elements, given as bits or as numbers. */
struct region scenario_bits(struct scenario *scenario, enum place place, enum atomicq_type type,
			    const uint64_t *values, size_t count);
struct region scenario_numbers(struct scenario *scenario, enum place place, enum atomicq_type type,
			       const double *values, size_t count);

#define LIST_OF(type, ...) \
	(const type[]){ __VA_ARGS__ }, sizeof((const type[]){ __VA_ARGS__ }) / sizeof(type)
#define SCENARIO_BITS(scenario, place, type, ...) \
	scenario_bits(scenario, place, type, LIST_OF(uint64_t, __VA_ARGS__))
#define SCENARIO_NUMBERS(scenario, place, type, ...) \
	scenario_numbers(scenario, place, type, LIST_OF(double, __VA_ARGS__))

void scenario_atomic(struct scenario *scenario, const struct atomicq_atomic *atomic);
void scenario_scatter(struct scenario *scenario, const struct atomicq_scatter *scatter);
void scenario_copy(struct scenario *scenario, struct region to, struct region from);
void scenario_fill(struct scenario *scenario, struct region to, enum atomicq_type type,
		   struct atomicq_value value);

/* Runs the commands as one job on the rig, and leaves what came of it in the `seen` fields. */
void scenario_run(struct scenario *scenario);
/* Runs them on the rig and on the model. A difference is reported, counted and survived. */
bool scenario_check(struct scenario *scenario);
/* The second half of that, for a test that has amended what the model expects. */
void scenario_compare(struct scenario *scenario);
/* For a test that submits the job itself: appends the commands, and later takes its results. */
void scenario_record(struct scenario *scenario, struct atomicq_cmdbuf *cmdbuf);
void scenario_collect(struct scenario *scenario, struct atomicq_job *job);
/* For a test that judges scenario_run()'s results itself: reports and counts a failure. */
void scenario_fault(struct scenario *scenario, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Whether the last job used the strategy. */
bool scenario_used(const struct scenario *scenario, const char *strategy);

struct area *scenario_area(struct scenario *scenario, const struct atomicq_buffer *buffer);

static inline uint8_t *region_before(struct region region)
{
	return region.area->before + region.offset;
}

static inline const uint8_t *region_seen(struct region region)
{
	return region.area->seen + region.offset;
}

static inline struct region region_part(struct region region, uint64_t offset, uint64_t size)
{
	return (struct region){ region.area, region.offset + offset, size };
}

static inline struct atomicq_array region_array(struct region region)
{
	return (struct atomicq_array){ .buffer = region.area->buffer, .offset = region.offset };
}

#endif /* SELFTESTS_API_SCENARIO_H */
