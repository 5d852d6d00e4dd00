// SPDX-License-Identifier: GPL-2.0-only
/*
 * Buffers and offsets past 4 GiB. An offset cut to 32 bits lands near the start,
 * which must stay zero.
 */
#include <kselftest_harness.h>

#include "lib/effort.h"
#include "lib/objects.h"

ON_EVERY_PATH(huge);

#define FOUR_GIB (1ULL << 32)
#define WINDOW (1 << 16)
#define COUNT 20000

static uint64_t available_memory(void)
{
	FILE *file = fopen("/proc/meminfo", "re");
	uint64_t kib = 0;
	char line[128];

	REQUIRE(file);
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, "MemAvailable:", 13))
			kib = strtoull(line + 13, NULL, 10);
	}
	fclose(file);
	return kib << 10;
}

struct far {
	const struct rig *rig;
	struct atomicq_buffer *buffer;
	struct atomicq_cmdbuf *cmdbuf;
	uint8_t expected[WINDOW]; /* from 4 GiB on */
};

static void run_and_compare(struct far *far, const char *what)
{
	static const uint8_t zeros[WINDOW];
	static uint8_t seen[WINDOW];

	MUST(rig_run(far->rig, far->cmdbuf, NULL));
	MUST(atomicq_buffer_read(far->buffer, FOUR_GIB, seen, WINDOW));
	if (memcmp(seen, far->expected, WINDOW) != 0)
		TEST_FAIL("%s: the bytes past 4 GiB are wrong", what);
	MUST(atomicq_buffer_read(far->buffer, 0, seen, WINDOW));
	if (memcmp(seen, zeros, WINDOW) != 0)
		TEST_FAIL("%s: the start of the buffer was written", what);

	atomicq_cmdbuf_reset(far->cmdbuf);
	memset(far->expected, 0, WINDOW);
	MUST(atomicq_buffer_write(far->buffer, FOUR_GIB, zeros, WINDOW));
}

static void check_offsets(struct far *far)
{
	struct atomicq_buffer *buffer = far->buffer;

	MUST(atomicq_cmdbuf_fill(far->cmdbuf, buffer, FOUR_GIB - 4, 8, ATOMICQ_U8, bits(1)));
	MUST(atomicq_cmdbuf_copy(far->cmdbuf, buffer, FOUR_GIB + 8, buffer, FOUR_GIB, 2));
	word_op(far->cmdbuf, ATOMICQ_OP_ADD, buffer, FOUR_GIB + 16, 7);
	/* Adds 1 to element 1, then to element 0 three times; all its arrays are far. */
	MUST(atomicq_cmdbuf_scatter(
		far->cmdbuf,
		&(struct atomicq_scatter){
			ATOMICQ_OP_ADD, ATOMICQ_U8, .count = 4, .rows = 2,
			.target = { buffer, FOUR_GIB + 24 }, .index = { { buffer, FOUR_GIB + 32 } },
			.operand = { { buffer, FOUR_GIB } }, .mask = { buffer, FOUR_GIB },
			.old = { buffer, FOUR_GIB + 48 } }));
	write_word(buffer, FOUR_GIB + 32, 1);
	memcpy(far->expected, (uint64_t[]){ 0x01010101, 0x0101, 7, 0x0103, 1, 0, 0x02010000 }, 56);
	run_and_compare(far, "offsets");
}

/* The target is the whole buffer, and each of 64 rows past 4 GiB gets 1 added over and over. */
static void check_indices(struct far *far, struct atomicq_scatter s, uint64_t count)
{
	const unsigned int width = aq_type_size(s.type);
	const uint64_t row = s.row ? s.row : 1;
	struct atomicq_buffer *index = new_buffer(far->rig->device, ATOMICQ_MEMORY_HOST, count * 8);
	uint64_t *indices = mapping_of(index);

	for (uint64_t i = 0; i < count; i++) {
		const uint64_t times = i / 64 + 1;

		indices[i] = FOUR_GIB / (row * width) + i % 64;
		for (uint64_t j = 0; j < row; j++)
			value_store(far->expected + (i % 64 * row + j) * width,
				    number(s.type, (double)times), width);
	}
	s.op = ATOMICQ_OP_ADD;
	s.count = count;
	s.target.buffer = far->buffer;
	s.index[0] = (struct atomicq_array){ index, .stride = 8 };
	s.index_type[0] = width > 1 && s.mode ? ATOMICQ_INDEX_U32 : ATOMICQ_INDEX_I64;
	s.constant[0] = number(s.type, 1);
	MUST(atomicq_cmdbuf_scatter(far->cmdbuf, &s));
	run_and_compare(far, atomicq_name(ATOMICQ_NAMES_MODE, s.mode));
}

static void check_image(struct far *far)
{
	MUST(atomicq_cmdbuf_atomic(
		far->cmdbuf, &(struct atomicq_atomic){
				     ATOMICQ_OP_ADD, ATOMICQ_U8, .buffer = far->buffer,
				     .image = { ATOMICQ_DIM_2D, { WINDOW, FOUR_GIB / WINDOW + 1 } },
				     .coord = { 5, FOUR_GIB / WINDOW }, .operand = { bits(9) } }));
	far->expected[5] = 9;
	run_and_compare(far, "image");
}

TEST_F_SLOW(huge, past_4_gib)
{
	static const struct atomicq_scatter scatters[] = {
		{ .type = ATOMICQ_U8 },
		{ .type = ATOMICQ_U8, .mode = ATOMICQ_MODE_UNORDERED },
		{ .type = ATOMICQ_U32, .mode = ATOMICQ_MODE_UNORDERED },
		{ .type = ATOMICQ_U64, .mode = ATOMICQ_MODE_UNORDERED },
		{ .type = ATOMICQ_F32 },
		{ .type = ATOMICQ_F32, .mode = ATOMICQ_MODE_UNORDERED, .row = 32 },
		{ .type = ATOMICQ_F64, .mode = ATOMICQ_MODE_EXACT },
	};
	static struct far far;
	int error;

	/* The module pins all of a buffer. The other engines' memory comes as it is touched. */
	if (variant->path == PATH_KERNEL_CPU && available_memory() < FOUR_GIB + (1 << 30))
		TEST_SKIP(return, "it needs 5 GiB of free memory");
	error = atomicq_buffer_create(self->rig.device, ATOMICQ_MEMORY_DEVICE, FOUR_GIB + WINDOW,
				      &far.buffer);
	if (error == -ENOMEM || error == -ENOSPC)
		TEST_SKIP(return, "no room for a buffer of 4 GiB: %s", atomicq_last_error());
	MUST(error);
	far.rig = &self->rig;
	far.cmdbuf = new_cmdbuf(self->rig.device);

	EXPECT_EQ(FOUR_GIB + WINDOW, atomicq_buffer_size(far.buffer));
	check_offsets(&far);
	check_image(&far);
	for (size_t n = 0; n < ARRAY_SIZE(scatters); n++) {
		check_indices(&far, scatters[n], 3);
		check_indices(&far, scatters[n], effort_is_cheap() ? COUNT : COUNT / 20);
	}
	atomicq_buffer_destroy(far.buffer);
}

PATH_MAIN
