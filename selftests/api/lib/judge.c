// SPDX-License-Identifier: GPL-2.0-only
/* Running a scene on a device, and comparing what came of it with the model. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "model.h"
#include "objects.h"
#include "report.h"

/* Shorter than the tests' own limits, so that a job that hangs can be described. */
#define HANG_NS 25000000000LL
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

/* Commands name the buffers of the scene's own rig. */
static struct atomicq_buffer *on_rig(struct scene *scene, const struct rig *rig,
				     struct atomicq_buffer *buffer)
{
	return buffer && rig == &scene->plain ? scene_area(scene, buffer)->plain_buffer : buffer;
}

static int record_scatter(struct scene *scene, const struct rig *rig, struct atomicq_cmdbuf *cmdbuf,
			  struct atomicq_scatter s)
{
	struct atomicq_array *arrays[] = { &s.target,	&s.index[0],   &s.index[1],   &s.index[2],
					   &s.index[3], &s.operand[0], &s.operand[1], &s.old,
					   &s.mask,	NULL };

	for (size_t i = 0; arrays[i]; i++)
		arrays[i]->buffer = on_rig(scene, rig, arrays[i]->buffer);
	return atomicq_cmdbuf_scatter(cmdbuf, &s);
}

static int record(struct scene *scene, const struct rig *rig, struct atomicq_cmdbuf *cmdbuf,
		  const struct command *c)
{
	struct atomicq_atomic atomic;

	switch (c->kind) {
	case COMMAND_ATOMIC:
		atomic = c->atomic;
		atomic.buffer = on_rig(scene, rig, atomic.buffer);
		return atomicq_cmdbuf_atomic(cmdbuf, &atomic);
	case COMMAND_SCATTER:
		return record_scatter(scene, rig, cmdbuf, c->scatter);
	case COMMAND_COPY:
		return atomicq_cmdbuf_copy(cmdbuf, on_rig(scene, rig, c->copy.to.area->buffer),
					   c->copy.to.offset,
					   on_rig(scene, rig, c->copy.from.area->buffer),
					   c->copy.from.offset, c->copy.to.size);
	default:
		return atomicq_cmdbuf_fill(cmdbuf, on_rig(scene, rig, c->fill.to.area->buffer),
					   c->fill.to.offset, c->fill.to.size, c->fill.type,
					   c->fill.value);
	}
}

