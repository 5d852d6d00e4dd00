// SPDX-License-Identifier: MIT
/* Checks a call's arguments, and turns them into the library's description of a scatter. */
#include "native.h"

#include <math.h>

/* Beside 0 and -1, a step may return this: Python must first do what @request says. */
#define REQUESTED 1

/**
 * struct describer - a description in the making
 * @shape: that of the operands: the axes of the indices, and then those of a row
 * @index_axes: how many are the first kind
 */
struct describer {
	const struct call *call;
	struct atomicq_raw_scatter *scatter;
	struct shape shape;
	int index_axes;
	PyObject *request;
};

static const struct array *array_in(const struct describer *d, int slot)
{
	return d->call->exports[slot] ? &d->call->arrays[slot] : NULL;
}

static bool is_written(const struct describer *d, int slot)
{
	return slot == OLD || (slot == TARGET && d->scatter->op != ATOMICQ_OP_LOAD);
}

static PyObject *tuple_of(const struct shape *shape)
{
	PyObject *tuple = PyTuple_New(shape->ndim);

	for (int axis = 0; tuple && axis < shape->ndim; axis++)
		PyTuple_SetItem(tuple, axis, PyLong_FromLongLong(shape->size[axis]));
	return tuple;
}

static int request_copy(struct describer *d, int slot, const struct shape *shape)
{
	d->request = Py_BuildValue("iN", slot, tuple_of(shape));
	return d->request ? REQUESTED : -1;
}

static int wrong_shape(const struct array *array, const char *rule, const struct shape *shape)
{
	PyObject *has = tuple_of(&array->shape), *wanted = tuple_of(shape);

	if (has && wanted)
		PyErr_Format(PyExc_ValueError, "%s has shape %R, %s %R", array->name, has, rule,
			     wanted);
	Py_XDECREF(has);
	Py_XDECREF(wanted);
	return -1;
}

/* Only these leave a bool 0 or 1. Add and mul have NumPy's and PyTorch's meanings. */
static int op_on_bools(enum atomicq_op op)
{
	switch (op) {
	case ATOMICQ_OP_ADD:
		return ATOMICQ_OP_OR;
	case ATOMICQ_OP_MUL:
		return ATOMICQ_OP_AND;
	case ATOMICQ_OP_LOAD:
	case ATOMICQ_OP_EXCHANGE:
	case ATOMICQ_OP_CMPSWAP:
	case ATOMICQ_OP_MIN:
	case ATOMICQ_OP_MAX:
	case ATOMICQ_OP_AND:
	case ATOMICQ_OP_OR:
	case ATOMICQ_OP_XOR:
		return op;
	default:
		return fail(ValueError, "%s is not defined on bool",
			    library.name(ATOMICQ_NAMES_OP, op));
	}
}

static int set_op(struct describer *d)
{
	const struct call *call = d->call;
	const struct array *target = array_in(d, TARGET);
	int op, mode, bounds, operands;

	op = check(library.lookup(ATOMICQ_NAMES_OP, call->op));
	if (op >= 0 && target->is_bool)
		op = op_on_bools(op);
	mode = op < 0 ? -1 : check(library.lookup(ATOMICQ_NAMES_MODE, call->mode));
	bounds = mode < 0 ? -1 : check(library.lookup(ATOMICQ_NAMES_BOUNDS, call->bounds));
	operands = bounds < 0 ? -1 : check(library.op_operands(op, target->type));
	if (operands < 0)
		return -1;
	if (operands != call->nr_operands)
		return fail(TypeError, "%s takes %d operand(s), not %d", call->op, operands,
			    call->nr_operands);
	*d->scatter = (struct atomicq_raw_scatter){
		.op = op, .type = target->type, .mode = mode, .bounds = bounds
	};
	return 0;
}

