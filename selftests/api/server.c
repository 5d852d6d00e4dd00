// SPDX-License-Identifier: GPL-2.0-only
/* The calls that make an engine. Every kernel_ring test has one at work. */
#include <kselftest_harness.h>

#include <sys/stat.h>

#include "lib/objects.h"

ON_PROCESS_PATHS(server);

#define SIZE (1 << 20)

/* A file of the test's own, which leaves nothing behind. */
struct file {
	int fd;
	char path[32];
};

static struct file new_file(void)
{
	struct file file = { memfd_create("aperture", MFD_CLOEXEC) };

	REQUIRE(file.fd >= 0);
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

static int try_serving(struct atomicq_device *device, struct atomicq_server_desc desc)
{
	struct atomicq_server *server;
	int result = atomicq_server_create(device, &desc, &server);

	atomicq_server_destroy(server);
	return result;
}

#define TRY(...) try_serving(self->rig.device, (struct atomicq_server_desc){ __VA_ARGS__ })

TEST_F(server, a_file_has_one_engine_and_keeps_its_size)
{
	struct file file = new_file();
	const struct atomicq_server_desc desc = { file.path, SIZE };
	struct atomicq_server *server;
	struct stat status;

	EXPECT_FAILS(-EINVAL, "power of two", TRY(file.path, SIZE + 4096));
	EXPECT_FAILS(-EINVAL, "power of two", TRY(file.path, 4096));
	EXPECT_FAILS(-EINVAL, "reserved", TRY(file.path, SIZE, .reserved[1] = 1));

	MUST(atomicq_server_create(self->rig.device, &desc, &server));
	EXPECT_FAILS(-EBUSY, "another engine", TRY(file.path));
	atomicq_server_destroy(server);

	EXPECT_FAILS(-EINVAL, "never resized", TRY(file.path, 2 * SIZE));
	EXPECT_EQ(0, TRY(file.path));
	ASSERT_EQ(0, fstat(file.fd, &status));
	EXPECT_EQ(SIZE, status.st_size);
}

TEST_F(server, another_kind_of_file_is_left_as_it_is)
{
	static const char text[] = "someone's notes";
	struct file file = new_file();
	char after[64] = "";

	ASSERT_EQ(sizeof(text), write(file.fd, text, sizeof(text)));
	EXPECT_FAILS(-EEXIST, "other than an aperture", TRY(file.path, SIZE));
	EXPECT_EQ(sizeof(text), pread(file.fd, after, sizeof(after), 0));
	EXPECT_STREQ(text, after);
}

TEST_F(server, a_file_that_only_starts_with_zeroes_is_left_as_it_is)
{
	struct file file = new_file();
	uint64_t first = 1;

	ASSERT_EQ(1, pwrite(file.fd, "x", 1, SIZE - 1));
	EXPECT_FAILS(-EEXIST, "other than an aperture", TRY(file.path, SIZE));
	EXPECT_EQ(sizeof(first), pread(file.fd, &first, sizeof(first), 0));
	EXPECT_EQ(0, first);
}

static void run_or_stop(void *server, unsigned int thread)
{
	if (thread)
		atomicq_server_stop(server);
	else
		MUST(atomicq_server_run(server));
}

/* Whichever comes first, the stop is not lost. */
TEST_F(server, stops_and_runs_again)
{
	struct file file = new_file();
	const struct atomicq_server_desc desc = { file.path, SIZE };
	struct atomicq_server_counters counters = { .jobs = 1, .generations = 1 };
	struct atomicq_server *server;

	MUST(atomicq_server_create(self->rig.device, &desc, &server));
	for (unsigned int round = 0; round < 10; round++)
		run_threads(2, run_or_stop, server);
	atomicq_server_get_counters(server, &counters);
	EXPECT_EQ(0, counters.jobs + counters.refused + counters.generations);
	atomicq_server_destroy(server);
}

ON_ONE_PATH(module_device, kernel_cpu, PATH_KERNEL_CPU);

TEST_F(module_device, cannot_serve_its_own_ring)
{
	EXPECT_FAILS(-EINVAL, "in-process backend", TRY(.size = SIZE));
}

PATH_MAIN
