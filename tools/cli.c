// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/cli.h"

const char *cli_name = "atomicq";

static void vwarn(const char *format, va_list args)
{
	fflush(stdout);
	fprintf(stderr, "%s: ", cli_name);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
}

void cli_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarn(format, args);
	va_end(args);
}

void cli_die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarn(format, args);
	va_end(args);
	exit(EXIT_REFUSED);
}

int cli_check(int ret)
{
	if (ret < 0)
		cli_die("%s", atomicq_last_error());
	return ret;
}

const char *cli_last_cause(unsigned long *command)
{
	static const char prefix[] = "command ";
	const char *message = atomicq_last_error();
	char *end;

	if (!strncmp(message, prefix, strlen(prefix))) {
		*command = strtoul(message + strlen(prefix), &end, 10);
		if (!strncmp(end, ": ", 2))
			return end + 2;
	}
	*command = ULONG_MAX;
	return message;
}

void cli_flush(void)
{
	if (fflush(stdout))
		cli_die("cannot write the output: %s", strerror(errno));
	if (ferror(stdout))
		cli_die("cannot write the output");
}

void *cli_calloc(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		cli_die("out of memory");
	return memory;
}

void *cli_grow(void *array, size_t count, size_t size)
{
	/* The capacity is always a power of two, so it need not be stored. */
	if (count & (count - 1))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, size);
	if (!array)
		cli_die("out of memory");
	return array;
}

int cli_option(int argc, char **argv, const struct option *options, const char *help,
	       struct atomicq_device_desc *desc)
{
	for (;;) {
		int option = getopt_long(argc, argv, ":h", options, NULL);

		if (option == 'h') {
			fputs(help, stdout);
			cli_flush();
			exit(EXIT_OK);
		} else if (option == ':') {
			cli_die("%s needs a value", argv[optind - 1]);
		} else if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0) {
			cli_die("unknown option -%c; try --help", optopt);
		} else if (option == '?') {
			cli_die("unknown option %s; try --help", argv[optind - 1]);
		} else if (option == 'b' && desc) {
			desc->backend = cli_check(atomicq_lookup(ATOMICQ_NAMES_BACKEND, optarg));
		} else if (option == 'G' && desc) {
			desc->opencl_device = cli_number("--gpu", optarg);
			if (desc->opencl_device > INT32_MAX)
				cli_die("--gpu: %s is too large", optarg);
			desc->cuda_device = desc->opencl_device;
		} else if (option == 'e' && desc) {
			desc->engine = cli_check(atomicq_lookup(ATOMICQ_NAMES_ENGINE, optarg));
		} else if (option == 'N' && desc) {
			desc->node = cli_number("--node", optarg) ?: ATOMICQ_ZERO;
		} else {
			return option;
		}
	}
}

const char *cli_argument(int argc, char **argv, int max)
{
	if (argc - optind > max)
		cli_die("unexpected argument '%s'; try --help", argv[optind + max]);
	return optind < argc ? argv[optind] : NULL;
}

uint64_t cli_number(const char *option, const char *text)
{
	static const char units[] = "KMGT";
	const char *unit;
	uint64_t number;
	int shift = 0;
	char *end;

	errno = 0;
	number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	if (unit) {
		shift = 10 * (unit - units + 1);
		end += strcasecmp(end + 1, "iB") ? 1 : 3;
	}
	if (!isdigit((unsigned char)*text) || *end)
		cli_die("%s takes a number such as 4096 or 64M, not '%s'", option, text);
	if (errno || number > UINT64_MAX >> shift)
		cli_die("%s: %s is too large", option, text);
	return number << shift;
}

double cli_seconds(const char *option, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !isfinite(seconds) || seconds < 0)
		cli_die("%s takes a number of seconds, not '%s'", option, text);
	return seconds;
}

struct atomicq_device *cli_open(const struct atomicq_device_desc *desc, bool verbose)
{
	struct atomicq_device *device;

	cli_check(atomicq_device_open(desc, &device));
	if (verbose)
		cli_warn("backend %s, on %s (%s)",
			 atomicq_name(ATOMICQ_NAMES_BACKEND, atomicq_device_backend(device)),
			 atomicq_device_name(device), atomicq_device_why(device));
	return device;
}

double cli_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec * 1e-9;
}

/* SplitMix64, by Steele, Lea and Flood. */
uint64_t cli_random(uint64_t *state)
{
	uint64_t x = *state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}
