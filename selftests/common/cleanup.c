// SPDX-License-Identifier: GPL-2.0-only
#include "cleanup.h"

#include <stdlib.h>

#include "must.h"

struct entry {
	struct entry *next;
	enum kind {
		BUFFER,
		CMDBUF,
		QUEUE,
		JOB
	} kind;
	void *object;
};

static _Thread_local struct entry *newest;

static void *track(enum kind kind, void *object)
{
	struct entry *entry = malloc(sizeof(*entry));

	REQUIRE(entry);
	*entry = (struct entry){ newest, kind, object };
	newest = entry;
	return object;
}

static void unlink_entry(struct entry **link)
{
	struct entry *entry = *link;

	*link = entry->next;
	free(entry);
}

void *untrack(void *object)
{
	struct entry **link = &newest;

	while (*link && (*link)->object != object)
		link = &(*link)->next;
	REQUIRE(*link);
	unlink_entry(link);
	return object;
}

void destroy_tracked(void)
{
	for (; newest; unlink_entry(&newest)) {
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
	return track(BUFFER, buffer);
}

struct atomicq_cmdbuf *new_cmdbuf(struct atomicq_device *device)
{
	struct atomicq_cmdbuf *cmdbuf;

	MUST(atomicq_cmdbuf_create(device, &cmdbuf));
	return track(CMDBUF, cmdbuf);
}

struct atomicq_queue *new_queue(struct atomicq_device *device)
{
	struct atomicq_queue *queue;

	MUST(atomicq_queue_create(device, &queue));
	return track(QUEUE, queue);
}

struct atomicq_job *new_job(struct atomicq_queue *queue, const struct atomicq_cmdbuf *cmdbuf,
			    const struct atomicq_submit *submit)
{
	struct atomicq_job *job;

	MUST(atomicq_queue_submit(queue, cmdbuf, submit, &job));
	return track(JOB, job);
}
