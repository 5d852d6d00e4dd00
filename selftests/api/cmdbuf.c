// SPDX-License-Identifier: GPL-2.0-only
/*
 * Recording commands. Each refusal starts from a command that is seen to be
 * accepted, changes one thing, and wants the exact errno, the command's number
 * and the cause; and that none of the job then runs.
 */
#include <kselftest_harness.h>

#include "lib/objects.h"

ON_EVERY_PATH(cmdbuf);

#define SIZE 4096

struct bench {
	const struct rig *rig;
	struct atomicq_buffer *buffer;
	struct atomicq_cmdbuf *cmdbuf;
};

static struct bench open_bench(const struct rig *rig)
{
	return (struct bench){ rig, new_buffer(rig->device, ATOMICQ_MEMORY_HOST, SIZE),
			       new_cmdbuf(rig->device) };
}

/* Two good commands, which would show if they ran. */
static struct atomicq_cmdbuf *restart(struct bench *bench)
{
	atomicq_cmdbuf_reset(bench->cmdbuf);
	MUST(atomicq_cmdbuf_fill(bench->cmdbuf, bench->buffer, 0, SIZE, ATOMICQ_U8, bits(1)));
	word_op(bench->cmdbuf, ATOMICQ_OP_ADD, bench->buffer, 0, 1);
	return bench->cmdbuf;
}

static bool refused_whole(struct bench *bench, int result, int error, const char *words)
{
	static const uint8_t zeros[SIZE];
	struct atomicq_job *job;

	return failed_with(result, error, words) && failed_with(result, error, "command 2: ") &&
	       failed_with(atomicq_cmdbuf_copy(bench->cmdbuf, bench->buffer, 0, bench->buffer, 8,
					       8),
			   error, words) &&
	       failed_with(atomicq_queue_submit(bench->rig->queue, bench->cmdbuf, NULL, &job),
			   error, words) &&
	       !job &&
	       failed_with(atomicq_queue_run(bench->rig->queue, bench->cmdbuf, NULL), error,
			   "command 2: ") &&
	       atomicq_cmdbuf_length(bench->cmdbuf) == 2 &&
	       !memcmp(mapping_of(bench->buffer), zeros, SIZE);
}

#define EXPECT_REFUSED(error, words, call) EXPECT_TRUE(refused_whole(&bench, call, error, words))

/* These need `bench`, and a `good` command, of which @change alters a copy called `c`. */
#define REFUSE(record, error, words, change)                               \
	do {                                                               \
		__auto_type c = good;                                      \
                                                                           \
		MUST(record(restart(&bench), &c));                         \
		change;                                                    \
		EXPECT_REFUSED(error, words, record(restart(&bench), &c)); \
	} while (0)
#define BAD_ATOMIC(words, ...) REFUSE(atomicq_cmdbuf_atomic, -EINVAL, words, (__VA_ARGS__))
#define BAD_SCATTER(words, ...) REFUSE(atomicq_cmdbuf_scatter, -EINVAL, words, (__VA_ARGS__))
#define HUGE_SCATTER(error, words, ...) REFUSE(atomicq_cmdbuf_scatter, error, words, (__VA_ARGS__))

