/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A scene is some memory and a list of commands, kept where both a device and
 * the model can run them. A test allocates regions, writes their first contents,
 * adds commands, and calls scene_check(), which compares every byte in use (the
 * gaps between regions too), the old values and the status.
 */
#ifndef SELFTESTS_API_SCENE_H
#define SELFTESTS_API_SCENE_H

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

#define SCENE_MAX_AREAS 16
#define SCENE_MAX_TALLIES 128
#define STRATEGIES_SIZE 256

/* The jobs that used one set of strategies. */
struct tally {
	char strategies[STRATEGIES_SIZE];
	unsigned int jobs;
	unsigned int failures;
	char failed[400]; /* what they were, as far as it fits */
};

struct scene {
	const struct rig *rig;
	struct rig plain; /* open after scene_also_plain() */
	uint64_t seed;
	struct rng rng;
	uint32_t submit_flags;

	struct area areas[SCENE_MAX_AREAS]; /* one for each place, then the dedicated ones */
	unsigned int nr_areas;
	struct command *commands;
	uint32_t nr_commands, room;

	struct outcome expected, seen;
	char strategies[STRATEGIES_SIZE]; /* of the last job, each followed by a space */

	struct tally tallies[SCENE_MAX_TALLIES];
	unsigned int nr_tallies;
	unsigned int failures;
};

/* Each place gets @capacity bytes when it is first used. The seed is test_seed(). */
struct scene *scene_create(const struct rig *rig, uint64_t capacity);
/* Prints what failed, by strategy, and returns how many checks did. */
unsigned int scene_finish(struct scene *scene);

/* From now on the plain executor runs each job too, and must agree. Call it first. */
void scene_also_plain(struct scene *scene);

/* Forgets the regions and the commands. */
void scene_clear(struct scene *scene);
/* The same, and starts the random numbers afresh. */
void scene_reseed(struct scene *scene, uint64_t seed);

uint64_t scene_room(const struct scene *scene, enum place place);
/* Full of random bytes, at an offset that is a multiple of @align and often of no more. */
struct region scene_alloc(struct scene *scene, enum place place, uint64_t size, unsigned int align);
/* A whole buffer of its own, for commands that depend on where a buffer ends. */
struct region scene_alloc_buffer(struct scene *scene, enum place place, uint64_t size);
/* A region that holds @count elements, given as bits or as numbers. */
struct region scene_bits(struct scene *scene, enum place place, enum atomicq_type type,
			 const uint64_t *values, size_t count);
struct region scene_numbers(struct scene *scene, enum place place, enum atomicq_type type,
			    const double *values, size_t count);

#define LIST_OF(type, ...) \
	(const type[]){ __VA_ARGS__ }, sizeof((const type[]){ __VA_ARGS__ }) / sizeof(type)
#define SCENE_BITS(scene, place, type, ...) \
	scene_bits(scene, place, type, LIST_OF(uint64_t, __VA_ARGS__))
#define SCENE_NUMBERS(scene, place, type, ...) \
	scene_numbers(scene, place, type, LIST_OF(double, __VA_ARGS__))

void scene_atomic(struct scene *scene, const struct atomicq_atomic *atomic);
void scene_scatter(struct scene *scene, const struct atomicq_scatter *scatter);
void scene_copy(struct scene *scene, struct region to, struct region from);
void scene_fill(struct scene *scene, struct region to, enum atomicq_type type,
		struct atomicq_value value);

/* Runs the commands as one job on the rig, and leaves what came of it in the `seen` fields. */
void scene_run(struct scene *scene);
/* Runs them on the rig and on the model. A difference is reported, counted and survived. */
bool scene_check(struct scene *scene);
/* The second half of that, for a test that has amended what the model expects. */
void scene_compare(struct scene *scene);
/* For a test that judges scene_run()'s results itself: reports and counts a failure. */
void scene_fault(struct scene *scene, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Whether the last job used the strategy. */
bool scene_used(const struct scene *scene, const char *strategy);

struct area *scene_area(struct scene *scene, const struct atomicq_buffer *buffer);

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

#endif /* SELFTESTS_API_SCENE_H */
