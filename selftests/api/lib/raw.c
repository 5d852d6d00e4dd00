// SPDX-License-Identifier: GPL-2.0-only
#include "raw.h"

#include <errno.h>

#include "core/arrays.h"
#include "model.h"
#include "report.h"

#define MAX_SKEW 512
#define GUARD 0x5aa5c33c0ff0e11eULL

/* The backend's copy of the scenario's one area, and what else a call needs. */
struct raw_memory {
	uint8_t *area;
	struct atomicq_bad_indices *bad;
	uint8_t *scratch;
	size_t scratch_room;
};

static struct atomicq_raw_array raw_array(const struct atomicq_array *array, const uint8_t *area)
{
	return (struct atomicq_raw_array){ array->buffer ? area + array->offset : NULL,
					   array->stride, array->step };
}

static struct atomicq_raw_scatter raw_scatter(const struct atomicq_scatter *s,
					      const struct raw_memory *memory)
{
	struct atomicq_raw_scatter raw = {
		.op = s->op,
		.type = s->type,
		.mode = s->mode,
		.order = s->order,
		.bounds = s->bounds,
		.count = s->count,
		.row = s->row,
		.target = raw_array(&s->target, memory->area),
		.rows = s->rows,
		.image = s->image,
		.source_rows = s->source_rows,
		.source_type = s->source_type,
		.bad = memory->bad,
	};

	for (unsigned int n = 0; n < AQ_NR_ARRAYS; n++)
		*AQ_ARRAY(&raw, n) = raw_array(AQ_ARRAY(s, n), memory->area);
	memcpy(raw.index_type, s->index_type, sizeof(raw.index_type));
	memcpy(raw.constant, s->constant, sizeof(raw.constant));
	return raw;
}

static int run(struct scenario *scenario, const struct raw_runner *runner,
	       const struct atomicq_raw_scatter *raw, struct raw_memory *memory)
{
	uint64_t guard = GUARD;
	uint8_t *scratch;
	size_t size;
	int ret;

	MUST(atomicq_scatter_raw(raw, runner->backend, runner->stream, NULL, &size));
	if (size + MAX_SKEW + sizeof(guard) > memory->scratch_room) {
		memory->scratch_room = 2 * (size + MAX_SKEW + sizeof(guard));
		memory->scratch = runner->alloc(memory->scratch_room);
	}
	scratch = memory->scratch + rng_below(&scenario->rng, MAX_SKEW);
	runner->copy(scratch + size, &guard, sizeof(guard));
	ret = runner->run(runner, raw, scratch, &(size_t){ size });
	runner->copy(&guard, scratch + size, sizeof(guard));
	if (guard != GUARD)
		scenario_fault(scenario, "it wrote past its %zu bytes of scratch", size);
	return ret;
}

static void check_one(struct scenario *scenario, const struct raw_runner *runner,
		      struct raw_memory *memory)
{
	const struct atomicq_raw_scatter raw = raw_scatter(&scenario->commands[0].scatter, memory);
	const bool drop = raw.bounds == ATOMICQ_BOUNDS_DROP;
	struct area *area = &scenario->areas[PLACE_DEVICE];
	struct atomicq_bad_indices bad = {};
	int ret;

	model_run(scenario, 1, NULL);
	runner->copy(memory->area, area->before, area->used);
	runner->copy(memory->bad, &bad, sizeof(bad));
	ret = run(scenario, runner, &raw, memory);
	runner->copy(area->seen, memory->area, area->used);
	runner->copy(&bad, memory->bad, sizeof(bad));

	scenario->seen.status = (struct atomicq_status){
		.skipped = drop ? 0 : bad.count,
		.dropped = drop ? bad.count : 0,
		.first_position = drop || !bad.count ? 0 : ~bad.first_complement,
	};
	report_job(scenario);
	scenario_compare(scenario);
	/* A GPU has not yet looked at the indices when the call returns. */
	if (ret != (runner->backend == ATOMICQ_BACKEND_CPU && bad.count && !drop ? -ERANGE : 0))
		scenario_fault(scenario, "it returned %d: %s", ret, atomicq_last_error());
}

unsigned int raw_check_random(const struct rig *rig, const struct raw_runner *runner,
			      unsigned int size_bits, unsigned int rounds)
{
	const uint64_t capacity = mix_worst_case(&(struct mix){ .size_bits = size_bits });
	struct scenario *scenario = scenario_create(rig, capacity);
	struct raw_memory memory = { runner->alloc(capacity), runner->alloc(sizeof(*memory.bad)) };

	while (rounds--) {
		struct scatter_spec spec = { .place = PLACE_DEVICE };

		scenario_reseed(scenario, rng_next(&scenario->rng));
		draw_scatter(&scenario->rng, &spec, size_bits);
		spec_make_deterministic(&spec, &scenario->rng);
		generate_scatter(scenario, &spec);
		check_one(scenario, runner, &memory);
	}
	return scenario_finish(scenario);
}
