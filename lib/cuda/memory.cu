// SPDX-License-Identifier: MIT
/* The executor's buffers, and apertures. */
#include <algorithm>

#include "executor.cuh"

int aq_cuda_alloc(struct aq_executor *executor, u64 size, bool device, u64 *address,
		  struct aq_error *error)
{
	struct aq_cuda *cuda = to_cuda(executor);
	const int err = aq_in_context(cuda->context, error, [&] {
		return aq_memory_get_zeroed(cuda->zeroing, std::max<u64>(size, 1), device,
					    (void **)address, error);
	});

	cuda->resident.allocated = true;
	return err;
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
				"CUDA cannot pin the aperture (%s): its file must be on tmpfs",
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
