// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tools/text.h"

#define BLANKS " \t\v\f"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

void text_open(struct text *text, const char *path)
{
	bool is_stdin = !strcmp(path, "-");

	*text = (struct text){
		.file = is_stdin ? stdin : fopen(path, "re"),
		.name = is_stdin ? "<stdin>" : path,
	};
	if (!text->file)
		cli_die("cannot open %s: %s", path, strerror(errno));
}

void text_close(struct text *text)
{
	fclose(text->file);
	free(text->buffer);
}

int text_fail(struct text *text, const char *format, ...)
{
	char cause[768];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	snprintf(text->error, sizeof(text->error), "%s:%lu: %s", text->name, text->line, cause);
	return -1;
}

int text_check(struct text *text, int ret)
{
	unsigned long command;

	return ret < 0 ? text_fail(text, "%s", cli_last_cause(&command)) : ret;
}

static bool starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

static int check_first_line(struct text *text)
{
	static const struct {
		const char *magic, *reader;
	} packers[] = {
		{ "\3757zXZ", "xzcat" },
		{ "\x1f\x8b", "zcat" },
		{ "\x28\xb5\x2f\xfd", "zstdcat" },
		{ "BZh91AY", "bzcat" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(packers); i++)
		if (starts_with(text->buffer, packers[i].magic))
			return text_fail(text, "this is compressed; try `%s %s | %s -`",
					 packers[i].reader,
					 text->file == stdin ? "FILE" : text->name, cli_name);
	if (starts_with(text->buffer, "\xff\xfe") || starts_with(text->buffer, "\xfe\xff"))
		return text_fail(text, "this is UTF-16 text; save it as UTF-8");
	return 0;
}

/* A line ends with LF, CRLF or CR. Returns 1, or 0 at the end of the file, or -1. */
static int read_line(struct text *text)
{
	size_t length = 0;
	int c;

	free(text->buffer);
	text->buffer = NULL;
	do {
		c = getc_unlocked(text->file);
		text->buffer = cli_grow(text->buffer, length, 1);
		text->buffer[length++] = c;
	} while (c > 0 && c != '\n' && c != '\r');
	text->buffer[--length] = '\0';

	if (c == EOF && !length && !ferror(text->file))
		return 0;
	text->line++;
	if (ferror(text->file))
		return text_fail(text, "cannot read: %s", strerror(errno));
	if (text->line == 1 && check_first_line(text))
		return -1;
	if (!c)
		return text_fail(text, "a NUL byte: this is binary or UTF-16, not UTF-8 text");
	if (c == '\r' && (c = getc_unlocked(text->file)) != '\n')
		ungetc(c, text->file);
	return 1;
}

/* Blanks out what an editor does not show, and refuses what it shows as something else. */
static int clean_line(struct text *text)
{
	*strchrnul(text->buffer, '#') = '\0';
	for (char *c = text->buffer; *c; c++) {
		if (*c >= ' ' && *c <= '~')
			continue;
		if (starts_with(c, BYTE_ORDER_MARK))
			memset(c, ' ', strlen(BYTE_ORDER_MARK));
		else if (starts_with(c, NO_BREAK_SPACE))
			memset(c, ' ', strlen(NO_BREAK_SPACE));
		else if (!strchr(BLANKS, *c))
			return text_fail(
				text,
				"byte 0x%02x in column %td: only a comment may hold more than printable ASCII",
				(unsigned char)*c, c - text->buffer + 1);
	}
	text->cursor = text->buffer + strspn(text->buffer, BLANKS);
	return 0;
}

int text_next_line(struct text *text)
{
	int ret;

	while ((ret = read_line(text)) > 0) {
		if (clean_line(text))
			return -1;
		if (*text->cursor)
			break;
	}
	return ret;
}

char *text_word(struct text *text)
{
	char *word = text->cursor, *from = word, *to = word;
	bool bracketed = false;

	if (!*word)
		return NULL;
	while (*from) {
		size_t blanks = strspn(from, BLANKS);

		if (!blanks) {
			bracketed = *from == '[' || (bracketed && *from != ']');
			*to++ = *from++;
			continue;
		}
		from += blanks;
		if (!bracketed && to[-1] != ',' && *from != ',')
			break;
	}
	text->cursor = from;
	*to = '\0';
	return word;
}

int text_op(struct text *text, char *word, enum atomicq_op *op, enum atomicq_type *type)
{
	const char *op_name = strsep(&word, ".");
	int ret;

	if (!word)
		return text_fail(text, "expected OP.TYPE, such as add.u32, not '%s'", op_name);
	ret = text_check(text, atomicq_lookup(ATOMICQ_NAMES_OP, op_name));
	if (ret < 0)
		return ret;
	*op = ret;
	ret = text_check(text, atomicq_lookup(ATOMICQ_NAMES_TYPE, word));
	if (ret < 0)
		return ret;
	*type = ret;
	return text_check(text, atomicq_op_operands(*op, *type));
}
