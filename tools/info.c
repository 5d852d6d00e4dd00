// SPDX-License-Identifier: MIT
/* atomicq info: the state of each backend, and what to do about one that does not work. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <atomicq/ring.h>

#include "tools/cli.h"
#include "tools/report.h"

#define RING_POLL_US 10000

static const char help[] =
	"Usage: atomicq info [OPTION]...\n"
	"Show each backend's hardware, limits and counters, or what is wrong with it.\n"
	"\n"
	"  --backend B     only that one; the exit status is then 1 if it does not work\n" CLI_GPU_HELP
	"  --json          print JSON\n" CLI_NODE_HELP
	"  --wait-ring S   print nothing, and exit with 0 once an engine serves the\n"
	"                  module's ring, or with 1 after S seconds\n"
	"\n"
	"Example:\n"
	"  atomicq engine & atomicq info --wait-ring 10 && atomicq info --backend kernel\n";

struct named {
	const char *name;
	unsigned int value;
};

static const struct named features[] = {
	{ "gpu", ATOMICQ_FEATURE_GPU },
	{ "wrap", ATOMICQ_FEATURE_WRAP },
	{ "share", ATOMICQ_FEATURE_SHARE },
	{ "streams", ATOMICQ_FEATURE_STREAMS },
	{ "system_b128", ATOMICQ_FEATURE_SYSTEM_B128 },
	{ "mad", ATOMICQ_FEATURE_MAD },
	{},
};

static const struct named ring_params[] = {
	{ "node", ATOMICQ_PARAM_NODE },
	{ "version", ATOMICQ_PARAM_RING_VERSION },
	{ "staging_bytes", ATOMICQ_PARAM_STAGING_SIZE },
	{ "loss_timeout_ms", ATOMICQ_PARAM_LOSS_TIMEOUT_MS },
	{ "engines_lost", ATOMICQ_PARAM_ENGINES_LOST },
	{},
};

static const struct named limits[] = {
	{ "memory_bytes", ATOMICQ_PARAM_MAX_MEMORY },
	{ "buffers", ATOMICQ_PARAM_MAX_BUFFERS },
	{ "queues", ATOMICQ_PARAM_MAX_QUEUES },
	{ "unfinished_jobs", ATOMICQ_PARAM_MAX_JOBS },
	{ "job_packet_bytes", ATOMICQ_PARAM_MAX_PACKET_BYTES },
	{ "job_buffers", ATOMICQ_PARAM_MAX_SLOTS },
	{ "job_fences", ATOMICQ_PARAM_MAX_FENCES },
	{ "job_elements", ATOMICQ_PARAM_MAX_WORK },
	{},
};

static const struct named jobs[] = {
	{ "cpu", ATOMICQ_PARAM_JOBS_CPU },
	{ "ring", ATOMICQ_PARAM_JOBS_RING },
	{ "failed", ATOMICQ_PARAM_JOBS_FAILED },
	{},
};

static uint64_t query(struct atomicq_device *device, enum atomicq_param param)
{
	uint64_t value;

	cli_check(atomicq_device_query(device, param, &value));
	return value;
}

/* A parameter that the backend does not know, or a limit that it does not have, is left out. */
static void report_param(struct report *report, struct atomicq_device *device, const char *name,
			 unsigned int param)
{
	uint64_t value;

	if (!atomicq_device_query(device, param, &value) && value != UINT64_MAX)
		report_u64(report, name, value);
}

static void report_params(struct report *report, struct atomicq_device *device,
			  const struct named *params)
{
	for (; params->name; params++)
		report_param(report, device, params->name, params->value);
}

/* NULL if the ring is ready. */
static const char *ring_problem(struct atomicq_device *device)
{
	uint64_t version = query(device, ATOMICQ_PARAM_RING_VERSION);
	uint64_t state = query(device, ATOMICQ_PARAM_RING_STATE);

	if (state == ATOMICQ_RING_READY)
		return NULL;
	if (version && version != ATOMICQ_RING_VERSION)
		return "the engine speaks another version of the ring, so jobs run on the CPU; "
		       "install the same release of atomicq for the engine and the module";
	if (state == ATOMICQ_RING_LOST)
		return "the engine stopped answering, so jobs run on the CPU; "
		       "start `atomicq engine` again, and it takes over";
	return "no engine is attached, so jobs run on the CPU; start `atomicq engine` as root, "
	       "or for a virtual machine `atomicq engine --file FILE` on its host";
}

static void report_module(struct report *report, struct atomicq_device *device)
{
	static const char *const states[] = {
		[ATOMICQ_RING_NONE] = "none",
		[ATOMICQ_RING_READY] = "ready",
		[ATOMICQ_RING_LOST] = "lost",
	};
	uint64_t state = query(device, ATOMICQ_PARAM_RING_STATE);
	const char *problem = ring_problem(device);
	uint64_t flags = query(device, ATOMICQ_PARAM_RING_FLAGS);
	const char *reason;

	if (flags & ATOMICQ_RING_FLAG_UNCACHED)
		problem = "the aperture is mapped uncached, which can be slow; give the engine and "
			  "QEMU a size of 1G or more, so that the firmware puts it above 4 GiB";
	report_open(report, "ring", '{');
	report_string(report, "state", state < ARRAY_SIZE(states) ? states[state] : "unknown");
	if (problem)
		report_string(report, "problem", problem);
	report_bool(report, "doorbell", flags & ATOMICQ_RING_FLAG_DOORBELL);
	report_params(report, device, ring_params);
	report_close(report, '}');

	report_open(report, "jobs", '{');
	report_params(report, device, jobs);
	report_close(report, '}');

	report_open(report, "jobs_by_reason", '{');
	for (int i = 0; (reason = atomicq_name(ATOMICQ_NAMES_REASON, i)); i++)
		report_param(report, device, reason, ATOMICQ_PARAM_JOBS_BY_REASON + i);
	report_close(report, '}');
}

