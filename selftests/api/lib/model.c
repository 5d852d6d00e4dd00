// SPDX-License-Identifier: GPL-2.0-only
#include "model.h"

#include <errno.h>
#include <stdlib.h>

#include "sum.h"

struct model {
	struct scenario *scenario;
	struct watch *watch;
	uint32_t command;
};

/* An array with its defaults filled in. */
struct view {
	uint8_t *base; /* NULL: absent */
	uint64_t stride, step;
};

unsigned int model_axes(enum atomicq_dim dim)
{
	static const unsigned int axes[] = {
		[ATOMICQ_DIM_NONE] = 1, [ATOMICQ_DIM_1D] = 1,	   [ATOMICQ_DIM_1DARRAY] = 2,
		[ATOMICQ_DIM_2D] = 2,	[ATOMICQ_DIM_2DARRAY] = 3, [ATOMICQ_DIM_3D] = 3,
		[ATOMICQ_DIM_CUBE] = 3, [ATOMICQ_DIM_2DMSAA] = 3,  [ATOMICQ_DIM_2DARRAYMSAA] = 4,
	};

	return axes[dim];
}

static uint64_t or_default(uint64_t given, uint64_t fallback)
{
	if (given == ATOMICQ_ZERO)
		return 0;
	return given ? given : fallback;
}

static struct view view_of(struct scenario *scenario, const struct atomicq_array *array,
			   uint64_t row, unsigned int width)
{
	struct view view = { 0 };

	if (array->buffer) {
		view.base = scenario_area(scenario, array->buffer)->expected + array->offset;
		view.step = or_default(array->step, width);
		view.stride = or_default(array->stride, row * (view.step ?: width));
	}
	return view;
}

static uint8_t *element_of(const struct view *view, uint64_t i, uint64_t j)
{
	return view->base ? view->base + i * view->stride + j * view->step : NULL;
}

static struct atomicq_value narrowed(struct atomicq_value value, unsigned int width)
{
	return value_load(&value, width);
}

enum atomicq_type model_index_type(enum atomicq_index_type type)
{
	static const enum atomicq_type types[] = {
		[ATOMICQ_INDEX_U8] = ATOMICQ_U8,   [ATOMICQ_INDEX_I8] = ATOMICQ_I8,
		[ATOMICQ_INDEX_U16] = ATOMICQ_U16, [ATOMICQ_INDEX_I16] = ATOMICQ_I16,
		[ATOMICQ_INDEX_U32] = ATOMICQ_U32, [ATOMICQ_INDEX_I32] = ATOMICQ_I32,
		[ATOMICQ_INDEX_U64] = ATOMICQ_U64, [ATOMICQ_INDEX_I64] = ATOMICQ_I64,
	};

	return types[type];
}

static unsigned int index_width(enum atomicq_index_type type)
{
	return aq_type_size(model_index_type(type));
}

/* A negative index comes out past any size. */
static uint64_t index_at(const uint8_t *element, enum atomicq_index_type index_type)
{
	const enum atomicq_type type = model_index_type(index_type);
	uint64_t raw = value_load(element, aq_type_size(type)).lo;

	return aq_type_is_signed(type) && raw & aq_type_sign(type) ? UINT64_MAX : raw;
}

static uint8_t *texel(uint8_t *base, const struct atomicq_image *image, const uint64_t *coord,
		      unsigned int width)
{
	uint64_t tight = width;

	for (unsigned int axis = 0; axis < model_axes(image->dim); axis++) {
		uint64_t stride = or_default(image->stride[axis], tight);

		if (coord[axis] >= image->size[axis])
			return NULL;
		base += coord[axis] * stride;
		tight = stride * image->size[axis];
	}
	return base;
}

/* The rows that @array has: those @given, or else as many as fit in its buffer. */
static uint64_t rows_of(struct scenario *scenario, const struct atomicq_array *array,
			uint64_t given, uint64_t row, unsigned int width)
{
	const struct view view = view_of(scenario, array, row, width);
	const uint64_t size = scenario_area(scenario, array->buffer)->size;
	uint64_t end = array->offset + (row - 1) * view.step + width;
	uint64_t rows = 0;

	if (given)
		return or_default(given, 0);
	if (!view.stride)
		return end <= size;
	for (; end <= size; end += view.stride)
		rows++;
	return rows;
}

typedef void visit_fn(void *context, const struct touch *touch, bool starts_row);

