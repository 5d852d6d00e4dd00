/* SPDX-License-Identifier: MIT */
/* What the subcommands share: exit statuses, messages, options and opening a device. */
#ifndef TOOLS_CLI_H
#define TOOLS_CLI_H

#include <getopt.h>
#include <stdbool.h>

#include <atomicq.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define __printf(text, first) __attribute__((format(printf, text, first)))

enum {
	EXIT_OK,
	EXIT_FAILED, /* the work ran, and went wrong */
	EXIT_REFUSED, /* it could not run, or its output could not be written */
};

int bench_main(int argc, char **argv);
int conform_main(int argc, char **argv);
int engine_main(int argc, char **argv);
int info_main(int argc, char **argv);
int record_main(int argc, char **argv);
int run_main(int argc, char **argv);

/* Tells systemd, if it started this process, that the service is up. */
void notify_ready(void);

/* Such as "atomicq run". Messages start with it. */
extern const char *cli_name;

__printf(1, 2) void cli_warn(const char *format, ...);
/* Exits with EXIT_REFUSED. */
__printf(1, 2) _Noreturn void cli_die(const char *format, ...);
/* Dies with the library's message if @ret is an error, and returns it otherwise. */
int cli_check(int ret);
/* The library's message, less the number of the command that it blames; or ULONG_MAX for none. */
const char *cli_last_cause(unsigned long *command);
/* Dies if anything written to standard output has been lost. */
void cli_flush(void);

/* These die when memory runs out. */
void *cli_calloc(size_t count, size_t size);
/* Makes room for one more in an array of @count elements that only this call has allocated. */
void *cli_grow(void *array, size_t count, size_t size);

/* clang-format off */
#define CLI_HELP_OPTION { "help", no_argument, NULL, 'h' }
#define CLI_NODE_OPTION { "node", required_argument, NULL, 'N' }
#define CLI_GPU_OPTION { "gpu", required_argument, NULL, 'G' }
#define CLI_DEVICE_OPTIONS \
	CLI_GPU_OPTION, \
	CLI_NODE_OPTION, \
	{ "backend", required_argument, NULL, 'b' }, \
	{ "engine", required_argument, NULL, 'e' }
/* clang-format on */
#define CLI_GPU_HELP "  --gpu N         which device of cuda or opencl (default: 0)\n"
#define CLI_NODE_HELP \
	"  --node N        which of the module's nodes (default: $ATOMICQ_NODE, or 0)\n"
#define CLI_DEVICE_HELP                                                                         \
	"  --backend B     auto, cpu, cuda, opencl or kernel (auto: $ATOMICQ_BACKEND, or\n"     \
	"                  the first of cuda, kernel and cpu that works)\n"                     \
	"  --engine E      where jobs must run: auto, cpu, ring, cuda or opencl\n" CLI_GPU_HELP \
		CLI_NODE_HELP

/*
 * getopt_long(), which itself deals with --help, with mistakes, and with
 * CLI_DEVICE_OPTIONS if there is a @desc to put them in.
 */
int cli_option(int argc, char **argv, const struct option *options, const char *help,
	       struct atomicq_device_desc *desc);
/* The one argument after the options, or NULL. Dies if there are more than @max. */
const char *cli_argument(int argc, char **argv, int max);
/* A number, perhaps with a K, M, G or T (powers of 1024). */
uint64_t cli_number(const char *option, const char *text);
double cli_seconds(const char *option, const char *text);

struct atomicq_device *cli_open(const struct atomicq_device_desc *desc, bool verbose);

/* In seconds, on a clock that never steps. */
double cli_now(void);
/* The next of a stream of well-mixed numbers. */
uint64_t cli_random(uint64_t *state);

#endif /* TOOLS_CLI_H */
