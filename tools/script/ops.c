// SPDX-License-Identifier: MIT
/* Single atomics and scatters. */
#include <inttypes.h>
#include <string.h>

#include "tools/script/parse.h"

enum option_key {
	BOUNDS,
	SCOPE,
	ORDER,
	MODE,
	ROW,
	COUNT,
	OLD,
	MASK,
	SOURCE,
	NR_KEYS
};

static const char *const atomic_keys[] = { "bounds", "scope", "order", NULL };
static const char *const scatter_keys[] = { "bounds", "scope", "order", "mode",	  "row",
					    "count",  "old",   "mask",	"source", NULL };

/* The rest of a line, after the target or the index. */
struct tail {
	char *operands[2];
	char *options[NR_KEYS];
	int choice[MODE + 1]; /* the options whose values are names */
};

static int read_tail(struct script *script, enum atomicq_op op, int nr_operands,
		     const char *const *keys, struct tail *tail)
{
	static const enum atomicq_names names[] = {
		[BOUNDS] = ATOMICQ_NAMES_BOUNDS,
		[SCOPE] = ATOMICQ_NAMES_SCOPE,
		[ORDER] = ATOMICQ_NAMES_ORDER,
		[MODE] = ATOMICQ_NAMES_MODE,
	};
	int found = 0;
	char *word;

	while ((word = text_word(script->text))) {
		if (strchr(word, '=') || *script->text->cursor == '=') {
			if (script_option(script, word, keys, tail->options))
				return -1;
		} else if (found++ < nr_operands) {
			tail->operands[found - 1] = word;
		}
	}
	if (found != nr_operands)
		return script_fail(script, "%s takes %d operand%s, not %d",
				   atomicq_name(ATOMICQ_NAMES_OP, op), nr_operands,
				   nr_operands == 1 ? "" : "s", found);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (tail->options[i])
			tail->choice[i] = script_name(script, names[i], tail->options[i]);
		if (tail->choice[i] < 0)
			return -1;
	}
	return 0;
}

static int check_width(struct script *script, const struct script_object *object,
		       enum atomicq_type type)
{
	if (atomicq_type_size(object->type) == atomicq_type_size(type))
		return 0;
	return script_fail(script, "%s holds %s, but must have the width of %s here", object->name,
			   atomicq_name(ATOMICQ_NAMES_TYPE, object->type),
			   atomicq_name(ATOMICQ_NAMES_TYPE, type));
}

static int nr_axes(const struct script_object *object)
{
	return object->image.dim ? atomicq_dim_axes(object->image.dim) : 1;
}

static int check_axes(struct script *script, const struct script_object *object, const char *list,
		      const char *what)
{
	int found = 1;

	while ((list = strchr(list, ','))) {
		list++;
		found++;
	}
	if (found == nr_axes(object))
		return 0;
	return script_fail(script, "%s takes %d %s%s, not %d", object->name, nr_axes(object), what,
			   nr_axes(object) == 1 ? "" : "s", found);
}

static int aim_atomic(struct script *script, const struct script_object *object, char *subscript,
		      struct atomicq_atomic *atomic)
{
	uint64_t width = atomicq_type_size(atomic->type), count = object->size / width;
	struct atomicq_value coord;

	if (!subscript)
		return script_fail(script, "expected an element, such as %s[0]", object->name);
	if (check_axes(script, object, subscript, "coordinate"))
		return -1;
	for (int axis = 0; subscript; axis++) {
		if (script_value(script, ATOMICQ_I64, strsep(&subscript, ","), &coord))
			return -1;
		atomic->coord[axis] = coord.lo;
	}

	atomic->buffer = object->buffer;
	atomic->offset = object->offset;
	atomic->image = object->image;
	if (object->image.dim)
		return check_width(script, object, atomic->type);

	if ((uint64_t)atomic->coord[0] < count) {
		atomic->offset += atomic->coord[0] * width;
		atomic->coord[0] = 0;
	} else if (atomic->bounds == ATOMICQ_BOUNDS_DROP && count) {
		/* Only a coordinate can be dropped, not an offset. */
		atomic->image = (struct atomicq_image){ .dim = ATOMICQ_DIM_1D, .size = { count } };
	} else {
		return script_fail(script,
				   "%s[%" PRId64 "] is out of range: %s holds %" PRIu64 " %s",
				   object->name, atomic->coord[0], object->name, count,
				   atomicq_name(ATOMICQ_NAMES_TYPE, atomic->type));
	}
	return 0;
}

