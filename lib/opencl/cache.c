// SPDX-License-Identifier: MIT
/* A file is a checksum and then the binary: drivers have been known to crash on a damaged one. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/opencl/cache.h"

/* FNV-1a, by Fowler, Noll and Vo. */
static u64 hash(u64 state, const void *bytes, size_t size)
{
	state ^= 0xcbf29ce484222325;
	for (size_t n = 0; n < size; n++)
		state = (state ^ ((const u8 *)bytes)[n]) * 0x100000001b3;
	return state;
}

u64 aq_cl_cache_key(u64 key, const char *text)
{
	return hash(key, text, strlen(text) + 1);
}

static bool find_path(u64 key, char path[PATH_MAX], const char *suffix)
{
	const char *base = secure_getenv("XDG_CACHE_HOME"), *below = "";

	if (!base || *base != '/') {
		base = secure_getenv("HOME");
		below = "/.cache";
	}
	return base && snprintf(path, PATH_MAX, "%s%s/atomicq/opencl/%016llx%s", base, below, key,
				suffix) < PATH_MAX;
}

void *aq_cl_cache_load(u64 key, size_t *size)
{
	char path[PATH_MAX];
	void *binary = NULL;
	struct stat status;
	u64 checksum;
	FILE *file;

	file = find_path(key, path, "") ? fopen(path, "re") : NULL;
	if (!file)
		return NULL;
	/* It is code, so root must not take it from the user whose HOME it was given. */
	if (!fstat(fileno(file), &status) && status.st_uid == geteuid() &&
	    fread(&checksum, sizeof(checksum), 1, file)) {
		*size = status.st_size - sizeof(checksum);
		binary = malloc(*size);
		if (binary &&
		    (!fread(binary, *size, 1, file) || hash(key, binary, *size) != checksum)) {
			free(binary);
			binary = NULL;
		}
	}
	fclose(file);
	return binary;
}

/* Root, given a user's HOME, must not leave anything there that shuts the user out. */
static bool make_folders(char *path)
{
	struct stat parent = {};

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		int missing;

		*slash = '\0';
		if (!parent.st_uid || parent.st_uid == geteuid())
			mkdir(path, 0700);
		missing = stat(path, &parent);
		*slash = '/';
		if (missing)
			return false;
	}
	return parent.st_uid == geteuid();
}

void aq_cl_cache_store(u64 key, const void *binary, size_t size)
{
	char path[PATH_MAX], draft[PATH_MAX];
	u64 checksum = hash(key, binary, size);
	bool whole;
	int fd;

	if (!find_path(key, path, "") || !find_path(key, draft, ".XXXXXX") || !make_folders(path))
		return;
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return;
	whole = write(fd, &checksum, sizeof(checksum)) == sizeof(checksum) &&
		write(fd, binary, size) == (ssize_t)size;
	if (close(fd) || !whole || rename(draft, path))
		unlink(draft);
}
