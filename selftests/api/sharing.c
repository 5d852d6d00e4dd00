// SPDX-License-Identifier: GPL-2.0-only
/* Buffers and fences that pass between processes, and the backends that have none. */
#include <kselftest_harness.h>

#include <fcntl.h>
#include <linux/sync_file.h>
#include <sys/ioctl.h>
#include <xf86drm.h>

#include "lib/effort.h"
#include "lib/objects.h"

ON_KERNEL_PATHS(sharing);

/* Returns in the child only, with @rig on a device of the child's own. */
static bool in_child(struct rig *rig, pid_t *child)
{
	*child = fork();
	REQUIRE(*child >= 0);
	if (*child)
		return false;
	rig->device = rig_open_device(rig);
	rig->queue = new_queue(rig->device);
	return true;
}

static struct atomicq_buffer *import(struct atomicq_device *device, int fd)
{
	struct atomicq_buffer *buffer;

	MUST(atomicq_buffer_import(device, fd, &buffer));
	return buffer;
}

#define BINS 50

static void count_into(const struct rig *rig, int dma_buf, unsigned int rounds)
{
	struct atomicq_buffer *table = import(rig->device, dma_buf);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(rig->device);

	REQUIRE(atomicq_buffer_size(table) == BINS * 8);
	MUST(atomicq_cmdbuf_scatter(
		cmdbuf, &(struct atomicq_scatter){ ATOMICQ_OP_ADD, ATOMICQ_U64, .count = BINS,
						   .target = { table }, .constant = { bits(1) } }));
	while (rounds--)
		REQUIRE(!rig_run(rig, cmdbuf, NULL));
}

TEST_F_SLOW(sharing, processes_count_into_one_table)
{
	struct atomicq_buffer *table = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, BINS * 8);
	const int dma_buf = MUST(atomicq_buffer_export(table));
	const uint64_t *bins = mapping_of(table);
	const unsigned int rounds = effort(500);
	pid_t children[4];

	EXPECT_EQ(FD_CLOEXEC, fcntl(dma_buf, F_GETFD));
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		if (in_child(&self->rig, &children[i])) {
			count_into(&self->rig, dma_buf, rounds);
			_exit(EXIT_SUCCESS);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		EXPECT_EQ(0, child_wait(children[i]));
	}
	for (unsigned int bin = 0; bin < BINS; bin++) {
		EXPECT_EQ(ARRAY_SIZE(children) * rounds, bins[bin]);
	}
	close(dma_buf);
}

TEST_F(sharing, a_shared_buffer_orders_jobs_across_processes)
{
	const uint64_t count = 4 * slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 16);
	const int dma_buf = MUST(atomicq_buffer_export(buffer));
	pid_t child;

	new_job(self->rig.queue, slow_count(self->rig.device, buffer, count), NULL);
	if (in_child(&self->rig, &child)) {
		buffer = import(self->rig.device, dma_buf);
		REQUIRE(!rig_run(&self->rig,
				 one_word_op(self->rig.device, ATOMICQ_OP_MUL, buffer, 3), NULL));
		_exit(EXIT_SUCCESS);
	}
	EXPECT_EQ(0, child_wait(child));
	EXPECT_EQ(3 * count, read_word(buffer, 0));
	close(dma_buf);
}

/* The child's job names no buffer of the parent's, so only the fence holds it back. */
TEST_F(sharing, each_kind_of_fence_orders_jobs_across_processes)
{
	const uint64_t count = 4 * slow_enough(&self->rig);

	for (enum atomicq_fence kind = 0; kind <= ATOMICQ_FENCE_SYNCOBJ; kind++) {
		struct atomicq_buffer *buffer =
			new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 16);
		const uint64_t *counter = mapping_of(buffer);
		struct atomicq_job *job =
			new_job(self->rig.queue, slow_count(self->rig.device, buffer, count), NULL);
		const int fence = MUST(atomicq_job_export(job, kind));
		const struct atomicq_submit submit = { ATOMICQ_SUBMIT_WAIT, ATOMICQ_ENGINE_CPU,
						       .fences = &fence, .nr_fences = 1 };
		pid_t child;

		if (in_child(&self->rig, &child)) {
			new_job(self->rig.queue, new_cmdbuf(self->rig.device), &submit);
			REQUIRE(*counter == count);
			_exit(EXIT_SUCCESS);
		}
		EXPECT_EQ(0, child_wait(child)) TH_LOG("with fence kind %d", kind);
		EXPECT_EQ(0, close(fence));
	}
}

