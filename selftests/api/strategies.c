// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each tuned path, at the sizes and skews that it is chosen for. A job must both
 * give the right bits and name the strategy that it was meant to reach.
 */
#include <kselftest_harness.h>

#include "lib/gpu/strategy.h"
#include "lib/effort.h"
#include "lib/mix.h"
#include "lib/objects.h"
#include "lib/serial.h"

#define MAX_PAIRS 12
#define K(n) (((uint64_t)(n) << 10) + 3)
#define M(n) K((n) << 10)
#define OP(op, type)                                  \
	{                                             \
		ATOMICQ_OP_##op, ATOMICQ_##type, true \
	}
#define UNORDERED .mode = ATOMICQ_MODE_UNORDERED
#define EXACT .mode = ATOMICQ_MODE_EXACT
#define ANY_SKEW PATTERN_UNIFORM, PATTERN_LATE_HOT
#define ONLY(pattern) PATTERN_##pattern, PATTERN_##pattern

/* Scatters of one shape: each op and type, with each of a range of patterns. */
struct target {
	const char *strategy;
	enum pattern first, last;
	struct scatter_spec spec;
	struct {
		enum atomicq_op op;
		enum atomicq_type type;
		bool used;
	} pairs[MAX_PAIRS];
};

/* clang-format off */
static const struct target cpu_targets[] = {
	{ "plain", ANY_SKEW, { .count = 9, .rows = 5 }, { OP(ADD, U32), OP(ADD, F32) } },
	{ "flat", ANY_SKEW, { .count = K(8), .rows = 1000 },
	  { OP(ADD, I32), OP(ADD, F32), OP(ADD, F16), OP(ADD, BF16), OP(MAX, I8) } },
	{ "widened", ANY_SKEW, { .count = K(8), .rows = 500 },
	  { OP(ADD, F16), OP(ADD, BF16), OP(ADD, F32) } },
	{ "batched", ANY_SKEW, { .count = K(8), .rows = 500, .olds = true, .masked = true },
	  { OP(ADD, U64), OP(MUL, F64), OP(ADD, BF16) } },
	{ "batched", ANY_SKEW, { .count = 300, .row = 37, .rows = 50 },
	  { OP(ADD, U8), OP(ADD, F32), OP(SUB, F16) } },
	{ "linear", ONLY(IDENTITY), { .count = K(8) },
	  { OP(ADD, U16), OP(MUL, F32), OP(ADD, F16), OP(ADD, F64) } },
	{ "dense", ANY_SKEW, { EXACT, .count = K(8), .rows = 100 }, { OP(ADD, F64) } },
#ifdef __x86_64__
	{ "doubles", ANY_SKEW, { EXACT, .count = K(8), .rows = 100 },
	  { OP(ADD, F16), OP(ADD, BF16), OP(ADD, F32), OP(MAD, F32) } },
	{ "grouped", ANY_SKEW, { EXACT, .count = 300, .row = 37, .rows = 500 },
	  { OP(ADD, F16), OP(ADD, BF16), OP(ADD, F32), OP(MAD, F32) } },
#endif
};

static const struct target cpu_thread_targets[] = {
	{ "slices", ONLY(IDENTITY), { .count = K(1600), .olds = true }, { OP(ADD, F32) } },
	{ "slices", ONLY(ZIPF), { .count = M(1), .rows = 999, .olds = true }, { OP(LOAD, U32) } },
	{ "tables", ONLY(HALF_HOT), { .count = K(1600), .rows = 999 },
	  { OP(SUB, I32), OP(MIN, I16), OP(MAX, F32), OP(XOR, U8) } },
	{ "owners", ONLY(ZIPF), { .count = K(40), .row = 40, .rows = 999, .olds = true },
	  { OP(ADD, F32) } },
	{ "owners", ONLY(UNIFORM), { .count = M(1), .rows = K(2200) }, { OP(ADD, F64) } },
	{ "buckets", ONLY(SORTED), { .count = M(2), .rows = M(1) }, { OP(ADD, F16) } },
};

