/* SPDX-License-Identifier: MIT */
/* What the longer examples share. Each exits with 1 on an error or a wrong result. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <err.h>
#include <stdlib.h>

#include <atomicq.h>

/* The machine lacks something that the example needs. */
#define EXIT_SKIP 77

static inline int check(int ret)
{
	if (ret < 0)
		errx(1, "%s", atomicq_last_error());
	return ret;
}

static inline void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		errx(1, "out of memory");
	return memory;
}

/* Holds a copy of `data`, or zeros if that is NULL. */
static inline struct atomicq_buffer *
new_buffer(struct atomicq_device *device, enum atomicq_memory memory, size_t size, const void *data)
{
	struct atomicq_buffer *buffer;

	check(atomicq_buffer_create(device, memory, size, &buffer));
	if (data)
		check(atomicq_buffer_write(buffer, 0, data, size));
	return buffer;
}

static inline void *map(struct atomicq_buffer *buffer)
{
	void *memory;

	check(atomicq_buffer_map(buffer, &memory));
	return memory;
}

/* The same numbers on every machine: the upper half of a 64-bit congruential generator. */
static inline uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return *state >> 32;
}

#endif /* EXAMPLE_H */
