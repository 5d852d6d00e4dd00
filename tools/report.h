/* SPDX-License-Identifier: MIT */
/* Nested facts on standard output, as JSON or as indented `key: value` lines. */
#ifndef TOOLS_REPORT_H
#define TOOLS_REPORT_H

#include <stdbool.h>
#include <stdint.h>

struct report {
	bool json;
	bool empty; /* nothing has been written at this depth */
	int depth;
};

/* A group is '{' or '['. The outermost one and the members of a list have a NULL key. */
void report_open(struct report *report, const char *key, char bracket);
void report_close(struct report *report, char bracket);

void report_string(struct report *report, const char *key, const char *value);
void report_bool(struct report *report, const char *key, bool value);
void report_u64(struct report *report, const char *key, uint64_t value);
/* A value that is not finite is JSON's null. */
void report_double(struct report *report, const char *key, double value);

#endif /* TOOLS_REPORT_H */