static const struct target cuda_atomic_targets[] = {
	{ "elementwise", ONLY(IDENTITY), { .count = M(1), .olds = true },
	  { OP(ADD, F16), OP(MAD24, I32), OP(CMPSWAP, B128) } },
	{ "elementwise", ANY_SKEW, { .count = K(100), .rows = K(9), .olds = true },
	  { OP(LOAD, U8) } },
	{ "tiles", ANY_SKEW, { UNORDERED, .count = K(300), .rows = K(3) },
	  { OP(ADD, F32), OP(SUB, F32), OP(SUB, I32), OP(MAX, I32), OP(MIN, U32) } },
	/* Most keys are alone in their tile, and many lose their hash to another. */
	{ "tiles", ANY_SKEW, { UNORDERED, .count = K(100), .rows = K(60), .values = VALUES_EXTREME },
	  { OP(MAX, F32), OP(MIN, F32), OP(MAXIMUM, F32), OP(MINIMUM, F32), OP(MAX, BF16),
	    OP(MINIMUM, F16), OP(MIN, I16) } },
	{ "tiles", ANY_SKEW, { UNORDERED, .count = K(2), .row = 47, .rows = 500, .bad = 50 },
	  { OP(ADD, F32), OP(MAXIMUM, BF16), OP(SUB, U32) } },
	{ "tiles", ANY_SKEW, { UNORDERED, .count = K(3), .row = 5, .rows = 999, .strided = true },
	  { OP(SUB, F32), OP(MIN, I32), OP(MAX, F16) } },
	{ "tiles", ONLY(ZIPF), { UNORDERED, .count = M(1), .rows = K(99), .constant = { true } },
	  { OP(ADD, I32), OP(MAX, F16) } },
	{ "combine", ANY_SKEW, { UNORDERED, .count = K(300), .rows = 256 },
	  { OP(ADD, U32), OP(SUB, I64), OP(ADD, F32), OP(ADD, F64), OP(MAX, I32), OP(MUL, F32),
	    OP(MUL, U8), OP(XOR, U64), OP(MUL, BF16), OP(MAD24, I32) } },
	{ "combine", ANY_SKEW, { UNORDERED, .count = K(500), .rows = K(300) },
	  { OP(ADD, U64), OP(ADD, F64), OP(MIN, I64), OP(MUL, F64) } },
	/* A mask keeps this and the next from `tiles`. */
	{ "combine", ANY_SKEW, { UNORDERED, .count = K(500), .rows = K(300), .masked = true },
	  { OP(ADD, U32), OP(SUB, F32) } },
	/* No instruction does quite these. With an odd size, the last 16-bit element has no word. */
	{ "combine", ANY_SKEW,
	  { UNORDERED, .count = K(100), .rows = K(60), .values = VALUES_EXTREME, .masked = true },
	  { OP(MAX, F32), OP(MIN, F32), OP(MAXIMUM, F32), OP(MINIMUM, F32), OP(ADD, F16),
	    OP(SUB, BF16), OP(MAX, BF16), OP(MINIMUM, F64) } },
	{ "combine", ANY_SKEW, { UNORDERED, .count = K(9), .row = 3, .rows = 999, .source = true },
	  { OP(ADD, F16), OP(MAD, BF16), OP(MINIMUM, F32), OP(MAD, I64) } },
	{ "combine", ONLY(ZIPF), { UNORDERED, .count = M(4), .rows = K(30) },
	  { OP(ADD, U32), OP(MUL, U32), OP(AND, U32), OP(XOR, U32), OP(MAX, U32), OP(ADD, F32),
	    OP(MUL, F32) } },
	{ "combine", ONLY(HALF_HOT), { UNORDERED, .count = M(4), .rows = K(30) },
	  { OP(ADD, U64), OP(MUL, U64), OP(AND, U64), OP(XOR, U64), OP(MAX, U64), OP(ADD, F64),
	    OP(MUL, F64) } },
	{ "combine", ONLY(UNIFORM), { UNORDERED, .count = M(4), .rows = 256 },
	  { OP(ADD, U32), OP(ADD, F32), OP(ADD, F64) } },
	{ "combine", ONLY(UNIFORM), { UNORDERED, .count = M(1), .rows = 3000 }, { OP(ADD, U64) } },
	{ "combine", ONLY(ZIPF), { UNORDERED, .count = M(10), .rows = M(1) },
	  { OP(ADD, U32), OP(ADD, F32) } },
	{ "combine", ONLY(LATE_HOT), { UNORDERED, .count = M(10), .rows = M(1) },
	  { OP(ADD, U32) } },
	/* Long enough for a block to start dropping the operands that would change nothing. */
	{ "combine", ONLY(UNIFORM), { UNORDERED, .count = M(6), .rows = K(200) },
	  { OP(MAX, I32), OP(MIN, U64), OP(AND, U32), OP(OR, U64) } },
	{ "shadow", ONLY(ZIPF), { UNORDERED, .count = M(8), .rows = K(200) },
	  { OP(MAX, F32), OP(MINIMUM, BF16), OP(MIN, F64) } },
	/* Short runs of ascending keys, which go past the small cache and the large one. */
	{ "combine", ONLY(SORTED), { UNORDERED, .count = M(3), .rows = M(1) },
	  { OP(ADD, BF16), OP(ADD, F32), OP(MAX, I32) } },
	{ "combine", ONLY(SORTED), { UNORDERED, .count = M(5), .rows = K(80) },
	  { OP(ADD, I32), OP(ADD, F32), OP(MIN, U32) } },
	{ "combine", ONLY(SORTED),
	  { UNORDERED, .count = M(5), .rows = K(500), .values = VALUES_EXTREME },
	  { OP(MAXIMUM, F32), OP(MIN, F32) } },
	{ "shadow", ONLY(SORTED), { UNORDERED, .count = M(5), .rows = K(80) },
	  { OP(ADD, BF16), OP(MAX, F16), OP(ADD, I8) } },
	{ "shadow", ANY_SKEW, { UNORDERED, .count = K(200), .rows = K(5) },
	  { OP(ADD, I8), OP(SUB, U16), OP(ADD, F16), OP(ADD, BF16), OP(MIN, F64),
	    OP(MAX, BF16), OP(MINIMUM, F16), OP(MIN, I8), OP(AND, U16) } },
	{ "fetch_add", ANY_SKEW, { UNORDERED, .count = K(150), .rows = K(9), .olds = true },
	  { OP(ADD, U32), OP(SUB, I64), OP(MAD24, U32) } },
	{ "exchange", ONLY(HALF_HOT), { UNORDERED, .count = K(256), .rows = K(2), .olds = true },
	  { OP(EXCHANGE, U32), OP(EXCHANGE, F64) } },
	{ "cmpswap", ONLY(HALF_HOT), { UNORDERED, .count = K(256), .rows = K(2), .olds = true },
	  { OP(CMPSWAP, U32), OP(CMPSWAP, U64) } },
	{ "direct", ONLY(UNIFORM), { UNORDERED, .count = K(256), .rows = K(99), .olds = true },
	  { OP(EXCHANGE, U32) } },
	{ "direct", ANY_SKEW, { UNORDERED, .count = K(50), .rows = K(2), .olds = true },
	  { OP(EXCHANGE, U32), OP(CMPSWAP, U64), OP(ADD_FTZ, F32), OP(MAX, I32), OP(XOR, U64) } },
};

