// SPDX-License-Identifier: GPL-2.0-only
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

pid_t child_start(void)
{
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (!child)
		REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

pid_t child_exec(const char *const argv[], FILE **output)
{
	int ends[2];
	pid_t child;

	REQUIRE(!pipe2(ends, O_CLOEXEC));
	child = child_start();
	if (!child) {
		REQUIRE(!output || dup2(ends[1], STDOUT_FILENO) >= 0);
		execvp(argv[0], (char *const *)argv);
		TEST_FAIL("%s: %m", argv[0]);
	}
	close(ends[1]);
	if (output)
		REQUIRE((*output = fdopen(ends[0], "r")));
	else
		close(ends[0]);
	return child;
}

int child_wait(pid_t child)
{
	int status;

	REQUIRE(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_kill(pid_t child)
{
	REQUIRE(!kill(child, SIGKILL));
	REQUIRE(child_wait(child) == 128 + SIGKILL);
}

bool child_sleeps(pid_t child)
{
	char path[32], state = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	file = fopen(path, "re");
	REQUIRE(file && fscanf(file, "%*s %*s %c", &state) == 1);
	fclose(file);
	return state == 'S';
}
