// SPDX-License-Identifier: GPL-2.0-only
/* aq_job_check(): each refusal, from a packet that passes until one thing is changed. */
#include <kselftest_harness.h>

#include "core/job.h"
#include "selftests/common/packets.h"

#define SIZE 4096
#define HUGE (1ULL << 63)

enum {
	TARGET = 1,
	INDEX,
	OPERAND,
	OLD,
	MASK,
	SOURCE,
	NR_SLOTS = SOURCE
};

/* A fill that is always good, then the packet under test. */
static struct {
	struct atomicq_pkt_fill first;
	union {
		struct atomicq_pkt_header header;
		struct atomicq_pkt_atomic atomic;
		struct atomicq_pkt_image_atomic texel;
		struct atomicq_pkt_scatter scatter;
		struct atomicq_pkt_sourced_scatter sourced;
		struct atomicq_pkt_copy copy;
		struct atomicq_pkt_fill fill;
		u8 bytes[sizeof(struct atomicq_pkt_sourced_scatter) + 8];
	};
} p;

static struct aq_slot slots[NR_SLOTS];
static struct aq_job job;
static u64 max_work;
static size_t missing; /* bytes cut off the end */

static const struct atomicq_pkt_op add = { .op = ATOMICQ_OP_ADD, .type = ATOMICQ_F32 };
static const struct atomicq_pkt_image image = { ATOMICQ_DIM_2D, 0, { 6, 6 }, { 4, 24 } };

static void start(unsigned int kind, size_t size)
{
	for (u64 n = 0; n < NR_SLOTS; n++)
		slots[n] = (struct aq_slot){ .base = (n + 1) << 20,
					     .size = SIZE,
					     .memory = AQ_MEM_HOST };
	memset(&p, 0, sizeof(p));
	p.first = packet_fill(OLD, 1, 0);
	p.header = (struct atomicq_pkt_header){ kind, size };
	max_work = ~0ULL;
	missing = 0;
}

static void good_atomic(void)
{
	start(ATOMICQ_PKT_ATOMIC, sizeof(p.atomic));
	p.atomic.slot = TARGET;
	p.atomic.op = add;
}

static void good_texel(void)
{
	good_atomic();
	p.header = (struct atomicq_pkt_header){ ATOMICQ_PKT_IMAGE_ATOMIC, sizeof(p.texel) };
	p.texel.image = image;
}

/* Every array fills its buffer, but for the mask. */
static void good_scatter(void)
{
	start(ATOMICQ_PKT_SCATTER, sizeof(p.scatter));
	p.scatter.op = add;
	p.scatter.count = p.scatter.rows = SIZE / 8;
	p.scatter.row = 2;
	p.scatter.target = (struct atomicq_pkt_array){ TARGET, .stride = 8, .step = 4 };
	p.scatter.index[0] = (struct atomicq_pkt_array){ INDEX, ATOMICQ_INDEX_I64, .stride = 8 };
	p.scatter.operand[0] = (struct atomicq_pkt_array){ OPERAND, .stride = 8, .step = 4 };
	p.scatter.old = (struct atomicq_pkt_array){ OLD, .stride = 8, .step = 4 };
	p.scatter.mask = (struct atomicq_pkt_array){ MASK, .stride = 1 };
}

static void good_exact(void)
{
	good_scatter();
	p.scatter.op.mode = ATOMICQ_MODE_EXACT;
	p.scatter.old = (struct atomicq_pkt_array){ 0 };
}

/* The operand has fewer rows than there are indices, and still fills its buffer. */
static void good_sourced(void)
{
	good_scatter();
	p.header.size = sizeof(p.sourced);
	p.sourced.source = (struct atomicq_pkt_array){ SOURCE, ATOMICQ_INDEX_I16, .stride = 2 };
	p.sourced.source_rows = 3;
	slots[SOURCE - 1].size = 2 * p.scatter.count;
	slots[OPERAND - 1].size = 8 * p.sourced.source_rows;
}

static void good_image_scatter(void)
{
	good_scatter();
	p.scatter.row = 1;
	p.scatter.rows = p.scatter.target.stride = p.scatter.target.step = 0;
	p.scatter.image = image;
	p.scatter.index[1] = p.scatter.index[0];
}

