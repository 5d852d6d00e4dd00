// SPDX-License-Identifier: GPL-2.0-only
/* The caller's rounding and flush modes change no result, and are left as they were. */
#include <kselftest_harness.h>

#include <fenv.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "lib/effort.h"
#include "lib/generate.h"
#include "lib/objects.h"

ON_EVERY_PATH(fenv);

#if defined(__x86_64__)
#define FLUSH_BITS 0x8040 /* results and inputs */
#define get_control() _mm_getcsr()
#define set_control(bits) _mm_setcsr(bits)
#elif defined(__aarch64__)
#define FLUSH_BITS 0x1080000 /* half floats too */
#define get_control() __builtin_aarch64_get_fpcr()
#define set_control(bits) __builtin_aarch64_set_fpcr(bits)
#else
#define FLUSH_BITS 0
#define get_control() 0U
#define set_control(bits) ((void)0)
#endif

static const int roundings[] = { FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };

#define NR_MODES (2 * ARRAY_SIZE(roundings))

static void enter_mode(unsigned int mode)
{
	REQUIRE(!fesetround(roundings[mode / 2]));
	set_control((get_control() & ~FLUSH_BITS) | (mode % 2 ? FLUSH_BITS : 0));
}

static bool in_mode(unsigned int mode)
{
	return fegetround() == roundings[mode / 2] &&
	       (get_control() & FLUSH_BITS) == (mode % 2 ? FLUSH_BITS : 0);
}

static void add_scatters(struct scenario *scenario, enum atomicq_type type, uint64_t count)
{
	struct rng *rng = &scenario->rng;

	for_each_op_on(op, type) {
		struct scatter_spec spec = {
			op,
			type,
			.count = count,
			.rows = count / 2,
			.values = VALUES_EXTREME,
			.pattern = rng_one_in(rng, 2) ? PATTERN_UNIFORM : PATTERN_IDENTITY,
			.olds = rng_one_in(rng, 3),
			.anywhere = true,
		};

		if (op < ATOMICQ_OP_FCMPSWAP)
			continue;
		generate_scatter(scenario, &spec);
		if (op == ATOMICQ_OP_ADD) {
			spec.mode = ATOMICQ_MODE_EXACT;
			spec.olds = false;
			generate_scatter(scenario, &spec);
		}
	}
}

/* The model does no float arithmetic, so the mode is nothing to it. */
TEST_F_SLOW(fenv, jobs)
{
	const uint64_t count = effort_is_cheap() ? 3000 : 100;

	for (unsigned int mode = 0; mode < NR_MODES; mode++) {
		struct scenario *scenario;

		/* Threads inherit the mode, so those of a device opened now have it too. */
		enter_mode(mode);
		if (!rig_is_kernel(&self->rig))
			rig_allow_fallback(&self->rig);
		scenario = scenario_create(&self->rig, 1024 * count + (64 << 10));
		for_each_float_type(type) {
			scenario_clear(scenario);
			add_scatters(scenario, type, count);
			scenario->submit_flags = 0;
			scenario_check(scenario);
			scenario->submit_flags = ATOMICQ_SUBMIT_WAIT;
			scenario_check(scenario);
		}
		EXPECT_TRUE(in_mode(mode));
		EXPECT_EQ(0, scenario_finish(scenario)) TH_LOG("in mode %u", mode);
	}
}

ON_ONE_PATH(no_device, cpu, PATH_CPU);

TEST_F(no_device, compute_and_apply)
{
	struct rng rng = { test_seed() };

	for (unsigned int round = effort(100000); round--;) {
		const enum atomicq_type type = rng_between(&rng, ATOMICQ_F16, ATOMICQ_F64);
		const enum atomicq_op op =
			rng_between(&rng, ATOMICQ_OP_FCMPSWAP, ATOMICQ_OP_MAXIMUM);
		const struct atomicq_value m = value_extreme(&rng, type),
					   v = value_extreme(&rng, type);
		const unsigned int mode = round % NR_MODES;
		struct atomicq_value usual, computed, applied = m;

		if (!aq_op_supports(op, type))
			continue;
		enter_mode(0);
		MUST(atomicq_compute(op, type, m, v, bits(1), &usual));
		enter_mode(mode);
		MUST(atomicq_compute(op, type, m, v, bits(1), &computed));
		MUST(atomicq_apply(op, type, &applied, v, bits(1), ATOMICQ_ORDER_RELAXED, NULL));
		ASSERT_EQ(usual.lo, computed.lo);
		ASSERT_EQ(usual.lo, applied.lo);
		ASSERT_TRUE(in_mode(mode));
	}
}

PATH_MAIN
