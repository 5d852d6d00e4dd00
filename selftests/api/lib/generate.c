// SPDX-License-Identifier: GPL-2.0-only
#include "generate.h"

#include <stdlib.h>

#include "core/arrays.h"
#include "model.h"
#include "selftests/common/index_types.h"

struct generator {
	struct scenario *scenario;
	struct rng *rng;
	const struct scatter_spec *spec;
	unsigned int width;
	uint64_t row, rows;
	uint64_t v_rows; /* of the first operand */
	bool sourced;
	uint32_t *keys; /* the row or the texel that each index names */
	bool *matters; /* for VALUES_UNROUNDED: each index that has more than neutral operands */
	struct atomicq_scatter scatter;
};

/* An array being written: its real strides, and what the command will say. */
struct layout {
	uint64_t stride, step, size;
	struct atomicq_array array;
	struct region region;
};

static bool regroupable(const struct scatter_spec *spec)
{
	return aq_type_is_float(spec->type) && !spec->olds &&
	       (spec->op == ATOMICQ_OP_ADD || spec->op == ATOMICQ_OP_SUB ||
		spec->op == ATOMICQ_OP_MUL || spec->op == ATOMICQ_OP_MAD);
}

void spec_make_deterministic(struct scatter_spec *spec, struct rng *rng)
{
	if (spec->mode != ATOMICQ_MODE_UNORDERED || spec->op == ATOMICQ_OP_LOAD ||
	    (aq_op_commutes(spec->op, spec->type) && !spec->olds))
		return;
	if (spec->pattern >= PATTERN_DISTINCT)
		return;

	if (regroupable(spec)) {
		spec->values = VALUES_UNROUNDED;
		spec->constant[0] = false;
		spec->target = spec->operand = (struct region){ 0 };
	} else if (!spec->olds && !spec->source && !rng_one_in(rng, 4)) {
		spec->constant[0] = spec->constant[1] = true;
	} else {
		spec->pattern = PATTERN_DISTINCT;
	}
}

uint64_t generate_image(struct rng *rng, struct atomicq_image *image, enum atomicq_dim dim,
			uint64_t texels, unsigned int width, bool strided)
{
	const unsigned int axes = model_axes(dim), fastest = strided ? rng_below(rng, axes) : 0;
	uint64_t side = 1, stride = width, span = width;

	*image = (struct atomicq_image){ .dim = dim };
	while ((side + 1) * (side + 1) * (side + 1) * (side + 1) <= texels)
		side++;
	for (unsigned int axis = 0; axis + 1 < axes; axis++) {
		image->size[axis] = rng_between(rng, 1, side + 1);
		if (dim == ATOMICQ_DIM_CUBE)
			image->size[axis] = image->size[0];
		texels = (texels + image->size[axis] - 1) / image->size[axis];
	}
	image->size[axes - 1] = dim == ATOMICQ_DIM_CUBE ? (texels + 5) / 6 * 6 : texels;

	for (unsigned int n = 0; n < axes; n++) {
		unsigned int axis = (fastest + n) % axes;

		if (strided) {
			stride += rng_one_in(rng, 2) ? width : 0;
			image->stride[axis] = stride;
		}
		span += (image->size[axis] - 1) * stride;
		stride *= image->size[axis];
	}
	return span;
}

enum atomicq_index_type draw_index_type(struct rng *rng)
{
	return rng_one_in(rng, 2) ? rng_below(rng, ATOMICQ_INDEX_I64 + 1) :
				    RNG_PICK(rng, all_index_types);
}

static unsigned int index_width(enum atomicq_index_type type)
{
	return aq_type_size(model_index_type(type));
}

/* How many of @size rows the type can name. */
static uint64_t within_reach(enum atomicq_index_type index_type, uint64_t size)
{
	const enum atomicq_type type = model_index_type(index_type);
	const uint64_t last = aq_type_mask(type) >> aq_type_is_signed(type);

	return size > last ? last + 1 : size;
}

