// SPDX-License-Identifier: MIT
/* atomicq conform: checks a backend against recorded or generated vectors. */
#include <stdlib.h>

#include "tools/conform/conform.h"
#include "tools/value.h"

#define MAX_OPS 64
#define MAX_TYPES 32

static const char help[] =
	"Usage: atomicq conform [OPTION]... [FILE]\n"
	"Check a backend's results, bit for bit. Each vector runs as a single atomic and in\n"
	"ordered and unordered scatters, and its old values are checked too.\n"
	"\n"
	"A line of FILE (- for standard input) is `OP.TYPE before operand [operand] after`,\n"
	"in hexadecimal. With no FILE, edge and random cases of every op and type are\n"
	"checked against atomicq_compute().\n"
	"\n" CLI_DEVICE_HELP "  --random N      random cases for each op and type (default: 256)\n"
	"  --seed N        of the random cases (default: 1)\n"
	"  --summary       count the results of each op and type, and list no failures\n"
	"  --any-nan       where a NaN is expected, accept any NaN\n"
	"  --print         run nothing: print the generated cases, as a FILE\n"
	"  --verbose       say on standard error where the jobs ran, and why\n"
	"\n"
	"Exit status: 0; 1 if a vector failed; 2 for a malformed line, or no vectors.\n"
	"\n"
	"Example:\n"
	"  echo 'add.f16 3c00 3c00 4000' | atomicq conform --backend cpu -\n";

struct tally {
	size_t passed;
	size_t failed;
};

struct tallies {
	struct tally all, each[MAX_OPS][MAX_TYPES];
	bool summary;
};

static void put_hex(const char *label, enum atomicq_type type, struct atomicq_value value)
{
	struct value_text text = value_format_hex(type, value);

	printf("%s %s", label, text.chars + 2);
}

static void print_failure(const struct vector *vector, const char *file)
{
	enum atomicq_type type = vector->type;

	if (file)
		printf("%s:%lu: ", file, vector->line);
	printf("%s.", atomicq_name(ATOMICQ_NAMES_OP, vector->op));
	put_hex(atomicq_name(ATOMICQ_NAMES_TYPE, type), type, vector->before);
	for (int i = 0; i < atomicq_op_operands(vector->op, type); i++)
		put_hex("", type, vector->operand[i]);
	put_hex(vector->wrong_old ? ": expected the old value" : ": expected", type,
		vector->wrong_old ? vector->before : vector->after);
	put_hex(", got", type, vector->got);
	printf(" from %s\n", vector->way);
}

/* Uses the vectors up. */
static void check(struct runner *runner, struct vectors *vectors, const char *file,
		  struct tallies *tallies)
{
	runner_run(runner, vectors);
	for (size_t i = 0; i < vectors->count; i++) {
		const struct vector *vector = &vectors->list[i];
		struct tally *own = &tallies->each[vector->op][vector->type];

		++*(vector->way ? &own->failed : &own->passed);
		++*(vector->way ? &tallies->all.failed : &tallies->all.passed);
		if (vector->way && !tallies->summary)
			print_failure(vector, file);
	}
	free(vectors->list);
}

static void print_summary(const struct tallies *tallies)
{
	for (int op = 0; op < MAX_OPS; op++) {
		for (int type = 0; type < MAX_TYPES; type++) {
			const struct tally *own = &tallies->each[op][type];

			if (own->passed || own->failed)
				printf("%s.%s: %zu passed, %zu failed\n",
				       atomicq_name(ATOMICQ_NAMES_OP, op),
				       atomicq_name(ATOMICQ_NAMES_TYPE, type), own->passed,
				       own->failed);
		}
	}
}

static void print_all(struct vectors *vectors)
{
	for (size_t i = 0; i < vectors->count; i++)
		vector_print(&vectors->list[i]);
	free(vectors->list);
}

/* Without a @runner, it prints them. */
static void check_generated(struct runner *runner, uint64_t random, uint64_t seed,
			    struct tallies *tallies)
{
	for (int op = 0; atomicq_name(ATOMICQ_NAMES_OP, op); op++) {
		for (int type = 0; atomicq_name(ATOMICQ_NAMES_TYPE, type); type++) {
			struct vectors vectors = {};

			if (atomicq_op_operands(op, type) < 0)
				continue;
			vectors_generate(&vectors, op, type, random, &seed);
			if (runner)
				check(runner, &vectors, NULL, tallies);
			else
				print_all(&vectors);
		}
	}
}

/* Returns the file's name for messages, or NULL if it is no good. */
static const char *load(const char *path, struct vectors *vectors)
{
	struct text text;
	int ret;

	text_open(&text, path);
	ret = vectors_read(vectors, &text);
	text_close(&text);
	if (!ret && vectors->count)
		return text.name;

	if (ret)
		fprintf(stderr, "%s\n", text.error);
	else
		fprintf(stderr, "%s: there are no vectors in it\n", text.name);
	free(vectors->list);
	return NULL;
}

int conform_main(int argc, char **argv)
{
	static const struct option options[] = {
		CLI_DEVICE_OPTIONS,
		{ "random", required_argument, NULL, 'r' },
		{ "seed", required_argument, NULL, 's' },
		{ "summary", no_argument, NULL, 'm' },
		{ "any-nan", no_argument, NULL, 'n' },
		{ "print", no_argument, NULL, 'p' },
		{ "verbose", no_argument, NULL, 'v' },
		CLI_HELP_OPTION,
		{},
	};
	struct atomicq_device_desc desc = {};
	uint64_t random = 256, seed = 1;
	struct atomicq_device *device;
	struct vectors vectors = {};
	struct tallies tallies = {};
	struct runner *runner;
	bool verbose = false, any_nan = false, print = false;
	const char *file;
	int option;

	while ((option = cli_option(argc, argv, options, help, &desc)) >= 0) {
		if (option == 'r')
			random = vectors_random_count(optarg);
		else if (option == 's')
			seed = cli_number("--seed", optarg);
		else if (option == 'm')
			tallies.summary = true;
		else if (option == 'n')
			any_nan = true;
		else if (option == 'p')
			print = true;
		else
			verbose = true;
	}
	file = cli_argument(argc, argv, !print);
	if (print) {
		check_generated(NULL, random, seed, NULL);
		return EXIT_OK;
	}
	if (file) {
		file = load(file, &vectors);
		if (!file)
			return EXIT_REFUSED;
	}

	device = cli_open(&desc, verbose);
	runner = runner_create(device, any_nan);
	if (file)
		check(runner, &vectors, file, &tallies);
	else
		check_generated(runner, random, seed, &tallies);
	if (verbose)
		runner_explain(runner);
	runner_destroy(runner);
	atomicq_device_close(device);

	if (tallies.summary)
		print_summary(&tallies);
	printf("%zu passed, %zu failed\n", tallies.all.passed, tallies.all.failed);
	return tallies.all.failed ? EXIT_FAILED : EXIT_OK;
}
