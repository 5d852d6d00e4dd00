// SPDX-License-Identifier: MIT
/* Device memory and pinned host memory. */
#include "state.cuh"
#include "wait.cuh"

int aq_memory_get(size_t size, bool device, void **memory, struct aq_error *error)
{
	cudaError_t status = cudaErrorMemoryAllocation;

	/* CUDA rounds sizes up, and would wrap around. */
	if (size <= SIZE_MAX / 2)
		status = device ? cudaMalloc(memory, size) :
				  cudaHostAlloc(memory, size, cudaHostAllocMapped);
	if (!status)
		return 0;

	*memory = nullptr;
	cudaGetLastError();
	if (status == cudaErrorMemoryAllocation || status == cudaErrorInvalidValue)
		return aq_error_set(error, -ENOMEM, "there is no room for %zu bytes of %s memory",
				    size, device ? "GPU" : "pinned host");
	return aq_cuda_check(error, status, "allocating memory");
}

int aq_memory_get_zeroed(struct aq_cuda *cuda, size_t size, bool device, void **memory,
			 struct aq_error *error)
{
	const int err = aq_memory_get(size, device, memory, error);
	cudaError_t status;

	if (err)
		return err;
	if (!device) {
		memset(*memory, 0, size);
		return 0;
	}

	status = cudaMemsetAsync(*memory, 0, size, cuda->zeroing);
	if (!status)
		status = aq_wait_stream(cuda->zeroing);
	if (status) {
		aq_memory_put(*memory, device);
		*memory = nullptr;
	}
	return aq_cuda_check(error, status, "zeroing memory");
}

void aq_memory_put(void *memory, bool device)
{
	if (memory && device)
		cudaFree(memory);
	else if (memory)
		cudaFreeHost(memory);
}

int aq_cuda_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		  struct aq_error *error)
{
	struct aq_cuda *cuda = to_cuda(executor);

	return aq_in_context(cuda->context, error, [&] {
		return aq_memory_get_zeroed(cuda, std::max<u64>(size, 1), device, (void **)address,
					    error);
	});
}

void aq_cuda_free(struct aq_executor *executor, u64 address, u64 size, bool device)
{
	aq_in_context(to_cuda(executor)->context, nullptr, [&] {
		aq_memory_put(aq_pointer(address), device);
		return 0;
	});
}

int aq_cuda_pin(struct aq_executor *executor, void *memory, u64 size, struct aq_error *error)
{
	return aq_in_context(to_cuda(executor)->context, error, [&] {
		const cudaError_t status = cudaHostRegister(memory, size, cudaHostRegisterMapped);
		void *mapped;

		if (status)
			return aq_error_set(
				error, status == cudaErrorMemoryAllocation ? -ENOMEM : -EINVAL,
				"CUDA cannot pin the aperture (%s): a file must be on tmpfs, such as /dev/shm",
				cudaGetErrorString(status));
		if (!cudaHostGetDevicePointer(&mapped, memory, 0) && mapped == memory)
			return 0;
		cudaHostUnregister(memory);
		return aq_error_set(error, -EOPNOTSUPP,
				    "this GPU cannot reach the aperture at the host's own address");
	});
}

void aq_cuda_unpin(struct aq_executor *executor, void *memory)
{
	aq_in_context(to_cuda(executor)->context, nullptr, [&] {
		cudaHostUnregister(memory);
		return 0;
	});
}