uint64_t generate_bad_index(struct rng *rng, enum atomicq_index_type type, uint64_t size,
			    uint64_t valid)
{
	const uint64_t top = 8 * index_width(type) - 1;

	if (top < 31) {
		const uint64_t first = within_reach(type, size), last = (2ULL << top) - 1;
		const uint64_t bad[] = { first, last, valid | 1ULL << top };
		const uint64_t index = RNG_PICK(rng, bad);

		return index >= first && index <= last ? index : valid;
	}
	switch (rng_below(rng, 5)) {
	case 0:
		return size;
	case 1:
		return size + rng_below(rng, 100);
	case 2:
		return -rng_between(rng, 1, size);
	case 3:
		return valid + (1ULL << (top - rng_below(rng, 3)));
	default:
		return valid + (1ULL << (top == 31 ? 31 : 32));
	}
}

static uint64_t coprime_with(struct rng *rng, uint64_t n)
{
	for (uint64_t candidate = rng_between(rng, 1, n);; candidate++) {
		uint64_t a = candidate, b = n;

		while (b) {
			uint64_t rest = a % b;

			a = b;
			b = rest;
		}
		if (a == 1)
			return candidate;
	}
}

static void draw_keys(struct generator *g)
{
	const bool all_rows = g->spec->dim || g->spec->pattern >= PATTERN_DISTINCT;
	const uint64_t rows = all_rows ? g->rows : within_reach(g->spec->index_type, g->rows);
	const uint64_t count = g->spec->count;
	const uint64_t hot = rng_one_in(g->rng, 3) ? rows - 1 : rng_below(g->rng, rows);
	const uint64_t spread = coprime_with(g->rng, rows);
	const unsigned int row_bits = 64 - __builtin_clzll(rows);

	g->keys = malloc((count + 1) * sizeof(*g->keys));
	REQUIRE(g->keys);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t key = rng_below(g->rng, rows);

		switch (g->spec->pattern) {
		case PATTERN_ONE:
			key = hot;
			break;
		case PATTERN_ZIPF:
			key = (key >> rng_below(g->rng, row_bits + 1)) * spread % rows;
			break;
		case PATTERN_SORTED:
			key = i * rows / count;
			break;
		case PATTERN_HALF_HOT:
			key = rng_one_in(g->rng, 2) ? hot : key;
			break;
		case PATTERN_LATE_HOT:
			key = i >= count - count / 4 ? hot : key;
			break;
		case PATTERN_PADDED:
			key = i >= count - count / 8 ? hot : key;
			break;
		case PATTERN_DISTINCT:
			key = (hot + i * spread) % rows;
			break;
		case PATTERN_IDENTITY:
			key = i;
			break;
		default:
			break;
		}
		g->keys[i] = key;
	}
}

/* @may_repeat allows strides of 0. */
static struct layout lay_out(struct generator *g, uint64_t rows, uint64_t row, unsigned int width,
			     bool may_repeat)
{
	struct layout l = { .stride = row * width, .step = width };

	switch (g->spec->strided ? rng_below(g->rng, may_repeat ? 7 : 5) : 0) {
	case 0:
		break;
	case 1:
		l.stride += width * rng_between(g->rng, 1, 2);
		break;
	case 2:
		l.step = 2 * width;
		l.stride = row * l.step;
		break;
	case 3:
		/* Transposed. */
		l.stride = width;
		l.step = (rows + 1) * width;
		break;
	case 4:
		l.array.stride = l.stride;
		break;
	case 5:
		l.stride = 0;
		break;
	default:
		l.step = 0;
		l.stride = width;
		break;
	}
	if (l.stride != row * width || l.step != width) {
		l.array.stride = l.stride ? l.stride : ATOMICQ_ZERO;
		if (row > 1)
			l.array.step = l.step ? l.step : ATOMICQ_ZERO;
	}
	l.size = rows ? (rows - 1) * l.stride + (row - 1) * l.step + width : 0;
	return l;
}

static uint8_t *element(const struct layout *l, uint64_t i, uint64_t j)
{
	return region_before(l->region) + i * l->stride + j * l->step;
}

