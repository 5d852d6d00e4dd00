// SPDX-License-Identifier: GPL-2.0-only
/* The engine keeps its side of <atomicq/ring.h>, with the test as a well-behaved module. */
#include <sys/stat.h>

#include <kselftest_harness.h>

#include "lib/host.h"
#include "selftests/common/process.h"

#define BRIEF_WAIT_US 50000

FIXTURE(ring)
{
	struct host host;
	struct atomicq_ring_request request;
	struct sample *sample;
};

FIXTURE_SETUP(ring)
{
	host_open(&self->host);
	self->sample = sample_request(&self->request);
}

FIXTURE_TEARDOWN(ring)
{
	host_close(&self->host);
}

#define RUN() host_request(&self->host, &self->request)

TEST_F(ring, inline_job)
{
	struct host *host = &self->host;

	host->window[0] = 10;
	host->window[15] = 1;
	ASSERT_EQ(0, RUN());
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(20, host->window[0]);
	EXPECT_EQ(6, host->window[1]);
	EXPECT_EQ(2, host->window[2]);

	/* The device buffer lasts from job to job, and the local one does not. */
	EXPECT_EQ(15, host->olds[0].lo);
	EXPECT_EQ(5, host->olds[1].lo);
	EXPECT_EQ(0, host->olds[2].lo);
}

TEST_F(ring, body_in_the_heap)
{
	self->request.flags = 0;
	self->request.body_offset = self->host.guest.layout.heap_size - sizeof(*self->sample);
	memcpy(self->host.guest.heap + self->request.body_offset, self->sample,
	       sizeof(*self->sample));
	memset(self->request.body, 0xff, sizeof(self->request.body));
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(5, self->host.window[0]);
}

TEST_F(ring, skipped_indices_are_no_error)
{
	struct atomicq_ring_completion answer;

	self->host.window[13] = self->host.window[15] = 2;
	guest_send(&self->host.guest, &self->request);
	ASSERT_EQ(0, host_wait(&self->host, &answer));
	EXPECT_EQ(2, answer.skipped);
	EXPECT_EQ(3, answer.first_command);
	EXPECT_EQ(1, answer.first_position);
	EXPECT_EQ(0, self->host.window[3]);
}

TEST_F(ring, full_ring_is_served_in_order)
{
	struct host *host = &self->host;
	uint32_t expected = 0;

	/* The sequence passes 2^32 on the way. */
	host_connect(host, UINT32_MAX - host->guest.layout.entries);
	ASSERT_EQ(0, host_alloc(host, SAMPLE_DEVICE_ID, SAMPLE_SIZE));
	for (int lap = 0; lap < 3; lap++) {
		for (uint32_t i = 0; i < host->guest.layout.entries; i++) {
			self->sample->atomics[0].op.op = i % 2 ? ATOMICQ_OP_MUL : ATOMICQ_OP_ADD;
			expected = i % 2 ? expected * 5 : expected + 5;
			guest_send(&host->guest, &self->request);
		}
		ASSERT_EQ(0, host_wait(host, NULL));
		EXPECT_EQ(expected, host->window[0]);
	}
}

TEST_F(ring, freed_buffer_comes_back_zeroed)
{
	ASSERT_EQ(0, RUN());
	ASSERT_EQ(0, host_free(&self->host, SAMPLE_DEVICE_ID));
	EXPECT_EQ(-EINVAL, RUN());
	ASSERT_EQ(0, host_alloc(&self->host, SAMPLE_DEVICE_ID, SAMPLE_SIZE));
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(0, self->host.olds[1].lo);
}

TEST_F(ring, new_generation_forgets_the_buffers)
{
	struct atomicq_server_counters counters;
	struct host *host = &self->host;

	ASSERT_EQ(0, RUN());
	for (uint64_t generation = 5000; generation < 9000; generation += 1000) {
		host_connect(host, generation);
		EXPECT_EQ(-EINVAL, RUN());
		EXPECT_EQ(0, host_alloc(host, 1, HOST_MAX_MEMORY * 3ULL / 4));
	}
	atomicq_server_get_counters(host->server, &counters);
	EXPECT_EQ(1, counters.jobs);
	EXPECT_EQ(4, counters.refused);
	EXPECT_EQ(5, counters.generations);
}

TEST_F(ring, requests_of_other_generations_are_not_served)
{
	struct guest *guest = &self->host.guest;
	__u64 *words[] = { &guest->stamp.module_generation, &guest->stamp.engine_generation };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		++*words[i];
		guest_send(guest, &self->request);
		usleep(BRIEF_WAIT_US);
		--*words[i];
		guest->stamp.sequence--;
	}
	EXPECT_EQ(0, self->host.window[0]);
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(5, self->host.window[0]);
}

