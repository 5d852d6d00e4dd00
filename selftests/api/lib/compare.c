// SPDX-License-Identifier: GPL-2.0-only
/* Running a scenario on a device, and comparing what came of it with the model. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "model.h"
#include "objects.h"
#include "report.h"

/* Shorter than the tests' own limits, so that a job that hangs can be described. */
#define HANG_NS (25000000000LL * (test_wrapped() ? 8 : 1))
/* Finding the first bad command costs several more runs. */
#define MAX_BISECTIONS 24

struct difference {
	char text[400];
};

#define DIFFER(difference, ...) \
	(snprintf((difference)->text, sizeof((difference)->text), __VA_ARGS__), true)

static bool is_compared(const struct area *area)
{
	return area->used && area->place != PLACE_LOCAL;
}

/* Commands name the buffers of the scenario's own rig. */
static struct atomicq_buffer *on_rig(struct scenario *scenario, const struct rig *rig,
				     struct atomicq_buffer *buffer)
{
	return buffer && rig == &scenario->plain ? scenario_area(scenario, buffer)->plain_buffer :
						   buffer;
}

/* @array as the command buffer will name it. */
static struct atomicq_array named(struct scenario *scenario, const struct rig *rig,
				  struct atomicq_array array)
{
	const struct area *area = array.buffer ? scenario_area(scenario, array.buffer) : NULL;

	array.buffer = on_rig(scenario, rig, array.buffer);
	if (area && area->alias && array.offset >= area->alias_offset &&
	    rng_one_in(&scenario->rng, 2)) {
		array.buffer = area->alias;
		array.offset -= area->alias_offset;
	}
	return array;
}

static int record_scatter(struct scenario *scenario, const struct rig *rig,
			  struct atomicq_cmdbuf *cmdbuf, struct atomicq_scatter s)
{
	struct atomicq_array *arrays[] = { &s.target,	&s.index[0],   &s.index[1],   &s.index[2],
					   &s.index[3], &s.operand[0], &s.operand[1], &s.old,
					   &s.mask,	&s.source,     NULL };

	for (size_t i = 0; arrays[i]; i++)
		*arrays[i] = named(scenario, rig, *arrays[i]);
	return atomicq_cmdbuf_scatter(cmdbuf, &s);
}

static int record(struct scenario *scenario, const struct rig *rig, struct atomicq_cmdbuf *cmdbuf,
		  const struct command *c)
{
	struct atomicq_atomic atomic;
	struct atomicq_array to, from;

	switch (c->kind) {
	case COMMAND_ATOMIC:
		atomic = c->atomic;
		to = named(scenario, rig, (struct atomicq_array){ atomic.buffer, atomic.offset });
		atomic.buffer = to.buffer;
		atomic.offset = to.offset;
		return atomicq_cmdbuf_atomic(cmdbuf, &atomic);
	case COMMAND_SCATTER:
		return record_scatter(scenario, rig, cmdbuf, c->scatter);
	case COMMAND_COPY:
		to = named(scenario, rig, region_array(c->copy.to));
		from = named(scenario, rig, region_array(c->copy.from));
		return atomicq_cmdbuf_copy(cmdbuf, to.buffer, to.offset, from.buffer, from.offset,
					   c->copy.to.size);
	default:
		to = named(scenario, rig, region_array(c->fill.to));
		return atomicq_cmdbuf_fill(cmdbuf, to.buffer, to.offset, c->fill.to.size,
					   c->fill.type, c->fill.value);
	}
}

/* A job that was refused, failed or hangs leaves nothing to go on with. */
static void must_go_on(struct scenario *scenario, uint32_t command, int error)
{
	if (error >= 0 || error == -ERANGE)
		return;
	test_log("error %d: %s", error, atomicq_last_error());
	strcpy(scenario->strategies, "unknown");
	report_commands(scenario, command);
	report_totals(scenario);
	TEST_FAIL("a valid job did not run");
}

