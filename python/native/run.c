// SPDX-License-Identifier: MIT
/* Gives a scatter its scratch and runs it. The GIL guards this file's variables. */
#include "native.h"

#include <pthread.h>

/* Up to this many elements, letting go of the GIL would cost more than it gains. */
#define SMALL 4096

struct scratch {
	void *memory;
	size_t size;
	PyObject *owner; /* NULL if the memory is the system's */
};

/* In pinned memory: a GPU writes there only if an index is bad, and nothing is copied back. */
struct counter {
	struct atomicq_bad_indices bad;
	struct counter *next_free;
};

static struct counter *free_counters, *deferred;

/* Scatters on the CPU take turns, since two threads may share a target. */
static pthread_mutex_t cpu_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void reset_lock(void)
{
	cpu_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void lock_cpu(void)
{
	PyThreadState *thread;

	if (!pthread_mutex_trylock(&cpu_lock))
		return;
	thread = PyEval_SaveThread();
	pthread_mutex_lock(&cpu_lock);
	PyEval_RestoreThread(thread);
}

PyObject *call_locked(PyObject *module, PyObject *function)
{
	PyObject *result;

	lock_cpu();
	result = PyObject_CallNoArgs(function);
	pthread_mutex_unlock(&cpu_lock);
	return result;
}

PyObject *deferred_bad_indices(PyObject *module, PyObject *unused)
{
	return PyLong_FromUnsignedLongLong(
		deferred ? __atomic_load_n(&deferred->bad.count, __ATOMIC_RELAXED) : 0);
}

static int allocate(struct scratch *scratch, int device, const struct runtime *runtime)
{
	unsigned long long address;
	PyObject *memory;

	if (runtime->allocate) {
		scratch->owner = PyObject_CallFunction(runtime->allocate, "ni",
						       (Py_ssize_t)scratch->size, device);
		if (!scratch->owner || !PyArg_ParseTuple(scratch->owner, "OK", &memory, &address))
			return -1;
		scratch->memory = (void *)(uintptr_t)address;
		return 0;
	}
	if (device != CPU)
		return cuda_alloc(scratch->size, &scratch->memory);
	scratch->memory = malloc(scratch->size);
	return scratch->memory ? 0 : fail(MemoryError, "no room for the scatter's scratch");
}

static void release(const struct scratch *scratch, int device)
{
	if (scratch->owner)
		Py_DECREF(scratch->owner);
	else if (device == CPU)
		free(scratch->memory);
	else if (scratch->memory)
		cuda_free(scratch->memory);
}

static bool is_small(const struct atomicq_raw_scatter *scatter)
{
	return scatter->count <= SMALL && scatter->row <= SMALL &&
	       scatter->count * scatter->row <= SMALL;
}

/* Given no scratch, it runs only a scatter that needs none. A launch may block, if many are queued. */
static int try_scatter(const struct atomicq_raw_scatter *scatter, int device, void *stream,
		       struct scratch *scratch)
{
	static char none;
	PyThreadState *thread = NULL;
	int ret;

	if (device == CPU)
		lock_cpu();
	if (device != CPU || !is_small(scatter))
		thread = PyEval_SaveThread();
	ret = library.scatter_raw(scatter,
				  device == CPU ? ATOMICQ_BACKEND_CPU : ATOMICQ_BACKEND_CUDA,
				  stream, scratch->memory ?: &none, &scratch->size);
	if (device == CPU)
		pthread_mutex_unlock(&cpu_lock);
	if (thread)
		PyEval_RestoreThread(thread);
	return ret;
}

static int start(const struct atomicq_raw_scatter *scatter, int device,
		 const struct runtime *runtime, struct scratch *scratch)
{
	void *stream = device == CPU ? NULL : runtime->stream;
	int ret;

	/* The cpu backend would take a slower way, rather than ask for scratch that buys speed. */
	if (device == CPU && (!is_small(scatter) || scatter->mode == ATOMICQ_MODE_EXACT))
		ret = library.scatter_raw(scatter, ATOMICQ_BACKEND_CPU, NULL, NULL, &scratch->size) ?:
			      -ENOBUFS;
	else
		ret = try_scatter(scatter, device, stream, scratch);
	if (ret != -ENOBUFS)
		return check(ret);
	return allocate(scratch, device, runtime) ?:
		       check(try_scatter(scatter, device, stream, scratch));
}

static int start_and_wait(struct atomicq_raw_scatter *scatter, int gpu,
			  const struct runtime *runtime, struct scratch *scratch)
{
	struct counter *counter = free_counters;
	struct atomicq_bad_indices bad;

	if (counter)
		free_counters = counter->next_free;
	else if (cuda_alloc_pinned(sizeof(*counter), (void **)&counter))
		return -1;
	if (scatter->bounds == ATOMICQ_BOUNDS_ERROR)
		scatter->bad = &counter->bad;

	const int ret = start(scatter, gpu, runtime, scratch) ?: cuda_wait(runtime->stream);

	bad = counter->bad;
	*counter = (struct counter){ .next_free = free_counters };
	free_counters = counter;
	if (ret || !bad.count)
		return ret;
	return fail(IndexError, "the %s at position %llu is out of range (%llu skipped in all)",
		    scatter->source.data ? "index or source" : "index",
		    (unsigned long long)~bad.first_complement, (unsigned long long)bad.count);
}

static int run_on_gpu(struct atomicq_raw_scatter *scatter, int gpu, const struct runtime *runtime,
		      struct scratch *scratch)
{
	const bool raises = scatter->bounds == ATOMICQ_BOUNDS_ERROR;

	if (runtime->report == REPORT_DEFERRED) {
		if (!deferred && cuda_alloc_pinned(sizeof(*deferred), (void **)&deferred))
			return -1;
		scatter->bad = &deferred->bad;
	} else if (raises || runtime->report == REPORT_WAITING) {
		if (!cuda_is_capturing(runtime->stream))
			return start_and_wait(scatter, gpu, runtime, scratch);
		if (raises)
			return fail(ValueError, "a CUDA graph cannot wait to raise IndexError; "
						"pass bounds=\"drop\"");
	}
	return start(scatter, gpu, runtime, scratch);
}

/* Scratch from an allocator that knows the stream may go back while the GPU still uses it. */
int run(struct atomicq_raw_scatter *scatter, int device, const struct runtime *runtime)
{
	struct scratch scratch = {};
	int entered, ret;

	if (!scatter->count || !scatter->row)
		return 0;
	entered = device == CPU ? 0 : cuda_enter(device);
	if (entered < 0)
		return -1;
	ret = device == CPU ? start(scatter, CPU, runtime, &scratch) :
			      run_on_gpu(scatter, device, runtime, &scratch);
	release(&scratch, device);
	if (entered)
		cuda_leave();
	return ret;
}
