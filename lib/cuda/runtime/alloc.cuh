/* SPDX-License-Identifier: MIT */
/* Device memory and pinned host memory. The context must be current for all of these. */
#ifndef AQ_CUDA_RUNTIME_ALLOC_CUH
#define AQ_CUDA_RUNTIME_ALLOC_CUH

#include <atomic>
#include <list>

#include "context.cuh"

int aq_memory_get(size_t size, bool device, void **memory, struct aq_error *error);
/* Waits for @stream, on which device memory is zeroed. */
int aq_memory_get_zeroed(cudaStream_t stream, size_t size, bool device, void **memory,
			 struct aq_error *error);
/* Waits for the whole GPU. */
void aq_memory_put(void *memory, bool device);

/* Memory that is kept from job to job. Freeing synchronizes, so it is never done unasked. */
struct aq_blocks {
	struct block {
		void *memory;
		size_t size;
		bool captured; /* a graph may use it at any time */
	};

	bool device;
	std::atomic<u64> *held; /* the executor's total */
	std::list<block> all; /* the latest last */

	/* Throws std::bad_alloc. */
	int add(size_t size, struct aq_error *error);
	/* Makes the latest at least that large. */
	int grow_to(size_t size, struct aq_error *error);
	/* Of the blocks before the latest, those that no graph uses. */
	bool has_outgrown() const;
	void free_outgrown();
	void free_all();

	size_t latest_size() const
	{
		return all.empty() ? 0 : all.back().size;
	}

private:
	bool is_outgrown(const block &block) const;
	void free(const block &block);
};

#endif /* AQ_CUDA_RUNTIME_ALLOC_CUH */
