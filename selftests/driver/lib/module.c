// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "module.h"

#define MAX_CHANGES 16
/* The engine of the test before may still be on its way out. */
#define SETTLE_MS 2000

/* Shared with every test's process, so that one which crashes is cleaned up after too. */
static struct {
	bool injected;
	unsigned int count;
	struct {
		char path[96];
		uint64_t value;
	} was[MAX_CHANGES];
} * changes;

static __attribute__((constructor)) void track_changes(void)
{
	changes = shared_memory(sizeof(*changes));
	atexit(module_reset);
}

void module_set(const char *parameter, uint64_t value)
{
	__typeof__(changes->was[0]) *was = &changes->was[changes->count];

	REQUIRE(changes->count < MAX_CHANGES);
	snprintf(was->path, sizeof(was->path), "/sys/module/atomicq/parameters/%s", parameter);
	was->value = file_number(was->path, "");
	changes->count++;
	REQUIRE(!file_write(was->path, "%" PRIu64, value));
}

void module_inject(const char *knob, uint64_t value)
{
	char path[96];

	snprintf(path, sizeof(path), MODULE_DEBUGFS "%s", knob);
	changes->injected = true;
	REQUIRE(!file_write(path, "%" PRIu64, value));
}

void module_reset(void)
{
	if (changes->injected) {
		changes->injected = false;
		file_write(MODULE_DEBUGFS "decline_nth", "0");
		file_write(MODULE_DEBUGFS "lose_nth", "0");
		file_write(MODULE_DEBUGFS "timeout_nth", "0");
	}
	while (changes->count) {
		changes->count--;
		file_write(changes->was[changes->count].path, "%" PRIu64,
			   changes->was[changes->count].value);
	}
}

void module_be_patient(void)
{
	module_set("heartbeat_timeout_ms", UINT32_MAX);
	module_set("deadline_ms", UINT32_MAX);
}

static const char *module_file(void)
{
	return getenv("ATOMICQ_TEST_MODULE") ?: "/lib/modules/atomicq.ko";
}

unsigned int engine_needs(void)
{
	return engine_on_host() ? NEED_HOST_ENGINE : NEED_FREE_RING;
}

bool ring_is(const struct client *client, enum atomicq_ring_state state)
{
	return client_param(client, ATOMICQ_PARAM_RING_STATE) == state;
}

static bool ring_comes_free(const struct client *client)
{
	uint64_t deadline = now_ms() + SETTLE_MS;

	if (engine_on_host())
		return false;
	while (ring_is(client, ATOMICQ_RING_READY) && now_ms() < deadline)
		usleep(1000);
	return !ring_is(client, ATOMICQ_RING_READY);
}

const char *module_lacks(unsigned int needs)
{
	struct client client = { .fd = try_open_device() };
	const char *lack = NULL;

	if (client.fd < 0)
		return client.fd == -EACCES ? "no permission to open the device" :
					      "the module is not loaded";
	if (needs & NEED_ROOT && geteuid())
		lack = "needs root";
	else if ((needs & NEED_MODULE_FILE) == NEED_MODULE_FILE && access(module_file(), R_OK))
		lack = "unloads the module: set ATOMICQ_TEST_MODULE to its file";
	else if ((needs & NEED_DEBUGFS) == NEED_DEBUGFS &&
		 file_write(MODULE_DEBUGFS "lose_nth", "0"))
		lack = "needs debugfs, and a kernel that is not locked down";
	else if ((needs & NEED_HOST_ENGINE) == NEED_HOST_ENGINE && !engine_on_host())
		lack = "needs selftests/vm --ring cpu";
	else if ((needs & NEED_FREE_RING) == NEED_FREE_RING && !ring_comes_free(&client))
		lack = "another engine is attached";
	close(client.fd);
	return lack;
}

int try_module_load(const char *parameters)
{
	int err, fd = open(module_file(), O_RDONLY | O_CLOEXEC);

	REQUIRE(fd >= 0);
	err = syscall(SYS_finit_module, fd, parameters, 0) ? -errno : 0;
	close(fd);
	return err;
}

void module_load(void)
{
	REQUIRE(!try_module_load(getenv("ATOMICQ_VM_MODULE_ARGS") ?: ""));
}

int try_module_unload(void)
{
	return syscall(SYS_delete_module, DRM_ATOMICQ_NAME, O_NONBLOCK) ? -errno : 0;
}

void module_unload(void)
{
	REQUIRE(eventually(!try_module_unload()));
}