static const struct target cuda_row_targets[] = {
	{ "rows", ANY_SKEW, { UNORDERED, .count = K(11), .row = 47, .rows = 500 },
	  { OP(ADD, F32), OP(SUB, I32), OP(MAX, F32), OP(MINIMUM, F32), OP(MIN, U32) } },
	{ "rows", ONLY(ZIPF),
	  { UNORDERED, .count = K(9), .row = 9, .rows = K(1), .source = true, .masked = true, .strided = true },
	  { OP(SUB, F32), OP(MAX, I32) } },
	/* Enough for wide pieces, of which the last is partly empty. */
	{ "rows", ONLY(HALF_HOT), { UNORDERED, .count = K(99), .row = 47, .rows = K(9) },
	  { OP(ADD, F32), OP(MAXIMUM, F32) } },
};

static const struct target cuda_sm90_targets[] = {
	{ "vectors", ANY_SKEW, { UNORDERED, .count = K(4), .row = 128, .rows = 500, .aligned = true },
	  { OP(ADD, F32), OP(SUB, F32), OP(ADD, F16), OP(ADD, BF16), OP(SUB, BF16) } },
	/* Enough for wide pieces, of which the last is partly empty. */
	{ "vectors", ONLY(ZIPF), { UNORDERED, .count = K(45), .row = 168, .rows = K(9), .aligned = true },
	  { OP(ADD, F32), OP(ADD, BF16) } },
	{ "vectors", ONLY(UNIFORM), { UNORDERED, .count = 14, .row = 40000, .rows = 3, .aligned = true },
	  { OP(ADD, F32) } },
	{ "rows", ANY_SKEW, { UNORDERED, .count = K(11), .row = 47, .rows = 500, .aligned = true },
	  { OP(ADD, F16), OP(SUB, BF16) } },
	{ "tiles", ANY_SKEW, { UNORDERED, .count = K(2), .row = 47, .rows = 500, .aligned = true },
	  { OP(ADD, F16), OP(SUB, BF16) } },
	/* With an odd size, the last element has no word. */
	{ "tiles", ANY_SKEW, { UNORDERED, .count = K(20), .rows = 999 },
	  { OP(ADD, BF16), OP(SUB, F16) } },
};

