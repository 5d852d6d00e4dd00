/* SPDX-License-Identifier: GPL-2.0-only */
/* Saying what went wrong in a scenario, briefly enough to go on after it. */
#ifndef SELFTESTS_API_REPORT_H
#define SELFTESTS_API_REPORT_H

#include "scenario.h"

const char *place_name(enum place place);

/* The seed, and the commands up to @last, or as many of the last ones as are worth reading. */
void report_commands(struct scenario *scenario, uint32_t last);
/* Counts the job that has just run under its strategies. */
void report_job(struct scenario *scenario);
/* Counts a failure of that job. Only the first few with the same strategies are printed. */
void report_failure(struct scenario *scenario, uint32_t command, const char *what);
void report_totals(const struct scenario *scenario);

#endif /* SELFTESTS_API_REPORT_H */
