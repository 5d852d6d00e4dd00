// SPDX-License-Identifier: GPL-2.0-only
#include "mix.h"

#include "model.h"

#define POOL_SIZE 8

struct mixer {
	struct scenario *scenario;
	struct rng *rng;
	const struct mix *mix;
	bool anywhere; /* or else everything is in @place */
	enum place place;
	struct region pool[POOL_SIZE]; /* written by earlier commands; no two overlap */
	unsigned int pooled;
};

uint64_t mix_worst_case(const struct mix *mix)
{
	/* Strided b128 arrays, each delivered by a copy, all in one place. */
	return (450ULL << mix->size_bits) + (64 << 10);
}

void draw_op(struct rng *rng, enum atomicq_op *op, enum atomicq_type *type)
{
	static const enum atomicq_op common[] = { ATOMICQ_OP_ADD, ATOMICQ_OP_ADD, ATOMICQ_OP_MAD };

	do {
		*op = rng_one_in(rng, 3) ? RNG_PICK(rng, common) : rng_below(rng, AQ_NR_OPS);
		*type = rng_below(rng, AQ_NR_TYPES);
	} while (!aq_op_supports(*op, *type));
}

/* From 1 to 2^@bits, with each magnitude as likely, and often next to a power of two. */
static uint64_t draw_size(struct rng *rng, unsigned int bits)
{
	uint64_t power = 1ULL << rng_between(rng, 0, bits);

	if (rng_one_in(rng, 3) && power > 2)
		return rng_one_in(rng, 2) ? power - rng_below(rng, 2) : power / 2 + 1;
	return rng_between(rng, power / 2 + 1, power);
}

static void remember(struct mixer *m, struct region region)
{
	if (region.size < 32)
		return;
	for (unsigned int i = 0; i < m->pooled; i++) {
		if (m->pool[i].area == region.area && m->pool[i].offset == region.offset)
			return;
	}
	m->pool[m->pooled < POOL_SIZE ? m->pooled++ : rng_below(m->rng, POOL_SIZE)] = region;
}

static struct region fresh(struct mixer *m, uint64_t size)
{
	enum place place = m->anywhere ? rng_below(m->rng, NR_PLACES) : m->place;

	if (scenario_room(m->scenario, place) < size)
		place = PLACE_DEVICE;
	return scenario_alloc(m->scenario, place, size, 16);
}

static struct region recall(struct mixer *m)
{
	if (!m->pooled || rng_one_in(m->rng, 12))
		remember(m, fresh(m, 32 + draw_size(m->rng, m->mix->size_bits + 2)));
	return m->pool[rng_below(m->rng, m->pooled)];
}

/* Up to @most bytes of @region, both ends aligned to @width. The region has room for one. */
static struct region draw_part(struct rng *rng, struct region region, uint64_t most,
			       unsigned int width)
{
	uint64_t skip = -region.offset % width, slots = (region.size - skip) / width;
	uint64_t length = rng_between(rng, 1, most / width < slots ? most / width : slots);

	return region_part(region, skip + width * rng_below(rng, slots - length + 1),
			   length * width);
}

static enum atomicq_scope draw_scope(struct mixer *m, enum atomicq_type type)
{
	enum atomicq_scope scope = rng_one_in(m->rng, 4) ? rng_below(m->rng, 5) : 0;
	uint64_t features;

	if (scope != ATOMICQ_SCOPE_SYSTEM)
		return scope;
	/* Elsewhere it would send the job to another engine. */
	if (m->scenario->rig->engine != ATOMICQ_ENGINE_CPU &&
	    (m->anywhere || m->place != PLACE_DEVICE))
		return ATOMICQ_SCOPE_DEVICE;
	MUST(atomicq_device_query(m->scenario->rig->device, ATOMICQ_PARAM_FEATURES, &features));
	if (type == ATOMICQ_B128 && !(features & ATOMICQ_FEATURE_SYSTEM_B128))
		return ATOMICQ_SCOPE_DEVICE;
	return scope;
}

