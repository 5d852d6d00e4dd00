// SPDX-License-Identifier: MIT
/* Times one op on one shape: in each of the library's modes, and by each plain peer. */
#include <stdio.h>

#include "tools/bench/bench.h"

/* What is only there to be compared with runs on fewer indices, if all would take longer. */
#define RIVAL_SECONDS 0.03
#define PROBE_FACTOR 8
#define PROBE_ELEMENTS (1 << 13)
/* Runs go on past --repeat until they have taken the first, and stop short after the second. */
#define LEAST_SECONDS 0.001
#define MOST_SECONDS 0.05

enum runner {
	LIBRARY,
	PLAIN,
	PACKED
};

struct entrant {
	enum runner runner;
	enum atomicq_mode mode;
	bool rival;

	uint64_t count; /* of the indices that it ran on */
	double rate; /* in G elements a second; 0 if there is no such peer */
	bool wrong;
	char strategy[STRATEGY_SIZE];
};

static double run(struct stage *stage, enum atomicq_op op, struct entrant *entrant)
{
	const struct shape *shape = &stage->pass.shape;
	const struct run run = {
		.work = { op, shape->type, entrant->mode, .row = shape->row },
		.index = &stage->index,
		.count = entrant->count,
		.rows = shape->rows,
	};

	stage_reset_table(stage, op);
	if (entrant->runner == LIBRARY)
		return measure_library(stage->site, &run, entrant->strategy);
	return measure_plain(stage->site, &run, entrant->runner == PACKED);
}

/* Settles on a count, and runs it once. */
static double warm_up(const struct bench *bench, struct stage *stage, enum atomicq_op op,
		      struct entrant *entrant)
{
	const double limit = stage->site->cuda ? RIVAL_SECONDS : bench->limit;
	const struct shape *shape = &stage->pass.shape;
	uint64_t share = 1;

	while (entrant->rival && shape->count / share / PROBE_FACTOR * shape->row >= PROBE_ELEMENTS)
		share *= PROBE_FACTOR;
	for (;; share /= PROBE_FACTOR) {
		double seconds;

		entrant->count = shape->count / share;
		seconds = run(stage, op, entrant);
		/* A first run may have paid for loading code, or for scratch. */
		if (share == 1 || seconds < 0 ||
		    (seconds * PROBE_FACTOR > limit &&
		     run(stage, op, entrant) * PROBE_FACTOR > limit))
			return seconds;
	}
}

static bool is_float_sum(const struct shape *shape, enum atomicq_op op)
{
	return op == ATOMICQ_OP_ADD && shape->type != ATOMICQ_I32;
}

/*
 * A sum that rounds at each add is held to a bound, which an untouched table may meet. So it runs
 * again on 1 and -1, which add exactly, and with fewer if an element has too many terms for that.
 */
static bool adds_signs(struct stage *stage, struct entrant entrant)
{
	const struct shape shape = stage->pass.shape;
	const double most = tally_exact_signs(shape.type);
	double zeros = shape.zeros;
	bool right;

	do {
		stage_load_operands(stage, OPERANDS_SIGNS, zeros);
		run(stage, ATOMICQ_OP_ADD, &entrant);
		right = stage_check(stage, entrant.mode, entrant.count);
		zeros = 1 - (1 - zeros) * most / 2 / (stage->most_terms + 1);
	} while (right && stage->most_terms > most);
	stage_load_operands(stage, shape.operands, shape.zeros);
	return right;
}

static struct entrant enter(const struct bench *bench, struct stage *stage, enum atomicq_op op,
			    struct entrant entrant)
{
	double seconds[MAX_REPEAT], start, total = 0;
	int runs = 0;

	if (warm_up(bench, stage, op, &entrant) < 0)
		return entrant;
	start = cli_now();
	do {
		seconds[runs] = run(stage, op, &entrant);
		total += seconds[runs++];
	} while (runs < bench->repeat ? !stage->site->cuda || total < MOST_SECONDS :
					runs < MAX_REPEAT && cli_now() - start < LEAST_SECONDS);
	entrant.rate =
		1e-9 * entrant.count * stage->pass.shape.row / bench_quantile(seconds, runs, 0.5);
	entrant.wrong = !stage_check(stage, entrant.mode, entrant.count);
	if (is_float_sum(&stage->pass.shape, op) && entrant.mode != ATOMICQ_MODE_EXACT)
		entrant.wrong |= !adds_signs(stage, entrant);
	return entrant;
}

/* Its rate is that of the fastest. It is wrong if any of them was. */
static struct entrant enter_peers(const struct bench *bench, struct stage *stage,
				  enum atomicq_op op)
{
	const struct shape shape = stage->pass.shape;
	struct entrant best = {};

