/* SPDX-License-Identifier: MIT */
/* A script, read into buffers and one command buffer. docs/scripts.md has the language. */
#ifndef TOOLS_SCRIPT_SCRIPT_H
#define TOOLS_SCRIPT_SCRIPT_H

#include "tools/text.h"

/* A named buffer or image. */
struct script_object {
	char *name;
	unsigned long line;
	enum atomicq_type type;
	struct atomicq_buffer *buffer;
	bool borrowed; /* an image over another object's buffer */
	uint64_t offset; /* in bytes, like size */
	uint64_t size;
	uint64_t count; /* of elements or texels */
	struct atomicq_image image; /* with every stride given */
};

/* One line of output: a snapshot that the job takes, or a single atomic's old value. */
struct script_output {
	enum atomicq_type type;
	const struct script_object *layout; /* of an image */
	const char *snapshot;
	uint64_t count;
	int atomic; /* or -1 */
};

struct script {
	struct text *text;
	struct atomicq_device *device;
	struct atomicq_cmdbuf *cmdbuf;
	void *objects; /* a tsearch() tree, by name */

	unsigned long *lines; /* of each command */
	size_t nr_lines;
	struct script_output *outputs;
	size_t nr_outputs;

	/* Snapshots share a few large host buffers, because a job can name only so many. */
	struct atomicq_buffer **pools;
	size_t nr_pools;
	uint64_t pool_used;

	uint64_t memory_left;
	uint64_t elements; /* in all its scatters */
	bool sourced; /* one of them has a source */
};

/* Returns -1 with the cause in text->error. Either way, call script_free() afterwards. */
int script_read(struct script *script, struct text *text, struct atomicq_device *device,
		uint64_t max_memory);
void script_print(const struct script *script, struct atomicq_job *job, bool hex, FILE *out);
void script_free(struct script *script);

#endif /* TOOLS_SCRIPT_SCRIPT_H */
