// SPDX-License-Identifier: GPL-2.0-only
/* What is staged for a job, and where a job goes if that would dwarf its work. */
#include "lib/fixture.h"

#define TABLE (2 * MIB)

CLIENT_FIXTURE(staging, NEED_FREE_RING, module_be_patient(); engine_start())

static void count_into(struct job *job, struct client *client, enum atomicq_engine engine,
		       const struct buffer *table, uint64_t count)
{
	struct buffer indices = host_buffer(client, count * 4);

	job_init(job, client, engine);
	job_count(job, table, &indices);
}

TEST_F(staging, few_adds_into_a_large_table_stay_on_the_cpu)
{
	struct buffer table = host_buffer(&self->client, TABLE);

	count_into(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, &table, 16);
	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_SPARSE);
	EXPECT_EQ(16, table.words[0]);
}

TEST_F(staging, queue_without_the_flag_gets_a_reason_of_1_0)
{
	struct buffer table = host_buffer(&self->client, TABLE);
	struct drm_atomicq_queue_create plain = {};

	ASSERT_EQ(0, try_ioctl(self->client.fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &plain));
	count_into(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, &table, 16);
	self->job.args.queue = plain.id;
	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_TOO_LARGE);
}

TEST_F(staging, every_other_job_goes_to_the_ring)
{
	struct buffer table = host_buffer(&self->client, TABLE);
	struct buffer device = device_buffer(&self->client, TABLE);

	count_into(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, &self->buffer, 16);
	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);

	count_into(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, &table, 8192);
	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);

	count_into(&self->job, &self->client, ATOMICQ_ENGINE_RING, &table, 16);
	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEMANDED);

	count_into(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, &table, 16);
	job_atomic(&self->job, ATOMICQ_OP_ADD, &device, 0, 1);
	job_submit(&self->job);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_RING, ATOMICQ_REASON_DEFAULT);
	EXPECT_EQ(8192 + 32, table.words[0]);
}

CLIENT_FIXTURE(reach, NEED_FREE_RING, module_be_patient(); mock_start(&self->mock))

TEST_F(reach, of_a_scatter_with_no_indices_is_its_first_rows)
{
	const size_t heap_size = self->mock.header->layout.heap_size;
	struct buffer table = host_buffer(&self->client, 128 * KIB);
	struct atomicq_ring_request request;
	size_t staged = 0;

	memset(table.words, 0x5a, table.size);
	job_init(&self->job, &self->client, ATOMICQ_ENGINE_RING);
	job_count(&self->job, &table, NULL)->count = 16;
	job_submit(&self->job);
	mock_take(&self->mock, &request);
	for (size_t i = 0; i < heap_size; i++)
		staged += self->mock.heap[i] == 0x5a;
	EXPECT_EQ(64, staged);

	memset(self->mock.heap, 1, heap_size);
	mock_refuse(&self->mock, &request, 0);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_TRUE(all_bytes(table.words, 64, 1));
	EXPECT_TRUE(all_bytes(table.words + 16, table.size - 64, 0x5a));
}

TEST_HARNESS_MAIN
