// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "quota.h"

void quota_shrink(void)
{
	module_set("max_memory_mb", SMALL_MEMORY >> 20);
	module_set("max_buffers", SMALL_COUNT);
	module_set("max_queues", SMALL_COUNT);
	module_set("max_jobs", SMALL_COUNT);
}

/* Downwards, because a refusal leaves nothing behind to be freed. */
static unsigned int spare_pages(const struct client *client)
{
	struct buffer buffer;

	for (unsigned int pages = SMALL_MEMORY / PAGE; pages; pages--) {
		if (!try_buffer_create(client, ATOMICQ_MEMORY_HOST, (uint64_t)pages * PAGE,
				       &buffer)) {
			buffer_close(client, &buffer);
			return pages;
		}
	}
	return 0;
}

static unsigned int spare_buffers(const struct client *client)
{
	struct buffer buffers[SMALL_COUNT];
	unsigned int n = 0;

	while (n < SMALL_COUNT && !try_buffer_create(client, ATOMICQ_MEMORY_HOST, 0, &buffers[n]))
		n++;
	for (unsigned int i = 0; i < n; i++)
		buffer_close(client, &buffers[i]);
	return n;
}

static unsigned int spare_queues(const struct client *client)
{
	struct drm_atomicq_queue_create queues[SMALL_COUNT] = {};
	unsigned int n = 0;

	while (n < SMALL_COUNT &&
	       !try_ioctl(client->fd, DRM_IOCTL_ATOMICQ_QUEUE_CREATE, &queues[n]))
		n++;
	for (unsigned int i = 0; i < n; i++)
		REQUIRE(!try_queue_destroy(client, queues[i].id));
	return n;
}

struct headroom quota_headroom(const struct client *client)
{
	struct headroom room = { .pages = spare_pages(client) };

	room.buffers = spare_buffers(client);
	room.queues = spare_queues(client);
	return room;
}

bool quota_returns_to(const struct client *client, struct headroom expected)
{
	struct headroom room;

	if (eventually((room = quota_headroom(client), !memcmp(&room, &expected, sizeof(room)))))
		return true;
	test_log("room for %u pages, %u buffers and %u queues, not %u, %u and %u", room.pages,
		 room.buffers, room.queues, expected.pages, expected.buffers, expected.queues);
	return false;
}
