// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"
#include "selftests/common/engine.h"

static void *serve(void *server)
{
	MUST(atomicq_server_run(server));
	return NULL;
}

void host_start_engine(struct host *host)
{
	struct atomicq_server_desc desc = { .file = host->file,
					    .size = HOST_SIZE,
					    .max_memory = HOST_MAX_MEMORY,
					    .socket = host->socket };

	MUST(atomicq_server_create(host->device, &desc, &host->server));
	REQUIRE(!pthread_create(&host->thread, NULL, serve, host->server));
}

void host_stop_engine(struct host *host)
{
	atomicq_server_stop(host->server);
	REQUIRE(!pthread_join(host->thread, NULL));
	atomicq_server_destroy(host->server);
	host->server = NULL;
}

void host_connect(struct host *host, uint64_t generation)
{
	guest_offer(&host->guest, host->aperture, generation);
	REQUIRE(eventually(guest_accepted(&host->guest)));
	host->window = (uint32_t *)(host->guest.heap + SAMPLE_WINDOW);
	host->olds = (struct atomicq_pkt_value *)(host->guest.heap + SAMPLE_OLDS);
}

void host_open(struct host *host)
{
	struct atomicq_device_desc desc = {
		.backend = MUST(atomicq_lookup(ATOMICQ_NAMES_BACKEND, engine_backend())),
	};
	/* It has no name, so nothing is left behind however the test ends. */
	int fd = memfd_create("aperture", MFD_CLOEXEC);

	REQUIRE(fd >= 0);
	snprintf(host->file, sizeof(host->file), "/proc/self/fd/%d", fd);
	MUST(atomicq_device_open(&desc, &host->device));
	host_start_engine(host);
	host->aperture = mmap(NULL, HOST_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(host->aperture != MAP_FAILED);
	host_connect(host, 1000);
	REQUIRE(!host_alloc(host, SAMPLE_DEVICE_ID, SAMPLE_SIZE));
}

void host_close(struct host *host)
{
	if (host->server)
		host_stop_engine(host);
	atomicq_device_close(host->device);
}

int host_wait(struct host *host, struct atomicq_ring_completion *answer)
{
	struct atomicq_ring_completion own;

	answer = answer ?: &own;
	REQUIRE(eventually_every(1, guest_receive(&host->guest, answer)));
	return answer->error;
}

int host_request(struct host *host, const struct atomicq_ring_request *request)
{
	guest_send(&host->guest, request);
	return host_wait(host, NULL);
}

int host_alloc(struct host *host, uint32_t id, uint64_t size)
{
	struct atomicq_ring_request request = { .opcode = ATOMICQ_RING_ALLOC,
						.id = id,
						.size = size };

	return host_request(host, &request);
}

int host_free(struct host *host, uint32_t id)
{
	struct atomicq_ring_request request = { .opcode = ATOMICQ_RING_FREE, .id = id };

	return host_request(host, &request);
}
