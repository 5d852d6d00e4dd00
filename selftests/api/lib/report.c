// SPDX-License-Identifier: GPL-2.0-only
#include "report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "model.h"

#define MAX_COMMANDS_SHOWN 12
#define MAX_FAILURES_SHOWN 24
#define MAX_ALIKE_SHOWN 2

struct line {
	char text[640];
};

static void __attribute__((format(printf, 3, 4)))
append(char *text, size_t size, const char *format, ...)
{
	size_t length = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + length, size - length, format, args);
	va_end(args);
}

#define SAY(line, ...) append((line)->text, sizeof((line)->text), __VA_ARGS__)

const char *place_name(enum place place)
{
	static const char *const names[NR_PLACES] = { "host", "device", "wrapped", "local" };

	return names[place];
}

static void say_value(struct line *line, struct atomicq_value value)
{
	if (value.hi)
		SAY(line, " 0x%" PRIx64 "%016" PRIx64, value.hi, value.lo);
	else
		SAY(line, " %#" PRIx64, value.lo);
}

static void say_stride(struct line *line, const char *name, uint64_t stride)
{
	if (stride)
		SAY(line, ",%s=%" PRIu64, name, stride == ATOMICQ_ZERO ? 0 : stride);
}

static void say_array(struct line *line, struct scenario *scenario, const char *name,
		      struct atomicq_array array)
{
	if (!array.buffer)
		return;
	SAY(line, " %s=%s+%" PRIu64, name, place_name(scenario_area(scenario, array.buffer)->place),
	    array.offset);
	say_stride(line, "stride", array.stride);
	say_stride(line, "step", array.step);
}

static void say_image(struct line *line, const struct atomicq_image *image)
{
	if (!image->dim)
		return;
	SAY(line, " %s", atomicq_name(ATOMICQ_NAMES_DIM, image->dim));
	for (unsigned int axis = 0; axis < model_axes(image->dim); axis++) {
		SAY(line, "[%" PRIu64, image->size[axis]);
		say_stride(line, "stride", image->stride[axis]);
		SAY(line, "]");
	}
}

static void say_options(struct line *line, enum atomicq_scope scope, enum atomicq_order order,
			enum atomicq_bounds bounds)
{
	if (scope)
		SAY(line, " %s", atomicq_name(ATOMICQ_NAMES_SCOPE, scope));
	if (order)
		SAY(line, " %s", atomicq_name(ATOMICQ_NAMES_ORDER, order));
	if (bounds)
		SAY(line, " %s", atomicq_name(ATOMICQ_NAMES_BOUNDS, bounds));
}

/* What the command is, in one word. */
static void say_title(struct line *line, const struct command *c)
{
	const bool scatter = c->kind == COMMAND_SCATTER;

	if (c->kind == COMMAND_COPY || c->kind == COMMAND_FILL) {
		SAY(line, "%s", c->kind == COMMAND_COPY ? "copy" : "fill");
		return;
	}
	SAY(line, "%s.%s", atomicq_name(ATOMICQ_NAMES_OP, scatter ? c->scatter.op : c->atomic.op),
	    atomicq_name(ATOMICQ_NAMES_TYPE, scatter ? c->scatter.type : c->atomic.type));
	if (scatter)
		SAY(line, "/%s%s", atomicq_name(ATOMICQ_NAMES_MODE, c->scatter.mode),
		    c->scatter.old.buffer ? "+old" : "");
}

static void say_atomic(struct line *line, struct scenario *scenario, const struct atomicq_atomic *a)
{
	say_array(line, scenario, "at", (struct atomicq_array){ a->buffer, a->offset });
	say_image(line, &a->image);
	for (unsigned int axis = 0; a->image.dim && axis < model_axes(a->image.dim); axis++)
		SAY(line, "%s%" PRId64, axis ? "," : " coord=", a->coord[axis]);
	for (unsigned int i = 0; i < aq_op_operands(a->op); i++)
		say_value(line, a->operand[i]);
	say_options(line, a->scope, a->order, a->bounds);
}

static void say_index(struct line *line, struct scenario *scenario, const char *name,
		      struct atomicq_array array, enum atomicq_index_type type)
{
	say_array(line, scenario, name, array);
	if (array.buffer)
		SAY(line, ",%s", atomicq_name(ATOMICQ_NAMES_TYPE, model_index_type(type)));
}

