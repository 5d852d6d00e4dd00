/* SPDX-License-Identifier: MIT */
/* The indices of a scatter on one axis, as numbers of rows. Each is read once. */
#ifndef AQ_CPU_INDICES_H
#define AQ_CPU_INDICES_H

#include "lib/cpu/avx2.h"
#include "lib/cpu/strategy.h"

#ifdef __x86_64__

/* The row of a position that is masked or out of range. */
#define AQ_NOWHERE UINT32_MAX

/* Finds the rows of @count positions from @first on, and counts the misses. */
AVX2 void aq_find_rows(struct aq_task *task, u64 first, u64 count, u32 *rows);

struct aq_entry {
	u32 position;
	u32 row;
};

/* A list ends with this many entries that name no row, so that its readers can look ahead. */
#define AQ_ENTRIES_AHEAD 16

static inline void aq_entries_end(struct aq_entry *end)
{
	for (unsigned int n = 0; n < AQ_ENTRIES_AHEAD; n++)
		end[n] = (struct aq_entry){ 0, AQ_NOWHERE };
}

/* Lists the positions that name a row, by row. @scratch has room for two such lists. */
AVX2 struct aq_entry *aq_sort_rows(struct aq_task *task, struct aq_entry *scratch);

#endif

#endif /* AQ_CPU_INDICES_H */