static struct region allocate(struct generator *g, uint64_t size, unsigned int width,
			      bool may_be_local)
{
	enum place place = g->spec->place;

	if (g->spec->anywhere)
		place = rng_below(g->rng, may_be_local ? NR_PLACES : PLACE_LOCAL);
	if (place == PLACE_LOCAL && (!may_be_local || scenario_room(g->scenario, place) < size))
		place = PLACE_DEVICE;
	return scenario_alloc(g->scenario, place, size, g->spec->aligned ? 256 : width);
}

static struct atomicq_array array_at(const struct layout *l, struct region region)
{
	struct atomicq_array array = l->array;

	array.buffer = region.area->buffer;
	array.offset = region.offset;
	return array;
}

/* Where the scatter will find what has been written to @l: there, or at the end of a copy. */
static struct region deliver(struct generator *g, const struct layout *l, unsigned int width)
{
	struct region to;

	if (g->spec->anywhere ? !rng_one_in(g->rng, 4) : g->spec->place != PLACE_LOCAL)
		return l->region;
	to = allocate(g, l->size, width, true);
	scenario_copy(g->scenario, to, l->region);
	return to;
}

static bool holds(struct region region, uint64_t size, unsigned int width)
{
	return region.area && region.size >= size && region.offset % width == 0;
}

static struct atomicq_value draw(struct generator *g, bool operand)
{
	const struct scatter_spec *spec = g->spec;

	if (spec->values == VALUES_EXTREME)
		return value_extreme(g->rng, spec->type);
	if (spec->values == VALUES_UNROUNDED)
		return number(spec->type, (double)rng_between(g->rng, 1, 7));
	/* These count down, so they need something to count from. */
	if (!operand && (spec->op == ATOMICQ_OP_SUB_COND || spec->op == ATOMICQ_OP_SUB_SAT))
		return value_moderate(g->rng, ATOMICQ_OP_ADD, spec->type);
	return value_moderate(g->rng, spec->op, spec->type);
}

static struct region make_target(struct generator *g)
{
	const struct scatter_spec *spec = g->spec;
	struct atomicq_image *image = &g->scatter.image;
	struct layout l = { 0 };
	struct region region = spec->target;

	if (spec->dim) {
		l.size = generate_image(g->rng, image, spec->dim, g->rows, g->width, spec->strided);
		g->rows = 1;
		for (unsigned int axis = 0; axis < model_axes(spec->dim); axis++)
			g->rows *= image->size[axis];
	} else {
		l = lay_out(g, g->rows, g->row, g->width, false);
		g->scatter.rows = g->rows;
	}
	if (!holds(region, l.size, g->width)) {
		l.region = allocate(g, l.size, g->width, false);
		for (uint64_t at = 0; at < l.size; at += g->width)
			value_store(region_before(l.region) + at, draw(g, false), g->width);
		region = deliver(g, &l, g->width);
	}
	g->scatter.target = array_at(&l, region);
	return region;
}

static enum atomicq_index_type type_for_axis(struct generator *g, unsigned int axis, uint64_t size)
{
	const struct scatter_spec *spec = g->spec;
	enum atomicq_index_type type = axis ? draw_index_type(g->rng) : spec->index_type;

	if ((spec->dim || spec->pattern >= PATTERN_DISTINCT) && within_reach(type, size) < size)
		return ATOMICQ_INDEX_I32;
	return type;
}

/* Takes one axis off each key. */
static void make_index(struct generator *g, unsigned int axis, uint64_t below, uint64_t size)
{
	const struct scatter_spec *spec = g->spec;
	const enum atomicq_index_type type = type_for_axis(g, axis, size);
	const unsigned int width = index_width(type);
	struct layout l = lay_out(g, spec->count, 1, width, spec->mode != ATOMICQ_MODE_UNORDERED);

	l.region = allocate(g, l.size, width, false);
	for (uint64_t i = 0; i < spec->count; i++) {
		uint64_t index = spec->dim ? g->keys[i] / below % size : g->keys[i];

		if (spec->bad && rng_one_in(g->rng, spec->bad * model_axes(spec->dim)))
			index = generate_bad_index(g->rng, type, size, index);
		value_store(element(&l, i, 0), bits(index), width);
	}
	g->scatter.index[axis] = array_at(&l, deliver(g, &l, width));
	g->scatter.index_type[axis] = type;
}