static void report_device(struct report *report, struct atomicq_device *device)
{
	uint64_t present = query(device, ATOMICQ_PARAM_FEATURES);

	report_string(report, "device", atomicq_device_name(device));
	report_open(report, "features", '[');
	for (const struct named *feature = features; feature->name; feature++)
		if (present & feature->value)
			report_string(report, NULL, feature->name);
	report_close(report, ']');

	report_open(report, "limits", '{');
	report_params(report, device, limits);
	report_close(report, '}');

	/* In process, the counters would only be this command's own. */
	if (atomicq_device_backend(device) == ATOMICQ_BACKEND_KERNEL)
		report_module(report, device);
}

static void report_opencl_devices(struct report *report)
{
	char number[16], name[256];
	void *handle;

	report_open(report, "devices", '{');
	for (unsigned int n = 0; !atomicq_opencl_device(n, &handle, name, sizeof(name)); n++) {
		snprintf(number, sizeof(number), "%u", n);
		report_string(report, number, name);
	}
	report_close(report, '}');
}

/* Opening a device may take its compiler a while, so that has to be asked for. */
static void report_opencl_unopened(struct report *report)
{
	void *handle;

	report_open(report, "opencl", '{');
	if (atomicq_opencl_device(0, &handle, NULL, 0)) {
		report_bool(report, "available", false);
		report_string(report, "problem", atomicq_last_error());
	} else {
		report_opencl_devices(report);
		report_string(report, "to_check", "atomicq info --backend opencl --gpu N");
	}
	report_close(report, '}');
}

static bool report_backend(struct report *report, enum atomicq_backend backend,
			   struct atomicq_device_desc desc)
{
	struct atomicq_device *device;
	char problem[1024];
	bool works;

	desc.backend = backend;
	works = !atomicq_device_open(&desc, &device);
	snprintf(problem, sizeof(problem), "%s", works ? "" : atomicq_last_error());

	report_open(report, atomicq_name(ATOMICQ_NAMES_BACKEND, backend), '{');
	report_bool(report, "available", works);
	if (works) {
		report_device(report, device);
		atomicq_device_close(device);
	} else {
		report_string(report, "problem", problem);
	}
	if (backend == ATOMICQ_BACKEND_OPENCL)
		report_opencl_devices(report);
	report_close(report, '}');
	return works;
}

static void report_default(struct report *report, const struct atomicq_device_desc *desc)
{
	struct atomicq_device *device;

	if (atomicq_device_open(desc, &device)) {
		report_string(report, "default_problem", atomicq_last_error());
		return;
	}
	report_string(report, "default",
		      atomicq_name(ATOMICQ_NAMES_BACKEND, atomicq_device_backend(device)));
	atomicq_device_close(device);
}

static int wait_ring(uint64_t node, double seconds)
{
	const struct atomicq_device_desc desc = { .backend = ATOMICQ_BACKEND_KERNEL, .node = node };
	struct atomicq_device *device = cli_open(&desc, false);
	double deadline = cli_now() + seconds;
	const char *problem;

	while ((problem = ring_problem(device)) && cli_now() < deadline)
		usleep(RING_POLL_US);
	atomicq_device_close(device);
	if (problem)
		cli_warn("%s", problem);
	return problem ? EXIT_FAILED : EXIT_OK;
}

int info_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "backend", required_argument, NULL, 'b' },
		CLI_GPU_OPTION,
		{ "json", no_argument, NULL, 'j' },
		{ "wait-ring", required_argument, NULL, 'w' },
		CLI_NODE_OPTION,
		CLI_HELP_OPTION,
		{},
	};
	struct atomicq_device_desc desc = {};
	struct report report = {};
	double wait = -1;
	bool works = true;
	int option;

	while ((option = cli_option(argc, argv, options, help, &desc)) >= 0) {
		if (option == 'j')
			report.json = true;
		else
			wait = cli_seconds("--wait-ring", optarg);
	}
	cli_argument(argc, argv, 0);
	if (wait >= 0)
		return wait_ring(desc.node, wait);

	report_open(&report, NULL, '{');
	report_string(&report, "version", atomicq_version());
	if (strcmp(atomicq_version(), AQ_VERSION) != 0)
		report_string(&report, "problem",
			      "this command is of version " AQ_VERSION
			      ", and libatomicq of another; install the same release of both");
	if (desc.backend == ATOMICQ_BACKEND_AUTO) {
		report_default(&report, &desc);
		report_backend(&report, ATOMICQ_BACKEND_CUDA, desc);
		report_backend(&report, ATOMICQ_BACKEND_KERNEL, desc);
		report_backend(&report, ATOMICQ_BACKEND_CPU, desc);
		report_opencl_unopened(&report);
	} else {
		works = report_backend(&report, desc.backend, desc);
	}
	report_close(&report, '}');
	return works ? EXIT_OK : EXIT_FAILED;
}