static void good_copy(void)
{
	start(ATOMICQ_PKT_COPY, sizeof(p.copy));
	p.copy.dst_slot = p.copy.src_slot = TARGET;
	p.copy.dst_offset = p.copy.size = SIZE / 2;
}

static void good_fill(void)
{
	start(ATOMICQ_PKT_FILL, sizeof(p.fill));
	p.fill.slot = TARGET;
	p.fill.width = 4;
	p.fill.size = SIZE - 4;
}

/* Expects @error, on the second command, with @words in the message. */
static void expect(int line, int error, const char *words)
{
	struct aq_refusal refusal = { 0 };
	char message[200] = "passes";
	int got;

	job = (struct aq_job){ &p, sizeof(p.first) + p.header.size - missing, slots, NR_SLOTS };
	got = aq_job_check(&job, max_work, &refusal);
	if (got)
		(void)snprintf(message, sizeof(message), "%s %s", refusal.subject ?: "",
			       refusal.cause);
	if (got != error || (got && refusal.command != 1) || !strstr(message, words))
		test_fail_at(__FILE__, line, "%d, command %u: %s", got, refusal.command, message);
}

#define FAILS(kind, error, words, ...)          \
	do {                                    \
		good_##kind();                  \
		expect(__LINE__, 0, "passes");  \
		__VA_ARGS__;                    \
		expect(__LINE__, error, words); \
	} while (0)

#define REFUSED(kind, words, ...) FAILS(kind, -EINVAL, words, __VA_ARGS__)
#define PASSES(kind, ...) FAILS(kind, 0, "passes", __VA_ARGS__)

TEST(framing)
{
	REFUSED(atomic, "cut short", missing = 8);
	REFUSED(atomic, "cut short", missing = sizeof(p.atomic) - 2);
	REFUSED(atomic, "unknown kind", p.header.kind = 0);
	REFUSED(atomic, "unknown kind", p.header.kind = ATOMICQ_PKT_FILL + 1);
	REFUSED(atomic, "wrong size", p.header.size -= 8);
	REFUSED(atomic, "wrong size", p.header.size += 4);
	PASSES(scatter, p.header.size += 8);
	REFUSED(scatter, "does not know", p.header.size += 8, p.bytes[p.header.size - 1] = 1);
	PASSES(scatter, p.header.size = sizeof(p.sourced));
	PASSES(sourced, p.header.size += 8);
	REFUSED(sourced, "does not know", p.header.size += 8, p.bytes[p.header.size - 1] = 1);
	REFUSED(sourced, "does not know", p.header.size -= 8);
}

TEST(ops)
{
	REFUSED(atomic, "unknown op", p.atomic.op.op = ATOMICQ_OP_MAD + 1);
	REFUSED(atomic, "unknown type", p.atomic.op.type = ATOMICQ_B128 + 1);
	REFUSED(atomic, "not defined on", p.atomic.op.op = ATOMICQ_OP_XOR);
	REFUSED(atomic, "unknown scope", p.atomic.op.scope = ATOMICQ_SCOPE_WORK_GROUP + 1);
	REFUSED(atomic, "unknown memory order", p.atomic.op.order = ATOMICQ_ORDER_SEQ_CST + 1);
	REFUSED(atomic, "unknown bounds", p.atomic.op.bounds = ATOMICQ_BOUNDS_DROP + 1);
	REFUSED(atomic, "padding", p.atomic.op.pad[1] = 1);
	REFUSED(atomic, "only a scatter", p.atomic.op.mode = ATOMICQ_MODE_UNORDERED);
	REFUSED(scatter, "unknown mode", p.scatter.op.mode = ATOMICQ_MODE_EXACT + 1);
}

TEST(atomics)
{
	REFUSED(atomic, "missing", p.atomic.slot = 0);
	REFUSED(atomic, "slot", p.atomic.slot = NR_SLOTS + 1);
	REFUSED(atomic, "misaligned", p.atomic.offset = 2);
	REFUSED(atomic, "misaligned", slots[TARGET - 1].base += 2);
	PASSES(atomic, p.atomic.offset = SIZE - 4);
	REFUSED(atomic, "out of range", p.atomic.offset = SIZE);
	REFUSED(atomic, "out of range", p.atomic.offset = -4ULL);
	REFUSED(atomic, "out of range", slots[TARGET - 1].size = 3);
	REFUSED(atomic, "wider", p.atomic.operand[0].lo = 1ULL << 32);
	REFUSED(atomic, "wider", p.atomic.operand[0].hi = 1);
	REFUSED(atomic, "too many", p.atomic.operand[1].lo = 1);
}