/* Makes @a an op on an image in @region, if one fits. */
static void try_image(struct mixer *m, struct atomicq_atomic *a, struct region region)
{
	const unsigned int width = aq_type_size(a->type);
	const enum atomicq_dim dim = rng_between(m->rng, ATOMICQ_DIM_1D, ATOMICQ_DIM_2DARRAYMSAA);
	struct atomicq_image image;
	uint64_t span = generate_image(m->rng, &image, dim, draw_size(m->rng, 6), width,
				       rng_one_in(m->rng, 2));

	if (a->offset + span > region.offset + region.size)
		return;
	a->image = image;
	for (unsigned int axis = 0; axis < model_axes(dim); axis++) {
		uint64_t coord = rng_below(m->rng, image.size[axis]);

		if (a->bounds == ATOMICQ_BOUNDS_DROP && rng_one_in(m->rng, 6))
			coord = generate_bad_index(m->rng, ATOMICQ_INDEX_I64, image.size[axis],
						   coord);
		a->coord[axis] = (int64_t)coord;
	}
}

static void mix_atomic(struct mixer *m)
{
	struct region region = recall(m), near = region;
	struct atomicq_atomic a = { .buffer = region.area->buffer };
	unsigned int width;

	draw_op(m->rng, &a.op, &a.type);
	width = aq_type_size(a.type);
	a.scope = draw_scope(m, a.type);
	a.order = rng_below(m->rng, 5);
	a.bounds = rng_below(m->rng, 2);
	/* Ops of different widths must often meet in one word. */
	if (rng_one_in(m->rng, 2))
		near.size = 32;
	a.offset = draw_part(m->rng, near, width, width).offset;
	for (unsigned int i = 0; i < aq_op_operands(a.op); i++)
		a.operand[i] = value_extreme(m->rng, a.type);
	if (a.op == ATOMICQ_OP_CMPSWAP && rng_one_in(m->rng, 2))
		a.operand[0] = value_load(region.area->before + a.offset, width);

	if (rng_one_in(m->rng, 4))
		try_image(m, &a, region);
	else if (a.bounds == ATOMICQ_BOUNDS_DROP && rng_one_in(m->rng, 16))
		a.offset += 1ULL << rng_between(m->rng, 32, 62);
	scenario_atomic(m->scenario, &a);
}

static void draw_shape(struct rng *rng, struct scatter_spec *spec, unsigned int size_bits)
{
	spec->row = rng_one_in(rng, 4) ? draw_size(rng, size_bits < 8 ? size_bits : 8) : 1;
	spec->count = rng_one_in(rng, 40) ? 0 : (draw_size(rng, size_bits) - 1) / spec->row + 1;
	spec->rows = (draw_size(rng, size_bits) - 1) / spec->row + 1;
	if (rng_one_in(rng, 5))
		spec->dim = rng_between(rng, ATOMICQ_DIM_1D, ATOMICQ_DIM_2DARRAYMSAA);
	spec->pattern = rng_below(rng, NR_PATTERNS);
	spec->index_type = draw_index_type(rng);
	spec->source = rng_one_in(rng, 4);
	spec->source_type = draw_index_type(rng);
	spec->source_rows = rng_one_in(rng, 16) ? ATOMICQ_ZERO :
						  (draw_size(rng, size_bits) - 1) / spec->row + 1;
	spec->weighted = rng_one_in(rng, 2);
	spec->bad = rng_one_in(rng, 3) ? draw_size(rng, 8) : 0;
	spec->masked = rng_one_in(rng, 4);
	spec->strided = rng_one_in(rng, 3);
	spec->aligned = rng_one_in(rng, 2);
}

