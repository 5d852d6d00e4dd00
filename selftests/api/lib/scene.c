// SPDX-License-Identifier: GPL-2.0-only
/* Building a scene. judge.c runs it. */
#include "scene.h"

#include <stdlib.h>

#include "report.h"

/* Bytes after each region that no command names, for a stray write to land on. */
#define GUARD 16
/* Every job pays for zeroing its local memory. */
#define MAX_LOCAL (1 << 20)

static void *zeroed(size_t size)
{
	void *memory = calloc(1, size ? size : 1);

	REQUIRE(memory);
	return memory;
}

static void area_open(struct scene *scene, struct area *area)
{
	static const enum atomicq_memory memories[NR_PLACES] = {
		[PLACE_DEVICE] = ATOMICQ_MEMORY_DEVICE,
		[PLACE_LOCAL] = ATOMICQ_MEMORY_LOCAL,
	};
	struct atomicq_device *device = scene->rig->device;
	enum atomicq_memory memory = memories[area->place];

	area->before = zeroed(area->size);
	area->expected = zeroed(area->size);
	area->seen = zeroed(area->size);

	if (area->place == PLACE_WRAPPED && !rig_is_kernel(scene->rig)) {
		area->wrapped = zeroed(area->size);
		MUST(atomicq_buffer_wrap(device, area->wrapped, area->size, &area->buffer));
	} else {
		MUST(atomicq_buffer_create(device, memory, area->size, &area->buffer));
	}
	if (area->place == PLACE_DEVICE && rig_is_kernel(scene->rig))
		MUST(atomicq_buffer_create(device, ATOMICQ_MEMORY_HOST, area->size, &area->window));
	if (scene->plain.device)
		MUST(atomicq_buffer_create(scene->plain.device, memory, area->size,
					   &area->plain_buffer));
}

static void area_close(struct area *area)
{
	atomicq_buffer_destroy(area->buffer);
	atomicq_buffer_destroy(area->plain_buffer);
	atomicq_buffer_destroy(area->window);
	free(area->wrapped);
	free(area->before);
	free(area->expected);
	free(area->seen);
}

struct scene *scene_create(const struct rig *rig, uint64_t capacity)
{
	struct scene *scene = zeroed(sizeof(*scene));

	scene->rig = rig;
	for (enum place place = 0; place < NR_PLACES; place++)
		scene->areas[place] = (struct area){ .place = place, .size = capacity };
	if (capacity > MAX_LOCAL)
		scene->areas[PLACE_LOCAL].size = MAX_LOCAL;
	scene->nr_areas = NR_PLACES;
	scene_reseed(scene, test_seed());
	return scene;
}

unsigned int scene_finish(struct scene *scene)
{
	unsigned int failures = scene->failures;

	report_tallies(scene);
	for (unsigned int i = 0; i < scene->nr_areas; i++)
		area_close(&scene->areas[i]);
	rig_close(&scene->plain);
	free(scene->commands);
	free(scene->expected.olds);
	free(scene->seen.olds);
	free(scene);
	return failures;
}

void scene_also_plain(struct scene *scene)
{
	REQUIRE(!setenv("ATOMICQ_CPU_PLAIN", "1", 1));
	REQUIRE(rig_open(&scene->plain, PATH_CPU));
	unsetenv("ATOMICQ_CPU_PLAIN");
}

void scene_clear(struct scene *scene)
{
	while (scene->nr_areas > NR_PLACES)
		area_close(&scene->areas[--scene->nr_areas]);
	for (enum place place = 0; place < NR_PLACES; place++)
		scene->areas[place].used = 0;
	scene->nr_commands = 0;
}

void scene_reseed(struct scene *scene, uint64_t seed)
{
	scene_clear(scene);
	scene->seed = seed;
	scene->rng.state = seed;
}

uint64_t scene_room(const struct scene *scene, enum place place)
{
	const uint64_t slack = 4096;
	uint64_t left = scene->areas[place].size - scene->areas[place].used;

	return left > slack ? left - slack : 0;
}

struct region scene_alloc(struct scene *scene, enum place place, uint64_t size, unsigned int align)
{
	struct area *area = &scene->areas[place];
	uint64_t offset = (area->used + align - 1) / align * align;
	uint64_t end;

	offset += align * rng_below(&scene->rng, 4);
	end = offset + size + GUARD;
	REQUIRE(end <= area->size);
	if (!area->buffer)
		area_open(scene, area);
	rng_fill(&scene->rng, area->before + area->used, end - area->used);
	area->used = end;
	return (struct region){ area, offset, size };
}

struct region scene_alloc_buffer(struct scene *scene, enum place place, uint64_t size)
{
	struct area *area;

	REQUIRE(scene->nr_areas < SCENE_MAX_AREAS);
	area = &scene->areas[scene->nr_areas++];
	*area = (struct area){ .place = place, .size = size, .used = size };
	area_open(scene, area);
	rng_fill(&scene->rng, area->before, size);
	return (struct region){ area, 0, size };
}

struct region scene_bits(struct scene *scene, enum place place, enum atomicq_type type,
			 const uint64_t *values, size_t count)
{
	unsigned int width = aq_type_size(type);
	struct region region = scene_alloc(scene, place, count * width, width);

	for (size_t i = 0; i < count; i++)
		value_store(region_before(region) + i * width, bits(values[i]), width);
	return region;
}

struct region scene_numbers(struct scene *scene, enum place place, enum atomicq_type type,
			    const double *values, size_t count)
{
	unsigned int width = aq_type_size(type);
	struct region region = scene_alloc(scene, place, count * width, width);

	for (size_t i = 0; i < count; i++)
		value_store(region_before(region) + i * width, number(type, values[i]), width);
	return region;
}

struct area *scene_area(struct scene *scene, const struct atomicq_buffer *buffer)
{
	for (unsigned int i = 0; i < scene->nr_areas; i++) {
		if (scene->areas[i].buffer == buffer)
			return &scene->areas[i];
	}
	TEST_FAIL("a command names a buffer that is not the scene's");
}

static void *grown(void *array, size_t size)
{
	array = realloc(array, size);
	REQUIRE(array);
	return array;
}

static void append(struct scene *scene, const struct command *command)
{
	if (scene->nr_commands == scene->room) {
		size_t room = scene->room ? 2 * scene->room : 16;

		scene->commands = grown(scene->commands, room * sizeof(*command));
		scene->expected.olds =
			grown(scene->expected.olds, room * sizeof(struct atomicq_value));
		scene->seen.olds = grown(scene->seen.olds, room * sizeof(struct atomicq_value));
		scene->room = room;
	}
	scene->commands[scene->nr_commands++] = *command;
}

void scene_atomic(struct scene *scene, const struct atomicq_atomic *atomic)
{
	append(scene, &(struct command){ .kind = COMMAND_ATOMIC, .atomic = *atomic });
}

void scene_scatter(struct scene *scene, const struct atomicq_scatter *scatter)
{
	append(scene, &(struct command){ .kind = COMMAND_SCATTER, .scatter = *scatter });
}

void scene_copy(struct scene *scene, struct region to, struct region from)
{
	REQUIRE(to.size == from.size);
	append(scene, &(struct command){ .kind = COMMAND_COPY, .copy = { to, from } });
}

void scene_fill(struct scene *scene, struct region to, enum atomicq_type type,
		struct atomicq_value value)
{
	append(scene, &(struct command){ .kind = COMMAND_FILL, .fill = { to, type, value } });
}
