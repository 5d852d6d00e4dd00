// SPDX-License-Identifier: MIT
/*
 * From Linux 6.11 on, an ioctl on /proc's map file looks up the mapping at an
 * address. Before that the file must be read from its start, which is slow in a
 * process with many mappings, so a small range is faulted in instead: the kernel
 * refuses that, with no signal, unless every page allows the access.
 */

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/bits.h"
#include "lib/base/compat.h"
#include "lib/base/mappings.h"

/* The most that is faulted in: to save reading the map, and where it cannot be opened. */
#define POPULATE_FOR_SPEED (1 << 20)
#define POPULATE_OF_NEED (256 << 20)

/* The start of the kernel's struct procmap_query, which older headers lack. */
struct mapping {
	u64 size;
	u64 query_flags;
	u64 query_address;
	u64 start;
	u64 end;
	u64 rights;
};

#define MAPPING_QUERY _IOWR('f', 17, u64[13])
#define MAPPING_READ 0x1
#define MAPPING_WRITE 0x2

/* These two find the mapping that holds @address. Without one they return -ENOENT. */
typedef int lookup_fn(FILE *maps, u64 address, struct mapping *mapping);

static int query(FILE *maps, u64 address, struct mapping *mapping)
{
	*mapping = (struct mapping){ .size = sizeof(*mapping), .query_address = address };
	return ioctl(fileno(maps), MAPPING_QUERY, mapping) ? -errno : 0;
}

/* @address must be past the last mapping that was found. */
static int read_on(FILE *maps, u64 address, struct mapping *mapping)
{
	char *line = NULL, *rest;
	size_t room = 0;

	*mapping = (struct mapping){};
	while (mapping->end <= address && getline(&line, &room, maps) > 0) {
		mapping->start = strtoull(line, &rest, 16);
		mapping->end = strtoull(rest + 1, &rest, 16);
		mapping->rights = (rest[1] == 'r' ? MAPPING_READ : 0) |
				  (rest[2] == 'w' ? MAPPING_WRITE : 0);
	}
	free(line);
	return mapping->start <= address && address < mapping->end ? 0 : -ENOENT;
}

static int refuse(struct aq_error *error, u64 address, const char *fault)
{
	return aq_error_set(error, -EINVAL, "the memory at %#llx %s", address, fault);
}

/* Returns -ENOTTY, with no message, if @lookup does not work here. */
static int walk(FILE *maps, lookup_fn *lookup, u64 at, u64 end, bool writable,
		struct aq_error *error)
{
	for (struct mapping mapping; at < end; at = mapping.end) {
		int ret = lookup(maps, at, &mapping);

		if (ret)
			return ret == -ENOENT ? refuse(error, at, "is not mapped") : -ENOTTY;
		if (!(mapping.rights & MAPPING_READ))
			return refuse(
				error, at,
				"cannot be read by the CPU; a GPU's memory needs its backend");
		if (writable && !(mapping.rights & MAPPING_WRITE))
			return refuse(error, at, "is read-only");
	}
	return 0;
}

static u64 page_of(u64 address)
{
	return address - address % sysconf(_SC_PAGESIZE);
}

/* False says little: it also fails on a file that is cut short, and before Linux 5.14. */
static bool populate(u64 start, u64 end, bool writable, u64 limit)
{
	return end - start <= limit &&
	       !madvise(aq_pointer(page_of(start)), end - page_of(start),
			writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

/* @cause is why the map could not be opened. */
static int check_without_map(u64 start, u64 end, bool writable, int cause, struct aq_error *error)
{
	const bool passing = cause == EMFILE || cause == ENFILE || cause == ENOMEM;
	const u64 most = passing && end - start <= POPULATE_OF_NEED ? end - start :
								      POPULATE_FOR_SPEED;
	const u64 part = start + aq_min(end - start, most);

	if (msync(aq_pointer(page_of(start)), end - page_of(start), MS_ASYNC) && errno == ENOMEM)
		return refuse(error, start, "is not all mapped");

	const bool allowed = populate(start, part, writable, most);

	if (!allowed && writable && populate(start, part, false, most))
		return refuse(error, start, "is read-only, or partly so");
	/* A shortage passes, but a process without /proc could never wrap large memory. */
	if (!passing || (allowed && part == end))
		return 0;
	return aq_error_set(error, -cause, "cannot tell whether the memory at %#llx can be %s: %s",
			    start, writable ? "written" : "read", strerrordesc_np(cause));
}

int aq_mappings_check(const void *memory, u64 size, bool writable, struct aq_error *error)
{
	u64 start = aq_address(memory), end = start + size;
	FILE *maps;
	int ret;

	if (!memory)
		return aq_error_set(error, -EINVAL, "cannot wrap a NULL pointer");
	if (size > UINTPTR_MAX - start)
		return aq_error_set(error, -EINVAL, "%llu bytes at %p pass the end of memory", size,
				    memory);

	maps = fopen("/proc/thread-self/maps", "re");
	if (!maps)
		return check_without_map(start, end, writable, errno, error);
	ret = walk(maps, query, start, end, writable, error);
	if (ret == -ENOTTY)
		ret = populate(start, end, writable, POPULATE_FOR_SPEED) ?
			      0 :
			      walk(maps, read_on, start, end, writable, error);
	(void)fclose(maps);
	return ret;
}