static int set_index_type(const struct array *index, enum atomicq_index_type *type)
{
	static const enum atomicq_index_type types[] = {
		[ATOMICQ_U8] = ATOMICQ_INDEX_U8,   [ATOMICQ_I8] = ATOMICQ_INDEX_I8,
		[ATOMICQ_U16] = ATOMICQ_INDEX_U16, [ATOMICQ_I16] = ATOMICQ_INDEX_I16,
		[ATOMICQ_U32] = ATOMICQ_INDEX_U32, [ATOMICQ_I32] = ATOMICQ_INDEX_I32,
		[ATOMICQ_U64] = ATOMICQ_INDEX_U64, [ATOMICQ_I64] = ATOMICQ_INDEX_I64,
	};

	if (index->is_bool || index->type >= COUNT(types))
		return fail(TypeError, "%s must hold integers, not %s; %s", index->name,
			    type_name(index),
			    index->is_bool ? "use nonzero(), or mask=" : "convert it");
	*type = types[index->type];
	return 0;
}

static int check_type(struct describer *d, int slot)
{
	const struct array *target = array_in(d, TARGET), *array = array_in(d, slot);
	enum atomicq_index_type unused;

	if (slot >= INDEX)
		return set_index_type(array, slot < INDEX + ATOMICQ_MAX_AXES ?
						     &d->scatter->index_type[slot - INDEX] :
						     &unused);
	if (slot == SOURCE)
		return set_index_type(array, &d->scatter->source_type);
	if (slot == MASK && array->width != 1)
		return fail(TypeError,
			    "the mask must hold bools or bytes, not %s; compare it with 0",
			    type_name(array));
	if (slot != MASK && (array->type != target->type || array->is_bool != target->is_bool))
		return fail(TypeError, "the target holds %s, but %s has %s; convert one of them",
			    type_name(target), array->name, type_name(array));
	return 0;
}

static int check_arrays(struct describer *d)
{
	for (int slot = 0; slot < INDEX + d->call->nr_indices; slot++) {
		const struct array *array = array_in(d, slot);

		if (!array)
			continue;
		if (array->device != array_in(d, TARGET)->device)
			return fail(ValueError, "%s is on another device than the target; move it",
				    array->name);
		if (check_type(d, slot))
			return -1;
		if (is_written(d, slot) && !array->writable)
			return fail(ValueError, "%s is read-only; pass a writable copy",
				    array->name);
		if (is_written(d, slot) && !axes_nest(array))
			return fail(ValueError, "%s has elements that overlap; pass a copy",
				    array->name);
	}
	return 0;
}

static int set_constant(const struct array *target, PyObject *number, struct atomicq_value *value)
{
	const char kind = type_name(target)[0];
	const uint64_t ones = target->is_bool ? 1 : UINT64_MAX >> (64 - 8 * target->width);
	const uint64_t bias = kind == 'i' ? ones / 2 + 1 : 0;

	if (kind == 'f' || target->type == ATOMICQ_BF16) {
		const double real = PyFloat_AsDouble(number);

		if (real == -1 && PyErr_Occurred())
			return -1;
		return check(
			library.value_from_double(target->type, isnan(real) ? NAN : real, value));
	}
	if (!PyLong_Check(number))
		return fail(TypeError, "%R cannot be an operand for a target of %s; round it",
			    number, type_name(target));
	value->lo = bias ? (uint64_t)PyLong_AsLongLong(number) : PyLong_AsUnsignedLongLong(number);
	if (PyErr_Occurred() || value->lo + bias > ones) {
		PyErr_Clear();
		return fail(OverflowError, "%R is out of range for %s", number, type_name(target));
	}
	value->lo &= ones;
	return 0;
}

static int set_constants(struct describer *d)
{
	for (int n = 0; n < d->call->nr_operands; n++) {
		if (d->call->numbers[n] && set_constant(array_in(d, TARGET), d->call->numbers[n],
							&d->scatter->constant[n]))
			return -1;
	}
	return 0;
}