TEST(images)
{
	REFUSED(texel, "unknown dim", p.texel.image.dim = ATOMICQ_DIM_NONE);
	REFUSED(texel, "unknown dim", p.texel.image.dim = ATOMICQ_DIM_2DARRAYMSAA + 1);
	REFUSED(texel, "padding", p.texel.image.pad = 1);
	REFUSED(texel, "more axes", p.texel.image.size[2] = 1);
	REFUSED(texel, "size 0", p.texel.image.size[1] = 0);
	REFUSED(texel, "misaligned", p.texel.image.stride[1] = 26);
	REFUSED(texel, "overlap", p.texel.image.stride[1] = 20);
	REFUSED(texel, "overlap", p.texel.image.stride[1] = 4);
	REFUSED(texel, "overlap", p.texel.image.stride[0] = 0);
	PASSES(texel, p.texel.image.stride[0] = 24, p.texel.image.stride[1] = 4);
	PASSES(texel, p.atomic.offset = SIZE - 144);
	REFUSED(texel, "past the end", p.atomic.offset = SIZE - 140);
	FAILS(texel, -EOVERFLOW, "overflows", p.texel.image.size[1] = HUGE);
	REFUSED(texel, "out of range", p.texel.coord[0] = 6);
	REFUSED(texel, "out of range", p.texel.coord[1] = -1ULL);
	PASSES(texel, p.texel.coord[0] = 6, p.atomic.op.bounds = ATOMICQ_BOUNDS_DROP);
	REFUSED(texel, "too many", p.texel.coord[2] = 1);

	REFUSED(image_scatter, "each axis", p.scatter.index[1].slot = 0);
	REFUSED(image_scatter, "too many", p.scatter.index[2] = p.scatter.index[0]);
	REFUSED(image_scatter, "no rows", p.scatter.row = 2);
	REFUSED(image_scatter, "no rows", p.scatter.rows = 1);
	REFUSED(image_scatter, "overlap", p.scatter.image.stride[1] = 20);
	REFUSED(image_scatter, "past the end", p.scatter.target.offset = SIZE - 140);
}

static void good_cube(void)
{
	good_texel();
	p.texel.image =
		(struct atomicq_pkt_image){ ATOMICQ_DIM_CUBE, 0, { 2, 2, 12 }, { 4, 8, 16 } };
}

TEST(cubes)
{
	REFUSED(cube, "square", p.texel.image.size[0] = 1);
	REFUSED(cube, "multiple of 6", p.texel.image.size[2] = 8);
}

TEST(scatters)
{
	REFUSED(scatter, "padding", p.scatter.pad = 1);
	REFUSED(scatter, "row width", p.scatter.row = 0);
	REFUSED(scatter, "target is missing", p.scatter.target.slot = 0);
	REFUSED(scatter, "mask names a slot", p.scatter.mask.slot = NR_SLOTS + 1);
	REFUSED(scatter, "mask has no buffer", p.scatter.mask.slot = 0);
	REFUSED(scatter, "bad index type", p.scatter.index[0].index_type = ATOMICQ_INDEX_I16 + 1);
	REFUSED(scatter, "bad index type", p.scatter.mask.index_type = 1);
	REFUSED(scatter, "no step", p.scatter.index[0].step = 8);
	REFUSED(scatter, "too many", p.scatter.index[1] = p.scatter.index[0]);
	REFUSED(scatter, "too many", p.scatter.operand[1] = p.scatter.operand[0]);
	REFUSED(scatter, "too many", p.scatter.constant[0].lo = 1);
	REFUSED(exact, "float add only", p.scatter.op.op = ATOMICQ_OP_MUL);
	REFUSED(exact, "float add only", p.scatter.op.type = ATOMICQ_U32);
	PASSES(exact, p.scatter.op.op = ATOMICQ_OP_MAD);
	REFUSED(exact, "float add only", p.scatter.op.op = ATOMICQ_OP_MAD,
		p.scatter.op.type = ATOMICQ_I32);
	REFUSED(exact, "no old values", p.scatter.old.slot = OLD);
	REFUSED(exact, "no system scope", p.scatter.op.scope = ATOMICQ_SCOPE_SYSTEM);
}