/* Calls @visit for each element of each index that the mask lets through. */
static void walk(struct scenario *scenario, const struct atomicq_scatter *s, visit_fn *visit,
		 void *context)
{
	const unsigned int width = aq_type_size(s->type), axes = model_axes(s->image.dim);
	const uint64_t row = s->row ? s->row : 1;
	const struct view target = view_of(scenario, &s->target, row, width);
	const struct view v = view_of(scenario, &s->operand[0], row, width);
	const struct view w = view_of(scenario, &s->operand[1], row, width);
	const struct view old = view_of(scenario, &s->old, row, width);
	const struct view mask = view_of(scenario, &s->mask, 1, 1);
	const struct view source = view_of(scenario, &s->source, 1, index_width(s->source_type));
	const uint64_t rows = s->image.dim ? 0 : rows_of(scenario, &s->target, s->rows, row, width);
	const uint64_t v_rows =
		source.base ? rows_of(scenario, &s->operand[0], s->source_rows, row, width) :
			      s->count;
	struct view index[ATOMICQ_MAX_AXES];
	struct touch touch = {
		.v = narrowed(s->constant[0], width),
		.w = narrowed(s->constant[1], width),
	};

	for (unsigned int axis = 0; axis < axes; axis++)
		index[axis] =
			view_of(scenario, &s->index[axis], 1, index_width(s->index_type[axis]));

	for (uint64_t i = 0; i < s->count; i++) {
		uint64_t coord[ATOMICQ_MAX_AXES] = { i }, v_row = i;

		if (mask.base && !*element_of(&mask, i, 0))
			continue;
		for (unsigned int axis = 0; axis < axes && index[axis].base; axis++)
			coord[axis] = index_at(element_of(&index[axis], i, 0), s->index_type[axis]);
		if (source.base)
			v_row = index_at(element_of(&source, i, 0), s->source_type);

		touch.position = i;
		for (uint64_t j = 0; j < row; j++) {
			if (v_row >= v_rows)
				touch.target = NULL;
			else if (s->image.dim)
				touch.target = texel(target.base, &s->image, coord, width);
			else
				touch.target = coord[0] < rows ? element_of(&target, coord[0], j) :
								 NULL;
			touch.old = element_of(&old, i, j);
			if (v.base && touch.target)
				touch.v = value_load(element_of(&v, v_row, j), width);
			if (w.base)
				touch.w = value_load(element_of(&w, i, j), width);
			visit(context, &touch, j == 0);
		}
	}
}

struct collection {
	struct touch *touches;
	size_t count;
};

static void collect(void *context, const struct touch *touch, bool starts_row)
{
	struct collection *collection = context;

	if (touch->target)
		collection->touches[collection->count++] = *touch;
}

