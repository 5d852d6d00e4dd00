// SPDX-License-Identifier: GPL-2.0-only
/* Building a scenario. compare.c runs it. */
#include "scenario.h"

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

static void area_open(struct scenario *scenario, struct area *area)
{
	static const enum atomicq_memory memories[NR_PLACES] = {
		[PLACE_DEVICE] = ATOMICQ_MEMORY_DEVICE,
		[PLACE_LOCAL] = ATOMICQ_MEMORY_LOCAL,
	};
	struct atomicq_device *device = scenario->rig->device;
	enum atomicq_memory memory = memories[area->place];

	area->before = zeroed(area->size);
	area->expected = zeroed(area->size);
	area->seen = zeroed(area->size);
	if (area->buffer)
		return;

	if (area->place == PLACE_WRAPPED && !rig_is_kernel(scenario->rig)) {
		area->wrapped = zeroed(area->size);
		MUST(atomicq_buffer_wrap(device, area->wrapped, area->size, &area->buffer));
	} else {
		MUST(atomicq_buffer_create(device, memory, area->size, &area->buffer));
	}
	if (area->place == PLACE_DEVICE && rig_is_kernel(scenario->rig))
		MUST(atomicq_buffer_create(device, ATOMICQ_MEMORY_HOST, area->size, &area->window));
	if (scenario->plain.device)
		MUST(atomicq_buffer_create(scenario->plain.device, memory, area->size,
					   &area->plain_buffer));
}

static void area_close(struct area *area)
{
	atomicq_buffer_destroy(area->buffer);
	atomicq_buffer_destroy(area->plain_buffer);
	atomicq_buffer_destroy(area->window);
	atomicq_buffer_destroy(area->alias);
	free(area->wrapped);
	free(area->before);
	free(area->expected);
	free(area->seen);
}

struct scenario *scenario_create(const struct rig *rig, uint64_t capacity)
{
	struct scenario *scenario = zeroed(sizeof(*scenario));

	scenario->rig = rig;
	for (enum place place = 0; place < NR_PLACES; place++)
		scenario->areas[place] = (struct area){ .place = place, .size = capacity };
	if (capacity > MAX_LOCAL)
		scenario->areas[PLACE_LOCAL].size = MAX_LOCAL;
	scenario->nr_areas = NR_PLACES;
	scenario_reseed(scenario, test_seed());
	return scenario;
}

unsigned int scenario_finish(struct scenario *scenario)
{
	unsigned int failures = scenario->failures;

	report_totals(scenario);
	for (unsigned int i = 0; i < scenario->nr_areas; i++)
		area_close(&scenario->areas[i]);
	rig_close(&scenario->plain);
	free(scenario->commands);
	free(scenario->expected.olds);
	free(scenario->seen.olds);
	free(scenario);
	return failures;
}

void scenario_also_plain(struct scenario *scenario)
{
	REQUIRE(!setenv("ATOMICQ_CPU_PLAIN", "1", 1));
	REQUIRE(rig_open(&scenario->plain, PATH_CPU));
	unsetenv("ATOMICQ_CPU_PLAIN");
}

void scenario_clear(struct scenario *scenario)
{
	while (scenario->nr_areas > NR_PLACES)
		area_close(&scenario->areas[--scenario->nr_areas]);
	for (enum place place = 0; place < NR_PLACES; place++)
		scenario->areas[place].used = 0;
	scenario->nr_commands = 0;
}

void scenario_reseed(struct scenario *scenario, uint64_t seed)
{
	scenario_clear(scenario);
	scenario->seed = seed;
	scenario->rng.state = seed;
}

uint64_t scenario_room(const struct scenario *scenario, enum place place)
{
	const uint64_t slack = 4096;
	uint64_t left = scenario->areas[place].size - scenario->areas[place].used;

	return left > slack ? left - slack : 0;
}