	if (!measure_plain_name(stage->site))
		return best;
	/* No bound would hold a racy sum of the others. */
	if (shape.operands != OPERANDS_NORMAL)
		stage_load_operands(stage, OPERANDS_NORMAL, shape.zeros);
	for (enum runner runner = PLAIN; runner <= PACKED; runner++) {
		struct entrant peer = { runner, ATOMICQ_MODE_UNORDERED, .rival = true };
		bool wrong = best.wrong;

		peer = enter(bench, stage, op, peer);
		if (peer.rate > best.rate)
			best = peer;
		best.wrong = wrong || peer.wrong;
	}
	if (shape.operands != OPERANDS_NORMAL)
		stage_load_operands(stage, shape.operands, shape.zeros);
	return best;
}

static struct result name_result(const struct contest *contest, enum atomicq_mode mode)
{
	const struct goal *goal = mode == ATOMICQ_MODE_EXACT ? contest->exact : contest->unordered;
	const struct shape *shape = contest->shape;
	struct result result = { .unit = "G/s", .goal = goal };

	snprintf(result.work, sizeof(result.work), "%s.%s/%s",
		 atomicq_name(ATOMICQ_NAMES_OP, contest->op),
		 atomicq_name(ATOMICQ_NAMES_TYPE, shape->type),
		 atomicq_name(ATOMICQ_NAMES_MODE, mode));
	snprintf(result.variant, sizeof(result.variant), "%s", contest->name);
	snprintf(result.shape, sizeof(result.shape), "%s", contest->description);
	return result;
}

static bool wanted(const struct bench *bench, const struct result *result)
{
	return result->goal && bench_selects(bench->works, result->work) &&
	       bench_selects(bench->patterns, result->variant);
}

static void add_result(struct bench *bench, struct result *result, const struct shape *shape,
		       const struct entrant *ours, const struct entrant *peer)
{
	result->count = ours->count * shape->row;
	result->value = ours->rate;
	result->wrong |= ours->wrong || peer->wrong;
	result->target_value = result->goal->rate;
	memcpy(result->strategy, ours->strategy, sizeof(result->strategy));
	if (peer->rate) {
		result->peer = measure_plain_name(&bench->site);
		result->peer_count = peer->count * shape->row;
		result->peer_value = peer->rate;
		result->target_ratio = result->goal->ratio;
	}
	if (peer->wrong)
		cli_warn("%s on %s: the peer's result is wrong", result->work, result->variant);
	results_add(bench, result);
}

static void compare(struct result *result, struct entrant stricter)
{
	const char *mode = atomicq_name(ATOMICQ_NAMES_MODE, stricter.mode);

	if (stricter.wrong)
		cli_warn("%s on %s: the %s result is wrong", result->work, result->variant, mode);
	result->wrong |= stricter.wrong;
	if (stricter.rate > result->stricter_value) {
		result->stricter = mode;
		result->stricter_value = stricter.rate;
	}
}

void contest_run(struct bench *bench, struct stage *stage, const struct contest *contest)
{
	const enum atomicq_op op = contest->op;
	const bool rounds = is_float_sum(contest->shape, op);
	struct result racy = name_result(contest, ATOMICQ_MODE_UNORDERED);
	struct result rounded = name_result(contest, ATOMICQ_MODE_EXACT);
	const bool with_racy = wanted(bench, &racy);
	const bool with_exact = rounds && wanted(bench, &rounded);
	struct entrant unordered = { LIBRARY, ATOMICQ_MODE_UNORDERED };
	struct entrant ordered = { LIBRARY, ATOMICQ_MODE_ORDERED, .rival = true };
	struct entrant exact = { LIBRARY, ATOMICQ_MODE_EXACT, .rival = !with_exact }, peer;

	if (!with_racy && !with_exact)
		return;
	if (stage->pass.shape.seed != contest->shape->seed)
		stage_load(stage, contest->shape);
	peer = enter_peers(bench, stage, op);
	if (with_exact || (rounds && bench->site.gpu))
		exact = enter(bench, stage, op, exact);

	if (with_racy) {
		unordered = enter(bench, stage, op, unordered);
		/* On a CPU, unordered is ordered. */
		if (bench->site.gpu) {
			compare(&racy, enter(bench, stage, op, ordered));
			compare(&racy, exact);
		}
		add_result(bench, &racy, contest->shape, &unordered, &peer);
	}
	if (with_exact)
		add_result(bench, &rounded, contest->shape, &exact, &peer);
}