TEST_F(cmdbuf, bad_atomics)
{
	struct bench bench = open_bench(&self->rig);
	struct atomicq_device *other = rig_open_device(&self->rig);
	struct atomicq_atomic good = { ATOMICQ_OP_ADD, ATOMICQ_U32, .buffer = bench.buffer,
				       .offset = SIZE - 4 };

	BAD_ATOMIC("unknown op", c.op = AQ_NR_OPS);
	BAD_ATOMIC("unknown op", c.op += 256);
	BAD_ATOMIC("unknown type", c.type = AQ_NR_TYPES);
	BAD_ATOMIC("fcmpswap is not defined on u32", c.op = ATOMICQ_OP_FCMPSWAP);
	BAD_ATOMIC("unknown scope", c.scope = ATOMICQ_SCOPE_WORK_GROUP + 1);
	BAD_ATOMIC("unknown scope", c.scope = 256);
	BAD_ATOMIC("unknown memory order", c.order = ATOMICQ_ORDER_SEQ_CST + 1);
	BAD_ATOMIC("unknown bounds", c.bounds = ATOMICQ_BOUNDS_DROP + 1);
	BAD_ATOMIC("buffer is missing", c.buffer = NULL);
	BAD_ATOMIC("another device", c.buffer = new_buffer(other, ATOMICQ_MEMORY_HOST, SIZE));
	BAD_ATOMIC("out of range", c.offset = SIZE);
	BAD_ATOMIC("out of range", c.offset = -4);
	BAD_ATOMIC("out of range", c.offset = 1ULL << 32);
	BAD_ATOMIC("misaligned", c.offset = SIZE + 2, c.bounds = ATOMICQ_BOUNDS_DROP);
	BAD_ATOMIC("only an image", c.coord[3] = 1);
	BAD_ATOMIC("reserved", c.reserved[3] = 1);

	good.op = ATOMICQ_OP_EXCHANGE;
	for_each_type(type) {
		good.type = type;
		good.offset = SIZE - aq_type_size(type);
		BAD_ATOMIC("out of range", c.offset += aq_type_size(type));
		if (aq_type_size(type) > 1)
			BAD_ATOMIC("misaligned", c.offset = aq_type_size(type) / 2);
	}
	atomicq_device_close(other);
}

TEST_F(cmdbuf, bad_images)
{
	struct bench bench = open_bench(&self->rig);
	struct atomicq_atomic good = {
		ATOMICQ_OP_ADD,
		ATOMICQ_U32,
		.buffer = bench.buffer,
		.offset = SIZE - 96,
		.image = { ATOMICQ_DIM_CUBE, { 2, 2, 6 } },
		.coord = { 1, 1, 5 },
	};

	BAD_ATOMIC("unknown dim", c.image.dim = ATOMICQ_DIM_2DARRAYMSAA + 1);
	BAD_ATOMIC("square faces", c.image.size[0] = 1, c.coord[0] = 0);
	BAD_ATOMIC("multiple of 6", c.image.size[2] = 7, c.offset = 0);
	BAD_ATOMIC("size 0", c.image.size[2] = 0);
	BAD_ATOMIC("more axes", c.image.size[3] = 1);
	BAD_ATOMIC("one too many", c.coord[3] = 1);
	BAD_ATOMIC("misaligned stride", c.image.stride[0] = 6, c.offset = 0);
	BAD_ATOMIC("overlap", c.image.stride[1] = 4);
	BAD_ATOMIC("overlap", c.image.stride[2] = 12);
	BAD_ATOMIC("overlap", c.image.stride[0] = ATOMICQ_ZERO);
	BAD_ATOMIC("past the end", c.offset += 4, c.coord[2] = 0);

	for_each_dim(dim) {
		const int axes = atomicq_dim_axes(dim);

		good = (struct atomicq_atomic){ ATOMICQ_OP_ADD, ATOMICQ_U8, .buffer = bench.buffer,
						.image = { dim } };
		for (int axis = 0; axis < axes; axis++)
			good.image.size[axis] = 6;
		for (int axis = 0; axis < axes; axis++) {
			BAD_ATOMIC("coordinate is out of range", c.coord[axis] = 6);
			BAD_ATOMIC("coordinate is out of range", c.coord[axis] = -1);
		}
	}
}

/* Each array is followed at once by the next, and the last by the buffer's end. */
static struct atomicq_scatter full_scatter(struct atomicq_buffer *buffer)
{
	return (struct atomicq_scatter){
		ATOMICQ_OP_ADD,
		ATOMICQ_F32,
		.count = 8,
		.row = 2,
		.rows = 4,
		.operand = { { buffer, SIZE - 200 } },
		.target = { buffer, SIZE - 136 },
		.index = { { buffer, SIZE - 104 } },
		.old = { buffer, SIZE - 72 },
		.mask = { buffer, SIZE - 8 },
	};
}

