// SPDX-License-Identifier: MIT
#include "alloc.cuh"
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

int aq_memory_get_zeroed(cudaStream_t stream, size_t size, bool device, void **memory,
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

	status = cudaMemsetAsync(*memory, 0, size, stream);
	if (!status)
		status = aq_wait_stream(stream);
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

int aq_blocks::add(size_t size, struct aq_error *error)
{
	std::list<block> added = { { nullptr, size } };
	const int err = aq_memory_get(size, device, &added.front().memory, error);

	if (err)
		return err;
	*held += size;
	all.splice(all.end(), added);
	return 0;
}

/* It tries to double, so that all that was outgrown is less than what is in use. */
int aq_blocks::grow_to(size_t size, struct aq_error *error)
{
	const size_t doubled = 2 * latest_size();

	if (size <= latest_size() || (size < doubled && !add(doubled, nullptr)))
		return 0;
	return add(size, error);
}

void aq_blocks::free(const block &block)
{
	aq_memory_put(block.memory, device);
	*held -= block.size;
}

bool aq_blocks::is_outgrown(const block &block) const
{
	return &block != &all.back() && !block.captured;
}

bool aq_blocks::has_outgrown() const
{
	return std::any_of(all.begin(), all.end(),
			   [this](const block &block) { return is_outgrown(block); });
}

void aq_blocks::free_outgrown()
{
	for (auto block = all.begin(); block != all.end();) {
		if (is_outgrown(*block)) {
			free(*block);
			block = all.erase(block);
		} else {
			++block;
		}
	}
}

void aq_blocks::free_all()
{
	for (const block &block : all)
		free(block);
	all.clear();
}
