// SPDX-License-Identifier: MIT
/*
 * The quick way for PyTorch's plain tensors, through DLPack's exchange API. In Python
 * these checks would take as long as the launch. _tensors.py says why they are made.
 */
#include "native.h"

/* A view with no memory has its offset for an address. Most real addresses are past any offset. */
#define MAX_OFFSET (1ULL << 44)

static const DLPackExchangeAPI *exchange;
static PyObject *tensor_type, *allocate, *increment_version;
static PyObject *is_tracing, *count_modes, *forward_ad;
static PyObject *dual_level, *requires_grad, *is_neg, *storage_offset;

PyObject *bind_torch(PyObject *module, PyObject *args)
{
	PyObject *type, *capsule;

	if (!PyArg_ParseTuple(args, "OOOOOOO", &type, &capsule, &allocate, &increment_version,
			      &is_tracing, &count_modes, &forward_ad))
		return NULL;
	/* This keeps all of them for good. */
	Py_INCREF(args);
	exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
	dual_level = PyUnicode_InternFromString("_current_level");
	requires_grad = PyUnicode_InternFromString("requires_grad");
	is_neg = PyObject_GetAttrString(type, "is_neg");
	storage_offset = PyObject_GetAttrString(type, "storage_offset");
	if (PyErr_Occurred())
		return NULL;
	if (exchange->header.version.major == 1 && exchange->dltensor_from_py_object_no_sync)
		tensor_type = type;
	Py_RETURN_NONE;
}

bool is_plain_tensor(PyObject *object)
{
	return (PyObject *)Py_TYPE(object) == tensor_type;
}

/* Takes the reference. */
static long long number(PyObject *result)
{
	const long long value = result ? PyLong_AsLongLong(result) : -1;

	Py_XDECREF(result);
	return value;
}

static int decline(void)
{
	if (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_Exception))
		PyErr_SetNone(PyExc_TypeError);
	return -1;
}

int tensor_layout(PyObject *tensor, DLTensor *layout)
{
	long long offset;

	if (!is_plain_tensor(tensor) || number(PyObject_GetAttr(tensor, requires_grad)) ||
	    number(PyObject_CallFunctionObjArgs(is_neg, tensor, NULL)) ||
	    exchange->dltensor_from_py_object_no_sync(tensor, layout))
		return decline();
	if ((uintptr_t)layout->data >= MAX_OFFSET)
		return 0;
	offset = number(PyObject_CallFunctionObjArgs(storage_offset, tensor, NULL));
	if (offset < 0 || (offset && (uintptr_t)layout->data <= offset * (layout->dtype.bits / 8)))
		return decline();
	return 0;
}

int tensor_runtime(int device, struct runtime *runtime)
{
	runtime->allocate = allocate;
	if (number(PyObject_CallNoArgs(is_tracing)) || number(PyObject_CallNoArgs(count_modes)) ||
	    number(PyObject_GetAttr(forward_ad, dual_level)) >= 0 || PyErr_Occurred() ||
	    (device != CPU && exchange->current_work_stream(kDLCUDA, device, &runtime->stream)))
		return decline();
	return 0;
}

/* An IndexError may be pending. */
void mark_written(PyObject *tensor)
{
	PyObject *kind, *error, *traceback, *tensors, *result;

	PyErr_Fetch(&kind, &error, &traceback);
	tensors = PyTuple_Pack(1, tensor);
	result = tensors ? PyObject_CallFunctionObjArgs(increment_version, tensors, NULL) : NULL;
	if (!result)
		PyErr_WriteUnraisable(tensor);
	Py_XDECREF(tensors);
	Py_XDECREF(result);
	PyErr_Restore(kind, error, traceback);
}