int script_atomic(struct script *script, char *word)
{
	const struct script_object *object;
	struct atomicq_atomic atomic = {};
	struct tail tail = {};
	int nr_operands, number;
	char *subscript;

	nr_operands = text_op(script->text, word, &atomic.op, &atomic.type);
	if (nr_operands < 0)
		return -1;
	object = script_subscript(script, script_word(script, "NAME[I]"), &subscript);
	if (!object || read_tail(script, atomic.op, nr_operands, atomic_keys, &tail))
		return -1;
	atomic.bounds = tail.choice[BOUNDS];
	atomic.scope = tail.choice[SCOPE];
	atomic.order = tail.choice[ORDER];
	if (aim_atomic(script, object, subscript, &atomic))
		return -1;
	for (int i = 0; i < nr_operands; i++)
		if (script_value(script, atomic.type, tail.operands[i], &atomic.operand[i]))
			return -1;

	number = text_check(script->text, atomicq_cmdbuf_atomic(script->cmdbuf, &atomic));
	if (number < 0)
		return -1;
	script_add_output(script, (struct script_output){ .type = atomic.type, .atomic = number });
	return 0;
}

/* How many whole rows of @row elements a slice holds. With a stride of 0, there is no end. */
static uint64_t slice_rows(const struct script_slice *slice, uint64_t row)
{
	uint64_t step = (slice->array.step ?: slice->width) & ~ATOMICQ_ZERO;
	uint64_t length;

	if (slice->size < slice->width || (step && row - 1 > (slice->size - slice->width) / step))
		return 0;
	if (slice->array.stride == ATOMICQ_ZERO)
		return UINT64_MAX;
	length = (row - 1) * step + slice->width;
	/* The stride that read_array() gives the library when none is written. */
	return (slice->size - length) / (slice->array.stride ?: row * (step ?: slice->width)) + 1;
}

static int check_length(struct script *script, const struct script_slice *slice, uint64_t count,
			uint64_t row)
{
	if (slice_rows(slice, row) >= count)
		return 0;
	return script_fail(script,
			   "%s is too short: it covers %" PRIu64 " of the %" PRIu64 " indices",
			   slice->object->name, slice_rows(slice, row), count);
}

/* An array with @row elements of @type's width for each of the scatter's indices. */
static int read_array(struct script *script, char *word, enum atomicq_type type, uint64_t count,
		      uint64_t row, struct atomicq_array *array)
{
	struct script_slice slice;

	if (script_slice(script, word, 0, &slice) || check_width(script, slice.object, type) ||
	    check_length(script, &slice, count, row))
		return -1;
	*array = slice.array;
	return 0;
}

static int read_target(struct script *script, char *word, struct atomicq_scatter *scatter,
		       struct script_slice *target)
{
	if (script_slice(script, word, atomicq_type_size(scatter->type), target))
		return -1;
	scatter->target = target->array;
	scatter->image = target->object->image;
	if (!scatter->image.dim) {
		if (target->array.stride == ATOMICQ_ZERO)
			return script_fail(script, "a target's stride cannot be 0");
		scatter->rows = slice_rows(target, scatter->row) ?: ATOMICQ_ZERO;
		return 0;
	}
	if (!target->whole)
		return script_fail(script, "an image cannot be sliced; declare one with over=");
	return check_width(script, target->object, scatter->type);
}

static int index_type(struct script *script, const struct script_object *object)
{
	switch (object->type) {
	case ATOMICQ_U8:
		return ATOMICQ_INDEX_U8;
	case ATOMICQ_I8:
		return ATOMICQ_INDEX_I8;
	case ATOMICQ_U16:
		return ATOMICQ_INDEX_U16;
	case ATOMICQ_I16:
		return ATOMICQ_INDEX_I16;
	case ATOMICQ_U32:
		return ATOMICQ_INDEX_U32;
	case ATOMICQ_I32:
		return ATOMICQ_INDEX_I32;
	case ATOMICQ_U64:
		return ATOMICQ_INDEX_U64;
	case ATOMICQ_I64:
		return ATOMICQ_INDEX_I64;
	default:
		return script_fail(script, "%s holds %s, but indices are integers", object->name,
				   atomicq_name(ATOMICQ_NAMES_TYPE, object->type));
	}
}

/* Unless @counted, the arrays' common length becomes the scatter's count. */
static int read_indices(struct script *script, char *list, bool counted,
			struct atomicq_scatter *scatter)
{
	uint64_t common = counted ? scatter->count : UINT64_MAX;

