// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mman.h>

#include "util.h"

#define NOBODY 65534

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

void *forbidden_page(void)
{
	char *pages = shared_memory(PAGE + PAGE);

	REQUIRE(!mprotect(pages + PAGE, PAGE, PROT_NONE));
	return pages + PAGE;
}

bool all_bytes(const void *memory, size_t size, uint8_t value)
{
	const uint8_t *bytes = memory;

	return !size || (bytes[0] == value && !memcmp(bytes, bytes + 1, size - 1));
}

void drop_privilege(void)
{
	REQUIRE(!seteuid(NOBODY));
	setfsuid(0);
}

int file_write(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), err;
	va_list args;

	if (fd < 0)
		return -errno;
	va_start(args, format);
	err = vdprintf(fd, format, args) < 0 ? -errno : 0;
	va_end(args);
	close(fd);
	return err;
}

uint64_t file_number(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	size_t length = strlen(key);
	char line[256];

	REQUIRE(file);
	do
		REQUIRE(fgets(line, sizeof(line), file));
	while (strncmp(line, key, length) != 0);
	fclose(file);
	return strtoull(line + length, NULL, 0);
}
