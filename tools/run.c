// SPDX-License-Identifier: MIT
/* atomicq run: a script as one job. */
#include <errno.h>
#include <inttypes.h>

#include "tools/script/script.h"

static const char help[] =
	"Usage: atomicq run [OPTION]... FILE\n"
	"Run a script as one job. With - as FILE, read standard input.\n"
	"\n" CLI_DEVICE_HELP "  --hex           print bit patterns\n"
	"  --verbose       say on standard error where the job ran, and why\n"
	"\n"
	"Statements, one a line (atomicq(1) has the rest):\n"
	"  buffer NAME TYPE COUNT [device|local] [= VALUE...]\n"
	"  image NAME TYPE DIM SIZE... [device] [= VALUE...]\n"
	"  OP.TYPE NAME[I] OPERAND... [bounds=drop] [scope=S] [order=O]\n"
	"  scatter OP.TYPE TARGET INDEX OPERAND... [mode=M] [row=R] [old=NAME] [mask=NAME]\n"
	"          [source=NAME]\n"
	"  copy TO FROM\n"
	"  fill NAME VALUE\n"
	"  print NAME\n"
	"\n"
	"Exit status: 0; 1 if the job ended with an error; 2 if it was refused.\n"
	"\n"
	"Example:\n"
	"  atomicq run - <<EOF\n"
	"  buffer bins u32 4\n"
	"  buffer keys u32 5 = 3 0 3 1 3\n"
	"  scatter add.u32 bins keys 1\n"
	"  print bins\n"
	"  EOF\n";

/* Prints the library's last error, at the line of the command that it blames. */
static void blame(const struct script *script)
{
	unsigned long command;
	const char *cause = cli_last_cause(&command);

	if (command < script->nr_lines)
		fprintf(stderr, "%s:%lu: %s\n", script->text->name, script->lines[command], cause);
	else
		fprintf(stderr, "%s: %s\n", script->text->name, cause);
}

static void explain(const struct script *script, struct atomicq_job *job,
		    const struct atomicq_status *status)
{
	const char *strategy;

	cli_warn("%zu commands ran on engine %s, reason %s", script->nr_lines,
		 atomicq_name(ATOMICQ_NAMES_ENGINE, status->engine),
		 atomicq_name(ATOMICQ_NAMES_REASON, status->reason));
	cli_warn("%" PRIu64 " elements scattered; %" PRIu64 " indices skipped, %" PRIu64 " dropped",
		 script->elements, status->skipped, status->dropped);
	for (unsigned int i = 0; (strategy = atomicq_job_strategy(job, i)); i++)
		cli_warn("strategy %s", strategy);
}

static int finish(const struct script *script, struct atomicq_job *job, bool hex, bool verbose)
{
	struct atomicq_status status;
	int ret = atomicq_job_wait(job, ATOMICQ_FOREVER, &status);

	/* A job that never ran has no output. */
	if (ret && ret != -ERANGE) {
		blame(script);
		return EXIT_FAILED;
	}
	script_print(script, job, hex, stdout);
	cli_flush();
	if (verbose)
		explain(script, job, &status);
	if (!ret)
		return EXIT_OK;

	fprintf(stderr,
		"%s:%lu: the %s at position %" PRIu64 " is out of range; the job skipped %" PRIu64
		" in all\n",
		script->text->name,
		status.first_command < script->nr_lines ? script->lines[status.first_command] : 0,
		script->sourced ? "index or source" : "index", status.first_position,
		status.skipped);
	return EXIT_FAILED;
}

static int submit(const struct script *script, bool hex, bool verbose)
{
	const struct atomicq_submit wait = { .flags = ATOMICQ_SUBMIT_WAIT };
	struct atomicq_queue *queue;
	int status = EXIT_REFUSED;
	struct atomicq_job *job;

	cli_check(atomicq_queue_create(script->device, &queue));
	if (atomicq_queue_submit(queue, script->cmdbuf, &wait, &job)) {
		blame(script);
	} else {
		status = finish(script, job, hex, verbose);
		atomicq_job_destroy(job);
	}
	atomicq_queue_destroy(queue);
	return status;
}

int run_main(int argc, char **argv)
{
	static const struct option options[] = {
		CLI_DEVICE_OPTIONS,
		{ "hex", no_argument, NULL, 'x' },
		{ "verbose", no_argument, NULL, 'v' },
		CLI_HELP_OPTION,
		{},
	};
	struct atomicq_device_desc desc = {};
	int option, status = EXIT_REFUSED;
	bool hex = false, verbose = false;
	struct atomicq_device *device;
	struct script script;
	struct text text;
	const char *path;

	while ((option = cli_option(argc, argv, options, help, &desc)) >= 0) {
		hex |= option == 'x';
		verbose |= option == 'v';
	}
	path = cli_argument(argc, argv, 1);
	if (!path)
		cli_die("name a script, or - for standard input; try --help");

	text_open(&text, path);
	device = cli_open(&desc, verbose);
	if (script_read(&script, &text, device, UINT64_MAX))
		fprintf(stderr, "%s\n", text.error);
	else
		status = submit(&script, hex, verbose);
	script_free(&script);
	text_close(&text);
	atomicq_device_close(device);
	return status;
}
