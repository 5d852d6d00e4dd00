// SPDX-License-Identifier: GPL-2.0-only
#include "serial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "model.h"

/* One element, and all that happened to it. */
struct history {
	const struct atomicq_scatter *scatter;
	struct touch *touches;
	size_t count;
	struct atomicq_value first, last;
	struct atomicq_value *olds;
};

static struct atomicq_value step(const struct history *h, struct atomicq_value m, size_t i)
{
	return value_apply(h->scatter->op, h->scatter->type, m, h->touches[i].v, h->touches[i].w);
}

struct node {
	struct atomicq_value value;
	bool taken;
	int64_t balance;
	struct node *parent;
};

/* Open addressing; @size is a power of two, and more than will be used. */
static struct node *node_of(struct node *nodes, size_t size, struct atomicq_value value)
{
	struct rng hash = { value.lo ^ value.hi * 31 };
	size_t i = rng_next(&hash) % size;

	while (nodes[i].taken && !value_equal(nodes[i].value, value))
		i = (i + 1) % size;
	if (!nodes[i].taken)
		nodes[i] = (struct node){ value, true, 0, &nodes[i] };
	return &nodes[i];
}

static struct node *root_of(struct node *node)
{
	while (node->parent != node)
		node = node->parent = node->parent->parent;
	return node;
}

/*
 * Each op is an edge from its old value to what it made of that. A serial order is
 * a trail from the first value to the last that uses every edge once, and Euler
 * says when there is one: the edges hang together, and as many enter each value
 * as leave it.
 */
static bool olds_form_a_chain(const struct history *h)
{
	size_t size = 8;
	struct node *nodes, *start;
	bool good = true;

	while (size < 4 * h->count + 4)
		size *= 2;
	nodes = calloc(size, sizeof(*nodes));
	REQUIRE(nodes);

	start = node_of(nodes, size, h->first);
	start->balance++;
	node_of(nodes, size, h->last)->balance--;
	for (size_t i = 0; i < h->count; i++) {
		struct node *from = node_of(nodes, size, h->olds[i]);
		struct node *to = node_of(nodes, size, step(h, h->olds[i], i));

		from->balance--;
		to->balance++;
		root_of(from)->parent = root_of(to);
	}
	for (size_t i = 0; i < size; i++) {
		if (nodes[i].taken && (nodes[i].balance || root_of(&nodes[i]) != root_of(start)))
			good = false;
	}
	free(nodes);
	return good;
}

static bool some_order_fits(const struct history *h, struct atomicq_value m, unsigned int done)
{
	if (done == (1U << h->count) - 1)
		return value_equal(m, h->last);
	for (size_t i = 0; i < h->count; i++) {
		if (!(done & 1U << i) && some_order_fits(h, step(h, m, i), done | 1U << i))
			return true;
	}
	return false;
}

/* These forget what memory held, so any one of them may have come last. */
static bool overwrites(enum atomicq_op op)
{
	return op == ATOMICQ_OP_EXCHANGE || op == ATOMICQ_OP_POPCOUNT ||
	       op == ATOMICQ_OP_FIRSTBIT || op == ATOMICQ_OP_LASTBIT;
}

static bool some_op_came_last(const struct history *h)
{
	for (size_t i = 0; i < h->count; i++) {
		if (value_equal(step(h, h->first, i), h->last))
			return true;
	}
	return false;
}

static bool regroups(enum atomicq_op op, enum atomicq_type type)
{
	return aq_type_is_float(type) && (op == ATOMICQ_OP_ADD || op == ATOMICQ_OP_SUB ||
					  op == ATOMICQ_OP_MUL || op == ATOMICQ_OP_MAD);
}

/*
 * However n ops are grouped, no term passes through more than n roundings, so the
 * error is at most ((1 + u)^n - 1) times the sum, or the product, of the
 * magnitudes. The operands are such that nothing overflows or underflows.
 */
static bool within_rounding_bound(const struct history *h)
{
	const enum atomicq_type type = h->scatter->type;
	const enum atomicq_op op = h->scatter->op;
	/* The second term allows for this function's own roundings. */
	const long double u = ldexpl(1, -(int)float_format(type)->fraction_bits - 1) + 0x1p-62L;
	long double truth = float_to_double(type, h->first.lo), magnitude = fabsl(truth);

	for (size_t i = 0; i < h->count; i++) {
		long double v = float_to_double(type, touch_term(h->scatter, &h->touches[i]));

		if (op == ATOMICQ_OP_MUL) {
			truth *= v;
			magnitude = fabsl(truth);
		} else {
			truth += v;
			magnitude += fabsl(v);
		}
	}
	return fabsl(float_to_double(type, h->last.lo) - truth) <=
	       expm1l((long double)h->count * log1pl(u)) * magnitude;
}

bool serial_checks_any_length(enum atomicq_op op, enum atomicq_type type, bool olds)
{
	return olds || overwrites(op) || regroups(op, type);
}

/* What is wrong with @h, or NULL. */
static const char *objection(const struct history *h)
{
	const struct atomicq_scatter *s = h->scatter;

	if (s->old.buffer)
		return olds_form_a_chain(h) ? NULL : "the old values form no chain";
	if (overwrites(s->op))
		return some_op_came_last(h) ? NULL : "no op leaves that";
	if (regroups(s->op, s->type))
		return within_rounding_bound(h) ? NULL : "that is past the rounding bound";
	REQUIRE(h->count <= SERIAL_MAX_TRIED);
	return some_order_fits(h, h->first, 0) ? NULL : "no order leaves that";
}

/* The element at @in_model as the device left it, which the model then takes for its own. */
static struct atomicq_value adopt(const struct area *area, uint8_t *in_model, unsigned int width)
{
	memcpy(in_model, area->seen + (in_model - area->expected), width);
	return value_load(in_model, width);
}

static bool histories_fit(struct scenario *scenario, const struct atomicq_scatter *s)
{
	const struct area *target = scenario_area(scenario, s->target.buffer);
	const struct area *old = s->old.buffer ? scenario_area(scenario, s->old.buffer) : NULL;
	const unsigned int width = aq_type_size(s->type);
	struct history h = { .scatter = s };
	const char *wrong = NULL;
	size_t total;
	struct touch *touches = model_touches(scenario, s, &total);

	h.olds = malloc((total + 1) * sizeof(*h.olds));
	REQUIRE(h.olds);
	for (h.touches = touches; h.touches < touches + total && !wrong; h.touches += h.count) {
		uint64_t offset = h.touches->target - target->expected;

		h.count = touches_on_element(h.touches, touches + total - h.touches);
		h.first = value_load(target->before + offset, width);
		h.last = adopt(target, h.touches->target, width);
		for (size_t i = 0; old && i < h.count; i++)
			h.olds[i] = adopt(old, h.touches[i].old, width);
		wrong = objection(&h);
		if (wrong)
			scenario_fault(scenario,
				       "%zu ops took offset %" PRIu64 " from %#" PRIx64
				       " to %#" PRIx64 ": %s",
				       h.count, offset, h.first.lo, h.last.lo, wrong);
	}
	free(h.olds);
	free(touches);
	return !wrong;
}

void serial_check(struct scenario *scenario)
{
	REQUIRE(scenario->nr_commands == 1 && scenario->commands->kind == COMMAND_SCATTER);
	model_run(scenario, 1, NULL);
	scenario_run(scenario);
	if (histories_fit(scenario, &scenario->commands->scatter))
		scenario_compare(scenario);
}