TEST_F(cmdbuf, bad_scatters)
{
	struct bench bench = open_bench(&self->rig);
	struct atomicq_scatter good = full_scatter(bench.buffer);

	BAD_SCATTER("and is not defined on f32", c.op = ATOMICQ_OP_AND);
	BAD_SCATTER("unknown mode", c.mode = ATOMICQ_MODE_EXACT + 1);
	BAD_SCATTER("unknown mode", c.mode = 256);
	BAD_SCATTER("bad index type", c.index_type[0] = ATOMICQ_INDEX_I16 + 1);
	/* An element's type is easily given in its place. */
	for (unsigned int type = ATOMICQ_U32; type < ATOMICQ_INDEX_U8; type++)
		BAD_SCATTER("bad index type", c.index_type[0] = type);
	BAD_SCATTER("reserved", c.reserved[7] = 1);
	BAD_SCATTER("row width is 0", c.row = ATOMICQ_ZERO);
	BAD_SCATTER("target is missing", c.target.buffer = NULL);
	BAD_SCATTER("index array is one too many", c.index[1] = c.index[0]);
	BAD_SCATTER("operand array is one too many", c.operand[1] = c.operand[0]);
	BAD_SCATTER("no step", c.index[0].step = 4);
	BAD_SCATTER("no step", c.mask.step = 1);

	BAD_SCATTER("target is misaligned", c.target.offset = 2);
	BAD_SCATTER("index array is misaligned", c.index[0].offset = 4,
		    c.index_type[0] = ATOMICQ_INDEX_I64);
	BAD_SCATTER("operand array is misaligned", c.operand[0].offset = 1);
	BAD_SCATTER("old-value array is misaligned", c.old.offset = 2);
	BAD_SCATTER("misaligned stride", c.target.offset = 0, c.target.stride = 10);
	BAD_SCATTER("misaligned stride", c.operand[0].step = 2);

	BAD_SCATTER("target runs past", c.target.offset = SIZE - 28);
	BAD_SCATTER("index array runs past", c.index[0].offset = SIZE - 28);
	BAD_SCATTER("operand array runs past", c.operand[0].offset = SIZE - 60);
	BAD_SCATTER("operand array runs past", c.operand[0].offset = -4);
	BAD_SCATTER("old-value array runs past", c.old.offset = SIZE - 60);
	BAD_SCATTER("mask runs past", c.mask.offset++);

	BAD_SCATTER("target overlaps", c.operand[0].offset += 4);
	BAD_SCATTER("target overlaps", c.index[0].offset -= 4);
	BAD_SCATTER("target overlaps", c.old.offset = c.target.offset - 32);
	BAD_SCATTER("old-value array overlaps", c.mask.offset--);
	BAD_SCATTER("old-value array overlaps", c.old = c.operand[0]);
	BAD_SCATTER("rows overlap", c.target.stride = 4);
	BAD_SCATTER("rows overlap", c.target.step = ATOMICQ_ZERO);
	BAD_SCATTER("rows overlap", c.old.stride = ATOMICQ_ZERO);

	HUGE_SCATTER(-EOVERFLOW, "overflows", c.count = 1ULL << 63);
	HUGE_SCATTER(-EOVERFLOW, "overflows", c.rows = 1ULL << 62);
	HUGE_SCATTER(-EOVERFLOW, "overflows", c.operand[0].stride = 1ULL << 62);
	HUGE_SCATTER(-E2BIG, "limit", c.count = 1U << 31);

	BAD_SCATTER("its rows are given", c.source_rows = 1);
	good.source = good.index[0];
	good.source_rows = 8;
	BAD_SCATTER("needs an array for the first operand", c.operand[0].buffer = NULL);
	BAD_SCATTER("source array has a bad index type", c.source_type = ATOMICQ_INDEX_I16 + 1);
	BAD_SCATTER("source array has a bad index type", c.source_type = (int)ATOMICQ_U32);
	BAD_SCATTER("source array runs past", c.source.offset = SIZE - 28);
	BAD_SCATTER("target overlaps", c.source_rows++);
	BAD_SCATTER("target overlaps", c.source_rows = 0);
	BAD_SCATTER("operand array runs past", c.source_rows = 26);
	HUGE_SCATTER(-E2BIG, "source_rows is past", c.source_rows = UINT64_MAX,
		     c.operand[0].stride = ATOMICQ_ZERO);
	BAD_SCATTER("reserved", c.reserved[6] = 1);
	BAD_SCATTER("reserved", c.unused[0] = 1);

	good = full_scatter(bench.buffer);
	good.mode = ATOMICQ_MODE_EXACT;
	good.old.buffer = NULL;
	BAD_SCATTER("float add only", c.op = ATOMICQ_OP_SUB);
	BAD_SCATTER("float add only", c.op = ATOMICQ_OP_ADD_FTZ);
	BAD_SCATTER("float add only", c.type = ATOMICQ_U32);
	BAD_SCATTER("no old values", c.old.buffer = bench.buffer);
	BAD_SCATTER("no system scope", c.scope = ATOMICQ_SCOPE_SYSTEM);

	good.row = good.rows = 0;
	good.image = (struct atomicq_image){ ATOMICQ_DIM_2D, { 4, 2 } };
	good.index[1] = good.index[0];
	BAD_SCATTER("an index array for each axis", c.index[1].buffer = NULL);
	BAD_SCATTER("image has no rows", c.row = 2);
	BAD_SCATTER("image has no rows", c.rows = 2);
	BAD_SCATTER("image has no rows", c.target.stride = 16);
	HUGE_SCATTER(-EOVERFLOW, "overflows", c.image.size[1] = 1ULL << 61);
}

