// SPDX-License-Identifier: GPL-2.0-only
/*
 * Exact sums where a fast path has to prove its own rounding. A scatter is put together
 * from a stock of hard sums, so that MPFR vouches for each of millions of elements.
 */
#include <kselftest_harness.h>

#include <inttypes.h>

#include "lib/effort.h"
#include "lib/hard_sum.h"
#include "lib/objects.h"

ON_EVERY_PATH(rounding);

/* A row's sums have one of these many lengths. The last is that of the hot row. */
#define NR_LENGTHS 7
#define HOT (NR_LENGTHS - 1)
#define MAX_STOCK 61

struct shape {
	uint64_t rows, row, count; /* @count is a least one */
};

/* Sums of one length. */
struct stock {
	uint64_t length, size;
	uint64_t first[MAX_STOCK], result[MAX_STOCK];
	uint64_t *terms;
};

enum order {
	ORDER_SHUFFLED,
	ORDER_ASCENDING,
	ORDER_RUNS, /* each row's indices together, but the rows descending */
	NR_ORDERS
};

/* Memory is kept from one scatter to the next, since getting it takes longer than using it. */
struct array {
	struct atomicq_buffer *buffer;
	uint8_t *bytes;
	uint64_t size;
};

struct trial {
	const struct rig *rig;
	struct rng rng;
	struct shape shape;
	enum atomicq_type type;
	enum range range;
	enum order order;
	bool hot;
	bool tame; /* no element is -0 or an unnamed NaN: one of those ends the quickest ways */
	bool only_tame;
	bool product; /* as mad with a source, and weights of 1 and -1 */
	unsigned int width, index_width;
	uint64_t named, count; /* rows that some index names, and indices */
	uint64_t factor, mask; /* of the shuffle */
	struct stock stock[NR_LENGTHS];
	struct array target, index, v, w, source;
	uint8_t *expected;
	const char *strategy; /* if set, the job must use it... */
	bool unproven; /* ...and fail to prove some rounding */
};

static void *allocate(uint64_t size)
{
	void *memory = malloc(size);

	REQUIRE(memory);
	return memory;
}

static void array_open(struct trial *t, struct array *array, uint64_t size)
{
	array->bytes = allocate(size);
	MUST(atomicq_buffer_create(t->rig->device, ATOMICQ_MEMORY_DEVICE, size, &array->buffer));
}

static void array_close(struct array *array)
{
	atomicq_buffer_destroy(array->buffer);
	free(array->bytes);
}

static struct atomicq_array upload(const struct array *array, uint64_t size)
{
	MUST(atomicq_buffer_write(array->buffer, 0, array->bytes, size));
	return (struct atomicq_array){ array->buffer };
}

static void put(uint8_t *array, uint64_t n, uint64_t value, unsigned int width)
{
	value_store(array + n * width, bits(value), width);
}

static void fill_stock(const struct trial *t, struct stock *stock, const struct sum_maker *maker,
		       uint64_t length)
{
	const uint64_t minus_zero = float_format(t->type)->sign;

	stock->length = length;
	stock->size = aq_min((1 << 17) / length + 1, effort_is_cheap() ? MAX_STOCK : 7);
	stock->terms = allocate(stock->size * length * sizeof(uint64_t));
	for (uint64_t n = 0; n < stock->size; n++) {
		stock->result[n] =
			make_hard_sum(maker, &stock->first[n], stock->terms + n * length, length);
		if (t->tame && stock->first[n] == minus_zero) {
			stock->first[n] = 0;
			stock->result[n] = stock->result[n] == minus_zero ? 0 : stock->result[n];
		}
	}
}

static const struct stock *stock_of(const struct trial *t, uint64_t n)
{
	return &t->stock[t->hot && n == t->named / 3 ? HOT : n % HOT];
}

