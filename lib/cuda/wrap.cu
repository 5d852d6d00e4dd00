// SPDX-License-Identifier: MIT
/* Says what a caller's memory is, and refuses what would fault: a fault ruins the whole context. */
#include <algorithm>
#include <vector>

#include "executor.cuh"
#include "lib/base/mappings.h"

struct allocation {
	unsigned int type; /* a CUmemorytype, or 0 if CUDA does not know the address */
	unsigned int managed;
	int device;
	CUcontext context; /* NULL for memory that was mapped by hand, or comes from a pool */
	CUdeviceptr device_address;
	CUdeviceptr start;
	size_t size;
};

static CUresult describe(u64 address, struct allocation *found)
{
	CUpointer_attribute attributes[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
		CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
		CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
		CU_POINTER_ATTRIBUTE_RANGE_SIZE,
	};
	void *values[] = { &found->type,	   &found->managed, &found->device, &found->context,
			   &found->device_address, &found->start,   &found->size };

	*found = {};
	return aq_driver.cuPointerGetAttributes(AQ_COUNT(attributes), attributes, values, address);
}

static unsigned int gpu_access(u64 address)
{
	unsigned int flags = 0;

	if (aq_driver.cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, address))
		return CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
	return flags;
}

/* A reserved range may be mapped in parts, each with its own rights. */
static bool writable_throughout(u64 address, u64 end)
{
	while (address < end) {
		CUdeviceptr start;
		size_t size;

		if (gpu_access(address) != CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE ||
		    aq_driver.cuMemGetAddressRange(&start, &size, address) ||
		    start + size <= address)
			return false;
		address = start + size;
	}
	return true;
}

static int inspect_device(const struct aq_cuda *cuda, const struct allocation *found, u64 address,
			  u64 size, struct aq_error *error)
{
	if (found->device != cuda->device)
		return aq_error_set(
			error, -EINVAL,
			"the memory is on GPU %d, and this device is GPU %d: open that one",
			found->device, cuda->device);
	if (found->context && found->context != cuda->context)
		return aq_error_set(
			error, -EINVAL,
			"the memory belongs to another CUDA context: name that one when opening the device");
	if (!found->context && !writable_throughout(address, address + size))
		return aq_error_set(error, -EINVAL,
				    "part of the memory is unmapped, or read-only to the GPU");
	return 0;
}

static int inspect(const struct aq_cuda *cuda, u64 address, u64 size, enum aq_memory *kind,
		   struct aq_error *error)
{
	struct allocation found, last;
	CUresult result = describe(address, &found);

	if (!result)
		result = describe(address + std::max<u64>(size, 1) - 1, &last);
	if (result)
		return aq_driver_fail(error, -EINVAL, result, "looking up the memory");

	if (!found.type) {
		*kind = AQ_MEM_PAGEABLE;
		if (last.type)
			return aq_error_set(
				error, -EINVAL,
				"the memory starts outside a CUDA allocation and ends inside it");
		return 0;
	}
	if (size > found.start + found.size - address)
		return aq_error_set(
			error, -EINVAL,
			"the memory runs past the end of its CUDA allocation, which has %llu of the %llu bytes",
			found.start + found.size - address, size);
	if (found.managed) {
		*kind = AQ_MEM_MANAGED;
		return 0;
	}
	if (found.type == CU_MEMORYTYPE_DEVICE) {
		*kind = AQ_MEM_ENGINE;
		return inspect_device(cuda, &found, address, size, error);
	}
	if (gpu_access(address) == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ)
		return aq_error_set(error, -EINVAL,
				    "the memory was registered with CUDA as read-only");
	*kind = found.device_address == address ? AQ_MEM_HOST : AQ_MEM_PAGEABLE;
	return 0;
}

/* Whether the graph that @stream is capturing, if any, allocates all of @slot on our GPU. */
static bool capture_allocates(const struct aq_cuda *cuda, cudaStream_t stream,
			      const struct aq_slot *slot)
{
	cudaStreamCaptureStatus capture;
	cudaGraph_t graph;
	size_t count;

	if (cudaStreamGetCaptureInfo(stream, &capture, nullptr, &graph) ||
	    capture != cudaStreamCaptureStatusActive || cudaGraphGetNodes(graph, nullptr, &count))
		return false;

	std::vector<cudaGraphNode_t> nodes(count);
	const auto allocates = [&](cudaGraphNode_t node) {
		cudaMemAllocNodeParams memory;
		cudaGraphNodeType type;

		if (cudaGraphNodeGetType(node, &type) || type != cudaGraphNodeTypeMemAlloc ||
		    cudaGraphMemAllocNodeGetParams(node, &memory))
			return false;

		const u64 offset = slot->base - aq_address(memory.dptr);

		return memory.poolProps.location.id == cuda->device && offset < memory.bytesize &&
		       slot->size <= memory.bytesize - offset;
	};

	return count && !cudaGraphGetNodes(graph, nodes.data(), &count) &&
	       std::any_of(nodes.begin(), nodes.end(), allocates);
}

static int wrap(struct aq_cuda *cuda, struct aq_slot *slot, struct aq_error *error)
{
	int err = inspect(cuda, slot->base, slot->size, &slot->memory, error);

	if (err || slot->memory != AQ_MEM_PAGEABLE)
		return err;
	/* What CUDA has never heard of need not be memory at all. */
	err = aq_mappings_check(aq_pointer(slot->base), slot->size, !slot->read_only, error);
	if (!err)
		return 0;

	/* Until a graph runs, only the graph knows of the memory that it allocates. */
	const std::lock_guard<std::mutex> guard(cuda->handles_lock);

	for (cudaStream_t stream : cuda->handles) {
		if (capture_allocates(cuda, stream, slot)) {
			slot->memory = AQ_MEM_ENGINE;
			return 0;
		}
	}
	return err;
}

int aq_cuda_wrap(struct aq_executor *executor, void *memory, struct aq_slot *slot,
		 struct aq_error *error)
{
	struct aq_cuda *cuda = to_cuda(executor);

	slot->base = aq_address(memory);
	return aq_in_context(cuda->context, error, [&] { return wrap(cuda, slot, error); });
}