TEST_F(cmdbuf, bad_copies_and_fills)
{
	struct bench bench = open_bench(&self->rig);
	struct atomicq_buffer *b = bench.buffer;

#define COPY(...) atomicq_cmdbuf_copy(restart(&bench), __VA_ARGS__)
#define FILL(...) atomicq_cmdbuf_fill(restart(&bench), __VA_ARGS__, bits(1))
	MUST(COPY(b, SIZE - 9, b, SIZE - 18, 9));
	MUST(COPY(b, SIZE, b, SIZE, 0));
	EXPECT_REFUSED(-EINVAL, "overlaps", COPY(b, SIZE - 9, b, SIZE - 17, 9));
	EXPECT_REFUSED(-EINVAL, "overlaps", COPY(b, 0, b, 8, 9));
	EXPECT_REFUSED(-EINVAL, "overlaps", COPY(b, 0, b, 0, 9));
	EXPECT_REFUSED(-EINVAL, "destination runs past", COPY(b, SIZE - 8, b, 0, 9));
	EXPECT_REFUSED(-EINVAL, "source runs past", COPY(b, 0, b, SIZE - 8, 9));
	EXPECT_REFUSED(-EINVAL, "source runs past", COPY(b, 0, b, -1, 9));
	EXPECT_REFUSED(-EINVAL, "destination is missing", COPY(NULL, 0, b, 0, 9));
	EXPECT_REFUSED(-EINVAL, "source is missing", COPY(b, 0, NULL, 0, 9));

	MUST(FILL(b, SIZE - 8, 8, ATOMICQ_U32));
	EXPECT_REFUSED(-EINVAL, "runs past", FILL(b, SIZE - 4, 8, ATOMICQ_U32));
	EXPECT_REFUSED(-EINVAL, "misaligned", FILL(b, 2, 8, ATOMICQ_U32));
	EXPECT_REFUSED(-EINVAL, "whole number", FILL(b, 0, 6, ATOMICQ_U32));
	EXPECT_REFUSED(-EINVAL, "unknown type", FILL(b, 0, 8, AQ_NR_TYPES));
	EXPECT_REFUSED(-EINVAL, "missing", FILL(NULL, 0, 8, ATOMICQ_U32));
}