/* Indices that do not broadcast together are refused later, each against this shape. */
static void broadcast_indices(struct describer *d)
{
	const struct array *indices = &d->call->arrays[INDEX];
	int ndim = 0;

	for (int n = 0; n < d->call->nr_indices; n++)
		ndim = indices[n].shape.ndim > ndim ? indices[n].shape.ndim : ndim;
	for (int axis = 0; axis < ndim; axis++) {
		int64_t size = 1;

		for (int n = 0; n < d->call->nr_indices && size == 1; n++) {
			const int own = axis - ndim + indices[n].shape.ndim;

			size = own < 0 ? 1 : indices[n].shape.size[own];
		}
		d->shape.size[axis] = size;
	}
	d->index_axes = ndim;
}

static int set_shape(struct describer *d)
{
	const struct shape *target = &array_in(d, TARGET)->shape;
	const int axes = d->call->axes, row_axes = target->ndim - axes;

	if (!target->ndim)
		return fail(ValueError, "the target needs at least one axis; reshape it");
	if (row_axes < 0)
		return fail(ValueError, "there are %d indices; give at most one for each axis",
			    axes);
	if (d->call->nr_indices) {
		broadcast_indices(d);
	} else {
		d->shape.size[0] = target->size[0];
		d->index_axes = 1;
	}
	d->shape.ndim = d->index_axes + row_axes;
	if (d->shape.ndim >= MAX_AXES)
		return fail(ValueError, "the index and a row have too many axes; reshape them");
	for (int axis = 0; axis < row_axes; axis++)
		d->shape.size[d->index_axes + axis] = target->size[axes + axis];
	d->scatter->count = elements(d->shape.size, d->index_axes);
	d->scatter->row = elements(target->size + axes, row_axes);
	return 0;
}

/* An input is copied, so that the scatter reads it as it was before the call. */
static int separate_arrays(struct describer *d)
{
	for (int written = TARGET; written <= OLD; written++) {
		if (!array_in(d, written) || !is_written(d, written))
			continue;
		for (int slot = 0; slot < INDEX + d->call->nr_indices; slot++) {
			const struct array *array = array_in(d, slot);

			if (slot == written || !array ||
			    !extents_overlap(array, array_in(d, written)))
				continue;
			if (is_written(d, slot) && !are_columns_apart(array_in(d, written), array))
				return fail(ValueError,
					    "old overlaps the target; give it its own array");
			return request_copy(d, slot, &array->shape);
		}
	}
	return 0;
}

static bool is_readable(const struct array *array)
{
	return !array->swapped && !((uintptr_t)array->data & (array->width - 1));
}

/* Broadcasts the array in @slot to @shape, whose first @outer axes number its rows. */
static int set_array(struct describer *d, int slot, const struct shape *shape, int outer,
		     struct atomicq_raw_array *raw)
{
	const struct array *array = array_in(d, slot);
	int64_t stride[MAX_AXES];
	struct shape copy;

	if (!array)
		return 0;
	if (array->shape.ndim > shape->ndim)
		return wrong_shape(array, "which does not broadcast to", shape);
	for (int axis = 0; axis < shape->ndim; axis++) {
		const int own = axis - shape->ndim + array->shape.ndim;
		const int64_t size = own < 0 ? 1 : array->shape.size[own];

		if (size != 1 && size != shape->size[axis])
			return wrong_shape(array, "which does not broadcast to", shape);
		stride[axis] = size == 1 ? 0 : array->stride[own];
	}

	raw->data = array->data;
	if (!elements(shape->size, shape->ndim) ||
	    (merge_axes(shape->size, stride, outer, array->width, &raw->stride) &&
	     merge_axes(shape->size + outer, stride + outer, shape->ndim - outer, array->width,
			&raw->step) &&
	     is_readable(array)))
		return 0;

	/* One row that serves every index is copied just once. */
	copy = *shape;
	for (int axis = 0; axis < outer && slot != TARGET && slot != OLD; axis++) {
		if (shape->ndim - array->shape.ndim >= outer)
			copy.size[axis] = 1;
	}
	return request_copy(d, slot, &copy);
}

