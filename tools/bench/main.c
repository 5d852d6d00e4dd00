// SPDX-License-Identifier: MIT
/* atomicq bench: times a backend beside what one would write without it. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/bench.h"

#define MAX_COUNT (1 << 28)
#define MAX_SHAPES 100000

static const char help[] =
	"Usage: atomicq bench [OPTION]...\n"
	"Time a backend beside a peer, on the same data, and check each result.\n"
	"The peer is plain CUDA for cuda, plain OpenCL for opencl, a plain C loop for cpu,\n"
	"and the cpu backend for kernel. For opencl's ordered and exact scatters it is the\n"
	"cuda backend, if that has a GPU of the same name.\n"
	"\n" CLI_DEVICE_HELP
	"  --suite LIST    copy, random, uniform, operands, scatter, rows, sizes, floor,\n"
	"                  mixed, latency, oneshot, idle; or '*' (default: copy, scatter,\n"
	"                  rows, and the last four)\n"
	"  --work LIST     only these scatters: OP.TYPE/MODE, with +old for old values\n"
	"  --pattern LIST  one, bins256, zipf1M, uniform1M, uniform256M, sorted, latehot,\n"
	"                  halfhot (default: all; uniform256M only on a GPU); or a case of\n"
	"                  random, uniform or operands, such as '*#7', 8000 or wide\n"
	"  --seed N        which shapes the random suite draws (default: 1)\n"
	"  --shapes N      and how many (default: 100 on cuda, else 20)\n"
	"  --count N       elements in a scatter (default: 64M on a GPU, else 4M; floor: 1M)\n"
	"  --repeat N      timed runs, whose median counts (default: 5)\n"
	"  --limit S       use fewer elements where a run would take over S seconds\n"
	"                  (default: 0.5)\n"
	"  --wide          64-bit indices, as PyTorch has, instead of 32-bit ones\n"
	"  --json          print JSON\n"
	"\n"
	"A LIST is shell patterns, joined by commas. With --work or --pattern, the default\n"
	"suite is scatter. The exit status is 1 if a result was wrong, whatever the speed.\n"
	"\n"
	"Example:\n"
	"  atomicq bench --work 'add.f32/*' --pattern 'bins256,*1M'\n";

static const struct suite {
	const char *name;
	void (*run)(struct bench *bench);
	bool brief;
} suites[] = {
	{ "copy", suite_copy }, /* first, since the scatters are measured against it */
	{ "random", suite_random },
	{ "uniform", suite_uniform },
	{ "operands", suite_operands },
	{ "scatter", suite_scatter },
	{ "rows", suite_rows },
	{ "sizes", suite_sizes },
	{ "floor", suite_floor, .brief = true },
	{ "mixed", suite_mixed },
	{ "latency", suite_latency },
	{ "oneshot", suite_oneshot },
	{ "idle", suite_idle },
};

bool bench_selects(const char *globs, const char *name)
{
	char glob[128];

	if (!globs)
		return true;
	while (*globs) {
		int length = strcspn(globs, ",");

		snprintf(glob, sizeof(glob), "%.*s", length, globs);
		if (!fnmatch(glob, name, FNM_CASEFOLD))
			return true;
		globs += length + (globs[length] == ',');
	}
	return false;
}

bool bench_on_own_gpu(const struct bench *bench)
{
	uint64_t features;

	cli_check(atomicq_device_query(bench->site.device, ATOMICQ_PARAM_FEATURES, &features));
	return features & ATOMICQ_FEATURE_GPU && bench->site.backend != ATOMICQ_BACKEND_KERNEL;
}

uint64_t bench_elements(const struct bench *bench)
{
	if (bench->count)
		return bench->count;
	return bench_on_own_gpu(bench) ? 1 << 26 : 1 << 22;
}

