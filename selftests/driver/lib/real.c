// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <stdlib.h>

#include "real.h"

static pid_t child;
static FILE *child_output;

static bool ask_host(const char *request)
{
	return !child_wait(child_exec((const char *[]){ "host-engine", request, NULL }, NULL));
}

static void start_child(void)
{
	const char *backend = getenv("ATOMICQ_TEST_SERVER") ?: "cpu";
	const char *argv[] = {
		"atomicq", "engine", "--backend", backend, "--size", "4194304", NULL
	};

	child = child_exec(argv, &child_output);
	REQUIRE(fgetc(child_output) != EOF);
}

static void signal_child(int signal)
{
	REQUIRE(child && !kill(child, signal));
	if (signal == SIGSTOP || signal == SIGCONT)
		return;
	REQUIRE(child_wait(child) == (signal == SIGKILL ? 128 + SIGKILL : 0));
	fclose(child_output);
	child = 0;
}

unsigned int real_engine_needs(void)
{
	return module_has_host_engine() ? NEED_HOST_ENGINE : NEED_FREE_RING;
}

void real_engine_start(const struct client *client)
{
	/* A test that failed may have left it frozen. */
	if (module_has_host_engine())
		REQUIRE(ask_host("start") || ask_host("cont"));
	else if (!child)
		start_child();
	REQUIRE(eventually(ring_is(client, ATOMICQ_RING_READY)));
}

void real_engine_signal(int signal)
{
	static const char *const requests[] = {
		[SIGKILL] = "kill",
		[SIGTERM] = "term",
		[SIGSTOP] = "stop",
		[SIGCONT] = "cont",
	};

	if (module_has_host_engine())
		REQUIRE(ask_host(requests[signal]));
	else
		signal_child(signal);
}
