// SPDX-License-Identifier: MIT
/*
 * An exact sum on a target of any size. The positions are sorted by row, and then summed in f64,
 * a few rows at a time. An element whose sum is lost there goes to core's accumulator.
 */
#include "core/exact.h"
#include "lib/cpu/indices.h"
#include "lib/cpu/sums.h"

#ifdef __x86_64__

/* Elements that are summed at once: several short rows, or a strip of a long one. */
#define STRIP 1024
#define MAX_ROWS 64
#define BATCH 512
/* Of each row that is prefetched. */
#define AHEAD_BYTES 256

AQ_FOLD void prefetch(u64 address, u64 bytes)
{
	for (u64 byte = 0; byte < aq_min(bytes, AHEAD_BYTES); byte += 64)
		__builtin_prefetch(aq_pointer(address + byte));
}

AQ_FOLD u64 address_of(const struct aq_scatter *scatter, const struct aq_entry *entry, u64 j)
{
	return scatter->target + entry->row * scatter->stride[0] + j * scatter->step;
}

/* One term needs only an ordinary add. Does that for each row that has one, and unlists it. */
static void add_lone_terms(const struct aq_task *task, struct aq_entry *list)
{
	const u64 target = task->scatter.target, stride = task->scatter.stride[0];
	struct aq_hit hits[BATCH + AQ_HITS_AHEAD];
	struct aq_entry *kept = list;
	u32 last = AQ_NOWHERE;

	while (list->row != AQ_NOWHERE) {
		size_t count = 0;

		for (; count < BATCH && list->row != AQ_NOWHERE; list++) {
			const struct aq_entry entry = *list;
			const bool lone = (entry.row != last) & (entry.row != list[1].row);

			hits[count] =
				(struct aq_hit){ target + entry.row * stride, entry.position };
			count += lone;
			*kept = entry;
			kept += !lone;
			last = entry.row;
		}
		memset(hits + count, 0, AQ_HITS_AHEAD * sizeof(*hits));
		task->loops->hits(&task->scatter, hits, count);
	}
	aq_entries_end(kept);
}

/* The sum of element @j of a row, whose entries start at @first. */
AQ_FOLD AVX2 double sum_in_core(const struct aq_task *task, unsigned int type,
				const struct aq_entry *first, u64 j)
{
	struct aq_exact sum;
	u64 bits;

	aq_exact_init(&sum, type);
	aq_exact_add(&sum, type, aq_element_load(type, address_of(&task->scatter, first, j)).lo);
	for (const struct aq_entry *entry = first; entry->row == first->row; entry++)
		aq_exact_add(&sum, type,
			     aq_scatter_term(&task->scatter, task->op, type, entry->position, j));
	bits = aq_exact_take(&sum, type);
	return aq_load_some(type, aq_address(&bits), 0, 1)[0];
}

/* Sums @width elements from @j on, of @count rows. Each has entries up to the next one's start. */
AQ_FOLD AVX2 void sum_rows(const struct aq_task *task, unsigned int type,
			   const struct aq_entry *const *starts, u64 count, u64 j, u64 width)
{
	const struct aq_scatter *scatter = &task->scatter;
	const u64 pitch = aq_whole_vectors(width), bytes = width * aq_type_size(type);
	double high[STRIP] __attribute__((aligned(32))), low[STRIP];
	struct aq_sums sums = { .high = high, .low = low, .size = count * pitch };
	u64 at = 0;

	for (u64 k = 0; k < count; k++)
		aq_sums_load(&sums, type, k * pitch, address_of(scatter, starts[k], j),
			     scatter->step, width);
	for (const struct aq_entry *entry = starts[0]; entry < starts[count]; entry++) {
		prefetch(aq_terms_of(task, entry[AQ_ENTRIES_AHEAD].position, j).v, bytes);
		prefetch(address_of(scatter, entry + aq_min(count + 4, AQ_ENTRIES_AHEAD), j),
			 bytes);
		aq_sums_add(&sums, type, at, aq_terms_of(task, entry->position, j), width);
		at += entry[1].row != entry->row ? pitch : 0;
	}
	for (u64 k = 0; sums.lost && k < count; k++) {
		for (u64 n = 0; n < width; n++) {
			if (!__builtin_isnan(low[k * pitch + n]))
				continue;
			high[k * pitch + n] = sum_in_core(task, type, starts[k], j + n);
			low[k * pitch + n] = 0;
		}
	}
	for (u64 k = 0; k < count; k++)
		aq_sums_store(&sums, type, k * pitch, address_of(scatter, starts[k], j),
			      scatter->step, width);
}

AQ_FOLD AVX2 void sum_all(const struct aq_task *task, unsigned int type,
			  const struct aq_entry *entry, u64 row)
{
	const u64 most = aq_min(STRIP / aq_whole_vectors(row) ?: 1, MAX_ROWS);
	const struct aq_entry *starts[MAX_ROWS + 1];

	while (entry->row != AQ_NOWHERE) {
		u64 count = 0;

		starts[0] = entry;
		for (; count < most && entry->row != AQ_NOWHERE; entry++) {
			starts[count + 1] = entry + 1;
			count += entry[1].row != entry->row;
		}
		for (u64 j = 0; j < row; j += STRIP)
			sum_rows(task, type, starts, count, j, aq_min(row - j, STRIP));
	}
}

AQ_FOLD AVX2 void run_as(const struct aq_task *task, unsigned int type, const struct aq_entry *list)
{
	if (task->scatter.row == 1)
		sum_all(task, type, list, 1);
	else
		sum_all(task, type, list, task->scatter.row);
}

static_assert(2 * sizeof(struct aq_entry) <= AQ_EXACT_BYTES_PER_INDEX &&
		      2 * sizeof(struct aq_entry) * AQ_ENTRIES_AHEAD <= 1024,
	      "the scratch holds two lists");

AVX2 bool aq_run_grouped(struct aq_task *task, void *scratch)
{
	struct aq_entry *list = aq_sort_rows(task, scratch);
	const struct aq_task own = *task; /* which the stores cannot change */

	add_lone_terms(task, list);
	if (own.type == ATOMICQ_F16)
		run_as(&own, ATOMICQ_F16, list);
	else if (own.type == ATOMICQ_BF16)
		run_as(&own, ATOMICQ_BF16, list);
	else
		run_as(&own, ATOMICQ_F32, list);
	return true;
}

#else

bool aq_run_grouped(struct aq_task *task, void *scratch)
{
	return false;
}

#endif