/* The hot row gets half of the indices. The others' lengths come in pairs about their mean. */
static void plan(struct trial *t)
{
	const uint64_t rows = t->shape.rows, cold = t->shape.count / (1 + t->hot);
	struct sum_maker maker;
	uint64_t mean;

	t->named = aq_min(rows - rows / 8, cold / rng_between(&t->rng, 2, 9));
	mean = (cold + t->named - 1) / t->named;
	sum_maker_init(&maker, &t->rng, t->type, t->range);
	for (unsigned int n = 0; n < HOT; n += 2) {
		const uint64_t spread = t->named < 4 * HOT ? 0 : rng_below(&t->rng, mean);

		if (n < t->named)
			fill_stock(t, &t->stock[n], &maker, mean + spread);
		if (n + 1 < t->named)
			fill_stock(t, &t->stock[n + 1], &maker, mean - spread);
	}
	if (t->hot)
		fill_stock(t, &t->stock[HOT], &maker, cold + mean);

	t->count = 0;
	for (uint64_t n = 0; n < t->named; n++)
		t->count += stock_of(t, n)->length;
	REQUIRE(t->count <= 2 * t->shape.count);
	t->mask = ~0ULL >> aq_leading_zeros(t->count);
	t->factor = rng_next(&t->rng) | 1;
}

/* Where the term goes that would be at @n if the indices were ascending. */
static uint64_t position_of(const struct trial *t, uint64_t n)
{
	if (t->order != ORDER_SHUFFLED)
		return t->order == ORDER_RUNS ? t->count - 1 - n : n;
	/* Each step is one to one below the mask, so walking on comes back into range. */
	do {
		n = (n * t->factor + 1) & t->mask;
		n ^= n >> 7;
	} while (n >= t->count);
	return n;
}

/* What no index names keeps its bits, though an add of -0 would change most of these. */
static void fill_unnamed(struct trial *t, uint64_t bytes)
{
	const struct float_format *f = float_format(t->type);
	const uint64_t values[] = { 1, 0, f->sign, f->infinity | 1, ~0ULL, f->nan - 2, f->infinity };
	const uint64_t kinds = t->tame ? 2 : rng_one_in(&t->rng, 2) ? 3 : ARRAY_SIZE(values);
	uint64_t done = 0;

	for (; done < bytes && done < kinds * t->width; done += t->width)
		put(t->target.bytes + done, 0, values[done / t->width], t->width);
	for (; done < bytes; done *= 2)
		memcpy(t->target.bytes + done, t->target.bytes, aq_min(done, bytes - done));
	memcpy(t->expected, t->target.bytes, bytes);
}

/* The columns of row @key take the stock's sums in turn. Its terms are those from @start on. */
static void write_row(struct trial *t, const struct stock *stock, uint64_t key, uint64_t start)
{
	const uint64_t row = t->shape.row, sign = float_format(t->type)->sign;
	const uint64_t first_sum = rng_below(&t->rng, stock->size), one = number(t->type, 1).lo;
	const unsigned int width = t->width;

	for (uint64_t j = 0, sum = first_sum; j < row; j++, sum = (sum + 1) % stock->size) {
		put(t->target.bytes, key * row + j, stock->first[sum], width);
		put(t->expected, key * row + j, stock->result[sum], width);
	}
	for (uint64_t n = 0; n < stock->length; n++) {
		const uint64_t i = position_of(t, start + n), flip = t->product && i % 3 ? sign : 0;
		uint8_t *v = t->v.bytes + (t->product ? start + n : i) * row * width;
		uint64_t done = aq_min(row, stock->size);

		put(t->index.bytes, i, key, t->index_width);
		if (t->product) {
			put(t->source.bytes, i, start + n, t->index_width);
			put(t->w.bytes, i, one | flip, width);
		}
		for (uint64_t j = 0, sum = first_sum; j < done; j++) {
			put(v, j, stock->terms[sum * stock->length + n] ^ flip, width);
			sum = sum + 1 < stock->size ? sum + 1 : 0;
		}
		for (; done < row; done *= 2)
			memcpy(v + done * width, v, aq_min(done, row - done) * width);
	}
}

