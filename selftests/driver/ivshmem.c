// SPDX-License-Identifier: GPL-2.0-only
/* The PCI device, and the host's engine behind it. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/fixture.h"
#include "selftests/common/rng.h"

#define DRIVER "/sys/bus/pci/drivers/atomicq/"

static char address[32];

static void find_device(void)
{
	glob_t found;

	REQUIRE(!glob(DRIVER "*:*", 0, NULL, &found));
	snprintf(address, sizeof(address), "%s", found.gl_pathv[0] + strlen(DRIVER));
	globfree(&found);
}

static void unbind_device(void)
{
	REQUIRE(!file_write(DRIVER "unbind", "%s", address));
}

static void bind_device(void)
{
	REQUIRE(!file_write(DRIVER "bind", "%s", address));
}

/* Only while the device is unbound. */
static void *map_aperture(size_t *size)
{
	struct stat status;
	char path[96];
	void *bar;
	int fd;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/resource2", address);
	fd = open(path, O_RDWR | O_CLOEXEC);
	REQUIRE(fd >= 0 && !fstat(fd, &status));
	*size = status.st_size;
	bar = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(bar != MAP_FAILED);
	close(fd);
	return bar;
}

CLIENT_FIXTURE(ivshmem, NEED_HOST_ENGINE | NEED_MODULE_FILE, find_device(); engine_start())

static void expect_ring_works(struct __test_metadata *_metadata, struct client *client)
{
	struct buffer device, host = host_buffer(client, PAGE);
	struct job job;

	ASSERT_TRUE(eventually(ring_is(client, ATOMICQ_RING_READY)));
	device = device_buffer(client, PAGE);
	job_init(&job, client, ATOMICQ_ENGINE_RING);
	job_atomic(&job, ATOMICQ_OP_ADD, &device, 0, 7);
	job_copy(&job, &host, &device);
	EXPECT_EQ(0, job_run(&job));
	EXPECT_EQ(7, host.words[0]);
}

TEST_F(ivshmem, no_lending_while_the_host_serves)
{
	mock_init(&self->mock);
	EXPECT_EQ(-EBUSY, try_mock_lend(&self->mock));
}

TEST_F(ivshmem, unbind_with_things_outstanding)
{
	struct buffer device = device_buffer(&self->client, PAGE);
	struct job tied;

	module_be_patient();
	engine_signal(SIGSTOP);
	job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &self->buffer, 5);
	job_start(&tied, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD, &device, 1);
	EXPECT_TRUE(job_pending(&self->job));
	unbind_device();
	engine_signal(SIGCONT);
	EXPECT_RAN(&self->job, ATOMICQ_ENGINE_CPU, ATOMICQ_REASON_ENGINE_LOST);
	EXPECT_FAILED(&tied, -ENODEV);

	bind_device();
	expect_ring_works(_metadata, &self->client);
	EXPECT_EQ(-ENODEV, try_submit(&tied));
	buffer_close(&self->client, &device);
	EXPECT_EQ(5, self->buffer.words[0]);
}

TEST_F_TIMEOUT(ivshmem, unbind_under_load, LONG_TIMEOUT)
{
	atomic_bool *stop = shared_memory(sizeof(*stop));
	struct rng rng = { test_seed() };
	pid_t child = child_start();

	if (!child) {
		for (uint32_t n = 0; !*stop; n++) {
			job_start(&self->job, &self->client, ATOMICQ_ENGINE_AUTO, ATOMICQ_OP_ADD,
				  &self->buffer, 1);
			REQUIRE(!job_finish(&self->job) && self->job.record->olds[0].lo == n);
		}
		_exit(EXIT_SUCCESS);
	}
	for (int i = 0; i < (test_long() ? 200 : 8); i++) {
		uint64_t jobs = client_param(&self->client, ATOMICQ_PARAM_JOBS_RING);

		ASSERT_TRUE(
			eventually(client_param(&self->client, ATOMICQ_PARAM_JOBS_RING) > jobs));
		usleep(rng_below(&rng, 5000));
		unbind_device();
		bind_device();
	}
	*stop = true;
	EXPECT_EQ(0, child_wait(child));
}

TEST_F(ivshmem, reload_needs_no_new_engine)
{
	device_buffer(&self->client, PAGE);
	buffer_unmap(&self->buffer);
	client_close(&self->client);
	module_unload();
	module_load();
	client_open(&self->client);
	expect_ring_works(_metadata, &self->client);
}

/* The PCI id is generic, so the memory may be some other program's. */
TEST_F(ivshmem, memory_without_the_magic_is_left_alone)
{
	const size_t watched = 64 * KIB;
	size_t size;
	void *bar;

	unbind_device();
	engine_signal(SIGTERM);
	bar = map_aperture(&size);
	memset(bar, 0x5a, watched);
	munmap(bar, size);
	EXPECT_EQ(-ENODEV, file_write(DRIVER "bind", "%s", address));

	bar = map_aperture(&size);
	EXPECT_TRUE(all_bytes(bar, watched, 0x5a));
	memset(bar, 0, size);
	munmap(bar, size);

	/* Blank memory is neither claimed nor written, until an engine lays it out. */
	EXPECT_EQ(-ENODEV, file_write(DRIVER "bind", "%s", address));
	bar = map_aperture(&size);
	sleep(2);
	EXPECT_EQ(-ENODEV, file_write(DRIVER "unbind", "%s", address));
	EXPECT_TRUE(all_bytes(bar, watched, 0));
	munmap(bar, size);
	engine_start();
	expect_ring_works(_metadata, &self->client);
}

#ifdef __x86_64__
/* The start of BAR 2, which is the third line of the file. */
static uint64_t aperture_address(void)
{
	char path[96], line[128];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/resource", address);
	file = fopen(path, "re");
	for (int bar = 0; bar <= 2; bar++)
		REQUIRE(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtoull(line, NULL, 16);
}

TEST_F(ivshmem, uncached_mapping_is_reported)
{
	FILE *list = fopen("/sys/kernel/debug/x86/pat_memtype_list", "re");
	uint64_t flags = client_param(&self->client, ATOMICQ_PARAM_RING_FLAGS);
	char line[128], start[32];

	if (!list)
		TEST_SKIP(return, "the kernel has no pat_memtype_list");
	snprintf(start, sizeof(start), "%016llx-", (unsigned long long)aperture_address());
	do {
		ASSERT_NE(NULL, fgets(line, sizeof(line), list));
	} while (!strstr(line, start));
	EXPECT_EQ(!strstr(line, "write-back"), !!(flags & ATOMICQ_RING_FLAG_UNCACHED));
}
#endif

/* selftests/ring/ has the subtler kinds. An engine that dies fails the whole run. */
TEST_F(ivshmem, garbage_from_the_guest)
{
	struct rng rng = { test_seed() };
	struct atomicq_ring_header *header;
	uint64_t heap;
	size_t size;

	unbind_device();
	header = map_aperture(&size);
	heap = header->layout.heap;
	for (int i = 0; i < 10; i++) {
		rng_fill(&rng, header, heap + PAGE);
		usleep(10000);
	}
	ASSERT_TRUE(eventually(header->layout.magic == ATOMICQ_RING_MAGIC));
	munmap(header, size);
	bind_device();
	expect_ring_works(_metadata, &self->client);
}

TEST_HARNESS_MAIN