TEST_F(cmdbuf, as_many_buffers_as_the_limit_says)
{
	struct atomicq_device *device = self->rig.device;
	const uint64_t limit = query(device, ATOMICQ_PARAM_MAX_SLOTS);
	struct atomicq_cmdbuf *cmdbuf = new_cmdbuf(device);
	struct atomicq_job *job;

	for (uint64_t n = 0; n < limit; n++)
		word_op(cmdbuf, ATOMICQ_OP_ADD, new_buffer(device, ATOMICQ_MEMORY_LOCAL, 8), 0, 1);
	job = new_job(self->rig.queue, cmdbuf, NULL);
	EXPECT_EQ(0, rig_wait(&self->rig, job, NULL));
	for (uint64_t n = 0; n < limit; n++) {
		ASSERT_EQ(0, old_word(job, n));
	}
	EXPECT_FAILS(-E2BIG, "limit",
		     atomicq_cmdbuf_fill(cmdbuf, new_buffer(device, ATOMICQ_MEMORY_LOCAL, 8), 0, 8,
					 ATOMICQ_U8, bits(0)));
}

TEST_F(cmdbuf, numbers_its_commands_and_its_atomics)
{
	struct bench bench = open_bench(&self->rig);
	struct atomicq_cmdbuf *cmdbuf = restart(&bench);
	struct atomicq_value old;
	struct atomicq_job *job;

	MUST(atomicq_cmdbuf_fill(cmdbuf, bench.buffer, 8, 8, ATOMICQ_U64, bits(9)));
	EXPECT_EQ(1, word_op(cmdbuf, ATOMICQ_OP_LOAD, bench.buffer, 8, 0));
	EXPECT_EQ(4, atomicq_cmdbuf_length(cmdbuf));
	job = new_job(self->rig.queue, cmdbuf, NULL);
	EXPECT_EQ(9, old_word(job, 1));
	EXPECT_EQ(0x0101010101010101, old_word(job, 0));
	EXPECT_FAILS(-EINVAL, "none numbered 2", atomicq_job_old(job, 2, &old));

	atomicq_cmdbuf_reset(cmdbuf);
	EXPECT_EQ(0, atomicq_cmdbuf_length(cmdbuf));
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
}

TEST_F(cmdbuf, bits_past_the_type_are_ignored)
{
	const struct atomicq_value wide = { 0xaabbccdd11223344, 0x55 };
	struct bench bench = open_bench(&self->rig);

	MUST(atomicq_cmdbuf_fill(bench.cmdbuf, bench.buffer, 0, 2, ATOMICQ_U8, wide));
	MUST(atomicq_cmdbuf_atomic(bench.cmdbuf,
				   &(struct atomicq_atomic){ ATOMICQ_OP_CMPSWAP, ATOMICQ_U8,
							     .buffer = bench.buffer,
							     .operand = { wide, bits(0x707) } }));
	MUST(atomicq_cmdbuf_scatter(
		bench.cmdbuf, &(struct atomicq_scatter){ ATOMICQ_OP_MAX, ATOMICQ_U16, .count = 1,
							 .target = { bench.buffer, 4 },
							 .constant = { wide, wide } }));
	EXPECT_EQ(0, rig_run(&self->rig, bench.cmdbuf, NULL));
	EXPECT_EQ(0x0000334400004407, read_word(bench.buffer, 0));
}

TEST_F(cmdbuf, changes_leave_submitted_jobs_alone)
{
	struct atomicq_device *device = self->rig.device;
	const uint64_t count = slow_enough(&self->rig);
	struct atomicq_buffer *buffer = new_buffer(device, ATOMICQ_MEMORY_DEVICE, 16);
	struct atomicq_cmdbuf *cmdbuf = one_word_op(device, ATOMICQ_OP_ADD, buffer, 1);

	new_job(self->rig.queue, slow_count(device, buffer, count), NULL);
	new_job(self->rig.queue, cmdbuf, NULL);
	word_op(cmdbuf, ATOMICQ_OP_MUL, buffer, 0, 3);
	new_job(self->rig.queue, cmdbuf, NULL);
	atomicq_cmdbuf_reset(cmdbuf);
	word_op(cmdbuf, ATOMICQ_OP_SUB, buffer, 0, 5);
	EXPECT_EQ(0, rig_run(&self->rig, cmdbuf, NULL));
	EXPECT_EQ((count + 2) * 3 - 5, read_word(buffer, 0));
}

PATH_MAIN