static struct atomicq_scatter write_scatter(struct trial *t)
{
	const uint64_t rows = t->shape.rows, row_bytes = t->shape.row * t->width;
	struct atomicq_scatter s = {
		t->product ? ATOMICQ_OP_MAD : ATOMICQ_OP_ADD,
		t->type,
		ATOMICQ_MODE_EXACT,
		.count = t->count,
		.row = t->shape.row,
		.rows = rows,
		.index_type = { t->index_width == 8 ? ATOMICQ_INDEX_I64 : ATOMICQ_INDEX_U32 },
	};

	fill_unnamed(t, rows * row_bytes);
	for (uint64_t n = 0, start = 0; n < t->named; start += stock_of(t, n++)->length)
		write_row(t, stock_of(t, n), t->named > 1 ? n * (rows - 1) / (t->named - 1) : 0,
			  start);

	s.target = upload(&t->target, rows * row_bytes);
	s.index[0] = upload(&t->index, t->count * t->index_width);
	s.operand[0] = upload(&t->v, t->count * row_bytes);
	if (t->product) {
		s.operand[1] = upload(&t->w, t->count * t->width);
		s.operand[1].stride = t->width;
		s.operand[1].step = ATOMICQ_ZERO;
		s.source = upload(&t->source, t->count * t->index_width);
		s.source_type = s.index_type[0];
		s.source_rows = t->count;
	}
	return s;
}

static void report(const struct trial *t, struct atomicq_job *job)
{
	static const char *const ranges[] = { "narrow", "window",  "whole", "top",
					      "bottom", "special", "coarse" };
	static const char *const orders[] = { "shuffled", "ascending", "in runs" };
	const uint64_t width = t->width;
	uint64_t first = 0, wrong = 0;

	for (uint64_t n = t->shape.rows * t->shape.row; n--;) {
		if (memcmp(t->target.bytes + n * width, t->expected + n * width, width) != 0) {
			first = n;
			wrong++;
		}
	}
	test_log("MISMATCH %s.%s by %s: %" PRIu64 " indices of %u bytes, %s%s, into %" PRIu64
		 " rows of %" PRIu64 ", range %s",
		 t->product ? "mad" : "add", atomicq_name(ATOMICQ_NAMES_TYPE, t->type),
		 atomicq_job_strategy(job, 0) ?: "the module", t->count, t->index_width,
		 orders[t->order], t->hot ? ", one hot" : "", t->shape.rows, t->shape.row,
		 ranges[t->range]);
	test_log("  %" PRIu64 " are wrong; element %" PRIu64 " is %#" PRIx64 ", not %#" PRIx64,
		 wrong, first, value_load(t->target.bytes + first * width, width).lo,
		 value_load(t->expected + first * width, width).lo);
}

static bool used(struct atomicq_job *job, const char *strategy)
{
	const char *name;

	for (unsigned int n = 0; (name = atomicq_job_strategy(job, n)); n++) {
		if (!strcmp(name, strategy))
			return true;
	}
	test_log("the job did not use %s", strategy);
	return false;
}

static bool passes(struct trial *t)
{
	const uint64_t bytes = t->shape.rows * t->shape.row * t->width;
	struct atomicq_cmdbuf *cmdbuf;
	struct atomicq_scatter scatter;
	struct atomicq_job *job;
	bool right;

	plan(t);
	scatter = write_scatter(t);
	MUST(atomicq_cmdbuf_create(t->rig->device, &cmdbuf));
	MUST(atomicq_cmdbuf_scatter(cmdbuf, &scatter));
	MUST(atomicq_queue_submit(t->rig->queue, cmdbuf, NULL, &job));
	MUST(rig_wait(t->rig, job, NULL));
	MUST(atomicq_buffer_read(t->target.buffer, 0, t->target.bytes, bytes));
	right = !memcmp(t->target.bytes, t->expected, bytes);
	if (!right)
		report(t, job);
	if (t->strategy)
		right &= used(job, t->strategy);
	if (t->unproven)
		right &= used(job, "unproven");

	atomicq_job_destroy(job);
	atomicq_cmdbuf_destroy(cmdbuf);
	for (unsigned int n = 0; n < NR_LENGTHS; n++) {
		free(t->stock[n].terms);
		t->stock[n].terms = NULL;
	}
	return right;
}

