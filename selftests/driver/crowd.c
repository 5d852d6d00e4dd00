// SPDX-License-Identifier: GPL-2.0-only
/* Many queues on one buffer: each job waits for only a few, and the order still holds. */
#include <linux/dma-buf.h>
#include <linux/sync_file.h>

#include "lib/fixture.h"

#define QUEUES 200

/* From the kernel's <drm/vgem_drm.h>, which libdrm does not ship. */
struct drm_vgem_fence_attach {
	uint32_t handle, flags, out_fence, pad;
};

#define DRM_IOCTL_VGEM_FENCE_ATTACH DRM_IOWR(DRM_COMMAND_BASE + 1, struct drm_vgem_fence_attach)

static uint32_t queues[QUEUES];

static void init_on_new_queue(struct job *job, struct client *client, uint32_t *queue)
{
	job_init(job, client, ATOMICQ_ENGINE_CPU);
	job->args.queue = *queue = queue_create(client);
	job->args.results = job->args.status_size = 0;
	job->args.status_offset = job->args.olds_offset = 0;
}

/* Returns a sync_file of all that a writer would wait for. */
static int fences_on(const struct client *client, const struct buffer *buffer)
{
	struct dma_buf_export_sync_file export = { .flags = DMA_BUF_SYNC_RW };

	REQUIRE(!try_ioctl(buffer_export(client, buffer), DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &export));
	return export.fd;
}

static uint32_t count_unsignalled(int sync_file)
{
	struct sync_file_info info = {};

	REQUIRE(!try_ioctl(sync_file, SYNC_IOC_FILE_INFO, &info));
	return info.status ? 0 : info.num_fences;
}

/* Job i takes the word x to 3x + i. The first waits for the gate. */
static void crowd(struct client *client, const struct buffer *buffer, struct gate *gate)
{
	struct job job;

	module_be_patient();
	gate_close(gate);
	for (uint32_t i = 0; i < QUEUES; i++) {
		init_on_new_queue(&job, client, &queues[i]);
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
	int fences = fences_on(&self->client, &self->buffer);
	uint32_t x = 0;

	EXPECT_LT(0, count_unsignalled(fences));
	EXPECT_GE(17, count_unsignalled(fences));

	gate_open(&self->gate);
	EXPECT_EQ(0, sync_file_wait(fences));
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

CLIENT_FIXTURE(readers, NEED_FREE_RING, module_be_patient(); gate_close(&self->gate))

TEST_F(readers, are_replaced_by_a_writer_that_waits_for_them_all)
{
	static struct buffer copies[QUEUES];
	struct job *job = &self->job;

	self->buffer.words[0] = 7;
	for (int i = 0; i < QUEUES; i++) {
		copies[i] = host_buffer(&self->client, 4);
		init_on_new_queue(job, &self->client, &queues[i]);
		job_copy(job, &copies[i], &self->buffer);
		gate_hold(&self->gate, job);
		job_submit(job);
	}
	EXPECT_EQ(QUEUES, count_unsignalled(fences_on(&self->client, &self->buffer)));

	job_start(job, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD, &self->buffer, 1);
	/* The writer's own fence can be there twice. */
	EXPECT_GE(2, count_unsignalled(fences_on(&self->client, &self->buffer)));
	EXPECT_TRUE(job_pending(job));

	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(job));
	EXPECT_EQ(8, self->buffer.words[0]);
	for (int i = 0; i < QUEUES; i++)
		ASSERT_EQ(7, copies[i].words[0]);
}

/* vgem makes a fence that stays unsignalled for 10 s. Returns it as a sync_file. */
static int foreign_fence(const struct client *vgem)
{
	struct drm_mode_create_dumb dumb = { .width = 64, .height = 64, .bpp = 32 };
	struct drm_vgem_fence_attach attach = {};

	REQUIRE(!try_ioctl(vgem->fd, DRM_IOCTL_MODE_CREATE_DUMB, &dumb));
	attach.handle = dumb.handle;
	REQUIRE(!try_ioctl(vgem->fd, DRM_IOCTL_VGEM_FENCE_ATTACH, &attach));
	return fences_on(vgem, &(struct buffer){ dumb.handle });
}

static bool has_fence_of(int sync_file, const char *driver)
{
	struct sync_fence_info fences[32];
	struct sync_file_info info = { .num_fences = ARRAY_SIZE(fences),
				       .sync_fence_info = user_pointer(fences) };

	REQUIRE(!try_ioctl(sync_file, SYNC_IOC_FILE_INFO, &info));
	for (uint32_t i = 0; i < info.num_fences; i++)
		if (!strcmp(fences[i].driver_name, driver))
			return true;
	return false;
}

TEST_F(readers, of_another_driver_are_not_replaced)
{
	struct dma_buf_import_sync_file import = { .flags = DMA_BUF_SYNC_READ };
	struct client vgem = { .fd = try_open_driver("vgem") };
	struct job *job = &self->job;

	if (vgem.fd < 0)
		TEST_SKIP(return, "needs the vgem module, for a fence of another driver's");
	for (int i = 0; i < QUEUES; i++) {
		init_on_new_queue(job, &self->client, &queues[i]);
		job_atomic(job, ATOMICQ_OP_LOAD, &self->buffer, 0, 0);
		gate_hold(&self->gate, job);
		job_submit(job);
	}
	import.fd = foreign_fence(&vgem);
	ASSERT_EQ(0, try_ioctl(buffer_export(&self->client, &self->buffer),
			       DMA_BUF_IOCTL_IMPORT_SYNC_FILE, &import));

	job_start(job, &self->client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD, &self->buffer, 1);
	EXPECT_TRUE(has_fence_of(fences_on(&self->client, &self->buffer), "vgem"));

	/* That signals its fence. */
	close(vgem.fd);
	gate_open(&self->gate);
	EXPECT_EQ(0, job_wait(job));
}

TEST_HARNESS_MAIN
