// SPDX-License-Identifier: MIT

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/cuda.h"

/* An extension of Open MPI's and MPICH's, which another MPI may lack. */
int MPIX_Query_cuda_support(void) __attribute__((weak));

/* The calls of NVIDIA's driver, which return 0 for success. Every driver for CUDA 12 has them. */
static struct {
	int (*cuCtxGetCurrent)(void **context);
	int (*cuCtxPushCurrent_v2)(void *context);
	int (*cuCtxPopCurrent_v2)(void **context);
	int (*cuDeviceGet)(int *gpu, int ordinal);
	int (*cuDevicePrimaryCtxGetState)(int gpu, unsigned int *flags, int *active);
	int (*cuDevicePrimaryCtxRetain)(void **context, int gpu);
	int (*cuDevicePrimaryCtxRelease_v2)(int gpu);
	int (*cuMemAlloc_v2)(void **memory, size_t size);
	int (*cuMemFree_v2)(void *memory);
	bool loaded;
} driver;

#define LOAD(name) (driver.name = dlsym(library, #name))

static void load_driver(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);

	driver.loaded = library && LOAD(cuCtxGetCurrent) && LOAD(cuCtxPushCurrent_v2) &&
			LOAD(cuCtxPopCurrent_v2) && LOAD(cuDeviceGet) &&
			LOAD(cuDevicePrimaryCtxGetState) && LOAD(cuDevicePrimaryCtxRetain) &&
			LOAD(cuDevicePrimaryCtxRelease_v2) && LOAD(cuMemAlloc_v2) &&
			LOAD(cuMemFree_v2);
}

int aq_mpi_cuda_enter(void *context)
{
	int code = driver.cuCtxPushCurrent_v2(context);

	return code ? aq_mpi_fail(-ENODEV, "cannot enter the device's context: CUDA error %d",
				  code) :
		      0;
}

void aq_mpi_cuda_leave(void)
{
	void *context;

	driver.cuCtxPopCurrent_v2(&context);
}

int aq_mpi_cuda_alloc(size_t size, void **memory)
{
	int code = driver.cuMemAlloc_v2(memory, size);

	return code ? aq_mpi_fail(-ENOMEM, "cannot get %zu bytes of GPU memory: CUDA error %d",
				  size, code) :
		      0;
}

void aq_mpi_cuda_free(void *memory)
{
	driver.cuMemFree_v2(memory);
}

/* Open MPI 4 answers for how it was built, even if a setting has switched that support off. */
static bool switched_off(void)
{
	int threads, variable, count;
	MPI_T_cvar_handle handle;
	uint64_t value = 0;
	bool known;

	/* Some versions would take another level for MPI's own. */
	MPI_Query_thread(&threads);
	if (MPI_T_init_thread(threads, &threads) != MPI_SUCCESS)
		return false;
	known = MPI_T_cvar_get_index("opal_cuda_support", &variable) == MPI_SUCCESS &&
		MPI_T_cvar_handle_alloc(variable, NULL, &handle, &count) == MPI_SUCCESS;
	if (known) {
		known = MPI_T_cvar_read(handle, &value) == MPI_SUCCESS;
		MPI_T_cvar_handle_free(&handle);
	}
	MPI_T_finalize();
	return known && !value;
}

/*
 * A device refuses to wrap the memory of any context but its own. One that keeps its jobs on the
 * CPU wraps it, but refuses the job.
 */
static bool works_in(struct atomicq_mpi_comm *comm, void *context)
{
	struct atomicq_buffer *buffer = NULL;
	bool works = false;
	void *memory;

	if (aq_mpi_cuda_enter(context))
		return false;
	if (!aq_mpi_cuda_alloc(1, &memory)) {
		if (!atomicq_buffer_wrap(comm->device, memory, 1, &buffer)) {
			atomicq_cmdbuf_fill(comm->cmdbuf, buffer, 0, 1, ATOMICQ_U8,
					    (struct atomicq_value){ 0 });
			works = !aq_mpi_run(comm, ATOMICQ_ENGINE_AUTO, NULL);
		}
		atomicq_buffer_destroy(buffer);
		aq_mpi_cuda_free(memory);
	}
	aq_mpi_cuda_leave();
	return works;
}

void *aq_mpi_cuda_context(struct atomicq_mpi_comm *comm)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *direct = getenv("ATOMICQ_MPI_DIRECT");
	void *context, *current = NULL;
	int gpu;

	if (atomicq_device_backend(comm->device) != ATOMICQ_BACKEND_CUDA ||
	    (direct && !strcmp(direct, "0")) || !MPIX_Query_cuda_support ||
	    MPIX_Query_cuda_support() != 1 || switched_off())
		return NULL;
	pthread_once(&once, load_driver);
	if (!driver.loaded)
		return NULL;

	if (!driver.cuCtxGetCurrent(&current) && current && works_in(comm, current))
		return current;
	for (int ordinal = 0; !driver.cuDeviceGet(&gpu, ordinal); ordinal++) {
		unsigned int flags;
		int active;
		bool works;

		if (driver.cuDevicePrimaryCtxGetState(gpu, &flags, &active) || !active ||
		    driver.cuDevicePrimaryCtxRetain(&context, gpu))
			continue;
		works = works_in(comm, context);
		/* If it is the device's, that keeps it retained. */
		driver.cuDevicePrimaryCtxRelease_v2(gpu);
		/* MPI_Finalize() needs a context too, so a thread that had none is left in this. */
		if (works && (current || !aq_mpi_cuda_enter(context)))
			return context;
	}
	return NULL;
}
