// SPDX-License-Identifier: GPL-2.0-only
/*
 * The graph example prints the same, checksum included, if its engine is killed
 * while it runs. ATOMICQ_TEST_GRAPH names an edge list to use instead of the
 * example's own.
 */
#include <inttypes.h>
#include <signal.h>

#include "lib/fixture.h"

#define FELL_BACK (ATOMICQ_PARAM_JOBS_BY_REASON + ATOMICQ_REASON_ENGINE_LOST)

struct run {
	pid_t pid;
	FILE *output;
	char text[512];
};

static void graph_start(struct run *run, const char *backend, const char *engine)
{
	const char *argv[] = { "graph",	   "--backend", backend,
			       "--engine", engine,	getenv("ATOMICQ_TEST_GRAPH"),
			       NULL };

	run->pid = child_exec(argv, &run->output);
}

static void graph_finish(struct run *run)
{
	run->text[fread(run->text, 1, sizeof(run->text) - 1, run->output)] = '\0';
	fclose(run->output);
	REQUIRE(!child_wait(run->pid));
	REQUIRE(strstr(run->text, "rank_checksum "));
}

CLIENT_FIXTURE(graph, engine_needs() | NEED_DEBUGFS, module_be_patient())

TEST_F_TIMEOUT(graph, survives_its_engine, LONG_TIMEOUT)
{
	struct client *client = &self->client;
	uint64_t on_ring, on_cpu, jobs;
	struct run whole, cut;

	engine_start();
	jobs = client_param(client, ATOMICQ_PARAM_JOBS_RING);
	graph_start(&whole, "kernel", "ring");
	graph_finish(&whole);
	jobs = client_param(client, ATOMICQ_PARAM_JOBS_RING) - jobs;
	ASSERT_LE(2, jobs);

	/* However fast the engine is, it is lost at that job. The kill keeps it from coming back. */
	on_ring = client_param(client, ATOMICQ_PARAM_JOBS_RING);
	on_cpu = client_param(client, FELL_BACK);
	module_inject("lose_nth", jobs / 4 + 1);
	graph_start(&cut, "kernel", "auto");
	ASSERT_TRUE(eventually(client_param(client, FELL_BACK) > on_cpu));
	engine_signal(SIGKILL);
	module_set("heartbeat_timeout_ms", SHORT_LOSS_MS);
	graph_finish(&cut);
	ASSERT_STREQ(whole.text, cut.text);
	on_ring = client_param(client, ATOMICQ_PARAM_JOBS_RING) - on_ring;
	on_cpu = client_param(client, FELL_BACK) - on_cpu;
	for (char *line = strtok(cut.text, "\n"); line; line = strtok(NULL, "\n"))
		test_log("%s", line);
	test_log("%" PRIu64 " jobs on the ring, then %" PRIu64 " on the CPU", on_ring, on_cpu);
	EXPECT_LE(jobs / 4, on_ring);
	ASSERT_TRUE(eventually(ring_is(client, ATOMICQ_RING_LOST)));
	engine_start();
}

TEST_HARNESS_MAIN