static const struct target cuda_sort_targets[] = {
	{ "scan", ANY_SKEW, { .count = K(300), .rows = K(9), .olds = true },
	  { OP(ADD, U32), OP(SUB, I8), OP(MUL, U64), OP(MAX, F32), OP(MINIMUM, BF16),
	    OP(MAD24, I32), OP(EXCHANGE, U16), OP(POPCOUNT, U64) } },
	{ "scan", ONLY(HALF_HOT), { .count = M(9), .rows = K(9), .olds = true }, { OP(ADD, I32) } },
	{ "fold", ANY_SKEW, { .count = K(300), .rows = K(30) },
	  { OP(ADD, F32), OP(ADD, BF16), OP(MUL, F64), OP(NAND, U8), OP(CMPSWAP, B128) } },
	{ "fold", ANY_SKEW, { .count = K(3), .row = 37, .rows = 200 },
	  { OP(ADD, F32), OP(ADD, BF16) } },
	{ "row_fold", ANY_SKEW, { .count = K(3), .row = 128, .rows = 200, .aligned = true },
	  { OP(ADD, F32), OP(SUB, F16), OP(ADD, BF16) } },
	{ "fold", ONLY(ZIPF), { .count = M(9), .rows = M(1), .olds = true }, { OP(ADD, F32) } },
	/* Runs of several tiles, for which each key gets a block. */
	{ "fold", ANY_SKEW, { .count = M(4), .rows = 256 }, { OP(ADD, BF16) } },
	{ "fold", ONLY(SORTED), { .count = M(17), .rows = 256 }, { OP(ADD, F32) } },
	{ "fold", ONLY(ZIPF), { .count = K(300), .rows = 30, .olds = true }, { OP(ADD, F64) } },
	{ "fold", ANY_SKEW, { .count = K(3), .row = 37, .rows = 3 }, { OP(ADD, F32) } },
	/* Keys that fill the sort's digits, so that a bad index has no bit to mark it. */
	{ "fold", ANY_SKEW, { .count = M(1), .rows = 256, .bad = 3 }, { OP(ADD, F32) } },
	{ "fold", ONLY(UNIFORM), { .count = M(1), .rows = 255, .bad = 100000 }, { OP(ADD, F16) } },
	{ "scan", ONLY(UNIFORM), { .count = M(2), .rows = 1 << 16, .bad = 50, .olds = true },
	  { OP(ADD, U32) } },
	{ "exact", ONLY(UNIFORM), { EXACT, .count = M(1), .rows = 256, .bad = 50 },
	  { OP(ADD, F64) } },
	{ "exact", ANY_SKEW, { EXACT, .count = K(300), .rows = K(30) }, { OP(ADD, F64) } },
	{ "exact", ONLY(ZIPF), { EXACT, .count = K(9), .row = 5, .rows = 99, .source = true },
	  { OP(MAD, F64) } },
	/* A block has one tile, and then several. Each with an odd and an even number of passes. */
	{ "ascending", ONLY(SORTED), { .count = K(300), .rows = K(30) }, { OP(ADD, F32) } },
	{ "ascending", ONLY(SORTED), { .count = K(300), .rows = K(99) }, { OP(ADD, F32) } },
	{ "ascending", ONLY(SORTED), { .count = M(3), .rows = K(30) }, { OP(ADD, F32) } },
	{ "ascending", ONLY(SORTED), { .count = M(3), .rows = K(99) }, { OP(ADD, F32) } },
	/* A sparse product on a graph that the caller has sorted. */
	{ "ascending", ONLY(SORTED),
	  { EXACT, .count = K(100), .row = 16, .rows = K(5), .source = true },
	  { OP(MAD, F32), OP(ADD, BF16) } },
};

