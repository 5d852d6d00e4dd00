/* SPDX-License-Identifier: MIT */
/* What the parts of the script reader share. A failure is -1 or NULL, with the text's error set. */
#ifndef TOOLS_SCRIPT_PARSE_H
#define TOOLS_SCRIPT_PARSE_H

#include "tools/script/script.h"

#define script_fail(script, ...) (text_fail((script)->text, __VA_ARGS__), -1)

/* NAME[FIRST:END:STRIDE:STEP], in bytes. */
struct script_slice {
	const struct script_object *object;
	struct atomicq_array array; /* a stride or step that was left out is 0 */
	uint64_t size; /* from FIRST to END */
	uint64_t width; /* of an element */
	bool whole; /* just NAME */
};

/* words.c */

/* The next word, which must be there. @what names it in the error. */
char *script_word(struct script *script, const char *what);
int script_end(struct script *script);
int script_name(struct script *script, enum atomicq_names names, const char *word);
int script_value(struct script *script, enum atomicq_type type, const char *word,
		 struct atomicq_value *value);
/* A whole number from 0 to 2^63 - 1, times @scale. @what names it in the error. */
int script_number(struct script *script, const char *what, const char *word, uint64_t scale,
		  uint64_t *number);
/* Whether @word is a name, perhaps with a subscript, and not a value. */
bool script_is_name(const char *word);
/* Cuts NAME[SUBSCRIPT] in two. Without brackets, *@subscript is NULL. */
const struct script_object *script_subscript(struct script *script, char *word, char **subscript);
/* The slice counts elements of @width bytes, or of the object's own type if that is 0. */
int script_slice(struct script *script, char *word, uint64_t width, struct script_slice *slice);
/* A slice with no stride. */
int script_range(struct script *script, char *word, struct script_slice *slice);
/*
 * Finds KEY of KEY=VALUE in the NULL-terminated @keys, and stores VALUE at the
 * same place in @values.
 */
int script_option(struct script *script, char *word, const char *const *keys, char **values);

/* objects.c */

int script_declare(struct script *script, bool is_image);
const struct script_object *script_find(struct script *script, const char *name);
int script_create_buffer(struct script *script, enum atomicq_memory memory, uint64_t size,
			 struct atomicq_buffer **buffer);
/* Where the @i'th element or texel lies, in bytes from the object's start. */
uint64_t script_element_offset(const struct script_object *object, uint64_t i);
void script_free_objects(struct script *script);

/* ops.c */

int script_atomic(struct script *script, char *word);
int script_scatter(struct script *script);

/* script.c */

void script_add_output(struct script *script, struct script_output output);

#endif /* TOOLS_SCRIPT_PARSE_H */