static void say_scatter(struct line *line, struct scenario *scenario,
			const struct atomicq_scatter *s)
{
	SAY(line, " count=%" PRIu64, s->count);
	say_stride(line, "row", s->row);
	say_stride(line, "rows", s->rows);
	say_array(line, scenario, "target", s->target);
	say_image(line, &s->image);
	for (unsigned int axis = 0; axis < ATOMICQ_MAX_AXES; axis++)
		say_index(line, scenario, "index", s->index[axis], s->index_type[axis]);
	say_index(line, scenario, "source", s->source, s->source_type);
	say_stride(line, "source_rows", s->source_rows);
	for (unsigned int i = 0; i < aq_op_operands(s->op); i++) {
		if (s->operand[i].buffer)
			say_array(line, scenario, i ? "w" : "v", s->operand[i]);
		else
			say_value(line, s->constant[i]);
	}
	say_array(line, scenario, "old", s->old);
	say_array(line, scenario, "mask", s->mask);
	say_options(line, s->scope, s->order, s->bounds);
}

static void report_command(struct scenario *scenario, uint32_t number)
{
	const struct command *c = &scenario->commands[number];
	struct line line = { 0 };

	say_title(&line, c);
	switch (c->kind) {
	case COMMAND_ATOMIC:
		say_atomic(&line, scenario, &c->atomic);
		break;
	case COMMAND_SCATTER:
		say_scatter(&line, scenario, &c->scatter);
		break;
	case COMMAND_COPY:
		say_array(&line, scenario, "to", region_array(c->copy.to));
		say_array(&line, scenario, "from", region_array(c->copy.from));
		SAY(&line, " size=%" PRIu64, c->copy.to.size);
		break;
	case COMMAND_FILL:
		say_array(&line, scenario, "to", region_array(c->fill.to));
		SAY(&line, " size=%" PRIu64 " %s", c->fill.to.size,
		    atomicq_name(ATOMICQ_NAMES_TYPE, c->fill.type));
		say_value(&line, c->fill.value);
		break;
	}
	test_log("  %" PRIu32 ": %s", number, line.text);
}

void report_commands(struct scenario *scenario, uint32_t last)
{
	uint32_t first = last < MAX_COMMANDS_SHOWN ? 0 : last + 1 - MAX_COMMANDS_SHOWN;

	test_log("  ATOMICQ_TEST_SEED=%#" PRIx64 ", %" PRIu32 " commands, strategies: %s",
		 scenario->seed, scenario->nr_commands, scenario->strategies);
	for (uint32_t i = first; i <= last && i < scenario->nr_commands; i++)
		report_command(scenario, i);
}

static struct strategy_total *total_of(struct scenario *scenario)
{
	struct strategy_total *total;

	for (total = scenario->totals; total < scenario->totals + scenario->nr_totals; total++) {
		if (!strcmp(total->strategies, scenario->strategies))
			return total;
	}
	/* Mixed jobs have more combinations than anyone would read: the last takes the rest. */
	if (scenario->nr_totals == SCENARIO_MAX_TOTALS) {
		strcpy(total[-1].strategies, "(others) ");
		return total - 1;
	}
	scenario->nr_totals++;
	memcpy(total->strategies, scenario->strategies, sizeof(total->strategies));
	return total;
}

void report_job(struct scenario *scenario)
{
	total_of(scenario)->jobs++;
}

void report_failure(struct scenario *scenario, uint32_t command, const char *what)
{
	static unsigned int shown;
	struct strategy_total *total = total_of(scenario);
	struct line title = { .text = " " };

	scenario->failures++;
	if (command < scenario->nr_commands)
		say_title(&title, &scenario->commands[command]);
	if (!strstr(total->failed, title.text))
		append(total->failed, sizeof(total->failed), "%s", title.text);

	if (total->failures++ >= MAX_ALIKE_SHOWN || shown++ >= MAX_FAILURES_SHOWN)
		return;
	test_log("MISMATCH%s: %s", title.text, what);
	report_commands(scenario, command);
}

void report_totals(const struct scenario *scenario)
{
	for (unsigned int i = 0; i < scenario->nr_totals; i++) {
		const struct strategy_total *total = &scenario->totals[i];

		if (total->failures)
			test_log("%u of %u jobs failed with strategies %s:%s", total->failures,
				 total->jobs, total->strategies, total->failed);
	}
}

bool scenario_used(const struct scenario *scenario, const char *strategy)
{
	size_t length = strlen(strategy);

	for (const char *name = scenario->strategies; *name; name += strcspn(name, " ") + 1) {
		if (!strncmp(name, strategy, length) && name[length] == ' ')
			return true;
	}
	return false;
}

void scenario_fault(struct scenario *scenario, const char *format, ...)
{
	struct line line;
	va_list args;

	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	report_failure(scenario, scenario->nr_commands - 1, line.text);
}