TEST_F(sharing, the_fences_are_the_kernels_own_kinds)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 16);
	struct atomicq_job *job =
		new_job(self->rig.queue, slow_count(device, buffer, slow_enough(&self->rig)), NULL);
	const int sync_file = MUST(atomicq_job_export(job, ATOMICQ_FENCE_SYNC_FILE));
	const int syncobj = MUST(atomicq_job_export(job, ATOMICQ_FENCE_SYNCOBJ));
	const int node = open(atomicq_device_name(device), O_RDWR | O_CLOEXEC);
	struct sync_file_info info = { 0 };
	uint32_t handle;

	ASSERT_EQ(0, drmSyncobjFDToHandle(node, syncobj, &handle));
	ASSERT_EQ(0, drmSyncobjWait(node, &handle, 1, INT64_MAX, 0, NULL));
	EXPECT_EQ(slow_enough(&self->rig), *(uint64_t *)mapping_of(buffer));
	ASSERT_EQ(0, ioctl(sync_file, SYNC_IOC_FILE_INFO, &info));
	EXPECT_EQ(1, info.status);
	close(node);
	close(syncobj);
	close(sync_file);
}

TEST_F(sharing, a_dma_buf_outlives_its_exporter)
{
	struct atomicq_device *exporter = rig_open_device(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(exporter, ATOMICQ_MEMORY_HOST, 16), *again;
	const int dma_buf = MUST(atomicq_buffer_export(buffer));
	struct atomicq_cmdbuf *cmdbuf;

	write_word(buffer, 0, 41);
	destroy_tracked();
	atomicq_device_close(exporter);

	buffer = import(self->rig.device, dma_buf);
	again = import(self->rig.device, dma_buf);
	EXPECT_EQ(0, close(dma_buf));
	cmdbuf = new_cmdbuf(self->rig.device);
	EXPECT_FAILS(-EINVAL, "overlaps", atomicq_cmdbuf_copy(cmdbuf, buffer, 0, again, 4, 8));
	atomicq_cmdbuf_reset(cmdbuf);
	atomicq_buffer_destroy(again);

	word_op(cmdbuf, ATOMICQ_OP_ADD, buffer, 0, 1);
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	EXPECT_EQ(42, *(uint64_t *)mapping_of(buffer));
	atomicq_buffer_destroy(buffer);
}

TEST_F(sharing, only_our_own_host_buffers)
{
	struct atomicq_device *device = self->rig.device;
	const int file = memfd_create("not a dma-buf", MFD_CLOEXEC);
	struct atomicq_buffer *buffer;
	struct atomicq_queue *queue;
	uint64_t word;

	for (int memory = ATOMICQ_MEMORY_DEVICE; memory <= ATOMICQ_MEMORY_LOCAL; memory++) {
		EXPECT_FAILS(-EINVAL, "only a host buffer",
			     atomicq_buffer_export(new_buffer(device, memory, 8)));
	}
	EXPECT_FAILS(-EINVAL, "dma-buf", atomicq_buffer_import(device, file, &buffer));
	close(file);
	EXPECT_FAILS(-EBADF, "dma-buf", atomicq_buffer_import(device, -1, &buffer));
	EXPECT_FAILS(-EOPNOTSUPP, "cannot wrap", atomicq_buffer_wrap(device, &word, 8, &buffer));
	EXPECT_FAILS(-EOPNOTSUPP, "cuda", atomicq_queue_create_on_stream(device, NULL, &queue));
}

/* A runtime's own device can wait for a job of the module's. */
TEST_F(sharing, a_job_in_process_waits_for_a_sync_file)
{
	const struct atomicq_device_desc desc = { ATOMICQ_BACKEND_CPU };
	const uint64_t count = slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(self->rig.device, ATOMICQ_MEMORY_HOST, 16),
			      *view;
	struct atomicq_job *job;
	struct atomicq_device *cpu;
	int fence;

	MUST(atomicq_device_open(&desc, &cpu));
	MUST(atomicq_buffer_wrap(cpu, mapping_of(buffer), 8, &view));
	job = new_job(self->rig.queue, slow_count(self->rig.device, buffer, count), NULL);
	fence = MUST(atomicq_job_export(job, ATOMICQ_FENCE_SYNC_FILE));
	job = new_job(new_queue(cpu), one_word_op(cpu, ATOMICQ_OP_LOAD, view, 0),
		      &(struct atomicq_submit){ .fences = &fence, .nr_fences = 1 });
	EXPECT_EQ(count, old_word(job, 0));
	close(fence);
	atomicq_buffer_destroy(view);
	atomicq_device_close(cpu);
}

ON_PROCESS_PATHS(no_sharing);

TEST_F(no_sharing, says_which_backend_has_it)
{
	struct atomicq_device *device = self->rig.device;
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_HOST, 8);
	struct atomicq_job *job = new_job(self->rig.queue, new_cmdbuf(device), NULL);

	EXPECT_FAILS(-EOPNOTSUPP, "kernel backend", atomicq_buffer_export(buffer));
	EXPECT_FAILS(-EOPNOTSUPP, "kernel backend", atomicq_buffer_import(device, 0, &buffer));
	EXPECT_FAILS(-EOPNOTSUPP, "kernel backend",
		     atomicq_job_export(job, ATOMICQ_FENCE_SYNC_FILE));
	EXPECT_FAILS(-EOPNOTSUPP, "kernel backend", atomicq_job_export(job, ATOMICQ_FENCE_SYNCOBJ));
}

PATH_MAIN
