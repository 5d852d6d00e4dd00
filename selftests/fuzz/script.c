// SPDX-License-Identifier: GPL-2.0-only
/* Reads the input as a script. One that is accepted must run, and print. */
#include <errno.h>
#include <stdlib.h>

#include "tools/script/script.h"

#define MAX_MEMORY (64 << 10)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void run(const struct script *script, struct atomicq_queue *queue)
{
	const struct atomicq_submit submit = { .flags = ATOMICQ_SUBMIT_WAIT };
	struct atomicq_job *job;
	FILE *out;
	int ret;

	cli_check(atomicq_queue_submit(queue, script->cmdbuf, &submit, &job));
	ret = atomicq_job_wait(job, ATOMICQ_FOREVER, NULL);
	out = fopen("/dev/null", "w");
	if (!out || (ret && ret != -ERANGE))
		abort();
	script_print(script, job, false, out);
	fclose(out);
	atomicq_job_destroy(job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct atomicq_device_desc cpu = { .backend = ATOMICQ_BACKEND_CPU };
	static struct atomicq_device *device;
	static struct atomicq_queue *queue;
	struct text text = { .file = fmemopen((void *)data, size, "r"), .name = "fuzz" };
	struct script script;

	if (!device) {
		device = cli_open(&cpu, false);
		cli_check(atomicq_queue_create(device, &queue));
	}
	if (!script_read(&script, &text, device, MAX_MEMORY)) {
		/* With strides of 0, count= can ask minutes of work of a few bytes. */
		if (script.elements <= MAX_MEMORY)
			run(&script, queue);
	} else if (!*text.error) {
		abort();
	}
	script_free(&script);
	text_close(&text);
	return 0;
}