static int compare_doubles(const void *a, const void *b)
{
	const double *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

double bench_quantile(double *samples, size_t count, double fraction)
{
	qsort(samples, count, sizeof(*samples), compare_doubles);
	return samples[(size_t)(fraction * (count - 1) + 0.5)];
}

static uint64_t bounded(const char *option, uint64_t min, uint64_t max)
{
	uint64_t number = cli_number(option, optarg);

	if (number < min || number > max)
		cli_die("%s must be from %ju to %ju", option, (uintmax_t)min, (uintmax_t)max);
	return number;
}

static void run_suites(struct bench *bench, const char *chosen)
{
	if (!chosen)
		chosen = bench->works || bench->patterns ?
				 "scatter" :
				 "copy,scatter,rows,mixed,latency,oneshot,idle";
	results_begin(bench);
	for (const struct suite *suite = suites; suite < suites + ARRAY_SIZE(suites); suite++) {
		if (!bench_selects(chosen, suite->name))
			continue;
		suite->run(bench);
		results_flush(bench, suite->name, suite->brief);
	}
	results_end(bench);
	if (!bench->nr_printed)
		cli_die("nothing matches that --suite, --work and --pattern; try --help");
}

/* OpenCL's name for a GPU starts with CUDA's. */
static void open_cuda_beside_opencl(struct bench *bench, struct atomicq_device_desc desc)
{
	struct atomicq_device *device;
	const char *name;
	bool same;

	desc.backend = ATOMICQ_BACKEND_CUDA;
	desc.engine = ATOMICQ_ENGINE_AUTO;
	if (bench->site.backend != ATOMICQ_BACKEND_OPENCL || atomicq_device_open(&desc, &device))
		return;
	name = atomicq_device_name(device);
	same = !strncmp(atomicq_device_name(bench->site.device), name, strlen(name));
	atomicq_device_close(device);
	if (same)
		site_open(&bench->cuda, &desc, bench->site.index_size);
}

int bench_main(int argc, char **argv)
{
	static const struct option options[] = {
		CLI_DEVICE_OPTIONS,
		{ "suite", required_argument, NULL, 's' },
		{ "work", required_argument, NULL, 'w' },
		{ "pattern", required_argument, NULL, 'p' },
		{ "count", required_argument, NULL, 'c' },
		{ "seed", required_argument, NULL, 'S' },
		{ "shapes", required_argument, NULL, 'n' },
		{ "repeat", required_argument, NULL, 'r' },
		{ "limit", required_argument, NULL, 'l' },
		{ "wide", no_argument, NULL, 'W' },
		{ "json", no_argument, NULL, 'j' },
		CLI_HELP_OPTION,
		{},
	};
	const struct atomicq_device_desc cpu = { .backend = ATOMICQ_BACKEND_CPU };
	struct bench bench = { .seed = 1, .repeat = 5, .limit = 0.5 };
	struct atomicq_device_desc desc = {};
	unsigned int index_size = 4;
	const char *chosen = NULL;
	int option;

	while ((option = cli_option(argc, argv, options, help, &desc)) >= 0) {
		if (option == 's')
			chosen = optarg;
		else if (option == 'w')
			bench.works = optarg;
		else if (option == 'p')
			bench.patterns = optarg;
		else if (option == 'c')
			bench.count = bounded("--count", MIN_COUNT, MAX_COUNT);
		else if (option == 'S')
			bench.seed = cli_number("--seed", optarg);
		else if (option == 'n')
			bench.shapes = bounded("--shapes", 1, MAX_SHAPES);
		else if (option == 'r')
			bench.repeat = bounded("--repeat", 1, MAX_REPEAT);
		else if (option == 'l')
			bench.limit = cli_seconds("--limit", optarg);
		else if (option == 'W')
			index_size = 8;
		else
			bench.report.json = true;
	}
	cli_argument(argc, argv, 0);

	site_open(&bench.site, &desc, index_size);
	site_open(&bench.cpu, &cpu, index_size);
	if (!bench.shapes)
		bench.shapes = bench.site.backend == ATOMICQ_BACKEND_CUDA ? 100 : 20;
	open_cuda_beside_opencl(&bench, desc);
	run_suites(&bench, chosen);
	if (bench.cuda.device)
		site_close(&bench.cuda);
	site_close(&bench.cpu);
	site_close(&bench.site);
	return bench.nr_wrong ? EXIT_FAILED : EXIT_OK;
}
