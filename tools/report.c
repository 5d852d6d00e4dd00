// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "tools/report.h"

static void put_quoted(const char *text)
{
	putchar('"');
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			printf("\\%c", *text);
		else if ((unsigned char)*text < ' ')
			printf("\\u%04x", *text);
		else
			putchar(*text);
	}
	putchar('"');
}

/* Each member ends the line before it, because only then is it known that JSON needs a comma. */
static void put_key(struct report *report, const char *key)
{
	bool first = report->empty;

	report->empty = false;
	if (!report->depth)
		return;
	if (report->json) {
		printf("%s\n%*s", first ? "" : ",", 2 * report->depth, "");
		if (key) {
			put_quoted(key);
			fputs(": ", stdout);
		}
	} else if (key) {
		printf("%s%*s%s:", first && report->depth == 1 ? "" : "\n", 2 * report->depth - 2,
		       "", key);
	}
}

static void put_value(struct report *report, const char *key, const char *text)
{
	put_key(report, key);
	printf("%s%s", report->json ? "" : " ", text);
}

void report_open(struct report *report, const char *key, char bracket)
{
	put_key(report, key);
	if (report->json)
		putchar(bracket);
	report->depth++;
	report->empty = true;
}

void report_close(struct report *report, char bracket)
{
	report->depth--;
	if (report->json && report->empty)
		putchar(bracket);
	else if (report->json)
		printf("\n%*s%c", 2 * report->depth, "", bracket);
	else if (report->empty)
		fputs(" none", stdout);
	report->empty = false;
	if (!report->depth)
		putchar('\n');
}

void report_string(struct report *report, const char *key, const char *value)
{
	if (report->json) {
		put_key(report, key);
		put_quoted(value);
	} else {
		put_value(report, key, value);
	}
}

void report_bool(struct report *report, const char *key, bool value)
{
	if (report->json)
		put_value(report, key, value ? "true" : "false");
	else
		put_value(report, key, value ? "yes" : "no");
}

void report_u64(struct report *report, const char *key, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	put_value(report, key, text);
}

void report_double(struct report *report, const char *key, double value)
{
	char text[24];

	snprintf(text, sizeof(text), "%.6g", value);
	put_value(report, key, isfinite(value) ? text : "null");
}
