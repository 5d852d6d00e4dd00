// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/cpu/memory.h"

/* From here up, memory is mapped with no swap set aside, so that a sparse table can be huge. */
#define MAP_THRESHOLD (1 << 20)
/* Huge pages spare a scatter its TLB misses, but would bloat a sparse table past this. */
#define HUGE_PAGE_LIMIT (2ULL << 30)

static_assert(_Alignof(max_align_t) >= 16, "calloc() must align a b128");

void *aq_cpu_alloc(u64 size)
{
	void *memory;

	if (size < MAP_THRESHOLD)
		return calloc(1, size < 16 ? 16 : size);
	if (size > PTRDIFF_MAX)
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	if (size <= HUGE_PAGE_LIMIT)
		(void)madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void aq_cpu_free(void *memory, u64 size)
{
	if (size < MAP_THRESHOLD)
		free(memory);
	else if (memory)
		munmap(memory, size);
}
