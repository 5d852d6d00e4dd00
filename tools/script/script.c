// SPDX-License-Identifier: MIT
/* The statement loop, the statements that move bytes, and the output. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/script/parse.h"
#include "tools/value.h"

#define FIRST_POOL_SIZE 4096

static int read_copy(struct script *script)
{
	struct script_slice to, from;

	if (script_range(script, script_word(script, "a destination"), &to) ||
	    script_range(script, script_word(script, "a source"), &from) || script_end(script))
		return -1;
	if (from.size > to.size)
		return script_fail(script,
				   "%" PRIu64 " bytes of %s do not fit in %" PRIu64 " of %s",
				   from.size, from.object->name, to.size, to.object->name);
	return text_check(script->text,
			  atomicq_cmdbuf_copy(script->cmdbuf, to.array.buffer, to.array.offset,
					      from.array.buffer, from.array.offset, from.size));
}

static int read_fill(struct script *script)
{
	struct atomicq_value value;
	struct script_slice to;

	if (script_range(script, script_word(script, "a buffer"), &to) ||
	    script_value(script, to.object->type, script_word(script, "a value"), &value) ||
	    script_end(script))
		return -1;
	return text_check(script->text,
			  atomicq_cmdbuf_fill(script->cmdbuf, to.array.buffer, to.array.offset,
					      to.size, to.object->type, value));
}

void script_add_output(struct script *script, struct script_output output)
{
	script->outputs = cli_grow(script->outputs, script->nr_outputs, sizeof(output));
	script->outputs[script->nr_outputs++] = output;
}

/* Returns the pool, with @size bytes free at pool_used. Each new one is at least twice the last. */
static struct atomicq_buffer *find_pool(struct script *script, uint64_t size)
{
	struct atomicq_buffer *pool = script->nr_pools ? script->pools[script->nr_pools - 1] : NULL;
	uint64_t next = (uint64_t)FIRST_POOL_SIZE << script->nr_pools;

	if (pool && script->pool_used + size <= atomicq_buffer_size(pool))
		return pool;
	if (script_create_buffer(script, ATOMICQ_MEMORY_HOST, size > next ? size : next, &pool))
		return NULL;
	script->pools = cli_grow(script->pools, script->nr_pools, sizeof(struct atomicq_buffer *));
	script->pools[script->nr_pools++] = pool;
	script->pool_used = 0;
	return pool;
}

/* The job copies the elements aside, so that they print as they were at this point. */
static int read_print(struct script *script)
{
	struct script_output output = { .atomic = -1 };
	struct atomicq_buffer *pool;
	struct script_slice from;
	void *memory;

	if (script_range(script, script_word(script, "a name"), &from) || script_end(script))
		return -1;
	pool = find_pool(script, from.size);
	if (!pool || text_check(script->text, atomicq_buffer_map(pool, &memory)) ||
	    text_check(script->text,
		       atomicq_cmdbuf_copy(script->cmdbuf, pool, script->pool_used,
					   from.array.buffer, from.array.offset, from.size)))
		return -1;

	output.type = from.object->type;
	output.layout = from.whole ? from.object : NULL;
	output.count = from.whole ? from.object->count : from.size / from.width;
	output.snapshot = (char *)memory + script->pool_used;
	script_add_output(script, output);
	script->pool_used += (from.size + 15) & ~UINT64_C(15);
	return 0;
}

static int read_statement(struct script *script)
{
	char *word = text_word(script->text);

	if (!strcasecmp(word, "buffer"))
		return script_declare(script, false);
	if (!strcasecmp(word, "image"))
		return script_declare(script, true);
	if (!strcasecmp(word, "scatter"))
		return script_scatter(script);
	if (!strcasecmp(word, "copy"))
		return read_copy(script);
	if (!strcasecmp(word, "fill"))
		return read_fill(script);
	if (!strcasecmp(word, "print"))
		return read_print(script);
	if (strchr(word, '.'))
		return script_atomic(script, word);
	return script_fail(
		script,
		"unknown statement '%s'; expected buffer, image, scatter, copy, fill, print, or OP.TYPE such as add.u32",
		word);
}

int script_read(struct script *script, struct text *text, struct atomicq_device *device,
		uint64_t max_memory)
{
	int ret;

	*script = (struct script){ .text = text, .device = device, .memory_left = max_memory };
	cli_check(atomicq_cmdbuf_create(device, &script->cmdbuf));
	while ((ret = text_next_line(text)) > 0) {
		if (read_statement(script))
			return -1;
		while (script->nr_lines < atomicq_cmdbuf_length(script->cmdbuf)) {
			script->lines = cli_grow(script->lines, script->nr_lines, sizeof(long));
			script->lines[script->nr_lines++] = text->line;
		}
	}
	return ret;
}

static void print_value(enum atomicq_type type, struct atomicq_value value, bool hex, FILE *out)
{
	struct value_text text = hex ? value_format_hex(type, value) : value_format(type, value);

	fputs(text.chars, out);
}

void script_print(const struct script *script, struct atomicq_job *job, bool hex, FILE *out)
{
	for (size_t n = 0; n < script->nr_outputs; n++) {
		const struct script_output *output = &script->outputs[n];
		enum atomicq_type type = output->type;
		struct atomicq_value old;

		if (output->atomic >= 0) {
			cli_check(atomicq_job_old(job, output->atomic, &old));
			print_value(type, old, hex, out);
		}
		for (uint64_t i = 0; i < output->count; i++) {
			uint64_t offset = output->layout ?
						  script_element_offset(output->layout, i) :
						  i * atomicq_type_size(type);

			if (i)
				putc(' ', out);
			print_value(type, value_load(type, output->snapshot + offset), hex, out);
		}
		putc('\n', out);
	}
}

void script_free(struct script *script)
{
	atomicq_cmdbuf_destroy(script->cmdbuf);
	script_free_objects(script);
	for (size_t i = 0; i < script->nr_pools; i++)
		atomicq_buffer_destroy(script->pools[i]);
	free(script->pools);
	free(script->outputs);
	free(script->lines);
}