	for (int axis = 0; list; axis++) {
		struct script_slice slice;
		uint64_t length;
		int type;

		if (script_slice(script, strsep(&list, ","), 0, &slice))
			return -1;
		type = index_type(script, slice.object);
		if (type < 0)
			return -1;
		scatter->index[axis] = slice.array;
		scatter->index_type[axis] = type;

		length = slice_rows(&slice, 1);
		if (common == UINT64_MAX)
			common = length;
		if (length < common || (length > common && !counted && length != UINT64_MAX))
			return script_fail(script, "%s has %" PRIu64 " indices, not %" PRIu64,
					   slice.object->name, length, common);
	}
	if (common == UINT64_MAX)
		return script_fail(script, "an index with a stride of 0 needs count=");
	scatter->count = common;
	return 0;
}

static int aim_scatter(struct script *script, char *target_word, char *index, const char *count,
		       struct atomicq_scatter *scatter)
{
	struct script_slice target;

	if (read_target(script, target_word, scatter, &target) ||
	    (count && script_number(script, "count=", count, 1, &scatter->count)))
		return -1;
	if (strcmp(index, "-") != 0) {
		if (check_axes(script, target.object, index, "index array"))
			return -1;
		return read_indices(script, index, count, scatter);
	}
	if (!count)
		scatter->count = scatter->image.dim ? target.object->count :
						      scatter->rows & ~ATOMICQ_ZERO;
	return 0;
}

/* The first operand, which then has rows of its own, and the array that picks among them. */
static int read_source(struct script *script, struct tail *tail, struct atomicq_scatter *scatter)
{
	struct script_slice source, operand;
	uint64_t rows;
	int type;

	if (!tail->operands[0] || !script_is_name(tail->operands[0]))
		return script_fail(script, "source= needs an array for the first operand");
	if (script_slice(script, tail->operands[0], 0, &operand) ||
	    check_width(script, operand.object, scatter->type) ||
	    script_slice(script, tail->options[SOURCE], 0, &source))
		return -1;
	type = index_type(script, source.object);
	if (type < 0 || check_length(script, &source, scatter->count, 1))
		return -1;

	rows = slice_rows(&operand, scatter->row);
	scatter->operand[0] = operand.array;
	script->sourced = true;
	scatter->source = source.array;
	scatter->source_type = type;
	scatter->source_rows = rows == UINT64_MAX ? INT64_MAX : rows ?: ATOMICQ_ZERO;
	return 0;
}

static int read_data(struct script *script, struct tail *tail, struct atomicq_scatter *scatter)
{
	if (tail->options[SOURCE] && read_source(script, tail, scatter))
		return -1;
	for (int i = !!tail->options[SOURCE]; i < 2 && tail->operands[i]; i++) {
		char *word = tail->operands[i];

		if (script_is_name(word) ?
			    read_array(script, word, scatter->type, scatter->count, scatter->row,
				       &scatter->operand[i]) :
			    script_value(script, scatter->type, word, &scatter->constant[i]))
			return -1;
	}
	if (tail->options[OLD] && read_array(script, tail->options[OLD], scatter->type,
					     scatter->count, scatter->row, &scatter->old))
		return -1;
	if (tail->options[MASK])
		return read_array(script, tail->options[MASK], ATOMICQ_U8, scatter->count, 1,
				  &scatter->mask);
	return 0;
}

int script_scatter(struct script *script)
{
	struct atomicq_scatter scatter = { .row = 1 };
	char *op, *target, *index;
	struct tail tail = {};
	int nr_operands;

	op = script_word(script, "OP.TYPE");
	nr_operands = op ? text_op(script->text, op, &scatter.op, &scatter.type) : -1;
	target = nr_operands >= 0 ? script_word(script, "a target") : NULL;
	index = target ? script_word(script, "an index array, or -") : NULL;
	if (!index || read_tail(script, scatter.op, nr_operands, scatter_keys, &tail))
		return -1;

	scatter.bounds = tail.choice[BOUNDS];
	scatter.scope = tail.choice[SCOPE];
	scatter.order = tail.choice[ORDER];
	scatter.mode = tail.choice[MODE];
	if (tail.options[ROW] && script_number(script, "row=", tail.options[ROW], 1, &scatter.row))
		return -1;
	if (!scatter.row || scatter.row > INT64_MAX / sizeof(struct atomicq_value))
		return script_fail(script, "a row cannot have %" PRIu64 " elements", scatter.row);

	if (aim_scatter(script, target, index, tail.options[COUNT], &scatter) ||
	    read_data(script, &tail, &scatter))
		return -1;
	script->elements += scatter.count * scatter.row;
	return text_check(script->text, atomicq_cmdbuf_scatter(script->cmdbuf, &scatter));
}