/* The library's own read and write make a buffer each time, which a guest can ill afford. */
static void transfer_mapped(const struct rig *rig, struct area *area, bool upload)
{
	uint8_t *map = mapping_of(area->window ? area->window : area->buffer);
	struct atomicq_cmdbuf *cmdbuf;

	if (upload)
		memcpy(map, area->before, area->used);
	if (area->window) {
		MUST(atomicq_cmdbuf_create(rig->device, &cmdbuf));
		MUST(atomicq_cmdbuf_copy(cmdbuf, upload ? area->buffer : area->window, 0,
					 upload ? area->window : area->buffer, 0, area->used));
		MUST(rig_run(rig, cmdbuf, NULL));
		atomicq_cmdbuf_destroy(cmdbuf);
	}
	if (!upload)
		memcpy(area->seen, map, area->used);
}

static void transfer(struct scenario *scenario, const struct rig *rig, bool upload)
{
	for (struct area *area = scenario->areas; area < scenario->areas + scenario->nr_areas;
	     area++) {
		struct atomicq_buffer *buffer = on_rig(scenario, rig, area->buffer);

		if (!is_compared(area))
			continue;
		if (rig_is_kernel(rig))
			transfer_mapped(rig, area, upload);
		else if (upload)
			MUST(atomicq_buffer_write(buffer, 0, area->before, area->used));
		else
			MUST(atomicq_buffer_read(buffer, 0, area->seen, area->used));
	}
}

static void collect(struct scenario *scenario, const struct rig *rig, struct atomicq_job *job,
		    uint32_t nr_commands)
{
	uint32_t atomic = 0;
	size_t length = 0;
	const char *name;

	rig_wait(rig, job, &scenario->seen.status);
	for (uint32_t i = 0; i < nr_commands; i++) {
		if (scenario->commands[i].kind == COMMAND_ATOMIC)
			must_go_on(scenario, i,
				   atomicq_job_old(job, atomic++, &scenario->seen.olds[i]));
	}
	scenario->strategies[0] = '\0';
	for (unsigned int n = 0; (name = atomicq_job_strategy(job, n)); n++) {
		length += snprintf(scenario->strategies + length, STRATEGIES_SIZE - length, "%s ",
				   name);
		REQUIRE(length < STRATEGIES_SIZE);
	}
}

void scenario_record(struct scenario *scenario, struct atomicq_cmdbuf *cmdbuf)
{
	for (uint32_t i = 0; i < scenario->nr_commands; i++)
		must_go_on(scenario, i,
			   record(scenario, scenario->rig, cmdbuf, &scenario->commands[i]));
}

void scenario_collect(struct scenario *scenario, struct atomicq_job *job)
{
	collect(scenario, scenario->rig, job, scenario->nr_commands);
	report_job(scenario);
}

static void run(struct scenario *scenario, const struct rig *rig, uint32_t nr_commands)
{
	const struct atomicq_submit submit = { .flags = scenario->submit_flags };
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_job *job;

	transfer(scenario, rig, true);
	MUST(atomicq_cmdbuf_create(rig->device, &cmdbuf));
	for (uint32_t i = 0; i < nr_commands; i++)
		must_go_on(scenario, i, record(scenario, rig, cmdbuf, &scenario->commands[i]));

	must_go_on(scenario, nr_commands - 1,
		   atomicq_queue_submit(rig->queue, cmdbuf, &submit, &job));
	must_go_on(scenario, nr_commands - 1, atomicq_job_wait(job, HANG_NS, NULL));
	collect(scenario, rig, job, nr_commands);
	transfer(scenario, rig, false);
	atomicq_job_destroy(job);
	atomicq_cmdbuf_destroy(cmdbuf);
}

void scenario_run(struct scenario *scenario)
{
	run(scenario, scenario->rig, scenario->nr_commands);
	report_job(scenario);
}

static bool statuses_differ(const struct atomicq_status *want, const struct atomicq_status *got,
			    struct difference *difference)
{
	if (got->skipped != want->skipped || got->dropped != want->dropped)
		return DIFFER(difference,
			      "skipped %" PRIu64 " and dropped %" PRIu64 ", not %" PRIu64
			      " and %" PRIu64,
			      got->skipped, got->dropped, want->skipped, want->dropped);
	if (got->first_command != want->first_command ||
	    got->first_position != want->first_position)
		return DIFFER(difference,
			      "first skipped %" PRIu32 ":%" PRIu64 ", not %" PRIu32 ":%" PRIu64,
			      got->first_command, got->first_position, want->first_command,
			      want->first_position);
	return false;
}

