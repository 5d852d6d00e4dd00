// SPDX-License-Identifier: MIT
/* The words that statements are made of: names, numbers, slices and options. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "tools/script/parse.h"
#include "tools/value.h"

char *script_word(struct script *script, const char *what)
{
	char *word = text_word(script->text);

	if (!word)
		text_fail(script->text, "expected %s, but the line ends", what);
	return word;
}

int script_end(struct script *script)
{
	const char *word = text_word(script->text);

	return word ? script_fail(script, "unexpected '%s' at the end of the line", word) : 0;
}

int script_name(struct script *script, enum atomicq_names names, const char *word)
{
	return word ? text_check(script->text, atomicq_lookup(names, word)) : -1;
}

int script_value(struct script *script, enum atomicq_type type, const char *word,
		 struct atomicq_value *value)
{
	const char *problem;

	if (!word)
		return -1;
	problem = value_parse(type, word, value);
	if (!problem)
		return 0;
	return script_fail(
		script, "'%s' %s %s%s", word, problem, atomicq_name(ATOMICQ_NAMES_TYPE, type),
		strchr(word, ',') ? "; blanks part values, and a point marks decimals" : "");
}

int script_number(struct script *script, const char *what, const char *word, uint64_t scale,
		  uint64_t *number)
{
	struct atomicq_value value;

	if (!word)
		return -1;
	if (value_parse(ATOMICQ_U64, word, &value))
		return script_fail(script, "%s must be a whole number from 0 up, not '%s'", what,
				   word);
	if (value.lo > INT64_MAX / scale)
		return script_fail(script, "%s is too large for %s", word, what);
	*number = value.lo * scale;
	return 0;
}

bool script_is_name(const char *word)
{
	struct atomicq_value value;

	return (isalpha(*word) || *word == '_') && value_parse(ATOMICQ_F32, word, &value);
}

const struct script_object *script_subscript(struct script *script, char *word, char **subscript)
{
	const struct script_object *object;
	char *close;

	if (!word)
		return NULL;
	close = strchr(word, ']');
	if (strchr(word, '[') && (!close || close[1])) {
		text_fail(script->text, "'%s' must end with its only ']'", word);
		return NULL;
	}
	*subscript = word;
	strsep(subscript, "[");
	if (*subscript)
		*close = '\0';
	object = script_find(script, word);
	if (!object)
		text_fail(script->text, "no buffer or image is named '%s'", word);
	return object;
}

static int read_bounds(struct script *script, char *subscript, struct script_slice *slice)
{
	static const char *const names[] = { "a slice's start", "a slice's end", "a stride",
					     "a step" };
	const struct script_object *object = slice->object;
	uint64_t first = 0, end = object->size;
	uint64_t *fields[] = { &first, &end, &slice->array.stride, &slice->array.step };

	if (!strchr(subscript, ':'))
		return script_fail(script, "expected a slice, such as %s[2:] or %s[2:6]",
				   object->name, object->name);
	for (size_t i = 0; subscript; i++) {
		const char *field = strsep(&subscript, ":");

		if (i == ARRAY_SIZE(fields))
			return script_fail(script, "a slice is at most [FIRST:END:STRIDE:STEP]");
		if (*field && script_number(script, names[i], field, slice->width, fields[i]))
			return -1;
		if (*field && i >= 2 && !*fields[i])
			*fields[i] = ATOMICQ_ZERO;
	}
	if (first > object->size || end > object->size)
		return script_fail(script, "the slice goes past the %" PRIu64 " elements of %s",
				   object->size / slice->width, object->name);
	if (first > end)
		return script_fail(script, "the slice of %s ends before it starts", object->name);
	slice->array.offset += first;
	slice->size = end - first;
	return 0;
}

int script_slice(struct script *script, char *word, uint64_t width, struct script_slice *slice)
{
	char *subscript;
	const struct script_object *object = script_subscript(script, word, &subscript);

	if (!object)
		return -1;
	*slice = (struct script_slice){
		.object = object,
		.array = { .buffer = object->buffer, .offset = object->offset },
		.size = object->size,
		.width = width ?: (uint64_t)atomicq_type_size(object->type),
		.whole = !subscript,
	};
	return subscript ? read_bounds(script, subscript, slice) : 0;
}

int script_range(struct script *script, char *word, struct script_slice *slice)
{
	if (script_slice(script, word, 0, slice))
		return -1;
	if (slice->array.stride || slice->array.step)
		return script_fail(script, "only a scatter's arrays can have a stride");
	return 0;
}

int script_option(struct script *script, char *word, const char *const *keys, char **values)
{
	const char *key = strsep(&word, "=");
	char list[128] = "";

	for (int i = 0; keys[i]; i++) {
		if (strcasecmp(key, keys[i]) != 0) {
			snprintf(list + strlen(list), sizeof(list) - strlen(list), " %s=", keys[i]);
			continue;
		}
		if (!word || !*word)
			return script_fail(script, "write %s=VALUE, with no blanks", keys[i]);
		if (values[i])
			return script_fail(script, "%s= is given twice", keys[i]);
		values[i] = word;
		return 0;
	}
	return script_fail(script, "unexpected '%s'; the options here are%s", key, list);
}
