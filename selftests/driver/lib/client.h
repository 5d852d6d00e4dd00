/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A client of the module, in plain ioctl() so that it builds for 32 bits too.
 * Calls named try_ return 0 or a negative errno; the others must succeed.
 */
#ifndef SELFTESTS_DRIVER_CLIENT_H
#define SELFTESTS_DRIVER_CLIENT_H

#include "selftests/common/node.h"
#include "util.h"

struct buffer {
	uint32_t handle;
	uint64_t size;
	uint32_t *words; /* the mapping of a host buffer */
};

/* One open file, with a queue and a buffer for its jobs' results. */
struct client {
	int fd;
	uint32_t queue;
	struct buffer results;
	unsigned int nr_jobs;
};

void client_open(struct client *client);
/* Buffers that are still mapped keep the file open. */
void client_close(struct client *client);
uint64_t client_param(const struct client *client, enum atomicq_param param);
uint32_t queue_create(const struct client *client);
int try_queue_destroy(const struct client *client, uint32_t id);

int try_buffer_create(const struct client *client, enum atomicq_memory memory, uint64_t size,
		      struct buffer *buffer);
struct buffer host_buffer(const struct client *client, uint64_t size);
struct buffer device_buffer(const struct client *client, uint64_t size);
void buffer_unmap(struct buffer *buffer);
void buffer_close(const struct client *client, struct buffer *buffer);
struct drm_atomicq_bo_info buffer_info(const struct client *client, const struct buffer *buffer);
/* Returns a dma-buf. */
int buffer_export(const struct client *client, const struct buffer *buffer);
struct buffer buffer_import(const struct client *client, int dma_buf);
/* The same buffer, as another client's. */
struct buffer buffer_share(const struct client *from, const struct buffer *buffer,
			   const struct client *to);

uint32_t syncobj_create(const struct client *client);
void syncobj_destroy(const struct client *client, uint32_t syncobj);
/* Gives -ETIME after @ms, and -EINVAL if there is no fence. @point is 0 on a binary syncobj. */
int try_syncobj_wait(const struct client *client, uint32_t syncobj, uint64_t point, int ms);
/* Returns a sync_file. */
int syncobj_export(const struct client *client, uint32_t syncobj);
uint32_t syncobj_import(const struct client *client, int sync_file);
/* Waits for a sync_file, and returns its fence's error. */
int sync_file_wait(int sync_file);

#endif /* SELFTESTS_DRIVER_CLIENT_H */
