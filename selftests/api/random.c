// SPDX-License-Identifier: GPL-2.0-only
/*
 * Seeded jobs that mix everything must give the bits of the model and of the
 * plain executor. Each job has a seed of its own: a failure prints it, and with
 * that seed the same job comes first.
 */
#include <kselftest_harness.h>

#include "lib/effort.h"
#include "lib/mix.h"
#include "lib/objects.h"

ON_EVERY_PATH(random_jobs);

static unsigned int run_mix(const struct rig *rig, struct mix mix, unsigned int rounds)
{
	struct scenario *scenario = scenario_create(
		rig, 2 * mix_worst_case(&mix) + (64 << mix.size_bits) + (256 << 10));
	struct rng seeds = { test_seed() };
	uint64_t seed = test_seed();

	scenario_also_plain(scenario);
	while (rounds--) {
		scenario_reseed(scenario, seed);
		generate_mix(scenario, &mix);
		scenario_check(scenario);
		seed = rng_next(&seeds);
	}
	return scenario_finish(scenario);
}

/* Small enough to travel in a ring slot, and for the GPU's resident kernel. */
TEST_F_SLOW(random_jobs, tiny)
{
	const struct mix mix = { .commands = 4, .size_bits = 6, .atomics = 50 };

	EXPECT_EQ(0, run_mix(&self->rig, mix, effort(1500)));
}

TEST_F_SLOW(random_jobs, small)
{
	const struct mix mix = { .commands = 24, .size_bits = 10, .atomics = 30 };

	EXPECT_EQ(0, run_mix(&self->rig, mix, effort(600)));
}

/* Long runs of single ops, which an engine may overlap only where nobody can tell. */
TEST_F_SLOW(random_jobs, single_ops)
{
	const struct mix alone = { .commands = 3000, .size_bits = 12, .atomics = 100 };
	const struct mix broken_up = { .commands = 1000, .size_bits = 8, .atomics = 98 };

	EXPECT_EQ(0, run_mix(&self->rig, alone, effort(30)));
	EXPECT_EQ(0, run_mix(&self->rig, broken_up, effort(30)));
}

TEST_F_SLOW(random_jobs, large)
{
	struct mix mix = { .commands = 10, .size_bits = 17, .atomics = 10 };

	/* The worst case must fit the ring's staging heap. */
	if (rig_is_kernel(&self->rig))
		mix.size_bits = query(self->rig.device, ATOMICQ_PARAM_STAGING_SIZE) >> 23 ? 14 : 12;
	EXPECT_EQ(0, run_mix(&self->rig, mix, effort(effort_is_large(&self->rig) ? 500 : 100)));
}

PATH_MAIN
