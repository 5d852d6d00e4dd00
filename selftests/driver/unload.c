// SPDX-License-Identifier: GPL-2.0-only
/* Unloading the module, with things outstanding and over and over. */
#include <linux/sync_file.h>

#include "lib/fixture.h"

FIXTURE(unload){};

FIXTURE_SETUP(unload)
{
	SKIP_UNLESS(NEED_FREE_RING | NEED_MODULE_FILE);
}

/* By now the test's process has gone, and all that it held. */
FIXTURE_TEARDOWN_PARENT(unload)
{
	if (access("/sys/module/atomicq", F_OK))
		module_load();
}

static void expect_pinned(struct __test_metadata *_metadata)
{
	usleep(BRIEF_WAIT_MS * 1000);
	ASSERT_EQ(-EWOULDBLOCK, try_module_unload());
}

TEST_F(unload, fresh_module_has_had_no_engine)
{
	struct client client;
	struct buffer buffer;
	struct job job;

	module_unload();
	EXPECT_GT(0, try_open_device());
	module_load();
	client_open(&client);
	EXPECT_TRUE(ring_is(&client, ATOMICQ_RING_NONE));
	EXPECT_EQ(0, client_param(&client, ATOMICQ_PARAM_STAGING_SIZE));

	buffer = host_buffer(&client, PAGE);
	job_start(&job, &client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &buffer, 1);
	EXPECT_RAN(&job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_NO_ENGINE);
	job.args.engine = ATOMICQ_ENGINE_RING;
	EXPECT_EQ(-ENODEV, try_submit(&job));
	EXPECT_CAUSE(job.refusal, "no engine");
}

TEST_F(unload, with_an_open_file)
{
	int fd = try_open_device();

	expect_pinned(_metadata);
	close(fd);
	module_unload();
}

TEST_F(unload, with_a_mapping)
{
	struct client client;
	struct buffer buffer;

	client_open(&client);
	buffer = host_buffer(&client, PAGE);
	client_close(&client);
	expect_pinned(_metadata);
	buffer.words[0] = 1;
	buffer_unmap(&buffer);
	module_unload();
}

TEST_F(unload, with_a_dma_buf)
{
	struct client client;
	int dma_buf;

	client_open(&client);
	dma_buf = buffer_export(&client, &client.results);
	client_close(&client);
	expect_pinned(_metadata);
	close(dma_buf);
	module_unload();
}

TEST_F(unload, with_a_fence)
{
	struct sync_fence_info fence = {};
	struct sync_file_info info = { .num_fences = 1, .sync_fence_info = user_pointer(&fence) };
	struct gate gate;
	int sync_file;

	gate_close(&gate);
	sync_file = syncobj_export(&gate.client, job_syncobj(&gate.job));
	buffer_unmap(&gate.buffer);
	client_close(&gate.client);
	mock_stop(&gate.mock);
	EXPECT_EQ(-ENODEV, sync_file_wait(sync_file));
	expect_pinned(_metadata);

	/* This calls into the module, for the fence's names. */
	EXPECT_EQ(0, try_ioctl(sync_file, SYNC_IOC_FILE_INFO, &info));
	close(sync_file);
	module_unload();
}

static void leave_a_job_running(uint64_t count)
{
	struct buffer target, zero;
	struct client client;
	struct job job;

	client_open(&client);
	target = host_buffer(&client, 4);
	zero = host_buffer(&client, 4);
	job_init(&job, &client, ATOMICQ_ENGINE_CPU);
	job_count_first(&job, &target, &zero, count);
	job_submit(&job);
	REQUIRE(eventually(*(volatile uint32_t *)target.words));
	buffer_unmap(&target);
	buffer_unmap(&zero);
	client_close(&client);
}

/* Jobs grow until one has outlasted its file. */
TEST_F_TIMEOUT(unload, with_a_job_running, SLOW_TIMEOUT)
{
	int err;

	for (uint64_t count = 1 << 21;; count *= 4) {
		ASSERT_GE(1 << 29, count);
		leave_a_job_running(count);
		err = try_module_unload();
		if (err)
			break;
		module_load();
	}
	EXPECT_EQ(-EWOULDBLOCK, err);
	module_unload();
}

/* Makes one of everything, and exits with jobs done, on the ring and still waiting. */
static _Noreturn void use_and_vanish(void)
{
	struct buffer host, device;
	struct client client;
	struct gate gate;
	struct job job;

	gate_close(&gate);
	client_open(&client);
	host = host_buffer(&client, 256 * KIB);
	buffer_export(&client, &host);
	job_start(&job, &client, ATOMICQ_ENGINE_CPU, ATOMICQ_OP_ADD, &host, 1);
	REQUIRE(!job_wait(&job));
	gate_open(&gate);
	device = device_buffer(&client, PAGE);
	gate.mock.serving = false;
	for (int i = 0; i < 3; i++) {
		job_init(&job, &client, ATOMICQ_ENGINE_AUTO);
		job_copy(&job, &device, &host);
		job_signals(&job, syncobj_create(&client), 1);
		job_submit(&job);
	}
	syncobj_export(&client, job_syncobj(&job));
	_exit(EXIT_SUCCESS);
}

static int64_t meminfo(const char *key)
{
	return (int64_t)file_number("/proc/meminfo", key);
}

/* A page that is still pinned leaves "Shmem:" with its file, so it shows only here. */
static int64_t pins(void)
{
	REQUIRE(!file_write("/proc/sys/vm/stat_refresh", "1"));
	return (int64_t)(file_number("/proc/vmstat", "nr_foll_pin_acquired") -
			 file_number("/proc/vmstat", "nr_foll_pin_released"));
}

/* Pinned and shared pages are checked here. The debug kernel's kmemleak sees the rest. */
TEST_F_TIMEOUT(unload, cycles_leak_nothing, LONG_TIMEOUT)
{
	const int cycles = test_long() ? 200 : 4;
	int64_t shmem = meminfo("Shmem:"), pinned = pins();

	for (int i = 0; i < cycles; i++) {
		pid_t child = child_start();

		if (!child)
			use_and_vanish();
		ASSERT_EQ(0, child_wait(child));
		module_unload();
		module_load();
	}
	TH_LOG("%d cycles", cycles);
	EXPECT_TRUE(eventually(meminfo("Shmem:") - shmem < 256))
	TH_LOG("Shmem grew by %lld KiB", (long long)(meminfo("Shmem:") - shmem));
	EXPECT_TRUE(eventually(pins() <= pinned))
	TH_LOG("%lld more pages are pinned", (long long)(pins() - pinned));
}

TEST_HARNESS_MAIN