/* A job that was refused, failed or hangs leaves nothing to go on with. */
static void must_go_on(struct scene *scene, uint32_t command, int error)
{
	if (error >= 0 || error == -ERANGE)
		return;
	test_log("error %d: %s", error, atomicq_last_error());
	strcpy(scene->strategies, "unknown");
	report_commands(scene, command);
	report_tallies(scene);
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

static void transfer(struct scene *scene, const struct rig *rig, bool upload)
{
	for (struct area *area = scene->areas; area < scene->areas + scene->nr_areas; area++) {
		struct atomicq_buffer *buffer = on_rig(scene, rig, area->buffer);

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

static void collect(struct scene *scene, const struct rig *rig, struct atomicq_job *job,
		    uint32_t nr_commands)
{
	uint32_t atomic = 0;
	size_t length = 0;
	const char *name;

	rig_wait(rig, job, &scene->seen.status);
	for (uint32_t i = 0; i < nr_commands; i++) {
		if (scene->commands[i].kind == COMMAND_ATOMIC)
			must_go_on(scene, i, atomicq_job_old(job, atomic++, &scene->seen.olds[i]));
	}
	scene->strategies[0] = '\0';
	for (unsigned int n = 0; (name = atomicq_job_strategy(job, n)); n++) {
		length +=
			snprintf(scene->strategies + length, STRATEGIES_SIZE - length, "%s ", name);
		REQUIRE(length < STRATEGIES_SIZE);
	}
	transfer(scene, rig, false);
}

static void run(struct scene *scene, const struct rig *rig, uint32_t nr_commands)
{
	const struct atomicq_submit submit = { .flags = scene->submit_flags };
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_job *job;

	transfer(scene, rig, true);
	MUST(atomicq_cmdbuf_create(rig->device, &cmdbuf));
	for (uint32_t i = 0; i < nr_commands; i++)
		must_go_on(scene, i, record(scene, rig, cmdbuf, &scene->commands[i]));

	must_go_on(scene, nr_commands - 1, atomicq_queue_submit(rig->queue, cmdbuf, &submit, &job));
	must_go_on(scene, nr_commands - 1, atomicq_job_wait(job, HANG_NS, NULL));
	collect(scene, rig, job, nr_commands);
	atomicq_job_destroy(job);
	atomicq_cmdbuf_destroy(cmdbuf);
}

void scene_run(struct scene *scene)
{
	run(scene, scene->rig, scene->nr_commands);
	report_job(scene);
}

static bool statuses_differ(const struct atomicq_status *want, const struct atomicq_status *got,
			    struct difference *difference)
{
	if (got->skipped != want->skipped || got->dropped != want->dropped)
		return DIFFER(difference,
			      "skipped %" PRIu64 " and dropped %" PRIu64 ", not %" PRIu64
			      " and %" PRIu64,
			      got->skipped, got->dropped, want->skipped, want->dropped);
	if (want->skipped && (got->first_command != want->first_command ||
			      got->first_position != want->first_position))
		return DIFFER(difference,
			      "first skipped %" PRIu32 ":%" PRIu64 ", not %" PRIu32 ":%" PRIu64,
			      got->first_command, got->first_position, want->first_command,
			      want->first_position);
	return false;
}

static bool area_differs(struct scene *scene, const struct area *area, uint32_t nr_commands,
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
	model_run(scene, nr_commands, &watch);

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

static bool differs(struct scene *scene, uint32_t nr_commands, struct difference *difference)
{
	for (uint32_t i = 0; i < nr_commands; i++) {
		struct atomicq_value want = scene->expected.olds[i], got = scene->seen.olds[i];

		if (scene->commands[i].kind == COMMAND_ATOMIC && !value_equal(want, got))
			return DIFFER(difference,
				      "the old value of command %" PRIu32 " is %#" PRIx64
				      ":%#" PRIx64 ", should be %#" PRIx64 ":%#" PRIx64,
				      i, got.hi, got.lo, want.hi, want.lo);
	}
	for (struct area *area = scene->areas; area < scene->areas + scene->nr_areas; area++) {
		if (is_compared(area) && area_differs(scene, area, nr_commands, difference))
			return true;
	}
	return statuses_differ(&scene->expected.status, &scene->seen.status, difference);
}

void scene_compare(struct scene *scene)
{
	struct difference difference;

	if (differs(scene, scene->nr_commands, &difference))
		scene_fault(scene, "%s", difference.text);
}

/* The last command of the shortest start of the job that is seen to go wrong. */
static uint32_t bisect(struct scene *scene, const struct rig *rig, struct difference *difference)
{
	uint32_t good = 0, bad = scene->nr_commands;
	char strategies[STRATEGIES_SIZE];

	memcpy(strategies, scene->strategies, sizeof(strategies));
	while (bad - good > 1 && scene->failures < MAX_BISECTIONS) {
		uint32_t middle = good + (bad - good) / 2;

		model_run(scene, middle, NULL);
		run(scene, rig, middle);
		if (differs(scene, middle, difference)) {
			bad = middle;
			memcpy(strategies, scene->strategies, sizeof(strategies));
		} else {
			good = middle;
		}
	}
	memcpy(scene->strategies, strategies, sizeof(strategies));
	return bad - 1;
}

static bool agrees(struct scene *scene, const struct rig *rig)
{
	struct difference difference;
	bool wrong;
	uint32_t culprit = 0;

	run(scene, rig, scene->nr_commands);
	wrong = differs(scene, scene->nr_commands, &difference);
	if (wrong)
		culprit = bisect(scene, rig, &difference);
	if (rig == &scene->plain)
		strcpy(scene->strategies, "(the plain executor) ");
	report_job(scene);
	if (wrong)
		report_failure(scene, culprit, difference.text);
	return !wrong;
}

bool scene_check(struct scene *scene)
{
	model_run(scene, scene->nr_commands, NULL);
	if (scene->plain.device && !agrees(scene, &scene->plain))
		return false;
	return agrees(scene, scene->rig);
}