static int by_target_then_position(const void *left, const void *right)
{
	const struct touch *a = left, *b = right;

	if (a->target != b->target)
		return a->target < b->target ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

struct touch *model_touches(struct scenario *scenario, const struct atomicq_scatter *scatter,
			    size_t *count)
{
	size_t most = scatter->count * (scatter->row ? scatter->row : 1);
	struct collection all = { .touches = malloc((most + 1) * sizeof(struct touch)) };

	REQUIRE(all.touches);
	walk(scenario, scatter, collect, &all);
	qsort(all.touches, all.count, sizeof(struct touch), by_target_then_position);
	*count = all.count;
	return all.touches;
}

size_t touches_on_element(const struct touch *first, size_t count)
{
	size_t n = 1;

	while (n < count && first[n].target == first->target)
		n++;
	return n;
}

uint64_t touch_term(const struct atomicq_scatter *scatter, const struct touch *touch)
{
	if (scatter->op == ATOMICQ_OP_MAD)
		return value_apply(ATOMICQ_OP_MUL, scatter->type, touch->v, touch->w, bits(0)).lo;
	return touch->v.lo ^ (scatter->op == ATOMICQ_OP_SUB ? aq_type_sign(scatter->type) : 0);
}

static void note(struct model *model, const uint8_t *start, uint64_t size, const char *role,
		 uint64_t position)
{
	struct watch *watch = model->watch;

	if (!watch || (uintptr_t)watch->byte - (uintptr_t)start >= size)
		return;
	watch->touches++;
	watch->command = model->command;
	watch->position = position;
	watch->role = role;
	watch->element = size <= 16 && !(size & (size - 1)) ? start : watch->byte;
	watch->width = watch->element == start && size <= 16 ? size : 1;
}

static void out_of_range(struct model *model, enum atomicq_bounds bounds, uint64_t position)
{
	struct atomicq_status *status = &model->scenario->expected.status;

	if (bounds == ATOMICQ_BOUNDS_DROP) {
		status->dropped++;
	} else if (!status->skipped++) {
		status->error = -ERANGE;
		status->first_command = model->command;
		status->first_position = position;
	}
}

static void scatter_one(void *context, const struct touch *touch, bool starts_row)
{
	struct model *model = context;
	const struct atomicq_scatter *s = &model->scenario->commands[model->command].scatter;
	const unsigned int width = aq_type_size(s->type);
	struct atomicq_value m = { 0 };

	if (touch->target) {
		m = value_load(touch->target, width);
		if (s->mode != ATOMICQ_MODE_EXACT)
			value_store(touch->target,
				    value_apply(s->op, s->type, m, touch->v, touch->w), width);
		note(model, touch->target, width, "target", touch->position);
	} else if (starts_row) {
		out_of_range(model, s->bounds, touch->position);
	}
	if (touch->old) {
		value_store(touch->old, m, width);
		note(model, touch->old, width, "old value", touch->position);
	}
}

static void sum_exactly(struct scenario *scenario, const struct atomicq_scatter *s)
{
	const unsigned int width = aq_type_size(s->type);
	size_t count, n;
	struct touch *touches = model_touches(scenario, s, &count);

	for (size_t first = 0; first < count; first += n) {
		struct sum sum;

		n = touches_on_element(&touches[first], count - first);
		sum_start(&sum, s->type);
		sum_add(&sum, value_load(touches[first].target, width).lo);
		for (size_t i = first; i < first + n; i++)
			sum_add(&sum, touch_term(s, &touches[i]));
		value_store(touches[first].target, bits(sum_round(&sum)), width);
	}
	free(touches);
}

static void run_atomic(struct model *model, const struct atomicq_atomic *a)
{
	const unsigned int width = aq_type_size(a->type);
	struct area *area = scenario_area(model->scenario, a->buffer);
	struct atomicq_value *old = &model->scenario->expected.olds[model->command];
	uint8_t *target = NULL;

	if (a->image.dim)
		target = texel(area->expected + a->offset, &a->image, (const uint64_t *)a->coord,
			       width);
	else if (a->offset < area->size && area->size - a->offset >= width)
		target = area->expected + a->offset;

	*old = bits(0);
	if (!target) {
		out_of_range(model, a->bounds, 0);
		return;
	}
	*old = value_load(target, width);
	value_store(target,
		    value_apply(a->op, a->type, *old, narrowed(a->operand[0], width),
				narrowed(a->operand[1], width)),
		    width);
	note(model, target, width, "element", 0);
}

static uint8_t *expected_at(struct region region)
{
	return region.area->expected + region.offset;
}

static void run_command(struct model *model, const struct command *c)
{
	switch (c->kind) {
	case COMMAND_ATOMIC:
		run_atomic(model, &c->atomic);
		break;
	case COMMAND_SCATTER:
		walk(model->scenario, &c->scatter, scatter_one, model);
		if (c->scatter.mode == ATOMICQ_MODE_EXACT)
			sum_exactly(model->scenario, &c->scatter);
		break;
	case COMMAND_COPY:
		memcpy(expected_at(c->copy.to), expected_at(c->copy.from), c->copy.to.size);
		note(model, expected_at(c->copy.to), c->copy.to.size, "destination", 0);
		break;
	case COMMAND_FILL:
		for (uint64_t at = 0; at < c->fill.to.size; at += aq_type_size(c->fill.type))
			value_store(expected_at(c->fill.to) + at, c->fill.value,
				    aq_type_size(c->fill.type));
		note(model, expected_at(c->fill.to), c->fill.to.size, "destination", 0);
		break;
	}
}

void model_run(struct scenario *scenario, uint32_t nr_commands, struct watch *watch)
{
	struct model model = { .scenario = scenario, .watch = watch };

	for (struct area *area = scenario->areas; area < scenario->areas + scenario->nr_areas;
	     area++) {
		if (!area->used)
			continue;
		if (area->place == PLACE_LOCAL)
			memset(area->expected, 0, area->used);
		else
			memcpy(area->expected, area->before, area->used);
	}
	scenario->expected.status = (struct atomicq_status){ 0 };
	for (; model.command < nr_commands; model.command++)
		run_command(&model, &scenario->commands[model.command]);
}
