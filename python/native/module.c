// SPDX-License-Identifier: MIT
/* The module's functions. _native.pyi describes them. */
#include "native.h"

#include <pthread.h>

enum argument {
	ARG_TARGET,
	ARG_INDEX,
	ARG_OPERANDS,
	ARG_OLD,
	ARG_MASK,
	ARG_SOURCE,
	ARG_OP,
	ARG_MODE,
	ARG_BOUNDS,
	NR_PLAIN_ARGS,
	ARG_EXPORT = NR_PLAIN_ARGS,
	ARG_ALLOCATE,
	ARG_STREAM,
	ARG_REPORT,
	ARG_AXES,
	NR_ARGS
};

static int read_name(PyObject *object, const char *argument, const char **name)
{
	if (!PyUnicode_Check(object))
		return fail(TypeError, "%s must be a str, not %R", argument, object);
	*name = PyUnicode_AsUTF8AndSize(object, NULL);
	return *name ? 0 : -1;
}

static int read_indices(struct call *call, PyObject *index, PyObject *export)
{
	const bool many = PyTuple_Check(index);
	const Py_ssize_t count = many ? PyTuple_Size(index) : index != Py_None;

	if (count > MAX_INDICES)
		return fail(ValueError,
			    "there are over %d indices; merge some of the target's axes",
			    MAX_INDICES);
	call->nr_indices = (int)count;
	call->axes = call->axes ?: call->nr_indices ?: 1;
	for (int n = 0; n < count; n++) {
		if (read_array(call, INDEX + n, many ? PyTuple_GetItem(index, n) : index, export))
			return -1;
	}
	return 0;
}

/* describe() refuses more than two. */
static int read_operands(struct call *call, PyObject *operands, PyObject *export)
{
	call->nr_operands = (int)PyTuple_Size(operands);
	for (int n = 0; n < call->nr_operands && n < (int)COUNT(call->numbers); n++) {
		PyObject *operand = PyTuple_GetItem(operands, n);

		call->numbers[n] = PyLong_Check(operand) || PyFloat_Check(operand) ? operand : NULL;
		if (!call->numbers[n] && read_array(call, OPERAND + n, operand, export))
			return -1;
	}
	return call->nr_operands < 0 ? -1 : 0;
}

static int read_call(struct call *call, PyObject *const *args, PyObject *export)
{
	if (read_array(call, TARGET, args[ARG_TARGET], export))
		return -1;
	for (int slot = OLD; slot <= SOURCE; slot++) {
		PyObject *array = args[ARG_OLD + slot - OLD];

		if (array != Py_None && read_array(call, slot, array, export))
			return -1;
	}
	if (read_indices(call, args[ARG_INDEX], export) ||
	    read_operands(call, args[ARG_OPERANDS], export))
		return -1;
	if (read_name(args[ARG_OP], "op", &call->op) ||
	    read_name(args[ARG_MODE], "mode", &call->mode))
		return -1;
	return read_name(args[ARG_BOUNDS], "bounds", &call->bounds);
}

static int run_call(const struct call *call, struct atomicq_raw_scatter *raw,
		    struct runtime *runtime)
{
	const int device = call->arrays[TARGET].device;
	int ret;

	if (!call->of_tensors)
		return run(raw, device, runtime);
	ret = tensor_runtime(device, runtime) ?: run(raw, device, runtime);
	if (ret && !PyErr_ExceptionMatches(PyExc_IndexError))
		return ret;
	if (raw->op != ATOMICQ_OP_LOAD)
		mark_written(call->exports[TARGET]);
	if (call->exports[OLD])
		mark_written(call->exports[OLD]);
	return ret;
}

static PyObject *scatter(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	PyObject *export = NULL, *result = NULL;
	struct atomicq_raw_scatter raw;
	struct runtime runtime = {};
	struct call call;

	call.axes = 0;
	if (count == NR_ARGS) {
		export = args[ARG_EXPORT];
		runtime.allocate = args[ARG_ALLOCATE] == Py_None ? NULL : args[ARG_ALLOCATE];
		runtime.stream = PyLong_AsVoidPtr(args[ARG_STREAM]);
		runtime.report = PyLong_AsLong(args[ARG_REPORT]);
		call.axes = (int)PyLong_AsLong(args[ARG_AXES]);
		if (PyErr_Occurred())
			return NULL;
	} else if (count != NR_PLAIN_ARGS) {
		return PyErr_Format(PyExc_TypeError, "expected %d or %d arguments", NR_PLAIN_ARGS,
				    NR_ARGS);
	}

	memset(call.exports, 0, sizeof(call.exports));
	call.nr_indices = 0;
	call.of_tensors = !export && is_plain_tensor(args[ARG_TARGET]);
	if (!read_call(&call, args, export))
		result = describe(&call, &raw);
	if (result == Py_None && run_call(&call, &raw, &runtime))
		Py_CLEAR(result);
	for (int slot = 0; slot < INDEX + call.nr_indices; slot++)
		Py_XDECREF(call.exports[slot]);
	return result;
}

static PyMethodDef functions[] = {
	{ "load", load_library, METH_O },
	{ "scatter", (PyCFunction)(void (*)(void))scatter, METH_FASTCALL },
	{ "bind_torch", bind_torch, METH_VARARGS },
	{ "call_locked", call_locked, METH_O },
	{ "deferred_bad_indices", deferred_bad_indices, METH_NOARGS },
	{},
};

static PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "atomicq._native",
	.m_size = -1,
	.m_methods = functions,
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	library_error = PyErr_NewExceptionWithDoc(
		"atomicq.Error",
		"libatomicq could not run the job, through no fault of the arguments.",
		PyExc_OSError, NULL);
	if (!module || PyModule_AddObjectRef(module, "Error", library_error) ||
	    PyModule_AddIntConstant(module, "REPORT_BY_BOUNDS", REPORT_BY_BOUNDS) ||
	    PyModule_AddIntConstant(module, "REPORT_WAITING", REPORT_WAITING) ||
	    PyModule_AddIntConstant(module, "REPORT_DEFERRED", REPORT_DEFERRED)) {
		Py_XDECREF(module);
		return NULL;
	}
	pthread_atfork(NULL, NULL, reset_lock);
	return module;
}