static bool area_differs(struct scenario *scenario, const struct area *area, uint32_t nr_commands,
			 struct difference *difference)
{
	uint64_t at = 0, wrong = 0;
	struct watch watch = { .width = 1, .role = "nothing" };
	unsigned int width;

	if (!memcmp(area->seen, area->expected, area->used))
		return false;
	for (uint64_t i = area->used; i--;) {
		if (area->seen[i] != area->expected[i]) {
			at = i;
			wrong++;
		}
	}
	watch.byte = watch.element = area->expected + at;
	model_run(scenario, nr_commands, &watch);

	/* Of a b128, the half that is wrong. */
	width = watch.width > 8 ? 8 : watch.width;
	at -= (watch.byte - watch.element) % width;
	return DIFFER(difference,
		      "%s+%" PRIu64 " was %#" PRIx64 ", is %#" PRIx64 ", should be %#" PRIx64
		      " (%s of command %" PRIu32 ", position %" PRIu64 ", reached %" PRIu64
		      " times); %" PRIu64 " bytes are wrong",
		      place_name(area->place), at, value_load(area->before + at, width).lo,
		      value_load(area->seen + at, width).lo,
		      value_load(area->expected + at, width).lo, watch.role, watch.command,
		      watch.position, watch.touches, wrong);
}

static bool differs(struct scenario *scenario, uint32_t nr_commands, struct difference *difference)
{
	for (uint32_t i = 0; i < nr_commands; i++) {
		struct atomicq_value want = scenario->expected.olds[i],
				     got = scenario->seen.olds[i];

		if (scenario->commands[i].kind == COMMAND_ATOMIC && !value_equal(want, got))
			return DIFFER(difference,
				      "the old value of command %" PRIu32 " is %#" PRIx64
				      ":%#" PRIx64 ", should be %#" PRIx64 ":%#" PRIx64,
				      i, got.hi, got.lo, want.hi, want.lo);
	}
	for (struct area *area = scenario->areas; area < scenario->areas + scenario->nr_areas;
	     area++) {
		if (is_compared(area) && area_differs(scenario, area, nr_commands, difference))
			return true;
	}
	return statuses_differ(&scenario->expected.status, &scenario->seen.status, difference);
}

void scenario_compare(struct scenario *scenario)
{
	struct difference difference;

	if (differs(scenario, scenario->nr_commands, &difference))
		scenario_fault(scenario, "%s", difference.text);
}

/* The last command of the shortest start of the job that is seen to go wrong. */
static uint32_t bisect(struct scenario *scenario, const struct rig *rig,
		       struct difference *difference)
{
	uint32_t good = 0, bad = scenario->nr_commands;
	char strategies[STRATEGIES_SIZE];

	memcpy(strategies, scenario->strategies, sizeof(strategies));
	while (bad - good > 1 && scenario->failures < MAX_BISECTIONS) {
		uint32_t middle = good + (bad - good) / 2;

		model_run(scenario, middle, NULL);
		run(scenario, rig, middle);
		if (differs(scenario, middle, difference)) {
			bad = middle;
			memcpy(strategies, scenario->strategies, sizeof(strategies));
		} else {
			good = middle;
		}
	}
	memcpy(scenario->strategies, strategies, sizeof(strategies));
	return bad - 1;
}

static bool agrees(struct scenario *scenario, const struct rig *rig)
{
	struct difference difference;
	bool wrong;
	uint32_t culprit = 0;

	run(scenario, rig, scenario->nr_commands);
	wrong = differs(scenario, scenario->nr_commands, &difference);
	if (wrong)
		culprit = bisect(scenario, rig, &difference);
	if (rig == &scenario->plain)
		strcpy(scenario->strategies, "(the plain executor) ");
	report_job(scenario);
	if (wrong)
		report_failure(scenario, culprit, difference.text);
	return !wrong;
}

bool scenario_check(struct scenario *scenario)
{
	model_run(scenario, scenario->nr_commands, NULL);
	if (scenario->plain.device && !agrees(scenario, &scenario->plain))
		return false;
	return agrees(scenario, scenario->rig);
}
