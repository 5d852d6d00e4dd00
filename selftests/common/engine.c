// SPDX-License-Identifier: GPL-2.0-only
#include "engine.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "node.h"
#include "process.h"
#include "test.h"

static pid_t child;
static FILE *child_output;

const char *engine_backend(void)
{
	return getenv("ATOMICQ_TEST_SERVER") ?: "cpu";
}

bool engine_on_host(void)
{
	const char *ring = getenv("ATOMICQ_VM_RING");

	return ring && strcmp(ring, "none") != 0;
}

static bool ring_ready(int fd)
{
	return node_param(fd, ATOMICQ_PARAM_RING_STATE) == ATOMICQ_RING_READY;
}

bool engine_attached(void)
{
	int fd = try_open_device();
	bool ready = ring_ready(fd);

	close(fd);
	return ready;
}

static void wait_for_ring(bool ready)
{
	int fd = try_open_device();

	if (!eventually(ring_ready(fd) == ready))
		TEST_FAIL("the module has not seen the engine %s", ready ? "come" : "go");
	close(fd);
}

static bool ask_host(const char *request)
{
	return !child_wait(child_exec((const char *[]){ "host-engine", request, NULL }, NULL));
}

static void start_child(uint64_t size, uint64_t max_memory)
{
	char size_option[40], memory_option[40];
	const char *argv[] = { "atomicq",   "engine",	   "--backend", engine_backend(),
			       size_option, memory_option, NULL };

	snprintf(size_option, sizeof(size_option), "--size=%" PRIu64, size);
	snprintf(memory_option, sizeof(memory_option), "--max-memory=%" PRIu64, max_memory);
	child = child_exec(argv, &child_output);
	if (fgetc(child_output) == EOF)
		TEST_FAIL("the engine ended with status %d before it was ready", child_wait(child));
}

void engine_start_sized(uint64_t size, uint64_t max_memory)
{
	/* A test that failed may have left it frozen. */
	if (engine_on_host())
		REQUIRE(ask_host("start") || ask_host("cont"));
	else if (!child)
		start_child(size, max_memory);
	wait_for_ring(true);
}

static void signal_child(int signal)
{
	REQUIRE(child && !kill(child, signal));
	if (signal == SIGSTOP || signal == SIGCONT)
		return;
	/* The test may have frozen it. */
	kill(child, SIGCONT);
	REQUIRE(child_wait(child) == (signal == SIGKILL ? 128 + SIGKILL : 0));
	fclose(child_output);
	child = 0;
}

void engine_signal(int signal)
{
	static const char *const requests[] = {
		[SIGKILL] = "kill",
		[SIGTERM] = "term",
		[SIGSTOP] = "stop",
		[SIGCONT] = "cont",
	};

	if (engine_on_host())
		REQUIRE(ask_host(requests[signal]));
	else
		signal_child(signal);
}

bool engine_is_rung(void)
{
	char script[80];

	if (engine_on_host())
		return ask_host("rung");
	snprintf(script, sizeof(script), "grep -qs '^eventfd-count:.*[1-9a-f]' /proc/%d/fdinfo/*",
		 child);
	return !child_wait(child_exec((const char *[]){ "sh", "-c", script, NULL }, NULL));
}

void engine_stop(int signal)
{
	if (!child)
		return;
	signal_child(signal);
	wait_for_ring(false);
}
