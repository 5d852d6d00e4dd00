// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every op on every type, in each mode, with and without old values: one scatter
 * a job, too large for any engine's small-job path. The skew, the size and the
 * layout change from one to the next.
 */
#include <kselftest_harness.h>

#include "lib/effort.h"
#include "lib/generate.h"

ON_EVERY_PATH(sweep);

/* Half of the scatters are the plain kind that the tuned paths are for. */
static void vary(struct scatter_spec *spec, struct rng *rng, unsigned int size_bits)
{
	static const uint64_t rows[] = { 1, 2, 3, 4, 8, 33, 128 };
	uint64_t elements = rng_between(rng, 1 << (size_bits - 3), 1 << size_bits);

	spec->row = 1;
	spec->place = rng_one_in(rng, 8) ? PLACE_HOST : PLACE_DEVICE;
	spec->pattern = rng_below(rng, NR_PATTERNS);
	spec->index_type = draw_index_type(rng);
	spec->values = rng_one_in(rng, 3) ? VALUES_EXTREME : VALUES_MODERATE;
	spec->aligned = rng_one_in(rng, 2);
	spec->bounds = rng_below(rng, 2);
	spec->bad = rng_one_in(rng, 3) ? 500 : 0;
	if (rng_one_in(rng, 2)) {
		spec->row = rng_one_in(rng, 2) ? RNG_PICK(rng, rows) : 1;
		spec->masked = rng_one_in(rng, 3);
		spec->strided = rng_one_in(rng, 3);
		spec->constant[0] = rng_one_in(rng, 4);
		spec->constant[1] = rng_one_in(rng, 4);
		spec->source = rng_one_in(rng, 3);
		spec->source_type = draw_index_type(rng);
		spec->weighted = rng_one_in(rng, 2);
		if (spec->row == 1 && rng_one_in(rng, 3))
			spec->dim = rng_between(rng, ATOMICQ_DIM_1D, ATOMICQ_DIM_2DARRAYMSAA);
	}
	spec->count = elements / spec->row + 1;
	spec->rows = (rng_one_in(rng, 3) ? 256 : rng_between(rng, 1, elements)) / spec->row + 1;
	spec_make_deterministic(spec, rng);
}

static unsigned int sweep_ops(const struct rig *rig, enum atomicq_mode mode, bool olds)
{
	const unsigned int size_bits = effort_is_cheap() ? (effort_is_large(rig) ? 16 : 14) : 11;
	struct scenario *scenario = scenario_create(rig, 512 << size_bits);
	unsigned int rounds = effort(4);

	if (mode == ATOMICQ_MODE_EXACT)
		rounds *= 8;
	for_each_type(type) {
		for_each_op_on(op, type) {
			if (mode == ATOMICQ_MODE_EXACT && !aq_op_has_exact_mode(op, type))
				continue;
			for (unsigned int round = 0; round < rounds; round++) {
				struct scatter_spec spec = { op, type, mode, .olds = olds };

				scenario_clear(scenario);
				vary(&spec, &scenario->rng, size_bits);
				generate_scatter(scenario, &spec);
				scenario_check(scenario);
			}
		}
	}
	return scenario_finish(scenario);
}

TEST_F_SLOW(sweep, ordered)
{
	EXPECT_EQ(0, sweep_ops(&self->rig, ATOMICQ_MODE_ORDERED, false));
	EXPECT_EQ(0, sweep_ops(&self->rig, ATOMICQ_MODE_ORDERED, true));
}

/* Only where order cannot show. unordered.c has the rest. */
TEST_F_SLOW(sweep, unordered)
{
	EXPECT_EQ(0, sweep_ops(&self->rig, ATOMICQ_MODE_UNORDERED, false));
	EXPECT_EQ(0, sweep_ops(&self->rig, ATOMICQ_MODE_UNORDERED, true));
}

TEST_F_SLOW(sweep, exact)
{
	EXPECT_EQ(0, sweep_ops(&self->rig, ATOMICQ_MODE_EXACT, false));
}

PATH_MAIN