static const struct target cuda_bucket_targets[] = {
	{ "dense", ANY_SKEW, { EXACT, .count = K(100), .rows = 256 },
	  { OP(ADD, F32), OP(ADD, BF16), OP(MAD, F16) } },
	{ "dense", ONLY(HALF_HOT), { UNORDERED, .count = K(100), .rows = 255 },
	  { OP(SUB, BF16), OP(MAD, F16) } },
	{ "dense", ONLY(ZIPF), { EXACT, .count = K(99), .row = 3, .rows = 400 }, { OP(ADD, F32) } },
	{ "hashed", ANY_SKEW, { EXACT, .count = K(100), .rows = K(30) },
	  { OP(ADD, F16), OP(MAD, BF16), OP(ADD, F32) } },
	{ "hashed", ONLY(ZIPF), { EXACT, .count = K(9), .row = 3, .rows = 999 }, { OP(ADD, F32) } },
	/* Extreme terms need so many words that the hash tables fill up. */
	{ "hashed", ONLY(UNIFORM), { EXACT, .count = M(2), .rows = M(9), .values = VALUES_EXTREME },
	  { OP(ADD, F32) } },
	{ "buckets", ANY_SKEW, { EXACT, .count = K(600), .rows = K(30) },
	  { OP(ADD, F32), OP(ADD, BF16) } },
	{ "buckets", ONLY(ZIPF), { EXACT, .count = K(300), .row = 3, .rows = K(9), .source = true },
	  { OP(MAD, F16) } },
	/* Likewise, so that a bucket's keys do not all fit at once. */
	{ "buckets", ONLY(UNIFORM), { EXACT, .count = M(2), .rows = M(2), .values = VALUES_EXTREME },
	  { OP(ADD, F32) } },
};

/* From here on, these are chosen for an unordered scatter too. */
static const struct target cuda_long_targets[] = {
	{ "buckets", ONLY(UNIFORM), { UNORDERED, .count = M(8), .rows = K(200) },
	  { OP(SUB, F32), OP(SUB, I32), OP(MIN, BF16), OP(MAXIMUM, F32) } },
	/* Padding does not keep a float sum from it. */
	{ "buckets", ONLY(PADDED), { UNORDERED, .count = M(8), .rows = K(200) },
	  { OP(ADD, F32), OP(SUB, BF16) } },
	/* One key more than 128 buckets hold on sm_90. */
	{ "buckets", ONLY(UNIFORM), { UNORDERED, .count = M(8), .rows = (7 << 20) + 1 }, { OP(ADD, I32) } },
	/* Too many keys for the words of exact sums. */
	{ "buckets", ONLY(UNIFORM), { UNORDERED, .count = M(8), .rows = M(6) },
	  { OP(SUB, F32), OP(ADD, BF16) } },
	{ "shadow", ONLY(HALF_HOT), { UNORDERED, .count = M(8), .rows = K(200) }, { OP(ADD, F16) } },
	{ "segments", ONLY(ZIPF), { UNORDERED, .count = K(180), .row = 47, .rows = 99 },
	  { OP(SUB, F32), OP(SUB, I32), OP(MAX, BF16) } },
	{ "segments", ONLY(HALF_HOT), { UNORDERED, .count = K(128), .row = 64, .rows = 99, .aligned = true },
	  { OP(MAD, U16), OP(MINIMUM, F32) } },
	/* Too many 16-bit floats for `rows`. */
	{ "segments", ONLY(UNIFORM), { UNORDERED, .count = K(360), .row = 47, .rows = 20000, .aligned = true },
	  { OP(ADD, BF16) } },
};

static const struct target cuda_segment_targets[] = {
	{ "segments", ANY_SKEW, { EXACT, .count = K(12), .row = 47, .rows = K(1) },
	  { OP(ADD, F32), OP(ADD, F16) } },
	{ "segments", ANY_SKEW,
	  { EXACT, .count = K(36), .row = 16, .rows = K(9), .source = true, .weighted = true, .aligned = true },
	  { OP(MAD, F32), OP(MAD, BF16) } },
	{ "segments", ONLY(ZIPF), { EXACT, .count = K(1), .row = 768, .rows = 99, .aligned = true },
	  { OP(ADD, BF16), OP(MAD, F32) } },
	{ "segments", ONLY(HALF_HOT), { EXACT, .count = K(99), .row = 6, .rows = K(9), .strided = true },
	  { OP(ADD, F32) } },
	{ "segments", ONLY(ZIPF), { EXACT, .count = M(4), .rows = M(20) }, { OP(ADD, F32) } },
};

/* Tables of twice the L2 cache, if that is 128 MiB at most. */
static const struct target cuda_partition_targets[] = {
	{ "partition", ONLY(UNIFORM), { UNORDERED, .count = M(3), .rows = M(64) },
	  { OP(ADD, U32), OP(SUB, F32), OP(MAXIMUM, F32), OP(MAD24, U32) } },
	{ "partition", ONLY(UNIFORM), { UNORDERED, .count = M(3), .rows = M(32) }, { OP(MAX, I64) } },
	{ "partition", ONLY(UNIFORM), { UNORDERED, .count = M(3), .rows = M(128) }, { OP(ADD, BF16) } },
	{ "combine", ONLY(HALF_HOT), { UNORDERED, .count = M(3), .rows = M(32) }, { OP(ADD, U64) } },
};