struct region scenario_alloc(struct scenario *scenario, enum place place, uint64_t size,
			     unsigned int align)
{
	struct area *area = &scenario->areas[place];
	uint64_t offset = (area->used + align - 1) / align * align;
	uint64_t end;

	offset += align * rng_below(&scenario->rng, 4);
	end = offset + size + GUARD;
	REQUIRE(end <= area->size);
	if (!area->buffer)
		area_open(scenario, area);
	rng_fill(&scenario->rng, area->before + area->used, end - area->used);
	area->used = end;
	return (struct region){ area, offset, size };
}

/* With NULL for @buffer, it makes one. */
static struct region add_area(struct scenario *scenario, enum place place,
			      struct atomicq_buffer *buffer, uint64_t size)
{
	struct area *area;

	REQUIRE(scenario->nr_areas < SCENARIO_MAX_AREAS);
	area = &scenario->areas[scenario->nr_areas++];
	*area = (struct area){ .place = place, .size = size, .used = size, .buffer = buffer };
	area_open(scenario, area);
	rng_fill(&scenario->rng, area->before, size);
	return (struct region){ area, 0, size };
}

struct region scenario_alloc_buffer(struct scenario *scenario, enum place place, uint64_t size)
{
	return add_area(scenario, place, NULL, size);
}

struct region scenario_adopt_buffer(struct scenario *scenario, struct atomicq_buffer *buffer,
				    uint64_t size)
{
	return add_area(scenario, PLACE_WRAPPED, buffer, size);
}

struct region scenario_bits(struct scenario *scenario, enum place place, enum atomicq_type type,
			    const uint64_t *values, size_t count)
{
	unsigned int width = aq_type_size(type);
	struct region region = scenario_alloc(scenario, place, count * width, width);

	for (size_t i = 0; i < count; i++)
		value_store(region_before(region) + i * width, bits(values[i]), width);
	return region;
}

struct region scenario_numbers(struct scenario *scenario, enum place place, enum atomicq_type type,
			       const double *values, size_t count)
{
	unsigned int width = aq_type_size(type);
	struct region region = scenario_alloc(scenario, place, count * width, width);

	for (size_t i = 0; i < count; i++)
		value_store(region_before(region) + i * width, number(type, values[i]), width);
	return region;
}

struct area *scenario_area(struct scenario *scenario, const struct atomicq_buffer *buffer)
{
	for (unsigned int i = 0; i < scenario->nr_areas; i++) {
		if (scenario->areas[i].buffer == buffer)
			return &scenario->areas[i];
	}
	TEST_FAIL("a command names a buffer that is not the scenario's");
}

static void *grown(void *array, size_t size)
{
	array = realloc(array, size);
	REQUIRE(array);
	return array;
}

static void append(struct scenario *scenario, const struct command *command)
{
	if (scenario->nr_commands == scenario->room) {
		size_t room = scenario->room ? 2 * scenario->room : 16;

		scenario->commands = grown(scenario->commands, room * sizeof(*command));
		scenario->expected.olds =
			grown(scenario->expected.olds, room * sizeof(struct atomicq_value));
		scenario->seen.olds =
			grown(scenario->seen.olds, room * sizeof(struct atomicq_value));
		scenario->room = room;
	}
	scenario->commands[scenario->nr_commands++] = *command;
}

void scenario_atomic(struct scenario *scenario, const struct atomicq_atomic *atomic)
{
	append(scenario, &(struct command){ .kind = COMMAND_ATOMIC, .atomic = *atomic });
}

void scenario_scatter(struct scenario *scenario, const struct atomicq_scatter *scatter)
{
	append(scenario, &(struct command){ .kind = COMMAND_SCATTER, .scatter = *scatter });
}

void scenario_copy(struct scenario *scenario, struct region to, struct region from)
{
	REQUIRE(to.size == from.size);
	append(scenario, &(struct command){ .kind = COMMAND_COPY, .copy = { to, from } });
}

void scenario_fill(struct scenario *scenario, struct region to, enum atomicq_type type,
		   struct atomicq_value value)
{
	append(scenario, &(struct command){ .kind = COMMAND_FILL, .fill = { to, type, value } });
}