/* The module may still be copying back the last engine's job, so the heap must stay. */
TEST_F(ring, restart_repeats_no_request)
{
	struct host *host = &self->host;
	uint64_t first = host->guest.stamp.engine_generation;

	ASSERT_EQ(0, RUN());
	host_stop_engine(host);
	EXPECT_EQ(0, host->guest.header->engine.generation);
	guest_send(&host->guest, &self->request);
	host_start_engine(host);
	usleep(BRIEF_WAIT_US);
	EXPECT_NE(0, host->guest.header->engine.generation);
	EXPECT_NE(first, host->guest.header->engine.generation);
	EXPECT_EQ(5, host->window[0]);

	host_connect(host, 5000);
	ASSERT_EQ(0, host_alloc(host, SAMPLE_DEVICE_ID, SAMPLE_SIZE));
	ASSERT_EQ(0, RUN());
	EXPECT_EQ(10, host->window[0]);
}

/* Jobs grow until one has lasted for several beats. */
TEST_F_TIMEOUT(ring, heartbeat_goes_on_during_a_job, 120)
{
	volatile __u64 *heartbeat = &self->host.guest.header->engine.heartbeat;
	struct atomicq_pkt_scatter *scatter = &self->sample->scatter;
	struct atomicq_ring_completion answer;
	unsigned int beats = 0;

	/* Nothing can shorten a chain of these. */
	scatter->op.op = ATOMICQ_OP_INC_WRAP;
	scatter->index[0].stride = 0;
	for (scatter->count = 1 << 20; beats < 3; scatter->count *= 2) {
		uint64_t last = *heartbeat;

		ASSERT_GE(ATOMICQ_MAX_ELEMENTS, scatter->count);
		guest_send(&self->host.guest, &self->request);
		for (beats = 0; !guest_receive(&self->host.guest, &answer); usleep(1000)) {
			beats += *heartbeat != last;
			last = *heartbeat;
		}
		ASSERT_EQ(0, answer.error);
	}
}

TEST_F(ring, file_has_one_engine_and_one_size)
{
	struct atomicq_server_desc desc = { .file = self->host.file };
	struct atomicq_server *second;
	struct stat status;

	EXPECT_EQ(-EBUSY, atomicq_server_create(self->host.device, &desc, &second));
	EXPECT_EQ(0, RUN());

	host_stop_engine(&self->host);
	desc.size = HOST_SIZE / 2;
	EXPECT_EQ(-EINVAL, atomicq_server_create(self->host.device, &desc, &second));
	ASSERT_EQ(0, stat(desc.file, &status));
	EXPECT_EQ(HOST_SIZE, status.st_size);
}

TEST_F(ring, file_of_another_kind_is_left_alone)
{
	struct atomicq_server_desc desc = { .file = self->host.file };
	struct atomicq_server *second;

	host_stop_engine(&self->host);
	strcpy(self->host.aperture, "a shopping list");
	EXPECT_EQ(-EEXIST, atomicq_server_create(self->host.device, &desc, &second));
	EXPECT_STREQ("a shopping list", self->host.aperture);
}

/* As if a GPU's engine had been killed there. Returns how long the next took to start. */
static uint64_t ms_to_succeed(struct host *host, uint64_t owner)
{
	struct atomicq_ring_header *header = host->aperture;
	uint64_t start;

	header->layout.caps = ATOMICQ_RING_CAP_GPU;
	header->engine.generation = 1;
	header->engine.owner = owner;
	start = now_ms();
	host_start_engine(host);
	return now_ms() - start;
}

/* The pid is alive in this namespace, so an engine that took it for its own would wait 10 s. */
TEST_F(ring, owner_of_another_pid_namespace_is_given_a_fixed_time)
{
	uint64_t own = self->host.guest.header->engine.owner, took;

	EXPECT_EQ(getpid(), (pid_t)own);
	host_stop_engine(&self->host);
	took = ms_to_succeed(&self->host, ((own >> 32) + 1) << 32 | getppid());
	EXPECT_LE(2000, took);
	EXPECT_GT(10000, took);
}

TEST_F(ring, owner_of_this_pid_namespace_is_waited_for)
{
	uint64_t own = self->host.guest.header->engine.owner;
	pid_t child;

	/* First, since a new child shares the engine's lock on the file until its exec is complete. */
	host_stop_engine(&self->host);
	child = child_exec((const char *[]){ "sleep", "1", NULL }, NULL);
	ms_to_succeed(&self->host, own >> 32 << 32 | child);
	EXPECT_EQ(child, waitpid(child, NULL, WNOHANG));
}

TEST_HARNESS_MAIN
