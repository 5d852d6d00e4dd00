// SPDX-License-Identifier: MIT
/* libatomicq is loaded at run time, so that ATOMICQ_LIBRARY can choose it. */
#include "native.h"

#include <dlfcn.h>

struct library library;
PyObject *library_error;

PyObject *load_library(PyObject *module, PyObject *path)
{
	const char *file = PyBytes_AsString(path);
	void *handle = file ? dlopen(file, RTLD_NOW) : NULL;

	if (!file)
		return NULL;
#define RESOLVE(call) &&(library.call = dlsym(handle, "atomicq_" #call))
	if (handle LIBRARY_CALLS(RESOLVE))
		return PyUnicode_FromString(library.version());
	return PyErr_Format(
		PyExc_ImportError,
		"cannot load libatomicq (%s); install 1.1 or later, or name it in ATOMICQ_LIBRARY",
		dlerror());
}

int raise_error(int error, const char *prefix, const char *cause)
{
	PyObject *arguments =
		Py_BuildValue("iN", error, PyUnicode_FromFormat("%s%s", prefix, cause));

	if (arguments)
		PyErr_SetObject(library_error, arguments);
	Py_XDECREF(arguments);
	return -1;
}

int check(int result)
{
	static const char prefix[] = "command 0: ";
	const char *message;

	if (result >= 0)
		return result;
	message = library.last_error();
	if (!strncmp(message, prefix, strlen(prefix)))
		message += strlen(prefix);

	switch (-result) {
	case ERANGE:
		return fail(IndexError, "%s", message);
	case ENOMEM:
		return fail(MemoryError, "%s", message);
	case EINVAL:
	case E2BIG:
	case EOVERFLOW:
		return fail(ValueError, "%s", message);
	}
	return raise_error(-result, "", message);
}
