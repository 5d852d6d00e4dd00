// SPDX-License-Identifier: MIT
/*
 * Threads for a flat scatter of floats. The target is dealt out to them in stripes.
 * In each round, every thread sorts a slice of the indices into a bucket for each
 * owner; then every thread applies its own buckets, in the slices' order.
 */
#include "lib/cpu/strategy.h"

/* Indices for each thread in a round. A bucket has room for all, but seldom touches it. */
#define SLICE (1 << 18)
/* Buckets fill side by side, so they must not be a power of two apart. */
#define STAGGER 272

/* Of its bytes. With narrower stripes, cores prefetch each other's lines. */
#define STRIPE_BITS 10
#define SAMPLES 256
/* A thread that owns more of them would take about as long as one that did it all. */
#define MAX_OWNED (SAMPLES * 2 / 5)

struct bucket {
	u32 *keys;
	u8 *operands;
	size_t count;
};

struct aq_buckets {
	unsigned int threads; /* a power of two */
	unsigned int shift; /* from a key to its stripe */
	struct bucket of[AQ_MAX_THREADS][AQ_MAX_THREADS]; /* by slice, then by owner */
};

static unsigned int stripe_shift(const struct aq_task *task)
{
	return STRIPE_BITS - aq_trailing_zeros(aq_type_size(task->type));
}

static unsigned int round_down(unsigned int threads)
{
	return 1U << (63 - aq_leading_zeros(threads));
}

bool aq_buckets_are_even(const struct aq_task *task, unsigned int threads)
{
	const struct aq_scatter *scatter = &task->scatter;
	unsigned int shift = stripe_shift(task), owned[AQ_MAX_THREADS] = { 0 };

	for (u64 n = 0; n < SAMPLES; n++) {
		u64 position = (n * 0x9e3779b97f4a7c15ULL >> 16) % scatter->count;
		u64 owner = (aq_scatter_index(scatter, 0, position) >> shift) % round_down(threads);

		if (++owned[owner] > MAX_OWNED)
			return false;
	}
	return true;
}

AQ_FOLD void fill_as(struct aq_task *part, bool wide, size_t size)
{
	const struct aq_scatter *scatter = &part->scatter;
	const void *index = aq_pointer(scatter->index[0].address);
	const unsigned int shift = part->buckets->shift, last = part->buckets->threads - 1;
	const u64 count = scatter->count, rows = scatter->size[0];
	const u64 stride = scatter->operand[0].stride;
	struct bucket buckets[AQ_MAX_THREADS];
	u64 v = scatter->operand[0].address;

	/* A copy, which shares no cache line with another thread's. */
	memcpy(buckets, part->buckets->of[part->number], sizeof(buckets));
	for (u64 i = 0; i < count; i++, v += stride) {
		u64 k = aq_flat_index(index, wide, i);
		struct bucket *bucket = &buckets[k >> shift & last];
		size_t n = bucket->count;

		if (__builtin_expect(k >= rows, false)) {
			aq_misses_add(&part->misses, i, 1);
			continue;
		}
		bucket->count = n + 1;
		bucket->keys[n] = k;
		memcpy(bucket->operands + n * size, aq_pointer(v), size);
	}
	memcpy(part->buckets->of[part->number], buckets, sizeof(buckets));
}

AQ_FOLD void fill_sized(struct aq_task *part, bool wide)
{
	switch (aq_type_size(part->type)) {
	case 1:
		return fill_as(part, wide, 1);
	case 2:
		return fill_as(part, wide, 2);
	case 4:
		return fill_as(part, wide, 4);
	case 8:
		return fill_as(part, wide, 8);
	}
}

static void fill(struct aq_task *part)
{
	if (aq_index_size(part->scatter.index_type[0]) == 8)
		fill_sized(part, true);
	else
		fill_sized(part, false);
}

static void empty(struct aq_task *part)
{
	struct aq_scatter scatter = part->scatter;

	scatter.index_type[0] = ATOMICQ_INDEX_U32;
	scatter.operand[0].stride = aq_type_size(part->type);
	for (unsigned int slice = 0; slice < part->buckets->threads; slice++) {
		struct bucket *bucket = &part->buckets->of[slice][part->number];

		scatter.index[0].address = aq_address(bucket->keys);
		scatter.operand[0].address = aq_address(bucket->operands);
		scatter.count = bucket->count;
		part->loops->flat32(&scatter, &part->misses);
		bucket->count = 0;
	}
}

static void run_round(struct aq_task *round, unsigned int threads)
{
	struct aq_task parts[AQ_MAX_THREADS];

	round->serial = fill;
	aq_task_slice(round, parts, threads);
	aq_task_fork(round, parts, threads);

	round->serial = empty;
	aq_task_slice(round, parts, threads);
	aq_task_fork(round, parts, threads);
}

u64 aq_buckets_size(const struct aq_task *task, unsigned int threads)
{
	return (SLICE + STAGGER) * (sizeof(u32) + aq_type_size(task->type)) * round_down(threads) *
	       round_down(threads);
}

void aq_run_buckets(struct aq_task *task, unsigned int threads, void *scratch)
{
	struct aq_buckets buckets = { .threads = round_down(threads), .shift = stripe_shift(task) };
	const size_t room = SLICE + STAGGER, size = aq_type_size(task->type);
	const u64 count = task->scatter.count, most = (u64)SLICE * buckets.threads;
	u8 *next = scratch;

	for (unsigned int slice = 0; slice < buckets.threads; slice++) {
		for (unsigned int owner = 0; owner < buckets.threads; owner++) {
			buckets.of[slice][owner].keys = (u32 *)next;
			buckets.of[slice][owner].operands = next + room * sizeof(u32);
			next += room * (sizeof(u32) + size);
		}
	}
	for (u64 start = 0; start < count; start += most) {
		struct aq_task round;

		aq_task_cut(task, &round, start, aq_min(count - start, most));
		round.buckets = &buckets;
		run_round(&round, buckets.threads);
		aq_misses_add(&task->misses, start + round.misses.first, round.misses.count);
	}
}
