// SPDX-License-Identifier: MIT
/*
 * A first program: counts the letters of a sentence with one scatter.
 *
 *	cc first.c $(pkg-config --cflags --libs atomicq)
 */
#include <stdio.h>
#include <stdlib.h>

#include <atomicq.h>

static const char sentence[] = "the same bits on a gpu and on a cpu";

#define LENGTH (sizeof(sentence) - 1)
#define BINS 256

static void check(int ret)
{
	if (ret < 0) {
		fprintf(stderr, "first: %s\n", atomicq_last_error());
		exit(1);
	}
}

int main(void)
{
	uint32_t letters[LENGTH], counts[BINS], expected[BINS] = { 0 };
	struct atomicq_scatter scatter = {
		.op = ATOMICQ_OP_ADD,
		.type = ATOMICQ_U32,
		.count = LENGTH,
		.constant = { { 1 } },
	};
	struct atomicq_buffer *index, *bins;
	struct atomicq_device *device;
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_queue *queue;
	int wrong = 0;

	for (size_t i = 0; i < LENGTH; i++) {
		letters[i] = (unsigned char)sentence[i];
		expected[letters[i]]++;
	}

	/* A GPU if there is one, else the kernel module, else the CPU. */
	check(atomicq_device_open(NULL, &device));
	check(atomicq_buffer_create(device, ATOMICQ_MEMORY_DEVICE, sizeof(counts), &bins));
	check(atomicq_buffer_create(device, ATOMICQ_MEMORY_DEVICE, sizeof(letters), &index));
	check(atomicq_buffer_write(index, 0, letters, sizeof(letters)));

	/* For each i: bins[index[i]] += 1 */
	scatter.target.buffer = bins;
	scatter.index[0].buffer = index;
	check(atomicq_cmdbuf_create(device, &cmdbuf));
	check(atomicq_cmdbuf_scatter(cmdbuf, &scatter));

	check(atomicq_queue_create(device, &queue));
	check(atomicq_queue_run(queue, cmdbuf, NULL));
	check(atomicq_buffer_read(bins, 0, counts, sizeof(counts)));

	printf("\"%s\", counted on %s:\n", sentence, atomicq_device_name(device));
	for (int letter = 'a'; letter <= 'z'; letter++) {
		if (counts[letter])
			printf(" %c=%u", letter, counts[letter]);
		wrong |= counts[letter] != expected[letter];
	}
	printf("\n");

	atomicq_queue_destroy(queue);
	atomicq_cmdbuf_destroy(cmdbuf);
	atomicq_buffer_destroy(index);
	atomicq_buffer_destroy(bins);
	atomicq_device_close(device);
	return wrong;
}
