/* SPDX-License-Identifier: GPL-2.0-only */
/* Child processes. A call that cannot do its job fails the test. */
#ifndef SELFTESTS_PROCESS_H
#define SELFTESTS_PROCESS_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Like fork(), but the child dies with its parent. */
pid_t child_start(void);
/* Starts a program from PATH. Its output can be read from *@output, unless that is NULL. */
pid_t child_exec(const char *const argv[], FILE **output);
/* The exit status, or 128 plus the signal. */
int child_wait(pid_t child);
void child_kill(pid_t child);
/* Whether it is blocked in an ioctl, or in whatever else can be interrupted. */
bool child_sleeps(pid_t child);

#endif /* SELFTESTS_PROCESS_H */