/* From M(2) on, a batch gets a program of its own. Each of those takes a while to compile. */
static const struct target opencl_targets[] = {
	{ "elementwise", ONLY(IDENTITY), { .count = K(20), .olds = true },
	  { OP(ADD, F16), OP(MAD24, I32), OP(CMPSWAP, B128) } },
	{ "combine", ANY_SKEW, { UNORDERED, .count = K(30), .rows = K(9) },
	  { OP(ADD, U32), OP(SUB, I64), OP(ADD, F32), OP(ADD, F64), OP(MAX, I32), OP(MUL, F32),
	    OP(MUL, U8), OP(XOR, U64), OP(MINIMUM, BF16), OP(MIN, F64), OP(AND, U16) } },
	{ "combine", ONLY(ZIPF), { UNORDERED, .count = K(1), .row = 37, .rows = 500 },
	  { OP(ADD, F32), OP(MAX, I8) } },
	{ "combine", ONLY(ZIPF), { UNORDERED, .count = M(2), .rows = M(1) }, { OP(ADD, F32) } },
	{ "fold", ANY_SKEW, { .count = K(30), .rows = K(70) },
	  { OP(ADD, F32), OP(ADD, BF16), OP(MUL, F64), OP(NAND, U8), OP(CMPSWAP, B128) } },
	{ "fold", ANY_SKEW, { .count = K(20), .rows = 16, .olds = true },
	  { OP(SUB, F32), OP(ADD, U64), OP(CMPSWAP, U16) } },
	{ "fold", ANY_SKEW, { .count = K(3), .row = 37, .rows = 3 }, { OP(ADD, F32) } },
	/* Keys that fill the sort's digit, so that a bad index needs another. */
	{ "fold", ANY_SKEW, { .count = K(30), .rows = 256, .bad = 3 }, { OP(ADD, F32) } },
	{ "fold", ONLY(ZIPF), { .count = M(2), .rows = M(1) }, { OP(ADD, F32) } },
	/* With an accumulator for each element, and then with too many elements for that. */
	{ "exact", ANY_SKEW, { EXACT, .count = K(60), .rows = 1500 },
	  { OP(ADD, F16), OP(ADD, BF16), OP(ADD, F32), OP(ADD, F64) } },
	{ "exact", ANY_SKEW, { EXACT, .count = K(2), .row = 9, .rows = 50 }, { OP(ADD, F32) } },
	{ "exact", ANY_SKEW, { EXACT, .count = K(9), .rows = K(30) },
	  { OP(ADD, F16), OP(ADD, F32), OP(ADD, F64) } },
	{ "exact", ONLY(ZIPF), { EXACT, .count = M(2), .rows = K(30) }, { OP(ADD, F32) } },
};

/* Small enough for a simulator that checks every access, but with several groups. */
static const struct target opencl_small_targets[] = {
	{ "elementwise", ONLY(IDENTITY), { .count = 300, .row = 2, .olds = true }, { OP(ADD, F16) } },
	{ "combine", ONLY(ZIPF), { UNORDERED, .count = K(4), .rows = K(9), .masked = true },
	  { OP(ADD, F32), OP(ADD, U64), OP(MAX, U8) } },
	{ "fold", ONLY(HALF_HOT), { .count = K(4), .rows = 200, .olds = true }, { OP(CMPSWAP, U64) } },
	{ "exact", ONLY(ZIPF), { EXACT, .count = K(2), .row = 2, .rows = 30 }, { OP(ADD, F64) } },
};

/* More than one batch. */
static const struct target opencl_large_targets[] = {
	{ "fold", ONLY(ZIPF), { .count = M(9), .rows = M(1), .olds = true }, { OP(ADD, F32) } },
	{ "elementwise", ONLY(UNIFORM), { .count = M(3), .rows = M(1), .olds = true },
	  { OP(LOAD, U8) } },
	{ "combine", ONLY(HALF_HOT), { UNORDERED, .count = M(4), .rows = K(30) },
	  { OP(MAX, I32), OP(ADD, U64), OP(ADD, BF16) } },
	{ "exact", ONLY(UNIFORM), { EXACT, .count = M(3), .rows = M(4) }, { OP(ADD, F64) } },
};
/* clang-format on */

