/* SPDX-License-Identifier: MIT */
/*
 * What a programmer would write without atomicq. The CUDA side is in
 * libatomicq-bench.so, so that the command builds and runs without CUDA.
 */
#ifndef TOOLS_BENCH_PEER_H
#define TOOLS_BENCH_PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <atomicq/enums.h>

#define PEER_LIBRARY "libatomicq-bench.so"
#define PEER_OPENCL_LIBRARY "libatomicq-bench-opencl.so"
#define PEER_SYMBOL "atomicq_bench_peer"

/* Tight arrays, and no index out of range. python/benchmark/peer.py has a copy. */
struct peer_scatter {
	enum atomicq_op op;
	enum atomicq_type type;
	uint32_t index_size; /* 4 or 8 */
	uint32_t row;
	uint64_t count;
	void *target;
	const void *index;
	const void *operand[2];
	void *old; /* or NULL */
	bool packed; /* CUDA alone: add 16-bit floats as pairs, with -0 for the neighbour */
};

struct pass;

/* Each returns once its work is done: 0, or -1 with a message from error(). */
struct peer_cuda {
	/* Returns 1 if it has no kernel for that. */
	int (*scatter)(const struct peer_scatter *scatter);
	const char *(*error)(void);
	int (*alloc)(void **memory, size_t size);
	int (*free)(void *memory);
	int (*copy)(void *to, const void *from, size_t size);
	/* Launches one thread, which adds 1. */
	int (*increment)(uint32_t *counter);
	int (*synchronize_device)(void);
	/* As increment(), but on the default stream, and it alone does not wait. */
	int (*launch_increment)(uint32_t *counter);
	/* Takes every step of it. */
	int (*pass)(const struct pass *pass);
};

/* Likewise, in PEER_OPENCL_LIBRARY. Its pointers to memory are cl_mems. */
struct peer_opencl {
	int (*scatter)(const struct peer_scatter *scatter);
	const char *(*error)(void);
	int (*open)(void *cl_device_id, void **cl_context);
	int (*alloc)(void **memory, size_t size);
	int (*free)(void *memory);
};

/* A plain loop that is not atomic. Returns 1 if there is none for that op and type. */
int peer_loop(const struct peer_scatter *scatter);

#endif /* TOOLS_BENCH_PEER_H */
