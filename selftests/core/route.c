// SPDX-License-Identifier: GPL-2.0-only
/* The routing rule, case by case and as a whole. */
#include <kselftest_harness.h>

#include "core/route.h"

#define AUTO ATOMICQ_ENGINE_AUTO
#define CPU ATOMICQ_ENGINE_CPU
#define RING ATOMICQ_ENGINE_RING

enum flaw {
	FINE,
	NO_ENGINE,
	LOST,
	NO_ROOM,
	OLD_BUFFERS,
	LACKING,
	NR_FLAWS
};

static int route_job(u32 memories, u32 system, enum atomicq_engine demand, enum flaw flaw,
		     struct aq_route *route)
{
	const struct aq_summary job = { .memories = memories, .system_memories = system };
	struct aq_accelerator ring = { .engine = RING,
				       .state = ATOMICQ_RING_READY,
				       .unsupported = flaw == LACKING,
				       .fits = flaw != NO_ROOM,
				       .buffers_lost = flaw == OLD_BUFFERS };

	if (flaw == NO_ENGINE || flaw == LOST)
		ring.state = flaw == LOST ? ATOMICQ_RING_LOST : ATOMICQ_RING_NONE;
	return aq_route(&job, demand, &ring, route);
}

TEST(table)
{
	static const struct {
		u32 memories;
		u32 system;
		enum atomicq_engine demand;
		enum flaw flaw;
		int error;
		enum atomicq_engine engine;
		enum atomicq_reason reason;
	} rows[] = {
		{ AQ_MEM_HOST, 0, AUTO, FINE, 0, RING, ATOMICQ_REASON_DEFAULT },
		{ AQ_MEM_HOST, 0, RING, FINE, 0, RING, ATOMICQ_REASON_DEMANDED },
		{ AQ_MEM_HOST, 0, CPU, FINE, 0, CPU, ATOMICQ_REASON_DEMANDED },
		{ AQ_MEM_HOST, 0, CPU, LOST, 0, CPU, ATOMICQ_REASON_DEMANDED },
		{ AQ_MEM_HOST, 0, AUTO, NO_ENGINE, 0, CPU, ATOMICQ_REASON_NO_ENGINE },
		{ AQ_MEM_HOST, 0, AUTO, LOST, 0, CPU, ATOMICQ_REASON_ENGINE_LOST },
		{ AQ_MEM_HOST, 0, AUTO, NO_ROOM, 0, CPU, ATOMICQ_REASON_TOO_LARGE },
		{ AQ_MEM_HOST, AQ_MEM_HOST, AUTO, FINE, 0, CPU, ATOMICQ_REASON_SYSTEM_SCOPE },
		{ AQ_MEM_HOST, 0, AUTO, LACKING, 0, CPU, ATOMICQ_REASON_UNSUPPORTED },
		{ AQ_MEM_CPU, 0, AUTO, FINE, 0, CPU, ATOMICQ_REASON_CPU_BUFFER },
		{ AQ_MEM_ENGINE, AQ_MEM_ENGINE, AUTO, FINE, 0, RING, ATOMICQ_REASON_DEFAULT },
		{ AQ_MEM_LOCAL, AQ_MEM_LOCAL, AUTO, FINE, 0, RING, ATOMICQ_REASON_DEFAULT },

		{ AQ_MEM_HOST, 0, RING, NO_ENGINE, -ENODEV, AUTO, ATOMICQ_REASON_NO_ENGINE },
		{ AQ_MEM_HOST, 0, RING, LOST, -ENODEV, AUTO, ATOMICQ_REASON_ENGINE_LOST },
		{ AQ_MEM_HOST, 0, RING, NO_ROOM, -E2BIG, AUTO, ATOMICQ_REASON_TOO_LARGE },
		{ AQ_MEM_HOST, AQ_MEM_HOST, RING, FINE, -EOPNOTSUPP, AUTO,
		  ATOMICQ_REASON_SYSTEM_SCOPE },
		{ AQ_MEM_HOST, 0, RING, LACKING, -EOPNOTSUPP, AUTO, ATOMICQ_REASON_UNSUPPORTED },
		{ AQ_MEM_ENGINE, 0, AUTO, LACKING, -EOPNOTSUPP, AUTO, ATOMICQ_REASON_UNSUPPORTED },
		{ AQ_MEM_ENGINE, 0, CPU, FINE, -EOPNOTSUPP, AUTO, ATOMICQ_REASON_DEMANDED },
		{ AQ_MEM_ENGINE, 0, AUTO, LOST, -ENODEV, AUTO, ATOMICQ_REASON_ENGINE_LOST },
		{ AQ_MEM_ENGINE, 0, AUTO, OLD_BUFFERS, -ENODEV, AUTO, ATOMICQ_REASON_ENGINE_LOST },
		{ AQ_MEM_ENGINE, 0, AUTO, NO_ROOM, -E2BIG, AUTO, ATOMICQ_REASON_TOO_LARGE },
		{ AQ_MEM_ENGINE | AQ_MEM_CPU, 0, AUTO, FINE, -EOPNOTSUPP, AUTO,
		  ATOMICQ_REASON_CPU_BUFFER },
		{ AQ_MEM_ENGINE | AQ_MEM_HOST, AQ_MEM_HOST, AUTO, FINE, -EOPNOTSUPP, AUTO,
		  ATOMICQ_REASON_SYSTEM_SCOPE },
	};

	for (size_t n = 0; n < AQ_COUNT(rows); n++) {
		struct aq_route route;
		int error = route_job(rows[n].memories, rows[n].system, rows[n].demand,
				      rows[n].flaw, &route);

		EXPECT_TRUE(error == rows[n].error && route.engine == rows[n].engine &&
			    route.reason == rows[n].reason)
		TH_LOG("row %zu: error %d, engine %d, reason %d", n, error, route.engine,
		       route.reason);
	}
}

static void check_sound(struct __test_metadata *_metadata, u32 memories, u32 system,
			enum atomicq_engine demand, enum flaw flaw)
{
	bool cpu_can = !(memories & (AQ_MEM_ENGINE | AQ_MEM_MANAGED)) && flaw != OLD_BUFFERS;
	bool ring_can = flaw == FINE && !(memories & AQ_MEM_CPU) &&
			!(system & (AQ_MEM_HOST | AQ_MEM_PAGEABLE | AQ_MEM_MANAGED));
	enum atomicq_engine want = AUTO;
	struct aq_route route;
	int error = route_job(memories, system, demand, flaw, &route);

	if (ring_can && demand != CPU)
		want = RING;
	else if (cpu_can && demand != RING)
		want = CPU;
	ASSERT_EQ(want, route.engine)
	TH_LOG("memories %#x, system %#x, demand %d, flaw %d", memories, system, demand, flaw);
	ASSERT_EQ(want == AUTO, error < 0);
	ASSERT_EQ(want == AUTO, route.cause != NULL);
}

TEST(a_job_runs_where_it_can_or_is_told_why_not)
{
	for (u32 memories = 0; memories < 2 * AQ_MEM_LOCAL; memories++)
		for (u32 system = 0; system <= memories; system++)
			for (int n = 0; !(system & ~memories) && n < 3 * NR_FLAWS; n++)
				check_sound(_metadata, memories, system, n % 3, n / 3);
}

TEST_HARNESS_MAIN