static void make_indices(struct generator *g)
{
	const struct atomicq_image *image = &g->scatter.image;
	uint64_t below = 1;

	if (!image->dim) {
		if (g->spec->pattern != PATTERN_IDENTITY)
			make_index(g, 0, 1, g->rows);
		return;
	}
	for (unsigned int axis = 0; axis < model_axes(image->dim); axis++) {
		make_index(g, axis, below, image->size[axis]);
		below *= image->size[axis];
	}
}

/*
 * Gives each row only so many operands that matter, spread over its indices: their
 * magnitudes then add, or multiply, to something that the type holds exactly.
 */
static void choose_what_matters(struct generator *g)
{
	const struct scatter_spec *spec = g->spec;
	const unsigned int precision = float_format(spec->type)->fraction_bits + 1;
	const uint64_t largest = spec->op == ATOMICQ_OP_MAD ? 6 : 3;
	const uint64_t most = spec->op == ATOMICQ_OP_MUL ? 10 : ((1ULL << precision) - 8) / largest;
	uint32_t *hits = calloc(2 * g->rows, sizeof(*hits)), *met = hits + g->rows;

	g->matters = malloc(spec->count + 1);
	REQUIRE(hits && g->matters);
	for (uint64_t i = 0; i < spec->count; i++)
		hits[g->keys[i]]++;
	for (uint64_t i = 0; i < spec->count; i++) {
		uint32_t key = g->keys[i];

		g->matters[i] = ++met[key] % ((hits[key] + most - 1) / most) == 0;
	}
	free(hits);
}

/* Of a gathered operand, the odd rows are those that matter. */
static void write_unrounded(struct generator *g, const struct layout *l)
{
	const struct scatter_spec *spec = g->spec;
	const bool mul = spec->op == ATOMICQ_OP_MUL;
	const double matter[2][4] = { { 1, 2, 3, -1 }, { 2, -2, 0.5, -0.5 } };
	const double neutral[2][2] = { { 0.0, -0.0 }, { 1, -1 } };

	for (uint64_t i = 0; i < g->v_rows; i++) {
		bool matters = g->sourced ? i % 2 : g->matters[i];

		for (uint64_t j = 0; j < g->row; j++) {
			double n = matters ? RNG_PICK(g->rng, matter[mul]) :
					     RNG_PICK(g->rng, neutral[mul]);

			value_store(element(l, i, j), number(spec->type, n), g->width);
		}
	}
}

static void make_source(struct generator *g)
{
	const struct scatter_spec *spec = g->spec;
	const enum atomicq_index_type type = spec->source_type;
	struct layout l = lay_out(g, spec->count, 1, index_width(type), !g->matters);
	uint64_t reach;

	g->v_rows = spec->source_rows ?: aq_min(g->rows, spec->count) + 1;
	g->scatter.source_rows = g->v_rows;
	if (g->v_rows == ATOMICQ_ZERO)
		g->v_rows = 0;
	reach = within_reach(type, g->v_rows);

	l.region = allocate(g, l.size, index_width(type), false);
	for (uint64_t i = 0; i < spec->count; i++) {
		uint64_t row = rng_below(g->rng, reach ?: 1);

		if (g->matters)
			row = g->matters[i] && (row | 1) < reach ? row | 1 : row & ~1ULL;
		if (spec->bad && reach && rng_one_in(g->rng, spec->bad))
			row = generate_bad_index(g->rng, type, g->v_rows, row);
		value_store(element(&l, i, 0), bits(row), index_width(type));
	}
	g->scatter.source = array_at(&l, deliver(g, &l, index_width(type)));
	g->scatter.source_type = type;
}

