/* SPDX-License-Identifier: GPL-2.0-only */
/* How much work a seeded test does, which depends on where it runs. */
#ifndef SELFTESTS_API_EFFORT_H
#define SELFTESTS_API_EFFORT_H

#include "selftests/common/path.h"

/* For a test that may pass the harness's usual limit, on a busy machine or in a long run. */
#define TEST_F_SLOW(fixture, name) TEST_F_TIMEOUT(fixture, name, test_long() ? 3600 : 240)

/* Whether the test and its model run at full speed. */
static inline bool effort_is_cheap(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	return false;
#else
	return !test_in_vm();
#endif
}

/* @rounds at full speed, a tenth under emulation or a sanitizer, and 20 times that if long. */
static inline unsigned int effort(unsigned int rounds)
{
	if (!effort_is_cheap())
		rounds = (rounds + 9) / 10;
	return test_long() ? 20 * rounds : rounds;
}

/* Whether to spend time on sizes that only a GPU's strategies care about. */
static inline bool effort_is_large(const struct rig *rig)
{
	return test_long() || rig->on_gpu;
}

#endif /* SELFTESTS_API_EFFORT_H */
