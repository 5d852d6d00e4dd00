// SPDX-License-Identifier: GPL-2.0-only
/* Many queues on one buffer: each job waits for only a few, and the order still holds. */
#include <linux/dma-buf.h>
#include <linux/sync_file.h>

#include "lib/fixture.h"

#define QUEUES 200

static uint32_t queues[QUEUES];

/* Job i takes the word x to 3x + i. The first waits for the gate. */
static void crowd(struct client *client, const struct buffer *buffer, struct gate *gate)
{
	struct job job;

	module_be_patient();
	gate_close(gate);
	for (uint32_t i = 0; i < QUEUES; i++) {
		job_init(&job, client, ATOMICQ_ENGINE_CPU);
		job.args.queue = queues[i] = queue_create(client);
		job.args.results = job.args.status_size = 0;
		job.args.status_offset = job.args.olds_offset = 0;
		job_atomic(&job, ATOMICQ_OP_MUL, buffer, 0, 3);
		job_atomic(&job, ATOMICQ_OP_ADD, buffer, 0, i + 1);
		if (!i)
			gate_hold(gate, &job);
		job_submit(&job);
	}
}

CLIENT_FIXTURE(crowd, NEED_FREE_RING, crowd(&self->client, &self->buffer, &self->gate))

TEST_F(crowd, leaves_few_fences_on_the_buffer)
{
	struct dma_buf_export_sync_file export = { .flags = DMA_BUF_SYNC_RW };
	int dma_buf = buffer_export(&self->client, &self->buffer);
	struct sync_file_info info = {};
	uint32_t x = 0;

	ASSERT_EQ(0, try_ioctl(dma_buf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &export));
	ASSERT_EQ(0, try_ioctl(export.fd, SYNC_IOC_FILE_INFO, &info));
	EXPECT_GE(17, info.num_fences);
	EXPECT_EQ(0, info.status);

	gate_open(&self->gate);
	EXPECT_EQ(0, sync_file_wait(export.fd));
	for (uint32_t i = 0; i < QUEUES; i++)
		x = 3 * x + i + 1;
	EXPECT_EQ(x, self->buffer.words[0]);
}

/* The first job's fence is no longer on the buffer, and those that stand for it are cancelled. */
TEST_F(crowd, cancelled_jobs_let_nothing_overtake)
{
	for (int i = 1; i < QUEUES; i++)
		ASSERT_EQ(0, try_queue_destroy(&self->client, queues[i]));
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_MUL, &self->buffer, 5);
	EXPECT_TRUE(job_pending(&self->job));
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(&self->job));
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_HARNESS_MAIN