static struct atomicq_value draw_operand(struct generator *g, unsigned int n)
{
	static const double weights[] = { 1, -1, 2, -2 };

	if (n && g->matters)
		return number(g->spec->type, RNG_PICK(g->rng, weights));
	return draw(g, true);
}

static struct layout lay_out_operand(struct generator *g, unsigned int n)
{
	struct layout l;

	if (!n || !g->spec->weighted)
		return lay_out(g, n ? g->spec->count : g->v_rows, g->row, g->width, !g->matters);
	l = lay_out(g, g->spec->count, 1, g->width, !g->matters);
	l.array.stride = l.stride ?: ATOMICQ_ZERO;
	l.array.step = ATOMICQ_ZERO;
	return l;
}

static void make_operand(struct generator *g, unsigned int n)
{
	const struct scatter_spec *spec = g->spec;
	const bool unrounded = !n && g->matters;
	struct layout l;

	if (spec->constant[n]) {
		g->scatter.constant[n] = draw_operand(g, n);
		return;
	}
	l = lay_out_operand(g, n);
	if (holds(spec->operand, l.size, g->width)) {
		g->scatter.operand[n] = array_at(&l, spec->operand);
		return;
	}
	l.region = allocate(g, l.size, g->width, false);
	if (unrounded)
		write_unrounded(g, &l);
	for (uint64_t at = 0; !unrounded && at < l.size; at += g->width)
		value_store(region_before(l.region) + at, draw_operand(g, n), g->width);
	g->scatter.operand[n] = array_at(&l, deliver(g, &l, g->width));
}

static void make_mask(struct generator *g)
{
	struct layout l = lay_out(g, g->spec->count, 1, 1, true);
	const unsigned int off = rng_between(g->rng, 1, 7);

	l.region = allocate(g, l.size, 1, false);
	for (uint64_t i = 0; i < g->spec->count; i++)
		*element(&l, i, 0) = rng_below(g->rng, 8) < off ? 0 : 1 << rng_below(g->rng, 8);
	g->scatter.mask = array_at(&l, deliver(g, &l, 1));
}

static struct region make_olds(struct generator *g)
{
	struct layout l = lay_out(g, g->spec->count, g->row, g->width, false);
	struct region region = allocate(g, l.size, g->width, true);

	g->scatter.old = array_at(&l, region);
	return region;
}

struct generated generate_scatter(struct scenario *scenario, const struct scatter_spec *spec)
{
	struct generated made = { 0 };
	struct generator g = {
		.scenario = scenario,
		.rng = &scenario->rng,
		.spec = spec,
		.width = aq_type_size(spec->type),
		.row = spec->row && !spec->dim ? spec->row : 1,
		.rows = spec->rows ? spec->rows : 1,
		.sourced = spec->source && aq_op_operands(spec->op) && !spec->constant[0],
		.scatter = { spec->op, spec->type, spec->mode, spec->scope, spec->order,
			     spec->bounds, spec->count, spec->dim ? 0 : spec->row },
	};

	if (spec->pattern >= PATTERN_DISTINCT && g.rows < spec->count)
		g.rows = spec->count;
	/* With no index array, the only bad indices are those past the last row. */
	if (spec->pattern == PATTERN_IDENTITY && spec->bad && !spec->dim &&
	    spec->values != VALUES_UNROUNDED)
		g.rows = spec->count - spec->count / (spec->bad + 1) + !spec->count;

	made.target = make_target(&g);
	draw_keys(&g);
	make_indices(&g);
	if (spec->values == VALUES_UNROUNDED)
		choose_what_matters(&g);
	g.v_rows = spec->count;
	if (g.sourced)
		make_source(&g);
	for (unsigned int n = 0; n < aq_op_operands(spec->op); n++)
		make_operand(&g, n);
	if (spec->masked)
		make_mask(&g);
	if (spec->olds)
		made.old = make_olds(&g);
	scenario_scatter(scenario, &g.scatter);
	free(g.keys);
	free(g.matters);
	return made;
}
