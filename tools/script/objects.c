// SPDX-License-Identifier: MIT
/* The `buffer` and `image` statements, and the table of names. */
#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tools/script/parse.h"
#include "tools/value.h"

/* What stands between an object's sizes and its values. */
struct placement {
	enum atomicq_memory memory;
	char *strides;
	char *over;
};

static int compare_names(const void *a, const void *b)
{
	const struct script_object *x = a, *y = b;

	return strcmp(x->name, y->name);
}

const struct script_object *script_find(struct script *script, const char *name)
{
	const struct script_object key = { .name = (char *)name };
	struct script_object **node = tfind(&key, &script->objects, compare_names);

	return node ? *node : NULL;
}

static void free_object(void *node)
{
	struct script_object *object = node;

	if (!object->borrowed)
		atomicq_buffer_destroy(object->buffer);
	free(object->name);
	free(object);
}

void script_free_objects(struct script *script)
{
	tdestroy(script->objects, free_object);
}

int script_create_buffer(struct script *script, enum atomicq_memory memory, uint64_t size,
			 struct atomicq_buffer **buffer)
{
	if (size > script->memory_left)
		return script_fail(script, "the script's buffers are too large");
	script->memory_left -= size;
	return text_check(script->text,
			  atomicq_buffer_create(script->device, memory, size, buffer));
}

uint64_t script_element_offset(const struct script_object *object, uint64_t i)
{
	uint64_t offset = 0;

	if (!object->image.dim)
		return i * atomicq_type_size(object->type);
	for (int axis = 0; i; axis++) {
		offset += i % object->image.size[axis] * object->image.stride[axis];
		i /= object->image.size[axis];
	}
	return offset;
}

static int check_name(struct script *script, const char *name)
{
	const struct script_object *earlier = script_find(script, name);
	const char *c = name;

	while (isalnum(*c) || *c == '_')
		c++;
	if (*c || !script_is_name(name))
		return script_fail(
			script,
			"'%s' cannot be a name: use letters, digits and _, and nothing that reads as a number",
			name);
	if (earlier)
		return script_fail(script, "%s is already declared, on line %lu", name,
				   earlier->line);
	return 0;
}

static int read_count(struct script *script, struct script_object *object)
{
	uint64_t width = atomicq_type_size(object->type);

	if (script_number(script, "a count", script_word(script, "a count"), width, &object->size))
		return -1;
	object->count = object->size / width;
	return 0;
}

static int read_sizes(struct script *script, struct script_object *object)
{
	struct atomicq_image *image = &object->image;
	int dim = script_name(script, ATOMICQ_NAMES_DIM, script_word(script, "a dim, such as 2d"));
	char what[64];

	if (dim < 0)
		return -1;
	if (dim == ATOMICQ_DIM_NONE)
		return script_fail(script, "an image needs a dim, such as 2d");
	image->dim = dim;
	snprintf(what, sizeof(what), "each of a %s image's %d sizes",
		 atomicq_name(ATOMICQ_NAMES_DIM, dim), atomicq_dim_axes(dim));

	object->count = 1;
	for (int axis = 0; axis < atomicq_dim_axes(dim); axis++) {
		if (script_number(script, what, script_word(script, what), 1, &image->size[axis]))
			return -1;
		if (!image->size[axis])
			return script_fail(script, "an image's sizes must be at least 1");
		if (__builtin_mul_overflow(object->count, image->size[axis], &object->count))
			return script_fail(script, "the image is too large");
	}
	if (dim == ATOMICQ_DIM_CUBE && (image->size[0] != image->size[1] || image->size[2] % 6))
		return script_fail(script, "a cube has square faces, and a multiple of 6 of them");
	return 0;
}

/* Fills in the strides, from @strides or tight, and the bytes that the image spans. */
static int lay_out_image(struct script *script, struct script_object *object, char *strides)
{
	struct atomicq_image *image = &object->image;
	uint64_t width = atomicq_type_size(object->type), reach;
	int axes = atomicq_dim_axes(image->dim);
	bool tight = !strides;

	object->size = width;
	for (int axis = 0; axis < axes; axis++) {
		const char *stride = strsep(&strides, ",");

		if (tight)
			image->stride[axis] = object->size;
		else if (!stride || (axis == axes - 1 && strides))
			return script_fail(script, "strides= needs %d, one for each size", axes);
		else if (script_number(script, "a stride", stride, width, &image->stride[axis]))
			return -1;
		if (!image->stride[axis])
			return script_fail(script, "an image's strides must be at least 1");
		if (__builtin_mul_overflow(image->size[axis] - 1, image->stride[axis], &reach) ||
		    __builtin_add_overflow(object->size, reach, &object->size))
			return script_fail(script, "the image is too large");
	}
	if (object->count > object->size / width)
		return script_fail(script, "with these strides, texels overlap");
	return 0;
}