/* Goes through the types and the ranges in turn, from @turn on, and draws all else. */
static unsigned int try_shape(struct trial *t, unsigned int nr_types, unsigned int turn,
			      unsigned int trials)
{
	const uint64_t most = 2 * t->shape.count, width = aq_type_size(ATOMICQ_F16 + nr_types - 1);
	unsigned int failures = 0;

	t->expected = allocate(t->shape.rows * t->shape.row * width);
	array_open(t, &t->target, t->shape.rows * t->shape.row * width);
	array_open(t, &t->v, most * t->shape.row * width);
	array_open(t, &t->w, most * width);
	array_open(t, &t->index, most * 8);
	array_open(t, &t->source, most * 8);
	for (; trials--; turn++) {
		t->type = ATOMICQ_F16 + turn % nr_types;
		t->range = turn / nr_types % NR_RANGES;
		t->order = rng_one_in(&t->rng, 3) ? ORDER_SHUFFLED : rng_below(&t->rng, NR_ORDERS);
		t->hot = t->shape.rows > 1 && rng_one_in(&t->rng, 3);
		t->tame = t->only_tame || rng_one_in(&t->rng, 2);
		t->product = rng_one_in(&t->rng, 4);
		t->width = aq_type_size(t->type);
		t->index_width = rng_one_in(&t->rng, 2) ? 8 : 4;
		failures += !passes(t);
	}
	array_close(&t->source);
	array_close(&t->index);
	array_close(&t->w);
	array_close(&t->v);
	array_close(&t->target);
	free(t->expected);
	return failures;
}

/* Each shape gets as many trials as fit in @elements, but one for each type at least. */
static unsigned int try_shapes(const struct rig *rig, const struct shape *shapes, size_t count,
			       unsigned int nr_types, uint64_t elements)
{
	struct trial t = { .rig = rig, .rng = { test_seed() } };
	unsigned int failures = 0, turn = 0;

	for (size_t n = 0; n < count; n++) {
		/* An index costs the host more than an element does, and an unnamed one less. */
		const uint64_t cost =
			shapes[n].count * (shapes[n].row + 15) + shapes[n].rows * shapes[n].row / 2;
		const uint64_t fit = aq_min(elements / cost, 2 * NR_RANGES * nr_types);
		const unsigned int trials = effort(fit > nr_types ? fit : nr_types);

		t.shape = shapes[n];
		failures += try_shape(&t, nr_types, turn, trials);
		turn += trials;
	}
	return failures;
}

#define TRY_SHAPES(shapes, nr_types, elements) \
	try_shapes(&self->rig, shapes, ARRAY_SIZE(shapes), nr_types, elements)

TEST_F_SLOW(rounding, single_elements)
{
	static const struct shape shapes[] = {
		{ 1, 1, 40 },	  { 1, 1, 9000 },     { 7, 1, 300 },	   { 300, 1, 9000 },
		{ 900, 1, 2000 }, { 5000, 1, 20000 }, { 100000, 1, 3000 },
	};

	EXPECT_EQ(0, TRY_SHAPES(shapes, 4, 1 << 23));
}

TEST_F_SLOW(rounding, rows)
{
	static const struct shape shapes[] = {
		{ 2, 8, 3000 },	   { 500, 3, 3000 }, { 40, 16, 2000 }, { 100, 47, 600 },
		{ 2000, 64, 300 }, { 20, 768, 60 },  { 3, 5003, 20 },
	};

	EXPECT_EQ(0, TRY_SHAPES(shapes, 4, 1 << 22));
}

