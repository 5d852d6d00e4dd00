// SPDX-License-Identifier: GPL-2.0-only
/*
 * In a program linked with libatomicq.a, as this one is, the library's own name is argv[0].
 * Whoever starts a set-user-ID program chooses that, so it must not choose the plug-in.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomicq.h>
#include <kselftest_harness.h>

#include "selftests/common/test.h"

#define CHILD_ARGUMENT "--open-device"
#define NOBODY 65534

/* How the copy of this program says that it ran to its end. */
enum {
	RAN_PLAIN = 10,
	RAN_PRIVILEGED
};

FIXTURE(plugin)
{
	char folder[32];
	char program[PATH_MAX];
	char planted[PATH_MAX];
	int watch;
};

static void copy_self(const char *path)
{
	int from = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
	ssize_t copied;

	REQUIRE(from >= 0 && to >= 0);
	while ((copied = sendfile(to, from, NULL, INT_MAX)) > 0)
		;
	REQUIRE(!copied && !close(to) && !close(from));
}

/* The planted plug-in is an empty file. All that matters is whether it gets opened. */
FIXTURE_SETUP(plugin)
{
	strcpy(self->folder, "/tmp/atomicq-plugin.XXXXXX");
	ASSERT_NE(NULL, mkdtemp(self->folder));
	snprintf(self->program, PATH_MAX, "%s/program", self->folder);
	snprintf(self->planted, PATH_MAX, "%s/libatomicq-cuda.so", self->folder);
	copy_self(self->program);
	ASSERT_EQ(0, mknod(self->planted, S_IFREG, 0));
	ASSERT_EQ(0, chmod(self->planted, 0644));
	self->watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	ASSERT_LE(0, inotify_add_watch(self->watch, self->planted, IN_OPEN));
}

FIXTURE_TEARDOWN(plugin)
{
	unlink(self->planted);
	unlink(self->program);
	rmdir(self->folder);
}

static int run(const char *program)
{
	pid_t child = fork();
	int status;

	REQUIRE(child >= 0);
	if (!child) {
		execl(program, program, CHILD_ARGUMENT, NULL);
		TEST_FAIL("cannot run %s: %s", program, strerror(errno));
	}
	REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
	return WEXITSTATUS(status);
}

static bool was_opened(int watch)
{
	struct inotify_event event;

	return read(watch, &event, sizeof(event)) > 0;
}

TEST_F(plugin, a_plain_program_looks_beside_itself)
{
	ASSERT_EQ(RAN_PLAIN, run(self->program));
	EXPECT_TRUE(was_opened(self->watch));
}

TEST_F(plugin, a_privileged_program_does_not)
{
	int ran;

	if (geteuid() || chown(self->program, NOBODY, NOBODY))
		TEST_SKIP(return, "needs root, to make a set-user-ID program");
	/* The new user can reach the plug-in, and only root can run the program. */
	ASSERT_EQ(0, chmod(self->folder, 0711));
	ASSERT_EQ(0, chmod(self->program, S_ISUID | 0500));

	ran = run(self->program);
	if (ran == RAN_PLAIN)
		TEST_SKIP(return, "set-user-ID has no effect in /tmp");
	ASSERT_EQ(RAN_PRIVILEGED, ran);
	EXPECT_FALSE(was_opened(self->watch));
}

int main(int argc, char **argv)
{
	const struct atomicq_device_desc desc = { .backend = ATOMICQ_BACKEND_CUDA };
	struct atomicq_device *device;

	if (argc != 2 || strcmp(argv[1], CHILD_ARGUMENT) != 0)
		return test_harness_run(argc, argv);
	if (!atomicq_device_open(&desc, &device))
		atomicq_device_close(device);
	/* LeakSanitizer cannot look at a privileged process as it exits. */
	_exit(getauxval(AT_SECURE) ? RAN_PRIVILEGED : RAN_PLAIN);
}
