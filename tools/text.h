/* SPDX-License-Identifier: MIT */
/* Lines and words of a text file, however it was saved, and errors that point into it. */
#ifndef TOOLS_TEXT_H
#define TOOLS_TEXT_H

#include <stdio.h>

#include "tools/cli.h"

struct text {
	FILE *file;
	const char *name;
	unsigned long line; /* the number of the one just read */
	char *buffer;
	char *cursor; /* what is left of the line */
	char error[1024]; /* "FILE:LINE: cause" */
};

/* "-" is standard input. Dies if the file cannot be opened. */
void text_open(struct text *text, const char *path);
void text_close(struct text *text);

/* Moves to the next line that holds more than a comment: 1, or 0 at the end, or -1. */
int text_next_line(struct text *text);
/*
 * Cuts the next word from the line, or returns NULL. Blanks inside brackets and
 * around commas do not end a word, and are taken out.
 */
char *text_word(struct text *text);

/* Sets the error, at the current line, and returns -1. */
__printf(2, 3) int text_fail(struct text *text, const char *format, ...);
/* Passes on what a call into the library returned, turning a failure into text_fail(). */
int text_check(struct text *text, int ret);

/* Reads OP.TYPE, and returns the op's number of operands. */
int text_op(struct text *text, char *word, enum atomicq_op *op, enum atomicq_type *type);

#endif /* TOOLS_TEXT_H */