ON_ONE_PATH(gpu_rounding, cuda, PATH_CUDA);

TEST_F_SLOW(gpu_rounding, single_elements)
{
	static const struct shape shapes[] = {
		{ 1, 1, 1 << 16 },	 { 1, 1, 1 << 22 },	  { 3, 1, 1 << 20 },
		{ 256, 1, 1 << 16 },	 { 256, 1, 1 << 22 },	  { 1000, 1, 1 << 19 },
		{ 4000, 1, 1 << 20 },	 { 20000, 1, 1 << 16 },	  { 20000, 1, 1 << 21 },
		{ 1 << 20, 1, 1 << 18 }, { 1 << 20, 1, 1 << 22 }, { 1 << 26, 1, 1 << 16 },
		{ 1 << 26, 1, 1 << 22 },
	};

	EXPECT_EQ(0, TRY_SHAPES(shapes, 3, 1 << 28));
}

TEST_F_SLOW(gpu_rounding, rows)
{
	static const struct shape shapes[] = {
		{ 100, 3, 1 << 18 },	{ 1 << 20, 3, 1 << 20 },  { 1, 16, 1 << 17 },
		{ 20000, 16, 1 << 18 }, { 1 << 20, 16, 1 << 16 }, { 4000, 47, 1 << 17 },
		{ 30, 64, 1 << 16 },	{ 20000, 64, 1 << 17 },	  { 4000, 768, 1 << 16 },
	};

	EXPECT_EQ(0, TRY_SHAPES(shapes, 3, 1 << 27));
}

/* Where it can, `buckets` scales its terms to two words, and keeps no flags. */
TEST_F_SLOW(gpu_rounding, quick_ways)
{
	static const enum range ranges[] = { RANGE_COARSE, RANGE_NARROW, RANGE_WINDOW };
	const unsigned int nr_types = ATOMICQ_F32 - ATOMICQ_F16 + 1;
	struct trial t = { .rig = &self->rig,
			   .rng = { test_seed() },
			   .shape = { 20000, 1, 1 << 19 },
			   .only_tame = true,
			   .strategy = "buckets" };

	for (size_t n = 0; n < 4 * ARRAY_SIZE(ranges); n++)
		EXPECT_EQ(0, try_shape(&t, nr_types, ranges[n % ARRAY_SIZE(ranges)] * nr_types,
				       nr_types));
}

/* Near-ties over the whole range of f32 are more than an interval in f64 can settle. */
TEST_F_SLOW(gpu_rounding, slow_ways)
{
	static const struct {
		const char *strategy;
		struct shape shape;
	} ways[] = {
		{ "dense", { 256, 1, 1 << 16 } },
		{ "hashed", { 1 << 20, 1, 1 << 16 } },
		{ "buckets", { 20000, 1, 1 << 19 } },
		/* Short runs, of whole packs and not; then runs over a few tiles, and over many. */
		{ "segments", { 20000, 16, 1 << 14 } },
		{ "segments", { 4000, 47, 1 << 13 } },
		{ "segments", { 60, 301, 1 << 11 } },
		{ "segments", { 1, 128, 1 << 11 } },
		{ "segments", { 2, 130, 1 << 16 } },
		/* Long runs of narrow rows, and single elements. */
		{ "segments", { 600, 8, 1 << 18 } },
		{ "segments", { 20 << 20, 1, 5 << 20 } },
	};
	const unsigned int nr_types = ATOMICQ_F32 - ATOMICQ_F16 + 1;
	struct trial t = { .rig = &self->rig, .rng = { test_seed() } };

	for (size_t n = 0; n < ARRAY_SIZE(ways); n++) {
		t.shape = ways[n].shape;
		t.strategy = ways[n].strategy;
		t.unproven = true;
		EXPECT_EQ(0, try_shape(&t, nr_types, RANGE_WHOLE * nr_types + nr_types - 1, 1));
	}
}

PATH_MAIN
