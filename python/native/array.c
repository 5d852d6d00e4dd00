// SPDX-License-Identifier: MIT
/* Finds where an array's elements lie, through NumPy's array interface or DLPack. */
#include "native.h"

/*
 * What __array_struct__ holds. The buffer protocol is not in the stable ABI of
 * Python 3.10, and cannot describe bfloat16.
 */
struct numpy_interface {
	int two;
	int ndim;
	char kind;
	int width;
	int flags;
	Py_intptr_t *shape;
	Py_intptr_t *strides;
	void *data;
};

#define NUMPY_NOT_SWAPPED 0x200
#define NUMPY_WRITABLE 0x400

static const struct {
	uint8_t code;
	int width;
	enum atomicq_type type;
} types[] = {
	{ kDLFloat, 4, ATOMICQ_F32 },	{ kDLInt, 8, ATOMICQ_I64 },   { kDLInt, 4, ATOMICQ_I32 },
	{ kDLFloat, 8, ATOMICQ_F64 },	{ kDLFloat, 2, ATOMICQ_F16 }, { kDLInt, 2, ATOMICQ_I16 },
	{ kDLBfloat, 2, ATOMICQ_BF16 }, { kDLInt, 1, ATOMICQ_I8 },    { kDLUInt, 8, ATOMICQ_U64 },
	{ kDLUInt, 4, ATOMICQ_U32 },	{ kDLUInt, 2, ATOMICQ_U16 },  { kDLUInt, 1, ATOMICQ_U8 },
	{ kDLBool, 1, ATOMICQ_U8 },
};

const char *type_name(const struct array *array)
{
	return array->is_bool ? "bool" : library.name(ATOMICQ_NAMES_TYPE, array->type);
}

static int set_elements(struct array *array, int code, int bits, int ndim)
{
	if (ndim > MAX_AXES)
		return fail(ValueError, "%s has over %d axes; reshape it", array->name, MAX_AXES);
	array->shape.ndim = ndim;
	array->is_bool = code == kDLBool;
	for (size_t n = 0; n < COUNT(types); n++) {
		if (types[n].code == code && types[n].width * 8 == bits) {
			array->type = types[n].type;
			array->width = types[n].width;
			return 0;
		}
	}
	return fail(TypeError,
		    "%s: elements must be bools, integers, or floats of 16 to 64 bits; "
		    "convert it, or view it as one of those",
		    array->name);
}

/* DLPack's code for the elements. ml_dtypes' bfloat16 has no letter of its own. */
static int numpy_code(PyObject *object, char kind)
{
	PyObject *dtype, *name;
	bool bfloat16;

	switch (kind) {
	case 'f':
		return kDLFloat;
	case 'i':
		return kDLInt;
	case 'u':
		return kDLUInt;
	case 'b':
		return kDLBool;
	}
	dtype = PyObject_GetAttrString(object, "dtype");
	name = dtype ? PyObject_GetAttrString(dtype, "name") : NULL;
	bfloat16 = name && PyUnicode_Check(name) &&
		   !PyUnicode_CompareWithASCIIString(name, "bfloat16");
	PyErr_Clear();
	Py_XDECREF(dtype);
	Py_XDECREF(name);
	return bfloat16 ? kDLBfloat : kDLOpaqueHandle;
}

static int read_numpy(struct array *array, PyObject *object, PyObject *capsule)
{
	const struct numpy_interface *from = PyCapsule_GetPointer(capsule, NULL);

	if (!from ||
	    set_elements(array, numpy_code(object, from->kind), from->width * 8, from->ndim))
		return -1;
	if (from->ndim && !from->strides)
		return fail(TypeError, "%s gives no strides; pass it through numpy.asarray()",
			    array->name);
	array->data = from->data;
	array->device = CPU;
	array->writable = from->flags & NUMPY_WRITABLE;
	array->swapped = !(from->flags & NUMPY_NOT_SWAPPED);
	for (int axis = 0; axis < from->ndim; axis++) {
		array->shape.size[axis] = from->shape[axis];
		array->stride[axis] = from->strides[axis];
	}
	return 0;
}

static int read_dlpack(struct array *array, const DLTensor *from, uint64_t flags)
{
	int64_t dense = 1;

	if (set_elements(array, from->dtype.lanes == 1 ? from->dtype.code : kDLOpaqueHandle,
			 from->dtype.bits, from->ndim))
		return -1;

	if (from->device.device_type == kDLCUDA || from->device.device_type == kDLCUDAManaged)
		array->device = from->device.device_id;
	else if (from->device.device_type == kDLCPU || from->device.device_type == kDLCUDAHost)
		array->device = CPU;
	else
		return fail(TypeError, "%s must be moved to the CPU's memory or a CUDA GPU's",
			    array->name);
	array->data = from->data ? (char *)from->data + from->byte_offset : NULL;
	array->writable =
		!(flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED));
	array->swapped = false;
	for (int axis = from->ndim - 1; axis >= 0; axis--) {
		array->shape.size[axis] = from->shape[axis];
		array->stride[axis] = (from->strides ? from->strides[axis] : dense) * array->width;
		dense *= from->shape[axis];
	}
	if (!array->data && dense)
		return fail(TypeError, "%s has no memory of its own; pass a plain copy of it",
			    array->name);
	return 0;
}

/* The capsule is only read, and so frees its tensor itself. */
static int read_capsule(struct array *array, PyObject *capsule)
{
	const DLManagedTensorVersioned *managed;
	const DLManagedTensor *unversioned;

	if (!PyCapsule_IsValid(capsule, "dltensor_versioned")) {
		unversioned = PyCapsule_GetPointer(capsule, "dltensor");
		return unversioned ? read_dlpack(array, &unversioned->dl_tensor, 0) : -1;
	}
	managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
	if (managed->version.major != 1)
		return fail(TypeError, "%s is not in version 1 of DLPack", array->name);
	return read_dlpack(array, &managed->dl_tensor, managed->flags);
}

int read_array(struct call *call, enum slot slot, PyObject *object, PyObject *export)
{
	static const char *const names[] = {
		"the target",	      "old",	  "the mask", "the source", "the first operand",
		"the second operand", "an index",
	};
	static PyObject *attribute;
	struct array *array = &call->arrays[slot];
	PyObject **held = &call->exports[slot];
	int ret;

	array->name = names[slot < INDEX ? slot : INDEX];
	if (call->of_tensors) {
		DLTensor layout;

		*held = Py_NewRef(object);
		return tensor_layout(object, &layout) ?: read_dlpack(array, &layout, 0);
	}
	object = export ? PyObject_CallFunctionObjArgs(export, object, NULL) : Py_NewRef(object);
	if (!object)
		return -1;
	if (export && PyCapsule_CheckExact(object)) {
		*held = object;
		return read_capsule(array, object);
	}

	attribute = attribute ?: PyUnicode_InternFromString("__array_struct__");
	/* The capsule has a reference to the array. */
	*held = attribute ? PyObject_GetAttr(object, attribute) : NULL;
	ret = *held ? read_numpy(array, object, *held) :
		      fail(TypeError, "%s must be an array", array->name);
	Py_DECREF(object);
	return ret;
}