static void expect_strategy(struct scenario *scenario, const char *strategy)
{
	if (!scenario_used(scenario, strategy))
		scenario_fault(scenario, "it was meant to reach %s", strategy);
}

static void reach(struct scenario *scenario, const char *strategy, struct scatter_spec spec)
{
	const bool order_shows = spec.mode == ATOMICQ_MODE_UNORDERED && spec.olds;

	scenario_clear(scenario);
	spec.place = PLACE_DEVICE;
	spec.index_type = spec.index_type ?: rng_below(&scenario->rng, 4);
	spec.source_type = spec.source_type ?: rng_below(&scenario->rng, 4);
	spec.aligned |= !rng_one_in(&scenario->rng, 4);
	if (rng_one_in(&scenario->rng, 4))
		spec.values = VALUES_EXTREME;
	/* These hand extreme values to another strategy. core/strategies tests that. */
	if (!strcmp(strategy, "widened") || !strcmp(strategy, "doubles"))
		spec.values = VALUES_MODERATE;
	/* With no index array, a bad index changes the shape. It also ends an ascent. */
	if (!spec.bad && spec.pattern != PATTERN_IDENTITY && strcmp(strategy, "ascending") != 0 &&
	    rng_one_in(&scenario->rng, 2))
		spec.bad = 10000;
	if (!order_shows)
		spec_make_deterministic(&spec, &scenario->rng);
	generate_scatter(scenario, &spec);
	if (order_shows)
		serial_check(scenario);
	else
		scenario_check(scenario);
#ifndef __x86_64__
	/* Only x86-64 has the CPU's tuned loops for floats. */
	if (scenario->rig->path == PATH_CPU && aq_type_is_float(spec.type) &&
	    spec.mode != ATOMICQ_MODE_EXACT)
		strategy = "plain";
#endif
	expect_strategy(scenario, strategy);
}

static unsigned int reach_all(const struct rig *rig, const struct target *targets, size_t count,
			      uint64_t capacity)
{
	const bool brief = test_env_number("ATOMICQ_TEST_BRIEF", 0);
	struct scenario *scenario = scenario_create(rig, capacity);

	for (const struct target *t = targets; t < targets + count; t++) {
		struct scatter_spec spec = t->spec;

		/* Those only repeat the kernels of a shorter one. */
		if (brief && (spec.count > M(8) || spec.count * spec.row > M(16)))
			continue;
		for (size_t n = 0; n < (brief ? 1 : MAX_PAIRS) && t->pairs[n].used; n++) {
			spec.op = t->pairs[n].op;
			spec.type = t->pairs[n].type;
			for (spec.pattern = brief ? t->last : t->first; spec.pattern <= t->last;
			     spec.pattern++)
				reach(scenario, t->strategy, spec);
		}
	}
	return scenario_finish(scenario);
}

#define REACH_ALL(targets, mib) reach_all(&self->rig, targets, ARRAY_SIZE(targets), (mib) << 20)

ON_ONE_PATH(cpu_strategies, cpu, PATH_CPU);

TEST_F_SLOW(cpu_strategies, on_one_thread)
{
	EXPECT_EQ(0, REACH_ALL(cpu_targets, 1));
}

TEST_F_SLOW(cpu_strategies, on_several)
{
	setenv("ATOMICQ_CPU_THREADS", "4", 1);
	rig_allow_fallback(&self->rig);
	EXPECT_EQ(0, REACH_ALL(cpu_thread_targets, 48));
}

/* The other tests' reference must be what it claims to be. */
TEST_F(cpu_strategies, can_be_turned_off)
{
	struct scenario *scenario;

	setenv("ATOMICQ_CPU_PLAIN", "1", 1);
	rig_allow_fallback(&self->rig);
	scenario = scenario_create(&self->rig, 1 << 20);
	reach(scenario, "plain",
	      (struct scatter_spec){ ATOMICQ_OP_ADD, ATOMICQ_U32, .count = K(8), .rows = 9 });
	EXPECT_EQ(0, scenario_finish(scenario));
}

ON_ONE_PATH(cuda_strategies, cuda, PATH_CUDA);

TEST_F_SLOW(cuda_strategies, atomics)
{
	EXPECT_EQ(0, REACH_ALL(cuda_atomic_targets, 160));
}

TEST_F_SLOW(cuda_strategies, rows)
{
	EXPECT_EQ(0, REACH_ALL(cuda_row_targets, 100));
}

