// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>

#include "tools/cli.h"

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "info", info_main, "show which backends work, and what to do about the rest" },
	{ "run", run_main, "run a script as one job" },
	{ "conform", conform_main, "check a backend's results, bit for bit" },
	{ "record", record_main, "write what a GPU's own instructions do, as vectors" },
	{ "bench", bench_main, "time a backend beside plain CUDA, OpenCL or C" },
	{ "engine", engine_main, "serve the kernel module's ring" },
};

static void usage(FILE *out)
{
	fputs("Usage: atomicq COMMAND [OPTION]...\n"
	      "Run batches of atomic operations, with the same bits on a GPU and on a CPU.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
	fputs("\n`atomicq COMMAND --help` gives a command's options and an example, and\n"
	      "`atomicq --version` the library's version.\n",
	      out);
}

static int dispatch(int argc, char **argv)
{
	static char name[32];

	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		usage(stdout);
		return EXIT_OK;
	}
	if (!strcmp(argv[0], "--version")) {
		printf("atomicq %s\n", atomicq_version());
		return EXIT_OK;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[0], commands[i].name)) {
			snprintf(name, sizeof(name), "atomicq %s", commands[i].name);
			cli_name = name;
			return commands[i].main(argc, argv);
		}
	}
	cli_die("unknown command '%s'; try --help", argv[0]);
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2) {
		usage(stderr);
		return EXIT_REFUSED;
	}
	status = dispatch(argc - 1, argv + 1);
	cli_flush();
	return status;
}