TEST(sources)
{
	const struct atomicq_pkt_array none = {};

	REFUSED(sourced, "source array names a slot", p.sourced.source.slot = NR_SLOTS + 1);
	REFUSED(sourced, "source array has no buffer", p.sourced.source.slot = 0);
	REFUSED(sourced, "its rows are given", p.sourced.source = none);
	REFUSED(sourced, "needs an array", p.scatter.operand[0] = none);
	REFUSED(sourced, "too many", p.scatter.op.op = ATOMICQ_OP_LOAD);
	REFUSED(sourced, "bad index type", p.sourced.source.index_type = ATOMICQ_INDEX_I16 + 1);
	REFUSED(sourced, "no step", p.sourced.source.step = 2);
	REFUSED(sourced, "misaligned stride", p.sourced.source.stride = 1);
	REFUSED(sourced, "source array is misaligned", slots[SOURCE - 1].base++);
	PASSES(sourced, slots[SOURCE - 1].base++, p.sourced.source.index_type = ATOMICQ_INDEX_U8);
	REFUSED(sourced, "source array runs past", slots[SOURCE - 1].size--);
	REFUSED(sourced, "operand array runs past", p.sourced.source_rows++);
	FAILS(sourced, -EOVERFLOW, "overflows", p.sourced.source_rows = HUGE - 1);
	PASSES(sourced, p.sourced.source_rows = HUGE - 1, p.scatter.operand[0].stride = 0);
	FAILS(sourced, -E2BIG, "source_rows is past", p.sourced.source_rows = HUGE,
	      p.scatter.operand[0].stride = 0);
	PASSES(sourced, p.sourced.source_rows = slots[OPERAND - 1].size = 0);
	REFUSED(sourced, "target overlaps", p.sourced.source.slot = TARGET);
	REFUSED(sourced, "target overlaps", p.scatter.operand[0].slot = TARGET);
	REFUSED(sourced, "old-value array overlaps", p.sourced.source.slot = OLD);
	PASSES(sourced, p.sourced.source.slot = INDEX);

	/* The second operand still has a row for each index. */
	REFUSED(sourced, "operand array runs past", p.scatter.op.op = ATOMICQ_OP_MAD,
		p.scatter.operand[1] = p.scatter.operand[0]);
	PASSES(sourced, p.scatter.count = 0);
	EXPECT_EQ(0, slots[OPERAND - 1].end);
}

TEST(ranges)
{
	REFUSED(scatter, "target runs past", p.scatter.rows++);
	REFUSED(scatter, "index array runs past", slots[INDEX - 1].size--);
	REFUSED(scatter, "operand array runs past", slots[OPERAND - 1].size--);
	REFUSED(scatter, "old-value array runs past", slots[OLD - 1].size--);
	REFUSED(scatter, "mask runs past", slots[MASK - 1].size = SIZE / 8 - 1);
	REFUSED(scatter, "runs past", p.scatter.operand[0].offset = -8ULL);
	REFUSED(scatter, "index array is misaligned", slots[INDEX - 1].base += 4);
	REFUSED(scatter, "misaligned stride", p.scatter.index[0].stride = 4);
	REFUSED(scatter, "misaligned stride", p.scatter.operand[0].step = 2);
	FAILS(scatter, -EOVERFLOW, "overflows", p.scatter.operand[0].stride = HUGE);
	FAILS(scatter, -EOVERFLOW, "overflows", p.scatter.rows = HUGE);
	FAILS(scatter, -EOVERFLOW, "overflows", p.scatter.count = HUGE);
	PASSES(scatter, p.scatter.count = 0);
	PASSES(scatter, p.scatter.rows = 0);
}

