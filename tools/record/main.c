// SPDX-License-Identifier: MIT
/* atomicq record: writes what a device's own instructions do, as vectors. */
#include <dlfcn.h>
#include <stdlib.h>

#include "tools/bench/peer.h"
#include "tools/conform/conform.h"
#include "tools/record/recorder.h"
#include "tools/value.h"

static const char help[] =
	"Usage: atomicq record --backend cuda|opencl [OPTION]...\n"
	"Run a device's own atomic instructions and builtins on edge and random cases, and\n"
	"print the results as vectors. `atomicq conform` then shows where they differ from\n"
	"atomicq's ops. The backend itself is not used, so it need not work.\n"
	"\n" CLI_GPU_HELP "  --random N      random cases for each instruction (default: 128)\n"
	"  --seed N        of the random cases (default: 1)\n"
	"\n"
	"Exit status: 0; 1 if an atomic returned a wrong old value; 2 if it could not run.\n"
	"\n"
	"Example:\n"
	"  atomicq record --backend opencl | atomicq conform --backend cpu --summary -\n";

static void check(const char *problem)
{
	if (problem)
		cli_die("%s", problem);
}

static const struct recorder *open_recorder(const struct atomicq_device_desc *desc)
{
	bool is_cuda = desc->backend == ATOMICQ_BACKEND_CUDA;
	uintptr_t device = desc->cuda_device;
	const struct recorder *recorder;
	char name[256] = "";
	void *handle;

	if (!is_cuda && desc->backend != ATOMICQ_BACKEND_OPENCL)
		cli_die("give --backend cuda or --backend opencl");
	if (!is_cuda) {
		cli_check(atomicq_opencl_device(desc->opencl_device, &handle, name, sizeof(name)));
		device = (uintptr_t)handle;
	}
	handle = dlopen(is_cuda ? PEER_LIBRARY : PEER_OPENCL_LIBRARY, RTLD_NOW);
	recorder = handle ? dlsym(handle, RECORDER_SYMBOL) : NULL;
	if (!recorder)
		cli_die("%s; it comes with the backend's plug-in", dlerror());
	check(recorder->open(device, name, sizeof(name)));
	printf("# Recorded on %s.\n# Each section is headed by what ran.\n", name);
	return recorder;
}

/* Returns whether every old value was right. */
static bool record(const struct recorder *recorder, unsigned int n, const struct vectors *vectors)
{
	struct sample *samples = cli_calloc(vectors->count, sizeof(*samples));
	enum atomicq_type type = recorder->instructions[n].type;
	bool right = true;

	for (size_t i = 0; i < vectors->count; i++) {
		const struct vector *vector = &vectors->list[i];

		samples[i] = (struct sample){ vector->before,
					      { vector->operand[0], vector->operand[1] } };
	}
	check(recorder->run(n, samples, vectors->count));

	printf("# %s%s\n", recorder->instructions[n].name,
	       samples->ran.lo ? "" : ": not on this device, or not in this build");
	for (size_t i = 0; i < vectors->count && samples->ran.lo; i++) {
		struct atomicq_value old = value_load(type, &samples[i].old);
		struct vector vector = vectors->list[i];

		vector.after = value_load(type, &samples[i].after);
		vector_print(&vector);
		if (!value_equal(old, vector.before)) {
			printf("# That returned %s as the old value.\n",
			       value_format_hex(type, old).chars + 2);
			right = false;
		}
	}
	free(samples);
	return right;
}

int record_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "backend", required_argument, NULL, 'b' },
		CLI_GPU_OPTION,
		{ "random", required_argument, NULL, 'r' },
		{ "seed", required_argument, NULL, 's' },
		CLI_HELP_OPTION,
		{},
	};
	struct atomicq_device_desc desc = {};
	uint64_t random = 128, seed = 1;
	const struct recorder *recorder;
	bool right = true;
	int option;

	while ((option = cli_option(argc, argv, options, help, &desc)) >= 0) {
		if (option == 'r')
			random = vectors_random_count(optarg);
		else
			seed = cli_number("--seed", optarg);
	}
	cli_argument(argc, argv, 0);

	recorder = open_recorder(&desc);
	for (unsigned int n = 0; recorder->instructions[n].name; n++) {
		struct vectors vectors = {};

		vectors_generate(&vectors, recorder->instructions[n].op,
				 recorder->instructions[n].type, random, &seed);
		right &= record(recorder, n, &vectors);
		free(vectors.list);
	}
	if (!right)
		cli_warn("some atomics returned a wrong old value; the comments say which");
	return right ? EXIT_OK : EXIT_FAILED;
}
