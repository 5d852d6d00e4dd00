// SPDX-License-Identifier: GPL-2.0-only
#include "path.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#define MAX_ARGS 256
/* Room for a buffer past 4 GiB, of which a test touches little. */
#define ENGINE_MAX_MEMORY (5ULL << 30)
/* Outside the emulator, an aperture can afford to be larger. */
#define NATIVE_APERTURE_SIZE (16 << 20)

static const struct {
	const char *name;
	enum atomicq_backend backend;
	enum atomicq_engine demand;
	enum atomicq_engine engine;
} paths[NR_PATHS] = {
	{ "cpu", ATOMICQ_BACKEND_CPU, ATOMICQ_ENGINE_AUTO, ATOMICQ_ENGINE_CPU },
	{ "cuda", ATOMICQ_BACKEND_CUDA, ATOMICQ_ENGINE_CUDA, ATOMICQ_ENGINE_CUDA },
	{ "opencl", ATOMICQ_BACKEND_OPENCL, ATOMICQ_ENGINE_OPENCL, ATOMICQ_ENGINE_OPENCL },
	{ "kernel_cpu", ATOMICQ_BACKEND_KERNEL, ATOMICQ_ENGINE_CPU, ATOMICQ_ENGINE_CPU },
	{ "kernel_ring", ATOMICQ_BACKEND_KERNEL, ATOMICQ_ENGINE_RING, ATOMICQ_ENGINE_RING },
};

static int open_device(enum test_path path, struct atomicq_device **device)
{
	const struct atomicq_device_desc desc = {
		.backend = paths[path].backend,
		.engine = paths[path].demand,
	};

	return atomicq_device_open(&desc, device);
}

/* Whether @error says that the machine lacks something, and not that something is broken. */
static bool lacks(struct rig *rig, int error, const char *why)
{
	if (error != -ENODEV && error != -ENOENT && error != -EACCES && error != -EPERM)
		TEST_FAIL("cannot open %s: %d (%s)", paths[rig->path].name, error, why);
	snprintf(rig->why, sizeof(rig->why), "%s", why);
	rig_close(rig);
	return false;
}

bool rig_start_engine(uint64_t size)
{
	if (engine_attached())
		return true;
	if (geteuid())
		return false;
	engine_start_sized(size, ENGINE_MAX_MEMORY);
	return true;
}

bool rig_open(struct rig *rig, enum test_path path)
{
	uint64_t features;
	int error;

	*rig = (struct rig){ .path = path, .engine = paths[path].engine };
	/* The user's choice of a backend is not the test's. */
	unsetenv("ATOMICQ_BACKEND");

	error = open_device(path, &rig->device);
	if (error)
		return lacks(rig, error, atomicq_last_error());
	if (path == PATH_KERNEL_RING &&
	    !rig_start_engine(test_in_vm() ? ENGINE_APERTURE_SIZE : NATIVE_APERTURE_SIZE))
		return lacks(rig, -EPERM, "no engine is attached, and starting one needs root");

	REQUIRE(atomicq_device_backend(rig->device) == paths[path].backend);
	MUST(atomicq_device_query(rig->device, ATOMICQ_PARAM_FEATURES, &features));
	rig->on_gpu = features & ATOMICQ_FEATURE_GPU && !rig_is_kernel(rig);
	MUST(atomicq_queue_create(rig->device, &rig->queue));
	return true;
}

void rig_close(struct rig *rig)
{
	atomicq_queue_destroy(rig->queue);
	atomicq_device_close(rig->device);
	rig->queue = NULL;
	rig->device = NULL;
	if (rig_is_kernel(rig))
		engine_stop(SIGTERM);
}

void rig_teardown(struct rig *rig)
{
	destroy_tracked();
	rig_close(rig);
#ifdef __SANITIZE_ADDRESS__
	/* The harness ends a test with _exit(), which would leave this check out. */
	REQUIRE(!__lsan_do_recoverable_leak_check());
#endif
}

struct atomicq_device *rig_open_device(const struct rig *rig)
{
	struct atomicq_device *device;

	MUST(open_device(rig->path, &device));
	return device;
}

static int check_ran(const struct rig *rig, int error, const struct atomicq_status *status)
{
	if (error && error != -ERANGE)
		TEST_FAIL("a job did not run: %d (%s)", error, atomicq_last_error());
	if (status->engine != rig->engine)
		TEST_FAIL("a job of %s ran on %s (%s)", paths[rig->path].name,
			  atomicq_name(ATOMICQ_NAMES_ENGINE, status->engine),
			  atomicq_name(ATOMICQ_NAMES_REASON, status->reason));
	REQUIRE(status->error == error);
	REQUIRE(!error == !status->skipped);
	return error;
}

int rig_wait(const struct rig *rig, struct atomicq_job *job, struct atomicq_status *status)
{
	struct atomicq_status own = { 0 };

	if (!status)
		status = &own;
	return check_ran(rig, atomicq_job_wait(job, ATOMICQ_FOREVER, status), status);
}

int rig_run(const struct rig *rig, const struct atomicq_cmdbuf *cmdbuf,
	    struct atomicq_status *status)
{
	struct atomicq_status own = { 0 };

	if (!status)
		status = &own;
	return check_ran(rig, atomicq_queue_run(rig->queue, cmdbuf, status), status);
}

/* A bit for each path in the comma-separated @list. */
static unsigned int parse_paths(const char *list)
{
	unsigned int chosen = 0;

	while (*list) {
		size_t length = strcspn(list, ",");
		unsigned int path = 0;

		while (path < NR_PATHS && (strlen(paths[path].name) != length ||
					   strncmp(paths[path].name, list, length) != 0))
			path++;
		if (path == NR_PATHS)
			TEST_FAIL("ATOMICQ_TEST_PATHS: no path is called \"%.*s\"", (int)length,
				  list);
		chosen |= 1U << path;
		list += length + (list[length] == ',');
	}
	return chosen;
}

int path_main(int argc, char **argv, int (*run)(int argc, char **argv))
{
	const char *list = getenv("ATOMICQ_TEST_PATHS");
	unsigned int chosen = list && *list ? parse_paths(list) : ~0U;
	static char *args[MAX_ARGS];
	int nr_args = 0;

	REQUIRE(argc + 2 * NR_PATHS < MAX_ARGS);
	/* The harness obeys the first option that matches a test, so these go first. */
	args[nr_args++] = argv[0];
	for (unsigned int path = 0; path < NR_PATHS; path++) {
		if (chosen & 1U << path)
			continue;
		args[nr_args++] = (char *)"-V";
		args[nr_args++] = (char *)paths[path].name;
	}
	for (int i = 1; i < argc; i++)
		args[nr_args++] = argv[i];
	args[nr_args] = NULL;
	return run(nr_args, args);
}