TEST(overlaps)
{
	REFUSED(scatter, "rows overlap", p.scatter.target.stride = 4);
	REFUSED(scatter, "rows overlap", p.scatter.target.step = 0);
	REFUSED(scatter, "rows overlap", p.scatter.old.stride = 0);
	PASSES(scatter, p.scatter.operand[0].stride = p.scatter.operand[0].step = 0);
	PASSES(scatter, p.scatter.operand[0].slot = INDEX);
	REFUSED(scatter, "target overlaps", p.scatter.index[0].slot = TARGET);
	REFUSED(scatter, "target overlaps", p.scatter.old.slot = TARGET);
	REFUSED(scatter, "old-value array overlaps", p.scatter.mask.slot = OLD);
	/* Two wraps of the same memory. */
	PASSES(scatter, slots[OPERAND - 1].base = slots[TARGET - 1].base + SIZE);
	REFUSED(scatter, "overlaps", slots[OPERAND - 1].base = slots[TARGET - 1].base + SIZE - 4);
	REFUSED(scatter, "overlaps", slots[OPERAND - 1].base = slots[TARGET - 1].base - SIZE + 4);
}

TEST(copies_and_fills)
{
	REFUSED(copy, "padding", p.copy.pad = 1);
	REFUSED(copy, "source is missing", p.copy.src_slot = 0);
	REFUSED(copy, "overlaps", p.copy.src_offset = 1);
	REFUSED(copy, "destination runs past", p.copy.dst_offset++);
	REFUSED(copy, "source runs past", p.copy.src_offset = -1ULL);

	REFUSED(fill, "padding", p.fill.pad = 1);
	REFUSED(fill, "width", p.fill.width = 0);
	REFUSED(fill, "width", p.fill.width = 12);
	REFUSED(fill, "width", p.fill.width = 32);
	REFUSED(fill, "whole number", p.fill.size -= 2);
	REFUSED(fill, "misaligned", p.fill.offset = 2);
	REFUSED(fill, "wider", p.fill.value.lo = 1ULL << 32);
	REFUSED(fill, "runs past", p.fill.offset = 8);
}

TEST(limits)
{
	PASSES(scatter, max_work = 1 + SIZE / 4);
	FAILS(scatter, -E2BIG, "limit", max_work = SIZE / 4);
	FAILS(copy, -E2BIG, "limit", max_work = SIZE / 2 / 16);
	FAILS(scatter, -E2BIG, "limit", p.scatter.count = 1U << 31);
	FAILS(scatter, -E2BIG, "limit", p.scatter.row = 1U << 31);
	PASSES(exact, p.scatter.count = ATOMICQ_MAX_ELEMENTS, p.scatter.index[0].stride = 0,
	       p.scatter.operand[0].stride = p.scatter.mask.stride = 0);
	EXPECT_EQ(1 + 2 * ATOMICQ_MAX_ELEMENTS, job.summary.work);
}

TEST(findings)
{
	PASSES(exact, p.scatter.mask.offset = 100, slots[MASK - 1].memory = AQ_MEM_ENGINE);
	EXPECT_EQ(2, job.summary.nr_commands);
	EXPECT_EQ(0, job.summary.nr_atomics);
	EXPECT_EQ(p.scatter.count, job.summary.exact_count);
	EXPECT_EQ(AQ_MEM_HOST | AQ_MEM_ENGINE, job.summary.memories);
	EXPECT_TRUE(slots[TARGET - 1].written);
	EXPECT_FALSE(slots[MASK - 1].written);
	EXPECT_EQ(100, slots[MASK - 1].start);
	EXPECT_EQ(100 + SIZE / 8, slots[MASK - 1].end);
	EXPECT_EQ(0, slots[OLD - 1].end);

	PASSES(atomic, p.atomic.op = (struct atomicq_pkt_op){ ATOMICQ_OP_LOAD, ATOMICQ_B128,
							      .scope = ATOMICQ_SCOPE_SYSTEM });
	EXPECT_EQ(1, job.summary.nr_atomics);
	EXPECT_EQ(AQ_MEM_HOST, job.summary.system_memories);
	EXPECT_TRUE(job.summary.system_b128);
	EXPECT_FALSE(slots[TARGET - 1].written);
}

TEST_HARNESS_MAIN
