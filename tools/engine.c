// SPDX-License-Identifier: MIT
/* atomicq engine: serves the module's ring until a signal stops it. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "tools/cli.h"

static const char help[] =
	"Usage: atomicq engine [OPTION]...\n"
	"Serve the kernel module's ring, so that its jobs run on this machine's GPU.\n"
	"\n"
	"  --backend B     what runs the jobs: cuda, opencl, cpu, or auto for the first\n"
	"                  of those that has a GPU, or else cpu\n"
	"  --file FILE     serve a virtual machine, whose ivshmem device FILE backs;\n"
	"                  without it, lend memory to this machine's module (needs root)\n"
	"  --socket PATH   with --file: listen here for QEMU's ivshmem-doorbell device,\n"
	"                  which wakes the engine and the guest so that neither polls\n"
	"  --node N        without --file: the module's node to serve (default:\n"
	"                  $ATOMICQ_NODE, or 0)\n"
	"  --gpu N         which GPU runs the jobs (default: 0)\n"
	"  --size N        of the shared memory, a power of two (default: FILE's, or 256M)\n"
	"  --max-memory N  the most that jobs and device buffers may take (default: all of\n"
	"                  a GPU's memory, or half of the machine's)\n"
	"\n"
	"It prints a line that starts with `ready` once the module can connect. SIGINT or\n"
	"SIGTERM stops it, and it prints its counters.\n"
	"\n"
	"Example:\n"
	"  atomicq engine --file /run/guest0.ring --size 64M\n";

static struct atomicq_server *server;

static void on_signal(int signal)
{
	atomicq_server_stop(server);
}

static struct atomicq_device *open_device(struct atomicq_device_desc *desc)
{
	struct atomicq_device *device;

	if (desc->backend == ATOMICQ_BACKEND_KERNEL)
		cli_die("the module cannot serve its own ring; use --backend cuda, opencl or cpu");
	if (desc->backend == ATOMICQ_BACKEND_AUTO) {
		desc->backend = ATOMICQ_BACKEND_CUDA;
		if (!atomicq_device_open(desc, &device))
			return device;
		cli_warn("no GPU through CUDA: %s", atomicq_last_error());
		desc->backend = ATOMICQ_BACKEND_OPENCL;
		desc->needs = ATOMICQ_FEATURE_GPU;
		if (!atomicq_device_open(desc, &device))
			return device;
		cli_warn("serving from the CPU: %s", atomicq_last_error());
		desc->needs = 0;
		desc->backend = ATOMICQ_BACKEND_CPU;
	}
	return cli_open(desc, false);
}

/* Signals stay blocked except while there is a server for the handler to stop. */
static int serve(const sigset_t *signals)
{
	const struct sigaction action = { .sa_handler = on_signal };
	struct atomicq_server_counters counters;
	int ret;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	pthread_sigmask(SIG_UNBLOCK, signals, NULL);
	ret = atomicq_server_run(server);
	pthread_sigmask(SIG_BLOCK, signals, NULL);
	if (ret)
		cli_warn("%s", atomicq_last_error());

	atomicq_server_get_counters(server, &counters);
	printf("stopped: %" PRIu64 " jobs, %" PRIu64 " refused, %" PRIu64 " connections\n",
	       counters.jobs, counters.refused, counters.generations);
	return ret ? EXIT_FAILED : EXIT_OK;
}

int engine_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "backend", required_argument, NULL, 'b' },
		{ "file", required_argument, NULL, 'f' },
		{ "socket", required_argument, NULL, 'k' },
		{ "size", required_argument, NULL, 's' },
		{ "max-memory", required_argument, NULL, 'm' },
		CLI_GPU_OPTION,
		CLI_NODE_OPTION,
		CLI_HELP_OPTION,
		{},
	};
	struct atomicq_device_desc device_desc = {};
	struct atomicq_server_desc desc = {};
	struct atomicq_device *device;
	int option, status;
	sigset_t signals;

	while ((option = cli_option(argc, argv, options, help, &device_desc)) >= 0) {
		if (option == 'f')
			desc.file = optarg;
		else if (option == 'k')
			desc.socket = optarg;
		else if (option == 's')
			desc.size = cli_number("--size", optarg);
		else
			desc.max_memory = cli_number("--max-memory", optarg);
	}
	cli_argument(argc, argv, 0);
	desc.node = device_desc.node;

	/* Before the library starts threads, so that they inherit the mask. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	device = open_device(&device_desc);
	cli_check(atomicq_server_create(device, &desc, &server));
	printf("ready: serving %s with the %s backend, on %s\n",
	       desc.file ?: "this machine's module",
	       atomicq_name(ATOMICQ_NAMES_BACKEND, atomicq_device_backend(device)),
	       atomicq_device_name(device));
	cli_flush();
	notify_ready();

	status = serve(&signals);
	atomicq_server_destroy(server);
	atomicq_device_close(device);
	return status;
}