/* Returns 1 if values follow. */
static int read_placement(struct script *script, bool is_image, struct placement *placement)
{
	static const char *const keys[] = { "strides", "over", NULL };
	char *values[2] = {}, *word;

	/* The = is looked for in place, since a value may follow it with no blank. */
	while (*script->text->cursor != '=' && (word = text_word(script->text))) {
		if (!placement->memory && !strcasecmp(word, "device"))
			placement->memory = ATOMICQ_MEMORY_DEVICE;
		else if (!placement->memory && !strcasecmp(word, "local"))
			placement->memory = ATOMICQ_MEMORY_LOCAL;
		else if (!is_image || !strchr(word, '='))
			return script_fail(
				script,
				"unexpected '%s'; after the %s come device or local, then = and the values",
				word, is_image ? "sizes" : "count");
		else if (script_option(script, word, keys, values))
			return -1;
	}
	placement->strides = values[0];
	placement->over = values[1];
	if (*script->text->cursor != '=')
		return 0;
	script->text->cursor += 1 + strspn(script->text->cursor + 1, " \t\v\f");
	return 1;
}

static int borrow(struct script *script, struct script_object *object, char *over)
{
	struct script_slice slice;

	if (script_range(script, over, &slice))
		return -1;
	if (object->size > slice.size)
		return script_fail(script, "the image spans %" PRIu64 " bytes, but %s has %" PRIu64,
				   object->size, slice.object->name, slice.size);
	object->borrowed = true;
	object->buffer = slice.array.buffer;
	object->offset = slice.array.offset;
	return 0;
}

/* Values that lie side by side are written together: each write to a device buffer is a job. */
static int write_values(struct script *script, const struct script_object *object,
			const char *values, uint64_t count)
{
	uint64_t width = atomicq_type_size(object->type), run;

	for (uint64_t i = 0; i < count; i += run) {
		uint64_t offset = script_element_offset(object, i);

		for (run = 1; i + run < count; run++)
			if (script_element_offset(object, i + run) != offset + run * width)
				break;
		if (text_check(script->text, atomicq_buffer_write(object->buffer, offset,
								  values + i * width, run * width)))
			return -1;
	}
	return 0;
}

static int read_values(struct script *script, const struct script_object *object)
{
	size_t width = atomicq_type_size(object->type), count = 0;
	struct atomicq_value value;
	char *values = NULL, *word;
	int ret = 0;

	while (!ret && (word = text_word(script->text))) {
		if (count == object->count) {
			ret = script_fail(script, "more values than the %zu elements of %s", count,
					  object->name);
		} else if (script_value(script, object->type, word, &value)) {
			ret = -1;
		} else {
			values = cli_grow(values, count, width);
			value_store(object->type, values + count++ * width, value);
		}
	}
	if (!ret && !count)
		ret = script_fail(script, "expected values after =");
	if (!ret)
		ret = write_values(script, object, values, count);
	free(values);
	return ret;
}

static int read_object(struct script *script, bool is_image, struct script_object *object)
{
	int type = script_name(script, ATOMICQ_NAMES_TYPE, script_word(script, "a type"));
	struct placement placement = {};
	int has_values;

	if (type < 0)
		return -1;
	object->type = type;
	if (is_image ? read_sizes(script, object) : read_count(script, object))
		return -1;
	has_values = read_placement(script, is_image, &placement);
	if (has_values < 0 || (is_image && lay_out_image(script, object, placement.strides)))
		return -1;

	if (placement.over && (has_values || placement.memory))
		return script_fail(script,
				   "an image over a buffer has that one's memory and values");
	if (placement.over)
		return borrow(script, object, placement.over);
	if (has_values && placement.memory == ATOMICQ_MEMORY_LOCAL)
		return script_fail(script, "a local buffer takes no values: it starts as zero");
	if (script_create_buffer(script, placement.memory, object->size, &object->buffer))
		return -1;
	return has_values ? read_values(script, object) : 0;
}

int script_declare(struct script *script, bool is_image)
{
	const char *name = script_word(script, "a name");
	struct script_object *object;

	if (!name || check_name(script, name))
		return -1;
	object = cli_calloc(1, sizeof(*object));
	object->name = memcpy(cli_calloc(strlen(name) + 1, 1), name, strlen(name) + 1);
	object->line = script->text->line;
	if (read_object(script, is_image, object)) {
		free_object(object);
		return -1;
	}
	if (!tsearch(object, &script->objects, compare_names))
		cli_die("out of memory");
	return 0;
}
