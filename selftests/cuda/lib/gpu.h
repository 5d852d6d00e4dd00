/* SPDX-License-Identifier: GPL-2.0-only */
/* CUDA as a caller of libatomicq uses it, for tests in C. Any CUDA error fails the test. */
#ifndef SELFTESTS_GPU_H
#define SELFTESTS_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum gpu_memory {
	GPU_DEVICE,
	GPU_POOLED,
	GPU_MANAGED,
	GPU_PINNED,
	GPU_REGISTERED,
	GPU_PAGEABLE
};

/* Zeroed. It lasts as long as the test. */
void *gpu_alloc(enum gpu_memory kind, size_t size);
/* With cudaMallocAsync(), and not zeroed. */
void *gpu_alloc_on(void *stream, size_t size);
/* Between any two kinds. It does not wait for the streams of gpu_stream_create(). */
void gpu_copy(void *to, const void *from, size_t size);
uint32_t gpu_read_u32(const uint32_t *from);
/* False if this GPU cannot. */
bool gpu_register_read_only(void *memory, size_t size);
/* Four parts of *@part bytes: two writable, one read-only, and one reserved but not mapped. */
void *gpu_map_in_parts(size_t *part);

void gpu_synchronize(void);

/* The thread's current CUcontext, or NULL. */
void *gpu_context(void);
void gpu_context_set(void *context);
/* A context other than the primary one. It becomes current. */
void *gpu_context_create(void);
/* A green context with 16 multiprocessors, or as few more as it can have. NULL on an old driver. */
void *gpu_small_context_create(void);

void *gpu_stream_create(void);
void gpu_stream_wait(void *stream);
/* A kernel of the caller's own: *@word *= 2. */
void gpu_double(void *stream, uint32_t *word);

/* Holds @stream up until the gate is opened, which must be within ten seconds. */
struct gpu_gate *gpu_gate_close(void *stream);
void gpu_gate_open(struct gpu_gate *gate);

/* In CUDA's strictest mode, where any thread's unsafe call spoils the capture. */
void gpu_capture_begin(void *stream);
void *gpu_capture_end(void *stream);
/* Also waits. */
void gpu_replay(void *graph, void *stream);

#ifdef __cplusplus
}
#endif

#endif /* SELFTESTS_GPU_H */
