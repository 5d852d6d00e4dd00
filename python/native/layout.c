// SPDX-License-Identifier: MIT
/* Arithmetic on shapes and strides. An axis of one element has no stride that matters. */
#include "native.h"

int64_t elements(const int64_t *size, int ndim)
{
	int64_t product = 1;

	/* Indices that broadcast may name more elements than any array has. */
	for (int axis = 0; axis < ndim; axis++) {
		if (__builtin_mul_overflow(product, size[axis], &product))
			product = INT64_MAX;
	}
	return product;
}

/* Whether one stride that the library takes walks all these axes. @merged is in its terms. */
bool merge_axes(const int64_t *size, const int64_t *stride, int ndim, int width, uint64_t *merged)
{
	int64_t step = 0, walked = 1;

	for (int axis = ndim - 1; axis >= 0; axis--) {
		if (size[axis] <= 1)
			continue;
		if (walked == 1)
			step = stride[axis];
		if (stride[axis] != step * walked)
			return false;
		walked *= size[axis];
	}
	*merged = walked == 1 ? 0 : step ? (uint64_t)step : ATOMICQ_ZERO;
	return step >= 0 && !(step & (width - 1));
}

/* Whether each axis steps over all of the finer ones, so that no two elements share a byte. */
bool axes_nest(const struct array *array)
{
	const struct shape *shape = &array->shape;

	if (!elements(shape->size, shape->ndim))
		return true;
	for (int outer = 0; outer < shape->ndim; outer++) {
		const int64_t stride = llabs(array->stride[outer]);
		int64_t extent = array->width;

		for (int inner = 0; inner < shape->ndim; inner++) {
			if (inner != outer && llabs(array->stride[inner]) <= stride)
				extent += (shape->size[inner] - 1) * llabs(array->stride[inner]);
		}
		if (shape->size[outer] > 1 && stride < extent)
			return false;
	}
	return true;
}

struct extent {
	uintptr_t start, size;
};

/* If there is a @period, this leaves out the axes whose strides are multiples of it. */
static struct extent extent_of(const struct array *array, int64_t period)
{
	struct extent extent = { (uintptr_t)array->data, array->width };

	for (int axis = 0; axis < array->shape.ndim; axis++) {
		const int64_t reach = (array->shape.size[axis] - 1) * array->stride[axis];

		if (!array->shape.size[axis])
			return (struct extent){};
		if (period && array->stride[axis] % period == 0)
			continue;
		extent.start += reach < 0 ? reach : 0;
		extent.size += llabs(reach);
	}
	return extent;
}

bool extents_overlap(const struct array *a, const struct array *b)
{
	const struct extent x = extent_of(a, 0), y = extent_of(b, 0);

	return x.start < y.start + y.size && y.start < x.start + x.size;
}

/* Whether each lies in the other's gaps, as two columns of a table do. */
bool are_columns_apart(const struct array *a, const struct array *b)
{
	for (int axis = 0; axis < a->shape.ndim; axis++) {
		const uintptr_t period = llabs(a->stride[axis]);
		const struct extent x = extent_of(a, period), y = extent_of(b, period);
		uintptr_t distance;

		if (!period)
			continue;
		distance = (y.start % period + period - x.start % period) % period;
		if (distance >= x.size && period - distance >= y.size)
			return true;
	}
	return false;
}
