// SPDX-License-Identifier: GPL-2.0-only
#include "engine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

#define RING_WAIT_NS 20000000000LL
/* Room for a buffer past 4 GiB, of which a test touches little. */
#define MAX_MEMORY (5ULL << 30)

/* What the child tells its parent once it has tried to attach. */
struct report {
	int error;
	char why[sizeof(((struct test_engine *)0)->why)];
};

static struct atomicq_server *server;

static void stop_serving(int signal)
{
	atomicq_server_stop(server);
}

static void __attribute__((noreturn)) serve(uint64_t size, int report_fd)
{
	const struct atomicq_device_desc cpu = { .backend = ATOMICQ_BACKEND_CPU };
	const struct atomicq_server_desc desc = { .size = size, .max_memory = MAX_MEMORY };
	const struct sigaction stop = { .sa_handler = stop_serving };
	struct atomicq_device *device;
	struct report report = { 0 };

	REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	MUST(atomicq_device_open(&cpu, &device));
	report.error = atomicq_server_create(device, &desc, &server);
	if (report.error)
		snprintf(report.why, sizeof(report.why), "%s", atomicq_last_error());
	REQUIRE(!sigaction(SIGTERM, &stop, NULL));
	REQUIRE(write(report_fd, &report, sizeof(report)) == sizeof(report));

	if (!report.error) {
		MUST(atomicq_server_run(server));
		atomicq_server_destroy(server);
	}
	atomicq_device_close(device);
	_exit(EXIT_SUCCESS);
}

static int open_module(struct atomicq_device **device)
{
	const struct atomicq_device_desc desc = { .backend = ATOMICQ_BACKEND_KERNEL };

	return atomicq_device_open(&desc, device);
}

bool test_ring_ready(struct atomicq_device *device)
{
	uint64_t state;

	MUST(atomicq_device_query(device, ATOMICQ_PARAM_RING_STATE, &state));
	return state == ATOMICQ_RING_READY;
}

bool test_ring_wait(struct atomicq_device *device, bool ready)
{
	int64_t deadline = test_now_ns() + RING_WAIT_NS;

	while (test_ring_ready(device) != ready) {
		if (test_now_ns() > deadline)
			return false;
		usleep(2000);
	}
	return true;
}

static void wait_for_module(bool ready)
{
	struct atomicq_device *device;

	MUST(open_module(&device));
	if (!test_ring_wait(device, ready))
		TEST_FAIL("the module has not seen the engine %s", ready ? "come" : "go");
	atomicq_device_close(device);
}

static int spawn(struct test_engine *engine, uint64_t size)
{
	struct report report;
	int fds[2];

	REQUIRE(!pipe2(fds, O_CLOEXEC));
	engine->pid = fork();
	REQUIRE(engine->pid >= 0);
	if (!engine->pid)
		serve(size, fds[1]);

	close(fds[1]);
	REQUIRE(read(fds[0], &report, sizeof(report)) == sizeof(report));
	close(fds[0]);
	if (report.error) {
		waitpid(engine->pid, NULL, 0);
		engine->pid = 0;
		snprintf(engine->why, sizeof(engine->why), "%s", report.why);
		return report.error;
	}
	wait_for_module(true);
	return 0;
}

int test_engine_start(struct test_engine *engine, uint64_t size)
{
	struct atomicq_device *device;
	bool attached;
	int error;

	engine->pid = 0;
	error = open_module(&device);
	if (error) {
		snprintf(engine->why, sizeof(engine->why), "%s", atomicq_last_error());
		return error;
	}
	attached = test_ring_ready(device);
	atomicq_device_close(device);

	return attached ? 0 : spawn(engine, size ? size : TEST_APERTURE_SIZE);
}

static void end(struct test_engine *engine, int signal)
{
	int status;

	if (!engine->pid)
		return;
	REQUIRE(!kill(engine->pid, signal));
	/* The test may have frozen it. */
	kill(engine->pid, SIGCONT);
	REQUIRE(waitpid(engine->pid, &status, 0) == engine->pid);
	engine->pid = 0;
	if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
		TEST_FAIL("the engine ended with wait status %#x", status);
	wait_for_module(false);
}

void test_engine_stop(struct test_engine *engine)
{
	end(engine, SIGTERM);
}

void test_engine_kill(struct test_engine *engine)
{
	end(engine, SIGKILL);
}