/* Only the choice that it makes tells whether the plug-in runs code for sm_90. */
TEST_F_SLOW(cuda_strategies, sm90)
{
	struct scenario *scenario = scenario_create(&self->rig, 8 << 20);
	struct scatter_spec spec = cuda_sm90_targets->spec;
	bool offered;

	spec.op = ATOMICQ_OP_ADD;
	spec.type = ATOMICQ_F32;
	spec.place = PLACE_DEVICE;
	spec_make_deterministic(&spec, &scenario->rng);
	generate_scatter(scenario, &spec);
	scenario_check(scenario);
	offered = scenario_used(scenario, "vectors");
	ASSERT_EQ(0, scenario_finish(scenario));
	if (!offered)
		TEST_SKIP(return, "the strategy was not chosen; it needs a GPU and code for sm_90");
	EXPECT_EQ(0, REACH_ALL(cuda_sm90_targets, 160));
}

TEST_F_SLOW(cuda_strategies, sorts)
{
	EXPECT_EQ(0, REACH_ALL(cuda_sort_targets, 220));
}

TEST_F_SLOW(cuda_strategies, buckets)
{
	EXPECT_EQ(0, REACH_ALL(cuda_bucket_targets, 100));
}

TEST_F_SLOW(cuda_strategies, segments)
{
	EXPECT_EQ(0, REACH_ALL(cuda_segment_targets, 160));
}

TEST_F_SLOW(cuda_strategies, long_unordered)
{
	EXPECT_EQ(0, REACH_ALL(cuda_long_targets, 160));
}

TEST_F_SLOW(cuda_strategies, partitions)
{
	EXPECT_EQ(0, REACH_ALL(cuda_partition_targets, 330));
}

ON_ONE_PATH(opencl_strategies, opencl, PATH_OPENCL);

TEST_F_TIMEOUT(opencl_strategies, small, 900)
{
	EXPECT_EQ(0, REACH_ALL(opencl_small_targets, 2));
}

TEST_F_SLOW(opencl_strategies, each)
{
	EXPECT_EQ(0, REACH_ALL(opencl_targets, 48));
	if (effort_is_large(&self->rig)) {
		EXPECT_EQ(0, REACH_ALL(opencl_large_targets, 220));
	}
}

static void add_single_ops(struct scenario *scenario, enum place place, unsigned int count)
{
	struct region region = scenario_alloc(scenario, place, 1 << 16, 16);

	while (count--) {
		struct atomicq_atomic a = { .buffer = region.area->buffer };

		draw_op(&scenario->rng, &a.op, &a.type);
		a.offset = region.offset + (rng_below(&scenario->rng, region.size) &
					    -(uint64_t)aq_type_size(a.type));
		a.operand[0] = value_extreme(&scenario->rng, a.type);
		a.operand[1] = value_extreme(&scenario->rng, a.type);
		scenario_atomic(scenario, &a);
	}
}

TEST_F(cuda_strategies, whole_jobs)
{
	static const struct {
		const char *strategy;
		enum place place;
		unsigned int single_ops;
	} jobs[] = {
		{ "resident", PLACE_DEVICE, 3 },
		{ "chains", PLACE_DEVICE, 65536 },
		{ "staged", PLACE_WRAPPED, 5000 },
	};
	struct scenario *scenario = scenario_create(&self->rig, 1 << 20);

	for (size_t n = 0; n < ARRAY_SIZE(jobs); n++) {
		scenario_clear(scenario);
		add_single_ops(scenario, jobs[n].place, jobs[n].single_ops);
		scenario_check(scenario);
		expect_strategy(scenario, jobs[n].strategy);
	}
	EXPECT_EQ(0, scenario_finish(scenario));
}

static bool listed(const char *strategy, const struct target *targets, size_t count)
{
	while (count--) {
		if (!strcmp(targets[count].strategy, strategy))
			return true;
	}
	return false;
}

#define LISTED(strategy, targets) listed(strategy, targets, ARRAY_SIZE(targets))
#define EXPECT_LISTED(id, name)                                                                  \
	EXPECT_TRUE(LISTED(#name, cuda_atomic_targets) || LISTED(#name, cuda_sort_targets) ||    \
		    LISTED(#name, cuda_row_targets) || LISTED(#name, cuda_partition_targets) ||  \
		    LISTED(#name, cuda_bucket_targets) || LISTED(#name, cuda_segment_targets) || \
		    LISTED(#name, cuda_sm90_targets));

/* So that a machine with no GPU notices a new strategy that nothing here aims at. */
TEST_F(cpu_strategies, no_gpu_strategy_is_left_out){ AQ_SCATTER_STRATEGIES(EXPECT_LISTED) }

PATH_MAIN
