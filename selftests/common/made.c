// SPDX-License-Identifier: GPL-2.0-only
#include "made.h"

#include <stdlib.h>

#include "must.h"

struct made {
	struct made *next;
	enum kind {
		BUFFER,
		CMDBUF,
		QUEUE,
		JOB
	} kind;
	void *object;
};

static _Thread_local struct made *newest;

static void *made(enum kind kind, void *object)
{
	struct made *entry = malloc(sizeof(*entry));

	REQUIRE(entry);
	*entry = (struct made){ newest, kind, object };
	newest = entry;
	return object;
}

static void unlink_made(struct made **link)
{
	struct made *entry = *link;

	*link = entry->next;
	free(entry);
}

void *forget(void *object)
{
	struct made **link = &newest;

	while (*link && (*link)->object != object)
		link = &(*link)->next;
	REQUIRE(*link);
	unlink_made(link);
	return object;
}

void destroy_made(void)
{
	for (; newest; unlink_made(&newest)) {
		if (newest->kind == BUFFER)
			atomicq_buffer_destroy(newest->object);
		else if (newest->kind == CMDBUF)
			atomicq_cmdbuf_destroy(newest->object);
		else if (newest->kind == QUEUE)
			atomicq_queue_destroy(newest->object);
		else
			atomicq_job_destroy(newest->object);
	}
}

struct atomicq_buffer *new_buffer(struct atomicq_device *device, enum atomicq_memory memory,
				  uint64_t size)
{
	struct atomicq_buffer *buffer;

	MUST(atomicq_buffer_create(device, memory, size, &buffer));
	return made(BUFFER, buffer);
}

struct atomicq_cmdbuf *new_cmdbuf(struct atomicq_device *device)
{
	struct atomicq_cmdbuf *cmdbuf;

	MUST(atomicq_cmdbuf_create(device, &cmdbuf));
	return made(CMDBUF, cmdbuf);
}

struct atomicq_queue *new_queue(struct atomicq_device *device)
{
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create(device, &queue));
	return made(QUEUE, queue);
}

struct atomicq_job *new_job(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			    const struct atomicq_submit *submit)
{
	struct atomicq_job *job;

	MUST(atomicq_queue_submit(queue, cmdbuf, submit, &job));
	return made(JOB, job);
}
