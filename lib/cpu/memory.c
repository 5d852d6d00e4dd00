// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/cpu/memory.h"
#include "lib/error.h"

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

/* What is wrong with the first bad byte from *@at up to @end, which *@at is moved to; or NULL. */
static const char *first_fault(FILE *maps, u64 *at, u64 end, bool writable)
{
	const char *fault = "is not mapped";
	char *line = NULL;
	size_t room = 0;

	while (*at < end && getline(&line, &room, maps) > 0) {
		char *rest;
		u64 from = strtoull(line, &rest, 16);
		u64 to = strtoull(rest + 1, &rest, 16);

		if (to <= *at)
			continue;
		if (from > *at)
			break;
		if (rest[1] != 'r') {
			fault = "cannot be read by the CPU; a GPU's memory needs the cuda backend";
			break;
		}
		if (writable && rest[2] != 'w') {
			fault = "is read-only";
			break;
		}
		*at = to;
	}
	free(line);
	return *at < end ? fault : NULL;
}

int aq_cpu_check_range(const void *memory, u64 size, bool writable, struct aq_error *error)
{
	u64 at = aq_address(memory), end = at + size;
	const char *fault;
	FILE *maps;

	if (!memory)
		return aq_error_set(error, -EINVAL, "cannot wrap a NULL pointer");
	if (size > UINTPTR_MAX - at)
		return aq_error_set(error, -EINVAL, "%llu bytes at %p pass the end of memory", size,
				    memory);

	maps = fopen("/proc/thread-self/maps", "re");
	if (maps) {
		fault = first_fault(maps, &at, end, writable);
		(void)fclose(maps);
	} else {
		/* Without /proc, only holes show. */
		u64 page = at - at % sysconf(_SC_PAGESIZE);
		bool hole = msync(aq_pointer(page), end - page, MS_ASYNC) && errno == ENOMEM;

		fault = hole ? "is not all mapped" : NULL;
	}
	if (fault)
		return aq_error_set(error, -EINVAL, "the memory at %#llx %s", at, fault);
	return 0;
}
