// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Exact scatters. The indices are read once, into scratch, and sorted by the row
 * that they name; one accumulator then serves each element in turn. The sort is
 * by radix, so that no choice of indices can make it slow.
 */
#include "exec.h"
#include "element.h"
#include "exact.h"

#define DIGIT_BITS 8
#define NR_BUCKETS (1U << DIGIT_BITS)

struct entry {
	u64 offset;	/* of a row, from the target */
	u64 position;	/* of the index that names it */
};

static_assert(2 * sizeof(struct entry) == AQ_EXACT_BYTES_PER_INDEX, "the sort has two halves");

enum phase { COLLECT, COUNT, MOVE, SUM, DONE };

/**
 * struct sorter - an exact scatter in progress, at the start of the scratch
 * @phase: what exec->position is counting through
 * @shift: where this pass's digit lies in an offset
 * @unsorted: the bits in which offsets differ, less those that a pass has taken
 * @length: how many indices are live and in range
 * @group: the first entry of the row being summed
 * @entries: one half of @halves
 * @spare: the other
 * @sum: of the element being summed
 * @bucket: how many entries have each digit; then where the next of them goes
 * @halves: two entries for each index
 */
struct sorter {
	enum phase phase;
	unsigned int shift;
	u64 unsorted;
	u64 length;
	u64 group;
	struct entry *entries;
	struct entry *spare;
	struct aq_exact sum;
	u32 bucket[NR_BUCKETS];
	struct entry halves[];
};

size_t aq_exec_scratch_size(const struct aq_job *job)
{
	u64 most = job->summary.exact_count;

	if (!most)
		return 0;
	return aq_min(sizeof(struct sorter) + most * AQ_EXACT_BYTES_PER_INDEX, SIZE_MAX);
}

static void collect(struct aq_exec *exec, struct sorter *sorter, u64 i, u64 end)
{
	const struct aq_scatter *scatter = &exec->command.scatter;

	for (; i < end; i++) {
		struct entry *entry = &sorter->entries[sorter->length];
		u64 row;

		if (!aq_scatter_live(scatter, i))
			continue;
		row = aq_scatter_locate(scatter, i);
		if (!row) {
			aq_exec_miss(exec, i, 1);
			continue;
		}
		entry->offset = row - scatter->target;
		entry->position = i;
		sorter->unsorted |= entry->offset ^ sorter->entries[0].offset;
		sorter->length++;
	}
}

static void count_digits(struct sorter *sorter, u64 i, u64 end)
{
	unsigned int shift = sorter->shift;

	for (; i < end; i++)
		sorter->bucket[(sorter->entries[i].offset >> shift) % NR_BUCKETS]++;
}

static void move_entries(struct sorter *sorter, u64 i, u64 end)
{
	const struct entry *from = sorter->entries;
	struct entry *to = sorter->spare;
	unsigned int shift = sorter->shift;

	for (; i < end; i++)
		to[sorter->bucket[(from[i].offset >> shift) % NR_BUCKETS]++] = from[i];
}

static void begin_moving(struct sorter *sorter)
{
	u32 digit, start = 0;

	for (digit = 0; digit < NR_BUCKETS; digit++) {
		u32 count = sorter->bucket[digit];

		sorter->bucket[digit] = start;
		start += count;
	}
	sorter->phase = MOVE;
}

static void begin_pass(struct sorter *sorter)
{
	if (!sorter->unsorted) {
		sorter->phase = sorter->length ? SUM : DONE;
		return;
	}
	sorter->shift = aq_trailing_zeros(sorter->unsorted);
	sorter->unsorted &= ~((u64)(NR_BUCKETS - 1) << sorter->shift);
	memset(sorter->bucket, 0, sizeof(sorter->bucket));
	sorter->phase = COUNT;
}

/* Goes on with one of the phases before SUM. */
static void sort(struct aq_exec *exec, struct sorter *sorter, u64 *budget)
{
	u64 total = sorter->phase == COLLECT ? exec->command.scatter.count : sorter->length;
	u64 start = exec->position, end = start + aq_min(total - start, *budget);
	struct entry *emptied = sorter->entries;

	if (sorter->phase == COLLECT)
		collect(exec, sorter, start, end);
	else if (sorter->phase == COUNT)
		count_digits(sorter, start, end);
	else
		move_entries(sorter, start, end);

	*budget -= end - start;
	exec->position = end;
	if (end < total)
		return;

	exec->position = 0;
	if (sorter->phase == COUNT) {
		begin_moving(sorter);
		return;
	}
	if (sorter->phase == MOVE) {
		sorter->entries = sorter->spare;
		sorter->spare = emptied;
	}
	begin_pass(sorter);
}

AQ_FOLD void prefetch_entry(const struct aq_scatter *scatter, const struct entry *entry)
{
	u64 row = aq_scatter_operand_row(scatter, 0, entry->position);

	__builtin_prefetch(aq_pointer(scatter->target + entry->offset));
	__builtin_prefetch(aq_pointer(aq_array_at(&scatter->operand[0], row, 0)));
}

/* Goes through each row's entries once for each of its elements. */
AQ_FOLD void sum_as(struct aq_exec *exec, struct sorter *sorter, unsigned int type, u64 *budget)
{
	const struct aq_scatter *scatter = &exec->command.scatter;
	u64 i = exec->position, j = exec->column, steps = *budget;
	struct aq_exact *sum = &sorter->sum;

	for (; steps && i < sorter->length; steps--) {
		const struct entry *entry = &sorter->entries[i++];
		u64 address = scatter->target + entry->offset + j * scatter->step;
		u64 v = aq_scatter_term(scatter, exec->command.op.op, type, entry->position, j);

		if (i + AQ_EXEC_AHEAD < sorter->length)
			prefetch_entry(scatter, entry + AQ_EXEC_AHEAD);
		aq_exact_add(sum, type, v);
		if (i < sorter->length && entry[1].offset == entry->offset)
			continue;

		aq_exact_add(sum, type, aq_element_load(type, address).lo);
		aq_element_store(type, address, aq_value(aq_exact_take(sum, type), 0));
		if (++j < scatter->row) {
			i = sorter->group;
		} else {
			j = 0;
			sorter->group = i;
		}
	}

	exec->position = i;
	exec->column = j;
	*budget = steps;
	if (i == sorter->length)
		sorter->phase = DONE;
}

#define SUM_AS(id, ...)						\
	case ATOMICQ_##id:					\
		sum_as(exec, sorter, ATOMICQ_##id, budget);	\
		break;

bool aq_exec_exact(struct aq_exec *exec, u64 *budget)
{
	unsigned int type = exec->command.op.type;
	struct sorter *sorter = exec->scratch;

	if (!exec->busy) {
		memset(sorter, 0, offsetof(struct sorter, sum));
		sorter->entries = sorter->halves;
		sorter->spare = sorter->halves + exec->command.scatter.count;
		aq_exact_init(&sorter->sum, type);
	}

	while (*budget && sorter->phase != DONE) {
		if (sorter->phase != SUM) {
			sort(exec, sorter, budget);
			continue;
		}
		switch (type) {
		AQ_FLOAT_TYPES(SUM_AS)
		}
	}
	return sorter->phase == DONE;
}
