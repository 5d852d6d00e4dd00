/* SPDX-License-Identifier: MIT */
/* The compiled module: it describes arrays to the one-shot scatter, and keeps none of them. */
#ifndef AQ_PYTHON_NATIVE_H
#define AQ_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

#include <atomicq.h>
#include <dlpack/dlpack.h>

/* Functions that return int give -1 with an exception set, as Python's own do. */

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MAX_AXES 64
#define MAX_INDICES 16
#define CPU (-1)

/* The arguments, numbered as _copying.py lists them. */
enum slot {
	TARGET,
	OLD,
	MASK,
	SOURCE,
	OPERAND,
	INDEX = OPERAND + 2,
	MAX_SLOTS = INDEX + MAX_INDICES
};

struct shape {
	int ndim;
	int64_t size[MAX_AXES];
};

struct array {
	const char *name;
	char *data;
	int device; /* CPU, or a GPU's number */
	enum atomicq_type type;
	int width;
	bool is_bool;
	bool writable;
	bool swapped; /* its bytes are not in this machine's order */
	struct shape shape;
	int64_t stride[MAX_AXES]; /* in bytes */
};

/**
 * struct call - the arguments of one scatter
 * @exports: what keeps each array's memory, or NULL where a slot has no array
 * @numbers: the operands that are not arrays
 * @of_tensors: every array must be a plain PyTorch tensor
 * @axes: how many of the target's axes the indices name. One index may number them all
 */
struct call {
	PyObject *exports[MAX_SLOTS];
	struct array arrays[MAX_SLOTS];
	PyObject *numbers[2];
	int nr_operands;
	int nr_indices;
	bool of_tensors;
	int axes;
	const char *op, *mode, *bounds;
};

/* What the caller of a GPU's scatter is told of bad indices, and when. */
enum report {
	REPORT_BY_BOUNDS, /* "error" waits and raises, and "drop" does neither */
	REPORT_WAITING, /* likewise, but "drop" waits too */
	REPORT_DEFERRED, /* it does not wait, and deferred_bad_indices() counts them */
};

struct runtime {
	PyObject *allocate; /* (size, device) gives (owner, address). NULL: the system's allocator */
	void *stream;
	enum report report;
};

/* array.c. @export, unless it is NULL, turns @object into a NumPy array or a DLPack capsule. */
int read_array(struct call *call, enum slot slot, PyObject *object, PyObject *export);
const char *type_name(const struct array *array);

/* tensor.c. TypeError means that the call must take the general way. */
PyObject *bind_torch(PyObject *module, PyObject *args);
bool is_plain_tensor(PyObject *object);
int tensor_layout(PyObject *tensor, DLTensor *layout);
int tensor_runtime(int device, struct runtime *runtime);
void mark_written(PyObject *tensor);

/* layout.c */
int64_t elements(const int64_t *size, int ndim);
bool merge_axes(const int64_t *size, const int64_t *stride, int ndim, int width, uint64_t *merged);
bool axes_nest(const struct array *array);
bool extents_overlap(const struct array *a, const struct array *b);
bool are_columns_apart(const struct array *a, const struct array *b);

/* describe.c. Returns None, what Python must do first (see _native.pyi), or NULL. */
PyObject *describe(const struct call *call, struct atomicq_raw_scatter *scatter);

/* run.c */
int run(struct atomicq_raw_scatter *scatter, int device, const struct runtime *runtime);
PyObject *call_locked(PyObject *module, PyObject *function);
PyObject *deferred_bad_indices(PyObject *module, PyObject *unused);
void reset_lock(void);

/* cuda.c. The first makes a GPU's context current for the rest, and returns 1 if it must be left. */
int cuda_enter(int gpu);
void cuda_leave(void);
bool cuda_is_capturing(void *stream);
int cuda_wait(void *stream);
int cuda_alloc(size_t size, void **memory);
void cuda_free(void *memory);
int cuda_alloc_pinned(size_t size, void **memory);

/* library.c */
/* clang-format off */
#define LIBRARY_CALLS(X) \
	X(version) X(last_error) X(name) X(lookup) X(op_operands) X(value_from_double) X(scatter_raw)
/* clang-format on */
#define LIBRARY_POINTER(call) typeof(atomicq_##call) *(call);

extern struct library {
	LIBRARY_CALLS(LIBRARY_POINTER)
} library;
extern PyObject *library_error;

PyObject *load_library(PyObject *module, PyObject *path);
/* Raises atomicq.Error, with @error for its errno. */
int raise_error(int error, const char *prefix, const char *cause);
/* Passes on a result of the library's, or raises its error. */
int check(int result);

#define fail(kind, ...) (PyErr_Format(PyExc_##kind, __VA_ARGS__), -1)

#endif /* AQ_PYTHON_NATIVE_H */