static int set_image(struct describer *d, const struct array *target)
{
	static const enum atomicq_dim dims[] = {
		[2] = ATOMICQ_DIM_2D, [3] = ATOMICQ_DIM_3D, [4] = ATOMICQ_DIM_2DARRAYMSAA
	};
	struct atomicq_image *image = &d->scatter->image;
	const struct shape *shape = &target->shape;

	if (shape->ndim != d->call->axes || shape->ndim > ATOMICQ_MAX_AXES ||
	    !elements(shape->size, shape->ndim)) {
		d->request = Py_BuildValue("iO", INDEX, Py_None);
		return d->request ? REQUESTED : -1;
	}
	image->dim = dims[shape->ndim];
	d->scatter->target.data = target->data;
	for (int axis = 0; axis < shape->ndim; axis++) {
		image->size[axis] = shape->size[axis];
		if (!merge_axes(&shape->size[axis], &target->stride[axis], 1, target->width,
				&image->stride[axis]) ||
		    !is_readable(target))
			return request_copy(d, TARGET, shape);
		image->stride[axis] = image->stride[axis] ?: (uint64_t)target->width;
	}
	return 0;
}

static int set_target(struct describer *d)
{
	const struct array *target = array_in(d, TARGET);

	if (!is_written(d, TARGET) && !axes_nest(target))
		return request_copy(d, TARGET, &target->shape);
	if (d->call->nr_indices > 1)
		return set_image(d, target);
	d->scatter->rows = elements(target->shape.size, d->call->axes) ?: ATOMICQ_ZERO;
	return set_array(d, TARGET, &target->shape, d->call->axes, &d->scatter->target);
}

static int set_indices(struct describer *d)
{
	struct shape shape;
	int ret;

	shape.ndim = d->index_axes;
	for (int axis = 0; axis < shape.ndim; axis++)
		shape.size[axis] = d->shape.size[axis];
	ret = set_array(d, MASK, &shape, shape.ndim, &d->scatter->mask) ?:
		      set_array(d, SOURCE, &shape, shape.ndim, &d->scatter->source);
	for (int n = 0; n < d->call->nr_indices && !ret; n++)
		ret = set_array(d, INDEX + n, &shape, shape.ndim, &d->scatter->index[n]);
	return ret;
}

/* With a source, the first operand has rows of its own. */
static int set_first_operand(struct describer *d)
{
	const struct array *operand = array_in(d, OPERAND);
	struct shape shape;

	if (!array_in(d, SOURCE))
		return set_array(d, OPERAND, &d->shape, d->index_axes, &d->scatter->operand[0]);
	if (!operand)
		return fail(TypeError, "a source needs an array as the first operand");
	shape.ndim = d->shape.ndim - d->index_axes + 1;
	if (operand->shape.ndim != shape.ndim)
		return fail(ValueError, "with a source, the first operand needs %d axes",
			    shape.ndim);
	shape.size[0] = operand->shape.size[0];
	for (int axis = 1; axis < shape.ndim; axis++)
		shape.size[axis] = d->shape.size[d->index_axes + axis - 1];
	d->scatter->source_rows = shape.size[0] ?: ATOMICQ_ZERO;
	return set_array(d, OPERAND, &shape, 1, &d->scatter->operand[0]);
}

static int set_values(struct describer *d)
{
	const struct array *old = array_in(d, OLD);

	if (old && (old->shape.ndim != d->shape.ndim ||
		    memcmp(old->shape.size, d->shape.size, d->shape.ndim * sizeof(int64_t)) != 0))
		return wrong_shape(old, "but must be of shape", &d->shape);
	return set_first_operand(d) ?:
		       set_array(d, OPERAND + 1, &d->shape, d->index_axes, &d->scatter->operand[1]) ?:
		       set_array(d, OLD, &d->shape, d->index_axes, &d->scatter->old);
}

PyObject *describe(const struct call *call, struct atomicq_raw_scatter *scatter)
{
	static int (*const steps[])(struct describer * d) = {
		set_op,		 check_arrays, set_constants, set_shape,
		separate_arrays, set_target,   set_indices,   set_values,
	};
	struct describer d;

	d.call = call;
	d.scatter = scatter;
	d.request = NULL;
	for (size_t n = 0; n < COUNT(steps); n++) {
		if (steps[n](&d))
			return d.request;
	}
	Py_RETURN_NONE;
}
