// SPDX-License-Identifier: GPL-2.0-only
#include "random_jobs.h"

#include "selftests/api/lib/model.h"

/* The range starts with indices, which no command writes. The second wrap starts among them. */
#define NR_INDICES 64
#define DATA (NR_INDICES * sizeof(uint32_t))
#define SECOND_WRAP 48

static struct region pick_part(struct rng *rng, struct region range, uint64_t size,
			       unsigned int alignment)
{
	uint64_t offset = rng_between(rng, DATA, range.size - size) / alignment * alignment;

	return region_part(range, offset, size);
}

static struct atomicq_value pick_value(struct rng *rng, enum atomicq_type type)
{
	struct atomicq_value value = {};

	rng_fill(rng, &value, aq_type_size(type));
	return value;
}

static void add_single(struct scenario *scenario, struct rng *rng, struct region range)
{
	struct atomicq_atomic atomic = { .buffer = range.area->buffer };
	unsigned int width;

	do {
		atomic.op = rng_below(rng, AQ_NR_OPS);
		atomic.type = rng_below(rng, AQ_NR_TYPES);
	} while (!aq_op_supports(atomic.op, atomic.type));

	width = aq_type_size(atomic.type);
	atomic.offset = pick_part(rng, range, width, width).offset;
	/* However large the range, some must meet. */
	if (rng_one_in(rng, 8))
		atomic.offset = DATA + atomic.offset % 32;
	for (unsigned int n = 0; n < aq_op_operands(atomic.op); n++)
		atomic.operand[n] = pick_value(rng, atomic.type);
	scenario_atomic(scenario, &atomic);
}

static void add_fill(struct scenario *scenario, struct rng *rng, struct region range)
{
	const unsigned int type = rng_below(rng, AQ_NR_TYPES), width = aq_type_size(type);
	const struct region to = pick_part(rng, range, rng_below(rng, 20) * width, width);

	scenario_fill(scenario, to, type, pick_value(rng, type));
}

static void add_copy(struct scenario *scenario, struct rng *rng, struct region range)
{
	const uint64_t size = rng_below(rng, 100);
	struct region to, from;

	do {
		to = pick_part(rng, range, size, 1);
		from = pick_part(rng, range, size, 1);
	} while (to.offset < from.offset + size && from.offset < to.offset + size);
	scenario_copy(scenario, to, from);
}

/* Some indices are past a table of under NR_INDICES rows. */
static void add_scatter(struct scenario *scenario, struct rng *rng, struct region range)
{
	const uint64_t first = rng_below(rng, NR_INDICES), word = sizeof(uint32_t);
	struct atomicq_scatter scatter = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.bounds = rng_one_in(rng, 2) ? ATOMICQ_BOUNDS_DROP : ATOMICQ_BOUNDS_ERROR,
		.count = rng_between(rng, 0, NR_INDICES - first),
		.rows = rng_between(rng, NR_INDICES - 4, NR_INDICES),
		.index[0] = { range.area->buffer, first * word },
		.constant[0] = pick_value(rng, ATOMICQ_U32),
	};

	scatter.target = region_array(pick_part(rng, range, scatter.rows * word, word));
	scenario_scatter(scenario, &scatter);
}

void random_jobs_open(struct random_jobs *jobs, const struct rig *rig, enum gpu_memory kind,
		      size_t size)
{
	struct area *area;

	jobs->scenario = scenario_create(rig, 0);
	jobs->memory = gpu_alloc(kind, size);
	jobs->range =
		scenario_adopt_buffer(jobs->scenario, wrap(rig->device, jobs->memory, size), size);
	jobs->cmdbuf = new_cmdbuf(rig->device);

	area = jobs->range.area;
	area->alias = wrap(rig->device, jobs->memory + SECOND_WRAP, size - SECOND_WRAP);
	area->alias_offset = SECOND_WRAP;
	for (unsigned int i = 0; i < NR_INDICES; i++)
		((uint32_t *)area->before)[i] %= NR_INDICES;
	gpu_copy(jobs->memory, area->before, size);
}

void random_jobs_generate(struct random_jobs *jobs, unsigned int commands, unsigned int rarity)
{
	__typeof__(add_fill) *const others[] = { add_fill, add_copy, add_scatter };
	struct scenario *scenario = jobs->scenario;
	struct rng *rng = &scenario->rng;

	scenario->nr_commands = 0;
	while (commands--) {
		if (rarity && rng_one_in(rng, rarity))
			RNG_PICK(rng, others)(scenario, rng, jobs->range);
		else
			add_single(scenario, rng, jobs->range);
	}
	atomicq_cmdbuf_reset(jobs->cmdbuf);
	scenario_record(scenario, jobs->cmdbuf);
}

void random_jobs_check(struct random_jobs *jobs, struct atomicq_job *job)
{
	struct scenario *scenario = jobs->scenario;
	struct area *area = jobs->range.area;

	model_run(scenario, scenario->nr_commands, NULL);
	scenario_collect(scenario, job);
	/* As the caller would read it, and not through the library. */
	gpu_copy(area->seen, jobs->memory, area->size);
	scenario_compare(scenario);
	REQUIRE(!scenario->failures);

	memcpy(area->before, area->expected, area->size);
	atomicq_job_destroy(untrack(job));
}