void draw_scatter(struct rng *rng, struct scatter_spec *spec, unsigned int size_bits)
{
	draw_op(rng, &spec->op, &spec->type);
	draw_shape(rng, spec, size_bits);
	spec->mode = rng_below(rng, 2);
	spec->order = rng_below(rng, 5);
	spec->bounds = rng_below(rng, 2);
	spec->olds = rng_one_in(rng, 3) || (spec->op == ATOMICQ_OP_LOAD && !rng_one_in(rng, 8));
	spec->values = rng_one_in(rng, 2) ? VALUES_EXTREME : VALUES_MODERATE;
	spec->constant[0] = rng_one_in(rng, 5);
	spec->constant[1] = rng_one_in(rng, 5);
	if (aq_op_has_exact_mode(spec->op, spec->type) && rng_one_in(rng, 2)) {
		spec->mode = ATOMICQ_MODE_EXACT;
		spec->olds = false;
	}
}

static void mix_scatter(struct mixer *m)
{
	struct rng *rng = m->rng;
	struct scatter_spec spec = { .place = m->place, .anywhere = m->anywhere };
	struct generated made;

	draw_scatter(rng, &spec, m->mix->size_bits);
	if (spec.mode != ATOMICQ_MODE_EXACT)
		spec.scope = draw_scope(m, spec.type);
	if (rng_one_in(rng, 2)) {
		uint64_t rows;

		spec.target = recall(m);
		rows = spec.target.size / (spec.row * aq_type_size(spec.type));
		if (rows && rows < spec.rows)
			spec.rows = rows;
	}
	if (rng_one_in(rng, 3)) {
		struct region operand = recall(m);

		if (operand.area != spec.target.area || operand.offset != spec.target.offset)
			spec.operand = operand;
	}
	spec_make_deterministic(&spec, rng);

	made = generate_scatter(m->scenario, &spec);
	remember(m, made.target);
	remember(m, made.old);
}

static void mix_copy(struct mixer *m)
{
	struct region to = recall(m), from = recall(m);
	uint64_t size;

	if (to.area == from.area && to.offset == from.offset)
		from = fresh(m, to.size);
	size = rng_below(m->rng, (to.size < from.size ? to.size : from.size) + 1);
	scenario_copy(m->scenario, region_part(to, rng_below(m->rng, to.size - size + 1), size),
		      region_part(from, rng_below(m->rng, from.size - size + 1), size));
}

static void mix_fill(struct mixer *m)
{
	enum atomicq_type type = rng_below(m->rng, AQ_NR_TYPES);
	struct region to = recall(m);

	to = draw_part(m->rng, to, to.size, aq_type_size(type));
	scenario_fill(m->scenario, to, type, value_extreme(m->rng, type));
}

static bool has_room(const struct mixer *m)
{
	const struct area *local = &m->scenario->areas[PLACE_LOCAL];
	uint64_t used = 0;

	/* All places together, since the ring must stage them all. */
	for (enum place place = 0; place < NR_PLACES; place++)
		used += m->scenario->areas[place].used;
	return used + local->used + 2 * mix_worst_case(m->mix) <=
	       m->scenario->areas[PLACE_HOST].size;
}

void generate_mix(struct scenario *scenario, const struct mix *mix)
{
	struct mixer m = { .scenario = scenario, .rng = &scenario->rng, .mix = mix };
	struct area *local = &scenario->areas[PLACE_LOCAL];
	unsigned int commands = rng_between(m.rng, 1, mix->commands);

	m.anywhere = rng_one_in(m.rng, 2);
	m.place = rng_one_in(m.rng, 3) ? PLACE_HOST : PLACE_DEVICE;
	scenario->submit_flags = rng_one_in(m.rng, 2) ? ATOMICQ_SUBMIT_WAIT : 0;

	REQUIRE(has_room(&m));
	while (commands-- && has_room(&m)) {
		if (rng_below(m.rng, 100) < mix->atomics)
			mix_atomic(&m);
		else if (!rng_one_in(m.rng, 4))
			mix_scatter(&m);
		else if (rng_one_in(m.rng, 2))
			mix_copy(&m);
		else
			mix_fill(&m);
	}
	/* Local memory is gone once the job ends. */
	if (local->used)
		scenario_copy(scenario, scenario_alloc(scenario, PLACE_DEVICE, local->used, 1),
			      (struct region){ local, 0, local->used });
}
